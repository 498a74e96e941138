"""One problem in three sets of coordinates."""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes

import linreg_torch

warnings.simplefilter("ignore", linreg_torch.TrainingWarning)  # the table below says it
config = Path(__file__).with_name("config.yaml")

print("scaling   lr limit  epochs  converged      s1     s5")
for scaling in ("none", "standard", "whiten"):
    out = f"runs/lesson04/{scaling}"
    run = linreg_torch.train(config, f"train.scaling={scaling}", out=out, overwrite=True)
    limit, epochs, converged = (run.training[key] for key in ("lr_limit", "epochs", "converged"))
    s1, s5 = run.coefficients.values()
    print(f"{scaling:8} {limit:9.3g} {epochs:7} {converged!s:>10} {s1:7.2f} {s5:6.1f}")

try:
    linreg_torch.train(config, "train.scaling=none", "train.lr=0.01", out=False)
except linreg_torch.DivergedError as error:
    print(error)

# Around the optimum, the loss rises by step @ covariance @ step.
raw = np.cov(load_diabetes(scaled=False).data[:, [4, 8]].T, ddof=0)  # s1 and s5
spread = np.sqrt(raw.diagonal())
bowls = {"none": raw, "standard": raw / np.outer(spread, spread), "whiten": np.eye(2)}
steps = np.stack(np.meshgrid(np.linspace(-1, 1, 401), np.linspace(-1, 1, 401)), axis=-1)
figure, panels = plt.subplots(1, 3, figsize=(9, 3.2), layout="constrained")
for axes, (scaling, covariance) in zip(panels, bowls.items(), strict=True):
    rise = np.sum(steps @ covariance * steps, axis=-1)
    axes.contour(steps[..., 0], steps[..., 1], rise, [0.02, 0.08, 0.2, 0.4], colors="tab:blue")
    axes.set(title=f"scaling: {scaling}", xlabel="first weight", ylabel="second weight", aspect=1)
    axes.set(xticks=[], yticks=[])
figure.savefig("runs/lesson04/picture.png")
