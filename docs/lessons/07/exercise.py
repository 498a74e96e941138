"""Solve for one weight under both penalties. Run this file to check your answer."""

import sys

import numpy as np


def best_weight(a: float, l1: float, l2: float) -> float:
    """The w at which (w - a)^2 + l1 * |w| + l2 * w^2 is lowest."""
    return a  # replace this


def search(a: float, l1: float, l2: float) -> float:
    """Try many weights, and then many more around the best."""
    best = 0.0
    for width in (10, 0.01, 0.00001):
        w = best + width * np.arange(-1000, 1001) / 1000
        best = w[np.argmin((w - a) ** 2 + l1 * abs(w) + l2 * w**2)]
    return round(best, 6)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    for cases, hint in [
        ([(3, 0, 0.5), (-2, 0, 3)], "The slope of l2 * w^2 is 2 * l2 * w."),
        ([(3, 1, 0), (2, 3, 0)], "Above 0, the slope is 2 * (w - a) + l1. Where is that zero?"),
        ([(-3, 1, 0), (-2, 3, 0)], "Below 0, the slope of |w| is -1."),
        ([(0.4, 1, 0), (-1, 3, 0), (0, 1, 0)], "A weight that reaches 0 stops there, exactly."),
        (random.uniform([-5, 0, 0], 5, (200, 3)).round(2), "With both, l2 divides what l1 leaves."),
    ]:
        for a, l1, l2 in np.array(cases, float).tolist():
            yours, right = best_weight(a, l1, l2), search(a, l1, l2)
            if np.asarray(yours).dtype.kind not in "fi" or np.ndim(yours):
                sys.exit("Not yet: return one number, the weight.")
            if not np.isclose(yours, right, atol=1e-5 if right else 1e-12):
                sys.exit(
                    f"Not yet: for a={a:g}, l1={l1:g} and l2={l2:g} your w is {yours:g}, "
                    f"and the best is {right:g}. {hint}"
                )
    print("Correct.")
