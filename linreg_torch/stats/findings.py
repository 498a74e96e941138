"""Things that a user should know about a fit, each with a fix that can be pasted."""

from dataclasses import dataclass

import numpy as np

from linreg_torch.errors import listing
from linreg_torch.solvers.least_squares import Optimum

NEGLIGIBLE = 1e-7  # of a column's spread; smaller parts of a relation are rounding
MOST_RELATIONS_SHOWN, MOST_PARTS_SHOWN = 3, 5
BEYOND_ROUNDING = 0.01  # as a difference between the two gradients


@dataclass(frozen=True)
class Finding:
    code: str
    columns: list[str]
    message: str
    fix: str | None  # overrides, separated by spaces

    def __str__(self) -> str:
        return self.message + (f" Use {self.fix}" if self.fix else "")


def gradients_disagree(difference: float | None) -> Finding | None:
    if difference is None or not difference >= BEYOND_ROUNDING:  # NaN is overflow, not a slip
        return None
    message = (
        f"The hand-written gradient is wrong: in training it differed from autograd's by up to "
        f"{difference:.2g} of its size, which rounding does not explain."
    )
    return Finding("wrong_gradient", [], message, None)


def redundant_columns(optimum: Optimum, names: list[str]) -> Finding | None:
    """Name the columns that earlier ones determine, with the relations that tie them."""
    redundant = np.flatnonzero(~optimum.independent)
    if not len(redundant):
        return None
    relations = [
        _relation(optimum, names, column, factors)
        for column, factors in zip(
            redundant[:MOST_RELATIONS_SHOWN], optimum.relations.T, strict=False
        )
    ]
    columns = [names[column] for column in redundant]
    message = (
        f"No coefficient can be found for {listing(columns)}, because on the training rows "
        f"{'; '.join(relations)}{'; and so on' if len(columns) > len(relations) else ''}. "
        "The other terms carry the effect."
    )
    return Finding("redundant_column", columns, message, None)


def _relation(optimum: Optimum, names: list[str], column: int, factors: np.ndarray) -> str:
    small = NEGLIGIBLE * optimum.x_spread[column]
    kept = np.flatnonzero(optimum.independent)
    used = np.flatnonzero(np.abs(factors) * optimum.x_spread[kept] > small)
    parts = [f"{factors[i]:+.4g} * {names[kept[i]]}" for i in used[:MOST_PARTS_SHOWN]]
    constant = optimum.x_centre[column] - factors @ optimum.x_centre[kept]
    if len(used) > MOST_PARTS_SHOWN:
        parts.append("+...")
    elif abs(constant) > small or not parts:
        parts.append(f"{constant:+.4g}")
    text = " ".join(f"{part[0]} {part[1:]}".replace(" 1 * ", " ", 1) for part in parts)
    return f"{names[column]} = {text.removeprefix('+ ')}"
