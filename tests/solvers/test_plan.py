import numpy as np
import pytest
import torch

import linreg_torch
from linreg_torch import InputError
from linreg_torch.data.rows import Rows
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.options import DescentOptions, MachineOptions
from linreg_torch.solvers.plan import make_plan
from linreg_torch.solvers.problem import Problem


def plan_for(intercept=True, outputs=1, l2=0.0, **options):
    random = np.random.default_rng(0)
    x = random.normal(5, 1, (40, 3)) @ random.normal(size=(3, 3)) * [1, 50, 0.1]
    rows = Rows.of(x, random.normal(size=(40, outputs)), random.uniform(1, 3, 40))
    problem = Problem(rows, list("abc"), intercept)
    return make_plan(
        Objective(problem, Cost(l2=l2)), DescentOptions(**options), MachineOptions(dtype="float64")
    )


@pytest.mark.parametrize("scaling", ["none", "standard", "whiten"])
@pytest.mark.parametrize(("intercept", "outputs"), [(True, 1), (False, 1), (True, 2)])
@pytest.mark.parametrize("l2", [0, 3])
def test_limit_comes_from_the_hessian_that_autograd_finds(scaling, intercept, outputs, l2):
    plan = plan_for(intercept, outputs, l2, scaling=scaling, optimizer="momentum", momentum=0.5)
    x, y, weight = map(torch.tensor, next(plan.curvature.placed.blocks()))
    raw, _, raw_weight = plan.objective.problem.train.whole
    deviations = np.diag(np.cov(raw.T, aweights=raw_weight, ddof=0).diagonal() ** 0.5)
    standardise = torch.tensor(plan.coordinates.stretched(deviations))
    x = torch.cat([x, x.new_ones(40, int(intercept))], dim=1)

    def objective(flat):
        w = flat.view(-1, outputs)
        penalty = l2 * (standardise @ w[:3]).square().sum(0).mean()
        return (weight[:, None] * (x @ w - y) ** 2).mean() + penalty

    hessian = torch.autograd.functional.hessian(objective, x.new_zeros(x.shape[1] * outputs))
    assert plan.lr_limit == pytest.approx(3 / torch.linalg.eigvalsh(hessian).max().item(), rel=1e-9)


@pytest.mark.parametrize(
    ("schedule", "torch_schedule"),
    [
        ("auto", lambda o: torch.optim.lr_scheduler.ConstantLR(o, 1)),
        ("linear", lambda o: torch.optim.lr_scheduler.LinearLR(o, 1, 0, 12)),
        ("cosine", lambda o: torch.optim.lr_scheduler.CosineAnnealingLR(o, 12)),
    ],
)
def test_schedules_of_a_given_rate_are_torchs(schedule, torch_schedule):
    plan = plan_for(lr=0.3, schedule=schedule, epochs=3, batch_size=11)
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.3)
    scheduler = torch_schedule(optimizer)
    for rate in np.concatenate([plan.rates(epoch) for epoch in range(3)]):
        assert rate == pytest.approx(scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()


def test_auto_rate_starts_stable_and_only_falls():
    plan = plan_for(batch_size=4)
    rates = np.concatenate([plan.rates(epoch) for epoch in range(50)])
    assert rates[0] < plan.lr_limit
    assert (np.diff(rates) < 0).all()
    assert rates[-1] < rates[0] / 10


def test_settings_of_another_optimizer_are_not_silently_ignored():
    with pytest.raises(InputError, match="belongs to AdamW"):
        plan_for(weight_decay=0.1)
    with pytest.raises(InputError, match="ignores train.momentum"):
        plan_for(momentum=0.5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("unit", [1e20, 1e-30])
def test_a_rate_that_float32_cannot_hold_is_refused(unit):
    table = {"x": unit * np.arange(30), "y": np.arange(30)}
    config = {"data.target": "y", "train.scaling": "none", "model.intercept": False}
    with pytest.raises(InputError, match="cannot hold a learning rate"):
        linreg_torch.train(config, table=table, out=False)
