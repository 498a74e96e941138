"""The plain loop's step, recorded once as a CUDA graph and then replayed with a single launch.

A graph repeats the same kernels on the same memory. So the step finds its rows and its rate by a
counter on the device, and nothing in it may ask the host a question.
"""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from linreg_torch.data.loader import Batches, lightened
from linreg_torch.data.shuffle import epoch_order
from linreg_torch.losses import Loss
from linreg_torch.training import Batch, Learner

WARM_UP_STEPS = 3  # real ones, in which optimizers and libraries make their state


class GraphEpochs:
    def __init__(self, learners: list[Learner], batches: Batches, loss: Loss) -> None:
        self.learners, self.batches, self.loss = learners, batches, loss
        x, size = batches.tensors[0], batches.batch_size
        self.order = x.new_empty(len(x), dtype=torch.int64)
        self.full_steps, steps = len(x) // size, math.ceil(len(x) / size)
        self.rates, self.rate = x.new_empty(steps), x.new_zeros(())
        self.losses, self.counter = x.new_empty(steps, len(learners)), self.order.new_zeros(1)
        self.parameters = list(chain(*(learner.model.parameters() for learner in learners)))
        self.replay: Callable[[], None] | None = None
        for group in chain(*(learner.optimizer.param_groups for learner in learners)):
            group.update(lr=self.rate, fused=True)
            group.update({"capturable": True} if "capturable" in group else {})

    def epoch(self, epoch: int, rates: np.ndarray) -> Iterator[tuple[Batch, Sequence[Tensor]]]:
        batches = self.batches
        self.order.copy_(torch.from_numpy(epoch_order(len(self.order), batches.seed, epoch)))
        self.rates.copy_(torch.from_numpy(rates))
        self.counter.zero_()
        is_attached = False
        for step in range(self.full_steps):
            if not self.replay and step < WARM_UP_STEPS:
                yield warm_up(self._full_step, self.rate.device), self.losses[step].unbind()
                continue
            if not self.replay:
                self.replay, self.batch = record(self._full_step, self.rate.device)
                self.gradients = [parameter.grad for parameter in self.parameters]
            if not is_attached:  # steps outside the graph have left gradients of their own
                for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
                    parameter.grad, is_attached = gradient, True
            self.replay()
            yield self.batch, self.losses[step].unbind()
        if len(rows := self.order[self.full_steps * batches.batch_size :]):
            batch = lightened(batches.short_batch_share, *self._rows(rows))
            yield self._step(batch), self.losses[-1].unbind()

    def _full_step(self) -> Batch:
        size = self.batches.batch_size
        by_step = self.order[: self.full_steps * size].view(-1, size)
        return self._step(self._rows(by_step.index_select(0, self.counter).view(-1)))

    def _rows(self, rows: Tensor) -> Batch:
        return [tensor.index_select(0, rows) for tensor in self.batches.tensors]

    def _step(self, batch: Batch) -> Batch:
        self.rate.copy_(self.rates.index_select(0, self.counter).view(()))
        losses = torch.stack([learner.step(self.loss, batch) for learner in self.learners])
        self.losses.index_copy_(0, self.counter, losses[None])
        self.counter += 1
        return batch


def warm_up(step: Callable[[], Batch], device: torch.device) -> Batch:
    """On a stream of its own, as recording will be."""
    torch.cuda.synchronize(device)
    with torch.cuda.stream(torch.cuda.Stream(device)):
        batch = step()
    torch.cuda.synchronize(device)
    return batch


def record(step: Callable[[], Batch], device: torch.device) -> tuple[Callable[[], None], Batch]:
    """Recording runs nothing. Each replay refills the batch that is returned."""
    gc.collect()  # freeing an older graph on the way would spoil this one
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.device(device), torch.cuda.graph(graph, stream=torch.cuda.Stream(device)):
        batch = step()
    return graph.replay, batch
