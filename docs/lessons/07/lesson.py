"""Weights that swing from sample to sample, and two penalties that hold them."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes

import linreg_torch

data = load_diabetes(scaled=False)
table = dict(zip(data.feature_names, data.data.T, strict=True)) | {"y": data.target}

print(f"correlation of s1 and s2: {np.corrcoef(table['s1'], table['s2'])[0, 1]:.2f}")
print(" l2  quarter     s1     s2  train RMSE")
for l2 in (0, 0.1):
    for quarter in range(4):
        rows = {name: column[quarter::4] for name, column in table.items()}
        run = linreg_torch.fit(rows, "y", f"model.l2={l2}", out=False)
        w, rmse = run.coefficients, run.metrics["train"]["rmse"]
        print(f"{l2:3} {quarter + 1:8} {w['s1']:6.2f} {w['s2']:6.2f} {rmse:11.1f}")

run = linreg_torch.train(Path(__file__).with_name("config.yaml"), "model.l1=auto", out=False)
ridge = linreg_torch.fit(table, "y", out=False).path("l2", np.geomspace(100, 0.001, 100))
lasso = run.path("l1", np.geomspace(200, 0.02, 200))
print("the lasso lets in:", *lasso.entry_order)

figure, panels = plt.subplots(1, 3, figsize=(10, 3.8), layout="constrained")
for axes, path, title in (panels[0], ridge, "Ridge"), (panels[1], lasso, "Lasso"):
    for name, weights in path.coefficients.items():
        axes.semilogx(path.strengths, weights * table[name].std(), label=name)
    axes.set(xlabel=path.penalty, ylabel="weight times spread", ylim=(-40, 40), title=title)
figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=10)

search = run.cross_validation
panels[2].semilogx(search.l1, search.loss, color="black")
panels[2].set(xlabel="l1", ylabel="MSE on held-out folds", title="Cross-validation of the lasso")
panels[2].set(xlim=panels[1].get_xlim(), ylim=(3030, 3130))
for axes in panels[1:]:
    axes.axvline(run.training["l1"], color="grey", linestyle=":")
Path("runs/lesson07").mkdir(parents=True, exist_ok=True)
figure.savefig("runs/lesson07/picture.png")
