"""Turn each `auto` into a value, from the shape and the curvature of the problem."""

import math
from dataclasses import dataclass

import numpy as np

from linreg_torch.data.shuffle import INIT_STREAM
from linreg_torch.solvers.coordinates import Coordinates
from linreg_torch.solvers.curvature import Curvature
from linreg_torch.solvers.options import DescentOptions, MachineOptions
from linreg_torch.solvers.problem import Problem

AUTO_BATCHES_PER_EPOCH, SMALLEST_AUTO_BATCH, LARGEST_AUTO_BATCH = 16, 32, 4096
AUTO_GOAL, AUTO_TOLERANCE = 1e-6, 1e-4  # auto aims for the first gap and accepts the second
NOISE_FREE_GOAL = 1e-14  # a whitened full batch gets every printed digit in a few more steps
DECAY_POWER = 3  # under inverse decay, the error left from the start falls as step ** -3
ADAM_STEP = 0.1  # of the size that a weight is expected to have


@dataclass(frozen=True)
class CommonPlan:
    """What descent settles on for a line and a net alike."""

    options: DescentOptions  # as they were given
    coordinates: Coordinates
    row_count: int
    optimizer: str
    momentum: float  # 0 unless the optimizer is momentum
    init: str
    lr: float
    schedule: str
    batch_size: int
    tolerance: float  # a line's gap that counts as converged, or a net's fall that is progress

    @property
    def weight_decay(self) -> float:
        return self.options.weight_decay

    @property
    def stops_early(self) -> bool:
        return self.options.epochs == "auto"

    @property
    def epochs(self) -> int:
        """The most that may run."""
        return self.options.max_epochs if self.options.epochs == "auto" else self.options.epochs

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.row_count // self.batch_size)

    @property
    def total_steps(self) -> int | None:
        """None if that is not known in advance."""
        return None if self.stops_early else self.epochs * self.steps_per_epoch


@dataclass(frozen=True)
class Plan(CommonPlan):
    """Descent on a line, with nothing left to choose."""

    curvature: Curvature
    seed: int
    holding_steps: float  # the inverse schedule holds the rate for this many steps,
    halving_steps: float  # and has halved it this many steps later
    short_batch_share: float
    goal: float | None  # the gap at which to stop early

    @property
    def adaptive(self) -> bool:
        return self.optimizer in ("adam", "adamw")

    @property
    def lr_limit(self) -> float | None:
        return None if self.adaptive else self.curvature.limit(self.momentum)

    @property
    def is_past_limit(self) -> bool:
        """At the limit itself the error never shrinks, so that counts too."""
        return self.lr >= (self.lr_limit or math.inf) * (1 - 1e-9)

    @property
    def safe_lr(self) -> float | None:
        return None if self.adaptive else self.curvature.safe_rate(self.batch_size, self.momentum)

    def rates(self, epoch: int) -> np.ndarray:
        """The learning rate of each step of `epoch`, which counts from 0."""
        steps = epoch * self.steps_per_epoch + np.arange(self.steps_per_epoch, dtype=float)
        done = steps / (self.epochs * self.steps_per_epoch)
        decaying = (steps - self.holding_steps).clip(min=0)
        return self.lr * scheduled_share(self.schedule, done) / (1 + decaying / self.halving_steps)

    def start(self) -> np.ndarray:
        """The first `[weight bias]`, of shape (k, width + 1)."""
        problem, width = self.curvature.problem, self.coordinates.width
        parameters = np.zeros((problem.train.n_outputs, width + 1))
        if self.init == "random":  # the range that nn.Linear draws from
            random = np.random.default_rng([self.seed, INIT_STREAM])
            parameters = random.uniform(-1, 1, parameters.shape) / math.sqrt(max(width, 1))
            parameters[:, -1] *= problem.intercept
        return parameters


def make_plan(problem: Problem, options: DescentOptions, machine: MachineOptions) -> Plan:
    optimizer = options.settled_optimizer(auto="sgd")
    curvature = _curvature(problem, options.scaling, machine.dtype)
    count = problem.train.count
    batch_size = given_batch_size(options.batch_size, count) or _auto_batch_size(count)
    momentum = options.momentum if optimizer == "momentum" else 0.0

    schedule: str = options.schedule
    holding_steps, halving_steps, short_batch_share = 0.0, math.inf, 1.0
    if options.lr == "auto":
        lr, slowest_pull = _auto_rate(curvature, optimizer, momentum, batch_size)
        # A row of a short batch would otherwise pull harder than the rate was chosen for.
        short_batch_share = (count % batch_size or batch_size) / batch_size
        if schedule == "auto" and batch_size < count:
            schedule, halving_steps = "inverse", DECAY_POWER / slowest_pull
            # Decay averages noise away, which is of no use until the gap has come down to it.
            zeros = np.zeros((problem.train.n_outputs, curvature.coordinates.width + 1))
            holding_steps = math.log1p(curvature.gap_by_direction(zeros).sum()) / (2 * slowest_pull)
        elif schedule == "auto":  # a full batch has no noise to average away
            schedule = "linear"
    else:
        lr, schedule = options.lr, "constant" if schedule == "auto" else schedule

    is_round_bowl = curvature.coordinates.scaling == "whiten" and batch_size == count
    is_quick = is_round_bowl and optimizer == "sgd" and options.lr == "auto"
    goal, tolerance = NOISE_FREE_GOAL if is_quick else AUTO_GOAL, AUTO_TOLERANCE
    if options.tolerance != "auto":
        goal = tolerance = options.tolerance
    return Plan(
        options=options,
        coordinates=curvature.coordinates,
        row_count=count,
        curvature=curvature,
        seed=machine.seed,
        optimizer=optimizer,
        momentum=momentum,
        init="zeros" if options.init == "auto" else options.init,
        lr=lr,
        schedule=schedule,
        holding_steps=holding_steps,
        halving_steps=halving_steps,
        batch_size=batch_size,
        short_batch_share=short_batch_share,
        goal=goal if options.epochs == "auto" else None,
        tolerance=tolerance,
    )


def scheduled_share(schedule: str, done: np.ndarray) -> np.ndarray:
    """The share of the first rate that is left when the share `done` of the steps is taken."""
    if schedule == "cosine":
        return (1 + np.cos(np.pi * done)) / 2
    return 1 - done if schedule in ("linear", "inverse") else np.ones_like(done)


def given_batch_size(asked: int | str, count: int) -> int | None:
    """None for auto."""
    if isinstance(asked, int):
        return min(asked, count)
    return count if asked == "full" else None


def _curvature(problem: Problem, scaling: str, dtype: str) -> Curvature:
    coordinates = Coordinates.of(problem, "whiten" if scaling == "auto" else scaling)
    with np.errstate(over="ignore"):  # raw values beyond float32 show up as divergence
        return Curvature(problem, coordinates, coordinates.place(problem.train, dtype))


def _auto_batch_size(count: int) -> int:
    share = 1 << (count // AUTO_BATCHES_PER_EPOCH).bit_length()
    size = min(max(share, SMALLEST_AUTO_BATCH), LARGEST_AUTO_BATCH)
    return size if 2 * size <= count else count


def _auto_rate(
    curvature: Curvature, optimizer: str, momentum: float, batch_size: int
) -> tuple[float, float]:
    """The first rate, and the share of the flattest direction's error that one step removes."""
    if optimizer in ("sgd", "momentum"):
        lr = curvature.safe_rate(batch_size, momentum)
        return lr, min(lr * curvature.smallest / (1 - momentum), 1 - math.sqrt(momentum))
    # Adam moves each weight by about lr per step, whatever the size of the gradient.
    _, y, weight = curvature.placed
    y_size = math.sqrt(np.average(np.square(y, dtype=float).mean(axis=1), weights=weight)) or 1.0
    lr = ADAM_STEP * y_size / math.sqrt(curvature.eigenvalues.mean() / 2)
    return lr, ADAM_STEP * curvature.smallest / curvature.largest
