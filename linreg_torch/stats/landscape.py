"""J over the slope and height of a line with one term, around the way that descent took."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linreg_torch.data.rows import Rows
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.part import Part
from linreg_torch.stats.survey import Survey

RINGS, SPOKES, LEVELS = 40, 73, 9
MOST_ROWS = 2000  # no summary gives a robust loss, so every point of the grid visits rows
FURTHEST = 3  # times the start's distance from the optimum; a diverging run leaves the picture


class Landscape(NamedTuple):
    slope: np.ndarray  # (rings, spokes)
    height: np.ndarray
    loss: np.ndarray
    levels: np.ndarray
    path: np.ndarray  # (steps, 2)  slope and height
    best: np.ndarray  # (2,)
    window: np.ndarray  # (2, 2)  the lowest and highest slope, and height


def landscape(objective: Objective, survey: Survey, lines: np.ndarray, at: float) -> Landscape:
    """`lines` holds each step's slope and intercept. The height is taken at x = `at`."""
    x, weight = survey.sampled_x[:, 0], survey.weight[survey.sampled]
    mean = np.average(x, weights=weight)
    spread = np.sqrt(np.average((x - mean) ** 2, weights=weight)) or 1.0
    # On these axes the squared error is round, so even a thin valley gets smooth contours.
    to_round = np.array([[spread, mean], [0, 1]])
    to_height = np.array([[1, at], [0, 1]])
    best = objective.solution.flat
    distance = np.hypot(*((lines - best) @ to_round).T)
    start = distance[0] or np.abs(survey.y).max() or 1.0
    shown = np.vstack([lines[distance <= FURTHEST * start], best]) @ to_height
    least = 0.3 * start * np.array([1 / np.hypot(spread, mean - at), 1])
    margin = np.maximum(0.15 * np.ptp(shown, axis=0), least)
    window = np.c_[shown.min(axis=0) - margin, shown.max(axis=0) + margin]

    angles = np.linspace(0, 2 * np.pi, SPOKES)
    radii = 1.5 * FURTHEST * start * np.linspace(0, 1, RINGS) ** 2
    rings = radii[:, None, None] * np.c_[np.cos(angles), np.sin(angles)]
    grid = best + rings @ np.linalg.inv(to_round)
    loss = _losses(objective, survey, Line(grid[..., None, :1], grid[..., 1:]))
    levels = np.unique(loss.min(axis=1)[np.linspace(6, RINGS - 4, LEVELS).astype(int)])
    slope, height = np.moveaxis(grid @ to_height, -1, 0)
    return Landscape(slope, height, loss, levels, lines @ to_height, best @ to_height, window)


def sampled(objective: Objective, survey: Survey) -> Objective:
    """The same cost on so few of the rows that it is quick under any loss."""
    every = slice(None, None, math.ceil(len(survey.sampled) / MOST_ROWS))
    rows = survey.sampled[every]
    train = Rows.of(survey.sampled_x[every], survey.y[rows], survey.weight[rows])
    problem = replace(objective.problem, train=train, summaries=(None, None))
    return Objective(problem, objective.cost)


def _losses(objective: Objective, survey: Survey, lines: Line) -> np.ndarray:
    cost, problem = objective.cost, objective.problem
    part: Part = (sampled(objective, survey).problem if cost.is_robust else problem).training
    penalty = cost.penalty(problem.penalty_units).value(lines.coefficients)[..., 0]
    return (part.losses(cost, lines) + penalty)[..., 0]
