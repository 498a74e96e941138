"""Who runs an epoch: the plain loop or the compiled kernel. Both take the same steps."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from linreg_torch.checking.difference import flat_gradient
from linreg_torch.data.rows import Block
from linreg_torch.fitting.feeds import Feed
from linreg_torch.fitting.learners import (
    compiled_if_wanted,
    kernel_rule,
    loss_on_device,
    make_learners,
)
from linreg_torch.fitting.loops import difference, make_loop
from linreg_torch.fitting.state import Parts, learner_parts
from linreg_torch.gradients import (
    Backward,
    autograd_backward,
    autograd_l2,
    manual_backward,
    manual_l2,
)
from linreg_torch.model import LinearRegression
from linreg_torch.penalties import Penalty
from linreg_torch.proximal import Fista, Proximal
from linreg_torch.solvers.options import copy_names
from linreg_torch.solvers.plan import Plan

if TYPE_CHECKING:
    from linreg_torch.kernels.epoch import Stretch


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
        self, plan: Plan, names: list[str], feed: Feed, by_hand: Backward, as_graph: bool
    ) -> None:
        self.team, self.loss = feed.team, loss_on_device(plan, feed.like)
        penalty = Penalty(*(feed.like.new_tensor(price) for price in plan.penalty))
        self.by_hand, self.by_autograd = by_hand, autograd_backward
        if plan.objective.cost.l2:
            self.by_hand = partial(_with_l2, by_hand, manual_l2, penalty)
            self.by_autograd = partial(_with_l2, autograd_backward, autograd_l2, penalty)
        self.compare = plan.options.gradients == "both"
        self.gradient_difference: float | None = None
        self.models = {name: _starting_model(plan, feed.like) for name in names}
        self.learners = make_learners(plan, self.models, self.by_hand, self.by_autograd)
        for learner, model in zip(self.learners, self.models.values(), strict=True):
            optimizer: Any = learner.optimizer
            if plan.objective.cost.l1:
                optimizer = Proximal(optimizer, model.weight, penalty.l1)
            if plan.optimizer == "fista":
                optimizer = Fista(optimizer, model.parameters())
            learner.optimizer = optimizer
        self.loop = make_loop(self.learners, feed, self.loss, as_graph)

    @torch.enable_grad()
    def epoch(self, epoch: int, rates: np.ndarray, pauses: Sequence[int]) -> dict[str, Trace]:
        snapshots: dict[str, list[tuple[Tensor, Tensor]]] = {name: [] for name in self.models}
        due = set(pauses)
        for number, step in enumerate(self.loop(epoch, rates), 1):  # noqa: B007
            if number in due:
                for name, model in self.models.items():
                    snapshots[name].append((_parameters(model), flat_gradient(model).norm()))
        traces = {
            name: Trace(*(torch.stack(part).cpu().numpy() for part in zip(*taken, strict=True)))
            for name, taken in snapshots.items()
        }
        if self.compare:
            model = next(iter(self.models.values()))
            self.gradient_difference = difference(
                self.team, self.by_hand, model, self.loss, step.batch, self.by_autograd
            )
        return traces

    def parts(self) -> Parts:
        return learner_parts(self.models, self.learners)


class CompiledRunner:
    """The hand-written gradient and the optimizer's update, fused into one CPU loop."""

    gradient_difference: float | None = None

    def __init__(self, plan: Plan, feed: Feed) -> None:
        from linreg_torch.kernels.epoch import CompiledEpochs

        problem = plan.curvature.problem
        rule = kernel_rule(plan, problem.intercept, plan.short_batch_share)
        loss, threads = plan.coordinates.cost.loss, torch.get_num_threads()
        self.feed, dtype = feed, feed.placed.dtype
        self.epochs = CompiledEpochs(dtype, loss, plan.penalty, rule, plan.start(), threads)

    def epoch(self, epoch: int, rates: np.ndarray, pauses: Sequence[int]) -> dict[str, Trace]:
        taken = [
            (state.parameters.copy(), math.hypot(*state.gradient.flat))
            for state in self.epochs.run(self._stretches(epoch), epoch, rates, pauses)
        ]
        return {"manual": Trace(*map(np.array, zip(*taken, strict=True)))}

    def parts(self) -> Parts:
        return {"kernel": self.epochs.state._asdict()}

    def _stretches(self, epoch: int) -> Iterable["Stretch"]:
        from linreg_torch.kernels.epoch import as_they_come, shuffled

        feed = self.feed
        if feed.placed.is_whole:
            (rows,) = feed.placed.blocks()
            return [shuffled(rows, feed.batch_size, feed.seed, epoch)]
        arrays = (map(Tensor.numpy, block) for block in feed.blocks(epoch)[0])
        return as_they_come((Block(*each) for each in arrays), feed.batch_size)


def make_runners(plan: Plan, feed: Feed, by_hand: Backward, as_graph: bool) -> list[Runner]:
    names, placed = copy_names(plan.options.gradients), feed.placed
    has_batches = feed.team.size == 1 and plan.batch_size <= placed.window_rows
    is_ours = by_hand is manual_backward
    needs = {
        "a hand-written gradient, which train.gradients=autograd lacks": "manual" in names,
        "our own gradient, but train.gradient_fn runs in the plain loop": is_ours,
        "each batch in one process's memory": placed.is_whole or has_batches,
    }
    make = partial(CompiledRunner, plan, feed)
    compiled = compiled_if_wanted(plan, feed, needs, _repays_compiling(plan), make)
    runners: list[Runner] = [compiled] if compiled else []
    plain = names[len(runners) :]
    return runners + ([PlainRunner(plan, plain, feed, by_hand, as_graph)] if plain else [])


def _with_l2(
    backward: Backward, add: Callable[..., None], penalty: Penalty, model: nn.Module, *rest: Any
) -> Tensor:
    value = backward(model, *rest)
    add(model, penalty)
    return value


def _repays_compiling(plan: Plan) -> bool:
    typical = TYPICAL_FISTA_EPOCHS if plan.optimizer == "fista" else TYPICAL_AUTO_EPOCHS
    epochs = plan.epochs if plan.goal is None else min(plan.epochs, typical)
    # Under `both`, the gradient that is compared with autograd's must be the one that trains.
    return plan.options.gradients == "manual" and (
        epochs * plan.steps_per_epoch >= STEPS_TO_REPAY_COMPILING
        or epochs * plan.curvature.placed.cells >= CELLS_TO_REPAY_COMPILING
    )


def _starting_model(plan: Plan, like: Tensor) -> LinearRegression:
    start, has_bias = (
        torch.from_numpy(plan.start()).to(like.dtype).to(like.device),
        plan.curvature.problem.intercept,
    )
    model = LinearRegression(plan.coordinates.width, len(start), has_bias, like.device, like.dtype)
    model.load_state_dict({"weight": start[:, :-1]} | ({"bias": start[:, -1]} if has_bias else {}))
    return model


@torch.no_grad()
def _parameters(model: LinearRegression) -> Tensor:
    bias = model.weight.new_zeros(model.n_outputs) if model.bias is None else model.bias
    return torch.cat([model.weight, bias[:, None]], dim=1)
