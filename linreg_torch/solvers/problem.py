"""What is to be fitted."""

from dataclasses import dataclass
from functools import cached_property

from linreg_torch.data.rows import Rows
from linreg_torch.solvers.least_squares import Optimum, solve
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.summary import Summary


@dataclass(frozen=True)
class Problem:
    train: Rows
    names: list[str]  # of the columns of x
    intercept: bool = True
    loss: str = "mse"
    validation: Rows | None = None

    @cached_property
    def optimum(self) -> Optimum:
        """Solved on first use: descent with every setting given has no need of it."""
        return solve(self.train, self.intercept)

    @property
    def is_solved(self) -> bool:
        return "optimum" in vars(self)

    @cached_property
    def validation_summary(self) -> Summary | None:
        summary = Summary.of(self.validation) if self.validation else None
        return summary if summary and summary.weight > 0 else None

    def measure(self, line: Line) -> tuple[float, float | None, float]:
        """The training loss, validation loss and optimum gap, each over all its rows."""
        loss, gap = self.optimum.measure(line)
        validation = self.validation_summary
        return loss, validation.mse(*line) if validation else None, gap
