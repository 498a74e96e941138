"""A price on large weights. L2 makes them all smaller, and L1 sets some to exactly 0."""

from typing import Any, NamedTuple

Weights = Any  # a tensor, or a NumPy array in the exact solvers


class Penalty(NamedTuple):
    """A strength for each weight. The bias sets the level of the predictions, and is free."""

    l1: Weights
    l2: Weights

    def value(self, weight: Weights) -> Weights:
        return self.l1 * abs(weight) + self.l2_value(weight)

    def l2_value(self, weight: Weights) -> Weights:
        return self.l2 * weight * weight

    def l2_slope(self, weight: Weights) -> Weights:
        return 2 * self.l2 * weight


def shrink(weight: Weights, by: Weights) -> Weights:
    """The step for L1: move towards 0, and stop there.

    `abs` has no slope at 0. Following its slope on either side would jump across 0 for ever.
    """
    return weight - weight.clip(-by, by)
