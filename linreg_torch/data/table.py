"""A table as it was given. A column is typed only when it is used, and then from all its cells."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from linreg_torch.data.numbers import (
    ALWAYS_MISSING,
    SOMETIMES_MISSING,
    decimal_marks,
    looks_numeric,
    to_numbers,
)
from linreg_torch.data.options import ReadOptions, list_override
from linreg_torch.errors import InputError, did_you_mean, listing

EVIDENCE_ROWS = 1000  # other columns' first rows settle a column that could be read two ways
PARALLEL_ROWS = 100_000  # from here, parsing numbers on every core repays starting a query


class Labels(NamedTuple):
    """A category column: `levels[codes]`, with -1 for missing."""

    codes: np.ndarray
    levels: list[str]


def name_key(name: str) -> str:
    """Names and levels match regardless of letter case, stray spaces and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def level_key(level: str) -> str:
    whole_number = re.fullmatch(r"0*(\d+)(\.0*)?", level)  # 4, 04 and 4.0 are one level
    return whole_number[1] if whole_number else name_key(level).rstrip(".") or level


@dataclass
class Table:
    source: str
    columns: dict[str, pl.Series]  # text, numbers, or Categorical where the caller said so
    lines: np.ndarray  # where each row stands in the source
    options: ReadOptions
    separator: str | None = None  # None unless the source is a text file
    unnamed: frozenset[str] = frozenset()  # columns whose header cell was blank
    has_header: bool = True
    for_prediction: bool = False
    may_use_commas: bool = False  # the model was trained on a file with decimal commas
    notes: list[str] = field(default_factory=list)
    _numbers: dict[str, np.ndarray | None] = field(default_factory=dict, repr=False)
    _parsed: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int, name: str) -> str:
        unit = "line" if self.separator else "row"
        return f"{self.source}, {unit} {self.lines[row]}, column {name!r}"

    def find(self, name: str) -> str | None:
        if name in self.columns:
            return name
        matches = [column for column in self.columns if name_key(column) == name_key(name)]
        return matches[0] if len(matches) == 1 else None

    def require(self, name: str, role: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        hint = "" if self.has_header else " If its first line holds names, use data.header=true."
        if whole := [column for column in self.columns if column.startswith(f"{name},")]:
            hint += f" A name with a comma needs a YAML list: {json.dumps(whole[:1])}"
        raise InputError(
            f"{self.source} has no column {name!r} ({role}).{did_you_mean(name, self.columns)} "
            f"Its columns are {listing([repr(c) for c in self.columns], 20)}.{hint}"
        )

    def is_numeric(self, name: str) -> bool:
        """Whether most of the cells that are present are numbers."""
        cells = self.columns[name]
        if cells.dtype != pl.String:
            return cells.dtype.is_numeric()
        if self._plain(name) is not None:
            return True
        counts = cells.str.strip_chars().rename("cell").value_counts()
        counts = counts.filter(~self._is_missing(counts["cell"], SOMETIMES_MISSING))
        numeric = counts["count"].filter(looks_numeric(counts["cell"])).sum()
        return 2 * numeric > counts["count"].sum() or counts.is_empty()

    def numbers(self, name: str) -> np.ndarray:
        """Float64 values, with NaN for missing. Any other cell is an error."""
        values = self._plain(name)
        if values is None:
            if name not in self._parsed:
                self._parsed[name] = self._parse(name)
            values = self._parsed[name]
        if self._missing_numbers:
            values = np.where(np.isin(values, self._missing_numbers), np.nan, values)
        if (infinite := np.isinf(values)).any():
            raise self._not_a_number(name, int(infinite.argmax()))
        return values

    def labels(self, name: str, also_missing: Collection[str]) -> Labels:
        cells = self.columns[name].cast(pl.String)
        counts = cells.drop_nulls().rename("cell").value_counts()
        # A level is shown in its commonest spelling.
        spellings = counts.sort("count", "cell", descending=[True, False])["cell"]
        stripped = spellings.str.strip_chars()
        if self.columns[name].dtype.is_float():
            stripped = stripped.str.strip_suffix(".0")
        index: dict[str, int] = {}
        levels, codes = list[str](), list[int]()
        for level, missing in zip(stripped, self._is_missing(stripped, also_missing), strict=True):
            if not missing and level_key(level) not in index:
                index[level_key(level)] = len(levels)
                levels.append(" ".join(level.split()))
            codes.append(-1 if missing else index[level_key(level)])
        merged = [
            f"{level!r} as {levels[code]!r}"
            for level, code in zip(stripped, codes, strict=True)
            if code >= 0 and level.split() != levels[code].split()
        ]
        if merged:
            self.notes.append(f"In {name!r}, read {listing(merged, 3)}.")
        coded = cells.replace_strict(spellings, codes, default=-1, return_dtype=pl.Int32)
        return Labels(coded.fill_null(-1).to_numpy(), levels)

    def spellings_of_missing_numbers(self) -> list[str]:
        """Words such as NA that stand for a missing number here, and so for missing text too."""
        used = set[str]()
        for name, cells in self.columns.items():
            if cells.dtype == pl.String and self._plain(name) is None and self.is_numeric(name):
                spellings = cells.drop_nulls().unique().str.strip_chars().str.to_lowercase()
                if looks_numeric(spellings).any():
                    used.update(spellings.filter(spellings.is_in(SOMETIMES_MISSING)))
        return sorted(used)

    @cached_property
    def proved_decimal_marks(self) -> set[str]:
        if self.options.decimal != "auto":
            return {self.options.decimal}
        heads = [c.head(EVIDENCE_ROWS) for c in self.columns.values() if c.dtype == pl.String]
        return decimal_marks(pl.concat(heads).str.strip_chars()) if heads else set()

    @property
    def decimal_marks(self) -> set[str]:
        """Semicolons are the sign of a country where 1.200 may well be twelve hundred."""
        in_doubt = self.separator == ";" or (self.may_use_commas and self.separator)
        return self.proved_decimal_marks or ({"point", "comma"} if in_doubt else set())

    def _plain(self, name: str) -> np.ndarray | None:
        """The values, if they need no more than a cast."""
        cells = self.columns[name]
        is_text = cells.dtype == pl.String
        if name not in self._numbers and (
            cells.dtype.is_numeric() or (is_text and "comma" not in self.decimal_marks)
        ):
            values = _cast(cells)
            is_plain = values.null_count() == cells.null_count()
            self._numbers[name] = values.to_numpy() if is_plain else None  # a failure is kept too
        return self._numbers.get(name)

    def _parse(self, name: str) -> np.ndarray:
        cells = self.columns[name].cast(pl.String).str.strip_chars()
        missing = self._is_missing(cells, SOMETIMES_MISSING)
        values = to_numbers(cells, self._decimal_mark(name, cells)).set(missing, None)
        if (stray := values.is_null() & ~missing).any():
            raise self._not_a_number(name, stray.arg_true()[0])
        percent = cells.str.contains("%", literal=True).filter(~missing)
        if percent.any() and not percent.all():
            row = (~missing).arg_true().filter(percent != percent.mode().max())[0]
            raise InputError(
                f"{self.place(row, name)}: some cells have a percent sign and some do not, so "
                f"{cells[row]!r} may be in other units than the rest. Write them all alike."
            )
        if percent.any():
            self.notes.append(f"Read {name!r} in percentage points: 45% is 45.")
        return values.to_numpy()

    def _decimal_mark(self, name: str, cells: pl.Series) -> str:
        own = decimal_marks(cells) if self.options.decimal == "auto" else set()
        marks = own or self.decimal_marks
        if len(marks) == 1:
            return min(marks)
        if own:  # both marks are proved, so the rarer one's cells will be named as stray
            return min(sorted(own), key=lambda mark: to_numbers(cells, mark).null_count())
        # No cell proves a mark. Where commas part the cells, they are not the decimal mark.
        unsure = cells.str.contains("[.,]" if marks else ",") & looks_numeric(cells)
        if self.separator == "," or not unsure.any():
            return "point"
        row = unsure.arg_true()[0]
        raise InputError(
            f"{self.place(row, name)}: the mark in {cells[row]!r} may stand for decimals or for "
            "thousands. Use data.decimal=comma or data.decimal=point"
        )

    def _is_missing(self, stripped: pl.Series, also: Collection[str]) -> pl.Series:
        declared = (spelling.strip().lower() for spelling in self.options.na_values)
        return (
            stripped.str.to_lowercase().is_in([*ALWAYS_MISSING, *also, *declared]).fill_null(True)
        )

    @cached_property
    def _missing_numbers(self) -> list[float]:
        declared = pl.Series(self.options.na_values, dtype=pl.String)
        return declared.cast(pl.Float64, strict=False).drop_nulls().to_list()

    def _not_a_number(self, name: str, row: int) -> InputError:
        cell = str(self.columns[name][row]).strip()
        cells = pl.Series([str(column[row]).strip() for column in self.columns.values()])
        if len(cells) > 1 and len(self) > 1 and not looks_numeric(cells).any():
            lines = list_override("drop_lines", self.options.drop_lines, self.lines[row])
            advice = f"Nor is any other cell there. If it holds units or names, use {lines}"
        else:
            missing = list_override("na_values", self.options.na_values, cell)
            advice = f"Fix the cell, or if it means missing, use {missing}"
            if not self.for_prediction:
                advice += " (if the column is a category, list it in data.categorical)"
        return InputError(f"{self.place(row, name)}: {cell[:60]!r} is not a number. {advice}")


def _cast(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String or len(cells) < PARALLEL_ROWS:
        return cells.cast(pl.Float64, strict=False)
    query = cells.to_frame().lazy().cast(pl.Float64, strict=False)
    return query.collect(engine="streaming").to_series()


def column_names(source: str, header: Sequence[str]) -> tuple[list[str], frozenset[str]]:
    """The names, and those of them that stand in for a blank."""
    given = [" ".join(name.split()) for name in header]
    blank = [re.fullmatch(r"(Unnamed: [\d.]+)?", name) for name in given]  # as pandas spells it
    names = [f"column_{i + 1}" if blank[i] else name for i, name in enumerate(given)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has more than one column called {repeated[0]!r}. Rename one.")
    return names, frozenset(compress(names, blank))
