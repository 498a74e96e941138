"""Train any `nn.Module` on any `DataLoader`, with the same loop and the same logs."""

import copy
import os
import warnings
from collections.abc import Iterable, Iterator, Sized
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer, lr_scheduler

from linreg_torch.checking.loading import Function
from linreg_torch.checking.own_gradient import OwnGradient
from linreg_torch.data.loader import gathering
from linreg_torch.errors import InputError, TrainingWarning, require_count
from linreg_torch.fitting.board import Board
from linreg_torch.fitting.history import History
from linreg_torch.fitting.loops import whole_batches
from linreg_torch.fitting.module_epochs import Recorder, RowMean, recorded_epoch
from linreg_torch.fitting.module_log import ModuleLog
from linreg_torch.fitting.stopping import blew_up
from linreg_torch.gradients import Backward, autograd_backward, manual_backward
from linreg_torch.losses import LOSSES, Loss, as_columns, mean_loss
from linreg_torch.model import LinearRegression
from linreg_torch.network import MLP, backpropagate
from linreg_torch.stats.findings import gradients_disagree
from linreg_torch.training import Batch, Learner, train_epoch
from linreg_torch.wording import did_you_mean

PER_BATCH_SCHEDULERS = (lr_scheduler.OneCycleLR, lr_scheduler.CyclicLR)


def train_module(
    model: nn.Module,
    loader: Iterable[Batch],
    optimizer: Optimizer,
    *,
    epochs: int,
    loss: str | Loss = "mse",
    gradients: str = "auto",
    gradient_fn: Function | str | None = None,
    validation: Iterable[Batch] | None = None,
    scheduler: lr_scheduler.LRScheduler | None = None,
    log_dir: str | os.PathLike[str] | None = None,
) -> History:
    """Train `model` in place on batches of `(x, y)` or `(x, y, row_weight)`.

    `gradients` is `manual`, `autograd`, `both` (a hidden twin trains by autograd on the same
    batches) or `auto`: both for a linear model or an `MLP`, and autograd for any other.
    `gradient_fn(x, y, w, b)` replaces the hand-written gradient of a linear model. If the loss
    blows up, training stops with a `TrainingWarning` and `history.diverged` set.
    """
    require_count("epochs", epochs)
    chosen_loss = _loss(loss)
    backwards = _backwards(model, chosen_loss, gradients, gradient_fn)
    learners, by_hand = _learners(model, optimizer, backwards), backwards.get("manual")
    history = History.of(list(learners))
    held_out = None if validation is None else partial(_placed, gathering(validation), model)
    if isinstance(by_hand, OwnGradient) and not by_hand.check.ok:
        warnings.warn(by_hand.complaint, TrainingWarning, stacklevel=2)
    with Board(Path(log_dir), list(learners)) if log_dir else nullcontext() as board:
        models = {name: learner.model for name, learner in learners.items()}
        log = ModuleLog(board, models, epochs * _length(loader) or None) if board else None
        recorder = Recorder(models, chosen_loss, held_out, history, log)
        _run_epochs(list(learners.values()), gathering(loader), scheduler, recorder, epochs)
    if gradient_fn is None and (finding := gradients_disagree(history.max_gradient_difference)):
        warnings.warn(str(finding), TrainingWarning, stacklevel=2)
    if history.diverged:
        warnings.warn(
            f"Training diverged in epoch {history.epochs}: the loss is "
            f"{history.train_loss[-1]:.3g} at lr={history.lr[-1]:g}. Lower the rate, "
            "standardise x, and check the data for NaN.",
            TrainingWarning,
            stacklevel=2,
        )
    return history


def _run_epochs(
    learners: list[Learner],
    loader: Iterable[Batch],
    scheduler: lr_scheduler.LRScheduler | None,
    recorder: Recorder,
    epochs: int,
) -> None:
    history, schedule = recorder.history, _Schedule(scheduler, learners)
    first, untrained = list[Tensor](), RowMean()

    def after_step(batch: Batch, loss: Tensor) -> None:
        if not history.epochs:  # one batch may be an easy one, so predicting 0 is a yardstick too
            first[:] = first or [loss]
            untrained.add(
                mean_loss(recorder.loss, -as_columns(batch[1]), *batch[2:]), len(batch[1])
            )
        schedule.after_step()

    while history.epochs < epochs and not history.diverged:
        steps = train_epoch(learners, _placed(loader, learners[0].model), recorder.loss)
        recorded_epoch(learners, whole_batches(steps), recorder, after_step)
        schedule.after_epoch(history)
        start_loss = max(first[0].item(), float(untrained.total / untrained.rows))
        history.diverged = blew_up(history.train_loss[-1], start_loss, history.epochs == epochs)


@dataclass
class _Schedule:
    """Steps the user's scheduler, and hands what it sets on to the twin."""

    scheduler: lr_scheduler.LRScheduler | None
    learners: list[Learner]

    def after_step(self) -> None:
        if isinstance(self.scheduler, PER_BATCH_SCHEDULERS):
            self._step()

    def after_epoch(self, history: History) -> None:
        if isinstance(self.scheduler, lr_scheduler.ReduceLROnPlateau):
            self._step((history.validation_loss or history.train_loss)[-1])
        elif not isinstance(self.scheduler, PER_BATCH_SCHEDULERS):
            self._step()

    def _step(self, *metric: Any) -> None:
        if self.scheduler is None:
            return
        self.scheduler.step(*metric)
        kept, *twins = (learner.optimizer.param_groups for learner in self.learners)
        for twin in twins:
            for theirs, ours in zip(twin, kept, strict=True):
                theirs.update({key: value for key, value in ours.items() if key != "params"})


def _backwards(
    model: nn.Module, loss: Loss, gradients: str, gradient_fn: Function | str | None
) -> dict[str, Backward]:
    """How each copy finds its gradient."""
    if gradients not in ("auto", "both", "manual", "autograd"):
        raise InputError(f"gradients is {gradients!r}. It must be auto, both, manual or autograd.")
    by_hand = _by_hand(model)
    if gradient_fn is not None:
        if by_hand is not manual_backward or loss != LOSSES["mse"] or gradients == "autograd":
            raise InputError(
                "gradient_fn stands in for the hand-written gradient of a line's MSE. It needs a "
                "LinearRegression or nn.Linear, loss='mse', and gradients other than 'autograd'."
            )
        by_hand = OwnGradient(gradient_fn, model)
    if gradients == "autograd" or (
        gradients == "auto" and not (by_hand and hasattr(loss, "slope"))
    ):
        return {"autograd": autograd_backward}
    if not hasattr(loss, "slope"):
        raise InputError("The hand-written gradient needs the loss to have slope(error).")
    if by_hand is None:
        raise InputError(
            f"The hand-written gradient covers LinearRegression, nn.Linear and MLP, not "
            f"{type(model).__name__}. Use gradients='autograd'."
        )
    return {"manual": by_hand} | ({} if gradients == "manual" else {"autograd": autograd_backward})


def _by_hand(model: nn.Module) -> Backward | None:
    # A subclass with a forward or parameters of its own is another function.
    if type(model) is MLP and all(_by_hand(layer) is manual_backward for layer in model.layers):
        return backpropagate
    is_plain = {name for name, _ in model.named_parameters()} <= {"weight", "bias"}
    is_line = type(model).forward in (LinearRegression.forward, nn.Linear.forward)
    return manual_backward if is_line and is_plain else None


def _learners(
    model: nn.Module, optimizer: Optimizer, backwards: dict[str, Backward]
) -> dict[str, Learner]:
    if isinstance(optimizer, torch.optim.LBFGS):
        raise InputError("LBFGS needs a loop of its own. Use an optimizer such as SGD or Adam.")
    updated = {id(p) for group in optimizer.param_groups for p in group["params"]}
    if updated.isdisjoint(map(id, model.parameters())):
        raise InputError(
            "The optimizer holds none of this model's parameters. Make it from model.parameters()."
        )
    kept, *twins = backwards
    learners = {kept: Learner(model, optimizer, backwards[kept])}
    for name in twins:  # copied together, the optimizer follows the copied parameters
        learners[name] = Learner(*copy.deepcopy((model, optimizer)), backwards[name])
    return learners


def _loss(loss: str | Loss) -> Loss:
    if isinstance(loss, str) and loss in LOSSES:
        return LOSSES[loss]
    if isinstance(loss, nn.MSELoss | nn.L1Loss) and loss.reduction == "mean":
        return LOSSES["mse" if isinstance(loss, nn.MSELoss) else "mae"]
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
