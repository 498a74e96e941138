"""How sure least squares is of its coefficients, and of what it predicts."""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from linreg_torch.data.rows import INTERCEPT
from linreg_torch.errors import InputError
from linreg_torch.solvers.line import Line
from linreg_torch.wording import did_you_mean

LEVEL = 0.95
INTERVALS = ("prediction", "confidence")

ByTerm = dict[str, float | None]


class Estimates(NamedTuple):
    """Each is (d + 1,), with the intercept last, and NaN where it is undefined."""

    value: np.ndarray
    error: np.ndarray
    robust_error: np.ndarray  # HC3
    vif: np.ndarray
    standardised: np.ndarray


class Tests(NamedTuple):
    t: np.ndarray
    p: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True)
class Totals:
    rows: int  # of positive weight
    size: int  # the coefficients that were fitted, the intercept among them
    has_intercept: bool
    mse: float
    variance: float  # of the target about its mean, or about 0 without an intercept
    mean_log_weight: float  # of weights with a mean of 1

    @property
    def df(self) -> int:
        return self.rows - self.size

    @property
    def model_df(self) -> int:
        return self.size - self.has_intercept

    @property
    def adjusted_r2(self) -> float:
        return 1 - self.mse / self.variance * (self.rows - self.has_intercept) / self.df

    @property
    def is_perfect(self) -> bool:
        """What is left is rounding, and tests would be tests of that."""
        return not self.mse > 1e-24 * self.variance


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    terms: list[str]
    estimates: Estimates
    totals: Totals
    line: Line  # the optimum, in the encoded terms
    centre: np.ndarray  # (d,)
    whitener: np.ndarray  # (d, rank)  times its transpose, the inverse covariance of those terms
    leave_one_out: dict[str, Any] | None
    notes: list[str]
    weighting: tuple[str, float] | None = None  # the column of row weights, and its training mean

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return self.totals.df

    @property
    def residual_sd(self) -> float:
        """Of a row of average weight."""
        return math.sqrt(self.totals.mse * self.totals.rows / self.df)

    @property
    def r2(self) -> float:
        return 1 - self.totals.mse / self.totals.variance

    @property
    def adjusted_r2(self) -> float:
        return self.totals.adjusted_r2

    @property
    def f_statistic(self) -> float:
        return f_test(self.totals)[0]

    @property
    def f_p_value(self) -> float:
        return f_test(self.totals)[1]

    @property
    def log_likelihood(self) -> float:
        totals = self.totals
        log_variance = math.log(totals.mse) if totals.mse else -math.inf
        return -totals.rows / 2 * (math.log(math.tau) + 1 + log_variance - totals.mean_log_weight)

    @property
    def aic(self) -> float:
        return 2 * self.totals.size - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.totals.rows) * self.totals.size - 2 * self.log_likelihood

    @property
    def standard_errors(self) -> ByTerm:
        return self.by_term(self.estimates.error)

    @property
    def hc3_standard_errors(self) -> ByTerm:
        return self.by_term(self.estimates.robust_error)

    @property
    def t_values(self) -> ByTerm:
        return self.by_term(self.tests().t)

    @property
    def p_values(self) -> ByTerm:
        return self.by_term(self.tests().p)

    @property
    def hc3_p_values(self) -> ByTerm:
        return self.by_term(self.tests(robust=True).p)

    @property
    def vif(self) -> ByTerm:
        return self.by_term(self.estimates.vif)

    @property
    def standardised_coefficients(self) -> ByTerm:
        return self.by_term(self.estimates.standardised)

    def confidence_intervals(
        self, level: float = LEVEL, robust: bool = False
    ) -> dict[str, tuple[float | None, float | None]]:
        lower, upper = map(self.by_term, self.tests(level, robust)[-2:])
        return {term: (lower[term], upper[term]) for term in lower}

    @np.errstate(divide="ignore", invalid="ignore")  # a perfect fit has errors of 0
    def tests(self, level: float = LEVEL, robust: bool = False) -> Tests:
        from scipy.special import stdtr

        value = self.estimates.value
        error = self.estimates.robust_error if robust else self.estimates.error
        t, reach = (
            value / (np.nan * error if self.totals.is_perfect else error),
            self._critical(level) * error,
        )
        return Tests(t, 2 * stdtr(self.df, -np.abs(t)), value - reach, value + reach)

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def bounds_at(
        self, x: np.ndarray, kind: str, level: float = LEVEL, weight: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """(2, n): bounds on the target of encoded rows, or with `confidence` on its mean."""
        if kind not in INTERVALS:
            hint = did_you_mean(str(kind), INTERVALS)
            raise InputError(
                f"The interval is {kind!r}. It must be prediction or confidence.{hint}"
            )
        z = (x - self.centre) @ self.whitener
        variance = (np.einsum("np,np->n", z, z) + self.totals.has_intercept) / self.totals.rows
        if kind == "prediction":
            variance += 1 / weight
        reach = self._critical(level) * self.residual_sd * np.sqrt(variance)
        reach[np.isinf(variance)] = np.inf  # even after a perfect fit
        return self.line.predict(x)[:, 0] + np.array([-reach, reach])

    def by_term(self, values: np.ndarray) -> ByTerm:
        *slopes, intercept = (v if math.isfinite(v) else None for v in values.tolist())
        first = {INTERCEPT: intercept} if self.totals.has_intercept else {}
        return first | dict(zip(self.terms, slopes, strict=True))

    def facts(self) -> dict[str, Any]:
        names = (
            "standard_errors t_values p_values hc3_standard_errors hc3_p_values vif "
            "standardised_coefficients residual_sd df adjusted_r2 f_statistic f_p_value aic bic "
            "leave_one_out notes"
        )
        intervals = {term: list(ends) for term, ends in self.confidence_intervals().items()}
        return {name: getattr(self, name) for name in names.split()} | {
            "confidence_intervals": intervals
        }

    def __repr__(self) -> str:
        return f"Inference(rows={self.totals.rows}, df={self.df}, terms={len(self.terms)})"

    def _critical(self, level: float) -> float:
        from scipy.special import stdtrit

        if not (isinstance(level, float | np.floating) and 0 < level < 1):
            raise InputError(f"The level is {level!r}. It must lie between 0 and 1, as 0.95 does.")
        return -float(stdtrit(self.df, (1 - level) / 2))

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """As JSON and arrays. The whitener is a triangle among rows of 0, and is packed."""
        described = {name: getattr(self, name) for name in ("leave_one_out", "notes", "weighting")}
        arrays = self.estimates._asdict() | {"line": self.line.flat, "centre": self.centre}
        arrays["whitener"] = self.whitener[_triangle(self.estimates.value)]
        return described | {"totals": asdict(self.totals)}, arrays

    @classmethod
    def from_stored(
        cls, terms: list[str], described: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> "Inference":
        estimates = Estimates(*(arrays[name] for name in Estimates._fields))
        triangle, line = _triangle(estimates.value), arrays["line"].reshape(1, len(terms) + 1)
        whitener = np.zeros(triangle.shape)
        whitener[triangle] = arrays["whitener"]
        return cls(
            terms,
            estimates,
            Totals(**described["totals"]),
            Line(line[:, :-1], line[:, -1]),
            arrays["centre"],
            whitener,
            described["leave_one_out"],
            described["notes"],
            described["weighting"] and tuple(described["weighting"]),
        )


def _triangle(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values[:-1])
    return known[:, None] & (np.arange(known.sum()) >= known.cumsum()[:, None] - 1)


def f_test(totals: Totals) -> tuple[float, float]:
    """F, and how often terms with no bearing on the target would explain as much."""
    from scipy.special import fdtrc

    terms, df = totals.model_df, totals.df
    if not terms:
        return math.nan, math.nan
    explained = max(totals.variance - totals.mse, 0) / terms
    f = explained / (totals.mse / df) if totals.mse else math.inf
    return f, float(fdtrc(terms, df, f))
