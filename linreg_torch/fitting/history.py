"""What training leaves behind: curves with one value for each epoch, and a line."""

from dataclasses import dataclass, field

from linreg_torch.solvers.line import Line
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


@dataclass(frozen=True)
class Outcome:
    line: Line | None  # None after divergence
    history: History
    finding: Finding | None  # why the optimum was not reached
