"""One pass over many pieces: their cells are put by, and a small table stands for them all.

The rules that judge a column then run on that digest as they would on the whole.
"""

import io
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from linreg_torch.distributed import Team
from linreg_torch.errors import InputError
from linreg_torch.reading.cells import Cells
from linreg_torch.reading.files import File
from linreg_torch.reading.kinds import may_be_compact_dates, spellings_of_missing_numbers
from linreg_torch.reading.options import Request
from linreg_torch.reading.pieces import name_of, read_pieces
from linreg_torch.reading.spool import Spool, Stored
from linreg_torch.reading.table import Table
from linreg_torch.reading.tally import Tally
from linreg_torch.reading.values import plain_numbers

NO_LINES = np.empty(0, int)


@dataclass(frozen=True)
class StoredPiece:
    outline: Table  # with no rows or columns
    lines: Stored  # counted through all the files
    numbers: dict[str, Stored]  # by column
    texts: dict[str, Stored]  # in Arrow's format

    def table(self, names: Collection[str]) -> Table:
        lines = self.lines[:] - self.outline.request.lines_before
        columns = {name: self._cells(name) for name in names}
        return replace(self.outline, lines=lines, columns=columns, notes=[], kinds={}, dates={})

    def _cells(self, name: str) -> Cells:
        if name in self.texts:
            return Cells(pl.read_ipc(io.BytesIO(self.texts[name][:].data)).to_series())
        values = self.numbers[name][:] if name in self.numbers else np.full(len(self.lines), np.nan)
        return Cells(pl.Series(values, nan_to_null=True))


@dataclass(eq=False)
class Digest(Table):
    """Its rows are the table's first ones. Below them, a column of text lists its spellings."""

    count: int = 0
    pieces: list[StoredPiece] = field(default_factory=list)  # this process's
    files: dict[int, Table] = field(default_factory=dict)  # by the lines before each
    cell_lines: dict[str, np.ndarray] = field(default_factory=dict)
    categories: Sequence[str] = ()
    spool: Spool = field(default_factory=lambda: Spool(on_disk=False))

    @property
    def row_count(self) -> int:
        return self.count

    @property
    def file_starts(self) -> list[int]:
        return list(self.files)

    def keeps_text_of(self, names: Collection[str]) -> bool:
        return set(names) <= set(self.categories)

    def piece(self, number: int, names: Collection[str]) -> Table:
        return self.pieces[number].table(names)

    def place(self, row: int, name: str) -> str:
        return self.place_of(int(self.cell_lines[name][row]), name)

    def place_of(self, line: int, name: str) -> str:
        before = max(before for before in self.files if before < line)
        return self.files[before].place_of(line - before, name)

    def row(self, row: int) -> list[str]:
        cells = self.columns.values()
        return [c.at_row(row) for c in cells if row < min(len(self), len(c.series))]

    def cells(self, name: str) -> Cells:
        for file in self.files.values():
            if name not in self.unnamed and name not in file.columns:
                raise InputError(
                    f"{file.source} has no column {name!r}, which another of the files has. Give "
                    "them all the same header, or leave the column out with data.drop."
                )
        return super().cells(name)


@dataclass
class _Census:
    """What some pieces have shown."""

    files: dict[int, Table] = field(default_factory=dict)  # outlines, whose columns have no rows
    tallies: dict[str, Tally] = field(default_factory=dict)
    count: int = 0

    def __add__(self, later: "_Census") -> "_Census":
        for file in later.files.values():
            self.note(file)
        for name, tally in later.tallies.items():
            if (ours := self.tallies.get(name)) and ours.head:
                ours.merge(tally)
            else:
                self.tallies[name] = tally
        self.count += later.count
        return self

    def note(self, outline: Table) -> None:
        if (file := self.files.setdefault(outline.request.lines_before, outline)) is not outline:
            _absorb(file, outline)


def digest(
    files: list[File], request: Request, categories: Sequence[str], on_disk: bool, team: Team
) -> Digest:
    spelled, request = set(categories), replace(request, has_comments=True)
    first = _first_piece(files, request) if files[1:] else None
    while True:  # what only the whole can show may take another pass
        own = _Census()
        with Spool(on_disk) as spool, closing(read_pieces(files, request, team)) as tables:
            pieces = [_put_by(_headed_like(first, table), own, spelled, spool) for table in tables]
        census = team.total(own)
        comments = sum(file.skipped["comment", ""] for file in census.files.values())
        mixed = {n for n, t in census.tallies.items() if t.has_numbers and t.spellings is not None}
        if comments and comments >= census.count:
            request = replace(request, has_comments=False)
        elif mixed:
            spelled |= mixed
        else:
            break

    if not (outlines := list(census.files.values())):
        raise InputError(f"{name_of(files)} has no rows.")
    whole = Table(name_of(files), NO_LINES, request, outlines[0].separator, outlines[0].has_header)
    whole.is_streamed, whole.team = on_disk, team
    for outline in outlines:
        _absorb(whole, outline)
    found = {name: census.tallies[name].cells(census.count) for name in whole.columns}
    whole.columns = {name: cells for name, (cells, _) in found.items()}
    heads = (tally.head_lines for tally in census.tallies.values())
    whole.lines = max(heads, key=len, default=NO_LINES)
    if files[1:]:
        whole.notes.append(
            f"Read {len(files):,} files as one table, from {files[0].name} to {files[-1].name}. "
            "Findings and data.drop_lines count lines on through them."
        )
    return Digest(
        **{name: getattr(whole, name) for name in Table.__dataclass_fields__},
        count=census.count,
        pieces=[piece for piece in pieces if len(piece.lines)],
        files=census.files,
        cell_lines={name: lines for name, (_, lines) in found.items()},
        categories=categories,
        spool=spool,
    )


def _first_piece(files: list[File], request: Request) -> Table | None:
    options = request.options.model_copy(update={"piece_bytes": 1})
    return next(read_pieces(files, replace(request, options=options)), None)


def _headed_like(first: Table | None, table: Table) -> Table:
    """Another file may write the same names in another case."""
    for name in list(table.columns):
        if first is not None and (known := first.find(name)) and known not in table.columns:
            table.columns[known] = table.columns.pop(name)
            table.repeated |= {known} if name in table.repeated else set()
    return table


def _put_by(table: Table, census: _Census, spelled: set[str], spool: Spool) -> StoredPiece:
    lines, numbers, texts = table.lines + table.request.lines_before, {}, {}
    as_text = {table.find(name) for name in spelled} | table.repeated
    for name, cells in table.columns.items():
        if not (tally := census.tallies.get(name)) or not tally.head:
            tally = census.tallies[name] = Tally.like(cells)
        if not (len(table) and cells.is_usable):
            continue
        values = None if name in as_text or cells.is_category else plain_numbers(table, name)
        if (
            values is None
            or may_be_compact_dates(table, pl.Series(values))
            or np.isinf(values).any()
        ):
            tally.add_text(cells, lines)
            arrow = cells.text.to_frame().write_ipc(None, compat_level=pl.CompatLevel.oldest())
            texts[name] = spool.put(np.frombuffer(arrow.getbuffer(), np.uint8))
        else:
            tally.add_numbers(cells, values, lines)
            numbers[name] = spool.put(values)
    as_numbers = {name: table.columns[name] for name in numbers}
    words = spellings_of_missing_numbers(replace(table, columns=as_numbers))
    outline = replace(
        table, lines=NO_LINES, columns={}, kinds={}, dates={}, missing_numbers={*words}
    )
    empty = {name: census.tallies[name].first for name in table.columns}
    census.note(replace(outline, columns=empty))
    census.count += len(table)
    return StoredPiece(outline, spool.put(lines), numbers, texts)


def _absorb(table: Table, later: Table) -> None:
    """Take over what a later part of the table shows about the whole."""
    new = {name: cells for name, cells in later.columns.items() if name not in table.columns}
    table.aside = {n for n in table.aside if n in later.aside or n not in later.columns}
    table.aside |= later.aside & set(new)
    order = later.columns if later.columns.keys() > table.columns.keys() else {}
    table.columns = order | table.columns | new  # an unnamed column shows only where it is filled
    table.unnamed = table.unnamed | later.unnamed
    table.repeated = table.repeated | later.repeated
    table.sampled_marks = table.sampled_marks | later.sampled_marks
    table.missing_numbers = table.missing_numbers | later.missing_numbers
    table.take_notes(later)
