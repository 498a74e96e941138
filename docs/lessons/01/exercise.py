"""Find the best line through the origin. Run this file to check your answer."""

import sys

import numpy as np

import linreg_torch


def slope_through_origin(x: np.ndarray, y: np.ndarray) -> float:
    """The w that makes mean((w * x - y) ** 2) smallest."""
    return y.mean() / x.mean()  # a tempting guess: replace it


if __name__ == "__main__":
    for x, y in ([1, 2, 3, 4, 5], [1, 3, 2, 3, 5]), ([2, 4, 5, 6, 7], [45, 60, 72, 85, 89]):
        best = linreg_torch.fit({"x": x, "y": y}, "y", "model.intercept=false", out=False)
        x, y = np.array(x, float), np.array(y, float)
        yours = slope_through_origin(x, y)
        if not np.isscalar(yours):
            sys.exit(f"Not yet: return one number, not {yours}.")
        if not np.isclose(yours, best.coefficients["x"]):
            mse, lowest = np.mean((yours * x - y) ** 2), best.metrics["train"]["mse"]
            sys.exit(
                f"Not yet: w = {yours:.4f} gives an MSE of {mse:.4f}, but {lowest:.4f} is possible."
            )
    print("Correct.")
