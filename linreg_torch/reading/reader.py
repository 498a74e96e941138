"""The one way in for every table, whether it is to be trained on or predicted."""

import os
from typing import Any

from linreg_torch.errors import InputError, counted, listing
from linreg_torch.reading.delimited import read_delimited
from linreg_torch.reading.files import ZIP, File, open_file, unpacked, user_path
from linreg_torch.reading.frames import read_frame, read_parquet
from linreg_torch.reading.options import Request
from linreg_torch.reading.table import Table

PARQUET, OLD_EXCEL = b"PAR1\x15", b"\xd0\xcf\x11\xe0"


def read_table(given: Any, request: Request, source: str = "the table") -> Table:
    """From a path, a pandas or polars DataFrame, a dict of columns, or one or more row dicts."""
    if isinstance(given, str | os.PathLike):
        table = _read_file(unpacked(open_file(user_path(given))), request)
    else:
        table = read_frame(given, request, source)
    if dropped := request.options.drop_lines:
        table.notes.append(f"data.drop_lines leaves out {listing([*map(str, dropped)])}.")
    widths = request.precedent and request.precedent.unnamed_widths
    if widths and not table.has_header and len(table.columns) not in widths:
        raise InputError(
            f"{table.source} has {counted(len(table.columns), 'column')} and no header, but the "
            f"training file had {widths[0]}, so they cannot be matched. Give it the same columns, "
            f"or a header such as {','.join(request.wanted[:3])}"
        )
    return table


def _read_file(file: File, request: Request) -> Table:
    start = file.read(8)
    if start.startswith(PARQUET):
        return read_parquet(file, request)
    if start.startswith((ZIP, OLD_EXCEL)):
        from linreg_torch.reading.workbook import read_workbook

        return read_workbook(file, request)
    return read_delimited(file, request)
