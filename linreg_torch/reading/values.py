"""Read a column as numbers. A cell that is none, or could be two, is an error with its place."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from linreg_torch.errors import InputError, counted
from linreg_torch.reading.cells import Cells
from linreg_torch.reading.kinds import is_plain
from linreg_torch.reading.missing import as_codes, is_missing
from linreg_torch.reading.numbers import (
    CURRENCY,
    decimal_marks,
    kind_of_cell,
    proved_marks,
    to_numbers,
    without_units,
)
from linreg_torch.reading.options import Form, list_override
from linreg_torch.reading.table import Table

EVIDENCE_CELLS = 1000  # of each column, to settle another that could be read two ways
DECIMAL_COMMAS = "Read commas in numbers as decimal marks."
THOUSANDS_COMMAS = "Read commas in numbers as thousands marks."
MANY_STRAYS = 3  # spellings; more are no slips of the pen


class Values(NamedTuple):
    array: np.ndarray  # float64, with NaN for missing
    form: Form


def read_numbers(table: Table, name: str, known: Form | None = None) -> Values:
    """`known` is the form that the column had in training."""
    cells = table.cells(name)
    if cells.plain is not None and is_plain(table, cells) and _mark_is_sure(table, cells):
        values, unit = cells.plain.to_numpy(), ""
        table.notes += [DECIMAL_COMMAS] * (cells.plain_mark == "comma")
    else:
        values, unit = _parse(table, name, known)
    if codes := as_codes(table.request.options.na_values):
        values = np.where(np.isin(values, codes), np.nan, values)
    if (infinite := np.isinf(values)).any():
        raise stray(table, name, int(infinite.argmax()), "a number")
    if known and known.unit == "%" and not unit:
        _refuse_shares(table, name, values)
    return Values(values, Form(unit))


def stray(table: Table, name: str, row: int, kind: str, spellings: int = 1) -> InputError:
    """The error for a cell that is not of its column's `kind`."""
    request, cell = table.request, table.columns[name].text[row].strip()
    others = table.row(row)
    if len(others) > 1 and len(table) > 1 and "number" not in map(kind_of_cell, others):
        fix = request.dropping(table.lines[row])
        advice = f"Nor does that row hold any number. If it holds units or names, use {fix}"
    elif spellings > MANY_STRAYS and not request.precedent:
        advice = (
            f"Nor are {counted(spellings - 1, 'other spelling')} there. Fix them, list the column "
            f"in data.categorical, or leave it out with {list_override('drop', (), name)}"
        )
    else:
        missing = list_override("na_values", request.options.na_values, cell)
        advice = f"Fix the cell, or if it means missing, use {missing}"
        if not request.precedent:
            advice += " (if the column is a category, list it in data.categorical)"
    return InputError(f"{table.place(row, name)}: {cell[:60]!r} is not {kind}. {advice}")


def file_marks(table: Table) -> set[str]:
    """The decimal marks that the table's cells prove, or the one that is declared."""
    if table.request.options.decimal != "auto":
        return {table.request.options.decimal}
    if table.marks is None:
        texts = [c for c in table.columns.values() if c.is_text]
        heads = [part.head(EVIDENCE_CELLS) for c in texts for part in (c.series, c.words)]
        table.marks = table.sampled_marks | (proved_marks(pl.concat(heads)) if heads else set())
    return table.marks


def _possible_marks(table: Table) -> set[str]:
    """For a column that proves none itself. Empty where there is no reason to doubt a point."""
    known = table.request.precedent
    if marks := file_marks(table):
        return marks
    if known and known.decimal and known.separator == table.separator:
        return {known.decimal}
    # Semicolons are the sign of a country where 1.200 may well be twelve hundred.
    in_doubt = table.separator == ";" or (known and known.decimal == "comma")
    return {"point", "comma"} if in_doubt else set()


def _mark_is_sure(table: Table, cells: Cells) -> bool:
    return not cells.is_text or (_possible_marks(table) or {"point"}) == {cells.plain_mark}


def _parse(table: Table, name: str, known: Form | None) -> tuple[np.ndarray, str]:
    spellings = table.cells(name).spellings
    missing = is_missing(table, spellings.texts)
    bare, units = without_units(spellings.texts.set(missing, None))
    mark = _decimal_mark(table, name, bare)
    values = to_numbers(bare, mark)
    unit = _unit(table, name, units.set(values.is_null(), None), known)
    is_money = bool(re.fullmatch(CURRENCY, unit))
    is_stray = (values.is_null() | ((units != unit) & (units != ""))) & ~missing
    if is_stray.any():
        kind = f"a number in {unit}" if unit and not is_money else "a number"
        kind += " as the training file wrote it" * bool(known and values.count() == bare.count())
        raise stray(table, name, spellings.first_row(is_stray), kind, int(is_stray.sum()))
    is_bare = ((units == "") & (values != 0)).fill_null(False)
    if unit and not is_money and not known and is_bare.any():
        row = spellings.first_row(is_bare)
        sign = "a percent sign" if unit == "%" else f"the unit {unit!r}"
        raise InputError(
            f"{table.place(row, name)}: some cells have {sign} and some do not, so "
            f"{table.columns[name].text[row]!r} may be in other units. Write them all alike."
        )
    _note(table, name, bare, mark, "" if known else unit)
    return values.to_numpy()[spellings.codes], unit if (units != "").any() else ""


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


def _decimal_mark(table: Table, name: str, bare: pl.Series) -> str:
    own = decimal_marks(bare) if table.request.options.decimal == "auto" else set()
    marks = own or _possible_marks(table)
    if len(marks) == 1:
        return min(marks)
    if own:  # both marks are proved, so the rarer one's cells will be named as stray
        return min(sorted(own), key=lambda mark: to_numbers(bare, mark).null_count())
    # Where commas part the cells and nothing speaks against it, they are not the decimal mark.
    is_unsure = (
        bare.str.contains("[.,]" if marks else ",") & to_numbers(bare, "point").is_not_null()
    )
    if (table.separator == "," and not marks) or not is_unsure.any():
        return "point"
    row = table.columns[name].spellings.first_row(is_unsure.fill_null(False))
    raise InputError(
        f"{table.place(row, name)}: the mark in {table.columns[name].text[row].strip()!r} may "
        "stand for decimals or for thousands. Use data.decimal=comma or data.decimal=point"
    )


def _note(table: Table, name: str, bare: pl.Series, mark: str, unit: str) -> None:
    if bare.str.contains(",", literal=True).any():
        table.notes.append(DECIMAL_COMMAS if mark == "comma" else THOUSANDS_COMMAS)
    if mark == "comma" and bare.str.contains(".", literal=True).any():
        table.notes.append("Read points in numbers as thousands marks.")
    if unit == "%":
        table.notes.append(f"Read {name!r} in percentage points: 45% is 45.")
    elif unit:
        table.notes.append(f"Read {name!r} as numbers in {unit}.")


def _refuse_shares(table: Table, name: str, values: np.ndarray) -> None:
    """A spreadsheet shows 45% and stores 0.45, which is what its own formats give."""
    sizes = np.nan_to_num(np.abs(values))
    if len(sizes) and 0 < np.median(sizes[sizes > 0].tolist() or [0]) < 1:
        row = int((sizes > 0).argmax())
        raise InputError(
            f"{table.place(row, name)}: the training file had percent signs here, so "
            f"{values[row]:g} may mean {values[row]:g}% or {100 * values[row]:g}%. Add the signs."
        )
