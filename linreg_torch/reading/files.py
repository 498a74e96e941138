"""Open the files that users name: on disk or piped in, plain or packed."""

import bz2
import glob
import gzip
import io
import lzma
import math
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from linreg_torch.errors import InputError
from linreg_torch.wording import did_you_mean, listing

STANDARD_INPUT = "-"
ZIP = b"PK\x03\x04"
PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"\xfd7zXZ": lzma}
PACKERS |= {b"BZh%d1AY" % level: bz2 for level in range(1, 10)}
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    UnicodeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
MOST_UNPACKED_BYTES = 4 * 10**9


@dataclass(frozen=True)
class File:
    name: str
    content: Path | bytes  # a plain file stays on disk, where polars reads it without a copy
    pattern: str | None = None  # if that found it, among others

    @property
    def size(self) -> int:
        content = self.content
        return content.stat().st_size if isinstance(content, Path) else len(content)

    def open(self) -> IO[bytes]:
        content = self.content
        return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)


def user_path(given: str | os.PathLike[str]) -> Path:
    """Unlike pathlib, this leaves a name such as ~$book.xlsx as it is."""
    return Path(os.path.expanduser(given))  # noqa: PTH111


def open_files(path: Path) -> list[File]:
    if not _is_pattern(path):
        return [open_file(path)]
    if not (files := matching(path)):
        raise InputError(f"No file matches {str(path)[:300]}, or all that do are empty.")
    return files


def matching(path: Path) -> list[File]:
    """The files of a pattern that hold anything. part-2 comes before part-10."""
    if not _is_pattern(path):
        return []
    folder = next((parent for parent in path.parents if os.path.lexists(parent)), Path())
    pattern = path.relative_to(folder).as_posix()
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    files = [File(Path(name).as_posix(), folder / name, pattern) for name in set(names)]
    files = [file for file in files if (folder / file.name).is_file() and file.size]
    return sorted(files, key=lambda f: (re.sub(r"\d+", lambda n: n[0].zfill(30), f.name), f.name))


def _is_pattern(path: Path) -> bool:
    """A file of that very name comes first."""
    return bool(re.search(r"[*?]|\[.+\]", str(path))) and not os.path.lexists(path)


def several_files(argument: str) -> str:
    """A sentence, with a leading space, if the shell seems to have expanded a pattern."""
    is_file = os.path.isfile(argument)  # noqa: PTH113  pathlib raises if a name is too long
    return " For several files, put their pattern in quotes: 'parts/*.csv'" * is_file


def open_file(path: Path) -> File:
    if str(path) == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("A file called - is standard input, but nothing is piped in.")
        return File("standard input", sys.stdin.buffer.read())
    if not os.path.exists(path):  # noqa: PTH110  pathlib raises if a name is too long
        beside = [file.name for file in path.parent.glob("*")] if len(str(path)) < 250 else []
        raise InputError(f"There is no file {str(path)[:300]}.{did_you_mean(path.name, beside)}")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it, or several: {path.name}/*.csv")
    return File(path.name, path if path.is_file() else path.read_bytes())  # a pipe reads only once


def unpacked(file: File) -> File:
    """What a compressed file holds, in memory."""
    with file.open() as raw, unpacking(file, raw) as stream:
        if file.read(len(ZIP)) == ZIP:
            _refuse_too_large(file.name, sum(m.file_size for m in zipfile.ZipFile(raw).infolist()))
        return file if stream is None or stream is raw else _within_limit(file.name, stream)


@contextmanager
def unpacking(file: File, raw: IO[bytes]) -> Iterator[IO[bytes] | None]:
    """None for a zipped workbook. The first bytes tell a file's kind, whatever it is called."""
    start = file.read(8)
    packer = next((packer for mark, packer in PACKERS.items() if start.startswith(mark)), None)
    if not (packer or start.startswith(ZIP)):
        yield raw
        return
    try:
        yield packer.open(raw) if packer else _only_member(file.name, zipfile.ZipFile(raw))
    except DAMAGE as why:
        raise InputError(f"{file.name} is damaged or cut short: {why}.") from None


def _only_member(name: str, archive: zipfile.ZipFile) -> IO[bytes] | None:
    if WORKBOOK_PARTS & set(archive.namelist()):
        return None
    names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
    if len(names) != 1:
        raise InputError(f"{name} holds {listing(names) or 'nothing'}. Unpack the one table.")
    return archive.open(names[0])


def _within_limit(name: str, stream: IO[bytes]) -> File:
    content = io.BytesIO()
    while part := stream.read(1 << 20):
        _refuse_too_large(name, content.tell() + content.write(part))
    return File(name, content.getvalue())


def _refuse_too_large(name: str, size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"{name} unpacks to more than the limit of {MOST_UNPACKED_BYTES:,} bytes. Save it "
            "as CSV or Parquet, and use data.stream=true"
        )


def read_text(file: File, encoding: str = "auto", legacy: str | None = None) -> str:
    """The text, with every line ending in a bare newline. `legacy` is for what is not Unicode."""
    return decoded(file, encoding, legacy)[0]


def decoded(file: File, encoding: str, legacy: str | None) -> tuple[str, str]:
    """The text and its encoding."""
    if encoding == "auto":
        # The first that can decode the file wins. The detector's own ranking garbles short files.
        likely = ["utf_8", "utf_16", iana_name(legacy or "cp1252", strict=False)]
        readings = from_bytes(file.read(), cp_isolation=likely, threshold=math.inf)
        first = min(readings, key=lambda each: likely.index(each.encoding), default=None)
        text, encoding = (str(first), first.encoding) if first is not None else ("\0", encoding)
    else:
        try:
            text = file.read().decode(encoding)
        except (LookupError, ValueError) as error:
            raise InputError(f"{file.name} cannot be read as {encoding!r}: {error}.") from None
    if "\0" in text[:2] or text.count("\0") > len(text) / 20:
        raise InputError(
            f"{file.name} is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet or a "
            "workbook. Save it as one of those, or name its encoding with data.encoding."
        )
    newlines = io.IncrementalNewlineDecoder(None, True)
    return newlines.decode(text.removeprefix("\ufeff"), True), encoding
