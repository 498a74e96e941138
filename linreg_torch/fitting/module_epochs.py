"""Epochs of any `nn.Module`: the plain loop, with its losses recorded and logged around it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError
from linreg_torch.fitting.history import History
from linreg_torch.fitting.loops import Step, difference
from linreg_torch.fitting.module_log import ModuleLog
from linreg_torch.losses import Loss, error_of, mean_loss
from linreg_torch.training import Batch, Learner


@dataclass
class Recorder:
    """Scores each copy when an epoch ends, whoever ran it."""

    models: Mapping[str, nn.Module]  # the first is the copy that is kept
    loss: Loss
    validation: Callable[[], Iterable[Batch]] | None
    history: History
    log: ModuleLog | None
    loss_unit: float = 1.0  # takes a loss on scaled targets back to the data's own units
    team: Team = ALONE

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
        for x, y, *weight in batches:
            mean.add(mean_loss(self.loss, error_of(model(x), y), *weight), len(y))
        model.train()
        total, rows = self.team.total(np.array([float(mean.total), mean.rows]))
        _require_rows(rows, "The validation loader gave no batches")
        return self.loss_unit * float(total / rows)


@torch.enable_grad()
def recorded_epoch(
    learners: list[Learner],
    steps: Iterable[Step],
    recorder: Recorder,
    after_step: Callable[[Batch, Tensor], None] = lambda *_: None,
) -> None:
    """`after_step` is given each batch, and the first learner's loss on it."""
    kept, history, means = learners[0], recorder.history, RowMean()
    for learner in learners:
        learner.model.train()
    for batch, losses, rows in steps:
        if not means.rows:
            lr = kept.lr
        means.add(torch.stack(tuple(losses)), rows)
        if recorder.log:
            recorder.log.after_step(learners, losses)
        after_step(batch, losses[0])
    _require_rows(means.rows, f"The loader gave no batches in epoch {history.epochs + 1}")
    if learners[1:]:
        found = difference(recorder.team, kept.backward, kept.model, recorder.loss, batch)
        history.gradient_difference.append(found)
    recorder.end_epoch(lr, (means.total / means.rows).tolist())


class RowMean:
    """The mean of batch losses, each counted by its rows, kept on the device."""

    total = torch.zeros(())  # a number like this adds to a tensor of any type, on any device
    rows = 0

    def add(self, loss: Tensor, rows: int) -> None:
        self.total, self.rows = torch.add(self.total, loss, alpha=rows), self.rows + rows


def _require_rows(rows: int, otherwise: str) -> None:
    if not rows:
        raise InputError(
            f"{otherwise}. Pass a DataLoader or a list with at least one batch; a generator "
            "runs dry after one epoch."
        )
