"""Decide which columns of a table are features, and say why the others are not."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from linreg_torch.data.encoding import Column, Columns, is_missing
from linreg_torch.data.features import MOST_TERMS
from linreg_torch.data.options import DataOptions
from linreg_torch.errors import InputError, list_override, listing
from linreg_torch.reading.cells import Cells
from linreg_torch.reading.days import read_days
from linreg_torch.reading.kinds import (
    DATE,
    TEXT,
    is_name_like,
    kind_of,
    spellings_of_missing_numbers,
)
from linreg_torch.reading.labels import Labels, read_labels
from linreg_torch.reading.options import Form
from linreg_torch.reading.table import Table
from linreg_torch.reading.values import read_numbers

MOST_LEVELS = MOST_TERMS
FEWEST_ROWS_TO_COUNT = 20  # a shorter run of 1, 2, 3 is as likely a measurement
ID_NAME = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")
INDEX_NAME = re.compile(r"(?i)(row[\W_]*)?(idx|index|names)|row|obs|#")
NUMBERING_NAME = re.compile(r"(?i)(?!day|week|month|quarter|year)(.*[\W_])?n[or]\.?")
YEARS, SERIALS = (1800, 2100), (36526, 49310)  # the second are 2000 to 2035 in a spreadsheet
POSSIBLE_COUNTER_NAME = re.compile(
    r"(?i)(row|rec(ord)?|obs(ervation)?|case|line|entry|item|sample|subject|participant|order|"
    r"serial|seq(uence)?|counter|key|s[lrn]?|[ni])?[\W_]*(id|n[or]|num(ber)?)?\W*"
)


@dataclass
class Choice:
    features: Columns = field(default_factory=dict)
    forms: dict[str, Form] = field(default_factory=dict)  # of the numbers and dates among them
    left_out: dict[str, str] = field(default_factory=dict)  # each with its reason
    text_missing: list[str] = field(default_factory=list)  # such as NA, if missing in categories

    def read(self, table: Table, name: str, kind: str) -> Column:
        if kind == TEXT:
            return read_labels(table, name, self.text_missing)
        values, self.forms[name] = (read_days if kind == DATE else read_numbers)(table, name)
        return values

    @property
    def reasons(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(repr(name))
        return [f"Left out {listing(names)}: {reason}." for reason, names in by_reason.items()]


def choose_features(
    table: Table, outcomes: list[str], options: DataOptions, intercept: bool
) -> Choice:
    def named(key: str) -> list[str]:
        return [table.require(name, f"data.{key}") for name in getattr(options, key) or []]

    asked, dropped, categorical = named("features"), set(named("drop")), named("categorical")
    wanted = {*asked, *categorical}
    if outcomes[0] in wanted:
        raise InputError(f"{outcomes[0]!r} is the target, so it cannot be a feature too.")
    others = [name for name in table.columns if name not in outcomes]
    names = [n for n in (others if options.features is None else asked) if n not in dropped]
    choice = Choice(text_missing=spellings_of_missing_numbers(table))
    for name in names:
        if name not in wanted and (reason := _why_unreadable(table, name)):
            choice.left_out[name] = reason
            continue
        kind = TEXT if name in categorical else kind_of(table, name)
        if kind == TEXT:
            _refuse_too_many_levels(table, name)
        column = choice.read(table, name, kind)
        if name not in wanted and (reason := _why_unusable(table, name, column, intercept)):
            choice.left_out[name] = reason
        else:
            choice.features[name] = column
        if len(choice.features) > MOST_TERMS:
            raise InputError(
                f"{table.source} gives {len(names):,} columns, and the limit is {MOST_TERMS:,} "
                "terms. Choose fewer in data.features."
            )
    if not choice.features:
        lead = f"{table.source} has no column to predict {outcomes[0]!r} from."
        raise InputError(
            " ".join([lead, *choice.reasons, "Name the columns to use in data.features."])
        )
    table.notes += choice.reasons + _notes_on_kept(table, choice, wanted)
    return choice


def _why_unreadable(table: Table, name: str) -> str | None:
    """What shows before a column is parsed, which might fail or take long."""
    cells = table.columns[name]
    if not cells.is_usable:
        return "neither numbers, dates nor text"
    if name in table.aside and 2 * (cells.text.fill_null("") == "").sum() >= len(table):
        return "remarks beside the table"
    is_vast = cells.is_text and len(cells.words) > MOST_LEVELS
    if is_vast and kind_of(table, name) == TEXT and is_name_like(cells.spellings.counts):
        return _names(cells)
    return None


def _names(cells: Cells) -> str:
    has_figures = cells.spellings.texts.head(100).str.contains(r"\d[-/.:]\d|(19|20)\d\d").all()
    return (
        "names rather than categories" + ", unless data.date_format makes them dates" * has_figures
    )


def _refuse_too_many_levels(table: Table, name: str) -> None:
    texts = table.cells(name).spellings.texts
    if len(texts) > MOST_LEVELS and (count := texts.str.to_lowercase().n_unique()) > MOST_LEVELS:
        raise InputError(
            f"{name!r} has {count:,} levels, and the limit is {MOST_LEVELS:,}. Merge its rare "
            f"levels, or use {list_override('data.drop', (), name)}"
        )


def _why_unusable(table: Table, name: str, column: Column, intercept: bool) -> str | None:
    missing = is_missing(column)
    values = column.codes if isinstance(column, Labels) else column
    values = values[~missing] if missing.any() else values
    if not len(values):
        return "empty"
    # Without an intercept, a constant column is the user's way to supply one.
    is_text = isinstance(column, Labels)
    if intercept and values.min() == values.max() and not (is_text and missing.any()):
        return "the same in every row" + " that has a value" * bool(missing.any())
    if is_text:
        return _names(table.columns[name]) if is_name_like(np.bincount(values)) else None
    is_counter = kind_of(table, name) != DATE and _is_counter(table, name, values)
    return "a row counter" if is_counter else None


def _is_counter(table: Table, name: str, values: np.ndarray) -> bool:
    """1, 2, 3 can be a real feature, such as hours of study, so the name has to agree."""
    if POSSIBLE_COUNTER_NAME.fullmatch(name) and _counts_rows(values):
        return True
    is_id, is_unnamed = ID_NAME.fullmatch(name) or INDEX_NAME.fullmatch(name), name in table.unnamed
    if not (is_id or is_unnamed or NUMBERING_NAME.fullmatch(name)) or (values % 1).any():
        return False
    if is_unnamed and YEARS[0] <= values.min() and values.max() <= YEARS[1]:
        return False
    if is_unnamed and name == next(iter(table.columns)):
        return True
    is_dense = len(values) >= FEWEST_ROWS_TO_COUNT and np.ptp(values) < 2 * len(values)
    is_distinct = pl.Series(values).n_unique() == len(values)
    return is_distinct and bool(is_id or is_dense or (np.diff(values) == 1).all())


def _counts_rows(values: np.ndarray) -> bool:
    is_long_run = len(values) >= FEWEST_ROWS_TO_COUNT and values[-1] - values[0] == len(values) - 1
    return bool(is_long_run and values[0] in (0, 1) and (np.diff(values) == 1).all())


def _notes_on_kept(table: Table, choice: Choice, wanted: set[str]) -> list[str]:
    notes, categories, with_na = [], [], []
    for name, column in choice.features.items():
        if isinstance(column, Labels):
            categories.append(repr(name))
            with_na += [repr(name)] * any(level.lower() == "na" for level in column.levels)
        elif not choice.forms[name].is_date and _may_be_serial_dates(column):
            notes.append(f"Read {name!r} as numbers. If it is dates, its day 0 is 1899-12-30.")
        elif name not in wanted and len(choice.features) > 1 and _counts_rows(column):
            drop = list_override("data.drop", (), name)
            notes.append(f"Kept {name!r}, which rises by 1 a row. If it only counts, use {drop}")
    if categories:
        notes.append(f"Treated as categories: {listing(categories)}.")
    if with_na:
        notes.append(f"NA is a level in {listing(with_na)}. For missing, use data.na_values=NA")
    if spelled := _missing_words(table, choice):
        notes.append(f"In categories, {listing(spelled)} is missing, as it is among the numbers.")
    return notes


def _may_be_serial_dates(values: np.ndarray) -> bool:
    """A spreadsheet's dates without their format. The slope is the same, but not the intercept."""
    first = values[:1000][~np.isnan(values[:1000])]
    return len(first) > 5 and bool(((first >= SERIALS[0]) & (first <= SERIALS[1])).all())


def _missing_words(table: Table, choice: Choice) -> list[str]:
    found: dict[str, str] = {}
    for name, column in choice.features.items():
        if isinstance(column, Labels) and choice.text_missing:
            texts = table.columns[name].spellings.texts
            words = texts.filter(texts.str.to_lowercase().is_in(choice.text_missing))
            found |= {word.lower(): repr(word) for word in words}
    return list(found.values())
