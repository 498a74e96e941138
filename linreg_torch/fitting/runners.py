"""Who runs an epoch: the plain loop or the compiled kernel. Both take the same steps."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from linreg_torch.checking.difference import flat_gradient, gradient_difference
from linreg_torch.data.loader import Batches, as_tensors
from linreg_torch.errors import InputError
from linreg_torch.fitting.state import Parts, learner_parts
from linreg_torch.gradients import (
    Backward,
    autograd_backward,
    autograd_l2,
    manual_backward,
    manual_l2,
)
from linreg_torch.losses import Loss
from linreg_torch.model import LinearRegression
from linreg_torch.penalties import Penalty
from linreg_torch.proximal import Fista, Proximal
from linreg_torch.solvers.options import copy_names
from linreg_torch.solvers.plan import CommonPlan, Plan
from linreg_torch.training import Learner, make_optimizer, train_epoch

if TYPE_CHECKING:
    from linreg_torch.kernels.updates import Rule

Compiled = TypeVar("Compiled")

# The cached kernel loads faster than torch.optim does, so only its first compile needs repaying.
STEPS_TO_REPAY_COMPILING, CELLS_TO_REPAY_COMPILING = 1000, 10**5
TYPICAL_AUTO_EPOCHS, TYPICAL_FISTA_EPOCHS = 20, 200


class Trace(NamedTuple):
    """One copy at each pause of an epoch."""

    parameters: np.ndarray  # (pauses, k, width + 1)
    gradient_norms: np.ndarray  # (pauses,)


class Runner(Protocol):
    gradient_difference: float | None  # at the end of the last epoch

    def epoch(self, epoch: int, rates: np.ndarray, pauses: Sequence[int]) -> dict[str, Trace]:
        """Take one step at each rate. `pauses` counts steps from 1, and ends with the last."""

    def parts(self) -> Parts:
        """What its epochs change."""


class PlainRunner:
    """The loop of `training.py`. Nothing is read back from the device until the epoch is over."""

    def __init__(
        self, plan: Plan, names: list[str], device: torch.device, by_hand: Backward
    ) -> None:
        tensors = as_tensors(plan.curvature.placed, device)
        self.batches = Batches(tensors, plan.batch_size, plan.seed, plan.short_batch_share)
        self.loss = loss_on_device(plan, tensors[0])
        penalty = Penalty(*(tensors[0].new_tensor(price) for price in plan.penalty))
        self.by_hand, self.by_autograd = by_hand, autograd_backward
        if plan.objective.cost.l2:
            self.by_hand = partial(_with_l2, by_hand, manual_l2, penalty)
            self.by_autograd = partial(_with_l2, autograd_backward, autograd_l2, penalty)
        self.compare = plan.options.gradients == "both"
        self.gradient_difference: float | None = None
        self.models = {name: _starting_model(plan, tensors[0]) for name in names}
        self.learners = make_learners(plan, self.models, self.by_hand, self.by_autograd)
        for learner, model in zip(self.learners, self.models.values(), strict=True):
            optimizer: Any = learner.optimizer
            if plan.objective.cost.l1:
                optimizer = Proximal(optimizer, model.weight, penalty.l1)
            if plan.optimizer == "fista":
                optimizer = Fista(optimizer, model.parameters())
            learner.optimizer = optimizer

    @torch.enable_grad()
    def epoch(self, epoch: int, rates: np.ndarray, pauses: Sequence[int]) -> dict[str, Trace]:
        groups = [group for learner in self.learners for group in learner.optimizer.param_groups]
        snapshots: dict[str, list[tuple[Tensor, Tensor]]] = {name: [] for name in self.models}
        steps, due = train_epoch(self.learners, self.batches.of(epoch), self.loss), set(pauses)
        for step, rate in enumerate(rates.tolist(), 1):
            for group in groups:
                group["lr"] = rate
            batch, _ = next(steps)
            if step in due:
                for name, model in self.models.items():
                    snapshots[name].append((_parameters(model), flat_gradient(model).norm()))
        traces = {
            name: Trace(*(torch.stack(part).cpu().numpy() for part in zip(*taken, strict=True)))
            for name, taken in snapshots.items()
        }
        if self.compare:
            model = next(iter(self.models.values()))
            self.gradient_difference = gradient_difference(
                self.by_hand, model, self.loss, *batch, by_autograd=self.by_autograd
            ).item()
        return traces

    def parts(self) -> Parts:
        return learner_parts(self.models, self.learners)


class CompiledRunner:
    """The hand-written gradient and the optimizer's update, fused into one CPU loop."""

    gradient_difference: float | None = None

    def __init__(self, plan: Plan) -> None:
        from linreg_torch.kernels.epoch import CompiledEpochs

        problem = plan.curvature.problem
        rule = kernel_rule(plan, problem.intercept, plan.short_batch_share)
        loss, threads = plan.coordinates.cost.loss, torch.get_num_threads()
        self.epochs = CompiledEpochs(
            plan.curvature.placed, loss, plan.penalty, rule, plan.start(), plan.seed, threads
        )

    def epoch(self, epoch: int, rates: np.ndarray, pauses: Sequence[int]) -> dict[str, Trace]:
        taken = [
            (state.parameters.copy(), math.hypot(*state.gradient.flat))
            for state in self.epochs.run(epoch, rates, pauses)
        ]
        return {"manual": Trace(*map(np.array, zip(*taken, strict=True)))}

    def parts(self) -> Parts:
        return {"kernel": self.epochs.state._asdict()}


def make_runners(plan: Plan, device: torch.device, by_hand: Backward) -> list[Runner]:
    options = plan.options
    names = copy_names(options.gradients)
    if options.compile is True and (device.type != "cpu" or "manual" not in names):
        raise InputError(
            "train.compile=true compiles the hand-written gradient for the CPU, but this run has "
            f"train.gradients={options.gradients} on {device}. Use train.compile=auto."
        )
    automatic = options.compile == "auto" and device.type == "cpu" and names == ["manual"]
    automatic &= by_hand is manual_backward  # the kernel knows only our own gradient
    wanted = options.compile is True or (automatic and _repays_compiling(plan))
    if wanted and (compiled := compiled_or_none(lambda: CompiledRunner(plan), automatic)):
        return [compiled, *([PlainRunner(plan, names[1:], device, by_hand)] if names[1:] else [])]
    return [PlainRunner(plan, names, device, by_hand)]


def loss_on_device(plan: CommonPlan, like: Tensor) -> Loss:
    cost = plan.coordinates.cost
    return (cost if cost.delta is None else replace(cost, delta=like.new_tensor(cost.delta))).loss


def _with_l2(
    backward: Backward, add: Callable[..., None], penalty: Penalty, model: nn.Module, *rest: Any
) -> Tensor:
    value = backward(model, *rest)
    add(model, penalty)
    return value


def make_learners(
    plan: CommonPlan,
    models: Mapping[str, nn.Module],
    by_hand: Backward,
    by_autograd: Backward = autograd_backward,
) -> list[Learner]:
    return [
        Learner(
            model,
            make_optimizer(plan.optimizer, model, plan.lr, plan.momentum, plan.weight_decay),
            by_hand if name == "manual" else by_autograd,
        )
        for name, model in models.items()
    ]


def compiled_or_none(make: Callable[[], Compiled], automatic: bool) -> Compiled | None:
    """Learners edit the formulas, and may use torch in ways that numba does not know."""
    from numba.core.errors import NumbaError

    try:
        return make()
    except NumbaError as error:
        cause = "numba cannot compile a formula of the loss or the bend: it takes plain arithmetic."
        if not automatic:
            raise InputError(f"{cause} Use train.compile=false.") from error
        warnings.warn(f"{cause} Using the plain loop.", stacklevel=1)
        return None


def kernel_rule(plan: CommonPlan, has_bias: bool, short_batch_share: float) -> "Rule":
    from linreg_torch.kernels.updates import OPTIMIZERS, Rule

    return Rule(
        batch_size=plan.batch_size,
        short_batch_share=short_batch_share,
        has_bias=has_bias,
        optimizer=OPTIMIZERS.index(plan.optimizer),
        momentum=float(plan.momentum),
        weight_decay=float(plan.weight_decay),
    )


def _repays_compiling(plan: Plan) -> bool:
    typical = TYPICAL_FISTA_EPOCHS if plan.optimizer == "fista" else TYPICAL_AUTO_EPOCHS
    epochs = plan.epochs if plan.goal is None else min(plan.epochs, typical)
    return (
        epochs * plan.steps_per_epoch >= STEPS_TO_REPAY_COMPILING
        or epochs * plan.curvature.placed.x.size >= CELLS_TO_REPAY_COMPILING
    )


def _starting_model(plan: Plan, x: Tensor) -> LinearRegression:
    start, has_bias = (
        torch.from_numpy(plan.start()).to(x.dtype).to(x.device),
        plan.curvature.problem.intercept,
    )
    model = LinearRegression(x.shape[1], len(start), has_bias, x.device, x.dtype)
    model.load_state_dict({"weight": start[:, :-1]} | ({"bias": start[:, -1]} if has_bias else {}))
    return model


@torch.no_grad()
def _parameters(model: LinearRegression) -> Tensor:
    bias = model.weight.new_zeros(model.n_outputs) if model.bias is None else model.bias
    return torch.cat([model.weight, bias[:, None]], dim=1)
