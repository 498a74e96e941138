"""The rows that are to be fitted, and what solvers work out from them, each on first use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from linreg_torch.data.rows import Block, Fold, Folds, Rows
from linreg_torch.solvers.axes import Axes
from linreg_torch.solvers.least_squares import solve
from linreg_torch.solvers.medians import median, robust_spread
from linreg_torch.solvers.moments import Moments
from linreg_torch.solvers.optimum import Optimum
from linreg_torch.solvers.part import Part
from linreg_torch.solvers.summary import Summary

if TYPE_CHECKING:
    from linreg_torch.data.dataset import Dataset


@dataclass(frozen=True)
class Problem:
    train: Rows
    names: list[str]  # of the columns of x
    intercept: bool = True
    validation: Rows | None = None
    folds: Callable[[], Folds] | None = None
    standardised: bool = True  # whether a penalty acts per standard deviation, or per raw unit
    summaries: tuple[Summary | None, Summary | None] = (None, None)  # if they are known already
    plain: Callable[..., np.ndarray] | None = None  # restates centred terms, as Basis.plain does

    @classmethod
    def of(cls, dataset: "Dataset", device: str | None = None) -> "Problem":
        validation = dataset.rows("validation") if dataset.counts["validation"] else None
        plain = None if dataset.basis.is_plain else dataset.basis.plain
        train, terms = dataset.rows("train", device), dataset.encoder.terms
        return cls(
            train, terms, dataset.intercept, validation, partial(dataset.folds, device), plain=plain
        )

    def sampled(self) -> "Problem":
        """Few enough of the training rows to hold, for a loss that no summary gives."""
        sample = Rows.of(*self.training.typical)

        def folds() -> Folds:
            assert self.folds
            held_out = [fold.held_out for fold in self.folds().members]
            parts = [rows.sample(sample.count // len(held_out)).gathered() for rows in held_out]
            whole, ends = Rows.of(*Block.joined(parts)), np.cumsum([len(p.x) for p in parts])
            spans = np.split(every := np.arange(whole.count), ends[:-1])
            members = [Fold(whole.subset(np.delete(every, s)), whole.subset(s)) for s in spans]
            return Folds(members, is_partition=False)

        return replace(self, train=replace(sample, precision=self.train.precision), folds=folds)

    @cached_property
    def training(self) -> Part:
        return Part(self.train, self.summaries[0])

    @cached_property
    def held_out(self) -> Part | None:
        """The validation rows, if they have any weight."""
        part = self.validation and Part(self.validation, self.summaries[1])
        return part if part and part.weight > 0 else None

    @cached_property
    def moments(self) -> Moments:
        if self.train.is_wide:
            return Moments.of_rows(self.train, self.intercept)
        return Moments.of_summary(self.training.summary, self.train, self.intercept)

    @cached_property
    def optimum(self) -> Optimum:
        """Of least squares. Descent with every setting given has no need of it."""
        return solve(self.train, self.moments, self.intercept)

    @property
    def is_solved(self) -> bool:
        return "optimum" in vars(self)

    @property
    def penalty_units(self) -> np.ndarray:
        return self.moments.deviation if self.standardised else np.ones(self.train.n_features)

    @cached_property
    def axes(self) -> Axes:
        return Axes.of(self.moments, self.penalty_units, lambda: self.optimum)

    @cached_property
    def typical_target(self) -> tuple[np.ndarray, np.ndarray]:
        """Each output's median and robust spread. Without an intercept, they are about 0."""
        _, y, weight = self.training.typical
        centre = np.array([median(column, weight) * self.intercept for column in y.T])
        spreads = [
            robust_spread(column, weight) or np.average(np.abs(column), weights=weight) or 1.0
            for column in (y - centre).T
        ]
        return centre, np.array(spreads)
