"""Turn each `auto` into a value, from the shape and the curvature of the problem."""

import math
from dataclasses import dataclass

import numpy as np

from linreg_torch.data.shuffle import INIT_STREAM
from linreg_torch.errors import InputError
from linreg_torch.penalties import Penalty
from linreg_torch.solvers.coordinates import Coordinates
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.curvature import Curvature
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.options import ADAMS, DescentOptions, MachineOptions
from linreg_torch.solvers.placed import Placed
from linreg_torch.solvers.rates import Rates, automatic_rates

AUTO_BATCHES_PER_EPOCH, SMALLEST_AUTO_BATCH, LARGEST_AUTO_BATCH = 16, 32, 4096
AUTO_GOAL, AUTO_TOLERANCE = 1e-6, 1e-4  # auto aims for the first gap and accepts the second
NOISE_FREE_GOAL = 1e-14  # a whitened full batch gets every printed digit in a few more steps
FISTA_GOAL = 1e-8  # close enough to tell the zeros from the small coefficients
KINK_GOAL, KINK_TOLERANCE = 1e-4, 5e-3  # the gap falls only as fast as the distance does
NEARLY_A_KINK, NEARLY_A_KINK_TOLERANCE = 1e-3, 1e-3  # for Huber, with delta this share of y
AUTO_MAX_EPOCHS, AUTO_MAX_STEPS = 1000, 30_000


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
    max_epochs: int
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
        return self.max_epochs if self.options.epochs == "auto" else self.options.epochs

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.row_count / self.batch_size)

    @property
    def total_steps(self) -> int | None:
        """None if that is not known in advance."""
        return None if self.stops_early else self.epochs * self.steps_per_epoch


@dataclass(frozen=True)
class Plan(CommonPlan):
    """Descent on a line, with nothing left to choose."""

    curvature: Curvature
    seed: int
    decay: Rates
    short_batch_share: float
    goal: float | None  # the gap at which to stop early
    is_measured: bool  # against the optimum. With nothing to choose, solving it would be wasted

    @property
    def adaptive(self) -> bool:
        return self.optimizer in ADAMS

    @property
    def objective(self) -> Objective:
        return self.curvature.objective

    @property
    def has_bounded_steps(self) -> bool:
        """However large the error, so that the weights can come back from any finite loss."""
        return self.adaptive or self.objective.cost.is_robust

    @property
    def lr_limit(self) -> float | None:
        has_none = self.adaptive or self.objective.cost.has_kink
        return None if has_none else self.curvature.limit(self.momentum)

    @property
    def is_past_limit(self) -> bool:
        """At the limit itself the error never shrinks, so that counts too."""
        return not self.has_bounded_steps and self.lr >= (self.lr_limit or 0) * (1 - 1e-9)

    @property
    def safe_lr(self) -> float | None:
        return self.lr_limit and self.curvature.safe_rate(self.batch_size, self.momentum)

    @property
    def penalty(self) -> Penalty:
        """What a step pays. A short last batch counts for less, so the penalty does too."""
        share = 1 - (1 - self.short_batch_share) / self.steps_per_epoch
        return Penalty(*(share * price / len(price) for price in self.coordinates.penalty))

    def rates(self, epoch: int) -> np.ndarray:
        """The learning rate of each step of `epoch`, which counts from 0."""
        steps = epoch * self.steps_per_epoch + np.arange(self.steps_per_epoch, dtype=float)
        done = steps / (self.epochs * self.steps_per_epoch)
        return self.decay.at(steps) * scheduled_share(self.schedule, done)

    def start(self) -> np.ndarray:
        """The first `[weight bias]`, of shape (k, width + 1)."""
        problem, width = self.curvature.problem, self.coordinates.width
        parameters = np.zeros((problem.train.n_outputs, width + 1))
        if self.init == "random":  # the range that nn.Linear draws from
            random = np.random.default_rng([self.seed, INIT_STREAM])
            parameters = random.uniform(-1, 1, parameters.shape) / math.sqrt(max(width, 1))
            parameters[:, -1] *= problem.intercept
        return parameters


def make_plan(objective: Objective, options: DescentOptions, machine: MachineOptions) -> Plan:
    cost, count = objective.cost, objective.problem.train.count
    whole = cost.has_corners or options.optimizer == "fista"
    batch_size = given_batch_size(options.batch_size, count)
    batch_size = batch_size or (count if whole else _auto_batch_size(count))
    optimizer = _optimizer(cost, options, is_full=batch_size == count)
    momentum = options.momentum if optimizer == "momentum" else 0.0
    curvature = _curvature(objective, options.scaling, machine.dtype)

    steps_per_epoch, max_epochs = math.ceil(count / batch_size), options.max_epochs
    if max_epochs == "auto":
        steps = AUTO_MAX_STEPS if whole else 0
        max_epochs = max(AUTO_MAX_EPOCHS, steps // steps_per_epoch)
    schedule: str = options.schedule
    if options.lr == "auto":
        steps = steps_per_epoch * (max_epochs if options.epochs == "auto" else options.epochs)
        decay = automatic_rates(curvature, optimizer, momentum, batch_size, schedule, steps)
        # A row of a short batch would otherwise pull harder than the rate was chosen for.
        short_batch_share = (count % batch_size or batch_size) / batch_size
        if schedule == "auto":  # a full batch has no noise to average away
            whole_batch = "constant" if optimizer == "fista" else "linear"
            schedule = "inverse" if batch_size < count or cost.is_robust else whole_batch
    else:
        decay, short_batch_share = Rates(options.lr), 1.0
        schedule = "constant" if schedule == "auto" else schedule

    lr, limits = float(decay.at(np.zeros(1))[0]), np.finfo(machine.dtype)
    if options.lr == "auto" and not float(limits.tiny) < lr < float(limits.max):
        raise InputError(
            f"The raw columns are so far from a size of 1 that {machine.dtype} cannot hold a "
            "learning rate for them. Use train.scaling=auto"
        )
    is_round_bowl = curvature.coordinates.scaling == "whiten" and batch_size == count
    is_quick = is_round_bowl and optimizer == "sgd" and options.lr == "auto"
    is_hand_set = options.scaling == "none" and "auto" not in (options.lr, options.epochs)
    is_measured = objective.problem.is_solved or cost.is_penalised or not is_hand_set
    goal, tolerance = _goal_and_tolerance(objective, options, optimizer, is_quick, is_measured)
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
        max_epochs=max_epochs,
        decay=decay,
        batch_size=batch_size,
        short_batch_share=short_batch_share,
        goal=goal if options.epochs == "auto" else None,
        is_measured=is_measured,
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


def _optimizer(cost: Cost, options: DescentOptions, is_full: bool) -> str:
    accelerate = cost.has_corners and is_full and options.lr == "auto"
    optimizer = options.settled_optimizer(auto="fista" if accelerate else "sgd")
    if optimizer == "fista" and not is_full:
        raise InputError("FISTA would coast on batch noise. Use train.batch_size=full")
    return optimizer


def _goal_and_tolerance(
    objective: Objective, options: DescentOptions, optimizer: str, is_quick: bool, is_measured: bool
) -> tuple[float, float]:
    cost, goal, tolerance = objective.cost, AUTO_GOAL, AUTO_TOLERANCE
    if options.tolerance != "auto":
        return options.tolerance, options.tolerance
    if not is_measured:  # what follows would solve for the optimum
        return goal, tolerance
    if cost.has_kink:
        goal, tolerance = KINK_GOAL, KINK_TOLERANCE
    elif objective.delta_share < NEARLY_A_KINK:
        goal, tolerance = KINK_GOAL, NEARLY_A_KINK_TOLERANCE
    elif is_quick and not cost.is_robust:
        goal = NOISE_FREE_GOAL
    elif optimizer == "fista":
        goal = FISTA_GOAL
    return goal * objective.usual_share, tolerance * objective.usual_share


def _curvature(objective: Objective, scaling: str, dtype: str) -> Curvature:
    problem, cost = objective.problem, objective.cost
    if scaling == "whiten" and cost.l1:
        raise InputError(
            "Whitening mixes the columns, and L1 has to act on each alone. Use train.scaling=auto"
        )
    coordinates = Coordinates.of(problem, cost, cost.best_scaling if scaling == "auto" else scaling)
    with np.errstate(over="ignore"):  # raw values beyond float32 show up as divergence
        return Curvature(objective, coordinates, Placed(coordinates, problem.train, dtype))


def _auto_batch_size(count: int) -> int:
    share = 1 << (count // AUTO_BATCHES_PER_EPOCH).bit_length()
    size = min(max(share, SMALLEST_AUTO_BATCH), LARGEST_AUTO_BATCH)
    return size if 2 * size <= count else count
