"""From a least-squares optimum to its inference, or to the reason why it has none."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linreg_torch.data.basis import Basis
from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.optimum import Optimum
from linreg_torch.stats.inference import Estimates, Inference, Totals
from linreg_torch.stats.relations import Relations
from linreg_torch.stats.survey import Influence, Survey

NO_SAY = 1e-17  # of a coefficient's variance; a smaller share is rounding
NEAR_ENOUGH = 1e-3  # standard errors, between where descent stopped and the optimum

PENALISED = "a penalty pulls the coefficients towards 0, which the formulas do not allow for"
NET = "a net has no coefficients"
NO_DF = "there are no residual degrees of freedom, so nothing is left to measure the noise by"


def why_no_inference(cost: Cost, is_net: bool, converged: bool | None) -> str | None:
    if is_net:
        return NET
    if cost.is_penalised:
        return PENALISED
    if cost.is_robust:
        return f"the formulas hold for least squares, and the loss is {cost.name}"
    if converged is None:
        return "with every setting given by hand, descent did not measure whether it converged"
    return None if converged else "descent has not converged"


def no_intervals(reason: str | None) -> InputError:
    return InputError(f"This model has no intervals: {reason}.")


class Weighing(NamedTuple):
    rows: int  # of positive weight
    mean_weight: float = 1.0
    mean_log_weight: float = 0.0  # once they have a mean of 1

    @classmethod
    def of(cls, weights: Iterable[np.ndarray], team: Team = ALONE) -> "Weighing":
        """From this process's blocks of weights."""
        positive = (weight[weight > 0] for weight in weights)
        own = sum((np.array([len(w), w.sum(), np.log(w).sum()]) for w in positive), np.zeros(3))
        rows, total, logs = team.total(own).tolist()
        return cls(int(rows), total / rows, float(logs / rows - np.log(total / rows)))


@dataclass(frozen=True, eq=False)
class Solved:
    """Least squares for one output. It holds no rows."""

    optimum: Optimum
    totals: Totals

    @classmethod
    def of(cls, optimum: Optimum, intercept: bool, weighing: Weighing) -> "Solved":
        mse, variance = float(optimum.losses[0]), float(optimum.y_spread[0] ** 2)
        size, (rows, _, mean_log) = len(optimum.root) + intercept, weighing
        return cls(optimum, Totals(rows, size, intercept, mse, variance, mean_log))

    @property
    def obstacle(self) -> str | None:
        if self.totals.df <= 0:
            return NO_DF
        return None if self.totals.variance else "the target never varies"

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def inference(
        self,
        names: list[str],
        fitted: Line,
        survey: Survey | None = None,
        restating: tuple[Relations, Basis] | None = None,
    ) -> Inference:
        """HC3 and leave-one-out need a `survey`. `restating` turns centred terms to plain ones."""
        optimum, totals = self.optimum, self.totals
        value, factor, spread = optimum.line.flat, self._factor(), optimum.x_spread
        if restating:
            relations, basis = restating
            value, factor = relations.stated(optimum.line), relations.restated(factor)
            spread = spread if basis.is_plain else np.hypot.reduce(basis.columns(optimum.root))
        length = np.hypot.reduce(factor, initial=0)  # squares could overflow
        error = length * np.sqrt(totals.mse / totals.df)
        spread, influence = np.append(spread, np.nan), survey.influence if survey else None
        robust = length * (self._robust_shares(factor / length, influence) if influence else np.nan)
        known = np.where(np.append(optimum.independent, totals.has_intercept), 1, np.nan)
        figures = value, error, robust, (length * spread) ** 2, value * spread / optimum.y_spread
        return Inference(
            names,
            Estimates(*(known * each for each in figures)),
            totals,
            optimum.line,
            optimum.x_centre,
            optimum.whitener,
            _leave_one_out(influence, totals) if influence else None,
            self._notes(fitted),
        )

    def _factor(self) -> np.ndarray:
        """(size, d + 1): how each of some independent errors moves the coefficients."""
        whitener = self.optimum.whitener
        factor = np.zeros((self.totals.size, len(whitener) + 1))
        rank = whitener.shape[1]
        factor[:rank] = np.c_[whitener.T, -self.optimum.x_centre @ whitener]
        factor[rank:, -1] = 1
        return factor

    def _robust_shares(self, directions: np.ndarray, influence: Influence) -> np.ndarray:
        """A coefficient that a row of leverage 1 has a say in has no HC3 error."""
        optimum, variance = self.optimum, (influence.meat @ directions * directions).sum(axis=0)
        if len(lone := np.flatnonzero(np.isnan(influence.room)).tolist()):
            x = np.array([influence.notable[row] for row in lone]) - optimum.x_centre
            z = np.c_[x @ optimum.whitener, np.ones((len(x), int(self.totals.has_intercept)))]
            say = (z @ directions) ** 2 / (z**2).sum(axis=1, keepdims=True)
            variance[say.max(axis=0) > NO_SAY] = np.nan
        return np.sqrt(variance.clip(min=0))

    def _notes(self, fitted: Line) -> list[str]:
        totals, optimum = self.totals, self.optimum
        is_exact = np.array_equal(fitted.flat, optimum.line.flat)
        if is_exact or totals.is_perfect:
            return []
        excess = (optimum.misses(fitted) ** 2).sum()
        distance = np.sqrt(excess / totals.mse * totals.df)
        return [
            "Tests and intervals are about the exact optimum. Descent stopped within "
            f"{distance:.2g} standard errors of it."
        ] * bool(distance > NEAR_ENOUGH)


def _leave_one_out(influence: Influence, totals: Totals) -> dict[str, Any] | None:
    scores, rows = influence.left_out.scores(totals.has_intercept), influence.left_out.rows
    return scores and scores | {"rows": rows, "rows_of_leverage_1": totals.rows - rows}
