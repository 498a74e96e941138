"""A mergeable summary of rows. Least squares, ridge and lasso need nothing else from them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from linreg_torch.data.rows import Block, Rows
from linreg_torch.errors import InputError
from linreg_torch.solvers.threads import reduced

SAMPLE_ROWS = 15
MOST_WAITING_SHIFTS = 256
CELLS_PER_GPU_BLOCK = 1 << 25


@dataclass(frozen=True)
class Summary:
    """Weighted moments of the joint columns `[x y]`, in float64."""

    weight: float
    mean: np.ndarray  # (d + k,)
    cross: np.ndarray  # (d + k, d + k)  cross-products about the mean
    offset: np.ndarray  # but those of one block, before it is merged, are about `mean - offset`

    @classmethod
    def of(cls, rows: Rows) -> "Summary":
        with np.errstate(over="ignore", invalid="ignore"):
            if rows.resident:
                size = CELLS_PER_GPU_BLOCK // rows.n_features + 1
                spans = (slice(start, start + size) for start in range(0, rows.count, size))
                summary = _merged(_products(rows.device, rows.resident.take(s)) for s in spans)
            else:
                summary = reduced(partial(_products, rows.device), rows, _merged)
        require_finite(summary.cross.diagonal())
        return summary

    def __add__(self, other: "Summary") -> "Summary":
        return _merged([self, other])

    def squared_errors(self, coefficients: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        """(..., k): the MSE on these rows of lines of shape (..., k, d), without visiting them."""
        k = intercept.shape[-1]
        targets = np.broadcast_to(-np.eye(k), (*intercept.shape, k))
        to_error = np.concatenate([coefficients, targets], axis=-1).reshape(-1, len(self.mean))
        variance = (to_error @ self.cross * to_error).sum(axis=1).clip(min=0) / self.weight
        bias = to_error @ self.mean + intercept.ravel()
        return (variance + bias**2).reshape(intercept.shape)


def _products(device: str | None, block: Block) -> Summary:
    """One pass over the rows: any point near the mean keeps the products from cancelling."""
    if device:
        from linreg_torch.devices import products_on

        near, products = products_on(device, *block)
    else:
        near, products = _products_here(block)
    total = float(products[-1, -1])
    offset = products[-1, :-1] / (total or 1)
    return Summary(total, near + offset, products[:-1, :-1], offset)


def _products_here(block: Block) -> tuple[np.ndarray, np.ndarray]:
    x, y, weight = block
    if weight is None:
        sample = np.hstack(
            [part[:: math.ceil(len(x) / SAMPLE_ROWS)] for part in (x, y)], dtype=float
        )
        near = np.sort(sample, axis=0)[len(sample) // 2]
    else:
        near = np.append(weight @ x, weight @ y) / (weight.sum() or 1)
    joint = block.about(near, spare=1)
    joint[:, -1] = 1
    if weight is not None:
        joint *= np.sqrt(weight)[:, None]
    return near, joint.T @ joint


def _merged(parts: Iterable[Summary]) -> Summary:
    """Moving a centre changes the products by one outer product. Those are added many at a time."""
    parts = iter(parts)
    first = next(parts)
    weight, mean, cross = first.weight, first.mean, first.cross.copy()
    shifts = [(first.offset, -first.weight)]
    for part in parts:
        share, shift = part.weight / (weight + part.weight or 1), part.mean - mean
        shifts += [(part.offset, -part.weight), (shift, weight * share)]
        weight, mean = weight + part.weight, mean + shift * share
        cross += part.cross
        if len(shifts) > MOST_WAITING_SHIFTS:
            cross += _outer_products(shifts[1:])
            del shifts[1:]
    cross += _outer_products(shifts)
    return Summary(weight, mean, cross, np.zeros_like(mean))


def _outer_products(shifts: list[tuple[np.ndarray, float]]) -> np.ndarray:
    vectors, factors = map(np.array, zip(*shifts, strict=True))
    return vectors.T * factors @ vectors


def require_finite(squares: np.ndarray) -> None:
    if not np.isfinite(squares).all():
        raise InputError(
            "The data holds NaN, inf or values too large to square (beyond 1e150). "
            "Drop, fill in or rescale them."
        )
