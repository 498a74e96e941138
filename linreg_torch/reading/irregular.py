"""Read a delimited file record by record, where its lines are padded, ragged or not all rows."""

import csv
import io
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from linreg_torch.errors import InputError
from linreg_torch.reading.cells import Cells
from linreg_torch.reading.grid import RULE, SURE_FOOTNOTE
from linreg_torch.reading.header import Layout, is_empty
from linreg_torch.reading.numbers import kind_of_cell
from linreg_torch.reading.options import Request
from linreg_torch.reading.records import records
from linreg_torch.reading.regular import Body, has_swallowed_rows, parse_csv
from linreg_torch.wording import counted

ROW_COUNT = r"[(\[]?\d+ rows?\b[\w .]*[)\].]$"  # as SQL clients and pandas print it


def read_irregular(
    text: str, separator: str, layout: Layout, request: Request, mark: str | None
) -> Body:
    """`text` starts at the first row."""
    tidy, lines, remarks = io.StringIO(), [], 0
    writer = csv.writer(tidy, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for line, cells in _rows(text, separator, layout, request):
        if cells is None:
            remarks += 1
        else:
            writer.writerow((cells + [""] * layout.width)[: layout.width])
            lines.append(line)
    frame = parse_csv(tidy.getvalue().encode(), 0, [pl.String] * layout.width, raise_if_empty=False)
    columns = [Cells(column, plain_mark=mark or "point") for column in frame]
    return Body(columns, np.array(lines, int), remarks)


def _rows(
    text: str, separator: str, layout: Layout, request: Request
) -> Iterator[tuple[int, list[str] | None]]:
    """None stands for a comment, or for prose below the last row."""
    width, needed, footnote = layout.width, layout.needed, None
    for line, cells in records(text, separator, request, layout.first_line):
        if any("\n" in cell and has_swallowed_rows(cell, separator, width) for cell in cells):
            raise InputError(f"line {line}: a quote left open has swallowed the lines below.")
        if is_empty(cells):
            if max(len(cells), 1) >= needed:
                yield line, cells
        elif separator == " " and (cells[0] == "#" or re.match(ROW_COUNT, " ".join(cells))):
            yield line, None
        elif len(cells) >= needed and is_empty(cells[width:]):
            if footnote:
                raise footnote
            yield line, cells
        elif re.match(f"# |{RULE}|{ROW_COUNT}", cells[0].strip()):
            yield line, None
        else:
            footnote = footnote or InputError(
                f"line {line}: found {counted(len(cells), 'cell')}, but the table has "
                f"{counted(needed, 'column')} separated by {separator!r}. Fix the line, or "
                f"leave it out with {request.dropping(line)}"
            )
            if not _is_prose(cells, layout, request):
                raise footnote
            yield line, None


def _is_prose(cells: list[str], layout: Layout, request: Request) -> bool:
    if request.precedent:  # a row cut short must not pass for one
        return len(cells) == 1 and bool(re.search(f"{SURE_FOOTNOTE}|[^ ] [^ ]", cells[0]))
    return len(cells) < layout.needed and "number" not in map(kind_of_cell, cells)
