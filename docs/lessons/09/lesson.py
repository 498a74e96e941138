"""One hidden layer, with backpropagation written out and checked against autograd."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import Tensor

random = np.random.default_rng(0)
x = torch.linspace(-2, 2, 100, dtype=torch.float64)[:, None]  # (n, 1)
y = x**2 + torch.tensor(random.normal(0, 0.2, (100, 1)))  # (n, 1)
shapes = [(8, 1), (8,), (1, 8), (1,)]  # of w1, b1, w2 and b2, for 8 hidden units
weights = [torch.tensor(random.uniform(-1, 1, shape)) for shape in shapes]


def forward(w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> tuple[Tensor, Tensor]:
    h = (x @ w1.T + b1).relu()  # (n, 8)
    return h, h @ w2.T + b2  # (n, 1)


def backward(w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> list[Tensor]:
    h, prediction = forward(w1, b1, w2, b2)
    slope2 = 2 * (prediction - y) / len(x)  # (n, 1)  dJ / d prediction
    slope1 = (slope2 @ w2) * (h > 0)  # (n, 8)  back through w2, and then through the bend
    return [slope1.T @ x, slope1.sum(0), slope2.T @ h, slope2.sum(0)]


tracked = [weight.clone().requires_grad_() for weight in weights]
((forward(*tracked)[1] - y) ** 2).mean().backward()
pairs = zip(backward(*weights), tracked, strict=True)
print("equals autograd:", all(torch.allclose(ours, theirs.grad) for ours, theirs in pairs))

for step in range(1, 2001):
    for weight, gradient in zip(weights, backward(*weights), strict=True):
        weight -= 0.05 * gradient
    if step in (1, 100, 2000):
        print(f"step {step:4}  MSE {((forward(*weights)[1] - y) ** 2).mean():.3f}")
line = np.polyval(np.polyfit(x[:, 0], y[:, 0], 1), x.numpy())
print(f"best line  MSE {np.mean((line - y.numpy()) ** 2):.3f}")

h, prediction = forward(*weights)
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
left.plot(x, h * weights[2])
left.set(xlabel="x", title="Each hidden unit, times its weight in w2")
right.plot(x, y, ".", color="grey")
right.plot(x, prediction, linewidth=2, label="the net")
right.plot(x, line, "--", label="the best line")
right.set(xlabel="x", ylabel="y", title="Their sum, plus b2")
right.legend()
Path("runs/lesson09").mkdir(parents=True, exist_ok=True)
figure.savefig("runs/lesson09/picture.png")
