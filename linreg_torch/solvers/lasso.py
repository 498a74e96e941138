"""Lasso and elastic net: warm-started coordinate descent, stopped by the duality gap."""

from typing import NamedTuple

import numpy as np

from linreg_torch.penalties import Penalty
from linreg_torch.solvers.coordinate_descent import AllColumns, Candidates
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.moments import Moments
from linreg_torch.solvers.problem import Problem

MOST_ROUNDS = 1000  # of a burst and its Newton steps, at one strength
RUN_UP_RATIO, RUN_UP_TOLERANCE, LONGEST_RUN_UP = 0.5, 1e-4, 30  # strengths that lead to the first
BLURRED_GAP = 1e-11  # of the variance of y
MOST_SUMMARISED = 500  # columns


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
    x_spread, y_spread = np.split(moments.spread, [moments.d])
    rounding = np.finfo(float).eps * (np.abs(coefficients) @ x_spread) ** 2
    for i, k in np.argwhere(rounding > max(tolerance, BLURRED_GAP) * y_spread**2):
        from linreg_torch.solvers.active_set import finish

        penalty = Cost(l1=strengths.l1[i], l2=strengths.l2[i]).penalty(units)
        gaps[i, k], done[i, k] = finish(problem.optimum, k, penalty, coefficients[i, k])
    rounds = [each[3] for each in found]
    return LassoPath(moments.line(coefficients), gaps, rounds, bool(done.all()))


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
    are_many = moments.columns is not None and moments.d > MOST_SUMMARISED
    columns = (Candidates if are_many else AllColumns)(moments, output)
    run_up = strongest_l1(moments, units)[output] * RUN_UP_RATIO ** np.arange(1, LONGEST_RUN_UP)
    steps = [(l1, strengths.l2[0], RUN_UP_TOLERANCE) for l1 in run_up[run_up > strengths.l1[0]]]
    steps += [(l1, l2, tolerance) for l1, l2 in zip(*strengths, strict=True)]

    coefficients = np.zeros((len(steps), moments.d))
    gaps, done = np.zeros(len(steps)), np.zeros(len(steps), bool)
    for i, (l1, l2, share) in enumerate(steps):
        if i > 1 and (last_fall := steps[i - 2][0] - steps[i - 1][0]) > 0:
            columns.look_ahead(min((steps[i - 1][0] - l1) / last_fall, 1))
        penalty = Cost(l1=l1, l2=l2).penalty(units)
        gaps[i], rounds, done[i] = columns.solve(penalty, share * columns.yy, most_rounds)
        coefficients[i, columns.members] = columns.state[0, : len(columns.members)]
    asked = len(strengths.l1)
    return coefficients[-asked:] + 0.0, gaps[-asked:], done[-asked:], rounds  # no -0.0
