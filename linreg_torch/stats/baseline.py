"""Whether a net beats the best line on validation rows by more than noise."""

import math
from dataclasses import dataclass

import numpy as np

from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.problem import Problem
from linreg_torch.wording import counted, figure

# Stricter than the usual 5%, because these same rows chose the net's best epoch.
WIN_SIGNIFICANCE = 0.01
FEWEST_ROWS = 7  # a coin can fall one way six times running more often than that
DRAWS, FLIPPED_ROWS = 10_000, 64


@dataclass(frozen=True)
class Verdict:
    net_wins: bool | None  # None with too few validation rows to tell by
    p_value: float | None  # how often luck alone would give the net such a lead
    message: str

    def __str__(self) -> str:
        return self.message


def judge(objective: Objective, net: Net, y_scale: np.ndarray) -> Verdict:
    weight, line_losses, net_losses = row_losses(
        objective.problem, objective.cost, [objective.solution, net], y_scale
    )
    if len(weight) < FEWEST_ROWS:
        message = (
            "There is no telling whether the net beats the line: a closer fit to the training rows "
            f"is no evidence. Hold out {FEWEST_ROWS} rows or more, as with split.validation=0.2"
        )
        return Verdict(None, None, message)
    line_parts, net_parts = (losses * weight / weight.sum() for losses in (line_losses, net_losses))
    line_score, net_score = float(line_parts.sum()), float(net_parts.sum())
    score = f"{objective.cost.name} loss"
    if not objective.cost.is_robust:
        score, line_score, net_score = "RMSE", math.sqrt(line_score), math.sqrt(net_score)
    p_value = luck_of(line_parts - net_parts)
    figures = (
        f"On {counted(len(weight), 'validation row')} the net's {score} is "
        f"{figure(net_score, 4)} and the line's is {figure(line_score, 4)}"
    )
    if not net_score < line_score:
        message = f"Keep the line: the net is no better. {figures}."
    elif p_value < WIN_SIGNIFICANCE:
        lead = _lower(net_score, line_score)
        message = f"The net beats the line by more than noise. {figures} ({lead})."
    else:
        message = (
            f"Keep the line: the net's lead is within noise. {figures} "
            f"({_lower(net_score, line_score)}), which could be luck."
        )
    for name, parts in (("net", net_parts), ("line", line_parts)):
        if len(parts) >= 30 and parts.max() > parts.sum() / 2:
            message += f" One row makes up most of the {name}'s error, and may be an outlier."
    return Verdict(p_value < WIN_SIGNIFICANCE, p_value, message)


def luck_of(gains: np.ndarray) -> float:
    """How often the rows' gains add up to as much when a coin decides the sign of each.

    A t-test would take the line's few large errors for noise, and miss a net ten times better.
    """
    if not (np.isfinite(gains).all() and gains.any()):
        return 1.0
    gains = gains / np.abs(gains).max()
    sizes, random = np.sort(np.abs(gains))[::-1], np.random.default_rng(0)
    largest, rest = sizes[:FLIPPED_ROWS], sizes[FLIPPED_ROWS:]
    totals = random.choice([-1.0, 1.0], (DRAWS, len(largest))) @ largest
    totals += np.linalg.norm(rest) * random.standard_normal(DRAWS)  # many small flips make a bell
    return (1 + int((totals >= gains.sum() - 1e-12).sum())) / (1 + DRAWS)


def row_losses(
    problem: Problem, cost: Cost, models: list[Line | Net], y_scale: np.ndarray
) -> np.ndarray:
    """(1 + models, n): each validation row's weight, and its loss under each model."""
    loss, units = cost.loss, y_scale**cost.power
    balance = units.mean() / units / len(units)  # outputs count as in training
    parts, none = [], np.empty((1 + len(models), 0))
    for block in problem.held_out.sample.blocks() if problem.held_out else ():
        x, y, _ = block = block.counting()
        losses = [loss.value(model.predict(x) - y) @ balance for model in models]
        parts.append(np.array([block.weights, *losses]))
    return np.concatenate([none, *problem.train.team.joined(parts)], axis=1)


def _lower(net_score: float, line_score: float) -> str:
    percent = 100 * (1 - net_score / line_score)
    return f"{min(percent, 99):.0f}% lower" if percent >= 1 else "under 1% lower"
