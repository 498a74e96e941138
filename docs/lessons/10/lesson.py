"""A line and a net in bare PyTorch."""

import shutil

import matplotlib.pyplot as plt
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.tensorboard import SummaryWriter

torch.manual_seed(0)
device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
x = torch.rand(500, 1) * 4 - 2
y = x**2 + x + torch.rand(500, 1) - 0.5  # (n, 1), like the predictions
loader = DataLoader(TensorDataset(x[:400], y[:400]), batch_size=32, shuffle=True)
x_held_out, y_held_out = x[400:].to(device), y[400:].to(device)


def train(model: nn.Module, writer: SummaryWriter) -> float:
    model.to(device)
    loss_of = nn.MSELoss()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(1, 31):
        model.train()
        for x_batch, y_batch in loader:
            optimizer.zero_grad()
            loss = loss_of(model(x_batch.to(device)), y_batch.to(device))
            loss.backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            validation_loss = loss_of(model(x_held_out), y_held_out).item()
        writer.add_scalar("loss/validation", validation_loss, epoch)
    return validation_loss


models = {
    "line": nn.Linear(1, 1),
    "net": nn.Sequential(nn.Linear(1, 32), nn.ReLU(), nn.Linear(32, 1)),
}
shutil.rmtree("runs/lesson10/logs", ignore_errors=True)  # or old curves would join the new ones
figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
axes.plot(x[400:], y[400:], ".", color="grey", label="held-out rows")
grid = torch.linspace(-2, 2, 200)[:, None]
for name, model in models.items():
    with SummaryWriter(f"runs/lesson10/logs/{name}") as writer:
        print(f"{name:4}  validation MSE {train(model, writer):.2f}")
    axes.plot(grid, model.cpu()(grid).detach(), linewidth=2, label=name)
axes.set(xlabel="x", ylabel="y", title="One loop, two models")
axes.legend()
figure.savefig("runs/lesson10/picture.png")
