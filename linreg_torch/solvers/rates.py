"""What `lr: auto` means for a line: the first rate, and how it falls."""

import math
from dataclasses import dataclass

import numpy as np

from linreg_torch.data.rows import Block
from linreg_torch.solvers.curvature import Curvature
from linreg_torch.solvers.options import ADAMS

DECAY_POWER = 3  # under inverse decay, the error left from the start falls as step ** -3
ADAM_STEP = 0.1  # of the size that a weight is expected to have
REACH_POWER, FEWEST_REACH_STEPS = 3, 100
LARGEST_REACH = 1000  # in spreads of the target; a value further out is taken for an outlier


@dataclass(frozen=True)
class Rates:
    """A robust loss pulls no harder on a large error than on a small one, so the rate has to.

    Its rate is `base` times a `reach` that falls with the errors, down to 1 for Huber and without
    end for a loss with a kink.
    """

    base: float
    holding_steps: float = 0.0  # the base is held for this many steps,
    halving_steps: float = math.inf  # and has halved this many steps later
    reach: float = 1.0
    reach_steps: float = math.inf
    least_reach: float = 1.0
    most: float = math.inf  # that the L2 penalty allows

    def at(self, steps: np.ndarray) -> np.ndarray:
        reach = (self.reach / (1 + steps / self.reach_steps) ** REACH_POWER).clip(self.least_reach)
        decaying = (steps - self.holding_steps).clip(min=0)
        return (self.base * reach / (1 + decaying / self.halving_steps)).clip(max=self.most)


def automatic_rates(
    curvature: Curvature,
    optimizer: str,
    momentum: float,
    batch_size: int,
    schedule: str,
    steps: int,
) -> Rates:
    objective, is_adam = curvature.objective, optimizer in ADAMS
    base, slowest_pull = _first_rate(curvature, optimizer, momentum, batch_size)
    holding_steps, halving_steps = 0.0, math.inf
    if schedule == "auto" and batch_size < curvature.placed.count and not objective.cost.has_kink:
        # Decay averages noise away, which is of no use until the gap has come down to it.
        zeros = np.zeros((objective.problem.train.n_outputs, curvature.coordinates.width + 1))
        gap = objective.measure(curvature.coordinates.line(zeros))[2]
        holding_steps = math.log1p(gap) / (2 * slowest_pull)
        halving_steps = DECAY_POWER / slowest_pull
    if not objective.cost.is_robust:
        return Rates(base, holding_steps, halving_steps)

    cost, reach_steps = curvature.coordinates.cost, math.inf
    if schedule == "auto":
        # The flatter its flattest direction, the longer descent needs its large steps.
        slowness = slowest_pull ** -(0.25 if optimizer == "fista" else 1)
        reach_steps = min(FEWEST_REACH_STEPS * slowness, steps / 10)
    most = (1 - momentum) / curvature.stiffness if curvature.stiffness and not is_adam else math.inf
    if cost.has_kink:
        gentlest = 2 * min(cost.quantile, 1 - cost.quantile)  # the slope on its flatter side
        reach = 1 if is_adam else 2 * _target_size(curvature) / gentlest
        return Rates(base, reach=reach, reach_steps=reach_steps, least_reach=0, most=most)
    reach = 1 if is_adam or schedule != "auto" else _target_size(curvature) / cost.delta.min()
    if reach > 1:
        holding_steps += reach_steps * (reach ** (1 / REACH_POWER) - 1)
    return Rates(base, holding_steps, halving_steps, reach, reach_steps, most=most)


def _first_rate(
    curvature: Curvature, optimizer: str, momentum: float, batch_size: int
) -> tuple[float, float]:
    """The rate for the MSE, and the share of the flattest direction's error that it removes."""
    if optimizer == "fista":
        return 1 / curvature.largest, curvature.smallest / curvature.largest
    if optimizer in ("sgd", "momentum"):
        lr = curvature.safe_rate(batch_size, momentum)
        return lr, min(lr * curvature.smallest / (1 - momentum), 1 - math.sqrt(momentum))
    # Adam moves each weight by about lr per step, whatever the size of the gradient.
    lr = ADAM_STEP * _target_size(curvature) / math.sqrt(curvature.eigenvalues.mean() / 2)
    return lr, ADAM_STEP * curvature.smallest / curvature.largest


def _target_size(curvature: Curvature) -> float:
    """The root mean square of the target that descent sees."""
    furthest = None
    if curvature.objective.cost.is_robust:
        coordinates, (centre, spread) = curvature.coordinates, curvature.problem.typical_target
        far = np.abs(centre - coordinates.y_centre) + LARGEST_REACH * spread
        furthest = far / coordinates.y_scale

    def sums(block: Block) -> tuple[float, float]:
        y = block.y if furthest is None else np.minimum(np.abs(block.y), furthest)
        squares, weights = np.square(y, dtype=float).mean(axis=1), block.weights
        return weights @ squares, weights.sum(dtype=float)

    squares, weight = np.sum(curvature.placed.over(sums), axis=0)
    return math.sqrt(squares / weight) or 1.0
