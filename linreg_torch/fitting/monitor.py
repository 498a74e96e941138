"""Measure descent's weights in the data's own units, and record what is seen."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from linreg_torch.data.rows import INTERCEPT, Block
from linreg_torch.fitting.board import Board, is_logged
from linreg_torch.fitting.history import History
from linreg_torch.fitting.runners import Trace
from linreg_torch.solvers.plan import Plan

SAMPLE_ROWS = 2048
HISTOGRAM_EPOCHS = 50  # each of these gets one, and later ones less and less often
MOST_CELLS_PER_POINT = 100_000  # no summary gives a robust loss, so each point visits every row
MOST_CHARTED_WEIGHTS = 12  # a larger model also gets a histogram


@dataclass
class Monitor:
    plan: Plan
    board: Board | None
    measured: dict[bytes, Any] = field(default_factory=dict)  # each copy's latest, for the board

    def measure(self, parameters: np.ndarray) -> tuple[float, float | None, float | None]:
        """The training loss, validation loss and optimum gap, each over all its rows.

        A plan that is not measured has only the loss of a sample.
        """
        if not self.plan.is_measured:
            return self._sample_loss(parameters), None, None
        key = parameters.tobytes()
        if key not in self.measured:
            line = self.plan.coordinates.line(parameters)
            self.measured = dict(list(self.measured.items())[-1:])
            self.measured[key] = self.plan.objective.measure(line)
        return self.measured[key]

    def logged_steps(self, epoch: int) -> list[int]:
        """The steps of `epoch` that are due on the board, counted from 1."""
        if self.board is None:
            return []
        plan, steps = self.plan, np.arange(1, self.plan.steps_per_epoch + 1)
        if plan.objective.cost.is_robust and plan.curvature.placed.cells > MOST_CELLS_PER_POINT:
            return [len(steps)]
        return steps[is_logged(epoch * len(steps) + steps, plan.total_steps)].tolist()

    def log_start(self, copies: list[str], parameters: np.ndarray) -> None:
        if self.board:
            for copy in copies:
                self.board.scalars(copy, 0, self._values(parameters))

    def log_epoch(
        self,
        history: History,
        rates: np.ndarray,
        steps: list[int],
        traces: dict[str, Trace],
        is_last: bool,
    ) -> None:
        """Write the epoch that `history` ends with. The traces begin with those of `steps`."""
        if self.board is None or not steps:
            return
        before, problem = (history.epochs - 1) * len(rates), self.plan.curvature.problem
        for copy, trace in traces.items():
            points = zip(steps, trace.parameters, trace.gradient_norms, strict=False)
            for step, parameters, norm in points:
                values = self._values(parameters)
                self.board.step(copy, before + step, rates[step - 1], norm, values)
            is_due = is_last or history.epochs % (1 + history.epochs // HISTOGRAM_EPOCHS) == 0
            if len(problem.names) > MOST_CHARTED_WEIGHTS and is_due:
                line = self.plan.coordinates.line(trace.parameters[-1])
                effects = line.coefficients * problem.optimum.x_spread
                self.board.histogram(copy, before + len(rates), "weights/per_deviation", effects)
        if len(problem.names) == 1:
            self._add_to_replay(history, [before + step for step in steps], traces[self.board.kept])
        self.board.end_epoch(before + len(rates), history)

    def _add_to_replay(self, history: History, steps: list[int], trace: Trace) -> None:
        start = [] if history.replay else [(0, self.plan.start())]
        for step, parameters in [*start, *zip(steps, trace.parameters, strict=False)]:
            line = self.plan.coordinates.line(parameters).flat.tolist()
            history.replay.append([step, *line, self.measure(parameters)[0]])

    def _values(self, parameters: np.ndarray) -> dict[str, float | None]:
        line = self.plan.coordinates.line(parameters)
        train, validation, gap = self.measure(parameters)
        values = {"loss/train": train, "loss/validation": validation, "loss/optimum_gap": gap}
        weights, plain = line.at(0).flat, self.plan.curvature.problem.plain
        weights = np.roll(plain(weights) if plain else weights, 1)
        return values | {tag: weights[column] for column, tag in self._weight_tags.items()}

    @cached_property
    def _weight_tags(self) -> dict[int, str]:
        problem, tags = self.plan.curvature.problem, dict[int, str]()
        names = [INTERCEPT, *problem.names[:MOST_CHARTED_WEIGHTS]]
        for column, name in list(enumerate(names))[not problem.intercept :]:
            tag = "weights/" + re.sub(r"[^\w =().-]", "_", name)[:60]
            tags[column] = f"{tag} ({column})" if tag in tags.values() else tag
        return tags

    @cached_property
    def _sample(self) -> Block:
        (placed,) = self.plan.curvature.placed.blocks()
        rows = np.arange(len(placed.x)) if placed.weight is None else np.flatnonzero(placed.weight)
        return placed.take(rows[:: math.ceil(len(rows) / SAMPLE_ROWS)])

    def _sample_loss(self, parameters: np.ndarray) -> float:
        x, y, weight = self._sample
        error = np.einsum("nd,kd->nk", x, parameters[:, :-1]) + parameters[:, -1] - y
        losses = self.plan.objective.cost.loss.value(error.astype(float))
        return float(np.average(losses.mean(axis=1), weights=weight))
