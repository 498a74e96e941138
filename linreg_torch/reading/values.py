"""Read a column as numbers. A cell that is none, or could be two, is an error with its place."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from linreg_torch.errors import InputError
from linreg_torch.reading.kinds import MANY_LEVELS, is_name_like, is_plain
from linreg_torch.reading.marks import EVIDENCE_CELLS, decimal_mark, possible_marks
from linreg_torch.reading.missing import as_codes, spells_missing
from linreg_torch.reading.numbers import (
    CURRENCY,
    kind_of_cell,
    looks_numeric,
    to_numbers,
    without_units,
)
from linreg_torch.reading.options import Form
from linreg_torch.reading.table import Table
from linreg_torch.wording import counted, list_override

DECIMAL_COMMAS = "Read commas in numbers as decimal marks."
THOUSANDS_COMMAS = "Read commas in numbers as thousands marks."
MANY_STRAYS = 3  # spellings; more are no slips of the pen


class Values(NamedTuple):
    array: np.ndarray  # float64, with NaN for missing
    form: Form


def read_numbers(table: Table, name: str, known: Form | None = None) -> Values:
    """`known` is the form that the column had in training, or has in the table's digest."""
    cells = table.cells(name)
    if (values := plain_numbers(table, name, known)) is not None:
        form = Form()
        if (table.separator or cells.is_text) and _has_fractions(values):
            form = Form(decimal=cells.plain_mark)
            table.notes += [DECIMAL_COMMAS] * (cells.plain_mark == "comma")
    else:
        values, form = _parse(table, name, known, possible_marks(table, name, known))
        values = _without_codes(table, values)
    if (infinite := np.isinf(values)).any():
        raise stray(table, name, int(infinite.argmax()), "a number")
    if form.unit == "%":
        form = replace(form, largest_percentage=float(np.nan_to_num(np.abs(values)).max()))
    elif known and known.largest_percentage:
        _refuse_shares(table, name, values, known.largest_percentage)
    return Values(values, form)


def plain_numbers(table: Table, name: str, known: Form | None = None) -> np.ndarray | None:
    """None unless every cell is missing or a number as it stands, with no doubt of its mark."""
    cells = table.columns[name]
    if cells.plain is None or not is_plain(table, cells):
        return None
    if cells.is_text and (possible_marks(table, name, known) or {"point"}) != {cells.plain_mark}:
        return None
    return _without_codes(table, cells.plain.to_numpy())


def _without_codes(table: Table, values: np.ndarray) -> np.ndarray:
    codes = as_codes(table.request.options.na_values)
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def _has_fractions(values: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        return bool((values[:EVIDENCE_CELLS] % 1 > 0).any())


def stray(table: Table, name: str, row: int, kind: str, spellings: int = 1) -> InputError:
    """The error for a cell that is not of its column's `kind`."""
    request, cell = table.request, table.columns[name].text[row].strip()
    others = table.row(row)
    if len(others) > 1 and len(table) > 1 and "number" not in map(kind_of_cell, others):
        fix = request.dropping(table.lines[row])
        advice = f"Nor does that row hold any number. If it holds units or names, use {fix}"
    elif spellings > MANY_STRAYS and not request.precedent:
        least = "at least " * table.columns[name].is_sampled
        advice = (
            f"Nor are {least}{counted(spellings - 1, 'other spelling')} there. Fix them, list "
            f"the column in data.categorical, or leave it out with "
            f"{list_override('data.drop', (), name)}"
        )
    elif re.search(r"\d", cell) and _has_few_levels(table, name):
        advice = (
            f"Fix the cell, or for a category, use {list_override('data.categorical', (), name)}"
        )
    else:
        missing = list_override("data.na_values", request.options.na_values, cell)
        advice = f"Fix the cell, or if it means missing, use {missing}"
        if not request.precedent:
            advice += " (if the column is a category, list it in data.categorical)"
    return InputError(f"{table.place(row, name)}: {cell[:60]!r} is not {kind}. {advice}")


def _has_few_levels(table: Table, name: str) -> bool:
    """As in 0, 1, 2 and 3+. New rows must keep the type that training chose."""
    counts = table.columns[name].spellings.counts
    return not table.request.precedent and len(counts) <= MANY_LEVELS and not is_name_like(counts)


def _parse(table: Table, name: str, known: Form | None, marks: set[str]) -> tuple[np.ndarray, Form]:
    spellings = table.cells(name).spellings
    missing = spells_missing(table, spellings.texts)
    bare, units = without_units(spellings.texts.set(missing, None))
    mark = decimal_mark(table, name, bare, marks)
    values = to_numbers(bare, mark)
    unit = _unit(table, name, units.set(values.is_null(), None), known)
    is_money, is_new = bool(re.fullmatch(CURRENCY, unit)), known and table.request.precedent
    is_stray = (values.is_null() | ((units != unit) & (units != ""))) & ~missing
    if is_stray.any():
        kind = f"a number in {unit}" if unit and not is_money else "a number"
        if values.count() < bare.count() and looks_numeric(bare).all():
            kind += f" with a decimal {mark}, like the rest"
        kind += " as the training file wrote it" * bool(is_new and values.count() == bare.count())
        raise stray(table, name, spellings.first_row(is_stray), kind, int(is_stray.sum()))
    is_bare = ((units == "") & (values != 0)).fill_null(False)
    if unit and not is_money and not is_new and is_bare.any():
        row = spellings.first_row(is_bare)
        sign = "a percent sign" if unit == "%" else f"the unit {unit!r}"
        raise InputError(
            f"{table.place(row, name)}: some cells have {sign} and some do not, so "
            f"{table.columns[name].text[row]!r} may be in other units. Write them all alike."
        )
    _note(table, name, bare, mark, "" if known else unit)
    if ((values < 0) & spellings.texts.str.contains(r"^\(|-$")).any():
        table.notes.append(f"In {name!r}, read brackets or a trailing minus as a negative sign.")
    has_marks = bare.str.contains("[.,]").any()
    has_thousands = bare.str.contains("," if mark == "point" else ".", literal=True).any()
    form = Form(unit if (units != "").any() else "", mark if has_marks else None, has_thousands)
    return values.to_numpy()[spellings.codes], form


def _unit(table: Table, name: str, units: pl.Series, known: Form | None) -> str:
    """The one unit that cells may have. `units` is null for cells that are not numbers."""
    if known and known.unit:
        return known.unit
    counts = table.columns[name].spellings.counts
    tally = pl.DataFrame({"unit": units, "count": counts}).drop_nulls().group_by("unit").sum()
    tally = tally.sort("count", "unit", descending=True)
    usual = next((unit for unit in tally["unit"] if unit), "")
    if re.fullmatch(CURRENCY, usual):  # people leave it off some cells, and nothing changes
        return usual
    return "" if known or tally.is_empty() else tally["unit"][0]


def _note(table: Table, name: str, bare: pl.Series, mark: str, unit: str) -> None:
    if bare.str.contains(",", literal=True).any():
        table.notes.append(DECIMAL_COMMAS if mark == "comma" else THOUSANDS_COMMAS)
    if mark == "comma" and bare.str.contains(".", literal=True).any():
        table.notes.append(f"Read points in {name!r} as thousands marks.")
    if unit == "%":
        table.notes.append(f"Read {name!r} in percentage points: 45% is 45.")
    elif unit:
        table.notes.append(f"Read {name!r} as numbers in {unit}.")


def _refuse_shares(table: Table, name: str, values: np.ndarray, largest: float) -> None:
    """A spreadsheet shows 45% and stores 0.45, which is what its own formats give."""
    is_sized = np.abs(values) > 0
    if is_sized.any() and 100 * np.median(np.abs(values[is_sized])) <= 2 * largest:
        row = int(is_sized.argmax())
        raise InputError(
            f"{table.place(row, name)}: the training file had percent signs here, so "
            f"{values[row]:g} may mean {values[row]:g}% or {100 * values[row]:g}%. Add the signs."
        )
