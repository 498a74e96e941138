"""Tell a column that only numbers the rows from one that measures something."""

import math
import re

import numpy as np
import polars as pl

from linreg_torch.data.strips import Strip
from linreg_torch.reading.table import Table

FEWEST_ROWS_TO_COUNT = 20  # a shorter run of 1, 2, 3 is as likely a measurement
MOST_COMPARED = 4_000_000  # values; of more, those with some hashes are searched for repeats
ID_NAME = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")
INDEX_NAME = re.compile(r"(?i)(row[\W_]*)?(idx|index|names)|row|obs|#")
NUMBERING_NAME = re.compile(r"(?i)(?!day|week|month|quarter|year)(.*[\W_])?n[or]\.?")
YEARS = (1800, 2100)
POSSIBLE_COUNTER_NAME = re.compile(
    r"(?i)(row|rec(ord)?|obs(ervation)?|case|line|entry|item|sample|subject|participant|order|"
    r"serial|seq(uence)?|counter|key|s[lrn]?|[ni])?[\W_]*(id|n[or]|num(ber)?)?\W*"
)


def is_counter(table: Table, name: str, strip: Strip) -> bool:
    """1, 2, 3 can be a real feature, such as hours of study, so the name has to agree."""
    if POSSIBLE_COUNTER_NAME.fullmatch(name) and counts_rows(strip):
        return True
    is_id, is_unnamed = ID_NAME.fullmatch(name) or INDEX_NAME.fullmatch(name), name in table.unnamed
    if not (is_id or is_unnamed or NUMBERING_NAME.fullmatch(name)):
        return False
    count, _, low, high = strip.extent
    has_fractions = any(strip.over(lambda values: (values % 1 > 0).any()))
    if has_fractions or (is_unnamed and YEARS[0] <= low and high <= YEARS[1]):
        return False
    if is_unnamed and name == next(iter(table.columns)):
        return True
    is_dense = count >= FEWEST_ROWS_TO_COUNT and high - low < 2 * count
    return bool(is_id or is_dense or _rises_by_one(strip)) and _is_distinct(strip)


def counts_rows(strip: Strip) -> bool:
    count, _, low, _ = strip.extent
    return count >= FEWEST_ROWS_TO_COUNT and low in (0, 1) and _rises_by_one(strip)


def _rises_by_one(strip: Strip) -> bool:
    def of(values: np.ndarray) -> tuple[bool, np.ndarray]:
        values = strip.present(values)
        return bool((np.diff(values) == 1).all()), values[:1].copy()

    count, _, low, high = strip.extent
    if high - low != count - 1:
        return False
    rises, firsts = zip(*strip.over(of), strict=True)
    return all(rises) and bool((np.diff(np.concatenate(firsts)) > 0).all())


def _is_distinct(strip: Strip) -> bool:
    count, _, low, high = strip.extent
    if high - low < count - 1:
        return False
    one_in = math.ceil(count / MOST_COMPARED)

    def some(values: np.ndarray) -> np.ndarray:
        values = strip.present(values)
        if one_in > 1:
            values = values[pl.Series(values).hash().to_numpy() % one_in == 0]
        return values[: 1 + pl.Series(values).n_unique()]  # which is enough to show a repeat

    values = np.concatenate(strip.over(some))
    return pl.Series(values).n_unique() == len(values)
