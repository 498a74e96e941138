"""From the cells under a header to a table, without the rows that are there only for the eye."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from linreg_torch.reading.cells import Cells, stripped
from linreg_torch.reading.header import Layout, is_phrase
from linreg_torch.reading.names import tidy_name
from linreg_torch.reading.options import Request
from linreg_torch.reading.table import Table
from linreg_torch.wording import counted

RULE = r"^[-=:+|]*(---|===|:--|--:)[-=:+|]*$"
SURE_FOOTNOTE = r"^(```|\x1a|[*©] ?\w|\w+: )"  # other words may be a level, in a row to predict
MOST_FOOTNOTES = 20


def make_table(
    source: str,
    layout: Layout,
    columns: list[Cells],
    lines: np.ndarray,
    request: Request,
    separator: str | None = None,
) -> Table:
    kept, notes, skipped = request.keeps(lines), [], Counter[tuple[str, str]]()
    if layout.skipped_lines:
        notes.append(f"Skipped {counted(layout.skipped_lines, 'line')} above the table.")
    if not layout.header:
        notes.append("Found no header, so the columns are column_1, column_2, ...")
    for noun, rows in _decorations(columns, layout, request).items():
        if count := int(kept[rows].sum()):
            skipped[noun, ""] = count
            kept[rows] = False
    last_line = int(lines.max(initial=0))
    if not kept.all():
        columns, lines = [cells.take(kept) for cells in columns], lines[kept]
    table = Table(source, lines, request, separator, bool(layout.header), notes=notes)
    table.skipped, table.last_line = skipped, last_line
    table.add_columns(layout.header or [""] * layout.width, columns)
    return table


def _decorations(columns: list[Cells], layout: Layout, request: Request) -> dict[str, np.ndarray]:
    count, names = len(columns[0].series), layout.header
    empty = _rows_where(columns, lambda _, text: text == "")
    is_filled = np.ones(count, bool)
    is_filled[empty] = False
    footnotes = []
    for row in np.flatnonzero(is_filled)[::-1][:MOST_FOOTNOTES] if len(columns) > 1 else []:
        cells = [column.at_row(row) for column in columns]
        if not is_phrase(cells) or (request.precedent and not re.search(SURE_FOOTNOTE, max(cells))):
            break
        footnotes.append(row)
    if request.precedent:  # predictions must line up with their rows, so only the last ones go
        is_filled[footnotes] = False
        empty = empty[empty > np.flatnonzero(is_filled).max(initial=-1)]
    remarks = {
        "footnote": np.array(footnotes, int),
        "comment": _comments(columns[0], layout, request),
    }
    return {"empty row": empty} | remarks | _dividers(columns, names)


def _comments(first: Cells, layout: Layout, request: Request) -> np.ndarray:
    """Where most rows start so, the sign is part of their labels."""
    if not (first.is_text and first.words.str.contains("# ", literal=True).any()):
        return np.empty(0, int)
    opening = pl.Series([row[0] or None for row in layout.rows], dtype=pl.String)
    usual = Cells(opening, plain_mark=first.plain_mark)
    # Before a number it is a label such as "# 1", unless the column is one of numbers.
    comment = r"^# \D" if usual.plain is None else "^# "
    rows = _rows_where([first], lambda _, text: text.str.contains(comment))
    are_few = 2 * len(rows) < len(first.series)
    return rows if (are_few if request.has_comments is None else request.has_comments) else rows[:0]


def _dividers(columns: list[Cells], names: list[str] | None) -> dict[str, np.ndarray]:
    """Lines of dashes, and the header again where files were joined."""
    named = [i for i, name in enumerate(names or []) if name.strip()]
    if not names or len(named) < 2 or not all(columns[i].is_text for i in named):
        return {}
    chosen = [columns[i] for i in named]
    return {
        "ruled line": _rows_where(chosen, lambda _, text: text.str.contains(RULE)),
        "repeated header": _rows_where(chosen, lambda i, text: text == tidy_name(names[named[i]])),
    }


def _rows_where(columns: list[Cells], holds: Callable[[int, pl.Series], pl.Series]) -> np.ndarray:
    """The rows in which every cell `holds`, which no number does."""
    for i, cells in enumerate(columns):
        if not (cells.series.has_nulls() or holds(i, stripped(cells.words)).any()):
            return np.empty(0, int)
    rows = np.arange(len(columns[0].series))
    for i, cells in enumerate(columns):
        if not cells.is_text:
            rows = rows[cells.series.is_null().to_numpy()[rows]]
        if not len(rows):
            break
        text = stripped(cells.series.gather(rows).cast(pl.String).fill_null(""))
        rows = rows[holds(i, text).to_numpy()]
    return rows
