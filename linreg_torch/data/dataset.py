"""A table made ready to fit: selected, split, and encoded one block at a time."""

import copy
import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from linreg_torch.data.basis import Basis
from linreg_torch.data.encoding import Columns, learn_encoder, take
from linreg_torch.data.features import NumberFeature
from linreg_torch.data.options import DataOptions, SplitOptions, TermOptions
from linreg_torch.data.rows import Block, Fold, Folds, Rows, block_slices, precision_of
from linreg_torch.data.selection import Selection, select
from linreg_torch.data.sources import Source
from linreg_torch.data.split import Split
from linreg_torch.data.terms import expanded, logged_columns
from linreg_torch.errors import InputError
from linreg_torch.reading.labels import Labels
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
        if not len(table):
            raise InputError(f"{table.source} has no rows.")
        self.name, self.target, self.truth = table.source, source.target, source.truth
        self.selection = select(table, source.target, data, intercept)
        logged = logged_columns(table, self.selection, self.target, terms.log)
        self.log_target, self.fold_count = self.target in logged, split.folds
        self.intercept = intercept
        self.precedent = _precedent(table, self.target, self.selection)
        used = len(self.selection.y)
        self.split = Split.of(used, split.validation, split.test, seed, split.shuffle)
        self.counts = {"read": len(table), "dropped": len(table) - used, **self.split.sizes}

        self.width = len(self.selection.features)
        self.weight_unit = self._mean_training_weight()
        columns, text_missing = self._weighted_training_columns(), self.selection.text_missing
        plain = learn_encoder(columns, self.selection.forms, text_missing, intercept, logged)
        self.encoder = expanded(plain, table, terms, centred)
        self.basis, self.width = Basis(self.encoder), len(self.encoder.terms)
        single = {name for name, c in table.columns.items() if c.series.dtype == pl.Float32}
        kinds = (np.float32 if name in single else np.float64 for name in self.selection.features)
        self.precision = self.basis.precision([precision_of(kind) for kind in kinds])

    @cached_property
    def fingerprint(self) -> str:
        """Of the values that are used, however their file is written and wherever it lies."""
        chosen, digest = self.selection, hashlib.sha256()
        for name, column in (chosen.features | {"": chosen.y, "(weight)": chosen.weight}).items():
            values, levels = column if isinstance(column, Labels) else (column, [])
            digest.update(json.dumps([name, levels]).encode())
            digest.update(b"" if values is None else np.ascontiguousarray(values).data)
        return digest.hexdigest()

    def has_logarithm(self, column: str) -> bool:
        values = np.asarray(self.selection.features.get(column, self.selection.y))
        return not (self.selection.forms[column].is_date or (values <= 0).any())

    def uncentred(self) -> "Dataset":
        """The same rows with plain powers and products, which are what a penalty acts on."""
        other, features = copy.copy(self), self.encoder.features
        plain = [replace(f, centre=0.0) if isinstance(f, NumberFeature) else f for f in features]
        other.encoder = replace(self.encoder, features=plain)
        other.basis = Basis(other.encoder)
        return other

    def rows(self, part: Places) -> Rows:
        """As a solver sees them, which may be with the log of the target."""

        def blocks() -> Iterator[Block]:
            for columns, y, weight in self.columns(part):
                y = np.log(y) if self.log_target else y
                yield Block(self.encoder.encode(columns), y[:, None], weight)

        return Rows(sum(map(len, self._spans(part))), self.width, 1, blocks, self.precision)

    def folds(self) -> Folds:
        folds = self.split.folds(self.fold_count)
        return Folds([Fold(*map(self.rows, places)) for places in folds], is_partition=True)

    def columns(self, part: Places) -> Iterator[tuple[Columns, np.ndarray, np.ndarray | None]]:
        """Blocks of one part's features, target and row weights."""
        chosen = self.selection
        for rows in self._members(part):
            if len(y := chosen.y[rows]):
                weight = None if chosen.weight is None else chosen.weight[rows] / self.weight_unit
                yield take(chosen.features, rows), y, weight

    def members(self, part: str) -> np.ndarray:
        """The numbers of a part's rows in the selection, without those of weight 0."""
        every, weight = np.arange(len(self.selection.y)), self.selection.weight
        rows = every[self.split.members(part, slice(0, len(every)))]
        return rows if weight is None else rows[weight[rows] > 0]

    def _spans(self, part: Places) -> list[range]:
        return [self.split.places(part)] if isinstance(part, str) else part

    def _members(self, part: Places) -> Iterator[np.ndarray | slice]:
        blocks, spans = block_slices(len(self.selection.y), self.width), self._spans(part)
        return (self.split.placed_in(block, spans) for block in blocks)

    def _mean_training_weight(self) -> float:
        weight = self.selection.weight
        if weight is None:
            return 1.0
        total = sum(weight[rows].sum() for rows in self._members("train"))
        if not total:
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
