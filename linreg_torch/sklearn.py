"""Estimators that follow scikit-learn's contract."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from linreg_torch.data.rows import Rows
from linreg_torch.data.split import Split
from linreg_torch.errors import DivergedError, InputError, TrainingWarning
from linreg_torch.fitting.solver import choose_solver
from linreg_torch.settings import complaint
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.options import DescentOptions, MachineOptions, ModelOptions
from linreg_torch.solvers.problem import Problem

_MACHINE, _MODEL, _TRAIN = MachineOptions(), ModelOptions(), DescentOptions()
_FLOATS = (np.float64, np.float32)
_ARGUMENT_OF = {"intercept": "fit_intercept", "seed": "random_state"}


class DescentRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Least squares by gradient descent. The arguments are a config's `model:` and `train:` keys.

    `gradients="manual"` is the fast choice: large jobs then run as a compiled loop.

    After `fit`: `coef_` and `intercept_` in the data's own units, the same line as the torch
    module `module_`, the curves in `history_`, the epochs run in `n_iter_`, and the first learning
    rate in `lr_`. With `hidden` it is a net, which has `verdict_` and no coefficients.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = _MODEL.intercept,
        loss: str = _MODEL.loss,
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
        max_epochs: int = _TRAIN.max_epochs,
        tolerance: float | str = _TRAIN.tolerance,
        batch_size: int | str = _TRAIN.batch_size,
        compile: bool | str = _TRAIN.compile,
        random_state: int | np.random.RandomState | None = _MACHINE.seed,
        device: str | torch.device = _MACHINE.device,
        dtype: str | torch.dtype = _MACHINE.dtype,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.loss = loss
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "DescentRegressor":
        machine, model, options = self._options()
        # NaN in X ruins the first pass over it, so X is searched only once that has happened.
        X, y = validate_data(
            self,
            _array(X),
            _array(y),
            dtype=_FLOATS,
            ensure_all_finite=False,
            multi_output=True,
            y_numeric=True,
        )
        y = check_array(y, dtype=_FLOATS, ensure_2d=False, input_name="y")
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
        rows, validation = Rows.of(X, y, _row_weights(sample_weight, len(X))), None
        if model.hidden and options.epochs == "auto":
            rows, validation = _hold_out(rows, machine.seed)
        problem = Problem(rows, list(names), model.intercept, model.loss, validation)
        solver = choose_solver("descent", problem, model, options, machine)
        outcome = solver.run(None, None)
        if (fitted := outcome.model) is None:
            assert_all_finite(X, input_name="X")
            raise DivergedError(_in_python("\n".join(map(str, outcome.findings))), outcome.history)
        if outcome.wrong_gradient:
            warnings.warn(str(outcome.wrong_gradient), TrainingWarning, stacklevel=2)
        if outcome.shortfall and options.epochs == "auto":
            warnings.warn(_in_python(str(outcome.shortfall)), ConvergenceWarning, stacklevel=2)

        for stale in ("coef_", "intercept_", "verdict_"):
            self.__dict__.pop(stale, None)
        self._is_flat, self._net = y.ndim == 1, fitted if isinstance(fitted, Net) else None
        if isinstance(fitted, Line):
            fitted = problem.optimum.minimum_norm(fitted) if problem.is_solved else fitted
            self.coef_, self.intercept_ = (part[0] if self._is_flat else part for part in fitted)
        else:
            self.verdict_ = outcome.verdict if validation else None
        self.module_ = fitted.module(model.intercept).to(getattr(torch, X.dtype.name))
        self.history_, self.n_iter_ = outcome.history, outcome.history.epochs
        self.lr_ = solver.plan.lr  # type: ignore[attr-defined]
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "module_")
        X = validate_data(self, _array(X), dtype=_FLOATS, reset=False)
        model = self._net or Line(np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_))
        return model.predict(X)[:, 0] if self._is_flat else model.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return super().score(X, _array(y), _array(sample_weight))

    def _options(self) -> tuple[Any, Any, Any]:
        given = self.get_params()
        if not isinstance(self.random_state, int | np.integer):
            given["random_state"] = check_random_state(self.random_state).randint(2**31 - 1)
        groups = []
        for group in (MachineOptions, ModelOptions, DescentOptions):
            values = {key: given[_ARGUMENT_OF.get(key, key)] for key in group.model_fields}
            try:
                groups.append(group.model_validate(values))
            except ValidationError as error:
                (key,), text = complaint(group, error)
                raise InputError(text.replace(key, _ARGUMENT_OF.get(key, key), 1)) from None
        return groups[0], groups[1], groups[2]


def _hold_out(rows: Rows, seed: int) -> tuple[Rows, Rows | None]:
    """A net stops early on the share of rows that a run would validate on."""
    assert rows.whole
    usable = np.flatnonzero(rows.whole.weights)
    split, every = Split.of(len(usable), "auto", 0, seed, shuffle=True), slice(0, len(usable))
    if not split.sizes["validation"]:
        return rows, None
    train, validation = (usable[split.members(part, every)] for part in ("train", "validation"))
    return Rows.of(*rows.whole.take(train)), Rows.of(*rows.whole.take(validation))


def _array(values: Any) -> Any:
    return values.numpy(force=True) if isinstance(values, torch.Tensor) else values


def _row_weights(given: Any, count: int) -> np.ndarray | None:
    if given is None:
        return None
    given = np.full(count, given) if np.isscalar(given) else _array(given)
    weights = check_array(given, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (count,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {count} rows.")
    if weights.min() < 0 or weights.max() == 0:
        raise InputError("sample_weight must hold no negative weight, and cannot be all zero.")
    return weights


def _in_python(message: str) -> str:
    return message.replace("train.", "")
