"""What all the estimators share: taking in data, holding a model, and predicting."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from linreg_torch.data.rows import Rows
from linreg_torch.errors import InputError
from linreg_torch.report.account import Account, SummaryText
from linreg_torch.sklearn.arguments import (
    FLOATS,
    as_array,
    in_python,
    lies_on_gpu,
    refuse_unsupported,
    row_weights,
)
from linreg_torch.sklearn.summary import Output
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.optimum import Optimum
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.threads import by_rows
from linreg_torch.stats.covariance import NET, PENALISED, Solved, Weighing, no_intervals
from linreg_torch.stats.inference import LEVEL


class Regressor(RegressorMixin, BaseEstimator):
    """After `fit`: `coef_` and `intercept_` in the data's own units, and the torch `module_`."""

    _takes_several_outputs: ClassVar[bool] = True
    _flattens_one_column: ClassVar[bool] = False  # as scikit-learn's penalised estimators do
    _penalises_raw_units: ClassVar[bool] = True
    _needs_only_a_summary: ClassVar[bool] = False  # so that X can stay on a GPU

    _no_inference: str = PENALISED
    _aim: float | None = None

    def _fit(self, problem: Problem, total_weight: float) -> Line | Net:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        refuse_unsupported(vars(self))
        for stale in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, stale)
        self._optimum: Optimum | None = None
        self._targets = list(map(str, getattr(y, "columns", [getattr(y, "name", None) or "y"])))
        tensor = X if self._needs_only_a_summary and lies_on_gpu(X) else None
        X = as_array(X) if tensor is None else np.broadcast_to(as_array(X[:1]), X.shape)
        X, y = self._checked(X, as_array(y))
        weights = row_weights(sample_weight, len(X))
        rows = Rows.of(X, y, weights)
        rows = rows if tensor is None else rows.lying_on_gpu(tensor)
        self._weighing = Weighing(len(X)) if weights is None else Weighing.of([weights])
        if weights is not None and not weights.all():  # no solver looks at such a row
            assert_all_finite(rows.gathered().x, input_name="X")
        problem = Problem(
            rows,
            self._names,
            bool(self.fit_intercept),
            standardised=not self._penalises_raw_units,
        )
        self._is_flat = y.ndim == 1 or (self._flattens_one_column and rows.n_outputs == 1)
        self._has_flat_target, self._dtype = y.ndim == 1, X.dtype.name
        try:
            fitted = self._fit(problem, len(X) if weights is None else weights.sum())
        except InputError as error:
            # NaN in X ruins the first pass over it, so X is searched only once that has happened.
            assert_all_finite(rows.gathered().x, input_name="X")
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
        is_plain = _is_float_table(X) and not hasattr(self, "feature_names_in_")
        if not (is_plain and X.shape[1] == self.n_features_in_):
            X = validate_data(self, as_array(X), dtype=FLOATS, ensure_all_finite=False, reset=False)
        with np.errstate(invalid="ignore"):
            prediction = by_rows(lambda rows: model.predict(X[rows]), *X.shape)
        if isinstance(model, Net) or not np.isfinite(prediction.sum()):  # a bend can hide inf
            assert_all_finite(X, input_name="X")
        return prediction[:, 0] if self._is_flat else prediction

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return super().score(X, as_array(y), as_array(sample_weight))

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        output: int | str = 0,
        level: float = LEVEL,
        robust: bool = False,
    ) -> SummaryText:
        """The coefficients with their errors and in words.

        Given the training rows again, it adds HC3 errors, leave-one-out and the findings.
        """
        if isinstance(self._model(), Net):
            return SummaryText.of(Account(None, None, NET, None), with_estimates=True)
        k, rows = self._output_number(output), None
        if (X is None) != (y is None):
            raise InputError("summary takes both X and y, or neither.")
        if X is not None:
            X = validate_data(self, as_array(X), dtype=FLOATS, reset=False)
            y = check_array(as_array(y), dtype=FLOATS, ensure_2d=False, input_name="y")
            check_consistent_length(X, y)
            y = y.reshape(len(y), -1)[:, min(k, y[0].size - 1)]
            given = Rows.of(X, y, row_weights(sample_weight, len(X)))
            rows = Problem(given, self._names, bool(self.fit_intercept))
        line, count = self._output(k), len(np.atleast_2d(self.coef_))
        heading = f"For {line.target}. output= chooses among the {count} outputs." * (count > 1)
        return SummaryText.of(line.account(rows, level, robust), heading, with_estimates=True)

    def interval(
        self,
        X: Any,
        kind: str = "prediction",
        level: float = LEVEL,
        *,
        sample_weight: Any = None,
        output: int | str = 0,
    ) -> np.ndarray:
        """(2, n): lower and upper bounds on each row's target, or with `confidence` on its mean."""
        if isinstance(self._model(), Net):
            raise no_intervals(NET)
        inference = self._output(self._output_number(output)).inference()
        X = validate_data(self, as_array(X), dtype=FLOATS, reset=False)
        weights = row_weights(sample_weight, len(X))
        weights = np.ones(len(X)) if weights is None else weights / self._weighing.mean_weight
        return by_rows(lambda r: inference.bounds_at(X[r], kind, level, weights[r]).T, *X.shape).T

    def _output_number(self, output: int | str) -> int:
        count = len(np.atleast_2d(self.coef_))
        if isinstance(output, str) and output in self._targets:
            return self._targets.index(output)
        if not (isinstance(output, int | np.integer) and 0 <= output < count):
            raise InputError(
                f"output is {output!r}. It must be a column of y, or from 0 to {count - 1}."
            )
        return int(output)

    def _output(self, k: int) -> Output:
        coefficients, intercept = self._model()
        target = self._targets[k] if len(self._targets) == len(coefficients) else f"y{k}"
        line = Line(np.array(coefficients[k : k + 1]), np.array(intercept[k : k + 1]))
        solved: Solved | str = self._no_inference
        if self._optimum:
            solved = Solved.of(self._optimum.of_output(k), bool(self.fit_intercept), self._weighing)
            solved = solved.obstacle or solved
        return Output(target, self._names, line, bool(self.fit_intercept), solved, self._aim)

    def _keep_for_inference(self, problem: Problem, obstacle: str | None = None) -> None:
        if obstacle:
            self._no_inference = obstacle
        else:
            self._optimum = problem.optimum

    @property
    def _names(self) -> list[str]:
        return list(
            getattr(self, "feature_names_in_", (f"x{i}" for i in range(self.n_features_in_)))
        )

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
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # which raises, and is too slow to call for every prediction
        if hasattr(self, "net_"):
            return self.net_
        coefficients = np.array(self.coef_, float, copy=None, ndmin=2)
        return Line(coefficients, np.broadcast_to(self.intercept_, len(coefficients)))

    def _checked(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        is_plain = _is_float_table(X) and type(y) is np.ndarray and y.dtype in FLOATS
        if is_plain and y.shape == X.shape[:1] and np.isfinite(y.sum()):
            self.n_features_in_ = X.shape[1]
            return X, y
        several = self._takes_several_outputs
        X, y = validate_data(
            self, X, y, dtype=FLOATS, ensure_all_finite=False, multi_output=several, y_numeric=True
        )
        return X, check_array(y, dtype=FLOATS, ensure_2d=False, input_name="y")


def _is_float_table(X: Any) -> bool:
    """On a small one, scikit-learn's checks would take longer than the work."""
    return type(X) is np.ndarray and X.dtype in FLOATS and X.ndim == 2 and X.size > 0
