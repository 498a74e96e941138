"""A fitted model with all that the checks look at, and the overrides that they may suggest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from linreg_torch.data.basis import Basis
from linreg_torch.data.encoding import Encoder
from linreg_torch.data.features import Feature, NumberFeature
from linreg_torch.data.options import DataOptions, TermOptions
from linreg_torch.reading.names import name_key
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.findings import MOST_LINES, Finding
from linreg_torch.stats.inference import Totals
from linreg_torch.stats.survey import Survey
from linreg_torch.wording import list_override, listing, yaml_override

SIGNIFICANCE = 0.01  # of each check, shared among all that it tries
FEWEST_DF = 5


@dataclass(frozen=True, eq=False)
class Case:
    problem: Problem
    cost: Cost
    model: Line | Net
    survey: Survey
    encoder: Encoder
    target: str
    totals: Totals | None  # of least squares on the same terms, if that was solved
    lines: np.ndarray  # where each surveyed row stands in the source
    is_filled: np.ndarray | None = None  # whether each has an imputed cell, if any has
    row_word: str = "row"  # or line, in a text file
    log_target: bool = False
    has_logarithm: Callable[[str], bool] = lambda column: False  # in every row, held out or not
    has_fixed_epochs: bool = False
    holds_out_the_end: bool = False
    tuned_loss: float | None = None  # cross-validation's, if that chose the penalty
    data: DataOptions = field(default_factory=DataOptions)
    terms: TermOptions = field(default_factory=TermOptions)

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.encoder)

    @property
    def places(self) -> list[range]:
        return self.basis.places

    def columns_of(self, terms: Sequence[int] | np.ndarray) -> list[str]:
        """The table's columns that these terms are made from."""
        used = (i for term in terms for i, _, _ in self.basis.recipes[term])
        return [self.encoder.features[i].name for i in dict.fromkeys(used)]

    @cached_property
    def share_left(self) -> float:
        """Of the target's variance about its mean."""
        y, fitted, weight = self.survey.y, self.survey.fitted, self.survey.mass
        return weight @ (y - fitted) ** 2 / (weight @ (y - np.average(y, weights=weight)) ** 2)

    @cached_property
    def size(self) -> float:
        """How many free numbers the model has in effect."""
        cost, problem = self.cost, self.problem
        if isinstance(self.model, Net):
            return sum(weight.size + bias.size for weight, bias in self.model.layers)
        size = float(np.count_nonzero(self.model.coefficients))
        if cost.l2 and not cost.is_robust and 10 * size > self.survey.count:
            squares = problem.axes.spreads**2
            size = min(size, np.sum(squares / (squares + cost.l2)))
        return min(size + problem.intercept, self.totals.size if self.totals else np.inf)

    def is_rounding(self, residual: np.ndarray) -> bool:
        return bool(np.abs(residual).mean() <= self._rounding)

    @cached_property
    def _rounding(self) -> float:
        """Residuals this small hold no pattern but rounding's."""
        survey = self.survey
        size = (
            np.average(np.abs(survey.y), weights=survey.stands_for) + self.log_target
        )  # a log keeps its value's relative error
        if isinstance(self.model, Line):
            size += np.abs(survey.sampled_x[:100]).mean(axis=0) @ np.abs(self.model.coefficients[0])
        return size * self.problem.train.precision.max()

    def where(self, rows: np.ndarray) -> str:
        noun = self.row_word + "s" * (len(rows) > 1)
        origin = " (counting from 1)" * (self.row_word == "row")
        lines, count = [str(line) for line in self.lines[rows]], self.survey.stands_for[rows].sum()
        if count > len(rows):
            return f"{noun} {listing(lines[:6])}{origin} and others, about {count:,.0f} in all,"
        return f"{noun} {listing(lines, 6)}{origin}"

    def influential(
        self, rows: np.ndarray, columns: list[str], message: str, fix: str | None
    ) -> Finding:
        lines = self.lines[rows[:MOST_LINES]].tolist()
        return Finding("influential_points", columns, message, fix, lines)

    @cached_property
    def can_log_target(self) -> bool:
        return not self.log_target and self.has_logarithm(self.target)

    def can_log(self, feature: Feature) -> bool:
        return (
            isinstance(feature, NumberFeature)
            and not feature.log
            and self.has_logarithm(feature.name)
        )

    def can_drop(self, feature: int) -> bool:
        """Another setting that names the column would refuse to go without it."""
        name = self.encoder.features[feature].name
        is_paired = self.terms.interactions is not True and feature in np.ravel(self.encoder.pairs)
        return not (is_paired or name_key(name) in map(name_key, self.terms.log))

    def dropping(self, column: str) -> str:
        return list_override("data.drop", self.data.drop, column)

    def categorising(self, column: str) -> str:
        return list_override("data.categorical", self.data.categorical, column)

    def dropping_rows(self, rows: np.ndarray) -> str:
        return list_override("data.drop_lines", self.data.drop_lines, *sorted(self.lines[rows]))

    def logging(self, *columns: str) -> str:
        return list_override("terms.log", self.terms.log, *columns)

    def pairing(self, pairs: list[tuple[int, int]]) -> str:
        features = self.encoder.features
        named = [[features[i].name for i in pair] for pair in self.encoder.pairs + pairs]
        if any(set(name) & set(":,()[]'\"") for pair in named for name in pair):
            return yaml_override("terms.interactions", named)
        return list_override("terms.interactions", (), *map(":".join, named))
