"""What a reader is told: the user's settings, and how the training file was written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from linreg_torch.reading.names import name_key
from linreg_torch.settings import AnyCase, Auto, Count, Counts, Flag, Settings, Text, Texts, setting
from linreg_torch.wording import list_override


def _separator(value: Any) -> Any:
    words = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
    return words.get(value.lower(), value) if isinstance(value, str) else value


def _date_format(value: Any) -> Any:
    """`DD/MM/YYYY` and `day-first` both mean `dmy`."""
    if not isinstance(value, str) or "%" in value:
        return value
    letters = re.sub(r"[\W_]", "", value.lower())
    words = {"dayfirst": "dmy", "monthfirst": "mdy", "yearfirst": "ymd"}
    order = words.get(letters) or re.sub(r"(.)\1+", r"\1", letters)
    return order if order in (*words.values(), "auto") else value


class ReadOptions(Settings):
    na_values: Texts = setting([], "a list of spellings")
    separator: Annotated[str, Field(pattern=r"^(auto|[\t !#-~])$"), BeforeValidator(_separator)] = (
        setting("auto", "one character, tab, space or auto")
    )
    decimal: Annotated[Literal["auto", "point", "comma"], AnyCase] = "auto"
    encoding: str = setting("auto", "the name of an encoding, or auto")
    header: Flag | Auto = setting("auto", "true, false or auto")
    sheet: Text = setting("auto", "a sheet's name, its number from 1, or auto")
    date_format: Annotated[
        str, Field(pattern=r"^(auto|dmy|mdy|ymd)$|%[Yy]"), BeforeValidator(_date_format)
    ] = setting("auto", "dmy, mdy, ymd, a pattern with a year such as '%d/%m/%Y', or auto")
    drop_lines: Counts = setting([], "a list of line numbers")
    stream: Flag | Auto = setting("auto", "true, false or auto")
    piece_bytes: Annotated[Count, Field(le=10**9)] = setting(
        16_000_000, "a whole number from 1 to 1000000000"
    )

    @property
    def date_pattern(self) -> str | None:
        return self.date_format if "%" in self.date_format else None


@dataclass(frozen=True)
class Form:
    """How the values of one column were written."""

    unit: str = ""  # such as %, $ or kg
    decimal: str | None = None  # the mark, if it was text with one
    has_thousands: bool = False  # whether the other mark was there too
    largest_percentage: float | None = None
    is_date: bool = False
    order: str | None = None  # of day, month and year, in dates such as 01/02/2024
    first_year: int | None = None  # of the hundred that two-digit years stand for


@dataclass(frozen=True)
class Precedent:
    """How the training file was written. It settles what a file of new rows leaves open."""

    separator: str | None = None
    marks: list[str] = field(default_factory=list)  # the decimal marks in it
    encoding: str | None = None  # if it was declared
    unnamed_widths: list[int] = field(default_factory=list)  # at which column_N means the same
    target: Form | None = None


@dataclass(frozen=True)
class Request:
    options: ReadOptions = field(default_factory=ReadOptions)
    wanted: Sequence[str] = ()  # columns that must be there, which point to the header and sheet
    precedent: Precedent | None = None  # given if the rows are to be predicted
    lines_before: int = 0  # in earlier files of the same table, which data.drop_lines counts too
    has_comments: bool | None = None  # whether "# " starts one. By default, unless most rows do so

    @property
    def legacy(self) -> str | None:
        """The encoding to try where text is not Unicode."""
        return self.precedent.encoding if self.precedent else None

    @property
    def dropped(self) -> list[int]:
        return [line - self.lines_before for line in self.options.drop_lines]

    def heeds(self, name: str) -> bool:
        """In new rows, columns that the model does not use have no say in how others are read."""
        return not self.precedent or name_key(name) in self._keys

    @cached_property
    def _keys(self) -> set[str]:
        return {name_key(name) for name in self.wanted}

    def keeps(self, lines: np.ndarray) -> np.ndarray:
        return ~np.isin(lines, self.dropped)

    def dropping(self, *lines: int) -> str:
        counted_on = (line + self.lines_before for line in lines)
        return list_override("data.drop_lines", self.options.drop_lines, *counted_on)
