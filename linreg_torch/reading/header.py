"""Find where a table starts among the first records of a file or sheet, and whether with names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from linreg_torch.errors import InputError
from linreg_torch.reading.names import name_key
from linreg_torch.reading.numbers import kind_of_cell
from linreg_torch.reading.options import Request

SAMPLE_RECORDS = 100

Record = tuple[int, list[str]]  # the line on which it starts, and its cells


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    width: int
    first_line: int  # of the data
    skipped_lines: int  # titles and the like, above the table
    rows: list[list[str]]  # the first few

    @property
    def needed(self) -> int:
        """The cells that a row must have. Past the last name, it may end early."""
        return _filled(self.header) if self.header else self.width


def is_empty(cells: list[str]) -> bool:
    return not any(cell.strip() for cell in cells)


def _filled(cells: list[str]) -> int:
    return max((i for i, cell in enumerate(cells, 1) if cell.strip()), default=0)


def is_phrase(cells: list[str]) -> bool:
    """A title or a footnote, which a spreadsheet may have padded with separators."""
    return [kind_of_cell(cell) for cell in cells if cell.strip()] == ["word"]


def usual_width(sample: list[Record]) -> int:
    widths = Counter(len(cells) for _, cells in sample)
    return max(widths, key=lambda width: (widths[width], width))


def find_layout(
    sample: list[Record], request: Request, separator: str = "", is_quoted: bool = False
) -> Layout:
    """`sample` holds no empty record. `is_quoted` is about the first cell of each."""
    if not sample:
        raise InputError("there are no rows.")
    named = named_record(sample, request)
    width = usual_width(sample[named or 0 :])
    if named is None and (layout := _like_headless_training(sample, width, request)):
        return layout
    if separator.startswith(" "):  # NumPy writes its header as a comment
        sample = [(n, c[1:] if c[0] == "#" and len(c) == width + 1 else c) for n, c in sample]
    start = _first_record(sample, request, separator, is_quoted) if named is None else named
    (line, first), rows = sample[start], [cells for _, cells in sample[start + 1 :]]
    has_header = request.options.header
    if has_header == "auto":
        has_header = _has_all(first, request.wanted) or _holds_names(sample[start:])
    if not has_header:
        return Layout(None, width, line, start, [first, *rows])
    width = max(width, _filled(first))
    below = line + 1 + sum(cell.count("\n") for cell in first if separator)
    return Layout((first + [""] * width)[:width], width, below, start, rows)


def _like_headless_training(sample: list[Record], width: int, request: Request) -> Layout | None:
    """Every full record is then a row to predict, however many gaps or words it has."""
    if not (request.precedent and request.precedent.unnamed_widths):
        return None
    start = next(i for i, (_, cells) in enumerate(sample) if len(cells) >= width)
    has_header = request.options.header
    if has_header == "auto":
        has_header = _has_all(sample[start][1], request.wanted) or _heads_numbers(sample[start:])
    first_line = sample[start - 1][0] + 1 if start else 1
    rows = [cells for _, cells in sample[start:]]
    return None if has_header else Layout(None, width, first_line, start, rows)


def named_record(sample: list[Record], request: Request) -> int | None:
    """The place of the fullest record that has all the wanted names and suits the rows below."""
    if request.options.header is False:
        return None
    filled = {}
    for place, (_, cells) in enumerate(sample[:-1]):
        fits = _has_all(cells, request.wanted) and len(cells) == usual_width(sample[place + 1 :])
        if fits and (not place or _holds_names(sample[place:])):
            filled[place] = sum(bool(cell.strip()) for cell in cells)
            if filled[place] == len(cells):
                break
    return max(filled, key=filled.__getitem__, default=None)


def _has_all(cells: list[str], wanted: Sequence[str]) -> bool:
    if not wanted or name_key(wanted[0]) not in name_key(" ".join(cells)):  # most fail quickly
        return False
    return {*map(name_key, wanted)} <= {*map(name_key, cells)}


def _first_record(sample: list[Record], request: Request, separator: str, is_quoted: bool) -> int:
    """The place in `sample` of the table's first record, below any titles.

    A header that lacks a heading for row names is given a blank one.
    """
    width = usual_width(sample)
    body = [cells for _, cells in sample if len(cells) == width]
    filled = max(map(_filled, body))
    start = next(i for i, (_, cells) in enumerate(sample) if not _is_title(cells, filled, body))
    if not start or request.options.header is False or _holds_names(sample[start:]):
        return start
    line, above = sample[start - 1]
    if len(above) < 2 or {*map(kind_of_cell, above)} != {"word"} or above[0].startswith("#"):
        return start
    if len(above) == width - 1 and _has_row_names(body, separator, is_quoted):
        above.insert(0, "")
        return start - 1
    raise InputError(
        f"line {line}: found {len(above)} names, but the rows below have {width} cells separated "
        f"by {separator!r}. Look for that mark inside cells, or a column with no heading. If this "
        f"line is only a title, use {request.dropping(line)}"
    )


def _has_row_names(body: list[list[str]], separator: str, is_quoted: bool) -> bool:
    """R and pandas give them no heading. R quotes them, unless they are only printed."""
    names = [cells[0] for cells in body]
    counts = ([str(i) for i in range(first, first + len(names))] for first in (0, 1))
    is_printed = separator.isspace() and (
        names in counts or "number" not in map(kind_of_cell, names)
    )
    is_full = all(cell.strip() for cells in body for cell in cells)
    return len(set(names)) == len(names) and (is_quoted or (is_printed and is_full))


def _is_title(cells: list[str], filled: int, body: list[list[str]]) -> bool:
    if len(cells) < filled or (cells[0].split()[:1] == ["#"] and cells not in body):
        return True
    return is_phrase(cells) and not cells[filled - 1].strip() and cells is not body[-1]


def _holds_names(sample: list[Record]) -> bool:
    """Whether the first record has a word above a column of numbers, or holds no number."""
    first, below = sample[0][1], [cells for _, cells in sample[1:]]
    stripped = [cell.strip() for cell in first]
    if below and len(first) > 1 and stripped[-1] == str(len(first) - 1 - (not stripped[0])):
        labels = stripped[not stripped[0] :]  # pandas numbers the columns that have no name
        if len(labels) > 2 and labels == [str(i) for i in range(len(labels))]:
            return True
    return "number" not in map(kind_of_cell, first) or _heads_numbers(sample)


def _heads_numbers(sample: list[Record]) -> bool:
    first, *below = (cells for _, cells in sample)
    for column in (i for i, cell in enumerate(first) if kind_of_cell(cell) == "word"):
        beneath = Counter(kind_of_cell(cells[column]) for cells in below if column < len(cells))
        if beneath["number"] > beneath["word"]:
            return True
    return False
