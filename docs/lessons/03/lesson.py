"""The largest learning rate that works, computed and then put to the test."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

x = np.array([2.0, 4, 5, 6, 7])
y = np.array([45.0, 60, 72, 85, 89])


def losses(lr: float, steps: int) -> list[float]:
    w, b, curve = 0.0, 0.0, []
    for _ in range(steps + 1):
        error = w * x + b - y
        curve.append(np.mean(error**2))
        w, b = w - lr * np.mean(2 * error * x), b - lr * np.mean(2 * error)
    return curve


hessian = 2 * np.array([[np.mean(x * x), np.mean(x)], [np.mean(x), 1]])
flattest, sharpest = np.linalg.eigvalsh(hessian)
limit = 2 / sharpest
print(f"curvature: sharpest {sharpest:.2f}, flattest {flattest:.2f}")
print(f"limit: {limit:.7f}")
for share in (0.99, 1.01):
    print(f"{share} of the limit: MSE {losses(share * limit, 1000)[-1]:.3g} after 1000 steps")

figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
for lr in (0.04, 0.0001, 0.037, 0.01, 0.03):
    axes.semilogy(losses(lr, 100), label=f"lr = {lr}")
axes.axhline(losses(0.03, 10_000)[-1], color="grey", linestyle=":", label="the optimum")
axes.set(xlabel="step", ylabel="MSE", ylim=(2, 1e5), title=f"The limit is {limit:.4f}")
figure.legend(loc="outside right center")
Path("runs/lesson03").mkdir(parents=True, exist_ok=True)
figure.savefig("runs/lesson03/picture.png")
