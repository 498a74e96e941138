"""Columns that are told apart only by their place in the line, as pandas and R print them."""

import re
from itertools import takewhile

import numpy as np

from linreg_torch.reading.header import SAMPLE_RECORDS
from linreg_torch.reading.numbers import kind_of_cell

MOST_LINES_BELOW = 3  # such as a count of the rows


def is_aligned(start: str) -> bool:
    """Lines of one length, padded with spaces, with no other separator in the first."""
    lines = start.split("\n", SAMPLE_RECORDS)[:SAMPLE_RECORDS]
    block = _block(lines)
    is_whole = len(block) > 1 and len(lines) - len(block) <= MOST_LINES_BELOW
    is_padded = any("  " in line or line.startswith(" ") for line in block)
    return is_whole and is_padded and not re.search('[,;|\t"]', block[0])


def with_tabs(text: str) -> str:
    """The same lines with tabs between their cells, or unchanged if a later one is out of line."""
    lines = text.split("\n")
    block = _block(lines)
    if len(lines) - len(block) > MOST_LINES_BELOW or re.search('[\t"]', text):
        return text
    is_filled = np.array(block).view(np.uint32).reshape(len(block), -1) != ord(" ")
    edges = np.flatnonzero(np.diff(is_filled.any(axis=0), prepend=False, append=False))
    spans: list[slice] = []
    for start, stop in edges.reshape(-1, 2)[::-1].tolist():  # a heading stands over the last word
        span = slice(start, stop)
        if spans and spans[-1].start == stop + 1 and _are_one(block, span, spans[-1]):
            span = slice(start, spans.pop().stop)
        spans.append(span)
    spans.reverse()
    sample = [line[span].split() for line in block[1:SAMPLE_RECORDS] for span in spans]
    if any(len(words) > 1 and {*map(kind_of_cell, words)} == {"number"} for words in sample):
        return text  # the lines are of one length by chance
    rows = ["\t".join(line[span].strip() for span in spans) for line in block]
    return "\n".join(rows + lines[len(block) :])


def _block(lines: list[str]) -> list[str]:
    return list(takewhile(lambda line: len(line) == len(lines[0]) > 0, lines))


def _are_one(block: list[str], *neighbours: slice) -> bool:
    """Whether the one space between them lies within a heading, or within every value."""
    headings = [block[0][span].strip() for span in neighbours]
    if any(not any(line[span].strip() for line in block[1:]) for span in neighbours):
        return all(headings)
    rows = block[1:SAMPLE_RECORDS]
    left, right = ({kind_of_cell(line[span]) for line in rows} for span in neighbours)
    stands_alone = "word" not in left and (headings[0] or neighbours[0].start == 0)  # as an index
    return not all(headings) and not stands_alone and "word" in right
