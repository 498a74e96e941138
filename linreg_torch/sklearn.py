"""Estimators that follow scikit-learn's contract."""

import warnings
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from linreg_torch.data.rows import Rows
from linreg_torch.errors import DivergedError, InputError
from linreg_torch.fitting.descent import Descent
from linreg_torch.settings import complaint
from linreg_torch.solvers.line import Line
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
    rate in `lr_`.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = _MODEL.intercept,
        loss: str = _MODEL.loss,
        gradients: str = _TRAIN.gradients,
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
        self.gradients = gradients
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
        rows = Rows.of(X, y, _row_weights(sample_weight, len(X)))
        problem = Problem(rows, list(names), model.intercept, model.loss)
        descent = Descent(problem, options, machine)
        outcome = descent.run()
        if outcome.line is None:
            assert_all_finite(X, input_name="X")
            raise DivergedError(_in_python(str(outcome.finding)), outcome.history)
        if outcome.finding and options.epochs == "auto":
            warnings.warn(_in_python(str(outcome.finding)), ConvergenceWarning, stacklevel=2)

        line = problem.optimum.minimum_norm(outcome.line) if problem.is_solved else outcome.line
        self.coef_ = line.coefficients if y.ndim > 1 else line.coefficients[0]
        self.intercept_ = line.intercept if y.ndim > 1 else line.intercept[0]
        self.module_ = line.module(model.intercept).to(getattr(torch, X.dtype.name))
        self.history_, self.n_iter_ = outcome.history, outcome.history.epochs
        self.lr_ = descent.plan.lr
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "coef_")
        X = validate_data(self, _array(X), dtype=_FLOATS, reset=False)
        prediction = Line(np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)).predict(X)
        return prediction if self.coef_.ndim > 1 else prediction[:, 0]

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
