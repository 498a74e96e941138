"""Decide which columns of a table are features, and say why the others are not."""

from dataclasses import dataclass, field

import numpy as np

from linreg_torch.data.counters import counts_rows, is_counter
from linreg_torch.data.features import MOST_TERMS
from linreg_torch.data.options import DataOptions
from linreg_torch.data.strips import Column, Strip, strip_of
from linreg_torch.errors import InputError
from linreg_torch.reading.cells import Cells
from linreg_torch.reading.days import read_days
from linreg_torch.reading.kinds import (
    DATE,
    TEXT,
    is_name_like,
    kind_of,
    spellings_of_missing_numbers,
)
from linreg_torch.reading.labels import read_labels
from linreg_torch.reading.options import Form
from linreg_torch.reading.table import Table
from linreg_torch.reading.tally import MOST_SPELLINGS
from linreg_torch.reading.values import read_numbers
from linreg_torch.wording import list_override, listing

MOST_LEVELS = MOST_TERMS
SERIALS = (36526, 49310)  # 2000 to 2035 in a spreadsheet


@dataclass
class Choice:
    features: dict[str, Strip] = field(default_factory=dict)
    forms: dict[str, Form] = field(default_factory=dict)  # of the numbers and dates among them
    left_out: dict[str, str] = field(default_factory=dict)  # each with its reason
    text_missing: list[str] = field(default_factory=list)  # such as NA, if missing in categories

    def read(self, table: Table, name: str, kind: str) -> Column:
        if kind == TEXT:
            return read_labels(table, name, self.text_missing)
        values, self.forms[name] = (read_days if kind == DATE else read_numbers)(table, name)
        return values

    def strip(self, table: Table, name: str, kind: str) -> Strip:
        column = self.read(table, name, kind)
        return strip_of(table, name, column, self.forms.get(name), self.text_missing)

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
        strip = choice.strip(table, name, kind)
        if name not in wanted and (reason := _why_unusable(table, name, strip, intercept)):
            choice.left_out[name] = reason
        else:
            choice.features[name] = strip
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
    if name in table.aside and cells.blank_share >= 0.5:
        return "remarks beside the table"
    is_vast = cells.is_sampled or (cells.is_text and len(cells.words) > MOST_LEVELS)
    if is_vast and kind_of(table, name) == TEXT and is_name_like(cells.spellings.counts):
        return _names(cells)
    return None


def _names(cells: Cells) -> str:
    has_figures = cells.spellings.texts.head(100).str.contains(r"\d[-/.:]\d|(19|20)\d\d").all()
    return (
        "names rather than categories" + ", unless data.date_format makes them dates" * has_figures
    )


def _refuse_too_many_levels(table: Table, name: str) -> None:
    texts, is_sampled = table.cells(name).spellings.texts, table.cells(name).is_sampled
    count = texts.str.to_lowercase().n_unique() if len(texts) > MOST_LEVELS else 0
    how_many = f"over {MOST_SPELLINGS:,}" if is_sampled else f"{count:,}"
    if count > MOST_LEVELS or is_sampled:
        raise InputError(
            f"{name!r} has {how_many} levels, and the limit is "
            f"{MOST_LEVELS:,}. Merge its rare levels, or use {list_override('data.drop', (), name)}"
        )


def _why_unusable(table: Table, name: str, strip: Strip, intercept: bool) -> str | None:
    (present, missing, low, high), is_text = strip.extent, strip.levels is not None
    if not present:
        return "empty"
    # Without an intercept, a constant column is the user's way to supply one.
    if intercept and low == high and not (is_text and missing):
        return "the same in every row" + " that has a value" * bool(missing)
    if levels := strip.levels:
        sizes = sum(strip.over(lambda codes: np.bincount(codes + 1, None, len(levels) + 1)[1:]))
        return _names(table.columns[name]) if is_name_like(np.asarray(sizes)) else None
    return (
        "a row counter" if kind_of(table, name) != DATE and is_counter(table, name, strip) else None
    )


def _notes_on_kept(table: Table, choice: Choice, wanted: set[str]) -> list[str]:
    notes, categories, with_na = [], [], []
    for name, strip in choice.features.items():
        may_count = name not in wanted and len(choice.features) > 1 and not strip.extent.missing
        if strip.levels is not None:
            categories.append(repr(name))
            with_na += [repr(name)] * any(level.lower() == "na" for level in strip.levels)
        elif not choice.forms[name].is_date and _may_be_serial_dates(strip):
            notes.append(f"Read {name!r} as numbers. If it is dates, its day 0 is 1899-12-30.")
        elif may_count and counts_rows(strip):
            drop = list_override("data.drop", (), name)
            notes.append(f"Kept {name!r}, which rises by 1 a row. If it only counts, use {drop}")
    if categories:
        notes.append(f"Treated as categories: {listing(categories)}.")
    if with_na:
        notes.append(f"NA is a level in {listing(with_na)}. For missing, use data.na_values=NA")
    if spelled := _missing_words(table, choice):
        notes.append(f"In categories, {listing(spelled)} is missing, as it is among the numbers.")
    return notes


def _may_be_serial_dates(strip: Strip) -> bool:
    """A spreadsheet's dates without their format. The slope is the same, but not the intercept."""
    first = strip.present(strip.head(1000)) if strip.extent.high >= SERIALS[0] else np.empty(0)
    return len(first) > 5 and bool(((first >= SERIALS[0]) & (first <= SERIALS[1])).all())


def _missing_words(table: Table, choice: Choice) -> list[str]:
    found: dict[str, str] = {}
    for name, strip in choice.features.items():
        if strip.levels is not None and choice.text_missing:
            texts = table.columns[name].spellings.texts
            words = texts.filter(texts.str.to_lowercase().is_in(choice.text_missing))
            found |= {word.lower(): repr(word) for word in words}
    return list(found.values())
