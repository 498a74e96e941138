"""Which rows are kept where values are missing."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from linreg_torch.data.strips import Strip
from linreg_torch.errors import InputError
from linreg_torch.reading.table import Table
from linreg_torch.wording import counted, listing


class Gaps(NamedTuple):
    needed: list[Strip]  # a row is dropped if it lacks one of these
    filled: dict[str, int]  # the cells that are imputed, by column

    def kept(self, part: int) -> np.ndarray:
        kept = np.ones(len(self.needed[0].parts[part]), bool)
        for strip in self.needed:
            kept &= ~strip.is_missing(strip.parts[part][:])
        return kept


def settle_gaps(
    table: Table, columns: Mapping[str, Strip], outcomes: Collection[str], lines: Strip, policy: str
) -> Gaps:
    """`outcomes` come first among the columns, and are never imputed."""
    gappy = {name: strip for name, strip in columns.items() if strip.extent.missing}
    if not gappy:
        return Gaps([], {})
    if policy == "error":
        firsts = {name: s.where(s.is_missing, lines).lines[0] for name, s in gappy.items()}
        name = min(firsts, key=firsts.__getitem__)
        raise InputError(
            f"{table.place_of(firsts[name], name)}: the value is missing. Fill it in, or "
            "use data.missing=drop or data.missing=impute"
        )
    lacking, usable, complete = _count(gappy, outcomes, lines)
    for name in (name for name in outcomes if lacking[name]):
        table.notes.append(f"Dropped {counted(lacking[name], 'row')} with no {name!r}.")
    if not usable:
        raise InputError(f"No row of {table.source} has a value for {' and '.join(outcomes)}.")
    holes = {name: lacking[name] for name in gappy if name not in outcomes and lacking[name]}
    where = listing([repr(name) for name in holes], 4)
    if holes and (policy == "impute" or (policy == "auto" and 2 * complete < usable)):
        cells = counted(sum(holes.values()), "missing cell")
        table.notes.append(
            f"Filled {cells} with the training mean or a level of their own, in {where}."
        )
        return Gaps([strip for name, strip in gappy.items() if name in outcomes], holes)
    if not complete:
        raise InputError(f"Every row lacks a value in one of {where}. Use data.missing=impute")
    if holes:
        dropped = counted(usable - complete, "row")
        table.notes.append(f"Dropped {dropped} with a missing value in {where}.")
    return Gaps(list(gappy.values()), {})


def _count(
    gappy: Mapping[str, Strip], outcomes: Collection[str], lines: Strip
) -> tuple[Counter[str], int, int]:
    """Each column's gaps in rows that are still usable, the usable rows, and the complete ones."""

    def of(lines: np.ndarray, *columns: np.ndarray) -> np.ndarray:
        (usable, complete), counts = np.ones((2, len(lines)), bool), []
        for (name, strip), values in zip(gappy.items(), columns, strict=True):
            gap = strip.is_missing(values)
            counts.append(np.count_nonzero(gap & usable))
            complete &= ~gap
            usable &= ~gap | (name not in outcomes)
        return np.array([*counts, np.count_nonzero(usable), np.count_nonzero(complete)])

    *lacking, usable, complete = np.sum(lines.over(of, *gappy.values()), axis=0).tolist()
    return Counter(dict(zip(gappy, lacking, strict=True))), usable, complete
