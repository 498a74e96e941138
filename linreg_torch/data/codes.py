"""Stop at values that read as numbers, but are likely codes for a missing one."""

from functools import partial

import numpy as np

from linreg_torch.data.options import DataOptions
from linreg_torch.data.strips import Strip, lines_of
from linreg_torch.errors import InputError
from linreg_torch.reading.dates import shown
from linreg_torch.reading.missing import as_codes
from linreg_torch.reading.table import Table
from linreg_torch.wording import list_override

FEW_VALUES = 10
_NINES = [float(f"{'9' * whole}.{'9' * part}") for whole in range(2, 11) for part in range(4)]
_NINES += [10.0**digits - less for digits in range(2, 6) for less in (2, 3)]  # 98, 997, ...
_ROUND = [digit * 10.0**zeros for digit in range(1, 10) for zeros in range(2, 7)]
MISSING_CODES = [*_NINES, *(-code for code in (9, 9.9, 9.99, 32767, 32768, *_NINES, *_ROUND))]
NO_DATES = np.array(["0001-01-01", "1899-12-30", "1900-01-01", "9999-12-31"], "M8[D]").astype(float)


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
