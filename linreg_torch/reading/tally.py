"""What a column holds, gathered piece by piece in bounded memory."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from linreg_torch.reading.cells import Cells
from linreg_torch.reading.marks import EVIDENCE_CELLS
from linreg_torch.reading.numbers import ALWAYS_MISSING, SOMETIMES_MISSING

MOST_SPELLINGS = 10_000  # twice the levels that a category may have
EVERY_KEY = 2**64 - 1


@dataclass
class Tally:
    """Beyond a limit it keeps the spellings of lowest hash: one sample, however rows are cut."""

    first: Cells  # with no rows. It stands for the column's type
    head: list[tuple[int, float | str | None]] = field(default_factory=list)  # lines and cells
    spellings: dict[str, list[int]] = field(default_factory=dict)  # hash, first line and count
    highest_key: int = EVERY_KEY
    filled: int = 0  # cells
    has_numbers: bool = False  # in some piece that is nothing but numbers, and so was not spelled
    is_single: bool = False

    @classmethod
    def like(cls, cells: Cells) -> "Tally":
        return cls(replace(cells, series=pl.Series(dtype=cells.series.dtype), written=None))

    def add_numbers(self, cells: Cells, values: np.ndarray, lines: np.ndarray) -> None:
        self._add(cells, values, lines)
        self.has_numbers = True

    def add_text(self, cells: Cells, lines: np.ndarray) -> None:
        self._add(cells, cells.text, lines)
        text = pl.col("text")
        is_missing = text.str.to_lowercase().is_in([*ALWAYS_MISSING, *SOMETIMES_MISSING])
        key = pl.when(is_missing).then(0).otherwise(text.hash())  # so those are always kept
        found = (
            pl.DataFrame({"text": cells.text.fill_null(""), "line": lines})
            .group_by(text)
            .agg(pl.col("line").min(), count=pl.len())
            .select(text, key.alias("key"), "line", "count")
            .filter(pl.col("key") <= pl.lit(self.highest_key, pl.UInt64))
            .bottom_k(MOST_SPELLINGS + 1, by="key")
        )
        self._spell({row[0]: list(row[1:]) for row in found.iter_rows()})

    def merge(self, later: "Tally") -> None:
        self.head = (self.head + later.head)[:EVIDENCE_CELLS]
        self.filled += later.filled
        self.has_numbers |= later.has_numbers
        self.is_single |= later.is_single
        self.highest_key = min(self.highest_key, later.highest_key)
        self._spell(later.spellings)

    def cells(self, row_count: int) -> tuple[Cells, np.ndarray]:
        """The first cells and then each spelling once, with the line of each."""
        sampled = self.highest_key / EVERY_KEY
        rows = [(line, cell, 0) for line, cell in self.head]
        rows += sorted(
            (line, text, count if key else max(1, round(count * sampled)))
            for text, (key, line, count) in self.spellings.items()
        )
        lines, values, repeats = zip(*rows, strict=True) if rows else ((), (), ())
        cells = self.first
        if self.spellings:
            series = pl.Series(values, dtype=pl.String)
            cells = replace(cells, series=series, repeats=np.array(repeats), is_sampled=sampled < 1)
        elif cells.is_usable:
            cells = replace(cells, series=pl.Series(values, dtype=pl.Float64, nan_to_null=True))
        cells.blank_share, cells.is_single = 1 - self.filled / max(row_count, 1), self.is_single
        return cells, np.array(lines, int)

    def _add(self, cells: Cells, values: pl.Series | np.ndarray, lines: np.ndarray) -> None:
        if room := EVIDENCE_CELLS - len(self.head):
            first = values[:room].tolist() if isinstance(values, np.ndarray) else values[:room]
            self.head += zip(lines[:room].tolist(), first, strict=True)
        self.filled += round((1 - cells.blank_share) * len(lines))
        self.is_single |= cells.is_single

    def _spell(self, later: dict[str, list[int]]) -> None:
        for text, (key, line, count) in later.items():
            self.spellings.setdefault(text, [key, line, 0])[2] += count
        if len(self.spellings) > MOST_SPELLINGS:
            keys = sorted(key for key, _, _ in self.spellings.values())
            self.highest_key = min(self.highest_key, keys[MOST_SPELLINGS - 1])
        if self.highest_key < EVERY_KEY:
            self.spellings = {t: s for t, s in self.spellings.items() if s[0] <= self.highest_key}
