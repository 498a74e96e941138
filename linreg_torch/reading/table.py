"""A table as it was given: named columns of cells, and where each row stands in the source."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError
from linreg_torch.reading.cells import Cells
from linreg_torch.reading.dates import Dates
from linreg_torch.reading.names import name_key, tidy_name
from linreg_torch.reading.options import Request
from linreg_torch.wording import counted, did_you_mean, listing

MOST_COLUMNS = 50_000
_NO_NAME = re.compile(r"(Unnamed: [\d.]+|__index_level_\d+__)?")  # as pandas spells it, too


def refuse_too_wide(source: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{source} has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")


@dataclass(eq=False)
class Table:
    source: str
    lines: np.ndarray  # where each row stands in the source
    request: Request
    separator: str | None = None  # None unless the source is a text file
    has_header: bool = True
    columns: dict[str, Cells] = field(default_factory=dict)
    unnamed: set[str] = field(default_factory=set)  # columns whose header cell was blank
    aside: set[str] = field(default_factory=set)  # those, and any right of an empty column
    repeated: set[str] = field(default_factory=set)  # names that head different columns
    sampled_marks: set[str] = field(default_factory=set)  # decimal marks proved before parsing
    missing_numbers: set[str] = field(default_factory=set)  # words such as NA, parsed away
    last_line: int = 0  # whether it was kept or not
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)  # by noun and what follows
    notes: list[str] = field(default_factory=list)
    is_streamed: bool = False  # whether its rows wait on disk
    team: Team = ALONE  # the processes that each have some of its rows
    # What has been worked out so far. A column is typed only when it is used.
    marks: set[str] | None = None
    date_orders: set[str] | None = None
    kinds: dict[str, str] = field(default_factory=dict)
    dates: dict[Cells, Dates] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def row_count(self) -> int:
        """Of all the rows that it stands for."""
        return len(self)

    def keeps_text_of(self, names: Collection[str]) -> bool:
        return True

    def piece(self, number: int, names: Collection[str]) -> "Table":
        """One of this process's, with at least the named columns. A whole table is its only one."""
        return self

    @property
    def file_starts(self) -> list[int]:
        """The lines before each of its files."""
        return [0]

    @property
    def omissions(self) -> list[str]:
        notes = [f"Skipped {counted(n, noun)}{rest}." for (noun, rest), n in self.skipped.items()]
        if dropped := self.request.options.drop_lines:
            notes.append(f"data.drop_lines leaves out {listing([*map(str, dropped)])}.")
        return notes

    def take_notes(self, later: "Table") -> None:
        self.skipped = self.skipped + later.skipped
        self.notes = list(dict.fromkeys(self.notes + later.notes))

    def add_columns(self, header: Sequence[str], columns: Sequence[Cells]) -> None:
        refuse_too_wide(self.source, len(columns))
        is_past_gap = False
        for number, (given, cells) in enumerate(zip(header, columns, strict=True), 1):
            name = tidy_name(given)
            if _NO_NAME.fullmatch(name):
                name = f"column_{number}"
                if self.has_header and not _holds_anything(cells):
                    is_past_gap = bool(self.columns)
                    continue
                if self.has_header:
                    self.unnamed.add(name)
            if is_past_gap or name in self.unnamed:
                self.aside.add(name)
            first = self.columns.setdefault(name, cells)
            if first is not cells and not first.series.equals(cells.series):
                self.repeated.add(name)

    def place(self, row: int, name: str) -> str:
        return self.place_of(self.lines[row], name)

    def place_of(self, line: int, name: str) -> str:
        return f"{self.source}, {'line' if self.separator else 'row'} {line}, column {name!r}"

    def row(self, row: int) -> list[str]:
        return [cells.at_row(row) for cells in self.columns.values()]

    def find(self, name: str) -> str | None:
        matches = [name] if name in self.columns else self._by_key.get(_key(name), [])
        return matches[0] if len(matches) == 1 else None

    def require(self, name: str, role: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        hint = "" if self.has_header else " If its first line holds names, use data.header=true."
        if whole := [column for column in self.columns if column.startswith(f"{name},")]:
            hint += f" A name with a comma needs a YAML list: {json.dumps(whole[:1])}"
        names = listing([repr(column[:80]) for column in self.columns], 20)
        raise InputError(
            f"{self.source} has no column {name!r} ({role}).{did_you_mean(name, self.columns)} "
            f"Its columns are {names}.{hint}"
        )

    def cells(self, name: str) -> Cells:
        """A column that is to be used. Whatever is wrong with the others does no harm."""
        cells = self.columns[name]
        if name in self.repeated:
            raise InputError(
                f"{self.source} has more than one column called {name!r}. Rename one, "
                "or leave them out with data.drop."
            )
        if not cells.is_usable:
            raise InputError(
                f"{self.source}, column {name!r} holds {cells.series.dtype}. Cells must be "
                "numbers, dates or text."
            )
        return cells

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for name in self.columns:
            by_key.setdefault(_key(name), []).append(name)
        return by_key


def _holds_anything(cells: Cells) -> bool:
    return bool((cells.spellings.texts != "").any() if cells.is_text else cells.series.count())


def _key(name: str) -> str:
    """NumPy writes its header as a comment."""
    return name_key(name).removeprefix("# ")
