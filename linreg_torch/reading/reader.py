"""The ways in for every table, whether it is to be trained on or predicted."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError
from linreg_torch.reading.digest import digest
from linreg_torch.reading.files import File, open_files, user_path
from linreg_torch.reading.frames import read_frame
from linreg_torch.reading.options import Request
from linreg_torch.reading.pieces import are_streamed, name_of, read_pieces, read_whole
from linreg_torch.reading.table import Table
from linreg_torch.wording import counted


def read_table(
    given: Any,
    request: Request,
    source: str = "the table",
    categories: Sequence[str] = (),
    team: Team = ALONE,
) -> Table:
    """From a path or pattern, a pandas or polars DataFrame, a dict of columns, or row dicts.

    Large or several files give a `Digest`, for which the named `categories` are kept as text.
    """
    if not isinstance(given, str | os.PathLike):
        return read_frame(given, request, source)
    files = open_files(user_path(given))
    if are_streamed(files, request.options):
        _require_same_everywhere(files, team)
        table: Table = digest(files, request, categories, True, team)
    elif files[1:]:
        table = digest(files, request, categories, False, ALONE)
    else:
        table = read_whole(files[0], request)
    if not table.row_count:
        raise InputError(f"{table.source} has a header, but no row under it.")
    return table


def read_new_rows(given: Any, request: Request, source: str = "the table") -> Iterator[Table]:
    """As one table or more, in order. Training has settled what their columns hold."""
    if not isinstance(given, str | os.PathLike):
        yield read_frame(given, request, source)
        return
    files = open_files(user_path(given))
    is_whole = len(files) == 1 and not are_streamed(files, request.options)
    table = None
    for table in [read_whole(files[0], request)] if is_whole else read_pieces(files, request):
        widths = request.precedent and request.precedent.unnamed_widths
        if widths and not table.has_header and len(table.columns) not in widths:
            raise InputError(
                f"{table.source} has {counted(len(table.columns), 'column')} and no header, but "
                f"the training file had {widths[0]}, so they cannot be matched. Give it the same "
                f"columns, or a header such as {','.join(request.wanted[:3])}"
            )
        yield table
    if table is None:
        raise InputError(f"{name_of(files)} has no rows.")


def _require_same_everywhere(files: list[File], team: Team) -> None:
    first, *others = team.gather([(file.name, file.size) for file in files])
    if any(listed != first for listed in others):
        raise InputError(
            "The processes find different files at data.path. Each machine needs all of them, "
            "as on a shared disk, and takes its own share."
        )
