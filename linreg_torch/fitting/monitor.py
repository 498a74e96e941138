"""Measure descent's weights in the data's own units, and record what is seen."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg_torch.data.rows import Block
from linreg_torch.fitting.board import Board
from linreg_torch.solvers.plan import Plan

SAMPLE_ROWS = 2048
MOST_CHARTED_WEIGHTS = 12  # more than this share one histogram


@dataclass
class Monitor:
    plan: Plan
    board: Board | None
    exact: bool  # if not, the loss comes from a sample of the rows, and there is no gap

    def measure(self, parameters: np.ndarray) -> tuple[float, float | None, float | None]:
        """The training loss, validation loss and optimum gap, each over all its rows."""
        if not self.exact:
            return self._sample_loss(parameters), None, None
        problem, line = self.plan.curvature.problem, self.plan.coordinates.line(parameters)
        loss, gap = problem.optimum.measure(line)
        validation = problem.validation_summary
        return loss, validation.mse(*line) if validation else None, gap

    def log(self, copy: str, step: int, parameters: np.ndarray, more: dict[str, float]) -> None:
        if self.board is None:
            return
        train, validation, gap = self.measure(parameters)
        values = {"loss/train": train, "loss/validation": validation, "loss/optimum_gap": gap}
        line = self.plan.coordinates.line(parameters)
        weights = np.append(line.intercept[0], line.coefficients[0])
        values |= {tag: weights[column] for column, tag in self._weight_tags.items()}
        self.board.scalars(copy, step, values | more)

    def log_spread(self, copy: str, step: int, parameters: np.ndarray) -> None:
        if self.board and len(self.plan.curvature.problem.names) > MOST_CHARTED_WEIGHTS:
            spreads = self.plan.curvature.problem.optimum.x_spread
            effects = self.plan.coordinates.line(parameters).coefficients * spreads
            self.board.histogram(copy, step, "weights/per_standard_deviation", effects)

    @cached_property
    def _weight_tags(self) -> dict[int, str]:
        problem, tags = self.plan.curvature.problem, dict[int, str]()
        names = ["(intercept)", *problem.names[:MOST_CHARTED_WEIGHTS]]
        for column, name in list(enumerate(names))[not problem.intercept :]:
            tag = "weights/" + re.sub(r"[^\w =().-]", "_", name)[:60]
            tags[column] = f"{tag} ({column})" if tag in tags.values() else tag
        return tags

    @cached_property
    def _sample(self) -> Block:
        placed = self.plan.curvature.placed
        rows = np.arange(len(placed.x)) if placed.weight is None else np.flatnonzero(placed.weight)
        return placed.take(rows[:: -(-len(rows) // SAMPLE_ROWS)])

    def _sample_loss(self, parameters: np.ndarray) -> float:
        x, y, weight = self._sample
        error = np.einsum("nd,kd->nk", x, parameters[:, :-1]) + parameters[:, -1] - y
        return float(np.average(np.square(error, dtype=float).mean(axis=1), weights=weight))
