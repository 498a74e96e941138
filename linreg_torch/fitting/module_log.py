"""TensorBoard logs of a net, or of any other module."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from linreg_torch.fitting.board import Board, is_logged
from linreg_torch.fitting.history import History
from linreg_torch.gradients import flat_gradient
from linreg_torch.training import Learner


@dataclass
class ModuleLog:
    """Values stay on the device during an epoch, and are written when it ends."""

    board: Board
    learners: dict[str, Learner]
    total_steps: int | None
    steps: int = 0
    waiting: list[tuple[str, int, float, Tensor, Tensor]] = field(default_factory=list)

    def after_step(self, losses: list[Tensor]) -> None:
        self.steps += 1
        if is_logged(self.steps, self.total_steps):
            for (name, learner), loss in zip(self.learners.items(), losses, strict=True):
                norm = flat_gradient(learner.model).norm()
                self.waiting.append((name, self.steps, learner.lr, loss, norm))

    def after_epoch(self, history: History, loss_unit: float) -> None:
        for name, step, lr, loss, norm in self.waiting:
            self.board.step(name, step, lr, norm.item(), {"loss/batch": loss_unit * loss.item()})
        self.waiting.clear()
        for name, learner in self.learners.items():
            curves = history[name]
            losses = {"loss/train": curves.train_loss, "loss/validation": curves.validation_loss}
            self.board.scalars(name, self.steps, {tag: v[-1] for tag, v in losses.items() if v})
            weights = torch.cat([p.detach().flatten() for p in learner.model.parameters()])
            self.board.histogram(name, self.steps, "weights/all", weights.cpu().double().numpy())
        self.board.end_epoch(self.steps, history)
