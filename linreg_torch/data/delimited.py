"""Read a delimited text file into a table of untyped cells."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from linreg_torch.data.files import read_text
from linreg_torch.data.layout import Layout, find_layout, is_empty, records
from linreg_torch.data.options import ReadOptions, list_override
from linreg_torch.data.rows import block_slices
from linreg_torch.data.table import Table, column_names
from linreg_torch.errors import InputError, counted


def read_delimited(path: Path, options: ReadOptions, wanted: Sequence[str] = ()) -> Table:
    """`wanted` names the columns that a model needs. Each row then counts, even an empty one."""
    text = read_text(path, options.encoding)
    try:
        layout = find_layout(text, options, wanted)
        above = re.match(rf"(?:[^\n]*\n){{{layout.first_line - 1}}}", text)
        text = text[above.end() if above else 0 :].rstrip("\n")
        read = _read_regular(text, layout, options)
        cells, lines = read or _read_tidied(text, layout, options, keep_empty=bool(wanted))
    except InputError as error:
        raise InputError(f"{path.name}, {error}") from None

    names, unnamed = column_names(path.name, layout.header or [""] * layout.width)
    notes = []
    if layout.skipped_lines:
        notes.append(f"Skipped {counted(layout.skipped_lines, 'line')} above the table.")
    if not layout.header:
        unnamed = frozenset()
        notes.append("Found no header, so the columns are column_1, column_2, ...")
    columns = {
        name: column
        for name, column in zip(names, cells, strict=True)
        if name not in unnamed or (column.str.strip_chars() != "").any()
    }
    has_header = bool(layout.header)
    return Table(
        path.name, columns, lines, options, layout.separator, unnamed, has_header, notes=notes
    )


def _parse(content: bytes, separator: str, width: int) -> pl.DataFrame:
    """Every cell as text. Left to itself, polars would guess types from the first rows."""
    schema = {str(i): pl.String for i in range(width)}
    return pl.read_csv(content, separator=separator, has_header=False, schema=schema)


def _read_regular(
    text: str, layout: Layout, options: ReadOptions
) -> tuple[pl.DataFrame, np.ndarray] | None:
    """The cells and their lines, if each line is provably one full row."""
    separator, quoted = layout.separator, '"' in text
    if separator == " " or options.drop_lines or (quoted and (' "' in text or '" ' in text)):
        return None
    try:
        cells = _parse(content := text.encode(), separator, layout.width)
    except pl.exceptions.PolarsError:
        return None
    separators = len(cells) * (layout.width - 1)
    if quoted:
        separators += sum(int(c.str.count_matches(separator, literal=True).sum()) for c in cells)
    if len(cells) != _count(content, "\n") + 1 or separators != _count(content, separator):
        return None
    blank = np.arange(len(cells))
    for column in cells:
        blank = blank[(column.gather(blank).str.strip_chars().fill_null("") == "").to_numpy()]
    return None if len(blank) else (cells, layout.first_line + np.arange(len(cells)))


def _count(content: bytes, character: str) -> int:
    """Several times faster than `bytes.count`."""
    codes = np.frombuffer(content, np.uint8)
    spans = block_slices(len(codes), 1)
    return sum(int(np.count_nonzero(codes[span] == ord(character))) for span in spans)


def _read_tidied(
    text: str, layout: Layout, options: ReadOptions, keep_empty: bool
) -> tuple[pl.DataFrame, np.ndarray]:
    """Go through the records one by one. polars would pad a short row and so shift its cells."""
    tidy, lines, width = io.StringIO(), [], layout.width
    writer = csv.writer(tidy, lineterminator="\n")
    needed = max(i for i, name in enumerate(layout.header or ["?"] * width, 1) if name.strip())
    for line, cells in records(text, layout.separator, options, layout.first_line):
        if is_empty(cells):
            if not keep_empty or max(len(cells), 1) < needed:
                continue
        elif len(cells) < needed or not is_empty(cells[width:]):
            raise InputError(
                f"line {line}: found {counted(len(cells), 'cell')}, but the table has "
                f"{counted(needed, 'column')} separated by {layout.separator!r}. Fix the line, or "
                f"leave it out with {list_override('drop_lines', options.drop_lines, line)}"
            )
        if any(cell.count("\n") and cell.count(layout.separator) >= width > 1 for cell in cells):
            raise InputError(f"line {line}: a quote left open has swallowed the lines after it.")
        writer.writerow((cells + [""] * width)[:width])
        lines.append(line)
    return _parse(tidy.getvalue().encode(), ",", width), np.array(lines)
