import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from safetensors import safe_open
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import linreg_torch
from linreg_torch import InputError
from linreg_torch.fitting.state import Keeper
from linreg_torch.runs import checkpoint
from linreg_torch.runs.folder import ARRIVING

pytestmark = pytest.mark.filterwarnings("ignore::linreg_torch.TrainingWarning")
CHECKPOINT = Path("run/checkpoint.safetensors")


def logged(folder):
    """Every value in the logs as written, so that a repeated or torn record would show."""
    return {
        logs.name: [
            (event.step, value.SerializeToString())
            for file in sorted(logs.iterdir())
            for event in LegacyEventFileLoader(str(file)).Load()
            for value in event.summary.value
            if not value.tag.startswith("_hparams_")
        ]
        for logs in Path(folder).iterdir()
        if logs.is_dir()
    }


def assert_same_run(folder, unbroken):
    assert {p.name for p in Path(folder).iterdir()} == {p.name for p in Path(unbroken).iterdir()}
    for name in ("model.safetensors", "result.json"):
        assert Path(folder, name).read_bytes() == Path(unbroken, name).read_bytes()
    assert logged(folder) == logged(unbroken)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def train(homes, write, linreg):
    pl.DataFrame(homes).write_csv("homes.csv")
    write("data:\n  path: homes.csv\n  target: price\ntrain:\n  epochs: 9\n", "config.yaml")
    return lambda *more: linreg("train", *more)


@pytest.fixture
def interrupted(train, monkeypatch):
    """Trains with a checkpoint after epoch 3, and a failure after epoch 5 has been logged."""

    def interrupted(*arguments, failure=KeyboardInterrupt):
        epochs, after_epoch = iter(range(1, 6)), Keeper.after_epoch

        def faulty(keeper):
            epoch = next(epochs)
            keeper.checkpoints.due_at = 0 if epoch == 3 else np.inf
            after_epoch(keeper)
            if epoch == 5:
                raise failure

        with monkeypatch.context() as patch:
            patch.setattr(Keeper, "after_epoch", faulty)
            return train(*arguments)

    return interrupted


@pytest.mark.parametrize(
    "settings",
    [
        "train.epochs=auto",
        "train.optimizer=momentum train.schedule=cosine train.init=random",
        "train.optimizer=adamw train.weight_decay=0.1 dtype=float64",
        "train.optimizer=adam model.l1=100",
        "model.l1=100 model.intercept=false",
        "model.l1=100 train.compile=true",
        "train.optimizer=adam train.gradients=manual train.compile=true",
        "model.hidden=8 train.epochs=auto train.lr=0.3 train.max_epochs=40 train.batch_size=16",
        "model.hidden=8 train.gradients=manual train.compile=true",
    ],
)
def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(train, interrupted, settings):
    assert train(*settings.split(), "--out", "whole").code == 0
    stopped = interrupted(*settings.split(), "--out", "run")
    assert stopped.code == 130 and "--out run --resume" in stopped.err
    resumed = train(*settings.split(), "--out", "run", "--resume")
    assert resumed.code == 0 and "after epoch 3" in resumed.err
    assert_same_run("run", "whole")


def test_a_net_keeps_its_best_epoch_from_before_the_interruption(train, interrupted, monkeypatch):
    rising = count(1.0)
    monkeypatch.setattr("linreg_torch.fitting.net_descent._tempered_loss", lambda *_: next(rising))
    settings = ("model.hidden=8", "train.epochs=auto", "train.max_epochs=7")
    train(*settings, "--out", "whole")
    interrupted(*settings, "--out", "run")
    assert "kept epoch 1," in train("run", "--resume").out
    assert_same_run("run", "whole")


@pytest.mark.skipif(os.name == "nt", reason="it sends POSIX signals")
def test_a_real_process_is_killed_then_interrupted_then_resumed(train):
    def epochs_saved():
        if not CHECKPOINT.exists():
            return 0
        with safe_open(CHECKPOINT, "numpy") as file:
            names = file.keys()
            return int(file.get_tensor("stopping/epochs")) if names else 0

    settings = ["train.epochs=400", "train.optimizer=adam"]
    eager = "import linreg_torch.runs.checkpoint as c; c.SECONDS_APART = c.TRAINING_PER_WRITING = 0"
    program = f"{eager}; from linreg_torch.cli import main; main()"
    command = [sys.executable, "-c", program, "train", *settings, "--out", "run", "--resume"]
    for stop, code in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):
        goal = epochs_saved() + 20
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            while epochs_saved() < goal and process.poll() is None:
                time.sleep(0.003)
            process.send_signal(signal.SIGSTOP)
            second = [train("--out", "run", flag) for flag in ("--resume", "--overwrite")]
            process.send_signal(stop)
            process.send_signal(signal.SIGCONT)
            assert "Traceback" not in process.communicate()[1] and process.returncode == code
        assert all(done.code == 2 and "in use by another run" in done.err for done in second)
    assert train("run", "--resume").code == train(*settings, "--out", "whole").code == 0
    assert_same_run("run", "whole")


def test_a_change_is_refused_and_harms_nothing(train, interrupted, write):
    interrupted("--out", "run")
    before, table = contents("run"), Path("homes.csv").read_text()
    assert 'train.lr was "auto" and is 0.1' in train("train.lr=0.1", "--out=run", "--resume").err
    assert "No unfinished run" in train("train.lr=0.1", "--resume").err
    assert "--resume continues it" in train("--out", "run").err
    write(table.replace("Bath", "Cork", 1), "homes.csv")
    assert "its data has changed" in train("--out", "run", "--resume").err
    assert contents("run") == before

    write(table.replace(",", ";"), "moved.csv")
    assert train("data.path=moved.csv", "report=false", "--out", "run", "--resume").code == 0


def test_an_edit_of_the_runs_own_config_or_of_the_gradient_is_a_change(train, interrupted, write):
    gradient = (
        "def g(x, y, w, b):\n    e = 2 * (x @ w + b - y) / len(y)\n    return x.T @ e, e.sum()"
    )
    write(gradient, "my.py")
    interrupted("train.gradient_fn=my.py:g", "--out", "run")
    write(gradient.replace("2 *", "3 *"), "my.py")
    assert "train.gradient_fn has changed" in train("run", "--resume").err
    write(Path("run/config.yaml").read_text().replace("seed: 0", "seed: 1"), "run/config.yaml")
    assert "seed was 0 and is 1" in train("run/config.yaml", "--resume").err


def test_resume_finds_its_run_and_leaves_a_finished_one_alone(train, interrupted, linreg):
    interrupted()
    (folder,) = Path("runs").iterdir()
    interrupted("seed=1")
    assert "has not finished" in linreg("predict", folder, "area=1").err
    assert f"Resuming {folder} after" in train("--resume").err
    before, again = contents(folder), train(folder, "--resume")
    assert again.code == 0 and "finished already" in again.err and contents(folder) == before
    assert train(folder, "seed=5", "--resume").code == 2


def test_a_replacement_goes_on_while_the_old_run_stays_whole(train, interrupted):
    train("seed=1", "--out", "run")
    before = contents("run")
    interrupted("--out", "run", "--overwrite")
    assert contents("run").items() > before.items()
    assert "after epoch 3" in train("run", "--resume").err
    train("--out", "whole")
    assert_same_run("run", "whole")


@pytest.mark.parametrize("renames", range(5))
def test_a_replacement_that_dies_as_it_moves_in_is_completed(train, monkeypatch, renames):
    allowed, replace = iter(range(renames)), Path.replace

    def dying(path, to):
        if ARRIVING in path.parts and next(allowed, None) is None:
            raise KeyboardInterrupt
        return replace(path, to)

    train("seed=1", "--out", "run")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        assert train("--out", "run", "--overwrite").code == 130
    assert train("run", "--resume").code == train("--out", "whole").code == 0
    assert_same_run("run", "whole")


def test_a_copied_config_does_not_make_a_project_a_run(train, write):
    train("--out", "run")
    write(Path("run/config.yaml").read_text() + "# mine\n", "config.yaml")
    write("my own weights", "model.safetensors")
    before = contents(".")
    assert "No unfinished run" in train("--resume").err
    assert "is not a run" in train("--out", ".", "--overwrite").err
    assert contents(".") == before


@pytest.mark.parametrize("name", ["exact", "unfinished-replacement/notes.txt"])
def test_a_file_in_the_way_stops_a_replacement_before_it_starts(train, write, name):
    train("--out", "run")
    write("mine", f"run/{name}")
    before = contents("run")
    assert "is in the way" in train("run", "train.solver=exact", "--overwrite").err
    assert contents("run") == before


def test_a_full_disk_is_named_and_the_last_checkpoint_survives(train, interrupted, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    done = interrupted("--out", "run", failure=OSError(errno.ENOSPC, "No space left on device"))
    assert done.code == 2 and "run: No space left on device." in done.err
    before = CHECKPOINT.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert train("run", "--resume").code == train("--out", "new").code == 2
    assert CHECKPOINT.read_bytes() == before and not Path("new").exists()
    assert train("run", "--resume").code == train("--out", "whole").code == 0
    assert_same_run("run", "whole")


def test_a_damaged_or_newer_checkpoint_is_refused(train, interrupted, monkeypatch):
    interrupted("--out", "run")
    content = bytearray(CHECKPOINT.read_bytes())
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "FORMAT", 0)
        assert "Upgrade linreg_torch" in train("run", "--resume").err
    content[-30] ^= 1
    CHECKPOINT.write_bytes(content)
    assert "is damaged" in train("run", "--resume").err
    assert train("--out", "run", "--overwrite").code == 0 and not CHECKPOINT.exists()


def test_python_resumes_a_run_on_a_dataframe(train, interrupted, homes):
    interrupted("--out", "run")
    resumed = linreg_torch.train("config.yaml", table=homes, out="run", resume=True)
    whole = linreg_torch.train("config.yaml", out=False)
    assert resumed.coefficients == whole.coefficients and resumed.history == whole.history
    with pytest.raises(InputError, match="finished already"):
        linreg_torch.train("config.yaml", out="run", resume=True)


@pytest.mark.parametrize("kind", ["line", "net"])
def test_checkpoint_format_1_always_resumes(root, linreg, kind):
    shutil.copytree(root / "tests/fixtures" / f"unfinished_{kind}", "run")
    assert linreg("train", "run/config.yaml", "--out", "whole").code == 0
    assert "after epoch 3" in linreg("train", "run", "--resume").err
    resumed, whole = (json.loads(Path(f, "result.json").read_text()) for f in ("run", "whole"))
    assert resumed["metrics"]["train"] == pytest.approx(whole["metrics"]["train"], rel=1e-8)
