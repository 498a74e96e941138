"""MSE, RMSE, MAE and R2, gathered block by block in float64."""

import math
from collections.abc import Iterable

import numpy as np

from linreg_torch.losses import Quantile


@np.errstate(over="ignore", invalid="ignore")  # a figure that overflows is undefined
def score(
    blocks: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray | None]],
    centred: bool = True,
    quantile: float | None = None,
) -> dict[str, float | None] | None:
    """Score blocks of (prediction, target, row weight). None if no row has any weight.

    R2 compares with predicting the mean of these rows, or with predicting 0 if not `centred`. It
    is None where the target does not vary. A `quantile` adds its loss.
    """
    total = squares = absolutes = pinball = mean = spread = 0.0
    origin = None
    for prediction, y, weight in blocks:
        weight = np.ones(len(y)) if weight is None else weight
        block_total = float(weight.sum())
        if block_total == 0:
            continue
        error = prediction - y
        squares += float(weight @ error**2)
        absolutes += float(weight @ np.abs(error))
        pinball += float(weight @ Quantile(quantile).value(error)) if quantile else 0

        # Sums of y^2 would cancel under a large offset, so spreads are merged about their means.
        origin = float(y[weight.argmax()]) if origin is None else origin
        shifted = y - origin
        block_mean = float(weight @ shifted) / block_total
        share = block_total / (total + block_total)
        spread += float(weight @ (shifted - block_mean) ** 2)
        spread += float(np.square(block_mean - mean)) * total * share
        mean += (block_mean - mean) * share
        total += block_total
    if origin is None:
        return None
    baseline = spread if centred else spread + total * float(np.square(origin + mean))
    r2 = 1 - squares / baseline if baseline > 0 else None
    mse, mae = squares / total, absolutes / total
    scores = {"mse": mse, "rmse": math.sqrt(mse), "mae": mae, "r2": r2}
    return scores | ({"quantile_loss": pinball / total} if quantile else {})
