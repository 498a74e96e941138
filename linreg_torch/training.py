"""The loop that trains everything from a line to a language model: zero, backward, step."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor, nn, optim

from linreg_torch.gradients import Backward
from linreg_torch.losses import Loss

Batch = Sequence[Tensor]  # (x, y) or (x, y, row_weight)


@dataclass
class Learner:
    """One copy of the model, with its own optimizer and its way of finding the gradient."""

    model: nn.Module
    optimizer: optim.Optimizer
    backward: Backward

    @property
    def lr(self) -> float:
        return float(self.optimizer.param_groups[0]["lr"])

    def step(self, loss: Loss, batch: Batch) -> Tensor:
        self.model.zero_grad()  # autograd adds to .grad, so clear the last batch's
        value = self.backward(self.model, loss, *batch)
        self.optimizer.step()  # for plain SGD: weight -= lr * weight.grad
        return value


def train_epoch(
    learners: Sequence[Learner], loader: Iterable[Batch], loss: Loss
) -> Iterator[tuple[Batch, list[Tensor]]]:
    """One pass over the data, in which every learner takes a step on every batch.

    It yields after each step, so logging and schedules happen around the loop, not in it. The
    losses stay tensors, because `.item()` would make the CPU wait for the GPU.
    """
    for batch in loader:
        yield batch, [learner.step(loss, batch) for learner in learners]


def make_optimizer(
    name: str, model: nn.Module, lr: float, momentum: float, weight_decay: float
) -> optim.Optimizer:
    # `fused` and `foreach` pick the quickest of torch's equivalent implementations.
    if name == "adam":
        return optim.Adam(model.parameters(), lr, fused=True)
    if name == "adamw":
        # The bias sets the level of the predictions, so it is never pulled towards zero.
        groups = [
            {"params": [p], "weight_decay": weight_decay if p.ndim > 1 else 0.0}
            for p in model.parameters()
        ]
        return optim.AdamW(groups, lr, fused=True)
    return optim.SGD(model.parameters(), lr, momentum=momentum, foreach=False)
