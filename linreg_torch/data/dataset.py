"""A table made ready to fit: selected, split, and encoded one block at a time."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from linreg_torch.data.basis import Basis
from linreg_torch.data.encoding import Columns, learn_encoder, take
from linreg_torch.data.options import DataOptions, SplitOptions, TermOptions
from linreg_torch.data.rows import Block, Fold, Folds, Rows, precision_of
from linreg_torch.data.selection import Selection, select
from linreg_torch.data.sources import Source
from linreg_torch.data.split import Split
from linreg_torch.data.strips import Strip
from linreg_torch.data.terms import expanded, logged_columns
from linreg_torch.errors import InputError
from linreg_torch.passes import ahead
from linreg_torch.reading.marks import file_marks
from linreg_torch.reading.options import Precedent
from linreg_torch.reading.table import Table

Places = str | list[range]  # a part's name, or places in the shuffled order


class Dataset:
    def __init__(
        self,
        source: Source,
        data: DataOptions,
        split: SplitOptions,
        terms: TermOptions,
        seed: int,
        intercept: bool,
        centred: bool,
    ) -> None:
        table = source.table
        if not (read := table.row_count):
            raise InputError(f"{table.source} has no rows.")
        self.name, self.target, self.truth = table.source, source.target, source.truth
        self.selection = select(table, source.target, data, intercept).shared_among(source.team)
        logged = logged_columns(table, self.selection, self.target, terms.log)
        self.log_target, self.fold_count = self.target in logged, split.folds
        self.intercept, self.team = intercept, source.team
        self.precedent = _precedent(table, self.target, self.selection)
        used = self.selection.count
        self.split = Split.of(used, split.validation, split.test, seed, split.shuffle)
        self.counts = {"read": read, "dropped": read - used, **self.split.sizes}

        self.width = len(self.selection.features)
        self.weight_unit = self._mean_training_weight()
        columns, text_missing = self._weighted_training_columns(), self.selection.text_missing
        forms = self.selection.forms
        plain = learn_encoder(columns, forms, text_missing, intercept, logged, self.team)
        self.encoder = expanded(plain, table, terms, centred)
        self.basis, self.width = Basis(self.encoder), len(self.encoder.terms)
        is_single = (table.columns[name].is_single for name in self.selection.features)
        kinds = (np.float32 if single else np.float64 for single in is_single)
        self.precision = self.basis.precision([precision_of(kind) for kind in kinds])

    def has_logarithm(self, column: str) -> bool:
        values = self.selection.features.get(column, self.selection.y)
        return not (self.selection.forms[column].is_date or values.extent.low <= 0)

    def uncentred(self) -> "Dataset":
        """The same rows with plain powers and products, which are what a penalty acts on."""
        other = copy.copy(self)
        other.encoder = self.encoder.recentred(0)
        other.basis = Basis(other.encoder)
        return other

    def rows(self, part: Places, device: str | None = None) -> Rows:
        """As a solver sees them, which may be with the log of the target."""

        def blocks() -> Iterator[Block]:
            for columns, y, weight in self.columns(part):
                y = np.log(y) if self.log_target else y
                yield Block(self.encoder.encode(columns), y[:, None], weight)

        return Rows(
            *(sum(map(len, self._spans(part))), self.width, 1, blocks, self.precision),
            is_streamed=self.selection.is_streamed,
            team=self.team,
            first=cache(partial(self._first, part)),
            device=device,
        )

    def folds(self, device: str | None = None) -> Folds:
        folds = self.split.folds(self.fold_count)
        members = [Fold(*(self.rows(part, device) for part in places)) for places in folds]
        return Folds(members, is_partition=True)

    def columns(self, part: Places) -> Iterator[tuple[Columns, np.ndarray, np.ndarray | None]]:
        """This process's blocks of one part's features, target and row weights."""
        chosen = self.selection
        for y, weight, *columns in self.values(
            part, chosen.y, chosen.weight, *chosen.features.values()
        ):
            weight = None if weight is None else weight / self.weight_unit
            yield dict(zip(chosen.features, columns, strict=True)), y, weight

    def values(self, part: Places, *strips: Strip | None) -> Iterator[list[Any]]:
        """This process's blocks of some columns of one part."""
        blocks = ([s and s.at(*place) for s in strips] for place in self._members(part))
        return ahead(blocks) if self.selection.is_streamed else blocks

    def at_training_rows(self, numbers: np.ndarray, *strips: Strip) -> list[np.ndarray]:
        """Some columns at the training rows with these `numbers`, which rise. Levels are codes."""
        start, found = self._first("train"), []
        for columns in self.values("train", *(replace(strip, levels=None) for strip in strips)):
            low, high = np.searchsorted(numbers, [start, start + len(columns[0])])
            found.append([values[numbers[low:high] - start] for values in columns])
            start += len(columns[0])
        return [np.concatenate(parts) for parts in zip(*self.team.joined(found), strict=True)]

    def _spans(self, part: Places) -> list[range]:
        return [self.split.places(part)] if isinstance(part, str) else part

    def _members(self, part: Places) -> Iterator[tuple[int, slice, np.ndarray | slice]]:
        """A piece, a span of it, and those of its rows that belong to `part`, if any do."""
        for piece, span, first in self.selection.blocks(self.width):
            every = slice(first, first + span.stop - span.start)
            if isinstance(rows := self.split.placed_in(every, self._spans(part)), slice):
                yield piece, span, slice(None)
            elif len(rows):
                yield piece, span, rows - first

    def _first(self, part: Places) -> int:
        """How many of a part's rows the processes before this one hold."""
        if self.team.size == 1:
            return 0
        own = sum(len(y) for (y,) in self.values(part, self.selection.y))
        return sum(self.team.gather(own)[: self.team.rank])

    def _mean_training_weight(self) -> float:
        if self.selection.weight is None:
            return 1.0
        own = sum(weight.sum() for (weight,) in self.values("train", self.selection.weight))
        if not (total := self.team.total(own)):
            raise InputError("Every training row has a weight of 0. Use another seed or split.")
        return total / self.split.sizes["train"]

    def _weighted_training_columns(self) -> Iterator[tuple[Columns, np.ndarray]]:
        for columns, y, weight in self.columns("train"):
            if weight is None:
                yield columns, np.ones(len(y))
            else:
                yield take(columns, weight > 0), weight[weight > 0]


def _precedent(table: Table, target: str, selection: Selection) -> Precedent:
    marks = {form.decimal for form in selection.forms.values() if form.decimal}
    encoding, names = table.request.options.encoding, [*table.columns]
    # New rows may lack the target, but only from the end does it go without moving the others.
    widths = [len(names), len(names) - 1] if target == names[-1] else [len(names)]
    return Precedent(
        separator=table.separator,
        marks=sorted(marks or file_marks(table)),
        encoding=None if encoding == "auto" else encoding,
        unnamed_widths=[] if table.has_header else widths,
        target=selection.forms[target],
    )
