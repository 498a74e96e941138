"""Ways to take an epoch's steps with torch's own optimizers. All take the same steps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from linreg_torch.checking.difference import flat_gradient, gradient_difference
from linreg_torch.distributed import Team
from linreg_torch.fitting.feeds import Feed
from linreg_torch.gradients import Backward, autograd_backward
from linreg_torch.kernels.graph import GraphEpochs
from linreg_torch.losses import Loss
from linreg_torch.solvers.options import DescentOptions, MachineOptions
from linreg_torch.training import Batch, Learner, train_epoch

FEWEST_GRAPH_STEPS, MOST_GRAPH_CELLS = 16, 1 << 20  # in an epoch, and in a batch


class Step(NamedTuple):
    batch: Batch  # of a batch in parts, the last that this process has had, if any
    losses: Sequence[Tensor]  # each learner's, on the whole batch
    rows: int  # of the whole batch


Loop = Callable[[int, np.ndarray], Iterator[Step]]  # takes an epoch's number and its rates


def wants_a_graph(feed: Feed, options: DescentOptions, machine: MachineOptions) -> bool:
    """Small steps wait on their launches. Torch's fused optimizers take the rate in float32."""
    if machine.device == "auto" or options.compile is False:  # auto keeps to what has been tested
        return False
    is_small = feed.batch_size * feed.placed.width <= MOST_GRAPH_CELLS
    is_long = len(feed.global_sizes) >= FEWEST_GRAPH_STEPS
    is_cuda = feed.device.type == "cuda" and feed.like.dtype == torch.float32
    return is_cuda and feed.is_plain and is_small and is_long


def make_loop(learners: list[Learner], feed: Feed, loss: Loss, as_graph: bool) -> Loop:
    if as_graph:
        graph = GraphEpochs(learners, feed.batches, loss)
        return lambda epoch, rates: whole_batches(graph.epoch(epoch, rates))
    return partial(_plain if feed.is_plain else _pooled, learners, feed, loss)


def whole_batches(steps: Iterable[tuple[Batch, Sequence[Tensor]]]) -> Iterator[Step]:
    return (Step(batch, losses, len(batch[1])) for batch, losses in steps)


def difference(
    team: Team,
    by_hand: Backward,
    model: nn.Module,
    loss: Loss,
    batch: Batch,
    by_autograd: Backward = autograd_backward,
) -> float:
    """Between the two gradients: the largest that any process finds on its rows."""
    own = batch and [gradient_difference(by_hand, model, loss, *batch, by_autograd=by_autograd)]
    return float(np.max(team.joined([each.item() for each in own])))


def _plain(
    learners: list[Learner], feed: Feed, loss: Loss, epoch: int, rates: np.ndarray
) -> Iterator[Step]:
    steps = whole_batches(train_epoch(learners, feed.batches.of(epoch), loss))
    for rate in rates.tolist():
        _set_rate(learners, rate)
        yield next(steps)


def _pooled(
    learners: list[Learner], feed: Feed, loss: Loss, epoch: int, rates: np.ndarray
) -> Iterator[Step]:
    """A batch's gradient is the sum over its rows, wherever they are, divided by their count.

    DistributedDataParallel averages means, which is wrong for unequal shares, and its hooks never
    see a hand-written gradient.
    """
    sizes = [parameter.numel() for parameter in learners[0].model.parameters()]
    one, sums = feed.like.new_ones(1), feed.like.new_empty(len(learners), sum(sizes) + 2)
    batch: Batch = ()
    for rate, parts, rows in zip(rates.tolist(), feed.steps(epoch), feed.global_sizes, strict=True):
        sums.zero_()
        for batch in parts:
            for learner, total in zip(learners, sums, strict=True):
                learner.model.zero_grad()
                value = learner.backward(learner.model, loss, *batch)
                means = torch.cat([flat_gradient(learner.model), value.reshape(1), one])
                total.add_(means, alpha=len(batch[0]))
        feed.team.add_up(sums)
        means = sums / sums[:, -1:].clamp(min=1)
        _set_rate(learners, rate)
        for learner, mean in zip(learners, means, strict=True):
            gradients = mean[:-2].split(sizes)
            for parameter, gradient in zip(learner.model.parameters(), gradients, strict=True):
                parameter.grad = gradient.view_as(parameter).clone()  # fused kernels align
            learner.optimizer.step()
        yield Step(batch, means[:, -2].unbind(), int(rows))


def _set_rate(learners: list[Learner], rate: float) -> None:
    for learner in learners:
        for group in learner.optimizer.param_groups:
            group["lr"] = rate
