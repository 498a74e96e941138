"""Stop at values that read as numbers, but are likely no measurements: totals, and codes."""

import re

import numpy as np

from linreg_torch.data.encoding import Columns
from linreg_torch.data.options import DataOptions
from linreg_torch.errors import InputError, list_override
from linreg_torch.reading.cells import stripped
from linreg_torch.reading.dates import shown
from linreg_torch.reading.missing import as_codes
from linreg_torch.reading.table import Table

TOTAL = r"(?i)^(grand |sub-?)?(totals?|sum|summe|gesamt|average|avg|mean)\b|\btotal:?$"
OTHER_SUMMARY = r"^(max|min|maximum|minimum|median|sd|std|st\.? ?dev|variance|count|n)[.:]?$"
FEWEST_ROWS_UNDER_A_BARE_TOTAL, FEW_VALUES = 6, 10
_NINES = [float(f"{'9' * whole}.{'9' * part}") for whole in range(2, 11) for part in range(4)]
_NINES += [10.0**digits - less for digits in range(2, 6) for less in (2, 3)]  # 98, 997, ...
_ROUND = [digit * 10.0**zeros for digit in range(1, 10) for zeros in range(2, 7)]
MISSING_CODES = [*_NINES, *(-code for code in (9, 9.9, 9.99, 32767, 32768, *_NINES, *_ROUND))]
NO_DATES = np.array(["0001-01-01", "1899-12-30", "1900-01-01", "9999-12-31"], "M8[D]").astype(float)


def refuse_labelled_totals(table: Table, target: str, y: np.ndarray) -> None:
    """Rows that say Total or Average, and are that of the others or of their own group."""
    if not len(rows := np.flatnonzero(_is_labelled(table, TOTAL))):
        return
    is_summary = _is_labelled(table, f"{TOTAL}|{OTHER_SUMMARY}")
    foot = np.arange(np.flatnonzero(~is_summary).max(initial=-1) + 1, len(table))
    is_data = ~np.isin(np.arange(len(table)), [*rows, *foot])
    is_sum, is_mean = _sums_up(y, rows, is_data)
    if 2 * is_sum.sum() > len(rows):
        _refuse_rows(table, target, np.union1d(rows[is_sum], foot))
    # A rating of Average repeats, and may equal some mean by chance. A summary is at the foot.
    labels = {text for row in foot for text in table.row(row) if re.search(TOTAL, text)}
    if len(labels) == len(rows):
        others = (c.plain.to_numpy() for c in table.columns.values() if c.plain is not None)
        if is_mean.any() or any(_sums_up(values, rows, is_data)[0].any() for values in others):
            _refuse_rows(table, target, foot)


def _is_labelled(table: Table, pattern: str) -> np.ndarray:
    found = np.zeros(len(table), bool)
    for cells in table.columns.values():
        if cells.is_text and stripped(cells.words).str.contains(pattern).any():
            texts, counts, codes = cells.spellings
            is_rare = 3 * counts <= len(table)  # unlike the level "Average" of a rating
            found |= (texts.str.contains(pattern).to_numpy() & is_rare)[codes]
    return found


def _sums_up(values: np.ndarray, rows: np.ndarray, is_data: np.ndarray) -> np.ndarray:
    """(2, rows): whether each holds the sum, and the rounded mean, of its group or of all."""
    data = np.where(is_data, values, np.nan)
    sums, counts = np.nancumsum(data), np.cumsum(~np.isnan(data))
    groups = tuple(np.diff(running[rows], prepend=0) for running in (sums, counts))
    found, varies = np.zeros((2, len(rows)), bool), np.fmax.reduce(data) > np.fmin.reduce(data)
    for total, count in (groups, (sums[-1], counts[-1])):
        means = [(1, np.round(total / np.maximum(count, 1), digits)) for digits in (1, 2, 15)]
        for kind, figure in ((0, total), *means):
            found[kind] |= varies & (count > 1) & np.isclose(values[rows], figure, 1e-3, 0)
    return found


def refuse_bare_total(table: Table, target: str, columns: Columns) -> None:
    """A last row without a label, in which every number is the sum of those above."""
    numeric = [c for c in columns.values() if isinstance(c, np.ndarray) and not np.isnan(c[-1])]
    last = columns[target][-1]
    if len(table) < FEWEST_ROWS_UNDER_A_BARE_TOTAL or not abs(last) > 0:  # type: ignore[arg-type]
        return
    is_whole_row = len(numeric) > 1 or len(table) > 10 * FEWEST_ROWS_UNDER_A_BARE_TOTAL
    if is_whole_row and all(np.isclose(c[-1], np.nansum(c[:-1]), 1e-6, 0) for c in numeric):
        _refuse_rows(table, target, np.array([len(table) - 1]))


def _refuse_rows(table: Table, target: str, rows: np.ndarray) -> None:
    raise InputError(
        f"{table.place(rows[0], target)}: this is a total or an average of other rows. Use "
        f"{table.request.dropping(*table.lines[rows[:200]])}"
    )


def refuse_missing_codes(
    table: Table, name: str, values: np.ndarray, options: DataOptions, is_date: bool
) -> None:
    """A repeated code such as -999 that lies far outside the column's other values."""
    codes, show = (NO_DATES, shown) if is_date else (MISSING_CODES, "{:.15g}".format)
    if not any(end in codes for end in (np.fmin.reduce(values), np.fmax.reduce(values))):
        return
    distinct = np.unique(values[~np.isnan(values)])
    is_code = np.isin(distinct, codes)
    for code in distinct[is_code]:
        if (count := int((coded := values == code).sum())) < 2:
            continue
        row = int(coded.argmax())
        spelled = table.columns[name].at_row(row) if is_date else show(code)
        if spelled in options.keep_values or code in as_codes(options.keep_values):
            continue
        # -100 vouches for -200, but 998 not for 999, nor 9999 for -999.
        is_kin = (np.abs(distinct - code) <= 2) | (np.abs(distinct) >= 997) | is_date
        rest = distinct[~(is_code & is_kin)]
        if len(rest) and _lies_far(code, rest, is_date):
            raise InputError(
                f"{table.place(row, name)}: {spelled} occurs {count:,} times, far from the other "
                f"values ({show(rest.min())} to {show(rest.max())}). If it means missing, use "
                f"{list_override('data.na_values', options.na_values, spelled)} and if it is real, "
                f"use {list_override('data.keep_values', options.keep_values, spelled)}"
            )


def _lies_far(code: float, rest: np.ndarray, is_date: bool) -> bool:
    """`rest` holds the other values, each once and in order."""
    gap, span = max(rest[0] - code, code - rest[-1]), rest[-1] - rest[0]
    if code <= -99 and rest[0] >= 0 and not is_date:
        return bool(-code not in _ROUND or gap > span / 10)
    # A few price points, such as 199, 499 and 999, lie far apart by nature.
    spans = 3 if len(rest) < FEW_VALUES else 0.5 if abs(code) >= 999 else 1
    return bool(span and gap > spans * span)
