"""Read tables whose columns already have types: Parquet, DataFrames, dicts and lists of rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from linreg_torch.errors import InputError
from linreg_torch.reading.cells import POLARS_FAILURES, Cells
from linreg_torch.reading.dates import DAY
from linreg_torch.reading.files import File
from linreg_torch.reading.options import Request
from linreg_torch.reading.table import Table, refuse_too_wide

PROBE_ROWS, BYTES_PER_CELL = 200, 8


def parquet_size(file: File) -> tuple[int, float]:
    """Its rows, and about how many bytes of memory each takes, to go by the first few."""
    rows = _row_count(file)
    with _undamaged(file):
        first = _scan(file).head(PROBE_ROWS).collect()
    return rows, max(first.estimated_size() / max(len(first), 1), BYTES_PER_CELL * first.width)


def _row_count(file: File) -> int:
    with _undamaged(file), file.open() as stream:
        refuse_too_wide(file.name, len(pl.read_parquet_schema(stream)))
        return _scan(file).select(pl.len()).collect().item()


def read_parquet(file: File, request: Request, span: range | None = None) -> Table:
    span = range(_row_count(file)) if span is None else span
    with _undamaged(file):
        frame = _scan(file).slice(span.start, len(span)).collect()
    return read_frame(frame, request, file.name, span.start + 1)


def _scan(file: File) -> pl.LazyFrame:
    return pl.scan_parquet(file.content, glob=False)


@contextmanager
def _undamaged(file: File) -> Iterator[None]:
    try:
        yield
    except (*POLARS_FAILURES, OSError) as error:
        raise InputError(f"{file.name} is damaged or cut short: {error}") from None


def read_frame(given: Any, request: Request, source: str, first_row: int = 1) -> Table:
    if isinstance(given, list) and given and all(isinstance(row, Mapping) for row in given):
        keys = dict.fromkeys(key for row in given for key in row)
        given = {key: [row.get(key) for row in given] for key in keys}
    if isinstance(given, pl.LazyFrame):
        given = given.collect()
    if isinstance(given, pl.DataFrame):
        given = given.to_dict()
    if not hasattr(given, "items"):
        raise InputError(
            f"Columns are matched by name, which a {type(given).__name__} lacks. Pass a DataFrame, "
            "a dict of columns, a list of dicts or the path of a file."
        )
    header, columns = [], []
    for name, values in given.items():
        header.append(str(name))
        columns.append(_cells(str(name), values))
    if len(lengths := {len(cells.series) for cells in columns}) != 1:
        raise InputError(f"The columns of {source} must have one length, not {sorted(lengths)}.")

    lines = np.arange(first_row, end := first_row + lengths.pop())
    if request.options.drop_lines:
        kept = request.keeps(lines)
        columns, lines = [cells.take(kept) for cells in columns], lines[kept]
    table = Table(source, lines, request, last_line=end - 1)
    table.add_columns(header, columns)
    return table


def _cells(name: str, values: Any) -> Cells:
    """Dates and booleans become text, and are then read as a file's would be."""
    series = values if isinstance(values, pl.Series) else _series(name, values)
    if series.dtype == pl.Duration:
        series = series.dt.total_microseconds() / DAY
    is_local_time = isinstance(series.dtype, pl.Datetime) and not series.dtype.time_zone
    if is_local_time and (series.dt.truncate("1d") == series).all():
        series = series.dt.date()
    if not series.dtype.is_numeric() and not series.dtype.is_nested():
        with suppress(*POLARS_FAILURES):  # such as bytes, which do no harm if unused
            series = series.cast(pl.String)
    is_category = str(getattr(values, "dtype", "")).lower().startswith(("categor", "enum"))
    return Cells(series, is_category=is_category)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, list) and any(isinstance(v, list | tuple | dict) for v in values[:100]):
        return pl.Series([None] * len(values), dtype=pl.List(pl.Null))  # an error only if used
    if hasattr(type(values), "factorize") and values.dtype.kind == "O":  # pandas' text
        with suppress(TypeError):  # which a list among the cells raises
            codes, distinct = values.factorize()
            if all(type(text) is str for text in distinct):  # it takes 1, 1.0 and True for one
                return pl.Series([*map(_text, distinct), None], dtype=pl.String).gather(codes)
    array = np.atleast_1d(values.numpy(force=True) if hasattr(type(values), "is_cuda") else values)
    if array.ndim > 1:
        raise InputError(f"Column {name!r} has shape {array.shape}. It must be a flat list.")
    if array.dtype.kind in "iufb":
        return pl.Series(array)
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    absent = values.isna() if hasattr(values, "isna") else [v is None for v in array]
    cells = [None if gone else v for v, gone in zip(array, absent, strict=True)]
    if all(cell is None or isinstance(cell, float) for cell in cells):
        return pl.Series(cells, dtype=pl.Float64)
    if all(cell is None or isinstance(cell, timedelta) for cell in cells):
        return pl.Series(cells, dtype=pl.Duration)
    return pl.Series([None if cell is None else _text(cell) for cell in cells], dtype=pl.String)


def _text(cell: Any) -> str:
    """A float among text gets a digit more, lest the point of 1.234 be taken for thousands."""
    text = str(cell)
    if isinstance(cell, float) and text[-4:-3] == ".":
        return text + "0"
    return text if text.isascii() else text.encode(errors="replace").decode()
