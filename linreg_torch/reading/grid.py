"""From the cells under a header to a table, without the rows that are there only for the eye."""

from collections.abc import Callable

import numpy as np
import polars as pl

from linreg_torch.errors import InputError, counted
from linreg_torch.reading.cells import Cells, stripped
from linreg_torch.reading.header import Layout, is_phrase
from linreg_torch.reading.options import Request
from linreg_torch.reading.table import Table, tidy_name

RULE = r"^[-=:+|]*(---|===)[-=:+|]*$"
MOST_FOOTNOTES = 20


def make_table(
    source: str,
    layout: Layout,
    columns: list[Cells],
    lines: np.ndarray,
    request: Request,
    separator: str | None = None,
) -> Table:
    kept, notes = ~np.isin(lines, request.options.drop_lines), []
    if layout.skipped_lines:
        notes.append(f"Skipped {counted(layout.skipped_lines, 'line')} above the table.")
    if not layout.header:
        notes.append("Found no header, so the columns are column_1, column_2, ...")
    for noun, rows in _decorations(columns, layout, request).items():
        if count := int(kept[rows].sum()):
            notes.append(f"Skipped {counted(count, noun)}.")
            kept[rows] = False
    if not kept.all():
        columns, lines = [cells.take(kept) for cells in columns], lines[kept]
    if not len(lines) and not request.precedent:
        raise InputError(f"{source} has a header, but no row under it.")
    table = Table(source, lines, request, separator, bool(layout.header), notes=notes)
    table.add_columns(layout.header or [""] * layout.width, columns)
    return table


def _decorations(columns: list[Cells], layout: Layout, request: Request) -> dict[str, np.ndarray]:
    count, names = len(columns[0].series), layout.header
    empty = _rows_where(columns, lambda _, text: text == "")
    is_filled = np.ones(count, bool)
    is_filled[empty] = False
    if request.precedent:  # predictions must line up with their rows, so only the last ones go
        last = count - is_filled[::-1].argmax() if is_filled.any() else 0
        return {"empty row": empty[empty >= last]} | _dividers(columns, names)
    footnotes = []
    for row in np.flatnonzero(is_filled)[::-1][:MOST_FOOTNOTES] if len(columns) > 1 else []:
        if not is_phrase([cells.at_row(row) for cells in columns]):
            break
        footnotes.append(row)
    return {"empty row": empty, "footnote": np.array(footnotes, int)} | _dividers(columns, names)


def _dividers(columns: list[Cells], names: list[str] | None) -> dict[str, np.ndarray]:
    """Lines of dashes, and the header again where files were joined."""
    named = [i for i, name in enumerate(names or []) if name.strip()]
    if not names or not all(columns[i].is_text for i in named):
        return {}
    chosen = [columns[i] for i in named]
    found = {"ruled line": _rows_where(chosen, lambda _, text: text.str.contains(RULE))}
    if len(named) > 1:
        again = _rows_where(chosen, lambda i, text: text == tidy_name(names[named[i]]))
        found["repeated header"] = again
    return found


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
