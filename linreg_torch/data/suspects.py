"""Stop at values that read as numbers, but are likely no measurements: totals, and codes."""

import re
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from linreg_torch.data.options import DataOptions
from linreg_torch.data.strips import Strip, lines_of
from linreg_torch.errors import InputError, list_override
from linreg_torch.reading.cells import Cells, stripped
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


def refuse_labelled_totals(table: Table, target: str, y: Strip) -> None:
    """Rows that say Total or Average, and are that of the others or of their own group."""
    names = [name for name, c in table.columns.items() if c.is_sampled or _has_label(c, TOTAL)]
    if not names:
        return
    everything = np.array([sum(y.over(np.nansum)), y.extent.present])
    for part in range(len(y.parts)):
        if _is_labelled(table.piece(part, names), TOTAL, table).any():
            values = y.parts[part][:]
            elsewhere = everything - [np.nansum(values), len(y.present(values))]
            _refuse_totals_in(table.piece(part, table.columns), table, target, values, elsewhere)


def _refuse_totals_in(
    piece: Table, table: Table, target: str, y: np.ndarray, elsewhere: np.ndarray
) -> None:
    rows = np.flatnonzero(_is_labelled(piece, TOTAL, table))
    is_summary = _is_labelled(piece, f"{TOTAL}|{OTHER_SUMMARY}", table)
    foot = np.arange(np.flatnonzero(~is_summary).max(initial=-1) + 1, len(piece))
    is_data = ~np.isin(np.arange(len(piece)), [*rows, *foot])
    is_sum, is_mean = _sums_up(y, rows, is_data, elsewhere)
    if 2 * is_sum.sum() > len(rows):
        _refuse_lines(piece, target, piece.lines[np.union1d(rows[is_sum], foot)])
    # A rating of Average repeats, and may equal some mean by chance. A summary is at the foot.
    labels = {text for row in foot for text in piece.row(row) if re.search(TOTAL, text)}
    if len(labels) == len(rows):
        others = (c.plain.to_numpy() for c in piece.columns.values() if c.plain is not None)
        if is_mean.any() or any(_sums_up(values, rows, is_data)[0].any() for values in others):
            _refuse_lines(piece, target, piece.lines[foot])


def _has_label(cells: Cells, pattern: str) -> bool:
    return cells.is_text and stripped(cells.words).str.contains(pattern).any()


def _is_labelled(piece: Table, pattern: str, table: Table) -> np.ndarray:
    found = np.zeros(len(piece), bool)
    for name, cells in piece.columns.items():
        if _has_label(cells, pattern):
            (texts, _, codes), (known, counts, _) = cells.spellings, table.columns[name].spellings
            common = known.filter(
                3 * counts > table.row_count
            )  # as the level "Average" of a rating
            found |= (texts.str.contains(pattern) & ~texts.is_in(common.to_list())).to_numpy()[
                codes
            ]
    return found


def _sums_up(
    values: np.ndarray, rows: np.ndarray, is_data: np.ndarray, elsewhere: ArrayLike = (0, 0)
) -> np.ndarray:
    """(2, rows): whether each holds the sum, and the rounded mean, of its group or of all.

    `elsewhere` is the sum and the count of the table's other pieces.
    """
    data = np.where(is_data, values, np.nan)
    sums, counts = np.nancumsum(data), np.cumsum(~np.isnan(data))
    groups = tuple(np.diff(running[rows], prepend=0) for running in (sums, counts))
    found, here = np.zeros((2, len(rows)), bool), np.array([sums[-1], counts[-1]])
    varies = np.fmax.reduce(data) > np.fmin.reduce(data)
    for total, count in (groups, here, here + elsewhere):
        means = [(1, np.round(total / np.maximum(count, 1), digits)) for digits in (1, 2, 15)]
        is_telling = (varies | (count > counts[-1])) & (count > 1)
        for kind, figure in ((0, total), *means):
            found[kind] |= is_telling & np.isclose(values[rows], figure, 1e-3, 0)
    return found


def refuse_bare_total(table: Table, target: str, columns: dict[str, Strip]) -> None:
    """A last row without a label, in which every number is the sum of those above."""
    rows, last, _ = _feet(columns[target])
    is_total, numbers = (rows >= FEWEST_ROWS_UNDER_A_BARE_TOTAL) & (np.abs(last) > 0), 0
    for strip in (strip for strip in columns.values() if strip.levels is None):
        if not is_total.any():
            return
        _, last, above = _feet(strip)
        is_total &= np.isnan(last) | np.isclose(last, above, 1e-6, 0)
        numbers += ~np.isnan(last)
    if (
        is_total := is_total & ((numbers > 1) | (rows > 10 * FEWEST_ROWS_UNDER_A_BARE_TOTAL))
    ).any():
        lines = lines_of(table).over(lambda lines: lines[-1])
        _refuse_lines(table, target, np.unique(np.array([*lines, lines[-1]])[is_total]))


def _feet(strip: Strip) -> np.ndarray:
    """(3, pieces + 1): the rows, the last value and the sum above it. The whole comes last."""
    rows, last, above = feet = np.array(strip.over(lambda v: (len(v), v[-1], np.nansum(v[:-1])))).T
    return np.c_[feet, [rows.sum(), last[-1], above.sum() + np.nansum(last[:-1])]]


def _refuse_lines(table: Table, target: str, lines: np.ndarray) -> None:
    raise InputError(
        f"{table.place_of(lines[0], target)}: this is a total or an average of other rows. Use "
        f"{table.request.dropping(*lines[:200])}"
    )


def refuse_missing_codes(
    table: Table, name: str, strip: Strip, options: DataOptions, is_date: bool
) -> None:
    """A repeated code such as -999 that lies far outside the column's other values."""
    codes, show = (NO_DATES, shown) if is_date else (MISSING_CODES, "{:.15g}".format)
    if not (strip.extent.low in codes or strip.extent.high in codes):
        return

    def telling(values: np.ndarray) -> np.ndarray:
        distinct = np.unique(strip.present(values))
        others = distinct[~(is_code := np.isin(distinct, codes))]
        return np.r_[distinct[is_code], others[:FEW_VALUES], others[-1:]]

    distinct = np.unique(np.concatenate(strip.over(telling)))
    is_code = np.isin(distinct, codes)
    for code in distinct[is_code]:
        # -100 vouches for -200, but 998 not for 999, nor 9999 for -999.
        is_kin = (np.abs(distinct - code) <= 2) | (np.abs(distinct) >= 997) | is_date
        rest = distinct[~(is_code & is_kin)]
        if not (len(rest) and _lies_far(code, rest, is_date)):
            continue
        count, (line, *_), _ = strip.where(partial(np.equal, code), lines_of(table))
        spelled = _cell_at(table, line, name) if is_date else show(code)
        is_real = spelled in options.keep_values or code in as_codes(options.keep_values)
        if count > 1 and not is_real:
            raise InputError(
                f"{table.place_of(line, name)}: {spelled} occurs {count:,} times, far from the "
                f"other values ({show(rest.min())} to {show(rest.max())}). If it means missing, "
                f"use {list_override('data.na_values', options.na_values, spelled)} and if it is "
                f"real, use {list_override('data.keep_values', options.keep_values, spelled)}"
            )


def _cell_at(table: Table, line: int, name: str) -> str:
    found = [
        table.piece(part, [name]).columns[name].at_row(int(row))
        for part, lines in enumerate(lines_of(table).parts)
        for row in np.flatnonzero(lines[:] == line)
    ]
    return table.team.joined(found)[0]


def _lies_far(code: float, rest: np.ndarray, is_date: bool) -> bool:
    """`rest` holds the lowest other values and the highest, each once and in order."""
    gap, span = max(rest[0] - code, code - rest[-1]), rest[-1] - rest[0]
    if code <= -99 and rest[0] >= 0 and not is_date:
        return bool(-code not in _ROUND or gap > span / 10)
    # A few price points, such as 199, 499 and 999, lie far apart by nature.
    spans = 3 if len(rest) < FEW_VALUES else 0.5 if abs(code) >= 999 else 1
    return bool(span and gap > spans * span)
