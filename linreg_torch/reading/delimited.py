"""Read a delimited text file into a table."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from linreg_torch.errors import InputError, counted
from linreg_torch.reading.cells import Cells
from linreg_torch.reading.files import File, read_text
from linreg_torch.reading.grid import RULE, SURE_FOOTNOTE, make_table
from linreg_torch.reading.header import SAMPLE_RECORDS, find_layout, is_empty
from linreg_torch.reading.numbers import kind_of_cell, proved_marks
from linreg_torch.reading.options import Request
from linreg_torch.reading.records import find_separator, records
from linreg_torch.reading.regular import Body, has_swallowed_rows, read_regular
from linreg_torch.reading.table import Table, refuse_too_wide

START_BYTES = (1 << 16, 1 << 20, 1 << 24)  # the first that holds enough lines is used


def read_delimited(file: File, request: Request) -> Table:
    """Most files are tidy UTF-8, which polars reads where it lies, with no pass of ours."""
    if request.options.encoding == "auto" and (start := _tidy_start(file)):
        plan = _Plan(file.name, start, request)
        if body := plan.regular(file.content):
            return plan.table(body)
    legacy = request.precedent.encoding if request.precedent else None
    text = read_text(file, request.options.encoding, legacy)
    plan = _Plan(file.name, text, request)
    return plan.table(plan.regular(text.encode()) or plan.record_by_record(text))


def _tidy_start(file: File) -> str | None:
    for size in START_BYTES:
        start = file.read(size)
        if len(start) < size or start.count(b"\n") > 2 * SAMPLE_RECORDS:
            break
    with suppress(UnicodeError):
        whole_lines = start if len(start) < size else start[: start.rfind(b"\n") + 1]
        text = whole_lines.decode("utf-8-sig").replace("\r\n", "\n")
        return None if "\r" in text or "\0" in text or not text.strip() else text
    return None


class _Plan:
    """How to read a file, judged by its first lines."""

    def __init__(self, source: str, start: str, request: Request) -> None:
        self.source, self.request = source, request
        if re.match(r'(?i)\s*(<(!doctype|html|\?xml|table)|\[?\s*\{\s*"|\[\s*\[)', start):
            raise InputError(f"{source} holds JSON, HTML or XML. Save the table as CSV or xlsx.")
        first = start[: start.find("\n")]
        refuse_too_wide(source, 1 + max(map(first.count, ",;|\t")))
        with self._naming_the_file():
            self.separator, sample = find_separator(start, request)
            self.layout = find_layout(sample, request, self.separator)
        refuse_too_wide(source, self.layout.width)
        self.starts_blank = start.startswith("\n", _offset(start, self.layout.first_line))
        names = self.layout.header or [f"column_{i + 1}" for i in range(self.layout.width)]
        heeded = [request.heeds(name) for name in names]
        cells = [cell for row in self.layout.rows for cell in compress(row, heeded)]
        self.marks = proved_marks(pl.Series(cells, dtype=pl.String))

    @property
    def likely_mark(self) -> str | None:
        """None where 1.200 must stay text until the whole file has had its say."""
        decimal, known = self.request.options.decimal, self.request.precedent
        if decimal != "auto":
            return decimal
        if self.marks == {"comma"}:
            return "comma"
        in_doubt = "comma" in {*self.marks, *(known.marks if known else ())}
        return None if in_doubt or (self.separator == ";" and not self.marks) else "point"

    def regular(self, content: Path | bytes) -> Body | None:
        if self.starts_blank or not self.layout.rows:
            return None
        return read_regular(content, self.separator, self.layout, self.request, self.likely_mark)

    def record_by_record(self, text: str) -> Body:
        layout, tidy, lines = self.layout, io.StringIO(), []
        writer, remarks = csv.writer(tidy, lineterminator="\n", quoting=csv.QUOTE_ALL), 0
        with self._naming_the_file():
            for line, cells in self._rows(text[_offset(text, layout.first_line) :].rstrip("\n")):
                if cells is None:
                    remarks += 1
                else:
                    writer.writerow((cells + [""] * layout.width)[: layout.width])
                    lines.append(line)
        schema = {str(i): pl.String for i in range(layout.width)}
        frame = pl.read_csv(
            tidy.getvalue().encode(), has_header=False, schema=schema, raise_if_empty=False
        )
        columns = [Cells(column, plain_mark=self.likely_mark or "point") for column in frame]
        return Body(columns, np.array(lines, int), remarks)

    def table(self, body: Body) -> Table:
        table = make_table(self.source, self.layout, *body[:2], self.request, self.separator)
        table.sampled_marks = self.marks
        if body.remarks:
            table.notes.append(f"Skipped {counted(body.remarks, 'line')} of remarks.")
        return table

    def _rows(self, text: str) -> Iterator[tuple[int, list[str] | None]]:
        """None stands for a comment, or for prose below the last row."""
        separator, request = self.separator, self.request
        width, needed, footnote = self.layout.width, self.layout.needed, None
        for line, cells in records(text, separator, request, self.layout.first_line):
            if any("\n" in cell and has_swallowed_rows(cell, separator, width) for cell in cells):
                raise InputError(f"line {line}: a quote left open has swallowed the lines below.")
            if is_empty(cells):
                if max(len(cells), 1) >= needed:
                    yield line, cells
            elif len(cells) >= needed and is_empty(cells[width:]):
                if footnote:
                    raise footnote
                yield line, cells
            elif cells[0].startswith("# ") or re.match(RULE, cells[0].strip()):
                yield line, None
            else:
                footnote = footnote or InputError(
                    f"line {line}: found {counted(len(cells), 'cell')}, but the table has "
                    f"{counted(needed, 'column')} separated by {separator!r}. Fix the line, or "
                    f"leave it out with {request.dropping(line)}"
                )
                if not self._is_prose(cells):
                    raise footnote
                yield line, None

    def _is_prose(self, cells: list[str]) -> bool:
        if self.request.precedent:  # a row cut short must not pass for one
            return len(cells) == 1 and bool(re.search(f"{SURE_FOOTNOTE}|[^ ] [^ ]", cells[0]))
        return len(cells) < self.layout.needed and "number" not in map(kind_of_cell, cells)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.source}, {error}") from None


def _offset(text: str, line: int) -> int:
    above = re.match(rf"(?:[^\n]*\n){{{line - 1}}}", text)
    return above.end() if above else len(text)
