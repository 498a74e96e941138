"""What training leaves behind: curves with one value for each epoch, and a model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.plan import CommonPlan
from linreg_torch.stats.baseline import Verdict
from linreg_torch.stats.findings import Finding


@dataclass
class Curves:
    train_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    optimum_gap: list[float] = field(default_factory=list)

    def add(self, train: float, validation: float | None, gap: float | None = None) -> None:
        self.train_loss.append(train)
        self.validation_loss += [] if validation is None else [validation]
        self.optimum_gap += [] if gap is None else [gap]


@dataclass(repr=False)
class History(Curves):
    """The curves of the copy that is kept. `history["autograd"]` gives those of a named copy."""

    lr: list[float] = field(default_factory=list)  # at the epoch's first step
    gradient_difference: list[float] = field(default_factory=list)
    replay: list[list[float]] = field(default_factory=list)  # step, slope, intercept and loss
    diverged: bool = False
    copies: dict[str, Curves] = field(default_factory=dict)

    @classmethod
    def of(cls, names: list[str]) -> "History":
        history = cls()
        kept = Curves(history.train_loss, history.validation_loss, history.optimum_gap)
        history.copies = {names[0]: kept} | {name: Curves() for name in names[1:]}
        return history

    def __getitem__(self, name: str) -> Curves:
        return self.copies[name]

    @property
    def epochs(self) -> int:
        return len(self.train_loss)

    @property
    def max_gradient_difference(self) -> float | None:
        # An overflowed gradient compares as NaN, which says nothing about the formulas.
        return max((d for d in self.gradient_difference if d == d), default=None)

    def __repr__(self) -> str:
        last = f", train_loss={self.train_loss[-1]:.6g}" if self.train_loss else ""
        return f"History(epochs={self.epochs}{last}, copies={list(self.copies)})"


OnEpoch = Callable[[History], None]


class Checkpoints(Protocol):
    saved: dict[str, np.ndarray]  # the state to go on from; empty at the start

    @property
    def is_due(self) -> bool: ...

    def save(self, state: dict[str, np.ndarray]) -> None: ...


@dataclass(frozen=True)
class Outcome:
    model: Line | Net | None  # None after divergence
    history: History
    shortfall: Finding | None = None  # why training diverged or stopped short
    wrong_gradient: Finding | None = None
    verdict: Verdict | None = None  # a net against the line

    @property
    def findings(self) -> list[Finding]:
        return [finding for finding in (self.wrong_gradient, self.shortfall) if finding]

    def facts(self, plan: CommonPlan, device: str) -> dict[str, Any]:
        """What every descent reports. A line's own figures stand as None."""
        return {
            "solver": "descent",
            "epochs": self.history.epochs,
            "converged": self.shortfall is None,
            "lr": plan.lr,
            "lr_limit": None,
            "optimum_gap": None,
            "max_gradient_difference": self.history.max_gradient_difference,
            "device": device,
            "safe_lr_estimate": None,
            "optimizer": plan.optimizer,
            "schedule": plan.schedule,
            "scaling": plan.coordinates.scaling,
            "batch_size": plan.batch_size,
            "init": plan.init,
            "tolerance": plan.tolerance,
            "compiled": False,
        }
