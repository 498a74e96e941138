"""One column as it was given. Text is looked at once for each spelling, not once for each row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

PARALLEL_ROWS = 100_000  # from here, casting text on every core repays starting a query
POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
GLANCE_ROWS, CODING_ROWS = 100, 20_000
BLANKS = " \t\r\n\0\u00a0\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"


class Spellings(NamedTuple):
    """A column is `texts[codes]`."""

    texts: pl.Series  # distinct as given, and then stripped
    counts: np.ndarray
    codes: np.ndarray

    def first_row(self, chosen: pl.Series | np.ndarray) -> int:
        """The first row that has one of the `chosen` spellings."""
        return int(np.asarray(chosen)[self.codes].argmax())


@dataclass(eq=False)
class Cells:
    series: pl.Series
    written: Callable[[], pl.Series] | None = None  # fetches the text of numbers parsed on reading
    is_category: bool = False  # its source says so
    plain_mark: str = "point"  # the decimal mark that `plain` expects
    repeats: np.ndarray | None = None  # in a digest, the rows that each cell stands for
    is_sampled: bool = False  # whether a digest lacks some of the column's spellings

    @property
    def is_text(self) -> bool:
        return self.series.dtype == pl.String

    @property
    def is_usable(self) -> bool:
        return self.is_text or self.series.dtype.is_numeric()

    @cached_property
    def is_single(self) -> bool:
        return self.series.dtype == pl.Float32

    @cached_property
    def blank_share(self) -> float:
        empty = int((self.series == "").sum()) if self.is_text else 0
        return (self.series.null_count() + empty) / max(len(self.series), 1)

    @cached_property
    def text(self) -> pl.Series:
        """A number such as 007 keeps the spelling that it has in the file."""
        if self.written:
            return self.written()
        text = self.series.cast(pl.String)
        return text.str.strip_suffix(".0") if self.series.dtype.is_float() else text

    @cached_property
    def spellings(self) -> Spellings:
        distinct, codes = self._coded
        counts = np.bincount(codes, self.repeats, len(distinct)).astype(int, copy=False)
        return Spellings(stripped(distinct), counts.clip(min=1), codes)

    @cached_property
    def plain(self) -> pl.Series | None:
        """The cells that are numbers as they stand, with null for the rest. None for other text."""
        if not self.is_text:
            return self.series.cast(pl.Float64) if self.is_usable else None
        text = pl.first()
        if self.plain_mark == "comma":  # polars' own option for this would take 1.200 for 1.2
            text = text.str.replace_many({",": ".", ".": "?"})
        number, glance = text.cast(pl.Float64, strict=False), self.series.head(GLANCE_ROWS)
        if _apply(glance, number).count() <= glance.count() / 4:
            return None
        return _apply(self.series, number)

    @cached_property
    def words(self) -> pl.Series:
        """The distinct texts, as given, of the cells that `plain` lacks: all, if there is none."""
        if not self.is_text:
            return pl.Series([], dtype=pl.String)
        if self.plain is None:
            return self._coded[0]
        return self.series.filter(self.plain.is_null()).drop_nulls().unique(maintain_order=True)

    def at_row(self, row: int) -> str:
        cell = self.series[int(row)]
        return "" if cell is None else str(cell).strip(BLANKS)

    def take(self, rows: np.ndarray) -> "Cells":
        written = self.written and (lambda: self.text.filter(rows))
        return replace(self, series=self.series.filter(rows), written=written)

    @cached_property
    def _coded(self) -> tuple[pl.Series, np.ndarray]:
        return _code(self.text.fill_null(""), CODING_ROWS)


def _code(text: pl.Series, rows: int) -> tuple[pl.Series, np.ndarray]:
    """The first `rows` mostly show every spelling, which saves a pass over the others."""
    distinct = text.head(rows).unique(maintain_order=True)
    if len(distinct) == len(text):
        return distinct, np.arange(len(text))
    if len(distinct) > rows / 2 and rows < len(text):
        return _code(text, len(text))
    coded = _apply(text, pl.first().cast(pl.Enum(distinct), strict=False).to_physical())
    if not coded.has_nulls():
        return distinct, coded.to_numpy()
    codes, is_new = coded.fill_null(0).to_numpy().astype(np.int64), coded.is_null()
    more, more_codes = _code(text.filter(is_new), len(text))
    codes[is_new.to_numpy()] = more_codes.astype(np.int64) + len(distinct)
    return pl.concat([distinct, more]), codes


def _apply(series: pl.Series, formula: pl.Expr) -> pl.Series:
    if len(series) < PARALLEL_ROWS:
        return series.to_frame().select(formula).to_series()
    return series.to_frame().lazy().select(formula).collect(engine="streaming").to_series()


def stripped(text: pl.Series) -> pl.Series:
    """Without the blanks around it, seen or unseen."""
    return text.str.strip_chars(BLANKS)
