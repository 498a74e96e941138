"""Polynomials of rising degree, on the rows that they were fitted to and on others."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import linreg_torch

config = Path(__file__).with_name("config.yaml")
runs = {d: linreg_torch.train(config, f"terms.degree={d}", out=False) for d in range(1, 13)}
x, y = np.loadtxt(config.with_name("wave.csv"), delimiter=",", skiprows=1, unpack=True)
grid = np.linspace(-3, 3, 601)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
left.plot(x[:20], y[:20], "o", color="black", markersize=4, zorder=3, label="train")
left.plot(x[20:60], y[20:60], "x", color="grey", markersize=4, label="validation")
print(f"the training rows end at x = {x[:20].max()}")
print("degree  prediction at x = 3")
for degree, colour in (1, "tab:orange"), (3, "tab:blue"), (12, "tab:red"):
    curve = runs[degree].predict({"x": grid})
    print(f"{degree:6} {curve[-1]:20.2f}")
    left.plot(grid, curve, color=colour, label=f"degree {degree}")
print(f"sin(3) {np.sin(3):20.2f}")
left.set(xlabel="x", ylabel="y", ylim=(-2.5, 2.5), title="Three fits to the same 20 rows")

for part, style, colour in ("train", "o-", "black"), ("validation", "x-", "grey"):
    rmse = [run.metrics[part]["rmse"] for run in runs.values()]
    right.semilogy(list(runs), rmse, style, color=colour, markersize=4)
right.axhline(0.3, color="tab:green", linestyle=":", label="the noise")
right.set(xlabel="degree", ylabel="RMSE", xticks=list(runs), title="Only one score keeps falling")
right.set_yticks([0.2, 0.3, 0.5, 1, 2, 4], ["0.2", "0.3", "0.5", "1", "2", "4"])
right.minorticks_off()
figure.legend(loc="outside lower center", ncols=6)
Path("runs/lesson06").mkdir(parents=True, exist_ok=True)
figure.savefig("runs/lesson06/picture.png")
