"""Turn the tables that Python code holds into our own."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from linreg_torch.data.delimited import read_delimited
from linreg_torch.data.options import ReadOptions
from linreg_torch.data.table import Table, column_names
from linreg_torch.errors import InputError


def as_table(
    given: Any, options: ReadOptions, source: str = "the table", wanted: Sequence[str] = ()
) -> Table:
    """From a path, a pandas or polars DataFrame, a dict of columns, or one or more row dicts."""
    if isinstance(given, str | os.PathLike):
        return read_delimited(Path(given).expanduser(), options, wanted)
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
        columns.append(_series(str(name), values))
    if len(lengths := {len(column) for column in columns}) != 1:
        raise InputError(f"The columns of {source} must have one length, not {sorted(lengths)}.")

    names, unnamed = column_names(source, header)
    lines = np.arange(1, len(columns[0]) + 1)
    if options.drop_lines:
        kept = ~np.isin(lines, options.drop_lines)
        columns, lines = [column.filter(kept) for column in columns], lines[kept]
    return Table(source, dict(zip(names, columns, strict=True)), lines, options, unnamed=unnamed)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        series = values
    else:
        array = np.atleast_1d(values.numpy(force=True) if hasattr(values, "is_cuda") else values)
        if array.ndim > 1:
            raise InputError(f"Column {name!r} has shape {array.shape}. It must be a flat list.")
        if array.dtype.kind in "iuf":
            series = pl.Series(array)
        else:
            absent = values.isna() if hasattr(values, "isna") else [v is None for v in array]
            cells = [None if gone else str(v) for v, gone in zip(array, absent, strict=True)]
            series = pl.Series(cells, dtype=pl.String)
    if str(getattr(values, "dtype", "")).lower().startswith(("categor", "enum")):
        text = series.cast(pl.String)
        return (text.str.strip_suffix(".0") if series.dtype.is_float() else text).cast(
            pl.Categorical
        )
    if series.dtype.is_nested():
        raise InputError(f"Column {name!r} holds {series.dtype}. Cells must be numbers or text.")
    return series if series.dtype.is_numeric() else series.cast(pl.String)
