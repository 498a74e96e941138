"""Who runs a net's epoch: the plain loop or the compiled kernel. Both take the same steps."""

import copy
from functools import partial
from typing import Any

import numpy as np
import torch

from linreg_torch.data.shuffle import epoch_order
from linreg_torch.fitting.feeds import Feed
from linreg_torch.fitting.learners import (
    compiled_if_wanted,
    kernel_rule,
    loss_on_device,
    make_learners,
)
from linreg_torch.fitting.loops import make_loop
from linreg_torch.fitting.module_epochs import Recorder, recorded_epoch
from linreg_torch.fitting.state import Parts, learner_parts
from linreg_torch.network import ACTIVATIONS, MLP, backpropagate
from linreg_torch.solvers.net_plan import NetPlan
from linreg_torch.solvers.options import copy_names

STEPS_TO_REPAY_COMPILING, TYPICAL_AUTO_EPOCHS = 500, 50
MOST_COMPILED_PRODUCTS = 2 * 10**7  # in a step; a larger one spends all its time in the BLAS
MOST_COMPILED_TANHS = 8192  # in a batch; torch takes many at once, and numba one at a time


class PlainNetRunner:
    def __init__(self, plan: NetPlan, start: MLP, feed: Feed, as_graph: bool) -> None:
        self.models = {name: copy.deepcopy(start) for name in copy_names(plan.options.gradients)}
        self.learners = make_learners(plan, self.models, backpropagate)
        self.loop = make_loop(self.learners, feed, loss_on_device(plan, feed.like), as_graph)

    def epoch(self, epoch: int, rates: np.ndarray, recorder: Recorder) -> None:
        recorded_epoch(self.learners, self.loop(epoch, rates), recorder)

    def parts(self) -> Parts:
        return learner_parts(self.models, self.learners)


class CompiledNetRunner:
    """The model's parameters are views of the kernel's memory, so it is scored like any other."""

    def __init__(self, plan: NetPlan, start: MLP, feed: Feed) -> None:
        from linreg_torch.kernels.compiling import as_records
        from linreg_torch.kernels.net_steps import compile_net_steps

        model, has_bias = copy.deepcopy(start), start.layers[0].bias is not None
        self.models, self.feed = {"manual": model}, feed
        x, y, *weight = (tensor.numpy() for tensor in feed.batches.tensors)
        loss, weights = plan.coordinates.cost.loss, weight[0] if weight else np.empty(0, x.dtype)
        self.rows = (x, y, weights, as_records(loss, y.shape[1], x.dtype))
        self.rule = kernel_rule(plan, has_bias, short_batch_share=1.0)
        self.widths = np.array([x.shape[1], *(layer.n_outputs for layer in model.layers)])
        sizes = (self.widths[1:] * (self.widths[:-1] + 1)).tolist()
        self.state = np.zeros((4, sum(sizes)), x.dtype)
        flats = torch.from_numpy(self.state[0]).split(sizes)
        for layer, flat in zip(model.layers, flats, strict=True):
            joint = flat.view(layer.n_outputs, -1)
            weight_and_bias = joint[:, :-1], joint[:, -1]
            for parameter, view in zip(layer.parameters(), weight_and_bias, strict=False):
                parameter.data = view.copy_(parameter.data)
        bend: Any = model.activation
        self.kernel = compile_net_steps(loss.__class__, bend.__class__)
        self._run(np.empty(0, np.int64), np.empty(0), 0)  # a formula that cannot compile fails here

    def epoch(self, epoch: int, rates: np.ndarray, recorder: Recorder) -> None:
        count, size = len(self.rows[0]), self.rule.batch_size
        order = epoch_order(count, self.feed.seed, epoch) if size < count else np.arange(count)
        losses, norms = self._run(order, rates, epoch * len(rates))
        if recorder.log:
            recorder.log.add_steps("manual", rates, losses, norms)
        recorder.end_epoch(float(rates[0]), [float(losses @ self.feed.global_sizes) / count])

    def parts(self) -> Parts:
        return {"kernel": {"state": self.state}}

    def _run(self, order: np.ndarray, rates: np.ndarray, steps_before: int) -> np.ndarray:
        trace = np.empty((2, len(rates)))
        job = (order, rates, steps_before, self.rule, self.widths, self.state, trace)
        self.kernel(*self.rows, *job)
        return trace


def make_net_runner(
    plan: NetPlan, start: MLP, feed: Feed, as_graph: bool
) -> PlainNetRunner | CompiledNetRunner:
    gradients = plan.options.gradients
    is_alone = gradients == "manual"
    needs = {
        f"a net's hand-written copy alone, but train.gradients is {gradients}": is_alone,
        "a net's rows in one process's memory": feed.is_plain,
    }
    make = partial(CompiledNetRunner, plan, start, feed)
    compiled = compiled_if_wanted(plan, feed, needs, _repays_compiling(plan, start), make)
    return compiled or PlainNetRunner(plan, start, feed, as_graph)


def _repays_compiling(plan: NetPlan, start: MLP) -> bool:
    epochs = min(plan.epochs, TYPICAL_AUTO_EPOCHS) if plan.stops_early else plan.epochs
    bends = plan.batch_size * sum(layer.n_outputs for layer in start.layers[:-1])
    is_quicker = start.activation is ACTIVATIONS["relu"] or bends <= MOST_COMPILED_TANHS
    is_quicker &= plan.n_weights * plan.batch_size <= MOST_COMPILED_PRODUCTS
    return is_quicker and epochs * plan.steps_per_epoch >= STEPS_TO_REPAY_COMPILING
