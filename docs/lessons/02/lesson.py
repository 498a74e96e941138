"""One gradient found three ways, and then followed downhill."""

from pathlib import Path

import matplotlib.pyplot as plt
import torch
from torch import Tensor

x = torch.tensor([1.0, 2, 3, 4, 5], dtype=torch.float64)
y = torch.tensor([1.0, 3, 2, 3, 5], dtype=torch.float64)


def loss(w: float | Tensor, b: float | Tensor) -> Tensor:
    return ((w * x + b - y) ** 2).mean(dim=-1)


def by_hand(w: float, b: float) -> tuple[float, float]:
    error = w * x + b - y
    return (2 * error * x).mean().item(), (2 * error).mean().item()


def by_nudging(w: float, b: float, nudge: float = 1e-7) -> tuple[float, float]:
    dw, db = loss(w + nudge, b) - loss(w, b), loss(w, b + nudge) - loss(w, b)
    return dw.item() / nudge, db.item() / nudge


def by_autograd(w: float, b: float) -> tuple[float, float]:
    w = torch.tensor(w, dtype=torch.float64, requires_grad=True)  # record what is done with it
    b = torch.tensor(b, dtype=torch.float64, requires_grad=True)
    loss(w, b).backward()  # the chain rule, from the loss back to w and b
    return w.grad.item(), b.grad.item()


for way in (by_hand, by_nudging, by_autograd):
    dw, db = way(0, 0)
    print(f"{way.__name__:12} dw = {dw:.4f}  db = {db:.4f}")

w, b, lr, path = 0.0, 0.0, 0.01, [(0.0, 0.0)]
for step in range(1, 1001):
    dw, db = by_hand(w, b)
    w, b = w - lr * dw, b - lr * db
    path.append((w, b))
    if step in (1, 10, 1000):
        print(f"step {step:4}    w = {w:.4f}  b = {b:.4f}  MSE = {loss(w, b):.4f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for step in (0, 1, 3, 10, 1000):
    left.plot(x, path[step][0] * x + path[step][1], label=f"step {step}")
left.plot(x, y, "ko")
left.set(xlabel="x", ylabel="y", ylim=(-0.2, 6.6), title="The line moves towards the points")
left.legend(ncols=3, loc="upper left")
ws, bs = torch.meshgrid(torch.linspace(-0.1, 1.2, 80), torch.linspace(-0.1, 0.7, 80), indexing="xy")
heights = loss(ws[..., None], bs[..., None])
right.contour(ws, bs, heights, [0.49, 0.55, 0.8, 1.5, 3, 6, 9], colors="lightgrey")
right.plot(*zip(*path, strict=True), ".-")
right.set(xlabel="w", ylabel="b", title="The same steps, seen from above the bowl")
Path("runs/lesson02").mkdir(parents=True, exist_ok=True)
figure.savefig("runs/lesson02/picture.png")
