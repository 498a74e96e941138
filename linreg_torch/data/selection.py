"""Decide which columns and rows of a table take part, and record what was left out."""

import hashlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linreg_torch.data.choice import Choice, choose_features
from linreg_torch.data.codes import refuse_missing_codes
from linreg_torch.data.gaps import settle_gaps
from linreg_torch.data.options import DataOptions
from linreg_torch.data.rows import block_slices
from linreg_torch.data.strips import Strip, lines_of, strip_of
from linreg_torch.data.totals import refuse_bare_total, refuse_labelled_totals
from linreg_torch.distributed import Team
from linreg_torch.errors import InputError
from linreg_torch.passes import counting
from linreg_torch.reading.kinds import DATE, NUMBER, TEXT, is_plain, kind_of
from linreg_torch.reading.options import Form
from linreg_torch.reading.spool import Spool
from linreg_torch.reading.table import Table
from linreg_torch.reading.values import read_numbers

HASHING_THREADS = 4


@dataclass(frozen=True)
class Selection:
    features: dict[str, Strip]
    y: Strip
    weight: Strip | None
    weight_name: str
    forms: dict[str, Form]  # of the target, and of the numbers and dates among the features
    text_missing: list[str]  # words such as NA that mean "missing" in this table's categories
    notes: list[str]
    decisions: dict[str, dict[str, Any]]  # by column, in full where the notes are brief
    costly: list[str]  # the features whose missing values cost rows
    lines: Strip  # where each row stands in the source
    is_streamed: bool

    @property
    def team(self) -> Team:
        return self.y.team

    @cached_property
    def shares(self) -> list[int]:
        """The rows that each process holds."""
        return self.team.gather(sum(map(len, self.y.parts)))

    @property
    def count(self) -> int:
        return sum(self.shares)

    @cached_property
    def fingerprint(self) -> str:
        """Of the values that are used, however their file is written and wherever it lies."""
        columns, count = self.features | {"": self.y, "(weight)": self.weight}, len(self.y.parts)

        def of(part: int) -> str:
            digest = hashlib.sha256()
            for name, strip in columns.items():
                digest.update(json.dumps([name, (strip and strip.levels) or []]).encode())
                digest.update(np.ascontiguousarray(strip.parts[part][:]).data if strip else b"")
            return digest.hexdigest()

        with ThreadPoolExecutor(HASHING_THREADS) as pool:
            done = pool.map(of, range(count))
            digests = [next(done) for _ in counting("Fingerprinting the rows", count)]
        first, *later = digests = self.team.joined(digests)
        return hashlib.sha256("".join(digests).encode()).hexdigest() if later else first

    def blocks(self, width: int) -> Iterator[tuple[int, slice, int]]:
        """This process's blocks: the piece, the span in it, and the number of the first row."""
        first = sum(self.shares[: self.team.rank])
        for part in counting("Going through the rows", len(self.y.parts)):
            if count := len(self.y.parts[part]):
                yield from ((part, span, first + span.start) for span in block_slices(count, width))
            first += count

    def shared_among(self, team: Team) -> "Selection":
        """Each process keeps its own stretch of a table that all have read whole."""
        if team.size == self.team.size:
            return self
        if len(set(team.gather(self.fingerprint))) > 1:
            raise InputError("The processes have read different tables. Give them all the same.")
        own = slice(*(self.count * rank // team.size for rank in (team.rank, team.rank + 1)))

        def cut(strip: Strip) -> Strip:
            return Strip([strip.parts[0][own].copy()], strip.levels, team)

        shared = replace(
            self,
            features={name: cut(strip) for name, strip in self.features.items()},
            y=cut(self.y),
            weight=self.weight and cut(self.weight),
            lines=cut(self.lines),
        )
        vars(shared)["fingerprint"] = self.fingerprint  # so that any number of them can resume
        return shared


def select(table: Table, target: str, options: DataOptions, intercept: bool) -> Selection:
    # A sweep selects from one table many times, and each gets only its own notes.
    table = replace(table, notes=table.notes + table.omissions)
    (y, target_form), lines = _target(table, target), lines_of(table)
    refuse_labelled_totals(table, target, y)
    outcomes = {target: y}
    weight, weight_name, roles = None, "", {target: "target"}
    if options.weight is not None:
        weight_name = table.require(options.weight, "data.weight")
        weight = outcomes[weight_name] = row_weights(table, weight_name)
        roles.setdefault(weight_name, "weight")
    choice = choose_features(table, list(outcomes), options, intercept)
    features, forms = choice.features, choice.forms | {target: target_form}
    refuse_bare_total(table, target, outcomes | features)
    for name, strip in (outcomes | features).items():
        if strip.levels is None:
            refuse_missing_codes(table, name, strip, options, forms.get(name, Form()).is_date)
    for name in (table.require(name, "data.require") for name in options.require):
        if name in features:
            outcomes[name] = features[name]
        elif name not in outcomes:
            outcomes[name] = choice.strip(table, name, kind_of(table, name))
    columns = outcomes | features
    gaps = settle_gaps(table, columns, outcomes, lines, options.missing)
    spool, parts = Spool(table.is_streamed), range(len(lines.parts))
    kept = [spool.put(gaps.kept(part)) for part in parts] if gaps.needed else None
    if weight and not (weight := weight.only(kept, spool)).extent.high:
        raise InputError(f"Every row has a weight of 0 in {options.weight!r}.")
    return Selection(
        {name: strip.only(kept, spool) for name, strip in features.items()},
        y.only(kept, spool),
        weight,
        weight_name,
        forms,
        choice.text_missing,
        list(dict.fromkeys(table.notes)),
        _decisions(table, choice, roles, columns, gaps.filled),
        [name for name, s in features.items() if s.extent.missing and name not in gaps.filled],
        lines.only(kept, spool),
        table.is_streamed,
    )


def _target(table: Table, target: str) -> tuple[Strip, Form]:
    cells = table.cells(target)
    if not is_plain(table, cells) and (kind := kind_of(table, target)) != NUMBER:
        raise InputError(
            f"The target {target!r} holds {'dates' if kind == DATE else 'text'}, such as "
            f"{[text[:60] for text in cells.spellings.texts[:3]]}. Regression predicts a number, "
            "so choose a numeric column."
        )
    values, form = read_numbers(table, target)
    return strip_of(table, target, values, form), form


def row_weights(table: Table, name: str) -> Strip:
    weights = strip_of(table, name, *read_numbers(table, name))
    if weights.extent.low < 0:
        _, (line, *_), (value, *_) = weights.where(lambda values: values < 0, lines_of(table))
        raise InputError(f"{table.place_of(line, name)}: a weight cannot be {value:g}.")
    return weights


def _decisions(
    table: Table,
    choice: Choice,
    roles: dict[str, str],
    columns: dict[str, Strip],
    filled: dict[str, int],
) -> dict[str, dict[str, Any]]:
    for name, strip in choice.features.items():
        is_text = strip.levels is not None
        roles[name] = TEXT if is_text else DATE if choice.forms[name].is_date else NUMBER
    decisions: dict[str, dict[str, Any]] = {}
    for name in table.columns:
        if name not in roles:
            decisions[name] = {"used_as": None, "why": choice.left_out.get(name, "not asked for")}
            continue
        missing, imputed = columns[name].extent.missing, filled.get(name, 0)
        decisions[name] = {"used_as": roles[name], "missing": missing, "imputed": imputed}
    return decisions
