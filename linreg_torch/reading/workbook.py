"""Read one sheet of an Excel or OpenDocument workbook into a table."""

import fnmatch
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial, reduce
from typing import NamedTuple

import fastexcel
import numpy as np
import polars as pl

from linreg_torch.errors import InputError
from linreg_torch.reading.cells import Cells
from linreg_torch.reading.files import DAMAGE, File
from linreg_torch.reading.grid import make_table
from linreg_torch.reading.header import SAMPLE_RECORDS, Record, find_layout, is_empty, named_record
from linreg_torch.reading.names import name_key
from linreg_torch.reading.numbers import kind_of_cell
from linreg_torch.reading.options import Request
from linreg_torch.reading.table import Table
from linreg_torch.wording import did_you_mean, listing, shell_word

MOST_CELLS = 10**8
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'[<:]c r="([A-Z]+)(\d+)"[^>/]*>')
# As text, fastexcel rounds a number to nine decimals and spells it like this.
_STORED_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]{0,8}[1-9])?$"
_NO_DATE_OR_TIME = r"^1899-12-3[01] ([0-9:.]+)$|^([0-9-]{10}) 00:00:00$"


class _Sheet(NamedTuple):
    name: str
    is_visible: bool
    text: pl.DataFrame  # its row i is the sheet's row i + 1
    sample: list[Record]


def read_workbook(file: File, request: Request) -> Table:
    try:
        _refuse_vast_sheets(file)
        book = fastexcel.read_excel(file.read())
        names = book.sheet_names
        asked = request.options.sheet != "auto"
        wanted = [_named(file.name, names, request.options.sheet)] if asked else names
        sheets = [sheet for name in wanted if (sheet := _look_at(book, name, request)).sample]
        sheet = _choose(file.name, sheets, request)
        numbers = (loaded := _load(book, sheet.name, "float")).to_polars()
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"  # fastexcel does not export it
        if not (is_panic or isinstance(error, (fastexcel.FastExcelError, *DAMAGE))):
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{file.name} cannot be read as a workbook. It may be damaged, or locked by a "
            f"password: {cause}"
        ) from None
    layout = find_layout(sheet.sample, request)
    below = slice(layout.first_line - 1, None)
    # Only a stored number has a truth value, which tells it from text that is spelled like one.
    truths = cache(lambda: _load(book, sheet.name, "boolean").to_polars()[below])
    pairs = zip(sheet.text[below], numbers[below], strict=True)
    columns = [_cells(text, parsed, truths) for text, parsed in pairs]
    lines = np.arange(len(sheet.text))[below] + 1
    if not layout.header:  # column_2 is then column B, even if A is empty
        skipped = loaded.selected_columns[0].absolute_index
        columns = [Cells(columns[0].series.clear(len(lines))) for _ in range(skipped)] + columns
        layout = replace(layout, width=len(columns))
    table = make_table(file.name, layout, columns, lines, request)
    if len(sheets) > 1:
        table.notes.insert(0, f"Read the sheet {sheet.name!r}.")
    return table


def _refuse_vast_sheets(file: File) -> None:
    """A sheet is loaded as one rectangle, and the process is aborted if that does not fit."""
    with file.open() as stream, suppress(zipfile.BadZipFile), zipfile.ZipFile(stream) as archive:
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(name) as sheet:
                stated = _DIMENSION.findall(sheet.read(4096))
                if stated and _extent(stated)[0] <= MOST_CELLS:
                    continue
            # The stated size also counts cells that have only a format, and may be absent.
            cells, corner = _extent(_FILLED_CELL.findall(archive.read(name)))
            if cells > MOST_CELLS:
                raise InputError(
                    f"{file.name} has a sheet that reaches {corner}, and the limit is "
                    f"{MOST_CELLS:,} cells. Delete the stray cells, or save the table as CSV."
                )


def _extent(places: list[tuple[bytes, bytes]]) -> tuple[int, str]:
    letters = max({column for column, _ in places}, key=lambda c: (len(c), c), default=b"A")
    width = reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0)
    height = max((int(row) for _, row in places), default=1)
    return width * height, f"{letters.decode()}{height}"


def _load(book: fastexcel.ExcelReader, name: str, kind: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _look_at(book: fastexcel.ExcelReader, name: str, request: Request) -> _Sheet:
    sheet, sample = _load(book, name, "string"), []
    text = sheet.to_polars()
    for line, row in enumerate(text.iter_rows(buffer_size=SAMPLE_RECORDS), 1):
        cells = [(cell or "").removesuffix(" 00:00:00") for cell in row]
        if not (is_empty(cells) or line in request.options.drop_lines):
            sample.append((line, cells))
        if len(sample) == SAMPLE_RECORDS:
            break
    return _Sheet(name, sheet.visible == "visible", text, sample)


def _named(source: str, names: list[str], given: str) -> str:
    known = {str(number): name for number, name in enumerate(names, 1)}
    known |= {name_key(name): name for name in names}
    if name_key(given) not in known:
        raise InputError(
            f"{source} has no sheet {given!r}.{did_you_mean(given, names)} Its sheets are "
            f"{listing([repr(name) for name in names], 20)}."
        )
    return known[name_key(given)]


def _choose(source: str, sheets: list[_Sheet], request: Request) -> _Sheet:
    """Notes and cover pages are passed over, but two sheets that could both be meant are not."""
    signs: list[Callable[[_Sheet], bool]] = [
        lambda sheet: sheet.is_visible,
        lambda sheet: named_record(sheet.sample, request) is not None,
        lambda sheet: any("number" in map(kind_of_cell, cells) for _, cells in sheet.sample),
    ]
    for has_sign in signs:
        sheets = list(filter(has_sign, sheets)) or sheets
    if not sheets:
        raise InputError(f"{source} has no rows.")
    if len(sheets) > 1:
        raise InputError(
            f"{source} has tables in the sheets {listing([repr(s.name) for s in sheets], 20)}. "
            f"Choose one, as in {shell_word(f'data.sheet={sheets[0].name}')}"
        )
    return sheets[0]


def _cells(text: pl.Series, numbers: pl.Series, truths: Callable[[], pl.DataFrame]) -> Cells:
    is_stored = (text.str.contains(_STORED_NUMBER) & numbers.is_not_null()).fill_null(False)
    written = partial(_written, text, numbers, is_stored)
    if is_stored.sum() == text.count():
        return Cells(numbers, written)
    # Among text, a stored 1.234 gets a digit more, lest its point be taken for a thousands mark.
    mixed = written().str.replace(_NO_DATE_OR_TIME, "$1$2")
    if (is_stored & mixed.str.contains(r"\.[0-9]{3}$")).any():
        is_stored &= truths()[text.name].is_not_null()
        mixed = mixed.str.replace(r"(\.[0-9]{3})$", "${1}0").zip_with(is_stored, mixed)
    return Cells(mixed)


def _written(text: pl.Series, numbers: pl.Series, is_stored: pl.Series) -> pl.Series:
    is_rounded = is_stored & (text.cast(pl.Float64, strict=False) != numbers)
    return numbers.cast(pl.String).zip_with(is_rounded.fill_null(False), text)
