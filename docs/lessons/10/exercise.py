"""This loop runs, and has two bugs. Run this file to check your repair."""

import sys

import torch
from torch import Tensor, nn


def train(model: nn.Module, x: Tensor, y: Tensor) -> None:
    """x is (n, 2) and y is (n,)."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(200):
        loss = ((model(x) - y) ** 2).mean()
        loss.backward()
        optimizer.step()


if __name__ == "__main__":
    torch.manual_seed(0)
    x = torch.randn(100, 2)
    model, y = nn.Linear(2, 1), x @ torch.tensor([2.0, -3.0]) + 1
    start = model.weight.clone()
    train(model, x, y)
    if model.weight.equal(start):
        sys.exit("Not yet: the weights never moved. What is in .grad when step() is called?")
    found = torch.cat([model.weight[0], model.bias]).detach()
    if found[:2].abs().max() < 0.01:
        sys.exit("Not yet: it predicts the mean for every row. What shape is model(x) - y?")
    if not torch.allclose(found, torch.tensor([2.0, -3.0, 1.0]), atol=0.01):
        sys.exit("Not yet: the weights have not settled. What is in .grad before backward()?")
    print("Correct.")
