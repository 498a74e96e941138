"""Split text into records of cells, and find the separator that does it most evenly."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from linreg_torch.errors import InputError
from linreg_torch.reading.header import SAMPLE_RECORDS, Record, is_empty, named_record, usual_width
from linreg_torch.reading.names import name_key
from linreg_torch.reading.options import Request

GAP = "  "  # two spaces or more, between aligned cells that hold single ones
SEPARATORS = ["\t", ";", "|", ",", " ", GAP]  # the first wins a tie: the later turn up in cells
NO_SEPARATOR = "\x1f"  # for a file of one column
_ALIGNED_NUMBERS = re.compile(r"^[-\d.]+(  +[-\d.?]+){2}")  # in one cell
FEWEST_SAMPLE_RECORDS, MOST_SAMPLE_CELLS = 10, 20_000


def records(text: str, separator: str, request: Request, first_line: int = 1) -> Iterator[Record]:
    """Quoted cells may span lines."""
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    if separator == " ":  # aligned columns, padded with any run of blanks
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    if separator == GAP:
        lines, separator = (re.sub(r"\s\s+", "\t", line.strip()) + "\n" for line in lines), "\t"
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line, dropped = first_line, set(request.dropped)
    try:
        for cells in reader:
            if line not in dropped:
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"line {line}: {error}. Look there for a quote left open, or a very long cell."
        ) from None


def find_separator(text: str, request: Request) -> tuple[str, list[Record]]:
    """The separator, and the first records that are not empty."""
    declared = re.match(r'"?sep=(.)"?[^\w\n]*\n', text, re.IGNORECASE)

    def sample(separator: str) -> list[Record]:
        filled = (record for record in records(text, separator, request) if not is_empty(record[1]))
        taken = list(islice(filled, bool(declared), FEWEST_SAMPLE_RECORDS))
        width = len(taken[-1][1]) if taken else 1
        return taken + list(islice(filled, min(SAMPLE_RECORDS, MOST_SAMPLE_CELLS // width)))

    if request.options.separator != "auto":
        separator = request.options.separator
    elif declared:
        separator = declared[1]
    elif request.precedent and len(request.wanted) == 1 and _is_headed_by(text, request.wanted[0]):
        separator = NO_SEPARATOR
    else:
        known = request.precedent.separator if request.precedent else None
        candidates = [known, *SEPARATORS] if known and known.strip(" ") else SEPARATORS
        best, separator = 0.499, ","  # one column, or ragged
        for candidate in (each for each in candidates if each in text):
            with suppress(InputError):  # a wide row is one overlong cell to the wrong separator
                share, is_named = _regularity(sample(candidate), request)
                # Spaces find a name in any header, so from them that is no sign.
                score = share + (is_named and share >= 0.5 and " " not in candidate)
                if score > best:
                    best, separator = score, candidate
            if best >= 1 + bool(request.wanted):
                break
    return separator, sample(separator)


def _is_headed_by(text: str, name: str) -> bool:
    """Whether one of the first lines is that name alone."""
    lines = islice(re.finditer(".+", text), 3)
    return name_key(name) in (name_key(line[0].strip('"')) for line in lines if "\t" not in line[0])


def _regularity(sample: list[Record], request: Request) -> tuple[float, bool]:
    """The share of records that have the usual width, and whether one has the wanted names."""
    is_separated = any(len(cells) > 1 for _, cells in sample)
    if not is_separated or any(_ALIGNED_NUMBERS.search(cell) for cell in sample[-1][1]):
        return 0, False
    named = named_record(sample, request)
    if (width := usual_width(sample := sample[named or 0 :])) == 1:
        return 0, False
    return sum(len(cells) == width for _, cells in sample) / len(sample), named is not None
