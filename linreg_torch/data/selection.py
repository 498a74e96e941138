"""Decide which columns and rows of a table take part, and say what was left out."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from linreg_torch.data.encoding import Column, Columns, is_missing, take
from linreg_torch.data.options import DataOptions, list_override
from linreg_torch.data.table import Labels, Table
from linreg_torch.errors import InputError, counted, listing

MANY_LEVELS, FEW_ROWS_PER_LEVEL = 20, 5
ID_NAME = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")
COUNTER_NAME = re.compile(r"(?i)(.*[\W_])?(idx|index|no\.?|nr|row|rownames|obs)|#")
MISSING_CODE = re.compile(r"-?99+|-[1-9]00+")
FEWEST_CODE_REPEATS = 3


@dataclass(frozen=True)
class Selection:
    features: Columns
    y: np.ndarray
    weight: np.ndarray | None
    text_missing: list[str]  # words such as NA that mean "missing" in this table's categories
    notes: list[str]
    costly: list[str]  # the features whose missing values cost rows
    lines: np.ndarray  # where each row stands in the source


def select(table: Table, target: str, options: DataOptions, intercept: bool) -> Selection:
    notes: list[str] = []
    if not table.is_numeric(target):
        raise InputError(
            f"The target {target!r} holds text, such as {table.labels(target, ()).levels[:3]}. "
            "Regression predicts a number, so choose a numeric column."
        )
    y = table.numbers(target)
    outcomes: Columns = {target: y}
    _refuse_total_row(table, target, y)
    weight = None
    if options.weight is not None:
        name = table.require(options.weight, "data.weight")
        weight = outcomes[name] = _row_weights(table, name)
    features, text_missing = _features(table, list(outcomes), options, intercept, notes)
    for name, column in (outcomes | features).items():
        if not isinstance(column, Labels):
            _refuse_missing_codes(table, name, column, options)
    for name in (table.require(name, "data.require") for name in options.require):
        if name not in outcomes:
            outcomes[name] = features[name] if name in features else _column(table, name)
    gaps = {n: gap for n, c in (outcomes | features).items() if (gap := is_missing(c)).any()}
    kept = _rows(table, outcomes, gaps, options.missing, notes)
    if weight is not None and not weight[kept].any():
        raise InputError(f"Every row has a weight of 0 in {options.weight!r}.")
    return Selection(
        take(features, kept),
        y[kept],
        None if weight is None else weight[kept],
        text_missing,
        list(dict.fromkeys(table.notes + notes)),
        [name for name in features if name in gaps and not gaps[name][kept].any()],
        table.lines[kept],
    )


def _column(table: Table, name: str) -> Column:
    if table.is_numeric(name):
        return table.numbers(name)
    return table.labels(name, table.spellings_of_missing_numbers())


def _row_weights(table: Table, name: str) -> np.ndarray:
    weights = table.numbers(name)
    if (negative := weights < 0).any():
        row = int(negative.argmax())
        raise InputError(f"{table.place(row, name)}: a weight cannot be {weights[row]:g}.")
    return weights


def _features(
    table: Table, outcomes: list[str], options: DataOptions, intercept: bool, notes: list[str]
) -> tuple[Columns, list[str]]:
    def named(key: str) -> list[str]:
        return [table.require(name, f"data.{key}") for name in getattr(options, key) or []]

    asked, dropped, categorical = named("features"), named("drop"), named("categorical")
    if outcomes[0] in asked + categorical:
        raise InputError(f"{outcomes[0]!r} is the target, so it cannot be a feature too.")
    others = [name for name in table.columns if name not in outcomes]
    names = [n for n in (others if options.features is None else asked) if n not in dropped]
    texts = {name for name in names if name in categorical or not table.is_numeric(name)}
    text_missing = table.spellings_of_missing_numbers() if texts else []

    features: Columns = {}
    left_out: dict[str, list[str]] = {}
    for name in names:
        column = table.labels(name, text_missing) if name in texts else table.numbers(name)
        reason = (
            None if name in asked + categorical else _why_unusable(table, name, column, intercept)
        )
        if reason:
            left_out.setdefault(reason, []).append(repr(name))
        else:
            features[name] = column
    reasons = [f"Left out {listing(names)}: {reason}." for reason, names in left_out.items()]
    if not features:
        raise InputError(
            " ".join([f"{table.source} has no column to predict {outcomes[0]!r} from.", *reasons])
            + " Name the columns to use in data.features."
        )
    notes += reasons
    if categories := [repr(name) for name in features if name in texts]:
        notes.append(f"Treated as categories: {listing(categories)}.")
    return features, text_missing


def _why_unusable(table: Table, name: str, column: Column, intercept: bool) -> str | None:
    missing = is_missing(column)
    values = column.codes if isinstance(column, Labels) else column
    values = values[~missing] if missing.any() else values
    if not len(values):
        return "empty"
    # Without an intercept, a constant column is the user's way to supply one.
    is_text = isinstance(column, Labels)
    if intercept and values.min() == values.max() and not (is_text and missing.any()):
        return "the same in every row"
    if isinstance(column, Labels):
        sizes = np.bincount(values)
        sparse = len(sizes) > MANY_LEVELS and len(values) < FEW_ROWS_PER_LEVEL * len(sizes)
        mostly_unique = 2 * (sizes == 1).sum() > len(values) > 2
        return "names rather than categories" if sparse or mostly_unique else None
    return "a row counter" if _is_counter(table, name, values) else None


def _is_counter(table: Table, name: str, values: np.ndarray) -> bool:
    """1, 2, 3 can be a real feature, such as hours of study, so the name has to agree."""
    is_id, is_unnamed = ID_NAME.fullmatch(name), name in table.unnamed
    if not (is_id or is_unnamed or COUNTER_NAME.fullmatch(name)) or (values % 1).any():
        return False
    if is_unnamed and name == next(iter(table.columns)):
        return True
    is_dense = np.ptp(values) < 2 * len(values)
    return pl.Series(values).n_unique() == len(values) and bool(is_id or is_dense)


def _refuse_total_row(table: Table, target: str, y: np.ndarray) -> None:
    cells = [str(column[-1]) for column in table.columns.values()]
    is_labelled = any(re.match(r"(?i)\s*(grand )?(totals?|sum)\b", cell) for cell in cells)
    if is_labelled and len(table) > 2 and np.isclose(y[-1], np.nansum(y[:-1]), rtol=1e-3):
        dropped = list_override("drop_lines", table.options.drop_lines, table.lines[-1])
        raise InputError(
            f"{table.place(-1, target)}: this is the total of the rows above. Use {dropped}"
        )


def _refuse_missing_codes(
    table: Table, name: str, values: np.ndarray, options: DataOptions
) -> None:
    """Stop at a repeated code such as -999 that lies far outside the column's other values."""
    for code in (np.fmin.reduce(values), np.fmax.reduce(values)):
        spelled = f"{code:.15g}"
        if not MISSING_CODE.fullmatch(spelled) or spelled in options.keep_values:
            continue
        coded = values == code
        rest = values[~coded & ~np.isnan(values)]
        if coded.sum() < FEWEST_CODE_REPEATS or not len(rest) or rest.min() == rest.max():
            continue
        if np.abs(rest - code).min() > np.ptp(rest) or code < 0 <= rest.min():
            raise InputError(
                f"{table.place(int(coded.argmax()), name)}: {spelled} occurs {coded.sum():,} "
                f"times, far from the other values ({rest.min():g} to {rest.max():g}). If it means "
                f"missing, use {list_override('na_values', options.na_values, spelled)} and if it "
                f"is real, use {list_override('keep_values', options.keep_values, spelled)}"
            )


def _rows(
    table: Table, outcomes: Columns, gaps: dict[str, np.ndarray], policy: str, notes: list[str]
) -> np.ndarray | slice:
    if not gaps:
        return slice(None)
    if policy == "error":
        name = min(gaps, key=lambda name: gaps[name].argmax())
        raise InputError(
            f"{table.place(int(gaps[name].argmax()), name)}: the value is missing. Fill it in, or "
            "use data.missing=drop or data.missing=impute"
        )
    usable = np.ones(len(table), bool)
    for name in (name for name in outcomes if name in gaps):
        if count := int((usable & gaps[name]).sum()):
            notes.append(f"Dropped {counted(count, 'row')} with no {name!r}.")
        usable &= ~gaps[name]
    if not usable.any():
        raise InputError(f"No row of {table.source} has a value for {' and '.join(outcomes)}.")
    holes = {name: gap & usable for name, gap in gaps.items() if (gap & usable).any()}
    if not holes:
        return usable
    complete = usable & ~np.any(list(holes.values()), axis=0)
    where = listing([repr(name) for name in holes], 4)
    if policy == "impute" or (policy == "auto" and 2 * complete.sum() < usable.sum()):
        cells = counted(sum(int(hole.sum()) for hole in holes.values()), "missing cell")
        notes.append(f"Filled {cells} with the training mean or a level of their own, in {where}.")
        return usable
    if not complete.any():
        raise InputError(f"Every row lacks a value in one of {where}. Use data.missing=impute")
    dropped = counted(int(usable.sum() - complete.sum()), "row")
    notes.append(f"Dropped {dropped} with a missing value in {where}.")
    return complete
