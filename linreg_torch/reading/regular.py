"""Read a well-formed delimited file at polars' own speed, and prove that nothing has shifted."""

import re
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linreg_torch.reading.cells import POLARS_FAILURES, Cells
from linreg_torch.reading.header import Layout
from linreg_torch.reading.numbers import kind_of_cell
from linreg_torch.reading.options import Request
from linreg_torch.reading.records import GAP, NO_SEPARATOR

_PLAIN_NUMBER = re.compile(r" *([+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?|NaN|nan)?")


class Body(NamedTuple):
    columns: list[Cells]
    lines: np.ndarray
    remarks: int = 0  # lines of prose that were passed over


def read_regular(
    content: Path | bytes,
    above: int,
    separator: str,
    layout: Layout,
    request: Request,
    mark: str | None,
) -> Body | None:
    """None unless `content` is UTF-8, and each of its records is one full row or an empty line.

    It has `above` lines before the first row.
    """
    if separator == GAP or not separator.isascii():
        return None
    read = partial(parse_csv, content, above, separator=separator)
    as_text = cache(partial(read, [pl.String] * layout.width))
    frame = None
    if mark == "point" and pl.Float64 in (types := _likely_types(layout)):
        with suppress(*POLARS_FAILURES):  # a later cell is no plain number
            frame = read(types)
            # On every core, and NumPy then needs no copy.
            frame = frame.with_columns(frame.select(pl.col(pl.Float64)).rechunk())
    try:
        frame = _without_empty_end(as_text() if frame is None else frame)
    except POLARS_FAILURES:
        return None

    def written(name: str) -> pl.Series:
        return as_text()[name].head(len(frame))

    columns = [
        Cells(c, plain_mark=mark or "point")
        if c.dtype == pl.String
        else Cells(c, partial(written, c.name))
        for c in frame
    ]
    if separator == " " and ("#" in columns[0].words or any(map(_is_padded, columns))):
        return None
    lines = _lines(columns, separator, layout)
    if lines is None:
        return None
    if not (last := frame[:, layout.needed - 1]).has_nulls():
        return Body(columns, lines)
    suspects = lines[last.is_null().to_numpy() & request.keeps(lines)]
    if (blank := _blank_or_full(content, above, separator, layout, suspects)) is None:
        return None
    kept = ~np.isin(lines, blank)
    return Body([cells.take(kept) if len(blank) else cells for cells in columns], lines[kept])


def _blank_or_full(
    content: Path | bytes, above: int, separator: str, layout: Layout, lines: np.ndarray
) -> np.ndarray | None:
    """The blank ones among `lines`. None if another is short, which polars pads without a word."""
    try:
        by_line = parse_csv(content, above, [pl.String], separator=NO_SEPARATOR, quote_char=None)
        texts = by_line.to_series().gather(lines - layout.first_line).fill_null("")
    except POLARS_FAILURES:
        return None
    bare = texts.str.strip_chars(" \t\r".replace(separator, ""))
    is_blank = (bare == "").to_numpy() & (layout.width > 1)
    widths = texts.str.replace_all('"[^"]*("|$)', "").str.count_matches(separator, literal=True) + 1
    return None if ((widths < layout.needed).to_numpy() & ~is_blank).any() else lines[is_blank]


def parse_csv(content: Path | bytes, above: int, types: list[Any], **how: Any) -> pl.DataFrame:
    """Left to itself, polars would guess types from the first rows and round what follows."""
    schema = {str(i): kind for i, kind in enumerate(types)}
    return pl.read_csv(
        content, has_header=False, skip_lines=above, schema=schema, glob=False, **how
    )


def _likely_types(layout: Layout) -> list[Any]:
    rows = [row for row in layout.rows if len(row) == layout.width]
    return [
        pl.Float64 if any(cells) and all(map(_PLAIN_NUMBER.fullmatch, cells)) else pl.String
        for cells in zip(*rows, strict=True)
    ]


def _without_empty_end(frame: pl.DataFrame) -> pl.DataFrame:
    if frame.is_empty() or any(cell is not None for cell in frame.row(-1)):
        return frame
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
    return frame.head(filled[-1] + 1 if len(filled) else 0)


def _is_padded(cells: Cells) -> bool:
    """Runs of blanks between aligned columns would pass for empty cells."""
    return cells.series.has_nulls() or cells.words.str.contains("\t", literal=True).any()


def _lines(columns: list[Cells], separator: str, layout: Layout) -> np.ndarray | None:
    """The line of each row. None if a quote or a line end may have been taken wrongly."""
    lines = np.arange(layout.first_line, layout.first_line + len(columns[0].series))
    for cells in columns:
        if not (cells.is_text and cells.words.str.contains_any(['"', "\r", "\n"]).any()):
            continue
        if cells.words.str.contains(r'^ +"|\r([^\n]|$)').any():
            return None
        broken = cells.words.filter(cells.words.str.contains("\n", literal=True))
        if any(has_swallowed_rows(cell, separator, layout.width) for cell in broken):
            return None
        if len(broken):
            breaks = cells.series.str.count_matches("\n", literal=True).fill_null(0).to_numpy()
            lines[1:] += np.cumsum(breaks[:-1], dtype=lines.dtype)
    return lines


def has_swallowed_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a quoted cell holds what looks like rows, rather than prose with line breaks."""
    later = [line.split(separator) for line in cell.split("\n")[1:]]
    if not later or width == 1:
        return False
    if any(len(cells) == width and "number" in map(kind_of_cell, cells) for cells in later):
        return True
    is_prose = width == 2 or f"{separator} " in cell
    return not is_prose and cell.count(separator) == (width - 1) * len(later)
