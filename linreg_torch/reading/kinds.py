"""Whether a column holds numbers, dates or text. All of its cells have a say."""

import re

import numpy as np
import polars as pl

from linreg_torch.reading.cells import Cells, stripped
from linreg_torch.reading.dates import Dates, find_dates, may_be_dates
from linreg_torch.reading.missing import as_codes, spells_missing
from linreg_torch.reading.numbers import SOMETIMES_MISSING, looks_numeric, without_units
from linreg_torch.reading.table import Table

NUMBER, DATE, TEXT = "number", "date", "category"
MANY_LEVELS, FEW_ROWS_PER_LEVEL = 20, 5
FEW_SPELLINGS = 5000
COMPACT_DATES = (19000101, 20991231)
TRIAL_SPELLINGS = 200  # spread over the column; the slower tests must pass on these first


def kind_of(table: Table, name: str) -> str:
    if name not in table.kinds:
        table.kinds[name] = _kind(table, table.cells(name))
    return table.kinds[name]


def is_plain(table: Table, cells: Cells) -> bool:
    """Whether every cell is missing, or a number as it stands."""
    if cells.plain is None or not cells.is_text:
        return cells.plain is not None
    return bool(spells_missing(table, stripped(cells.words)).all())


def is_name_like(sizes: np.ndarray) -> bool:
    """Of a category whose levels have `sizes` rows."""
    is_sparse = len(sizes) > MANY_LEVELS and sizes.sum() < FEW_ROWS_PER_LEVEL * len(sizes)
    return bool(is_sparse or 2 * (sizes == 1).sum() > sizes.sum() > 2)


def spellings_of_missing_numbers(table: Table) -> list[str]:
    """Words such as NA that stand for a missing number here, and so for missing text too."""
    used = set(table.missing_numbers)
    for name, cells in table.columns.items():
        if cells.is_text and name not in table.repeated:
            words = stripped(cells.words).str.to_lowercase()
            if (found := words.filter(words.is_in(SOMETIMES_MISSING))).is_empty():
                continue
            has_values = cells.plain is not None or not spells_missing(table, words).all()
            if has_values and kind_of(table, name) == NUMBER:
                used.update(found)
    return sorted(used)


def dates_in(table: Table, cells: Cells) -> Dates:
    if cells not in table.dates:
        table.dates[cells] = find_dates(cells.spellings.texts, table.request.options.date_pattern)
    return table.dates[cells]


def _kind(table: Table, cells: Cells) -> str:
    if cells.is_category:
        return TEXT
    if cells.plain is not None and is_plain(table, cells):
        return DATE if _are_compact_dates(table, cells.plain) else NUMBER
    texts, counts, _ = cells.spellings
    present = ~spells_missing(table, texts)
    texts, counts = texts.filter(present), counts[present.to_numpy()]

    def prevails(chosen: np.ndarray) -> bool:
        """In most cells, or in most spellings where one word fills many cells."""
        return 2 * counts[chosen].sum() > counts.sum() or chosen.sum() > 2 * (~chosen).sum()

    if texts.is_empty():
        return NUMBER
    trial = texts.gather_every(len(texts) // TRIAL_SPELLINGS + 1)
    has_dates = _could_be_dates(trial, len(texts), table.request.options.date_pattern)
    if has_dates and prevails(dates_in(table, cells).is_date[present.to_numpy()]):
        return DATE
    if prevails(is_number := looks_numeric(texts).to_numpy()):
        return NUMBER
    # A few sizes such as "3 Series" serve well as levels. Many are measurements.
    is_varied = len(texts) > MANY_LEVELS or is_name_like(counts)
    has_many_numbers = is_number.sum() > max(len(texts) / 4, 2)
    return NUMBER if is_varied and (has_many_numbers or _share_a_unit(trial)) else TEXT


def _could_be_dates(trial: pl.Series, spellings: int, pattern: str | None) -> bool:
    if (
        not (pattern or may_be_dates(trial).any())
        or looks_numeric(trial).all()
        or _are_seasons(trial)
    ):
        return False
    return spellings < FEW_SPELLINGS or bool(find_dates(trial, pattern).is_date.any())


def _are_seasons(texts: pl.Series) -> bool:
    """Such as 2008-09 and 2009-10, which are no months."""
    years = [re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", text) for text in texts]
    return len(years) > 1 and all(y and (int(y[1]) + 1) % 100 == int(y[2]) for y in years)


def _share_a_unit(texts: pl.Series) -> bool:
    if not texts.str.contains("^.{0,4}[0-9]").any():
        return False
    bare, units = without_units(texts)
    is_numeric = looks_numeric(bare)
    usual = units.filter(is_numeric & (units != "")).mode().min()
    is_alike = is_numeric & ((units == usual) | (units == "")) if usual else is_numeric
    return 3 * is_alike.sum() > 2 * len(texts)


def may_be_compact_dates(table: Table, values: pl.Series) -> bool:
    """A quick test, which most columns fail at their first value."""
    (low, high), stand_ins = COMPACT_DATES, _no_dates(table)
    first = [value for value in values[:9].to_list() if value and value not in stand_ins]
    is_in_range = not any(value < low or value > high for value in first)
    return is_in_range and bool(values.is_between(low, high).any())


def _no_dates(table: Table) -> list[float]:
    return [0.0, 99991231.0, *as_codes(table.request.options.na_values)]


def _are_compact_dates(table: Table, values: pl.Series) -> bool:
    """Such as 20240131. By chance, one number in thirty of that size is a date."""
    if not may_be_compact_dates(table, values):
        return False
    distinct = values.drop_nulls().drop_nans().unique()
    distinct = distinct.filter(~distinct.is_in(_no_dates(table)))
    if len(distinct) < 3 or not (distinct.is_between(*COMPACT_DATES) & (distinct % 1 == 0)).all():
        return False
    days = find_dates(distinct.cast(pl.Int64).cast(pl.String)).days("ymd")
    return not np.isnan(days).any()
