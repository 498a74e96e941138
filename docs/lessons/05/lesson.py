"""The same ten passes over the same rows, with different batches and optimizers."""

import shutil
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch.optim import SGD, Adam
from torch.utils.data import DataLoader, TensorDataset

import linreg_torch

random = np.random.default_rng(0)
x = random.normal(size=(512, 3)) * [1, 0.5, 0.2]
y = x @ [2, -3, 5] + 1 + random.normal(0, 0.5, 512)  # the noise alone gives an MSE of about 0.25
rows = TensorDataset(torch.tensor(x, dtype=torch.float32), torch.tensor(y, dtype=torch.float32))

device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
print(f"device: {device}")
shutil.rmtree("runs/lesson05/logs", ignore_errors=True)  # or old curves would join the new ones

figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
print("optimizer  batch  steps     MSE")
for name, make_optimizer, batch_size in [
    ("sgd", partial(SGD, lr=0.1), 512),
    ("sgd", partial(SGD, lr=0.1), 64),
    ("sgd", partial(SGD, lr=0.1), 4),
    ("momentum", partial(SGD, lr=0.1, momentum=0.8), 64),
    ("adam", partial(Adam, lr=0.2), 64),
]:
    loader = DataLoader(rows, batch_size, shuffle=True, generator=torch.Generator().manual_seed(0))
    model = linreg_torch.LinearRegression(3).to(device)
    history = linreg_torch.train_module(
        model,
        loader,
        make_optimizer(model.parameters()),
        epochs=10,
        gradients="manual",
        validation=[rows.tensors],  # here, just the loss on all the rows after each epoch
        log_dir=f"runs/lesson05/logs/{name}-{batch_size}",
    )
    print(f"{name:10} {batch_size:5} {10 * len(loader):6} {history.validation_loss[-1]:7.3f}")
    axes.semilogy(range(1, 11), history.validation_loss, ".-", label=f"{name}, batch {batch_size}")

best = linreg_torch.fit({"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": y}, "y", out=False)
print(f"the optimum {best.metrics['train']['mse']:19.3f}")
axes.axhline(best.metrics["train"]["mse"], color="grey", linestyle=":", label="the optimum")
axes.set(xlabel="epoch", ylabel="MSE on all the rows", title="Ten passes over 512 rows")
axes.set_yticks([0.3, 0.5, 1, 2, 5], ["0.3", "0.5", "1", "2", "5"])
axes.minorticks_off()
figure.legend(loc="outside right center")
figure.savefig("runs/lesson05/picture.png")
