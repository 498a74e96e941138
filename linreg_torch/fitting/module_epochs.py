"""Epochs of any `nn.Module`: the plain loop, with its losses recorded and logged around it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from linreg_torch.errors import InputError
from linreg_torch.fitting.history import History
from linreg_torch.fitting.module_log import ModuleLog
from linreg_torch.gradients import gradient_difference
from linreg_torch.losses import Loss, as_columns, error_of, mean_loss
from linreg_torch.training import Batch, Learner, train_epoch


@dataclass
class ModuleEpochs:
    learners: dict[str, Learner]  # the first holds the copy that is kept
    loss: Loss
    history: History
    log: ModuleLog | None
    loss_unit: float = 1.0  # takes a loss on scaled targets back to the data's own units
    start_loss: float = 0.0

    @torch.enable_grad()
    def epoch(
        self,
        batches: Iterable[Batch],
        validation: Callable[[], Iterable[Batch]] | None,
        after_step: Callable[[], None] | None = None,
    ) -> None:
        history, (kept, *twins) = self.history, self.learners.values()
        history.lr.append(kept.lr)
        train_losses, last_batch = self._steps(batches, after_step)
        if twins:
            difference = gradient_difference(kept.backward, kept.model, self.loss, *last_batch)
            history.gradient_difference.append(difference.item())
        for (name, learner), train in zip(self.learners.items(), train_losses, strict=True):
            held_out = self.evaluate(learner.model, validation()) if validation else None
            history[name].add(train, held_out)
        if self.log:
            self.log.after_epoch(history, self.loss_unit)

    @torch.no_grad()
    def evaluate(self, model: nn.Module, batches: Iterable[Batch]) -> float:
        model.eval()
        mean = _RowMean()
        for batch in batches:
            x, y, *weight = batch
            mean.add(mean_loss(self.loss, error_of(model(x), y), *weight), batch)
        model.train()
        return self.loss_unit * mean.value("The validation loader gave no batches").item()

    def _steps(
        self, batches: Iterable[Batch], after_step: Callable[[], None] | None
    ) -> tuple[list[float], Batch]:
        """Each copy's mean loss over one epoch, and the last batch."""
        learners = list(self.learners.values())
        for learner in learners:
            learner.model.train()
        means, untrained, first = _RowMean(), _RowMean(), None
        for batch, losses in train_epoch(learners, batches, self.loss):
            means.add(torch.stack(losses), batch)
            if not self.history.epochs:
                first = losses[0] if first is None else first
                untrained.add(mean_loss(self.loss, -as_columns(batch[1]), *batch[2:]), batch)
            if self.log:
                self.log.after_step(losses)
            if after_step:
                after_step()
        mean_losses = means.value(f"The loader gave no batches in epoch {self.history.epochs + 1}")
        if first is not None:  # one batch may be an easy one, so predicting 0 is a yardstick too
            start = max(first.item(), float(untrained.total / untrained.rows))
            self.start_loss = self.loss_unit * start
        return [self.loss_unit * loss for loss in mean_losses.tolist()], batch


class _RowMean:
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
