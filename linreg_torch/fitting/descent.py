"""Gradient descent from start to finish: plan it, run epochs, watch them, and judge the end."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linreg_torch.devices import choose_device
from linreg_torch.fitting.board import Board
from linreg_torch.fitting.history import History, Outcome
from linreg_torch.fitting.monitor import Monitor
from linreg_torch.fitting.runners import CompiledRunner, Trace, make_runners
from linreg_torch.fitting.stopping import Stopping
from linreg_torch.solvers.options import DescentOptions, MachineOptions, copy_names
from linreg_torch.solvers.plan import make_plan
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.convergence import explain_divergence, explain_shortfall

# Below these sizes, launching work on a GPU costs more than doing it on the CPU.
GPU_TABLE_CELLS, GPU_BATCH_CELLS = 10**7, 10**5


class Descent:
    """Making one checks every setting, so a mistake shows before anything is written."""

    def __init__(self, problem: Problem, options: DescentOptions, machine: MachineOptions) -> None:
        self.problem = problem
        self.plan = make_plan(problem, options, machine)
        rows = self.plan.curvature.placed.x
        batch = rows[: self.plan.batch_size]
        large = rows.size >= GPU_TABLE_CELLS and batch.size >= GPU_BATCH_CELLS
        worth_a_gpu = large and options.compile is not True
        self.device = choose_device(machine.device, machine.dtype, worth_a_gpu)
        self.runners = make_runners(self.plan, self.device)
        self.name, self.copies = self.plan.optimizer, copy_names(options.gradients)

    @np.errstate(over="ignore", invalid="ignore")  # divergence is reported in words
    def run(
        self, board: Board | None = None, on_epoch: Callable[[History], None] | None = None
    ) -> Outcome:
        plan, history = self.plan, History.of(self.copies)
        # With nothing to choose, solving the problem would be wasted work.
        hand_set = plan.options.scaling == "none" and plan.options.lr != "auto" and not plan.goal
        monitor = Monitor(plan, board, exact=self.problem.is_solved or not hand_set)
        parameters = plan.start()
        stopping = Stopping(plan, max(monitor.measure(p)[0] for p in (parameters, 0 * parameters)))
        monitor.log_start(self.copies, parameters)

        is_last = False
        while not is_last:
            rates, logged = plan.rates(history.epochs), monitor.logged_steps(history.epochs)
            pauses = sorted({*logged, len(rates)})
            traces = self._epoch(rates, pauses, monitor, history)
            gap = history.optimum_gap[-1] if monitor.exact else None
            is_last = stopping.should_stop(history.train_loss[-1], gap)
            monitor.log_epoch(history, rates, pauses if is_last else logged, traces)
            if on_epoch:
                on_epoch(history)

        parameters = traces[self.copies[0]].parameters[-1]
        if stopping.diverged(gap):
            history.diverged = True
            return Outcome(None, history, explain_divergence(plan, history.epochs))
        short = gap is not None and gap > plan.tolerance
        finding = explain_shortfall(plan, history.optimum_gap, parameters) if short else None
        line = plan.coordinates.line(parameters)
        return Outcome(line, history, finding)

    def facts(self, outcome: Outcome) -> dict[str, Any]:
        """How training went, and what each `auto` chose."""
        plan, history = self.plan, outcome.history
        return {
            "solver": "descent",
            "epochs": history.epochs,
            "converged": outcome.finding is None,
            "lr": plan.lr,
            "lr_limit": plan.lr_limit,
            "optimum_gap": history.optimum_gap[-1],
            "max_gradient_difference": history.max_gradient_difference,
            "device": str(self.device),
            "safe_lr_estimate": plan.safe_lr,
            "optimizer": plan.optimizer,
            "schedule": plan.schedule,
            "scaling": plan.coordinates.scaling,
            "batch_size": plan.batch_size,
            "init": plan.init,
            "tolerance": plan.tolerance,
            "compiled": isinstance(self.runners[0], CompiledRunner),
        }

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
