"""An interior-point method for every robust loss, with or without penalties.

MAE, the quantile loss, Huber and L1 all have one form: the largest `u * e - softness * u^2 / 2`
over the slopes `u` between two bounds. An L1 penalty is one more row for each coefficient, whose
error `e` is the coefficient. Mehrotra's predictor and corrector move all the slopes from inside
their bounds to where the rows' pulls balance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linreg_torch.data.rows import block_slices
from linreg_torch.penalties import Penalty
from linreg_torch.solvers.threads import in_parallel
from linreg_torch.solvers.triangles import solve_jittered

MOST_STEPS, TO_THE_BOUND = 200, 0.9995
TIGHTEST_GAP, SMALLEST_COST = 1e-13, 1e-3  # of J, which counts as at least this of a typical loss
JITTER = 1e-15
FEWEST_CANDIDATES = 32


class Slopes(NamedTuple):
    low: float
    high: float
    softness: float


@dataclass(frozen=True)
class Program:
    """Minimise `sum(weight * loss(x @ w - y)) + sum(penalty(w))`, where y has a size of about 1."""

    x: np.ndarray  # (n, p)
    y: np.ndarray  # (n,)
    weight: np.ndarray  # (n,)  all above 0
    slopes: Slopes
    penalty: Penalty  # (p,) each

    def solve(self, tolerance: float) -> np.ndarray:
        """On a wide table, columns under L1 join only once the slopes pull on them hard enough."""
        (n, p), (l1, l2) = self.x.shape, self.penalty
        chosen, w = (l1 == 0) | (p <= max(n, FEWEST_CANDIDATES)), np.zeros(p)
        while True:
            x = self.x if chosen.all() else self.x[:, chosen]
            among = Program(x, self.y, self.weight, self.slopes, Penalty(l1[chosen], l2[chosen]))
            w[chosen], slopes = _Search(among).run(max(tolerance, TIGHTEST_GAP))
            excess = np.where(chosen, 0, np.abs(slopes @ self.x) - l1 * (1 + 1e-9))
            if not (wanted := np.count_nonzero(excess > 0)):
                return w
            chosen[
                np.argsort(-excess)[: min(wanted, max(FEWEST_CANDIDATES, chosen.sum() // 2))]
            ] = True


def weighted_products(
    x: np.ndarray, weight: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """`x.T @ diag(weight) @ x`, over `rows` alone if they are given."""

    def of_span(span: slice) -> np.ndarray:
        scaled = x[span if rows is None else rows[span]] * np.sqrt(weight[span])[:, None]
        return scaled.T @ scaled

    spans, p = list(block_slices(len(weight), x.shape[1])), x.shape[1]
    cells = spans[0].stop * p if spans else 0
    return sum(in_parallel(of_span, spans, len(spans), cells), np.zeros((p, p)))


class _Search:
    """Arrays of shape (2, rows) hold a figure for the lower bound and one for the upper."""

    def __init__(self, program: Program) -> None:
        self.x, self.l2, (low, high, softness) = program.x, program.penalty.l2, program.slopes
        self.priced, weight = np.flatnonzero(program.penalty.l1), program.weight
        l1 = program.penalty.l1[self.priced]
        self.y = np.append(program.y, 0 * l1)
        self.softness = np.append(softness / weight, 0 * l1)
        self.bounds = np.array([np.append(low * weight, -l1), np.append(high * weight, l1)])
        self.typical = weight.sum() * min(-low, high, 1 / softness if softness else np.inf)
        self.is_linear = not (softness or self.l2.any())

        self.w, self.slope = np.zeros(self.x.shape[1]), np.zeros(len(self.y))
        self.room = np.abs(self.bounds)  # between each slope and its bounds
        self.excess = np.maximum([self.y, -self.y], 0)  # the error beyond each bound's reach
        self.excess += ((self.excess * self.room).sum() + self.typical) / len(self.y) / self.room

    def run(self, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and the slope of each row of x."""
        lowest, best = np.inf, (self.w, self.slope, self.room)
        for _ in range(MOST_STEPS):
            error = self._times(self.w) - self.y
            cost, gap = self._cost(error), float((self.room * self.excess).sum())
            if cost <= lowest * (1 + 1e-14) + gap:  # in the last steps, rounding may take over
                lowest, best = min(cost, lowest), (self.w, self.slope, self.room)
            # Gross outliers swell J, and must not loosen the fit to the other rows.
            if not gap > tolerance * np.clip(cost, SMALLEST_COST * self.typical, self.typical):
                break
            self._step(error, gap)
        (w, slope, room), n = best, len(self.x)
        # A coefficient is 0 where its slope stays clear of the bounds.
        clearance = room[:, n:].min(axis=0) / self.bounds[1, n:]
        w[self.priced] *= np.abs(w[self.priced]) > np.sqrt(tolerance) * clearance
        return w + 0.0, slope[:n]

    def _cost(self, error: np.ndarray) -> float:
        with np.errstate(divide="ignore", invalid="ignore"):
            slope = np.nan_to_num(error / self.softness).clip(*self.bounds)
        return float(slope @ (error - self.softness * slope / 2) + self.l2 @ self.w**2)

    def _step(self, error: np.ndarray, gap: float) -> None:
        n, stiffness = len(self.x), self.excess / self.room
        give = 1 / (self.softness + stiffness.sum(axis=0))
        hessian = weighted_products(self.x, give[:n]) + np.diag(2 * self.l2)
        hessian[self.priced, self.priced] += give[n:]
        miss = error - self.softness * self.slope

        def direction(aim: np.ndarray) -> tuple[np.ndarray, ...]:
            """Newton's step towards `excess = aim`, where aim is a product divided by the room."""
            drift = give * (miss + aim[0] - aim[1])
            force = self._transposed_times(self.slope + drift) + 2 * self.l2 * self.w
            w = -solve_jittered(hessian, force, JITTER)
            slope = give * self._times(w) + drift
            room = np.array([slope, -slope])
            return w, room, aim - self.excess - stiffness * room

        _, room, excess = direction(np.zeros((2, 1)))
        primal, dual = self._lengths(room, excess, 1.0)
        foreseen = ((self.room + dual * room) * (self.excess + primal * excess)).sum()
        centring = (foreseen / gap) ** 3 * gap / self.room.size
        w, room, excess = direction((centring - room * excess) / self.room)
        primal, dual = self._lengths(room, excess, TO_THE_BOUND)
        self.w, self.excess = self.w + primal * w, self.excess + primal * excess
        self.slope, self.room = self.slope + dual * room[0], self.room + dual * room

    def _lengths(self, room: np.ndarray, excess: np.ndarray, share: float) -> tuple[float, float]:
        """How far the coefficients and the slopes can each go, with everything staying above 0."""
        primal, dual = (
            share / max(-(change / now).min(), share)
            for change, now in ((excess, self.excess), (room, self.room))
        )
        return (primal, dual) if self.is_linear else (min(primal, dual),) * 2

    def _times(self, w: np.ndarray) -> np.ndarray:
        return np.append(self.x @ w, w[self.priced])

    def _transposed_times(self, slope: np.ndarray) -> np.ndarray:
        total = slope[: len(self.x)] @ self.x
        total[self.priced] += slope[len(self.x) :]
        return total
