"""Training a net from start to finish: plan it, stop it in time, and hold it against the line."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch

from linreg_torch.data.loader import Tensors, as_tensors
from linreg_torch.data.shuffle import INIT_STREAM
from linreg_torch.devices import choose_device, full_precision, memory_explained
from linreg_torch.distributed import Team
from linreg_torch.fitting.board import Board
from linreg_torch.fitting.feeds import CPU, Feed
from linreg_torch.fitting.history import Checkpoints, History, OnEpoch, Outcome
from linreg_torch.fitting.learners import loss_on_device
from linreg_torch.fitting.logs import BASELINE
from linreg_torch.fitting.loops import wants_a_graph
from linreg_torch.fitting.module_epochs import Recorder
from linreg_torch.fitting.module_log import ModuleLog
from linreg_torch.fitting.net_runners import CompiledNetRunner, make_net_runner
from linreg_torch.fitting.state import Keeper, Parts, history_parts
from linreg_torch.fitting.stopping import Plateau, blew_up
from linreg_torch.losses import Loss, error_of, weighted
from linreg_torch.model import LinearRegression
from linreg_torch.network import MLP
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.net_plan import make_net_plan
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.options import (
    DescentOptions,
    MachineOptions,
    ModelOptions,
    copy_names,
)
from linreg_torch.solvers.part import Part
from linreg_torch.solvers.placed import Placed
from linreg_torch.stats.baseline import judge
from linreg_torch.stats.findings import gradients_disagree
from linreg_torch.stats.net_convergence import explain_net_divergence, explain_net_shortfall
from linreg_torch.training import Batch

GPU_STEP_PRODUCTS = 10**8  # below this, launching a step on a GPU costs more than taking it here
FEWEST_ROWS_TO_TEMPER = 10
SCORED_AT_ONCE = 1 << 18  # values in the widest layer


class NetDescent:
    """Making one checks every setting, so a mistake shows before anything is written."""

    @memory_explained()
    def __init__(
        self,
        objective: Objective,
        model: ModelOptions,
        options: DescentOptions,
        machine: MachineOptions,
    ) -> None:
        self.objective, self.model, self.machine = objective, model, machine
        self.problem = problem = objective.problem
        self.plan = plan = make_net_plan(objective, model, options)
        worth_a_gpu = plan.n_weights * plan.batch_size >= GPU_STEP_PRODUCTS
        self.device = choose_device(machine.device, machine.dtype, worth_a_gpu, problem.train.team)
        self.name, self.copies = f"net-{plan.optimizer}", copy_names(options.gradients)
        self.folders = [*self.copies, BASELINE]
        with np.errstate(over="ignore"):  # raw values beyond float32 show up as divergence
            placed = Placed(plan.coordinates, problem.train, machine.dtype)
            self.feed = Feed(placed, self.device, plan.batch_size, machine.seed)
            held_out = problem.held_out
            self.validation = self._in_parts(self._held(held_out)) if held_out else None
            is_plain = self.feed.is_plain
            self.training_rows = (
                self.feed.batches.tensors if is_plain else self._held(problem.training)
            )
        self.is_graph = wants_a_graph(self.feed, options, machine)
        self.runner = make_net_runner(plan, self._start(), self.feed, self.is_graph)
        self.plateau = Plateau(plan)

    @memory_explained()
    @full_precision()
    @np.errstate(over="ignore", invalid="ignore")  # divergence is reported in words
    def run(
        self, board: Board | None, on_epoch: OnEpoch | None, checkpoints: Checkpoints | None
    ) -> Outcome:
        plan, plateau, history = self.plan, self.plateau, History.of(self.copies)
        models, power = self.runner.models, self.objective.cost.power
        loss_unit = float(np.mean(plan.coordinates.y_scale**power))
        log = ModuleLog(board, models, plan.total_steps) if board else None
        loss, team = loss_on_device(plan, self.feed.like), self.feed.team
        recorder = Recorder(models, loss, self.validation, history, log, loss_unit, team)
        module, training_rows = models[self.copies[0]], self._in_parts(self.training_rows)
        zero = LinearRegression(plan.coordinates.width, self.problem.train.n_outputs)
        start_loss = max(
            recorder.evaluate(module, islice(training_rows(), 1)),
            recorder.evaluate(zero.to(self.feed.like), training_rows()),
        )

        kept = _snapshot(module)
        keeper = Keeper(checkpoints, lambda: self._parts(recorder) | {"kept": kept})
        keeper.restore(self.device)
        while not plateau.is_over:
            rates = plateau.rate_share * plan.rates(history.epochs)
            self.runner.epoch(history.epochs, rates, recorder)
            watched = history.train_loss[-1]
            if self.validation and math.isfinite(watched):
                watched = loss_unit * _tempered_loss(module, loss, self.validation(), team)
            if plateau.is_worth_keeping(watched):
                kept = _snapshot(module)
            if board:
                self._log_baseline(board, history)
            if not plateau.is_over:
                keeper.after_epoch()
            if on_epoch:
                on_epoch(history)
        module.load_state_dict(kept)
        return self._judged(module, history, recorder.evaluate(module, training_rows()), start_loss)

    def _parts(self, recorder: Recorder) -> Parts:
        others = {"plateau": vars(self.plateau), "log": vars(recorder.log)}
        return self.runner.parts() | history_parts(recorder.history) | others

    def _judged(self, module: MLP, history: History, loss: float, start_loss: float) -> Outcome:
        plan, plateau = self.plan, self.plateau
        disagreement = gradients_disagree(history.max_gradient_difference)
        if plateau.overflowed or blew_up(loss, start_loss, at_end=True):
            history.diverged = True
            return Outcome(
                None, history, explain_net_divergence(plan, history.epochs), disagreement
            )
        net = self._in_data_units(module)
        shortfall = explain_net_shortfall(
            plan, self.objective, loss, plateau.losses, plateau.has_settled
        )
        verdict = judge(self.objective, net, plan.coordinates.y_scale)
        return Outcome(net, history, shortfall, disagreement, verdict)

    def facts(self, outcome: Outcome) -> dict[str, Any]:
        """How training went, and what each `auto` chose."""
        plan = self.plan
        return outcome.facts(plan, str(self.device)) | {
            "compiled": isinstance(self.runner, CompiledNetRunner),
            "cuda_graph": self.is_graph,
            "hidden": self.model.hidden,
            "activation": self.model.activation,
            "weights": plan.n_weights,
            "kept_epoch": self.plateau.kept_epoch if outcome.model else None,
        }

    def _start(self) -> MLP:
        plan, problem = self.plan, self.problem
        seed = np.random.default_rng([self.machine.seed, INIT_STREAM]).integers(2**63)
        start = MLP(
            plan.coordinates.width,
            self.model.hidden,
            problem.train.n_outputs,
            self.model.activation,
            problem.intercept,
            torch.Generator().manual_seed(int(seed)),
        ).to(self.feed.like)
        for parameter in start.parameters() if plan.init == "zeros" else ():
            torch.nn.init.zeros_(parameter)
        return start

    def _held(self, part: Part) -> Tensors:
        """This process's share of the rows that the net is scored on."""
        x, y, weight = self.plan.coordinates.place(part.sample, self.machine.dtype)
        total = self.feed.team.total(0 if weight is None else weight.sum())
        weight = None if weight is None else weight / (total / part.sample.count)
        return as_tensors((x, y, weight), self.device if self.feed.is_plain else CPU)

    def _in_parts(self, tensors: Tensors) -> Callable[[], Iterator[Batch]]:
        size = max(SCORED_AT_ONCE // max(self.model.hidden), self.plan.batch_size)
        starts, device = range(0, len(tensors[0]), size), self.device  # or self would be in a cycle
        return lambda: ([t[i : i + size].to(device) for t in tensors] for i in starts)

    def _in_data_units(self, module: MLP) -> Net:
        layers = self.plan.coordinates.unscaled([Line.of(layer) for layer in module.layers])
        return Net(layers, self.model.activation)

    @cached_property
    def _baseline_measures(self) -> tuple[float, float | None, float]:
        return self.objective.measure(self.objective.solution)

    def _log_baseline(self, board: Board, history: History) -> None:
        """Level curves, which the net's have to pass."""
        train, validation, _ = self._baseline_measures
        step = history.epochs * self.plan.steps_per_epoch
        board.scalars(BASELINE, step, {"loss/train": train, "loss/validation": validation})


def _snapshot(module: MLP) -> dict[str, torch.Tensor]:
    return {name: value.clone() for name, value in module.state_dict().items()}


@torch.no_grad()
def _tempered_loss(module: MLP, loss: Loss, batches: Iterable[Batch], team: Team) -> float:
    """The mean loss, with its worst 1% of rows counting for no more than all the others.

    One typo among the validation rows would otherwise stop the net before it had learned.
    """
    parts = [
        weighted(loss.value(error_of(module(x), y)), weight[0] if weight else None).mean(1)
        for x, y, *weight in batches
    ]
    every = team.joined([part.numpy(force=True) for part in parts])
    losses = np.nan_to_num(np.concatenate(every, dtype=float), nan=np.inf)
    count, usual = len(losses), len(losses) - math.ceil(len(losses) / 100)
    if np.count_nonzero(losses) < FEWEST_ROWS_TO_TEMPER:
        return float(losses.mean())
    losses.partition(usual)
    return float(min(losses.sum(), 2 * losses[:usual].sum())) / count
