"""A run's coefficients at every strength of a penalty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linreg_torch.errors import InputError
from linreg_torch.fitting.tuning import l1_strengths, l2_strengths
from linreg_torch.penalties import Penalty
from linreg_torch.solvers.exact import path
from linreg_torch.solvers.objective import Objective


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


def penalty_path(
    objective: Objective, penalty: str, strengths: Sequence[float] | None
) -> PenaltyPath:
    """The loss and the other penalty stay as they are in `objective`."""
    problem, cost = objective.problem, objective.cost
    if penalty not in Penalty._fields:
        raise InputError(f"penalty is {penalty!r}. It must be 'l1' or 'l2'.")
    if strengths is None:
        falling = (l1_strengths if penalty == "l1" else l2_strengths)(problem, cost)
    else:
        given = np.asarray(strengths)
        is_list = given.ndim == 1 and len(given) and given.dtype.kind in "iuf"
        if not (is_list and np.isfinite(given).all() and given.min() >= 0):
            raise InputError(
                f"strengths is {strengths!r}. It must be a list of numbers, 0 or more."
            )
        falling = np.sort(given.astype(float))[::-1]
    held = Penalty(np.full_like(falling, cost.l1), np.full_like(falling, cost.l2))
    coefficients, intercept = path(problem, cost, held._replace(**{penalty: falling}))
    by_term = dict(zip(problem.names, coefficients[:, 0].T, strict=True))
    return PenaltyPath(penalty, falling, intercept[:, 0], by_term)
