"""Train any `nn.Module` on any `DataLoader`, with the same loop and the same logs."""

import copy
import os
import warnings
from collections.abc import Iterable, Iterator, Sized
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.optim import Optimizer, lr_scheduler

from linreg_torch.errors import InputError, TrainingWarning, did_you_mean
from linreg_torch.fitting.board import Board
from linreg_torch.fitting.history import History
from linreg_torch.fitting.module_log import ModuleLog
from linreg_torch.fitting.stopping import blew_up
from linreg_torch.gradients import BACKWARDS, gradient_difference
from linreg_torch.losses import LOSSES, Loss, as_columns, error_of, mean_loss
from linreg_torch.model import LinearRegression
from linreg_torch.solvers.options import copy_names
from linreg_torch.training import Batch, Learner, train_epoch

PER_BATCH_SCHEDULERS = (lr_scheduler.OneCycleLR, lr_scheduler.CyclicLR)


def train_module(
    model: nn.Module,
    loader: Iterable[Batch],
    optimizer: Optimizer,
    *,
    epochs: int,
    loss: str | Loss = "mse",
    gradients: str = "auto",
    validation: Iterable[Batch] | None = None,
    scheduler: lr_scheduler.LRScheduler | None = None,
    log_dir: str | os.PathLike[str] | None = None,
) -> History:
    """Train `model` in place on batches of `(x, y)` or `(x, y, row_weight)`.

    `gradients` is `manual`, `autograd`, `both` (a hidden twin trains by autograd on the same
    batches) or `auto`: both for a linear model, and autograd for any other. If the loss blows up,
    training stops with a `TrainingWarning` and `history.diverged` set.
    """
    if isinstance(epochs, bool) or not hasattr(epochs, "__index__") or epochs < 1:
        raise InputError(f"epochs is {epochs!r}. It must be a whole number above 0.")
    chosen_loss = _loss(loss)
    learners = _learners(model, optimizer, gradients, chosen_loss)
    history = History.of(list(learners))
    with Board(Path(log_dir), list(learners)) if log_dir else nullcontext() as board:
        log = ModuleLog(board, learners, epochs * _length(loader) or None) if board else None
        training = _Training(learners, chosen_loss, scheduler, history, log)
        while history.epochs < epochs and not history.diverged:
            training.epoch(loader, validation)
            at_end = history.epochs == epochs
            history.diverged = blew_up(history.train_loss[-1], training.start_loss, at_end)
    if history.diverged:
        warnings.warn(
            f"Training diverged in epoch {history.epochs}: the loss is "
            f"{history.train_loss[-1]:.3g} at lr={history.lr[-1]:g}. Lower the rate, "
            "standardise x, and check the data for NaN.",
            TrainingWarning,
            stacklevel=2,
        )
    return history


@dataclass
class _Training:
    learners: dict[str, Learner]  # the first holds the user's own model
    loss: Loss
    scheduler: lr_scheduler.LRScheduler | None
    history: History
    log: ModuleLog | None
    start_loss: float = 0.0

    @torch.enable_grad()
    def epoch(self, loader: Iterable[Batch], validation: Iterable[Batch] | None) -> None:
        history, (kept, *twins) = self.history, self.learners.values()
        history.lr.append(kept.lr)
        train_losses, last_batch = self._steps(loader)
        if twins:
            line = cast(LinearRegression, kept.model)
            difference = gradient_difference(line, self.loss, *last_batch)
            history.gradient_difference.append(difference.item())
        for (name, learner), train in zip(self.learners.items(), train_losses, strict=True):
            held_out = None if validation is None else self._evaluate(learner.model, validation)
            history[name].add(train, held_out)
        if self.log:
            self.log.after_epoch(history)

        if isinstance(self.scheduler, lr_scheduler.ReduceLROnPlateau):
            self._reschedule((history.validation_loss or history.train_loss)[-1])
        elif not isinstance(self.scheduler, PER_BATCH_SCHEDULERS):
            self._reschedule()

    def _steps(self, loader: Iterable[Batch]) -> tuple[list[float], Batch]:
        """Each copy's mean loss over one epoch, and the last batch."""
        learners = list(self.learners.values())
        for learner in learners:
            learner.model.train()
        means, untrained, first = _RowMean(), _RowMean(), None
        for batch, losses in train_epoch(learners, _placed(loader, learners[0].model), self.loss):
            means.add(torch.stack(losses), batch)
            if not self.history.epochs:
                first = losses[0] if first is None else first
                untrained.add(mean_loss(self.loss, -as_columns(batch[1]), *batch[2:]), batch)
            if self.log:
                self.log.after_step(losses)
            if isinstance(self.scheduler, PER_BATCH_SCHEDULERS):
                self._reschedule()
        mean_losses = means.value(f"The loader gave no batches in epoch {self.history.epochs + 1}")
        if first is not None:  # one batch may be an easy one, so predicting 0 is a yardstick too
            self.start_loss = max(first.item(), float(untrained.total / untrained.rows))
        return mean_losses.tolist(), batch

    @torch.no_grad()
    def _evaluate(self, model: nn.Module, loader: Iterable[Batch]) -> float:
        model.eval()
        mean = _RowMean()
        for batch in _placed(loader, model):
            x, y, *weight = batch
            mean.add(mean_loss(self.loss, error_of(model(x), y), *weight), batch)
        model.train()
        return mean.value("The validation loader gave no batches").item()

    def _reschedule(self, *metric: Any) -> None:
        if self.scheduler is None:
            return
        self.scheduler.step(*metric)
        kept, *twins = (learner.optimizer.param_groups for learner in self.learners.values())
        for twin in twins:
            for theirs, ours in zip(twin, kept, strict=True):
                theirs.update({key: value for key, value in ours.items() if key != "params"})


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


def _learners(
    model: nn.Module, optimizer: Optimizer, gradients: str, loss: Loss
) -> dict[str, Learner]:
    # A subclass with a forward of its own is another function, with another gradient.
    is_line = type(model).forward in (LinearRegression.forward, nn.Linear.forward) and all(
        name in ("weight", "bias") for name, _ in model.named_parameters()
    )
    if gradients not in ("auto", "both", *BACKWARDS):
        raise InputError(f"gradients is {gradients!r}. It must be auto, both, manual or autograd.")
    if gradients == "auto":
        gradients = "both" if is_line and hasattr(loss, "slope") else "autograd"
    if gradients != "autograd" and not hasattr(loss, "slope"):
        raise InputError("The hand-written gradient needs the loss to have slope(error).")
    if gradients != "autograd" and not is_line:
        raise InputError(
            f"The hand-written gradient covers LinearRegression and nn.Linear, not "
            f"{type(model).__name__}. Use gradients='autograd'."
        )
    if isinstance(optimizer, torch.optim.LBFGS):
        raise InputError("LBFGS needs a loop of its own. Use an optimizer such as SGD or Adam.")
    updated = {id(p) for group in optimizer.param_groups for p in group["params"]}
    if updated.isdisjoint(map(id, model.parameters())):
        raise InputError(
            "The optimizer holds none of this model's parameters. Make it from model.parameters()."
        )
    kept, *twins = copy_names(gradients)
    learners = {kept: Learner(model, optimizer, BACKWARDS[kept])}
    for name in twins:  # copied together, the optimizer follows the copied parameters
        learners[name] = Learner(*copy.deepcopy((model, optimizer)), BACKWARDS[name])
    return learners


def _loss(loss: str | Loss) -> Loss:
    if isinstance(loss, str) and loss in LOSSES:
        return LOSSES[loss]
    if isinstance(loss, nn.MSELoss) and loss.reduction == "mean":
        return LOSSES["mse"]
    if isinstance(loss, str) or not hasattr(loss, "value"):
        raise InputError(
            f"loss is {loss!r}. It must be one of {list(LOSSES)}, or an object with the methods "
            f"value(error) and slope(error).{did_you_mean(str(loss), LOSSES)}"
        )
    return loss


def _length(loader: Iterable[Batch]) -> int:
    try:
        return len(loader) if isinstance(loader, Sized) else 0
    except TypeError:  # a DataLoader over a dataset of unknown length
        return 0


def _placed(loader: Iterable[Batch], model: nn.Module) -> Iterator[Batch]:
    """Batches on the model's device and in its dtype. Indices for an embedding stay whole."""
    like = next(model.parameters())
    takes_indices = any(isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in model.modules())
    for batch in loader:
        if isinstance(batch, Tensor | dict) or len(batch) not in (2, 3):
            raise InputError("Each batch must be (x, y) or (x, y, row_weight).")
        x, *rest = map(torch.as_tensor, batch)
        if isinstance(model, nn.Linear) and x.ndim > 2:  # each position is a row of its own
            y, *weight = rest
            x = x.flatten(0, -2)
            rest = [y.reshape(len(x), -1), *(w.repeat_interleave(len(x) // len(w)) for w in weight)]
        x_dtype = x.dtype if takes_indices and not x.is_floating_point() else like.dtype
        moving = like.is_cuda  # only a copy towards CUDA is safe to leave unfinished
        yield (
            x.to(like.device, x_dtype, non_blocking=moving),
            *(t.to(like.device, like.dtype, non_blocking=moving) for t in rest),
        )
