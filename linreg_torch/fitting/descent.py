"""Gradient descent on a line from start to finish: plan it, watch its epochs, judge the end."""

from typing import Any

import numpy as np
import torch

from linreg_torch.checking.own_gradient import TAKES_NO_WEIGHTS, OwnGradient
from linreg_torch.devices import choose_device, full_precision, memory_explained
from linreg_torch.errors import InputError
from linreg_torch.fitting.board import Board
from linreg_torch.fitting.feeds import Feed
from linreg_torch.fitting.history import Checkpoints, History, OnEpoch, Outcome
from linreg_torch.fitting.loops import wants_a_graph
from linreg_torch.fitting.monitor import Monitor
from linreg_torch.fitting.runners import CompiledRunner, Trace, make_runners
from linreg_torch.fitting.state import Keeper, Parts, history_parts
from linreg_torch.fitting.stopping import Stopping
from linreg_torch.gradients import manual_backward
from linreg_torch.model import LinearRegression
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.options import DescentOptions, MachineOptions, copy_names
from linreg_torch.solvers.plan import Plan, make_plan
from linreg_torch.stats.convergence import blame_gradient, explain_divergence, explain_shortfall
from linreg_torch.stats.findings import Finding, gradients_disagree

# Below these sizes, launching work on a GPU costs more than doing it on the CPU.
GPU_TABLE_CELLS, GPU_BATCH_CELLS = 10**7, 10**5


class Descent:
    """Making one checks every setting, so a mistake shows before anything is written."""

    @memory_explained()
    def __init__(
        self, objective: Objective, options: DescentOptions, machine: MachineOptions
    ) -> None:
        self.objective, self.problem = objective, objective.problem
        self.plan = plan = make_plan(objective, options, machine)
        placed, self.team = plan.curvature.placed, self.problem.train.team
        large = (
            placed.cells >= GPU_TABLE_CELLS and plan.batch_size * placed.width >= GPU_BATCH_CELLS
        )
        worth_a_gpu = large and options.compile is not True
        self.device = choose_device(machine.device, machine.dtype, worth_a_gpu, self.team)
        self.own = _own_gradient(plan, machine.dtype)
        feed = Feed(placed, self.device, plan.batch_size, plan.seed, plan.short_batch_share)
        self.is_graph = not self.own and wants_a_graph(feed, options, machine)
        self.runners = make_runners(plan, feed, self.own or manual_backward, self.is_graph)
        self.name, self.copies = self.plan.optimizer, copy_names(options.gradients)
        self.folders = self.copies

    @memory_explained()
    @full_precision()
    @np.errstate(over="ignore", invalid="ignore")  # divergence is reported in words
    def run(
        self, board: Board | None, on_epoch: OnEpoch | None, checkpoints: Checkpoints | None
    ) -> Outcome:
        plan, history = self.plan, History.of(self.copies)
        monitor = Monitor(plan, board)
        parameters = plan.start()
        start_loss = max(monitor.measure(p)[0] for p in (parameters, 0 * parameters))
        if self.objective.cost.has_kink:  # its first steps are long, even from the optimum
            start_loss = max(start_loss, float(self.objective.usual_loss.mean()))
        stopping = Stopping(plan, start_loss)
        keeper = Keeper(checkpoints, lambda: self._parts(history, stopping))
        if not keeper.restore(self.device):
            monitor.log_start(self.copies, parameters)

        is_last = False
        while not is_last:
            rates, logged = plan.rates(history.epochs), monitor.logged_steps(history.epochs)
            pauses = sorted({*logged, len(rates)})
            traces = self._epoch(rates, pauses, monitor, history)
            gap = history.optimum_gap[-1] if plan.is_measured else None
            stopping.gradient_is_right &= not self._last_step_was_wrong(history)
            is_last = self.team.from_leader(stopping.should_stop(history.train_loss[-1], gap))
            monitor.log_epoch(history, rates, pauses if is_last else logged, traces, is_last)
            if not is_last:
                keeper.after_epoch()
            if on_epoch:
                on_epoch(history)

        history.diverged = stopping.diverged(gap)
        parameters = traces[self.copies[0]].parameters[-1]
        line = None if history.diverged else plan.coordinates.line(parameters)
        shortfall = None
        if history.diverged or (gap is not None and gap > plan.tolerance):
            shortfall = self._explain(history, parameters, stopping.gradient_is_right)
        return Outcome(line, history, shortfall, self._wrong_gradient(history))

    def facts(self, outcome: Outcome) -> dict[str, Any]:
        """How training went, and what each `auto` chose."""
        return outcome.facts(self.plan, str(self.device)) | {
            "lr_limit": self.plan.lr_limit,
            "optimum_gap": outcome.history.optimum_gap[-1],
            "safe_lr_estimate": self.plan.safe_lr,
            "compiled": isinstance(self.runners[0], CompiledRunner),
            "cuda_graph": self.is_graph,
            "gradient_fn": self.own
            and {"name": self.own.name, "slips": list(self.own.check.slips)},
        }

    def _parts(self, history: History, stopping: Stopping) -> Parts:
        of_runners = {
            name: part for runner in self.runners for name, part in runner.parts().items()
        }
        return of_runners | history_parts(history) | {"stopping": vars(stopping)}

    def _wrong_gradient(self, history: History) -> Finding | None:
        if self.own and not self.own.check.ok:
            return Finding("wrong_gradient", [], self.own.complaint, None)
        return gradients_disagree(history.max_gradient_difference)

    def _last_step_was_wrong(self, history: History) -> bool:
        """Some slips, such as a transposed shape, leave the numbers right."""
        if len(self.copies) > 1:
            return bool(gradients_disagree(history.gradient_difference[-1]))
        return bool(self.own and not self.own.check.ok)

    def _explain(
        self, history: History, parameters: np.ndarray, gradient_is_right: bool
    ) -> Finding:
        if not gradient_is_right and not self.plan.is_past_limit:
            twin = history["autograd"].optimum_gap if len(self.copies) > 1 else []
            return blame_gradient(history.epochs, history.optimum_gap, twin, history.diverged)
        if history.diverged:
            return explain_divergence(self.plan, history.epochs)
        return explain_shortfall(self.plan, history.optimum_gap, parameters)

    def _epoch(
        self, rates: np.ndarray, pauses: list[int], monitor: Monitor, history: History
    ) -> dict[str, Trace]:
        """Run one epoch, and add it to `history`."""
        traces: dict[str, Trace] = {}
        for runner in self.runners:
            traces |= runner.epoch(history.epochs, rates, pauses)
        for copy, trace in traces.items():
            history[copy].add(*monitor.measure(trace.parameters[-1]))
        history.lr.append(float(rates[0]))
        if (difference := self.runners[-1].gradient_difference) is not None:
            history.gradient_difference.append(difference)
        return traces


def _own_gradient(plan: Plan, dtype: str) -> OwnGradient | None:
    options, placed = plan.options, plan.curvature.placed
    if options.gradient_fn is None:
        return None
    if (cost := plan.objective.cost).is_robust:
        raise InputError(
            f"train.gradient_fn is a gradient of the MSE, not of {cost.name}. Use model.loss=mse"
        )
    if options.gradients == "autograd":
        raise InputError("train.gradient_fn would never be called. Use train.gradients=both")
    if placed.is_weighted:
        raise InputError(f"train.{TAKES_NO_WEIGHTS}")
    like = LinearRegression(placed.width, placed.rows.n_outputs, dtype=getattr(torch, dtype))
    return OwnGradient(options.gradient_fn, like)
