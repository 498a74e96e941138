"""Predict the largest stable learning rate. Run this file to check your answer."""

import sys

import numpy as np


def limit(x: np.ndarray) -> float:
    """The rate above which descent on mean((w * x - y) ** 2) diverges. There is no b."""
    return 0.01  # replace this with a formula in x


def converges(x: np.ndarray, lr: float) -> bool:
    w, y = 0.0, 3 * x
    for _ in range(5):
        w -= lr * np.mean(2 * (w * x - y) * x)
    return abs(w - 3) < 3  # nearer to the answer than it started


if __name__ == "__main__":
    for x in np.array([2.0, 4, 5, 6, 7]), np.array([800.0, 1200, 1500, 2000]):
        if not np.isscalar(limit(x)):
            sys.exit(f"Not yet: return one number, not {limit(x)}.")
        if not converges(x, 0.999 * limit(x)):
            sys.exit(f"Not yet: on x = {x}, descent already diverges below {limit(x):.4g}.")
        if converges(x, 1.001 * limit(x)):
            sys.exit(f"Not yet: on x = {x}, descent still converges above {limit(x):.4g}.")
    print("Correct.")
