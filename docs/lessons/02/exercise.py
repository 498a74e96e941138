"""Write the gradient for any number of features. Run this file to check your answer."""

import sys

from torch import Tensor

import linreg_torch


def grad(x: Tensor, y: Tensor, w: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """x is (n, d), y is (n,), w is (d,) and b is one number. Return dw, of shape (d,), and db."""
    error = y - (x @ w + b)
    return x.T @ error, 0  # four things are wrong here


if __name__ == "__main__":
    check = linreg_torch.check_gradient(grad)
    if not check.ok:
        sys.exit(f"Not yet.\n{check.message}")
    print(check.message)
