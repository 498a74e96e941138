"""Read a delimited text file into a table."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from linreg_torch.errors import InputError
from linreg_torch.reading.aligned import is_aligned, with_tabs
from linreg_torch.reading.files import File, read_text
from linreg_torch.reading.grid import make_table
from linreg_torch.reading.header import SAMPLE_RECORDS, find_layout
from linreg_torch.reading.irregular import read_irregular
from linreg_torch.reading.numbers import looks_grouped, looks_numeric, proved_marks
from linreg_torch.reading.options import Request
from linreg_torch.reading.records import find_separator
from linreg_torch.reading.regular import Body, read_regular
from linreg_torch.reading.table import Table, refuse_too_wide

MOST_ROWS_TRIED = 20
START_BYTES = (1 << 16, 1 << 20, 1 << 24)  # the first that holds enough lines is used


def read_delimited(file: File, request: Request) -> Table:
    """Most files are tidy UTF-8, which polars reads where it lies, with no pass of ours."""
    options = request.options
    if options.encoding == "auto" and (start := tidy_start(file)) and not is_aligned(start):
        dialect = Dialect(file.name, start, request)
        if body := dialect.regular(file.content):
            return dialect.table(body)
    text = read_text(file, options.encoding, request.legacy)
    if options.separator == "auto" and is_aligned(text[: START_BYTES[-1]]):
        text = with_tabs(text)
    return Dialect(file.name, text, request).table_of(text)


def tidy_start(file: File) -> str | None:
    for size in START_BYTES:
        start = file.read(size)
        if len(start) < size or start.count(b"\n") > 2 * SAMPLE_RECORDS:
            break
    with suppress(UnicodeError):
        whole_lines = start if len(start) < size else start[: start.rfind(b"\n") + 1]
        text = whole_lines.decode("utf-8-sig").replace("\r\n", "\n")
        return None if "\r" in text or "\0" in text or not text.strip() else text
    return None


class Dialect:
    """How to read a file, judged by its first lines."""

    def __init__(self, source: str, start: str, request: Request) -> None:
        self.source, self.request = source, request
        if re.match(
            r'(?i)(<(!doctype|html|\?xml|table)|\[?\s*\{\s*"|\[\s*\[)', start[:999].lstrip()
        ):
            raise InputError(f"{source} holds JSON, HTML or XML. Save the table as CSV or xlsx.")
        first = start[: start.find("\n")]
        refuse_too_wide(source, 1 + max(map(first.count, ",;|\t")))
        is_quoted = not re.search(r'(?m)^[^"\n]', start[: START_BYTES[0]])
        with self.naming_the_file():
            self.separator, sample = find_separator(start, request)
            self.layout = find_layout(sample, request, self.separator, is_quoted)
        refuse_too_wide(source, self.layout.width)
        self.above = self.layout.first_line - 1  # the lines that the text has before its rows
        self.starts_blank = start.startswith("\n", _offset(start, self.above))
        names = self.layout.header or [f"column_{i + 1}" for i in range(self.layout.width)]
        heeded = [request.heeds(name) for name in names]
        cells = [cell for row in self.layout.rows for cell in compress(row, heeded)]
        columns = zip(*(row for row in self.layout.rows if len(row) == len(names)), strict=True)
        self.may_be_grouped = self.separator != "," and any(map(looks_grouped, columns))
        self.marks = proved_marks(pl.Series(cells, dtype=pl.String))

    @property
    def likely_mark(self) -> str | None:
        """None where 1.200 must stay text until the whole file has had its say."""
        decimal, known = self.request.options.decimal, self.request.precedent
        if decimal != "auto":
            return decimal
        if self.marks == {"comma"}:
            return "comma"
        in_doubt = self.may_be_grouped or "comma" in {*self.marks, *(known.marks if known else ())}
        return None if in_doubt or (self.separator == ";" and not self.marks) else "point"

    def piece(self, content: bytes, first_line: int) -> Table:
        """Whole rows, cut from anywhere in the file."""
        dialect = copy.copy(self)
        dialect.layout, dialect.above = replace(self.layout, first_line=first_line), 0
        dialect.starts_blank = content.startswith((b"\n", b"\r")) or not content
        if body := dialect.regular(content):
            return dialect.table(body)
        return dialect.table_of(read_text(File(self.source, content), legacy=self.request.legacy))

    def table_of(self, text: str) -> Table:
        return self.table(self.regular(text.encode()) or self.irregular(text))

    def regular(self, content: Path | bytes) -> Body | None:
        if self.starts_blank or not self.layout.rows:
            return None
        how = self.separator, self.layout, self.request, self.likely_mark
        return read_regular(content, self.above, *how)

    def irregular(self, text: str) -> Body:
        body = text[_offset(text, self.above) :].rstrip("\n")
        with self.naming_the_file():
            return read_irregular(body, self.separator, self.layout, self.request, self.likely_mark)

    def table(self, body: Body) -> Table:
        self._refuse_spilled_number(body)
        table = make_table(self.source, self.layout, *body[:2], self.request, self.separator)
        table.sampled_marks = self.marks
        if body.remarks:
            table.skipped["line", " of remarks"] = body.remarks
        return table

    def _refuse_spilled_number(self, body: Body) -> None:
        """Where the header ends in a spare separator, a row has room for 1,100 as two cells."""
        if self.separator != "," or not (spare := body.columns[self.layout.needed :]):
            return
        is_kept = self.request.keeps(body.lines)
        is_spilled = looks_numeric(spare[0].text.fill_null("")).to_numpy()
        for row in np.flatnonzero(is_spilled & is_kept)[:MOST_ROWS_TRIED]:
            cells = ",".join(cells.text[int(row)] or "" for cells in body.columns)
            if number := re.search(r"(?:^|,)([-$]*\d{1,3},\d{3}(\.\d+)?)(,|$)", cells):
                raise InputError(
                    f"{self.source}, line {body.lines[row]}: the row runs past the last heading, "
                    f"so {number[1]} may be one number. Quote it, or give that column a heading."
                )

    @contextmanager
    def naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.source}, {error}") from None


def _offset(text: str, lines: int) -> int:
    above = re.match(rf"(?:[^\n]*\n){{{lines}}}", text)
    return above.end() if above else len(text)
