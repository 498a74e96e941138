"""TensorBoard logs of a net, or of any other module."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from linreg_torch.checking.difference import flat_gradient
from linreg_torch.fitting.board import Board, is_logged
from linreg_torch.fitting.history import History
from linreg_torch.training import Learner


@dataclass
class ModuleLog:
    """Values stay on the device during an epoch, and are written when it ends."""

    board: Board
    models: Mapping[str, nn.Module]
    total_steps: int | None
    steps: int = 0
    waiting: list[tuple[str, int, float, Any, Any]] = field(default_factory=list)

    def after_step(self, learners: list[Learner], losses: Sequence[Tensor]) -> None:
        self.steps += 1
        if is_logged(self.steps, self.total_steps):
            for name, learner, loss in zip(self.models, learners, losses, strict=True):
                norm = flat_gradient(learner.model).norm()
                self.waiting.append((name, self.steps, learner.lr, loss, norm))

    def add_steps(
        self, name: str, rates: np.ndarray, losses: np.ndarray, norms: np.ndarray
    ) -> None:
        """The steps of a copy that trains alone, once they are all taken."""
        steps = self.steps + 1 + np.arange(len(rates))
        for i in np.flatnonzero(is_logged(steps, self.total_steps)):
            self.waiting.append((name, int(steps[i]), float(rates[i]), losses[i], norms[i]))
        self.steps += len(rates)

    def after_epoch(self, history: History, loss_unit: float) -> None:
        for name, step, lr, loss, norm in self.waiting:
            self.board.step(name, step, lr, norm.item(), {"loss/batch": loss_unit * loss.item()})
        self.waiting.clear()
        for name, model in self.models.items():
            curves = history[name]
            losses = {"loss/train": curves.train_loss, "loss/validation": curves.validation_loss}
            self.board.scalars(name, self.steps, {tag: v[-1] for tag, v in losses.items() if v})
            weights = torch.cat([p.detach().flatten() for p in model.parameters()])
            self.board.histogram(name, self.steps, "weights/all", weights.cpu().double().numpy())
        self.board.end_epoch(self.steps, history)
