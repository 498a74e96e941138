"""Training a net from start to finish: plan it, stop it in time, and hold it against the line."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from linreg_torch.data.loader import Batches, as_tensors
from linreg_torch.data.rows import Rows
from linreg_torch.data.shuffle import INIT_STREAM
from linreg_torch.devices import choose_device
from linreg_torch.fitting.board import BASELINE, Board
from linreg_torch.fitting.history import History, Outcome
from linreg_torch.fitting.module_epochs import ModuleEpochs
from linreg_torch.fitting.module_log import ModuleLog
from linreg_torch.fitting.stopping import Plateau, blew_up
from linreg_torch.gradients import autograd_backward
from linreg_torch.losses import LOSSES
from linreg_torch.network import MLP, backpropagate
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.net_plan import make_net_plan
from linreg_torch.solvers.options import DescentOptions, MachineOptions, ModelOptions, copy_names
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.baseline import judge
from linreg_torch.stats.findings import gradients_disagree
from linreg_torch.stats.net_convergence import explain_net_divergence, explain_net_shortfall
from linreg_torch.training import Batch, Learner, make_optimizer

GPU_STEP_PRODUCTS = 10**8  # below this, launching a step on a GPU costs more than taking it here
SCORED_AT_ONCE = 1 << 18  # values in the widest layer


class NetDescent:
    """Making one checks every setting, so a mistake shows before anything is written."""

    def __init__(
        self,
        problem: Problem,
        model: ModelOptions,
        options: DescentOptions,
        machine: MachineOptions,
    ) -> None:
        self.problem, self.model, self.machine = problem, model, machine
        self.plan = plan = make_net_plan(problem, model, options)
        worth_a_gpu = plan.n_weights * plan.batch_size >= GPU_STEP_PRODUCTS
        self.device = choose_device(machine.device, machine.dtype, worth_a_gpu)
        self.name, self.copies = f"net-{plan.optimizer}", copy_names(options.gradients)
        self.folders = [*self.copies, BASELINE]
        self.batches = Batches(self._placed(problem.train), plan.batch_size, machine.seed)
        held_out = problem.validation if problem.validation_summary else None
        self.validation = self._in_parts(self._placed(held_out)) if held_out else None
        self.plateau = Plateau(plan)

    def run(
        self, board: Board | None = None, on_epoch: Callable[[History], None] | None = None
    ) -> Outcome:
        plan, plateau, history = self.plan, self.plateau, History.of(self.copies)
        learners = self._learners()
        total_steps = None if plan.stops_early else plan.epochs * plan.steps_per_epoch
        log = ModuleLog(board, learners, total_steps) if board else None
        loss_unit = float(np.mean(plan.coordinates.y_scale**2))
        epochs = ModuleEpochs(learners, LOSSES[self.problem.loss], history, log, loss_unit)
        module, training_rows = learners[self.copies[0]].model, self._in_parts(self.batches.tensors)

        while not plateau.is_over:
            rates = iter((plateau.rate_share * plan.rates(history.epochs)).tolist())
            next_rate = _rate_setter(list(learners.values()), rates)
            next_rate()
            epochs.epoch(self.batches.of(history.epochs), self.validation, next_rate)
            watched = history.validation_loss or [epochs.evaluate(module, training_rows())]
            if plateau.is_worth_keeping(watched[-1]):
                kept = {name: values.clone() for name, values in module.state_dict().items()}
            if on_epoch:
                on_epoch(history)
        if board:
            self._log_baseline(board, history)

        if plateau.kept_epoch:
            module.load_state_dict(kept)
        loss = epochs.evaluate(module, training_rows())
        disagreement = gradients_disagree(history.max_gradient_difference)
        if plateau.overflowed or blew_up(loss, epochs.start_loss, at_end=True):
            history.diverged = True
            return Outcome(
                None, history, explain_net_divergence(plan, history.epochs), disagreement
            )
        net = self._in_data_units(module)
        shortfall = explain_net_shortfall(
            plan, self.problem, loss, plateau.losses, plateau.has_settled
        )
        verdict = judge(self.problem, net, plan.coordinates.y_scale)
        return Outcome(net, history, shortfall, disagreement, verdict)

    def facts(self, outcome: Outcome) -> dict[str, Any]:
        """How training went, and what each `auto` chose."""
        plan = self.plan
        return outcome.facts(plan, str(self.device)) | {
            "hidden": self.model.hidden,
            "activation": self.model.activation,
            "weights": plan.n_weights,
            "kept_epoch": self.plateau.kept_epoch if outcome.model else None,
        }

    def _learners(self) -> dict[str, Learner]:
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
        learners = {}
        for name in self.copies:
            module, decay = copy.deepcopy(start), plan.options.weight_decay
            optimizer = make_optimizer(plan.optimizer, module, plan.lr, plan.momentum, decay)
            backward = backpropagate if name == "manual" else autograd_backward
            learners[name] = Learner(module, optimizer, backward)
        return learners

    def _placed(self, rows: Rows) -> tuple[Tensor, ...]:
        with np.errstate(over="ignore"):  # raw values beyond float32 show up as divergence
            x, y, weight = self.plan.coordinates.place(rows, self.machine.dtype)
        weight = None if weight is None else weight / weight.mean()
        return as_tensors((x, y, weight), self.device)

    def _in_parts(self, tensors: tuple[Tensor, ...]) -> Callable[[], Iterator[Batch]]:
        size = max(SCORED_AT_ONCE // max(self.model.hidden), self.plan.batch_size)
        return lambda: zip(*(tensor.split(size) for tensor in tensors), strict=True)

    def _in_data_units(self, module: Any) -> Net:
        layers = self.plan.coordinates.unscaled([Line.of(layer) for layer in module.layers])
        return Net(layers, self.model.activation)

    def _log_baseline(self, board: Board, history: History) -> None:
        """Level curves, which the net's have to pass."""
        train, validation, _ = self.problem.measure(self.problem.optimum.line)
        for step in (0, history.epochs * self.plan.steps_per_epoch):
            board.scalars(BASELINE, step, {"loss/train": train, "loss/validation": validation})


def _rate_setter(learners: list[Learner], rates: Iterator[float]) -> Callable[[], None]:
    groups = [group for learner in learners for group in learner.optimizer.param_groups]

    def next_rate() -> None:
        rate = next(rates, groups[0]["lr"])
        for group in groups:
            group["lr"] = rate

    return next_rate
