"""Lasso and elastic net: warm-started coordinate descent, stopped by the duality gap.

Sweeps find which coefficients are 0, but crawl when columns are correlated. So between bursts of
them, Newton's step solves for the others outright.
"""

from typing import NamedTuple

import numpy as np

from linreg_torch.errors import InputError
from linreg_torch.penalties import Penalty
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.moments import Moments
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.triangles import solve_jittered

MOST_ROUNDS = 1000  # of a burst and its Newton steps, at one strength
NEWTON_STEPS, JITTER = 10, 1e-14
RUN_UP_RATIO, RUN_UP_TOLERANCE, LONGEST_RUN_UP = 0.5, 1e-4, 30
FIRM_L2 = 1e-7  # of a column's variance
BLURRED_GAP, EPSILON = 1e-11, np.finfo(float).eps
MOST_SUMMARISED = 500
NEARLY_IN = 0.97  # of the pull at which a column enters
FEWEST_ADMITTED, MOST_CANDIDATES = 32, 12_000


class LassoPath(NamedTuple):
    lines: Line  # coefficients of shape (strengths, k, d)
    gaps: np.ndarray  # (strengths, k)  J is at most this far above its minimum
    rounds: list[int]  # for each output, at the last strength
    converged: bool


def strongest_l1(moments: Moments, units: np.ndarray) -> np.ndarray:
    """(k,): from here up, every coefficient is 0."""
    return 2 * (np.abs(moments.xy) / np.where(units > 0, units, np.inf)[:, None]).max(axis=0)


def lasso_path(
    problem: Problem,
    strengths: Penalty,
    tolerance: float = 0.0,
    most_rounds: int = MOST_ROUNDS,
) -> LassoPath:
    """Solve at each of the falling `strengths`, to a gap of `tolerance` times the variance of y."""
    moments, units = _cheaper_moments(problem, len(strengths.l1)), problem.penalty_units
    outputs = range(problem.train.n_outputs)
    found = [_of_output(moments, k, units, strengths, tolerance, most_rounds) for k in outputs]
    coefficients, gaps, done = (np.stack([each[i] for each in found], axis=1) for i in range(3))

    # Large terms that cancel swell the rounding of the cross-products.
    terms, y_spread = (
        np.abs(coefficients) @ moments.spread[: moments.d],
        moments.spread[moments.d :],
    )
    for i, k in np.argwhere(terms > np.sqrt(max(tolerance, BLURRED_GAP) / EPSILON) * y_spread):
        from linreg_torch.solvers.active_set import finish

        penalty = Penalty(strengths.l1[i] * units, strengths.l2[i] * units**2)
        gaps[i, k], done[i, k] = finish(problem.optimum, k, penalty, coefficients[i, k])
    return LassoPath(
        moments.line(coefficients), gaps, [each[3] for each in found], bool(done.all())
    )


def _cheaper_moments(problem: Problem, strengths: int) -> Moments:
    """One sparse fit needs few of the products between many columns, and forms them as it goes."""
    rows, is_known = problem.train, problem.standardised or problem.summaries[0]
    if strengths > 1 or is_known or rows.is_wide or rows.n_features <= MOST_SUMMARISED:
        return problem.moments
    return Moments.of_rows(rows, problem.intercept)


def _of_output(
    moments: Moments,
    output: int,
    units: np.ndarray,
    strengths: Penalty,
    tolerance: float,
    most_rounds: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The coefficients, gap and success at each strength, and the rounds at the last."""
    columns = (_AllColumns if moments.columns is None else _Candidates)(moments, output)
    run_up = strongest_l1(moments, units)[output] * RUN_UP_RATIO ** np.arange(1, LONGEST_RUN_UP)
    steps = [(l1, strengths.l2[0], RUN_UP_TOLERANCE) for l1 in run_up[run_up > strengths.l1[0]]]
    steps += [(l1, l2, tolerance) for l1, l2 in zip(*strengths, strict=True)]

    coefficients = np.zeros((len(steps), moments.d))
    gaps, done = np.zeros(len(steps)), np.zeros(len(steps), bool)
    for i, (l1, l2, share) in enumerate(steps):
        if i > 1 and (last_fall := steps[i - 2][0] - steps[i - 1][0]) > 0:
            columns.look_ahead(min((steps[i - 1][0] - l1) / last_fall, 1))
        penalty = Penalty(l1 * units, l2 * units**2)
        gaps[i], rounds, done[i] = columns.solve(penalty, share * columns.yy, most_rounds)
        coefficients[i, columns.members] = columns.state[0, : len(columns.members)]
    asked = len(strengths.l1)
    return coefficients[-asked:] + 0.0, gaps[-asked:], done[-asked:], rounds  # no -0.0


class _AllColumns:
    """All the cross-products are at hand."""

    def __init__(self, moments: Moments, output: int) -> None:
        from linreg_torch.kernels.sweeps import compile_sweeps

        d, xy = moments.d, moments.xy[:, output]
        self.sweep, self.yy = compile_sweeps(), float(moments.spread[d + output] ** 2)
        self.gram = np.zeros((0, 0)) if moments.products is None else moments.products
        self.members = np.arange(d)
        self.state = np.array([np.zeros(d), xy, xy, moments.spread[:d]])
        self.before = self.state[:2].copy()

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


class _Candidates(_AllColumns):
    """Many columns. Products are formed only among the columns that have come close to entering."""

    def __init__(self, moments: Moments, output: int) -> None:
        super().__init__(moments, output)
        assert moments.columns is not None
        self.x, self.y = moments.columns[: moments.d], moments.columns[moments.d + output]
        self.every, self.every_before = self.state, self.before[1]  # all the columns' state
        self.members, self.chosen = np.zeros(0, int), np.zeros((0, len(self.y)))
        self.state, self.before = np.zeros((4, 0)), np.zeros((2, 0))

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
        excess = (np.abs(pull) - share * l1 / 2) / np.where(spread > 0, spread, np.inf)
        excess[self.members] = 0
        new = np.flatnonzero(excess > 0)
        new = new[np.argsort(-excess[new])[: max(FEWEST_ADMITTED, size // 2)]]
        if not len(new):
            return False
        grown = size + len(new)
        if grown > len(self.chosen):
            self._make_room(grown)
        self.members, self.chosen[size:grown] = np.append(self.members, new), self.x[new]
        products = self.gram[size:grown, :grown] = self.x[new] @ self.chosen[:grown].T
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
        self.gram, self.chosen = (
            np.pad(self.gram, (0, more)),
            np.pad(self.chosen, [(0, more), (0, 0)]),
        )
        self.state, self.before = (
            np.pad(a, [(0, 0), (0, more)]) for a in (self.state, self.before)
        )
