"""What all the estimators share: taking in data, holding a model, and predicting."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from linreg_torch.data.rows import Rows
from linreg_torch.errors import InputError
from linreg_torch.sklearn.arguments import (
    FLOATS,
    as_array,
    in_python,
    refuse_unsupported,
    row_weights,
)
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.problem import Problem


class Regressor(RegressorMixin, BaseEstimator):
    """After `fit`: `coef_` and `intercept_` in the data's own units, and the torch `module_`."""

    _takes_several_outputs: ClassVar[bool] = True
    _flattens_one_column: ClassVar[bool] = False  # as scikit-learn's penalised estimators do
    _penalises_raw_units: ClassVar[bool] = True

    def _fit(self, problem: Problem, total_weight: float) -> Line | Net:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        refuse_unsupported(vars(self))
        for stale in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, stale)
        X, y = self._checked(as_array(X), as_array(y))
        weights = row_weights(sample_weight, len(X))
        rows = Rows.of(X, y, weights)
        if weights is not None and not weights.all():  # no solver looks at such a row
            assert_all_finite(X, input_name="X")
        names = list(getattr(self, "feature_names_in_", (f"x{i}" for i in range(X.shape[1]))))
        problem = Problem(
            rows,
            names,
            bool(self.fit_intercept),
            standardised=not self._penalises_raw_units,
        )
        self._is_flat = y.ndim == 1 or (self._flattens_one_column and rows.n_outputs == 1)
        self._has_flat_target, self._dtype = y.ndim == 1, X.dtype.name
        try:
            fitted = self._fit(problem, len(X) if weights is None else weights.sum())
        except InputError as error:
            # NaN in X ruins the first pass over it, so X is searched only once that has happened.
            assert_all_finite(X, input_name="X")
            raise InputError(in_python(str(error))) from None
        if isinstance(fitted, Line):
            self.coef_ = fitted.coefficients[0] if self._is_flat else fitted.coefficients
            is_one = y.ndim == 1 or not problem.intercept
            self.intercept_ = fitted.intercept[0] if is_one else fitted.intercept
        else:
            self.net_ = fitted
        return self

    def predict(self, X: Any) -> np.ndarray:
        model = self._model()
        X = validate_data(self, as_array(X), dtype=FLOATS, ensure_all_finite=False, reset=False)
        with np.errstate(invalid="ignore"):
            prediction = model.predict(X)
        if isinstance(model, Net) or not np.isfinite(prediction.sum()):  # a bend can hide inf
            assert_all_finite(X, input_name="X")
        return prediction[:, 0] if self._is_flat else prediction

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return super().score(X, as_array(y), as_array(sample_weight))

    @cached_property
    def module_(self) -> Any:
        """The model as a torch module, in the dtype of the X that it was fitted to."""
        module = self._model().module(bool(self.fit_intercept))
        return module.float() if self._dtype == "float32" else module

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_") or hasattr(self, "net_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_several_outputs
        return tags

    def _model(self) -> Line | Net:
        check_is_fitted(self)
        if hasattr(self, "net_"):
            return self.net_
        coefficients = np.atleast_2d(self.coef_)
        return Line(coefficients, np.broadcast_to(self.intercept_, len(coefficients)))

    def _checked(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        # On a small table, scikit-learn's checks would take longer than the fit.
        are_floats = all(type(each) is np.ndarray and each.dtype in FLOATS for each in (X, y))
        if (
            are_floats
            and X.ndim == 2
            and X.size
            and y.shape == X.shape[:1]
            and np.isfinite(y.sum())
        ):
            self.n_features_in_ = X.shape[1]
            return X, y
        several = self._takes_several_outputs
        X, y = validate_data(
            self, X, y, dtype=FLOATS, ensure_all_finite=False, multi_output=several, y_numeric=True
        )
        return X, check_array(y, dtype=FLOATS, ensure_2d=False, input_name="y")
