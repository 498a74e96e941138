"""`DescentRegressor`."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_random_state

from linreg_torch.data.rows import Rows
from linreg_torch.data.split import Split
from linreg_torch.errors import DivergedError, TrainingWarning
from linreg_torch.fitting.solver import choose_solver
from linreg_torch.sklearn.arguments import in_python, options
from linreg_torch.sklearn.base import Regressor
from linreg_torch.sklearn.robust import settled_for, smallest_equal
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.options import DescentOptions, MachineOptions, ModelOptions
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.covariance import why_no_inference

if TYPE_CHECKING:
    import torch

_MACHINE, _MODEL, _TRAIN = MachineOptions(), ModelOptions(), DescentOptions()


class DescentRegressor(Regressor):
    """Gradient descent. The arguments are a config's `model:` and `train:` keys.

    `gradients="manual"` is the fast choice: large jobs then run as a compiled loop.

    After `fit` it also has the curves in `history_`, the epochs run in `n_iter_`, and the first
    learning rate in `lr_`. With `hidden` it is a net, which has `verdict_` and no coefficients.
    """

    _penalises_raw_units = False

    def __init__(
        self,
        *,
        fit_intercept: bool = _MODEL.intercept,
        loss: str = _MODEL.loss,
        huber_delta: float | str = _MODEL.huber_delta,
        quantile: float = _MODEL.quantile,
        l1: float | str = _MODEL.l1,
        l2: float | str = _MODEL.l2,
        hidden: Sequence[int] = tuple(_MODEL.hidden),
        activation: str = _MODEL.activation,
        gradients: str = _TRAIN.gradients,
        gradient_fn: Callable[..., Any] | str | None = _TRAIN.gradient_fn,
        optimizer: str = _TRAIN.optimizer,
        momentum: float = _TRAIN.momentum,
        weight_decay: float = _TRAIN.weight_decay,
        init: str = _TRAIN.init,
        lr: float | str = _TRAIN.lr,
        schedule: str = _TRAIN.schedule,
        scaling: str = _TRAIN.scaling,
        epochs: int | str = _TRAIN.epochs,
        max_epochs: int | str = _TRAIN.max_epochs,
        tolerance: float | str = _TRAIN.tolerance,
        batch_size: int | str = _TRAIN.batch_size,
        compile: bool | str = _TRAIN.compile,
        random_state: int | np.random.RandomState | None = _MACHINE.seed,
        device: "str | torch.device" = _MACHINE.device,
        dtype: "str | torch.dtype" = _MACHINE.dtype,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.loss = loss
        self.huber_delta = huber_delta
        self.quantile = quantile
        self.l1 = l1
        self.l2 = l2
        self.hidden = hidden
        self.activation = activation
        self.gradients = gradients
        self.gradient_fn = gradient_fn
        self.optimizer = optimizer
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.init = init
        self.lr = lr
        self.schedule = schedule
        self.scaling = scaling
        self.epochs = epochs
        self.max_epochs = max_epochs
        self.tolerance = tolerance
        self.batch_size = batch_size
        self.compile = compile
        self.random_state = random_state
        self.device = device
        self.dtype = dtype

    def _fit(self, problem: Problem, total_weight: float) -> Line | Net:
        given, rows = dict(vars(self)), problem.train
        if not isinstance(self.random_state, int | np.integer):
            given["random_state"] = check_random_state(self.random_state).randint(2**31 - 1)
        machine, model = options(MachineOptions, given), options(ModelOptions, given)
        train = options(DescentOptions, given)
        if model.hidden and train.epochs == "auto":
            kept, validation = _hold_out(rows, machine.seed)
            problem = replace(problem, train=kept, validation=validation)

        objective = settled_for(self, problem, model, machine.seed)
        solver = choose_solver("descent", objective, model, train, machine)
        outcome = solver.run(None, None, None)
        if (fitted := outcome.model) is None:
            assert_all_finite(rows.gathered().x, input_name="X")
            raise DivergedError(in_python("\n".join(map(str, outcome.findings))), outcome.history)
        if outcome.wrong_gradient:
            warnings.warn(str(outcome.wrong_gradient), TrainingWarning, stacklevel=3)
        if outcome.shortfall and train.epochs == "auto":
            warnings.warn(in_python(str(outcome.shortfall)), ConvergenceWarning, stacklevel=3)

        self.history_, self.n_iter_ = outcome.history, outcome.history.epochs
        self.lr_ = solver.plan.lr  # type: ignore[attr-defined]
        if isinstance(fitted, Line):
            converged = not outcome.shortfall if outcome.history.optimum_gap else None
            obstacle = why_no_inference(objective.cost, False, converged)
            self._keep_for_inference(objective.problem, obstacle)
            return smallest_equal(objective, fitted)
        self.verdict_ = outcome.verdict if problem.validation else None
        return fitted


def _hold_out(rows: Rows, seed: int) -> tuple[Rows, Rows | None]:
    """A net stops early on the share of rows that a run would validate on."""
    assert rows.whole
    usable = np.flatnonzero(rows.whole.weights)
    split, every = Split.of(len(usable), "auto", 0, seed, shuffle=True), slice(0, len(usable))
    if not split.sizes["validation"]:
        return rows, None
    train, validation = (usable[split.members(part, every)] for part in ("train", "validation"))
    return Rows.of(*rows.whole.take(train)), Rows.of(*rows.whole.take(validation))
