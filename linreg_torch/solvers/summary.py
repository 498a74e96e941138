"""A mergeable summary of rows. Least squares needs nothing else from them."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from linreg_torch.data.rows import Block, Rows
from linreg_torch.errors import InputError


@dataclass(frozen=True)
class Summary:
    """Weighted moments of the joint columns `[x y]`, in float64."""

    weight: float
    mean: np.ndarray  # (d + k,)
    cross: np.ndarray  # (d + k, d + k)  cross-products about the mean

    @classmethod
    def of(cls, rows: Rows) -> "Summary":
        with np.errstate(over="ignore", invalid="ignore"):
            summary = reduce(add, map(cls.of_block, rows.blocks()))
        require_finite(summary.cross)
        return summary

    @classmethod
    def of_block(cls, block: Block) -> "Summary":
        joint = np.concatenate([block.x, block.y], axis=1, dtype=np.float64)
        weight = block.weights
        total = float(weight.sum())
        mean = weight @ joint / (total or 1)
        joint -= mean
        if block.weight is not None:
            joint *= np.sqrt(weight)[:, None]
        return cls(total, mean, joint.T @ joint)

    def __add__(self, other: "Summary") -> "Summary":
        weight = self.weight + other.weight
        share, shift = other.weight / (weight or 1), other.mean - self.mean
        cross = self.cross + other.cross + np.outer(shift, shift * self.weight * share)
        return Summary(weight, self.mean + shift * share, cross)

    def mse(self, coefficients: np.ndarray, intercept: np.ndarray) -> float:
        """The mean squared error of a line on these rows, without visiting them."""
        to_error = np.concatenate([coefficients, -np.eye(len(intercept))], axis=1)  # (k, d + k)
        variance = (to_error @ self.cross * to_error).sum(axis=1) / self.weight
        return float(np.mean(variance.clip(min=0) + (to_error @ self.mean + intercept) ** 2))


def require_finite(squares: np.ndarray) -> None:
    if not np.isfinite(squares).all():
        raise InputError(
            "The data holds NaN, inf or values too large to square (beyond 1e150). "
            "Drop, fill in or rescale them."
        )
