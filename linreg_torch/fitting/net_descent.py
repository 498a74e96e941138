"""Training a net from start to finish: plan it, stop it in time, and hold it against the line."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from linreg_torch.data.loader import Batches, as_tensors
from linreg_torch.data.rows import Rows
from linreg_torch.data.shuffle import INIT_STREAM
from linreg_torch.devices import choose_device
from linreg_torch.fitting.board import Board
from linreg_torch.fitting.history import Checkpoints, History, OnEpoch, Outcome
from linreg_torch.fitting.logs import BASELINE
from linreg_torch.fitting.module_epochs import Recorder
from linreg_torch.fitting.module_log import ModuleLog
from linreg_torch.fitting.net_runners import CompiledNetRunner, make_net_runner
from linreg_torch.fitting.runners import loss_on_device
from linreg_torch.fitting.state import Keeper, Parts, history_parts
from linreg_torch.fitting.stopping import Plateau, blew_up
from linreg_torch.losses import Loss, error_of, mean_loss, weighted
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
from linreg_torch.stats.baseline import judge
from linreg_torch.stats.findings import gradients_disagree
from linreg_torch.stats.net_convergence import explain_net_divergence, explain_net_shortfall
from linreg_torch.training import Batch

GPU_STEP_PRODUCTS = 10**8  # below this, launching a step on a GPU costs more than taking it here
FEWEST_ROWS_TO_TEMPER = 10
SCORED_AT_ONCE = 1 << 18  # values in the widest layer


class NetDescent:
    """Making one checks every setting, so a mistake shows before anything is written."""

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
        self.device = choose_device(machine.device, machine.dtype, worth_a_gpu)
        self.name, self.copies = f"net-{plan.optimizer}", copy_names(options.gradients)
        self.folders = [*self.copies, BASELINE]
        self.batches = Batches(self._placed(problem.train), plan.batch_size, machine.seed)
        held_out = problem.validation if problem.held_out else None
        self.validation = self._in_parts(self._placed(held_out)) if held_out else None
        self.runner = make_net_runner(plan, self._start(), self.batches)
        self.plateau = Plateau(plan)

    @np.errstate(over="ignore", invalid="ignore")  # divergence is reported in words
    def run(
        self, board: Board | None, on_epoch: OnEpoch | None, checkpoints: Checkpoints | None
    ) -> Outcome:
        plan, plateau, history = self.plan, self.plateau, History.of(self.copies)
        models, power = self.runner.models, self.objective.cost.power
        loss_unit = float(np.mean(plan.coordinates.y_scale**power))
        log = ModuleLog(board, models, plan.total_steps) if board else None
        loss = loss_on_device(plan, self.batches.tensors[0])
        recorder = Recorder(models, loss, self.validation, history, log, loss_unit)
        module, training_rows = models[self.copies[0]], self._in_parts(self.batches.tensors)
        _, y, *weight = self.batches.tensors
        start_loss = max(
            recorder.evaluate(module, [next(training_rows())]),
            loss_unit * mean_loss(loss, -y, *weight).item(),  # of predicting 0
        )

        kept = copy.deepcopy(module.state_dict())
        keeper = Keeper(checkpoints, lambda: self._parts(recorder) | {"kept": kept})
        keeper.restore(self.device)
        while not plateau.is_over:
            rates = plateau.rate_share * plan.rates(history.epochs)
            self.runner.epoch(history.epochs, rates, recorder)
            watched = history.train_loss[-1]
            if self.validation and math.isfinite(watched):
                watched = loss_unit * _tempered_loss(module, loss, self.validation())
            if plateau.is_worth_keeping(watched):
                kept = copy.deepcopy(module.state_dict())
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
        ).to(self.batches.tensors[0])
        for parameter in start.parameters() if plan.init == "zeros" else ():
            torch.nn.init.zeros_(parameter)
        return start

    def _placed(self, rows: Rows) -> tuple[Tensor, ...]:
        with np.errstate(over="ignore"):  # raw values beyond float32 show up as divergence
            x, y, weight = self.plan.coordinates.place(rows, self.machine.dtype)
        weight = None if weight is None else weight / weight.mean()
        return as_tensors((x, y, weight), self.device)

    def _in_parts(self, tensors: tuple[Tensor, ...]) -> Callable[[], Iterator[Batch]]:
        size = max(SCORED_AT_ONCE // max(self.model.hidden), self.plan.batch_size)
        return lambda: zip(*(tensor.split(size) for tensor in tensors), strict=True)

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


@torch.no_grad()
def _tempered_loss(module: MLP, loss: Loss, batches: Iterable[Batch]) -> float:
    """The mean loss, with its worst 1% of rows counting for no more than all the others.

    One typo among the validation rows would otherwise stop the net before it had learned.
    """
    parts = [
        weighted(loss.value(error_of(module(x), y)), weight[0] if weight else None).mean(1)
        for x, y, *weight in batches
    ]
    losses = np.nan_to_num(torch.cat(parts).numpy(force=True).astype(float), nan=np.inf)
    count, usual = len(losses), len(losses) - math.ceil(len(losses) / 100)
    if np.count_nonzero(losses) < FEWEST_ROWS_TO_TEMPER:
        return float(losses.mean())
    losses.partition(usual)
    return float(min(losses.sum(), 2 * losses[:usual].sum())) / count
