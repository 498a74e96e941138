"""A table made ready to fit: selected, split, and encoded one block at a time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from linreg_torch.data.encoding import Columns, learn_encoder, take
from linreg_torch.data.options import DataOptions, SplitOptions
from linreg_torch.data.rows import Block, Rows, block_slices
from linreg_torch.data.selection import select
from linreg_torch.data.sources import Source
from linreg_torch.data.split import Split
from linreg_torch.errors import InputError


class Dataset:
    def __init__(
        self, source: Source, data: DataOptions, split: SplitOptions, seed: int, intercept: bool
    ) -> None:
        table = source.table
        if not len(table):
            raise InputError(f"{table.source} has no rows.")
        self.name, self.target, self.truth = table.source, source.target, source.truth
        self.selection = select(table, source.target, data, intercept)
        self.decimal_commas = "comma" in table.proved_decimal_marks
        used = len(self.selection.y)
        self.split = Split.of(used, split.validation, split.test, seed, split.shuffle)
        self.counts = {"read": len(table), "dropped": len(table) - used, **self.split.sizes}

        self.width = len(self.selection.features)
        self.weight_unit = self._mean_training_weight()
        self.encoder = learn_encoder(
            self._weighted_training_columns(), self.selection.text_missing, intercept
        )
        self.width = len(self.encoder.terms)
        single = {name for name, cells in table.columns.items() if cells.dtype == pl.Float32}
        kinds = (np.float32 if term in single else np.float64 for term in self.encoder.terms)
        self.precision = np.array([np.finfo(kind).eps for kind in kinds], float)

    def rows(self, part: str) -> Rows:
        def blocks() -> Iterator[Block]:
            for columns, y, weight in self.columns(part):
                yield Block(self.encoder.encode(columns), y[:, None], weight)

        return Rows(self.split.sizes[part], self.width, 1, blocks, self.precision)

    def columns(self, part: str) -> Iterator[tuple[Columns, np.ndarray, np.ndarray | None]]:
        """Blocks of one part's features, target and row weights."""
        chosen = self.selection
        for rows in self._members(part):
            if len(y := chosen.y[rows]):
                weight = None if chosen.weight is None else chosen.weight[rows] / self.weight_unit
                yield take(chosen.features, rows), y, weight

    def _members(self, part: str) -> Iterator[np.ndarray | slice]:
        spans = block_slices(len(self.selection.y), self.width)
        return (self.split.members(part, span) for span in spans)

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
