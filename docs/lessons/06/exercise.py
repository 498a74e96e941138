"""Score a polynomial on rows that it has not seen. Run this file to check your answer."""

import sys

import numpy as np


def validation_rmse(x: np.ndarray, y: np.ndarray, n: int, degree: int) -> float:
    """Fit a polynomial to the first n rows, x[:n]. Return its RMSE on the others, x[n:]."""
    weights = np.polyfit(x, y, degree)  # replace this
    error = np.polyval(weights, x) - y  # and this
    return np.sqrt(np.mean(error**2))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    for count, n, degree in (30, 20, 5), (50, 12, 3), (25, 15, 1):
        x = random.uniform(-3, 3, count)
        y = np.sin(x) + random.normal(0, 0.3, count)
        yours = validation_rmse(x.copy(), y.copy(), n, degree)
        if not isinstance(yours, float | int | np.number):
            sys.exit("Not yet: return one number, the RMSE.")

        parts = {"all the": slice(None), "the training": slice(n), "the validation": slice(n, None)}
        mse = {
            (fitted, scored): np.mean(
                (np.polyval(np.polyfit(x[a], y[a], degree), x[b]) - y[b]) ** 2
            )
            for fitted, a in parts.items()
            for scored, b in parts.items()
        }
        right = mse.pop(("the training", "the validation"))
        if np.isclose(yours, np.sqrt(right)):
            continue
        if np.isclose(yours, right):
            sys.exit("Not yet: the rows are right, but that is the MSE. Take its root.")
        for (fitted, scored), value in mse.items():
            if np.isclose(yours, np.sqrt(value)):
                sys.exit(f"Not yet: you fit to {fitted} rows, and score on {scored} rows.")
        sys.exit(
            f"Not yet: with n = {n} and degree {degree} your RMSE is {yours:.4f}, and it should be "
            f"{np.sqrt(right):.4f}. Fit to the rows [:n], and score on the rows [n:]."
        )
    print("Correct.")
