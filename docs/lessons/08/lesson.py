"""A bend that R2 hides, one mistake in two places, and a curve beyond its rows."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import linreg_torch

harvest = Path(__file__).with_name("harvest.csv")
figure, panels = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
linreg_torch.fit(harvest, "harvest", out=False).plot("residuals", panels[0])

print("the mistake is at   slope by MSE   slope by MAE")
for place in (5, 30):
    x = np.append(np.arange(1, 10), place)
    y = np.append(2 * np.arange(1, 10), 2 * place - 40)  # the last row is 40 too low
    mse, mae = (
        linreg_torch.fit({"x": x, "y": y}, "y", f"model.loss={loss}", out=False)
        for loss in ("mse", "mae")
    )
    print(f"{f'x = {place}':17} {mse.coefficients['x']:14.2f} {mae.coefficients['x']:14.2f}")
    (points,) = panels[1].plot(x, y, "o", alpha=0.6)
    ends = {"x": [0, 30]}
    panels[1].plot(ends["x"], mse.predict(ends), color=points.get_color(), label=f"at x = {place}")
panels[1].set(xlabel="x", ylabel="y", title="One mistake, two places")
panels[1].legend()

run = linreg_torch.fit(harvest, "harvest", "terms.degree=2", "data.drop_lines=53", out=False)
grid = {"fertiliser": np.linspace(0, 250, 100)}
panels[2].plot(*np.loadtxt(harvest, delimiter=",", skiprows=1).T, ".", color="grey")
panels[2].plot(grid["fertiliser"], run.predict(grid), label="the curve, with its interval")
panels[2].fill_between(grid["fertiliser"], *run.interval(grid), alpha=0.2)
truth = 2 + 6 * (1 - np.exp(-grid["fertiliser"] / 70))
panels[2].plot(grid["fertiliser"], truth, "k--", label="the truth")
panels[2].set(xlabel="fertiliser", ylabel="harvest", title="Beyond the rows")
panels[2].legend()

Path("runs/lesson08").mkdir(parents=True, exist_ok=True)
figure.savefig("runs/lesson08/picture.png")
