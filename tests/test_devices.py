import numpy as np
import pytest
import torch

import linreg_torch
from linreg_torch import InputError
from linreg_torch.data.rows import Rows
from linreg_torch.devices import choose_device
from linreg_torch.distributed import Team
from linreg_torch.fitting import descent
from linreg_torch.fitting.feeds import Feed
from linreg_torch.fitting.runners import PlainRunner
from linreg_torch.gradients import manual_backward
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.options import DescentOptions, MachineOptions
from linreg_torch.solvers.plan import make_plan
from linreg_torch.solvers.problem import Problem


@pytest.fixture
def machine(monkeypatch):
    def machine(cuda=0, mps=False):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)

    return machine


@pytest.mark.parametrize(
    ("cuda", "mps", "name", "dtype", "large", "expected"),
    [
        (0, False, "auto", "float32", True, "cpu"),
        (1, False, "auto", "float32", False, "cpu"),
        (1, False, "auto", "float64", True, "cuda"),
        (0, True, "auto", "float32", True, "mps"),
        (0, True, "auto", "float64", True, "cpu"),
        (2, False, "cuda:1", "float32", False, "cuda:1"),
        (1, False, "cpu", "float32", True, "cpu"),
    ],
)
def test_choice(machine, cuda, mps, name, dtype, large, expected):
    machine(cuda, mps)
    assert str(choose_device(name, dtype, large)) == expected


@pytest.mark.parametrize("solver", ["descent", "exact"])
@pytest.mark.parametrize(
    ("cuda", "mps", "name", "message"),
    [
        (0, False, "cuda", "device=cuda is not available"),
        (2, False, "cuda:2", "the last GPU here is cuda:1"),
        (0, False, "mps", "needs an Apple GPU"),
        (0, True, "mps", "has no float64"),
    ],
)
def test_absent_device_is_an_error(machine, tmp_path, solver, cuda, mps, name, message):
    machine(cuda, mps)
    with pytest.raises(InputError, match=message):
        linreg_torch.train(
            {"data.builtin": "exam", "train.solver": solver}, device=name, dtype="float64"
        )
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("devices", [["cpu", "cuda"], ["cuda", "cpu"]])
def test_in_a_sweep_only_the_member_with_an_absent_device_is_refused(machine, devices):
    machine()
    config = {"data.builtin": "exam", "train.solver": "exact"}
    members = linreg_torch.sweep(config, {"device": devices}, out=False).members
    is_refused = {member.point.values["device"]: bool(member.refusal) for member in members}
    assert is_refused == {"cpu": False, "cuda": True}


def test_under_torchrun_each_process_takes_the_gpu_of_its_local_rank(machine, monkeypatch):
    machine(cuda=2)
    monkeypatch.setattr(torch.cuda, "set_device", (chosen := []).append)
    monkeypatch.setattr(Team, "gather", lambda team, value: [value] * team.size)
    assert str(choose_device("auto", "float32", True, Team(3, 4, 1))) == "cuda:1" == str(*chosen)
    assert str(choose_device("auto", "float32", True, Team(2, 3, 2))) == "cpu"
    with pytest.raises(InputError, match="takes its own GPU"):
        choose_device("cuda:0", "float32", True, Team(1, 2, 1))


def test_nothing_is_read_back_from_the_device_inside_an_epoch():
    """Meta tensors hold no values, so the first read raises. It must follow the last step."""
    random = np.random.default_rng(0)
    rows = Rows.of(random.normal(size=(70, 3)), random.normal(size=70), random.uniform(size=70))
    options = DescentOptions(batch_size=16, optimizer="momentum")
    plan = make_plan(Objective(Problem(rows, list("abc"))), options, MachineOptions())
    feed = Feed(plan.curvature.placed, torch.device("meta"), 16, seed=0)
    runner = PlainRunner(plan, ["manual", "autograd"], feed, manual_backward, as_graph=False)
    steps = []
    for learner in runner.learners:
        learner.optimizer.register_step_post_hook(lambda *_: steps.append(1))
    with pytest.raises(NotImplementedError, match="meta"):
        runner.epoch(0, plan.rates(0), [1, 2, 3, 4, 5])
    assert len(steps) == 2 * 5


@pytest.mark.parametrize(
    ("rows", "batch_size", "wanted"),
    [(500, "full", False), (100_000, 32, False), (100_000, 4096, True)],
)
def test_auto_wants_a_gpu_only_for_large_tables_in_large_batches(
    monkeypatch, rows, batch_size, wanted
):
    asked = []
    monkeypatch.setattr(
        descent, "choose_device", lambda *a: asked.append(a[2]) or torch.device("cpu")
    )
    problem = Problem(Rows.of(np.zeros((rows, 100), np.float32), np.zeros(rows)), [])
    options = DescentOptions(scaling="none", lr=0.1, batch_size=batch_size)
    descent.Descent(Objective(problem), options, MachineOptions())
    assert asked == [wanted]
