"""Backpropagate through two hidden layers of sigmoid units. Run this file to check your answer."""

import sys

import torch
from torch import Tensor


def backward(x: Tensor, y: Tensor, w1: Tensor, w2: Tensor, w3: Tensor) -> list[Tensor]:
    """The gradients of the MSE in w1, w2 and w3. There are no biases."""
    h1 = (x @ w1.T).sigmoid()  # (n, 4)  the slope of a sigmoid whose value is h is h * (1 - h)
    h2 = (h1 @ w2.T).sigmoid()  # (n, 5)
    slope3 = 2 * (h2 @ w3.T - y) / len(x)  # (n, 1)
    slope2 = torch.zeros_like(h2)  # replace this
    slope1 = torch.zeros_like(h1)  # and this
    return [slope1.T @ x, slope2.T @ h1, slope3.T @ h2]


if __name__ == "__main__":
    torch.manual_seed(0)
    shapes = [(20, 3), (20, 1), (4, 3), (5, 4), (1, 5)]
    x, y, w1, w2, w3 = (torch.randn(s, dtype=torch.float64, requires_grad=True) for s in shapes)
    ((((x @ w1.T).sigmoid() @ w2.T).sigmoid() @ w3.T - y) ** 2).mean().backward()
    yours = backward(x, y, w1, w2, w3)
    for layer, weight in (3, w3), (2, w2), (1, w1):
        if not yours[layer - 1].any():
            sys.exit(f"Not yet: the gradient of w{layer} is still zero.")
        if yours[layer - 1].shape != weight.shape or not torch.allclose(
            yours[layer - 1], weight.grad
        ):
            sys.exit(
                f"Not yet: the gradient of w{layer} differs from autograd's. slope{layer} is the "
                f"slope above it, taken back through w{layer + 1} and then through h{layer}'s bend."
            )
    print("Correct.")
