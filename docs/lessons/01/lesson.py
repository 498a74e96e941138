"""A line through five points, and four ways to say how well it fits."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

x = np.array([1.0, 2, 3, 4, 5])
y = np.array([1.0, 3, 2, 3, 5])


def closed_form(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    w = np.sum((x - x.mean()) * (y - y.mean())) / np.sum((x - x.mean()) ** 2)
    return w, y.mean() - w * x.mean()


def report(name: str, w: float, b: float, y: np.ndarray) -> None:
    error = w * x + b - y
    mse, mae = np.mean(error**2), np.mean(np.abs(error))
    r2 = 1 - mse / np.mean((y.mean() - y) ** 2)
    print(f"{name:12} {w:5.1f} {b:5.1f} {mse:6.2f} {mse**0.5:6.3f} {mae:6.2f} {r2:8.4f}")


print("line             w     b    MSE   RMSE    MAE       R2")
report("the mean", 0, y.mean(), y)
report("a guess", 1, 0, y)
report("a bad guess", -1, 6, y)
w, b = closed_form(x, y)
report("closed form", w, b, y)
steep = y + 10 * x
report("steeper data", *closed_form(x, steep), steep)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
left.vlines(x, y, w * x + b, color="tab:red", label="errors")
left.plot(x, w * x + b, label=f"{w:.1f} x + {b:.1f}")
left.plot(x, y, "ko")
left.set(xlabel="x", ylabel="y", title="The line with the smallest squared errors")
left.legend()
slopes = np.linspace(0, 1.6, 100)
right.plot(slopes, [np.mean((slope * x + b - y) ** 2) for slope in slopes])
right.plot(w, np.mean((w * x + b - y) ** 2), "ko")
right.set(xlabel=f"w, with b = {b:.1f}", ylabel="MSE", title="The MSE is a bowl")
Path("runs/lesson01").mkdir(parents=True, exist_ok=True)
figure.savefig("runs/lesson01/picture.png")
