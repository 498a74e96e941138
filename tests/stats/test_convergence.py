import re
import warnings

import pytest

import linreg_torch
from linreg_torch import DivergedError, TrainingWarning

TEXTBOOK = "train.scaling=none train.batch_size=full dtype=float64"
EXAM, LINE = f"data.builtin=exam {TEXTBOOK}", f"data.builtin=five_points {TEXTBOOK}"
NOISY = "data.synthetic.rows=300"


def outcome(overrides):
    try:
        with warnings.catch_warnings(action="ignore", category=TrainingWarning):
            return linreg_torch.train({"train.gradients": "manual"}, *overrides.split(), out=False)
    except DivergedError as error:
        return error.run


@pytest.mark.parametrize(
    ("overrides", "code", "cause"),
    [
        (
            f"{EXAM} train.lr=1",
            "diverged",
            "26.9 times the stable limit of 0.0371887, which 'hours'",
        ),
        (f"{EXAM} train.lr=0.0372 train.epochs=100", "diverged", "just above the stable limit"),
        ("data.builtin=exam train.lr=1", "diverged", "lr=1 is exactly the stable limit of 1"),
        (f"{NOISY} train.lr=1", "diverged", "lr=1 is exactly the stable limit of 1"),
        (
            "data.builtin=exam train.optimizer=momentum train.lr=1.85 train.epochs=5",
            "not_converged",
            "cause is overshooting",
        ),
        (f"{EXAM} train.lr=1e30 dtype=float32", "diverged", "the stable limit"),
        (f"{NOISY} train.lr=0.9 train.batch_size=1", "diverged", "estimate of a safe rate"),
        (f"{NOISY} train.lr=1e4 train.optimizer=adam", "diverged", "adam moves each weight"),
        (f"{EXAM} train.lr=0.01 train.epochs=100", "not_converged", "cause is conditioning"),
        (f"{EXAM} train.lr=0.0001 train.epochs=100", "not_converged", "cause is too few steps"),
        (f"{LINE} train.lr=0.01 train.epochs=100", "not_converged", "cause is too few steps"),
        (f"{NOISY} train.max_epochs=1", "not_converged", "cause is too few steps"),
        (f"{NOISY} train.lr=0.1", "not_converged", "cause is batch noise"),
        (f"{NOISY} train.lr=0.1 train.optimizer=momentum", "not_converged", "is batch noise"),
        (f"{NOISY} train.lr=0.3 train.optimizer=adam", "not_converged", "cause is batch noise"),
        (f"{NOISY} train.lr=1e-3 train.optimizer=adam train.epochs=9", "not_converged", "too few"),
        (f"{NOISY} train.optimizer=adamw train.weight_decay=1", "not_converged", "weight decay"),
        (f"{NOISY} train.batch_size=full train.tolerance=1e-18", "not_converged", "is rounding"),
    ],
)
def test_the_cause_is_named_and_the_suggested_fix_works(overrides, code, cause):
    run = outcome(overrides)
    (finding,) = run.findings
    assert (finding.code, run.training["converged"]) == (code, False)
    assert cause in finding.message
    assert outcome(f"{overrides} {finding.fix}").training["converged"]


@pytest.mark.parametrize("optimizer", ["sgd", "momentum"])
def test_the_limit_is_sharp(optimizer):
    base = f"{LINE} train.optimizer={optimizer} train.max_epochs=5000"
    limit = outcome(base).training["lr_limit"]
    assert outcome(f"{base} train.lr={0.99 * limit}").training["converged"]
    assert outcome(f"{base} train.lr={1.01 * limit}").status == "diverged"


def test_the_forecast_of_epochs_is_enough_and_not_wasteful():
    base = f"{EXAM} train.lr=0.01"
    message = outcome(f"{base} train.epochs=100").findings[0].message
    needed = int(re.search(r"about ([\d,]+) epochs", message)[1].replace(",", ""))
    assert outcome(f"{base} train.epochs={needed}").training["converged"]
    assert not outcome(f"{base} train.epochs={int(0.8 * needed)}").training["converged"]


def test_a_run_that_noise_has_stalled_does_not_use_all_its_epochs():
    assert outcome(f"{NOISY} train.lr=0.1").training["epochs"] < 500
