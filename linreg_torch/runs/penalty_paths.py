"""A run's coefficients at every strength of a penalty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linreg_torch.errors import InputError
from linreg_torch.fitting.tuning import l1_strengths, l2_strengths
from linreg_torch.penalties import Penalty
from linreg_torch.solvers.exact import path
from linreg_torch.solvers.objective import Objective
from linreg_torch.stats.landscape import sampled
from linreg_torch.stats.survey import Survey

DRAWN, DRAWN_ROBUST, DRAWN_TOLERANCE = 50, 12, 1e-5


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    """Each array has one value for each strength, from the strongest down."""

    penalty: str
    strengths: np.ndarray
    intercept: np.ndarray
    coefficients: dict[str, np.ndarray]

    @property
    def entry_order(self) -> list[str]:
        """The terms in the order in which they leave 0. Those that never do are left out."""
        if self.penalty != "l1":
            raise InputError("Terms enter one by one only on the path of l1.")
        return sorted(
            (term for term, values in self.coefficients.items() if values.any()), key=self._entry
        )

    def _entry(self, term: str) -> tuple[int, float]:
        """Of terms that enter between the same two strengths, the earlier has come further."""
        values = self.coefficients[term]
        first = int((values != 0).argmax())
        return first, -abs(values[first] / (values[first : first + 2][-1] or values[first]))


def drawable_path(
    objective: Objective, penalty: str, survey: Survey
) -> tuple[PenaltyPath, np.ndarray, int]:
    """A path that reaches the chosen strength, its terms' standard deviations, and its rows.

    A robust loss is solved afresh at each strength, so it gets fewer of them, and a sample.
    """
    chosen, is_robust = getattr(objective.cost, penalty), objective.cost.is_robust
    objective = sampled(objective, survey) if is_robust else objective
    usual = _strengths(objective, penalty)
    ends = np.r_[usual[0], max(usual[-1], 1e-3 * usual[0]) if penalty == "l1" else 1e-6 * usual[0]]
    ends = np.r_[ends, 3 * chosen, chosen / 3] if chosen else ends
    strengths = np.geomspace(ends.max(), ends.min(), DRAWN_ROBUST if is_robust else DRAWN)
    problem = objective.problem
    path = penalty_path(objective, penalty, strengths.tolist(), DRAWN_TOLERANCE)
    return path, problem.penalty_units, problem.train.count


def _strengths(objective: Objective, penalty: str) -> np.ndarray:
    return (l1_strengths if penalty == "l1" else l2_strengths)(objective.problem, objective.cost)


def penalty_path(
    objective: Objective, penalty: str, strengths: Sequence[float] | None, tolerance: float = 0.0
) -> PenaltyPath:
    """The loss and the other penalty stay as they are in `objective`."""
    problem, cost = objective.problem, objective.cost
    if penalty not in Penalty._fields:
        raise InputError(f"penalty is {penalty!r}. It must be 'l1' or 'l2'.")
    if strengths is None:
        falling = _strengths(objective, penalty)
    else:
        given = np.asarray(strengths)
        is_list = given.ndim == 1 and len(given) and given.dtype.kind in "iuf"
        if not (is_list and np.isfinite(given).all() and given.min() >= 0):
            raise InputError(
                f"strengths is {strengths!r}. It must be a list of numbers, 0 or more."
            )
        falling = np.sort(given.astype(float))[::-1]
    held = Penalty(np.full_like(falling, cost.l1), np.full_like(falling, cost.l2))
    coefficients, intercept = path(problem, cost, held._replace(**{penalty: falling}), tolerance)
    by_term = dict(zip(problem.names, coefficients[:, 0].T, strict=True))
    return PenaltyPath(penalty, falling, intercept[:, 0], by_term)
