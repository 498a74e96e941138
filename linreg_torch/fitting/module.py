"""Train any `nn.Module` on any `DataLoader`, with the same loop and the same logs."""

import copy
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sized
from contextlib import nullcontext
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer, lr_scheduler

from linreg_torch.errors import InputError, TrainingWarning, did_you_mean
from linreg_torch.fitting.board import Board, is_logged
from linreg_torch.fitting.history import History
from linreg_torch.fitting.stopping import EXPLODED
from linreg_torch.gradients import BACKWARDS, flat_gradient, gradient_difference
from linreg_torch.losses import LOSSES, Loss, error_of, mean_loss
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
    learners = _learners(model, optimizer, gradients)
    history = History.of(list(learners))
    total_steps = epochs * _length(loader) or None
    with Board(Path(log_dir), list(learners)) if log_dir else nullcontext() as board:
        training = _Training(learners, _loss(loss), scheduler, history, board, total_steps)
        for _ in range(epochs):
            training.epoch(loader, validation)
            if history.diverged:
                warnings.warn(
                    f"Training diverged in epoch {history.epochs}: the loss is "
                    f"{history.train_loss[-1]:.3g} at lr={history.lr[-1]:g}. Lower the rate, "
                    "standardise x, and check the data for NaN.",
                    TrainingWarning,
                    stacklevel=2,
                )
                break
    return history


class _Training:
    def __init__(
        self,
        learners: dict[str, Learner],
        loss: Loss,
        scheduler: lr_scheduler.LRScheduler | None,
        history: History,
        board: Board | None,
        total_steps: int | None,
    ) -> None:
        self.learners, self.loss, self.scheduler = learners, loss, scheduler
        self.history, self.board, self.total_steps = history, board, total_steps
        self.kept, *self.twins = learners.values()
        self.steps, self.first_loss = 0, math.nan

    @property
    def lr(self) -> float:
        return float(self.kept.optimizer.param_groups[0]["lr"])

    def epoch(self, loader: Iterable[Batch], validation: Iterable[Batch] | None) -> None:
        history = self.history
        history.lr.append(self.lr)
        train_losses, last_batch = self._steps(loader)
        difference = None
        if self.twins:
            difference = gradient_difference(self.kept.model, self.loss, *last_batch).item()  # type: ignore[arg-type]
            history.gradient_difference.append(difference)
        for (name, learner), train in zip(self.learners.items(), train_losses, strict=True):
            held_out = None if validation is None else self._evaluate(learner.model, validation)
            history[name].add(train, held_out)
            if self.board:
                values = {"loss/train": train, "loss/validation": held_out}
                self.board.scalars(
                    name, self.steps, values | {"optimizer/gradient_difference": difference}
                )
                weights = torch.cat([p.detach().flatten() for p in learner.model.parameters()])
                self.board.histogram(
                    name, self.steps, "weights/all", weights.cpu().double().numpy()
                )
                self.board.flush()
        history.diverged = not train_losses[0] <= EXPLODED * self.first_loss

        if isinstance(self.scheduler, lr_scheduler.ReduceLROnPlateau):
            self._reschedule((history.validation_loss or history.train_loss)[-1])
        elif not isinstance(self.scheduler, PER_BATCH_SCHEDULERS):
            self._reschedule()

    @torch.enable_grad()
    def _steps(self, loader: Iterable[Batch]) -> tuple[list[float], Batch]:
        """Each copy's mean loss over one epoch, and the last batch."""
        learners = list(self.learners.values())
        for learner in learners:
            learner.model.train()
        totals: Tensor | float = 0.0
        rows, first, points = 0, None, []
        for batch, values in train_epoch(learners, _placed(loader, self.kept.model), self.loss):
            losses = torch.stack(values)
            totals, rows = totals + losses * len(batch[1]), rows + len(batch[1])
            first, self.steps = losses if first is None else first, self.steps + 1
            if self.board and is_logged(self.steps, self.total_steps):
                norms = torch.stack([flat_gradient(each.model).norm() for each in learners])
                points.append((self.steps, self.lr, losses, norms))
            if isinstance(self.scheduler, PER_BATCH_SCHEDULERS):
                self._reschedule()
        if first is None or not isinstance(totals, Tensor):
            raise InputError(
                f"The loader gave no batches in epoch {self.history.epochs + 1}. Pass a DataLoader "
                "or a list with at least one batch; a generator runs dry after one epoch."
            )
        if not self.history.epochs:
            self.first_loss = first[0].item() or math.inf
        for step, lr, losses, norms in points:
            for name, value, norm in zip(
                self.learners, losses.tolist(), norms.tolist(), strict=True
            ):
                scalars = {
                    "loss/batch": value,
                    "optimizer/learning_rate": lr,
                    "optimizer/gradient_norm": norm,
                }
                self.board.scalars(name, step, scalars)  # type: ignore[union-attr]
        return (totals / rows).tolist(), batch

    @torch.no_grad()
    def _evaluate(self, model: nn.Module, loader: Iterable[Batch]) -> float:
        model.eval()
        total, rows = 0.0, 0
        for x, y, *weight in _placed(loader, model):
            total += mean_loss(self.loss, error_of(model(x), y), *weight) * len(y)  # type: ignore[assignment]
            rows += len(y)
        model.train()
        if not rows:
            raise InputError("The validation loader gave no batches. Pass a DataLoader or a list.")
        return float(total / rows)

    def _reschedule(self, *metric: float) -> None:
        if self.scheduler is None:
            return
        self.scheduler.step(*metric)  # type: ignore[arg-type]
        for twin in self.twins:
            groups = zip(twin.optimizer.param_groups, self.kept.optimizer.param_groups, strict=True)
            for theirs, ours in groups:
                theirs.update({key: value for key, value in ours.items() if key != "params"})


def _learners(model: nn.Module, optimizer: Optimizer, gradients: str) -> dict[str, Learner]:
    # A subclass with a forward of its own is another function, with another gradient.
    is_line = type(model).forward in (LinearRegression.forward, nn.Linear.forward) and all(
        name in ("weight", "bias") for name, _ in model.named_parameters()
    )
    if gradients not in ("auto", "both", *BACKWARDS):
        raise InputError(f"gradients is {gradients!r}. It must be auto, both, manual or autograd.")
    if gradients == "auto":
        gradients = "both" if is_line else "autograd"
    if gradients != "autograd" and not is_line:
        raise InputError(
            f"The hand-written gradient covers LinearRegression and nn.Linear, not "
            f"{type(model).__name__}. Use gradients='autograd'."
        )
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
        x_dtype = x.dtype if takes_indices and not x.is_floating_point() else like.dtype
        moving = like.is_cuda  # only a copy towards CUDA is safe to leave unfinished
        yield (
            x.to(like.device, x_dtype, non_blocking=moving),
            *(t.to(like.device, like.dtype, non_blocking=moving) for t in rest),
        )
