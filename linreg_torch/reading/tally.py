"""What a column holds, gathered piece by piece in bounded memory."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from linreg_torch.reading.cells import Cells
from linreg_torch.reading.marks import EVIDENCE_CELLS
from linreg_torch.reading.numbers import ALWAYS_MISSING, SOMETIMES_MISSING

MOST_SPELLINGS = 10_000  # it must exceed the levels that a category may have
SAMPLED_SPELLINGS, MOST_SHAPES, COMMONEST = 2000, 20_000, 10
EVERY_KEY = 2**64 - 1
FIGURE = r"^\D{0,6}\d[\d\W]*\D{0,12}$"  # a number, with any marks, signs and unit
DAY = r"^((?:\pL+\W+){0,2}\d{1,4}(?:[-/. ]+(?:\d\d?|\pL+)[-/., ]+|\pL*, )\d{1,4})"

TEXT, LINE, COUNT = map(pl.col, ("text", "line", "count"))


@dataclass
class Tally:
    """Every spelling, or beyond a limit the commonest, those of lowest hash and one of each shape.

    A shape is what settles how text is read: a number's marks and unit, or a date's day.
    """

    first: Cells  # with no rows. It stands for the column's type
    head: list[pl.Series] = field(default_factory=list)  # the first cells
    head_lines: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    spellings: pl.DataFrame | None = None  # text, first line and count
    shapes: pl.DataFrame | None = None
    highest_key: int = EVERY_KEY
    filled: int = 0  # cells
    has_numbers: bool = False  # in some piece that is nothing but numbers, and so was not spelled
    is_single: bool = False

    @classmethod
    def like(cls, cells: Cells) -> "Tally":
        return cls(replace(cells, series=pl.Series(dtype=cells.series.dtype), written=None))

    def add_numbers(self, cells: Cells, values: np.ndarray, lines: np.ndarray) -> None:
        self._add(cells, pl.Series(values[:EVIDENCE_CELLS], nan_to_null=True), lines)
        self.has_numbers = True

    def add_text(self, cells: Cells, lines: np.ndarray) -> None:
        self._add(cells, cells.text, lines)
        self._spell(pl.DataFrame({"text": cells.text.fill_null(""), "line": lines, "count": 1}))

    def merge(self, later: "Tally") -> None:
        self.head += later.head
        self.head_lines = np.append(self.head_lines, later.head_lines)[:EVIDENCE_CELLS]
        self.filled += later.filled
        self.has_numbers |= later.has_numbers
        self.is_single |= later.is_single
        self.highest_key = min(self.highest_key, later.highest_key)
        if later.shapes is not None:
            self._shape(later.shapes)
        if later.spellings is not None:
            self._spell(later.spellings)

    def cells(self, row_count: int) -> tuple[Cells, np.ndarray]:
        """The first cells and then each spelling once, with the line of each."""
        cells, lines, share = self.first, self.head_lines, self.highest_key / EVERY_KEY
        if self.head:
            cells = replace(cells, series=pl.concat(self.head).head(EVIDENCE_CELLS).rechunk())
        if self.spellings is not None:
            # Those that are kept whatever their hash count only for the sample's share.
            is_extra = ~_key(TEXT).is_between(1, pl.lit(self.highest_key, pl.UInt64))
            count = pl.when(is_extra).then((COUNT * share).ceil()).otherwise(COUNT)
            rows = _stacked(self.shapes, self.spellings.with_columns(count=count.cast(pl.Int64)))
            rows = rows.sort(LINE, COUNT)
            series = pl.concat([cells.series, rows["text"]], rechunk=True)
            repeats = np.append(np.zeros(len(lines)), rows["count"])
            cells = replace(cells, series=series, repeats=repeats, is_sampled=share < 1)
            lines = np.append(lines, rows["line"])
        cells.blank_share, cells.is_single = 1 - self.filled / max(row_count, 1), self.is_single
        return cells, lines

    def _add(self, cells: Cells, values: pl.Series, lines: np.ndarray) -> None:
        if room := EVIDENCE_CELLS - len(self.head_lines):
            self.head.append(_copy(values[:room]))
            self.head_lines = np.append(self.head_lines, lines[:room])
        self.filled += round((1 - cells.blank_share) * len(lines))
        self.is_single |= cells.is_single

    def _spell(self, later: pl.DataFrame) -> None:
        found = _stacked(self.spellings, later).group_by(TEXT).agg(LINE.min(), COUNT.sum())
        if len(found) > MOST_SPELLINGS or self.highest_key < EVERY_KEY:
            self._shape(found)
            keys = found.select(_key(TEXT)).to_series()
            lowest = keys.bottom_k(SAMPLED_SPELLINGS)
            if len(lowest) == SAMPLED_SPELLINGS:
                self.highest_key = min(self.highest_key, int(lowest.to_numpy().max()))
            is_common = found["count"] > found["count"].top_k(COMMONEST + 1).min()
            found = found.filter(
                is_common | pl.Series(keys.to_numpy() <= np.uint64(self.highest_key))
            )
        self.spellings = found.with_columns(text=_copy(found["text"]))

    def _shape(self, later: pl.DataFrame) -> None:
        digits = TEXT.str.replace(r"^(\D*)0", "${1}o").str.replace_all(r"\d", "9")
        shape = pl.concat_str(TEXT.str.extract(DAY).fill_null(""), digits)
        found = (
            _stacked(self.shapes, later)
            .lazy()
            .filter(TEXT.str.contains(f"{FIGURE}|{DAY}"))
            .group_by(key=shape.hash())
            .agg(TEXT.get(LINE.arg_min()), LINE.min(), count=pl.lit(0, pl.Int64))
            .bottom_k(MOST_SHAPES, by="key")
            .drop("key")
            .collect()
        )
        self.shapes = found.with_columns(text=_copy(found["text"]))


def _key(text: pl.Expr) -> pl.Expr:
    is_missing = text.str.to_lowercase().is_in([*ALWAYS_MISSING, *SOMETIMES_MISSING])
    return pl.when(is_missing).then(0).otherwise(text.hash())


def _stacked(earlier: pl.DataFrame | None, later: pl.DataFrame) -> pl.DataFrame:
    later = later.with_columns(COUNT.cast(pl.Int64))
    return later if earlier is None else pl.concat([earlier, later])


def _copy(series: pl.Series) -> pl.Series:
    """A few cells would otherwise keep all of their piece's text in memory."""
    return pl.Series(series.to_list(), dtype=series.dtype)
