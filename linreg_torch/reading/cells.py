"""One column as it was given. Text is looked at once for each spelling, not once for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

PARALLEL_ROWS = 100_000  # from here, parsing numbers on every core repays starting a query
GLANCE_ROWS = 100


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

    @property
    def is_text(self) -> bool:
        return self.series.dtype == pl.String

    @property
    def is_usable(self) -> bool:
        return self.is_text or self.series.dtype.is_numeric()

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
        return Spellings(stripped(distinct), np.bincount(codes, minlength=len(distinct)), codes)

    @cached_property
    def plain(self) -> pl.Series | None:
        """The cells that are numbers as they stand, with null for the rest. None for other text."""
        series, glance = self.series, self.series.head(GLANCE_ROWS)
        if not self.is_usable:
            return None
        if self.is_text and glance.cast(pl.Float64, strict=False).count() <= glance.count() / 4:
            return None
        if not self.is_text or len(series) < PARALLEL_ROWS:
            return series.cast(pl.Float64, strict=False)
        query = series.to_frame().lazy().cast(pl.Float64, strict=False)
        return query.collect(engine="streaming").to_series()

    @cached_property
    def words(self) -> pl.Series:
        """The distinct texts, as given, of at least those cells that `plain` lacks."""
        if not self.is_text:
            return pl.Series([], dtype=pl.String)
        if self.plain is None:
            return self._coded[0]
        return self.series.filter(self.plain.is_null()).drop_nulls().unique(maintain_order=True)

    def at(self, rows: np.ndarray) -> pl.Series:
        """A few cells as stripped text."""
        series = self.series.gather(rows)
        text = series.cast(pl.String) if self.is_usable else series.is_null().cast(pl.String)
        return stripped(text.fill_null(""))

    def take(self, rows: np.ndarray) -> "Cells":
        written = self.written and (lambda: self.text.filter(rows))
        return Cells(self.series.filter(rows), written, self.is_category)

    @cached_property
    def _coded(self) -> tuple[pl.Series, np.ndarray]:
        text = self.text.fill_null("")
        distinct = text.unique(maintain_order=True)
        if len(distinct) == len(text):
            return distinct, np.arange(len(text))
        return distinct, text.cast(pl.Enum(distinct)).to_physical().to_numpy()


def stripped(text: pl.Series) -> pl.Series:
    """Without the blanks around it, seen or unseen."""
    return text.str.strip_chars(" \t\r\n\0\u00a0\u2009\u200b\u200e\u200f\u202f\u3000\ufeff")
