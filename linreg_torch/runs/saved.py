"""A trained model that takes raw rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from linreg_torch.data.encoding import Columns, Encoder, take
from linreg_torch.data.features import Flag
from linreg_torch.data.rows import INTERCEPT, block_slices
from linreg_torch.data.selection import row_weights
from linreg_torch.reading.options import Precedent, ReadOptions, Request
from linreg_torch.reading.reader import read_new_rows
from linreg_torch.reading.table import Table
from linreg_torch.report.account import Account, SummaryText
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.optimum import Optimum
from linreg_torch.solvers.threads import by_rows
from linreg_torch.stats.covariance import no_intervals
from linreg_torch.stats.findings import Finding
from linreg_torch.stats.inference import LEVEL, Inference
from linreg_torch.stats.words import Words
from linreg_torch.wording import printable

if TYPE_CHECKING:
    from torch import Tensor

    from linreg_torch.model import LinearRegression
    from linreg_torch.network import MLP

DEPENDENCY_SLACK = 1e-6  # of the size of the terms in a relation


class Dependencies(NamedTuple):
    """On every training row, `x[~independent] = x[independent] @ factors + constants`."""

    independent: np.ndarray  # (d,)
    factors: np.ndarray  # (rank, redundant)
    constants: np.ndarray
    tolerances: np.ndarray

    @classmethod
    def of(cls, optimum: Optimum) -> "Dependencies":
        kept, factors, centre = optimum.independent, optimum.relations, optimum.x_centre
        size = np.hypot(centre, optimum.x_spread)
        tolerances = DEPENDENCY_SLACK * (size[~kept] + size[kept] @ np.abs(factors))
        return cls(kept, factors, centre[~kept] - centre[kept] @ factors, tolerances)

    @classmethod
    def none(cls, width: int) -> "Dependencies":
        return cls(np.ones(width, bool), np.zeros((width, 0)), np.zeros(0), np.zeros(0))

    def broken_by(self, x: np.ndarray) -> np.ndarray:
        if self.independent.all():
            return np.zeros(len(x), bool)
        expected = x[:, self.independent] @ self.factors + self.constants
        return (np.abs(x[:, ~self.independent] - expected) > self.tolerances).any(axis=1)


class Predictions(NamedTuple):
    values: np.ndarray
    bounds: np.ndarray  # (2, n), or (2, 0) if none were asked for
    notes: list[str]


@dataclass(frozen=True, repr=False, eq=False)
class SavedModel:
    target: str
    log_target: bool
    encoder: Encoder
    predictor: Line | Net  # of the encoded terms, whose powers and products may be centred
    stated: np.ndarray | None  # a line's coefficients of the plain terms, and then its intercept
    has_intercept: bool
    dependencies: Dependencies
    reading: ReadOptions  # the spellings that were declared for the training file
    precedent: Precedent
    quantile: float | None = None  # that it predicts, if not the mean
    inference: Inference | None = None
    no_inference: str | None = "this model was saved without them. Train it again"
    findings: list[Finding] | None = None  # of its run, and unknown before format 5

    @property
    def intercept(self) -> float | None:
        return None if self.stated is None else float(self.stated[-1])

    @property
    def coefficients(self) -> dict[str, float | None] | None:
        """By term, in the data's own units: None if earlier terms determine it. A net has none."""
        if self.stated is None:
            return None
        values, known = self.stated.tolist(), self.dependencies.independent
        return {term: values[i] if known[i] else None for i, term in enumerate(self.encoder.terms)}

    @property
    def values(self) -> dict[str, float | None]:
        """The intercept, if there is one, and then the coefficients."""
        first = {INTERCEPT: self.intercept} if self.has_intercept else {}
        return first | (self.coefficients or {})

    @cached_property
    def words(self) -> Words | None:
        if not isinstance(line := self.predictor, Line):
            return None
        return Words(self.target, self.log_target, self.encoder, line, self.values, self.quantile)

    def account(self, level: float = LEVEL, robust: bool = False) -> Account:
        return Account(self.words, self.inference, self.no_inference, self.findings, level, robust)

    def summary(self, level: float = LEVEL, robust: bool = False) -> SummaryText:
        """The coefficients with their errors and in words, and what the checks found."""
        return SummaryText.of(self.account(level, robust), with_estimates=True)

    @cached_property
    def module(self) -> "LinearRegression | MLP":
        """The float64 torch module, which takes `encode(table)`. A logged target stays logged."""
        return self.predictor.module(self.has_intercept)

    def tables(
        self, given: Any, reading: ReadOptions | None = None, source: str = "the table"
    ) -> Iterator[Table]:
        """Open new rows in the light of how the training file was written. Many come in pieces."""
        wanted = [feature.name for feature in self.encoder.features]
        return read_new_rows(
            given, Request(reading or self.reading, wanted, self.precedent), source
        )

    def encode(self, table: Any) -> "Tensor":
        import torch

        parts = [self.encoder.encode(self.encoder.read(each)) for each in self.tables(table)]
        return torch.from_numpy(np.concatenate(parts)).contiguous()

    def predict(self, table: Any) -> np.ndarray:
        """One prediction for each row of a DataFrame, a dict of columns, row dicts or files."""
        return np.concatenate([self._predicted(each) for each in self.tables(table)])

    def predict_terms(self, x: np.ndarray) -> np.ndarray:
        """From encoded rows to the target's own units."""
        return self._unlogged(self.predictor.predict(x)[:, 0])

    def interval(self, table: Any, kind: str = "prediction", level: float = LEVEL) -> np.ndarray:
        """(2, n): lower and upper bounds on each row's target, or with `confidence` on its mean."""
        return np.hstack([self.predict_fully(t, kind, level).bounds for t in self.tables(table)])

    def bounds(
        self, x: np.ndarray, kind: str, level: float = LEVEL, weight: np.ndarray | float = 1.0
    ) -> np.ndarray:
        if self.inference is None:
            raise no_intervals(self.no_inference)
        return self._unlogged(self.inference.bounds_at(x, kind, level, weight))

    def notes(self, table: Any) -> list[str]:
        """For each row, why its prediction deserves less trust. Empty if there is no reason."""
        return [note for each in self.tables(table) for note in self.predict_fully(each).notes]

    def predict_fully(
        self, table: Table, interval: str | None = None, level: float = LEVEL
    ) -> Predictions:
        """`predict`, `interval` and `notes` from one pass over the rows."""
        parts, bounds, notes = [np.empty(0)], [np.empty((2, 0))], list[str]()
        weights = self._weights(table) if interval == "prediction" else np.ones(len(table))
        for columns, x in self._blocks(table):
            parts.append(self.predict_terms(x))
            if interval is not None:
                bounds.append(self.bounds(x, interval, level, weights[len(notes) :][: len(x)]))
            texts = np.full(len(x), "", dtype=object)
            for flag in self.flags(columns, x):
                if flag.rows.any():
                    texts[flag.rows] += printable(flag.text) + "; "
            notes += [text[:-2] for text in texts]
        return Predictions(np.concatenate(parts), np.hstack(bounds), notes)

    def flags(self, columns: Columns, x: np.ndarray) -> Iterator[Flag]:
        yield from self.encoder.flags(columns)
        text = "breaks a dependency between columns that held in training"
        yield Flag("dependency", text, self.dependencies.broken_by(x))

    def __repr__(self) -> str:
        features = [feature.name for feature in self.encoder.features]
        return f"SavedModel(target={self.target!r}, features={features})"

    def _unlogged(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # far outside the training range, which is flagged
            return np.exp(values) if self.log_target else values

    def _weights(self, table: Table) -> np.ndarray:
        """Of new rows, where 1 is the training mean. A row that gives none has that."""
        column, mean = (self.inference and self.inference.weighting) or ("", 1.0)
        if name := column and table.find(column):
            return np.nan_to_num(row_weights(table, name).parts[0][:] / mean, nan=1.0)
        return np.ones(len(table))

    def _predicted(self, table: Table) -> np.ndarray:
        columns, width = self.encoder.read(table), len(self.encoder.terms)
        return by_rows(
            lambda span: self.predict_terms(self._terms(take(columns, span))), len(table), width
        )

    def _terms(self, columns: Columns) -> np.ndarray:
        return np.ascontiguousarray(self.encoder.encode(columns))

    def _blocks(self, table: Table) -> Iterator[tuple[Columns, np.ndarray]]:
        columns = self.encoder.read(table)
        for span in block_slices(len(table), len(self.dependencies.independent)):
            block = take(columns, span)
            yield block, self._terms(block)
