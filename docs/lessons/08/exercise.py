"""Judge each row by a line that it had no part in. Run this file to check your answer."""

import sys

import numpy as np


def honest_residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each row, its y minus what the line through all the other rows predicts for it."""
    return y - np.polyval(np.polyfit(x, y, 1), x)  # replace this


if __name__ == "__main__":
    random = np.random.default_rng(0)
    for rows in (6, 20):
        x = np.append(random.uniform(0, 5, rows - 1), 30)
        y = np.append(2 * x[:-1] + random.normal(0, 0.5, rows - 1), 20)
        ordinary = y - np.polyval(np.polyfit(x, y, 1), x)
        leverage = 1 / rows + (x - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2)
        yours, right = np.asarray(honest_residuals(x, y)), ordinary / (1 - leverage)
        if yours.shape != y.shape:
            sys.exit("Not yet: return one number for each row.")
        if np.allclose(yours, ordinary):
            sys.exit("Not yet: each row helped to draw the line that judges it.")
        if np.allclose(yours, -right):
            sys.exit("Not yet: a residual is the target minus the prediction.")
        if not np.allclose(yours, right):
            row = np.abs(yours - right).argmax()
            sys.exit(f"Not yet: at x = {x[row]:g} you get {yours[row]:g}, and not {right[row]:g}.")
    print(f"Correct. The far row misses by {-right[-1]:.0f}, and its own line hid all but", end=" ")
    print(f"{-ordinary[-1]:.0f}.")
