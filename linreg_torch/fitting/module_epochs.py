"""Epochs of any `nn.Module`: the plain loop, with its losses recorded and logged around it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from linreg_torch.checking.difference import gradient_difference
from linreg_torch.errors import InputError
from linreg_torch.fitting.history import History
from linreg_torch.fitting.module_log import ModuleLog
from linreg_torch.losses import Loss, error_of, mean_loss
from linreg_torch.training import Batch, Learner, train_epoch


@dataclass
class Recorder:
    """Scores each copy when an epoch ends, whoever ran it."""

    models: Mapping[str, nn.Module]  # the first is the copy that is kept
    loss: Loss
    validation: Callable[[], Iterable[Batch]] | None
    history: History
    log: ModuleLog | None
    loss_unit: float = 1.0  # takes a loss on scaled targets back to the data's own units

    def end_epoch(self, lr: float, train_losses: list[float]) -> None:
        self.history.lr.append(lr)
        for (name, model), train in zip(self.models.items(), train_losses, strict=True):
            held_out = self.evaluate(model, self.validation()) if self.validation else None
            self.history[name].add(self.loss_unit * train, held_out)
        if self.log:
            self.log.after_epoch(self.history, self.loss_unit)

    @torch.no_grad()
    def evaluate(self, model: nn.Module, batches: Iterable[Batch]) -> float:
        model.eval()
        mean = RowMean()
        for batch in batches:
            x, y, *weight = batch
            mean.add(mean_loss(self.loss, error_of(model(x), y), *weight), batch)
        model.train()
        return self.loss_unit * mean.value("The validation loader gave no batches").item()


@torch.enable_grad()
def plain_epoch(
    learners: list[Learner],
    batches: Iterable[Batch],
    recorder: Recorder,
    after_step: Callable[[Batch, Tensor], None],
) -> None:
    """`after_step` is given each batch, and the first learner's loss on it."""
    kept, history, means, lr = learners[0], recorder.history, RowMean(), learners[0].lr
    for learner in learners:
        learner.model.train()
    for batch, losses in train_epoch(learners, batches, recorder.loss):
        means.add(torch.stack(losses), batch)
        if recorder.log:
            recorder.log.after_step(learners, losses)
        after_step(batch, losses[0])
    train_losses = means.value(f"The loader gave no batches in epoch {history.epochs + 1}")
    if learners[1:]:
        difference = gradient_difference(kept.backward, kept.model, recorder.loss, *batch)
        history.gradient_difference.append(difference.item())
    recorder.end_epoch(lr, train_losses.tolist())


class RowMean:
    """The mean of batch losses, each counted by its rows, kept on the device."""

    total: Tensor | float = 0.0
    rows = 0

    def add(self, loss: Tensor, batch: Batch) -> None:
        self.total, self.rows = self.total + loss * len(batch[1]), self.rows + len(batch[1])

    def value(self, if_empty: str) -> Tensor:
        if not isinstance(self.total, Tensor):
            raise InputError(
                f"{if_empty}. Pass a DataLoader or a list with at least one batch; a generator "
                "runs dry after one epoch."
            )
        return self.total / self.rows
