"""Read a column as the levels of a category."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from linreg_torch.reading.missing import spells_missing
from linreg_torch.reading.names import level_key, tidy_name
from linreg_torch.reading.table import Table
from linreg_torch.wording import listing


class Labels(NamedTuple):
    """A category column: `levels[codes]`, with -1 for missing."""

    codes: np.ndarray
    levels: list[str]


def read_labels(table: Table, name: str, also_missing: Collection[str]) -> Labels:
    texts, counts, codes = table.cells(name).spellings
    spelled, missing = texts.to_list(), spells_missing(table, texts, also_missing).to_numpy()
    places = np.full(len(spelled), -1, np.int32)
    index, levels, merged = dict[str, int](), list[str](), list[str]()
    # A level is shown in its commonest spelling.
    for i in sorted(np.flatnonzero(~missing).tolist(), key=lambda i: (-counts[i], spelled[i])):
        level = tidy_name(spelled[i])
        place = places[i] = index.setdefault(level_key(level), len(levels))
        if place == len(levels):
            levels.append(level)
        elif level != levels[place]:
            merged.append(f"{level!r} as {levels[place]!r}")
    if merged:
        table.notes.append(f"In {name!r}, read {listing(merged, 3)}.")
    return Labels(places[codes], levels)
