"""Turn each `auto` into a value for a net. No curvature guides it, so these are rules of thumb."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from linreg_torch.errors import InputError
from linreg_torch.solvers.coordinates import Coordinates
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.options import ADAMS, DescentOptions, ModelOptions
from linreg_torch.solvers.plan import (
    AUTO_MAX_EPOCHS,
    SMALLEST_AUTO_BATCH,
    CommonPlan,
    given_batch_size,
    scheduled_share,
)

MOST_LAYERS, MOST_WEIGHTS, MOST_BATCH_VALUES = 100, 50_000_000, 1_000_000_000
AUTO_BATCHES_PER_EPOCH, LARGEST_AUTO_BATCH = 8, 1024
LARGEST_SGD_BATCH = 128  # its rate cannot grow with the batch, so it needs more steps
ADAM_RATES = (0.003, 0.01)  # for the smallest automatic batch and for the largest
SGD_RATE, MOMENTUM_GAIN = 0.05, 3
USUAL_WIDTH = 64  # a wider layer sums more changes at once, so each must be smaller
AUTO_TOLERANCE = 2e-3
LOSS_FLOOR = 0.02  # of the target's variance, or a loss on its way to 0 would never stall


@dataclass(frozen=True)
class NetPlan(CommonPlan):
    n_weights: int
    loss_floor: float

    def has_fallen(self, before: float, after: float, share: float) -> bool:
        return before - after > share * max(after, self.loss_floor)

    def rates(self, epoch: int) -> np.ndarray:
        """The learning rate of each step of `epoch`, before any cut on a plateau."""
        done = (epoch + np.arange(self.steps_per_epoch) / self.steps_per_epoch) / self.epochs
        return self.lr * scheduled_share(self.schedule, done)


def make_net_plan(objective: Objective, model: ModelOptions, options: DescentOptions) -> NetPlan:
    problem = objective.problem
    if options.gradient_fn is not None:
        raise InputError(
            "train.gradient_fn is the gradient of a line, but model.hidden asks for a net. "
            "Use train.gradient_fn=null"
        )
    optimizer = options.settled_optimizer(auto="adam")
    if optimizer == "fista":
        raise InputError("FISTA is for a line, whose loss is one bowl. Use train.optimizer=auto")
    scaling = "standard" if options.scaling == "auto" else options.scaling
    coordinates, count = Coordinates.of(problem, objective.cost, scaling), problem.train.count
    batch_size = given_batch_size(options.batch_size, count) or _auto_batch_size(count, optimizer)
    widths = [coordinates.width, *model.hidden, problem.train.n_outputs]
    n_weights = sum((i + problem.intercept) * o for i, o in pairwise(widths))
    _refuse_too_large(widths, n_weights, batch_size)

    momentum = options.momentum if optimizer == "momentum" else 0.0
    schedule: str = options.schedule
    if schedule == "auto":
        decay = "plateau" if options.epochs == "auto" else "cosine"
        schedule = decay if options.lr == "auto" else "constant"
    auto_rate = _auto_rate(optimizer, momentum, batch_size, max(widths))
    return NetPlan(
        options=options,
        coordinates=coordinates,
        row_count=count,
        n_weights=n_weights,
        optimizer=optimizer,
        momentum=momentum,
        init="random" if options.init == "auto" else options.init,
        lr=auto_rate if options.lr == "auto" else options.lr,
        schedule=schedule,
        max_epochs=AUTO_MAX_EPOCHS if options.max_epochs == "auto" else options.max_epochs,
        batch_size=batch_size,
        tolerance=AUTO_TOLERANCE if options.tolerance == "auto" else options.tolerance,
        loss_floor=LOSS_FLOOR * (float(objective.mean_only.mean()) or 1.0),
    )


def _refuse_too_large(widths: list[int], n_weights: int, batch_size: int) -> None:
    if not widths[0]:
        raise InputError("No feature varies on the training rows, so a net has nothing to go by.")
    if len(widths) - 2 > MOST_LAYERS or n_weights > MOST_WEIGHTS:
        raise InputError(
            f"model.hidden asks for {n_weights:,} weights in {len(widths) - 2:,} layers, and the "
            f"limits are {MOST_WEIGHTS:,} and {MOST_LAYERS}. Choose fewer or narrower layers."
        )
    if batch_size * sum(widths) > MOST_BATCH_VALUES:
        raise InputError(
            f"A batch of {batch_size:,} rows would put {batch_size * sum(widths):,} values through "
            f"the net, and the limit is {MOST_BATCH_VALUES:,}. "
            f"Use train.batch_size={MOST_BATCH_VALUES // sum(widths)}"
        )


def _auto_batch_size(count: int, optimizer: str) -> int:
    """The rows are shared out evenly, so that no epoch ends on the noise of a tiny batch."""
    batches = min(AUTO_BATCHES_PER_EPOCH, max(count // SMALLEST_AUTO_BATCH, 1))
    largest = LARGEST_AUTO_BATCH if optimizer in ADAMS else LARGEST_SGD_BATCH
    return math.ceil(count / max(batches, math.ceil(count / largest)))


def _auto_rate(optimizer: str, momentum: float, batch_size: int, width: int) -> float:
    if optimizer in ADAMS:
        rate = float(np.interp(batch_size, [SMALLEST_AUTO_BATCH, LARGEST_AUTO_BATCH], ADAM_RATES))
    else:
        rate = SGD_RATE * min(1, MOMENTUM_GAIN * (1 - momentum))
        rate *= min(1, batch_size / SMALLEST_AUTO_BATCH)
    return float(f"{rate * min(1, math.sqrt(USUAL_WIDTH / width)):.2g}")
