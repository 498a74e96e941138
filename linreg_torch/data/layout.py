"""Find the table in a text file: its separator, its first line, and whether that holds names."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from linreg_torch.data.numbers import ALWAYS_MISSING, SOMETIMES_MISSING, looks_numeric
from linreg_torch.data.options import ReadOptions, list_override
from linreg_torch.data.table import name_key
from linreg_torch.errors import InputError

SEPARATORS = "\t;|, "  # the first wins a tie: commas and spaces also turn up inside cells
NO_SEPARATOR = "\x1f"  # for a file of one column
SAMPLE_RECORDS = 100

Record = tuple[int, list[str]]  # the line on which it starts, and its cells


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    width: int
    first_line: int  # of the data
    skipped_lines: int  # titles and the like, above the table


def records(
    text: str, separator: str, options: ReadOptions, first_line: int = 1
) -> Iterator[Record]:
    """Quoted cells may span lines."""
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    if separator == " ":  # aligned columns, padded with any run of blanks
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line, dropped = first_line, set(options.drop_lines)
    try:
        for cells in reader:
            if line not in dropped:
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {line}: {error}. Look there for a quote left open.") from None


def is_empty(cells: list[str]) -> bool:
    return not any(cell.strip() for cell in cells)


def find_layout(text: str, options: ReadOptions, wanted: Sequence[str]) -> Layout:
    separator, sample = _separator_and_sample(text, options, wanted)
    if not sample:
        raise InputError("there are no rows.")
    width = _usual_width(sample)
    if separator == " ":  # NumPy writes its header as a comment
        sample = [(n, c[1:] if c[0] == "#" and len(c) == width + 1 else c) for n, c in sample]
    start = _first_record(sample, separator, options)
    (line, first), rest = sample[start], sample[start + 1 :]
    has_header = options.header
    if has_header == "auto":
        named = wanted and {*map(name_key, wanted)} <= {*map(name_key, first)}
        has_header = bool(named) or _holds_names(sample[start:])
    if not has_header:
        return Layout(separator, None, width, line, start)
    if not rest:
        raise InputError("there is a header, but no row under it.")
    width = max(width, len(first))
    below = line + 1 + sum(cell.count("\n") for cell in first)
    return Layout(separator, first + [""] * (width - len(first)), width, below, start)


def _separator_and_sample(
    text: str, options: ReadOptions, wanted: Sequence[str]
) -> tuple[str, list[Record]]:
    declared = re.match(r'"?sep=(.)"?[^\w\n]*\n', text, re.IGNORECASE)

    def sample(separator: str) -> list[Record]:
        filled = (record for record in records(text, separator, options) if not is_empty(record[1]))
        return list(islice(filled, bool(declared), SAMPLE_RECORDS))

    if options.separator != "auto":
        separator = options.separator
    elif declared:
        separator = declared[1]
    elif len(wanted) == 1 and name_key(text[: text.find("\n")].strip('"')) == name_key(wanted[0]):
        separator = NO_SEPARATOR
    else:
        regularity = {separator: _regularity(sample(separator)) for separator in SEPARATORS}
        separator = max(regularity, key=regularity.__getitem__)
        separator = separator if regularity[separator] >= 0.5 else ","  # one column, or ragged
    return separator, sample(separator)


def _first_record(sample: list[Record], separator: str, options: ReadOptions) -> int:
    """The place in `sample` of the table's first record, below any titles."""
    width = _usual_width(sample)
    body = [cells for _, cells in sample if len(cells) == width]
    filled = max(max(i for i, cell in enumerate(cells, 1) if cell.strip()) for cells in body)
    start = next(i for i, (_, cells) in enumerate(sample) if not _is_title(cells, filled, body))
    if not start or options.header is False or _holds_names(sample[start:]):
        return start
    line, above = sample[start - 1]
    if len(above) < 2 or set(_kinds(above)) != {"word"} or above[0].startswith("#"):
        return start
    if len(above) == width - 1 and separator in " \t":  # R gives its row names no heading
        above.insert(0, "")
        return start - 1
    raise InputError(
        f"line {line}: found {len(above)} names, but the rows below have {width} cells separated "
        f"by {separator!r}. Look for that mark inside numbers. If this line is only a title, use "
        f"{list_override('drop_lines', options.drop_lines, line)}"
    )


def _usual_width(sample: list[Record]) -> int:
    widths = Counter(len(cells) for _, cells in sample)
    return max(widths, key=lambda width: (widths[width], width))


def _regularity(sample: list[Record]) -> float:
    """The share of records that have the usual width. 0 if nothing is separated."""
    if not sample or (width := _usual_width(sample)) == 1:
        return 0
    return sum(len(cells) == width for _, cells in sample) / len(sample)


def _is_title(cells: list[str], filled: int, body: list[list[str]]) -> bool:
    """Too short for the table, or one phrase that a spreadsheet padded with separators."""
    if len(cells) < filled or (cells[0].split()[:1] == ["#"] and cells not in body):
        return True
    words = [i for i, cell in enumerate(cells) if cell.strip()]
    is_phrase = len(words) == 1 and _kinds([cells[words[0]]]) == ["word"]
    return is_phrase and words[0] < filled - 1 and cells is not body[-1]


def _holds_names(sample: list[Record]) -> bool:
    """Whether the first record has a word above a column of numbers, or there are no numbers."""
    first, below = sample[0][1], [cells for _, cells in sample[1:]]
    stripped = [cell.strip() for cell in first]
    if below and len(first) > 1 and stripped[-1] == str(len(first) - 1 - (not stripped[0])):
        labels = stripped[not stripped[0] :]  # pandas numbers the columns that have no name
        if len(labels) > 2 and labels == [str(i) for i in range(len(labels))]:
            return True
    kinds = _kinds(first)
    if "number" not in kinds:
        return True
    for column in (i for i, kind in enumerate(kinds) if kind == "word"):
        beneath = Counter(_kinds([cells[column] for cells in below if column < len(cells)]))
        if beneath["number"] > beneath["word"]:
            return True
    return False


def _kinds(cells: list[str]) -> list[str]:
    stripped = pl.Series(cells, dtype=pl.String).str.strip_chars()
    return [
        "number" if numeric else "missing" if cell in ALWAYS_MISSING | SOMETIMES_MISSING else "word"
        for cell, numeric in zip(stripped.str.to_lowercase(), looks_numeric(stripped), strict=True)
    ]
