"""Coordinate descent on one output, which keeps its state from one strength to the next.

Sweeps find which coefficients are 0, but crawl when columns are correlated. So between bursts of
them, Newton's step solves for the others outright. A column's pull is its mean product with the
residuals.
"""

import numpy as np

from linreg_torch.errors import InputError
from linreg_torch.penalties import Penalty
from linreg_torch.solvers.moments import Moments
from linreg_torch.solvers.triangles import solve_jittered

NEWTON_STEPS, JITTER = 10, 1e-14
FIRM_L2 = 1e-7  # of a column's variance
NEARLY_IN = 0.97  # of the pull at which a column enters
FEWEST_ADMITTED, MOST_CANDIDATES = 32, 12_000


class AllColumns:
    """All the cross-products are at hand."""

    def __init__(self, moments: Moments, output: int) -> None:
        from linreg_torch.kernels.sweeps import compile_sweeps

        d, xy = moments.d, moments.xy[:, output]
        self.sweep, self.yy = compile_sweeps(), float(moments.spread[d + output] ** 2)
        self.gram = self._first_products(moments)
        self.members = np.arange(d)
        self.state = np.array([np.zeros(d), xy, xy, moments.spread[:d]])
        self.before = self.state[:2].copy()

    def _first_products(self, moments: Moments) -> np.ndarray:
        columns = moments.columns
        return np.asarray(moments.products) if columns is None else columns @ columns.T

    def look_ahead(self, ratio: float) -> None:
        """Coefficients and pulls are linear in l1 until a column enters or leaves."""
        now = self.state[:2].copy()
        self.state[:2] += ratio * (now - self.before)
        self.before = now

    def solve(self, penalty: Penalty, tolerance: float, most: int) -> tuple[float, int, bool]:
        for rounds in range(1, most + 1):
            burst = self._burst(len(penalty.l1))
            gap, is_done = self.sweep(self.gram, self.state, *penalty, self.yy, tolerance, burst)
            if is_done:
                break
            for _ in range(NEWTON_STEPS * rounds):
                if self._newton_step(penalty):
                    break
        return gap, rounds, is_done

    def _newton_step(self, penalty: Penalty) -> bool:
        """Head for the minimum at these signs. Stops at, and returns False for, a sign change."""
        w, pull, xy = self.state[:3, : len(penalty.l1)]
        on = np.flatnonzero(w)
        l1, l2 = penalty.l1[on], penalty.l2[on]
        pull[:] = xy - self._times(w)  # afresh, without the rounding of many small updates
        step = self._newton_direction(on, l2, pull[on] - l2 * w[on] - l1 / 2 * np.sign(w[on]))
        overshoot = np.where(l1 > 0, -step / w[on], 0)
        if not (is_whole := overshoot.max(initial=0) <= 1):
            step /= overshoot.max()
            step[overshoot.argmax()] = -w[on][overshoot.argmax()]
        w[on] += step
        pull[:] = xy - self._times(w)
        return bool(is_whole)

    def _newton_direction(self, on: np.ndarray, l2: np.ndarray, force: np.ndarray) -> np.ndarray:
        # With the jitter, redundant columns give a step that is long and ends at a sign change.
        return solve_jittered(self.gram[np.ix_(on, on)] + np.diag(l2), force, JITTER * len(on))

    def _times(self, w: np.ndarray) -> np.ndarray:
        return self.gram[: len(w), : len(w)] @ w

    def _burst(self, size: int) -> int:
        """About as many sweeps as take the time of a Newton step."""
        return 30 + int(np.count_nonzero(self.state[0])) // 5 + 200_000 // (size**2 + 100)


class Candidates(AllColumns):
    """Many columns. Products are formed only among the columns that have come close to entering."""

    def __init__(self, moments: Moments, output: int) -> None:
        super().__init__(moments, output)
        assert moments.columns is not None
        self.x, self.y = moments.columns[: moments.d], moments.columns[moments.d + output]
        self.every, self.every_before = self.state, self.before[1]  # all the columns' state
        self.members, self.chosen = np.zeros(0, int), np.zeros((0, len(self.y)))
        self.state, self.before = np.zeros((4, 0)), np.zeros((2, 0))

    def _first_products(self, moments: Moments) -> np.ndarray:
        return np.zeros((0, 0))

    def look_ahead(self, ratio: float) -> None:
        super().look_ahead(ratio)
        now = self.every[1].copy()
        self.every[1] += ratio * (now - self.every_before)
        self.every_before = now

    def solve(self, penalty: Penalty, tolerance: float, most: int) -> tuple[float, int, bool]:
        self._admit(penalty.l1, NEARLY_IN)
        while True:
            among = Penalty(penalty.l1[self.members], penalty.l2[self.members])
            result, size = super().solve(among, tolerance, most), len(self.members)
            self.every[1] = self.x @ (self.y - self.state[0, :size] @ self.chosen[:size])
            if not self._admit(penalty.l1, 1.0):
                return result

    def _newton_direction(self, on: np.ndarray, l2: np.ndarray, force: np.ndarray) -> np.ndarray:
        """L2 can keep more columns than there are rows. The rows then give a smaller system."""
        if len(on) < 1.5 * len(self.y) or not (l2 > FIRM_L2 * self.state[3, on] ** 2).all():
            return super()._newton_direction(on, l2, force)
        root = np.sqrt(l2)
        x, force = self.chosen[on] / root[:, None], force / root
        return (force - x @ np.linalg.solve(x.T @ x + np.eye(len(self.y)), force @ x)) / root

    def _burst(self, size: int) -> int:
        return 10 if np.count_nonzero(self.state[0]) > 2 * len(self.y) else super()._burst(size)

    def _admit(self, l1: np.ndarray, share: float) -> bool:
        """Take in the outsiders whose pull is furthest beyond `share` of what it takes to enter."""
        pull, spread, size = self.every[1], self.every[3], len(self.members)
        excess = np.abs(pull) - share / 2 * l1
        excess[self.members] = 0
        if not len(new := np.flatnonzero(excess > 0)):
            return False
        new = new[np.argsort(-excess[new] / spread[new])[: max(FEWEST_ADMITTED, size // 2)]]
        grown = size + len(new)
        if grown > len(self.chosen):
            self._make_room(grown)
        self.members, self.chosen[size:grown] = np.append(self.members, new), self.x[new]
        products = self.gram[size:grown, :grown] = self.chosen[size:grown] @ self.chosen[:grown].T
        self.gram[:size, size:grown] = products[:, :size].T
        self.state[2:, size:grown] = self.every[2:, new]
        for state in (self.state, self.before):
            state[1, size:grown] = self.every[2, new] - products @ state[0, :grown]
        return True

    def _make_room(self, needed: int) -> None:
        if needed > MOST_CANDIDATES:
            raise InputError(
                f"So weak an L1 penalty keeps over {MOST_CANDIDATES:,} columns in play, which is "
                "the limit. Make it stronger, or use ridge alone."
            )
        more = min(2 * needed + 8, len(self.x), MOST_CANDIDATES) - len(self.chosen)
        self.gram = np.pad(self.gram, (0, more))
        self.chosen = np.pad(self.chosen, [(0, more), (0, 0)])
        self.state = np.pad(self.state, [(0, 0), (0, more)])
        self.before = np.pad(self.before, [(0, 0), (0, more)])
