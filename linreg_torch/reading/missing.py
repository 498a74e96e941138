"""Which cells of a table stand for no value."""

from collections.abc import Collection
from contextlib import suppress

import polars as pl

from linreg_torch.reading.numbers import ALWAYS_MISSING, SOMETIMES_MISSING
from linreg_torch.reading.table import Table


def spells_missing(
    table: Table, texts: pl.Series, also: Collection[str] = SOMETIMES_MISSING
) -> pl.Series:
    """Of stripped texts. Words such as NA count unless `also` says otherwise."""
    declared = (spelling.strip().lower() for spelling in table.request.options.na_values)
    return texts.str.to_lowercase().is_in([*ALWAYS_MISSING, *also, *declared])


def as_codes(spellings: list[str]) -> list[float]:
    """Those that are numbers. -200 also stands for -200.0 and -200,0."""
    codes = []
    for spelling in spellings:
        with suppress(ValueError):
            codes.append(float(spelling.replace(",", ".")))
    return codes
