"""Find the table in a text file: its separator, its first line, and whether that holds names."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import polars as pl

from linreg_torch.data.numbers import ALWAYS_MISSING, SOMETIMES_MISSING, looks_numeric
from linreg_torch.data.options import ReadOptions
from linreg_torch.errors import InputError

SEPARATORS = "\t;|, "  # the first wins a tie: commas and spaces also turn up inside cells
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
    """The records that hold anything. Quoted cells may span lines."""
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    if separator == " ":  # aligned columns, padded with any run of blanks
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line, dropped = first_line, set(options.drop_lines)
    try:
        for cells in reader:
            if line not in dropped and any(cell.strip() for cell in cells):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {line}: {error}. Look there for a quote left open.") from None


def find_layout(text: str, options: ReadOptions) -> Layout:
    declared = re.match(r'"?sep=(.)"?[^\w\n]*\n', text, re.IGNORECASE)
    candidates = declared[1] if declared else SEPARATORS
    candidates = candidates if options.separator == "auto" else options.separator
    samples = {
        separator: _sample(text, separator, options, bool(declared)) for separator in candidates
    }
    separator = max(samples, key=lambda each: _regularity(samples[each]))
    if len(candidates) > 1 and _regularity(samples[separator]) < 0.5:
        separator = ","  # one column, or too ragged to tell
    if not (sample := samples[separator]):
        raise InputError("there are no rows.")

    width = _usual_width(sample)
    body = [cells for _, cells in sample if len(cells) == width]
    filled = max(max(i for i, cell in enumerate(cells, 1) if cell.strip()) for cells in body)
    start = next(i for i, (_, cells) in enumerate(sample) if not _is_title(cells, filled, body))
    # R leaves the row names' column out of the header.
    if start and len(sample[start - 1][1]) == width - 1 > 1 and not _holds_names(sample[start:]):
        start -= 1
        sample[start][1].insert(0, "")
    (line, first), rest = sample[start], sample[start + 1 :]
    has_header = _holds_names(sample[start:]) if options.header == "auto" else options.header
    if not has_header:
        return Layout(separator, None, width, line, start)
    if not rest:
        raise InputError("there is a header, but no row under it.")
    width = max(width, len(first))
    return Layout(separator, first + [""] * (width - len(first)), width, rest[0][0], start)


def _sample(text: str, separator: str, options: ReadOptions, skip_first: bool) -> list[Record]:
    return list(islice(records(text, separator, options), skip_first, SAMPLE_RECORDS))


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
    if len(cells) < filled or (cells[0].startswith("# ") and cells not in body):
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
