"""A typed column in pieces, which may lie in memory, on disk or with other processes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from linreg_torch.distributed import ALONE, Team
from linreg_torch.passes import counting
from linreg_torch.reading.days import read_known
from linreg_torch.reading.digest import Digest
from linreg_torch.reading.labels import Labels, read_labels
from linreg_torch.reading.marks import file_marks
from linreg_torch.reading.names import level_key
from linreg_torch.reading.options import Form
from linreg_torch.reading.spool import Spool, Stored
from linreg_torch.reading.table import Table

Result = TypeVar("Result")
Column = np.ndarray | Labels

MOST_LINES_FOUND = 10


class Extent(NamedTuple):
    present: int
    missing: int
    low: float  # NaN if no value is present
    high: float


class Found(NamedTuple):
    rows: int
    lines: list[int]  # of the first few
    values: list[float]


@dataclass(frozen=True, eq=False)
class Strip:
    parts: list[Stored]  # this process's. The strips of one table are cut alike
    levels: list[str] | None = None  # of a category, whose values are then codes
    team: Team = ALONE

    def at(self, part: int, span: slice, rows: slice | np.ndarray = slice(None)) -> Column:
        return self.typed(self.parts[part][span][rows])

    def typed(self, values: np.ndarray) -> Column:
        return values if self.levels is None else Labels(values, self.levels)

    def over(self, function: Callable[..., Result], *others: "Strip") -> list[Result]:
        """A small result from each piece of every process, in order."""
        strips = (self, *others)
        pieces = (i for i in counting("Checking columns", len(self.parts)) if len(self.parts[i]))
        return self.team.joined([function(*(s.parts[i][:] for s in strips)) for i in pieces])

    def is_missing(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(values) if self.levels is None else values < 0

    def present(self, values: np.ndarray) -> np.ndarray:
        missing = self.is_missing(values)
        return values[~missing] if missing.any() else values

    @cached_property
    def extent(self) -> Extent:
        def of(values: np.ndarray) -> Extent:
            known = self.present(values)
            ends = (known.min(), known.max()) if len(known) else (np.nan, np.nan)
            return Extent(len(known), len(values) - len(known), *ends)

        present, missing, low, high = zip(Extent(0, 0, np.nan, np.nan), *self.over(of), strict=True)
        return Extent(sum(present), sum(missing), np.fmin.reduce(low), np.fmax.reduce(high))

    def head(self, count: int) -> np.ndarray:
        first = np.empty(0)
        for part in self.parts:
            if len(first) < count:
                first = np.append(first, part[: count - len(first)])
        return np.concatenate(self.team.gather(first))[:count]

    def where(self, holds: Callable[[np.ndarray], np.ndarray], lines: "Strip") -> Found:
        def of(values: np.ndarray, lines: np.ndarray) -> Found:
            few = (rows := np.flatnonzero(holds(values)))[:MOST_LINES_FOUND]
            return Found(len(rows), lines[few].tolist(), values[few].tolist())

        found = self.over(of, lines)
        rows, at, values = zip(*found, strict=True)
        return Found(
            sum(rows), *(list(islice(chain(*few), MOST_LINES_FOUND)) for few in (at, values))
        )

    def only(self, kept: list[Stored] | None, spool: Spool) -> "Strip":
        """The rows that are `kept`, or all. In memory, they become one piece."""
        parts = self.parts
        if kept is not None:
            parts = [spool.put(part[:][rows[:]]) for part, rows in zip(parts, kept, strict=True)]
        if parts[1:] and not spool.on_disk:
            parts = [np.concatenate(parts)]  # type: ignore[arg-type]
        return self if parts is self.parts else replace(self, parts=parts)


def lines_of(table: Table) -> Strip:
    if isinstance(table, Digest):
        return Strip([piece.lines for piece in table.pieces], team=table.team)
    return Strip([table.lines])


def strip_of(
    table: Table, name: str, read: Column, form: Form | None, also_missing: Collection[str] = ()
) -> Strip:
    """All of a column that was `read` from `table`. A digest's pieces are read in the same way."""
    values, levels = read if isinstance(read, Labels) else (read, None)
    if not isinstance(table, Digest):
        return Strip([values], levels)
    is_typed = not (table.columns[name].is_text or levels is not None or (form and form.is_date))
    codes = {level_key(level): code for code, level in enumerate(levels or [])}
    parts = []
    for i in counting(f"Reading {name!r}", len(table.pieces)):
        if is_typed and name in table.pieces[i].numbers:
            parts.append(table.pieces[i].numbers[name])
            continue
        piece = table.piece(i, [name])
        if form:
            values = read_known(_settled(piece, table, form), name, form).array
        else:
            own = read_labels(piece, name, also_missing)
            # A digest lacks levels only of a column whose gaps alone are of use.
            known = [codes.get(level_key(level), 0) for level in own.levels]
            values = np.array([*known, -1], np.int32)[own.codes]
        parts.append(table.spool.put(values))
    return Strip(parts, levels, table.team)


def _settled(piece: Table, whole: Table, form: Form) -> Table:
    """A piece that takes the whole column's word for its decimal mark."""
    piece.marks, request = file_marks(whole), piece.request
    if form.decimal:
        options = request.options.model_copy(update={"decimal": form.decimal})
        piece.request = replace(request, options=options)
        for cells in piece.columns.values():
            cells.plain_mark = form.decimal
    return piece
