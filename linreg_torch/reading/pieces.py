"""Files as a run of small tables, so that none has to fit in memory."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError
from linreg_torch.passes import ahead, watched
from linreg_torch.reading.aligned import is_aligned
from linreg_torch.reading.cutting import Lines, Recoded, count_breaks, cut
from linreg_torch.reading.delimited import START_BYTES, Dialect, read_delimited, tidy_start
from linreg_torch.reading.files import ZIP, File, decoded, unpacked, unpacking
from linreg_torch.reading.frames import parquet_size, read_parquet
from linreg_torch.reading.options import ReadOptions, Request
from linreg_torch.reading.table import Table

PARQUET, OLD_EXCEL = b"PAR1\x15", b"\xd0\xcf\x11\xe0"
MOST_HELD_BYTES = 200_000_000  # read whole, a file takes two to five times its size
PROBE_BYTES = 1 << 22


class Piece(NamedTuple):
    share: float  # of its file that lies before it
    last_line: int
    read: Callable[[], Table]


def read_whole(file: File, request: Request) -> Table:
    start = (file := unpacked(file)).read(8)
    if start.startswith(PARQUET):
        return read_parquet(file, request)
    if start.startswith((ZIP, OLD_EXCEL)):
        from linreg_torch.reading.workbook import read_workbook

        return read_workbook(file, request)
    return read_delimited(file, request)


def are_streamed(files: list[File], options: ReadOptions) -> bool:
    if options.stream != "auto":
        return options.stream
    return sum(map(_full_size, files)) > MOST_HELD_BYTES


def read_pieces(
    files: list[File], request: Request, team: Team = ALONE
) -> Generator[Table, None, None]:
    """This process's stretch of the files. Of what lies before that, it only counts the lines."""

    def own() -> Iterator[tuple[float, Table]]:
        total, done, before = sum(file.size for file in files) or 1, 0, 0
        for file in files:
            lines_after = before
            for share, last_line, read in _pieces(file, replace(request, lines_before=before)):
                way = min((done + share * file.size) / total, 1 - 1e-9) * team.size - team.rank
                if way >= 1:
                    return
                if way >= 0:
                    yield way, read()
                lines_after = before + last_line
            done, before = done + file.size, lines_after

    return watched(f"Reading {name_of(files)}", ahead(own()))


def name_of(files: list[File]) -> str:
    return files[0].pattern or files[0].name


def _full_size(file: File) -> float:
    """About how many bytes it holds, once unpacked."""
    if file.read(8).startswith(PARQUET):
        return math.prod(parquet_size(file))
    with file.open() as raw, unpacking(file, raw) as stream:
        if stream is None or stream is raw:
            return file.size
        size = len(stream.read(PROBE_BYTES))
        return size if size < PROBE_BYTES else size * file.size / raw.tell()


def _pieces(file: File, request: Request) -> Iterator[Piece]:
    """An empty file of a pattern has none. A workbook and a printed table cannot be cut."""
    if file.read(8).startswith(PARQUET):
        rows, row_bytes = parquet_size(file)
        step = max(int(request.options.piece_bytes / (row_bytes or 1)), 1)
        for first in range(0, max(rows, not file.pattern), step):
            span = range(first, min(first + step, rows))
            yield Piece(first / max(rows, 1), span.stop, partial(read_parquet, file, request, span))
        return
    with file.open() as raw, unpacking(file, raw) as stream:
        start = File(file.name, stream.read(START_BYTES[-1]) if stream else OLD_EXCEL)
    if file.pattern and not start.read().strip():
        return
    if not start.read(8).startswith((PARQUET, OLD_EXCEL, ZIP)):
        text, encoding = _text_and_encoding(start, request)
        if not (request.options.separator == "auto" and is_aligned(text)):
            yield from _of_text(file, Dialect(file.name, text, request), encoding)
            return
    table = read_whole(file, request)
    yield Piece(0, table.last_line, lambda: table)


def _text_and_encoding(start: File, request: Request) -> tuple[str, str | None]:
    """Whole lines from the start of a file. The encoding is None if its bytes can be cut."""
    if request.options.encoding == "auto" and (text := tidy_start(start)):
        return text, None
    content = start.read()
    is_cut_short = len(content) == START_BYTES[-1]
    if is_cut_short:  # before ASCII, and at an even place for UTF-16, so as to split no letter
        ends = (i for i in range(len(content) - 2, 0, -2) if max(content[i : i + 2]) < 128)
        content = content[: next(ends, len(content))]
    text, encoding = decoded(File(start.name, content), request.options.encoding, request.legacy)
    return text[: text.rfind("\n") + 1] if is_cut_short else text, encoding


def _of_text(file: File, dialect: Dialect, encoding: str | None) -> Iterator[Piece]:
    line, share, size = dialect.layout.first_line, 0.0, dialect.request.options.piece_bytes
    with file.open() as raw, unpacking(file, raw) as stream, dialect.naming_the_file():
        assert stream
        lines: Lines = Recoded(stream, encoding) if encoding else stream
        try:
            for content in cut(lines, size, dialect.separator, dialect.layout):
                end = line + count_breaks(content) + (not content.endswith(b"\n"))
                yield Piece(share, end - 1, partial(dialect.piece, content, line))
                line, share = end, raw.tell() / file.size
        except UnicodeError:
            raise InputError(
                f"after line {line}: the text is not {encoding} like its start. Name its encoding "
                "with data.encoding."
            ) from None
    if line == dialect.layout.first_line:
        yield Piece(0, line - 1, partial(dialect.piece, b"", line))
