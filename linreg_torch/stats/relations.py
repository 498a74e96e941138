"""A line and the relations between redundant columns, stated in the terms that users read."""

from functools import cached_property

import numpy as np

from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.findings import Finding
from linreg_torch.wording import listing

NEGLIGIBLE = 1e-7  # of a column's spread; smaller parts of a relation are rounding
MOST_RELATIONS_SHOWN, MOST_PARTS_SHOWN = 3, 5


class Relations:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.optimum = problem, problem.optimum
        self.redundant = np.flatnonzero(~self.optimum.independent)

    @cached_property
    def zeros(self) -> np.ndarray:
        """(redundant, d + 1): sums of terms and a constant that are 0 on every training row.

        Each has a factor of 1 on its own redundant column, and none on the others.
        """
        optimum, redundant = self.optimum, self.redundant
        small = NEGLIGIBLE * optimum.x_spread[redundant]
        factors = np.zeros((len(redundant), len(optimum.independent)))
        factors[:, optimum.independent] = -optimum.relations.T
        factors *= np.abs(factors) * optimum.x_spread > small[:, None]
        factors[np.arange(len(redundant)), redundant] = 1
        zeros = np.c_[factors, -factors @ optimum.x_centre]
        if self.problem.plain:
            zeros = self.problem.plain(zeros)
            zeros = np.linalg.solve(zeros[:, redundant], zeros)
        return zeros

    def stated(self, line: Line) -> np.ndarray:
        """(d + 1,): the first output's coefficients, 0 on redundant columns, and its intercept."""
        rest = self.optimum.remainder if line is self.optimum.line else None
        return self.restated(line.at(0).flat, rest and rest.at(0).flat)

    def restated(self, values: np.ndarray, remainder: np.ndarray | None = None) -> np.ndarray:
        """(..., d + 1) coefficients of the encoded terms, as those of the plain ones."""
        if self.problem.plain is None:
            return values
        values = self.problem.plain(values, remainder)
        return values - values[..., self.redundant] @ self.zeros

    def finding(self) -> Finding | None:
        """Name the columns that earlier ones determine, with the relations that tie them."""
        if not len(self.redundant):
            return None
        columns, rows = [self.problem.names[i] for i in self.redundant], self.problem.train.count
        if self.optimum.independent.sum() + self.problem.intercept >= rows > 1:
            message = (
                f"No coefficient can be found for {listing(columns)}. There are too many terms for "
                f"{rows:,} rows. Choose fewer terms, or a penalty."
            )
            return Finding("redundant_column", columns, message, "model.l1=auto")
        shown = zip(self.redundant[:MOST_RELATIONS_SHOWN], self.zeros, strict=False)
        relations = [self._text(column, zero) for column, zero in shown]
        message = (
            f"No coefficient can be found for {listing(columns)}, because on the training rows "
            f"{'; '.join(relations)}{'; and so on' if len(columns) > len(relations) else ''}. "
            "The other terms carry the effect."
        )
        return Finding("redundant_column", columns, message, None)

    def _text(self, column: int, zero: np.ndarray) -> str:
        names, spread = self.problem.names, self.optimum.x_spread
        small = NEGLIGIBLE * spread[column]
        used = np.flatnonzero((np.abs(zero[:-1]) * spread > small) & self.optimum.independent)
        parts = [f"{-zero[i]:+.4g} * {names[i]}" for i in used[:MOST_PARTS_SHOWN]]
        if len(used) > MOST_PARTS_SHOWN:
            parts.append("+...")
        elif abs(zero[-1]) > small or not parts:
            parts.append(f"{0.0 - zero[-1]:+.4g}")
        text = " ".join(f"{part[0]} {part[1:]}".replace(" 1 * ", " ", 1) for part in parts)
        return f"{names[column]} = {text.removeprefix('+ ')}"
