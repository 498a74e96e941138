"""Decide which columns and rows of a table take part, and record what was left out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linreg_torch.data.choice import Choice, choose_features
from linreg_torch.data.encoding import Columns, is_missing, take
from linreg_torch.data.options import DataOptions
from linreg_torch.data.suspects import (
    refuse_bare_total,
    refuse_labelled_totals,
    refuse_missing_codes,
)
from linreg_torch.errors import InputError, counted, listing
from linreg_torch.reading.kinds import DATE, NUMBER, TEXT, is_plain, kind_of
from linreg_torch.reading.labels import Labels
from linreg_torch.reading.options import Form
from linreg_torch.reading.table import Table
from linreg_torch.reading.values import read_numbers


@dataclass(frozen=True)
class Selection:
    features: Columns
    y: np.ndarray
    weight: np.ndarray | None
    weight_name: str
    forms: dict[str, Form]  # of the target, and of the numbers and dates among the features
    text_missing: list[str]  # words such as NA that mean "missing" in this table's categories
    notes: list[str]
    decisions: dict[str, dict[str, Any]]  # by column, in full where the notes are brief
    costly: list[str]  # the features whose missing values cost rows
    lines: np.ndarray  # where each row stands in the source


def select(table: Table, target: str, options: DataOptions, intercept: bool) -> Selection:
    # A sweep selects from one table many times, and each gets only its own notes.
    table = replace(table, notes=list(table.notes))
    y, target_form = _target(table, target)
    refuse_labelled_totals(table, target, y)
    outcomes: Columns = {target: y}
    weight, weight_name, roles = None, "", {target: "target"}
    if options.weight is not None:
        weight_name = table.require(options.weight, "data.weight")
        weight = outcomes[weight_name] = row_weights(table, weight_name)
        roles.setdefault(weight_name, "weight")
    choice = choose_features(table, list(outcomes), options, intercept)
    features, forms = choice.features, choice.forms | {target: target_form}
    refuse_bare_total(table, target, outcomes | features)
    for name, column in (outcomes | features).items():
        if not isinstance(column, Labels):
            refuse_missing_codes(table, name, column, options, forms.get(name, Form()).is_date)
    for name in (table.require(name, "data.require") for name in options.require):
        if name in features:
            outcomes[name] = features[name]
        elif name not in outcomes:
            outcomes[name] = choice.read(table, name, kind_of(table, name))
    gaps = {n: gap for n, c in (outcomes | features).items() if (gap := is_missing(c)).any()}
    kept = _rows(table, outcomes, gaps, options.missing)
    if weight is not None and not weight[kept].any():
        raise InputError(f"Every row has a weight of 0 in {options.weight!r}.")
    return Selection(
        take(features, kept),
        y[kept],
        None if weight is None else weight[kept],
        weight_name,
        forms,
        choice.text_missing,
        list(dict.fromkeys(table.notes)),
        _decisions(table, choice, roles, gaps, kept),
        [name for name in features if name in gaps and not gaps[name][kept].any()],
        table.lines[kept],
    )


def _target(table: Table, target: str) -> tuple[np.ndarray, Form]:
    cells = table.cells(target)
    if not is_plain(table, cells) and (kind := kind_of(table, target)) != NUMBER:
        raise InputError(
            f"The target {target!r} holds {'dates' if kind == DATE else 'text'}, such as "
            f"{[text[:60] for text in cells.spellings.texts[:3]]}. Regression predicts a number, "
            "so choose a numeric column."
        )
    return read_numbers(table, target)


def row_weights(table: Table, name: str) -> np.ndarray:
    weights = read_numbers(table, name).array
    if (negative := weights < 0).any():
        row = int(negative.argmax())
        raise InputError(f"{table.place(row, name)}: a weight cannot be {weights[row]:g}.")
    return weights


def _decisions(
    table: Table,
    choice: Choice,
    roles: dict[str, str],
    gaps: dict[str, np.ndarray],
    kept: np.ndarray | slice,
) -> dict[str, dict[str, Any]]:
    for name, column in choice.features.items():
        is_text = isinstance(column, Labels)
        roles[name] = TEXT if is_text else DATE if choice.forms[name].is_date else NUMBER
    decisions: dict[str, dict[str, Any]] = {}
    for name in table.columns:
        if name not in roles:
            decisions[name] = {"used_as": None, "why": choice.left_out.get(name, "not asked for")}
            continue
        gap = gaps.get(name)
        missing, imputed = (0, 0) if gap is None else (int(gap.sum()), int(gap[kept].sum()))
        decisions[name] = {"used_as": roles[name], "missing": missing, "imputed": imputed}
    return decisions


def _rows(
    table: Table, outcomes: Columns, gaps: dict[str, np.ndarray], policy: str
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
            table.notes.append(f"Dropped {counted(count, 'row')} with no {name!r}.")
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
        table.notes.append(
            f"Filled {cells} with the training mean or a level of their own, in {where}."
        )
        return usable
    if not complete.any():
        raise InputError(f"Every row lacks a value in one of {where}. Use data.missing=impute")
    dropped = counted(int(usable.sum() - complete.sum()), "row")
    table.notes.append(f"Dropped {dropped} with a missing value in {where}.")
    return complete
