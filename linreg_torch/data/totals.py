"""Stop at rows that are totals or averages of other rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linreg_torch.data.strips import Strip, lines_of
from linreg_torch.errors import InputError
from linreg_torch.reading.cells import Cells, stripped
from linreg_torch.reading.table import Table

TOTAL = r"(?i)^(grand |sub-?)?(totals?|sum|summe|gesamt|average|avg|mean)\b|\btotal:?$"
OTHER_SUMMARY = r"^(max|min|maximum|minimum|median|sd|std|st\.? ?dev|variance|count|n)[.:]?$"
FEWEST_ROWS_UNDER_A_BARE_TOTAL, LEAST_LONE_TOTAL = 6, 100
MOST_LABELLED = 1_000_000  # rows that a process looks at

Values = Callable[[int], np.ndarray]  # of one column, by the number of a piece


class Sums(NamedTuple):
    """What some rows might be totals of."""

    values: np.ndarray  # (rows,)  their own
    sums: np.ndarray  # (3, rows)  since the last such row, in its file, and in the whole table
    counts: np.ndarray  # (3, rows)
    varies: bool


def refuse_labelled_totals(table: Table, target: str, y: Strip) -> None:
    """Rows that say Total or Average, and are that of the others or of their own group."""
    names = [name for name, c in table.columns.items() if c.is_sampled or _has_label(c, TOTAL)]
    labels = _labels(table, names, TOTAL) if names else {}
    if not labels:
        return
    rows, files = np.array(list(labels)), np.array(table.file_starts)
    foot = _feet(
        table, np.array(list(_labels(table, list(table.columns), f"{TOTAL}|{OTHER_SUMMARY}")))
    )
    is_sum, is_mean = _sums_up(_sums(table, lambda part: y.parts[part][:], rows, foot))
    if 2 * is_sum.sum() > len(rows):
        _refuse_lines(table, target, np.union1d(rows[is_sum], foot))
    # A rating of Average repeats, and may equal some mean by chance. A summary is at the foot.
    at_foot = np.intersect1d(rows, foot)
    if len({(files.searchsorted(n), text) for n in at_foot for text in labels[n]}) == len(rows):
        columns = (
            _numbers(table, name) for name, c in table.columns.items() if c.plain is not None
        )
        if is_mean.any() or any(_sums_up(_sums(table, c, rows, foot))[0].any() for c in columns):
            _refuse_lines(table, target, foot)


def refuse_bare_total(table: Table, target: str, columns: dict[str, Strip]) -> None:
    """A file's last row without a label, in which every number is the sum of those above."""
    ends = lines_of(table).over(lambda lines: (lines[-1], len(lines)))
    (lasts, sizes), starts = np.array(ends).T, np.array(table.file_starts)
    files, places = np.unique(starts.searchsorted(lasts), return_inverse=True)
    rows, sizes = lasts[np.diff(places, append=len(files)) > 0], np.bincount(places, sizes)
    is_total, numbers = np.tile(sizes >= FEWEST_ROWS_UNDER_A_BARE_TOTAL, (3, 1)), 0
    for name, strip in ((n, strip) for n, strip in columns.items() if strip.levels is None):
        if not is_total.any():
            return
        last, above, _, _ = _sums(table, lambda part: strip.parts[part][:], rows)  # noqa: B023
        is_total &= np.isnan(last) | np.isclose(last, above, 1e-6, 0)
        if name == target:
            is_total &= np.abs(targets := last) > 0
        numbers += ~np.isnan(last)
    is_total = is_total.any(axis=0) & (
        (numbers > 1) | (sizes > 10 * FEWEST_ROWS_UNDER_A_BARE_TOTAL)
    )
    if 2 * is_total.sum() <= len(rows):  # among many files, small counts add up by chance
        is_total &= (np.abs(targets) >= LEAST_LONE_TOTAL) | (targets % 1 > 0)
    if is_total.any():
        _refuse_lines(table, target, rows[is_total])


def _has_label(cells: Cells, pattern: str) -> bool:
    return cells.is_text and stripped(cells.words).str.contains(pattern).any()


def _labels(table: Table, names: list[str], pattern: str) -> dict[int, set[str]]:
    """By line, in order."""
    found: dict[int, set[str]] = {}
    names = [name for name in names if table.columns[name].is_text]
    for part, lines in enumerate(lines_of(table).parts):
        piece = table.piece(part, names)
        for name in (name for name in names if _has_label(piece.columns[name], pattern)):
            texts, _, codes = piece.columns[name].spellings
            known, counts, _ = table.columns[name].spellings
            common = known.filter(3 * counts > table.row_count)  # as "Average" is in a rating
            is_label = (texts.str.contains(pattern) & ~texts.is_in(common.to_list())).to_numpy()
            rows = np.flatnonzero(is_label[codes])[: max(MOST_LABELLED - len(found), 0)]
            for line, text in zip(lines[:][rows].tolist(), texts[codes[rows]], strict=True):
                found.setdefault(line, set()).add(text)
    return dict(sorted(table.team.joined(list(found.items()))))


def _feet(table: Table, summaries: np.ndarray) -> np.ndarray:
    """Those of the lines that no other row follows in their file."""
    others = lines_of(table).over(lambda lines: lines[~np.isin(lines, summaries)][-1:].copy())
    starts = np.array(table.file_starts)
    last_other = np.zeros(len(starts) + 1, int)
    for line in np.concatenate(others):
        last_other[starts.searchsorted(line)] = line
    return summaries[summaries > last_other[starts.searchsorted(summaries)]]


def _numbers(table: Table, name: str) -> Values:
    def of(part: int) -> np.ndarray:
        cells = table.piece(part, [name]).columns[name]
        return np.full(len(cells.series), np.nan) if cells.plain is None else cells.plain.to_numpy()

    return of


def _sums(table: Table, values_of: Values, rows: np.ndarray, aside: ArrayLike = ()) -> Sums:
    """The lines `rows` and `aside` are left out of the sums."""
    starts, left_out = np.array(table.file_starts), np.union1d(rows, aside).astype(int)
    # A stretch runs up to and with its edge.
    edges = np.unique(np.r_[starts, rows, np.iinfo(int).max])
    own, totals, ends = np.zeros(len(rows)), np.zeros((2, len(edges))), [np.nan]
    for part, stored in enumerate(lines_of(table).parts):
        lines, values = stored[:], values_of(part)
        is_here = (lines[0] <= rows) & (rows <= lines[-1])
        own[is_here] = values[lines.searchsorted(rows[is_here])]
        is_data = ~np.isnan(values)
        is_data[lines.searchsorted(left_out[(lines[0] <= left_out) & (left_out <= lines[-1])])] = 0
        data, cuts = values[is_data], lines[is_data].searchsorted(edges, "right")
        totals += np.diff([np.r_[0, data.cumsum()][cuts], cuts], prepend=0)
        ends += [data.min(), data.max()] if len(data) else []
    own, totals = table.team.total(own), table.team.total(totals)
    files, ends = starts.searchsorted(edges), table.team.joined(ends)
    by_file = np.array([np.bincount(files, each) for each in totals])
    places = edges.searchsorted(rows)
    whole = totals.sum(axis=1, keepdims=True).repeat(len(rows), axis=1)
    sums, counts = np.stack([totals[:, places], by_file[:, files[places]], whole], axis=1)
    return Sums(own, sums, counts, bool(np.fmax.reduce(ends) > np.fmin.reduce(ends)))


def _sums_up(found: Sums) -> np.ndarray:
    """(2, rows): whether each holds a sum, and a rounded mean."""
    values, sums, counts, varies = found
    means = [np.round(sums / np.maximum(counts, 1), digits) for digits in (1, 2, 15)]
    is_close = np.isclose(values, [sums, *means], 1e-3, 0) & varies & (counts > 1)
    is_equal = np.logical_or.reduce(is_close, axis=1)
    return np.array([is_equal[0], is_equal[1:].any(axis=0)])


def _refuse_lines(table: Table, target: str, lines: np.ndarray) -> None:
    raise InputError(
        f"{table.place_of(lines[0], target)}: this is a total or an average of other rows. Use "
        f"{table.request.dropping(*lines[:200])}"
    )
