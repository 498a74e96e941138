"""Take a line back to the data's own units. Run this file to check your answer."""

import sys

import numpy as np


def unscale(
    v: np.ndarray, c: float, mean: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, float]:
    """A line predicts z @ v + c, where z = (x - mean) / spread. Return w and b of x @ w + b."""
    return v, c  # replace this


def least_squares(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    solution = np.linalg.lstsq(np.c_[x, np.ones(len(x))], y)[0]
    return solution[:-1], solution[-1]


if __name__ == "__main__":
    x = np.array([[1, 55], [2, 60], [3, 65], [4, 70], [5, 75], [6, 80], [7, 85], [8, 88]], float)
    y = np.array([35, 42, 48, 51, 60, 63, 70, 74], float)
    mean, spread = x.mean(axis=0), x.std(axis=0)
    w, b = unscale(*least_squares((x - mean) / spread, y), mean, spread)
    right_w, right_b = least_squares(x, y)
    if not np.allclose(w, right_w):
        sys.exit(
            f"Not yet: your w is {np.round(w, 3)}, and a fit to raw x gives {right_w.round(3)}."
        )
    if not np.allclose(b, right_b):
        sys.exit(
            f"Not yet: w is right. Your b is {np.round(b, 3)}, and it should be {right_b:.3f}."
        )
    print("Correct.")
