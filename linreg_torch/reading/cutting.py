"""Cut delimited text into pieces that each read as they would within the whole."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Protocol

import numpy as np

from linreg_torch.errors import InputError
from linreg_torch.reading.header import Layout, is_empty, is_phrase
from linreg_torch.reading.records import GAP

LONGEST_LINE = 1 << 26  # bytes
CACHED_BYTES = 1 << 20
MOST_ROWS_PASSED = 1000  # in search of one to end on


class Lines(Protocol):
    def read(self, size: int, /) -> bytes: ...

    def readline(self, size: int, /) -> bytes: ...


class Recoded:
    """Text in any encoding and with any line ends, as UTF-8 with bare newlines."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self.text = io.TextIOWrapper(stream, encoding)

    def read(self, size: int) -> bytes:
        return self.text.read(size).encode()

    def readline(self, size: int) -> bytes:
        return self.text.readline(size).encode()


def cut(stream: Lines, size: int, separator: str, layout: Layout) -> Iterator[bytes]:
    """The text from the table's first row on. A piece is `size` bytes, and a line or a few more."""
    lines = iter(lambda: _line(stream), b"")
    for _ in islice(lines, layout.first_line - 1):
        pass
    while start := stream.read(size):
        parts = [start, next(lines, b"")]
        is_in_quotes = any(b'"' in part for part in parts) and _ends_in_quotes(parts, separator)
        yield b"".join([*parts, _ending(lines, is_in_quotes, separator, layout)])


def count_breaks(text: bytes) -> int:
    """In parts that stay in the cache, which is several times faster than `bytes.count`."""
    parts = np.array_split(np.frombuffer(text, np.uint8), 1 + len(text) // CACHED_BYTES)
    return sum(int(np.count_nonzero(part == ord("\n"))) for part in parts)


def _line(stream: Lines) -> bytes:
    if len(line := stream.readline(LONGEST_LINE)) >= LONGEST_LINE:
        raise InputError(f"a line is longer than the limit of {LONGEST_LINE:,} bytes.")
    return line


def _ends_in_quotes(parts: list[bytes], separator: str) -> bool:
    """Counting quotes would not do: one inside a cell, as in 5" pipe, opens nothing."""
    in_cell = b"[^%s\n ]" % re.escape(separator.encode())
    closed = rb'(?:[^"]++|(?<=%s)"|(?:"[^"]*+")++)*+' % in_cell
    return not re.fullmatch(closed, b"".join(parts))


def _ending(lines: Iterator[bytes], is_in_quotes: bool, separator: str, layout: Layout) -> bytes:
    """Up to the end of a plain row. An empty or wordy one would pass for the foot of the table."""
    taken: list[bytes] = []

    def texts() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line.decode(errors="replace").replace("\r\n", "\n").replace("\r", " ")

    rows = csv.reader(
        chain(['"'] * is_in_quotes, texts()),
        delimiter=" " if separator == GAP else separator,
        skipinitialspace=True,
    )
    with suppress(csv.Error):  # reading the piece says what is wrong, and where
        for cells in islice(rows, is_in_quotes, MOST_ROWS_PASSED):
            is_bare = is_empty(cells) or (is_phrase(cells) and layout.width > 1)
            if len(cells) >= layout.needed and not is_bare:
                break
    return b"".join(taken)
