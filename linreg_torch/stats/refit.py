"""Least squares on a sample of the rows, on which a change to the model can be tried at once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linreg_torch.data.features import NumberFeature
from linreg_torch.stats.case import Case
from linreg_torch.stats.survey import NO_ROOM
from linreg_torch.wording import counted

LEAST_GAIN = 0.02  # of the squared error; a smaller bend is a trifle
TINY = np.finfo(float).tiny
FLAT = 1e-11  # a direction with less than this share of its columns' squares is rounding


@dataclass(frozen=True, eq=False)
class Refit:
    y: np.ndarray  # (m,)
    root: np.ndarray  # (m,)  of the row weights
    basis: np.ndarray  # (m, size)  orthonormal, and spans the weighted columns

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, weight: np.ndarray, intercept: bool) -> "Refit":
        root = np.sqrt(weight)
        level = cls(y, root, (root / np.linalg.norm(root))[:, None][:, : int(intercept)])
        return level.extended(x - x[0] if intercept else x)

    @cached_property
    def residual(self) -> np.ndarray:
        """Times the root of the row's weight."""
        return self.rest(self.rest(self.y * self.root))

    @cached_property
    def direction(self) -> np.ndarray:
        """The residual at a length of 1."""
        return self.residual / np.hypot.reduce(self.residual)

    @cached_property
    def leverage(self) -> np.ndarray:
        return np.einsum("mp,mp->m", self.basis, self.basis)

    @property
    def fitted(self) -> np.ndarray:
        return self.y - self.residual / self.root

    @property
    def df(self) -> int:
        return len(self.y) - self.basis.shape[1]

    @property
    def is_free(self) -> np.ndarray:
        return self.leverage < 1 - NO_ROOM

    @property
    def standardised(self) -> np.ndarray:
        """The residuals of the free rows, freed of their leverage."""
        return self.residual[self.is_free] / np.sqrt(1 - self.leverage[self.is_free])

    @property
    def left_out(self) -> np.ndarray:
        """Each row as the other rows predict it."""
        return self.y - self.residual / self.root / (1 - self.leverage).clip(min=NO_ROOM)

    def error(self, prediction: np.ndarray) -> float:
        """The root of the weighted sum of squares, on the free rows."""
        return np.hypot.reduce(((prediction - self.y) * self.root)[self.is_free], initial=0)

    def pull(self, columns: np.ndarray) -> np.ndarray:
        """Of the residual along what `columns` add. Its squares sum to the share they remove."""
        return self.new_directions(columns).T @ self.direction

    def gain(self, columns: np.ndarray) -> float:
        """The share of the squared error that `columns` remove, beyond what luck would."""
        pull = self.pull(columns)
        return float(pull @ pull - 3 * len(pull) / self.df)

    def noise_without(self, rows: np.ndarray) -> float:
        """The residual standard deviation of the fit that leaves `rows` out."""
        room = np.eye(rows.sum()) - self.basis[rows] @ self.basis[rows].T
        rooms, turns = np.linalg.eigh(room)
        pulls, free = self.residual[rows] @ turns, rooms > NO_ROOM
        squares = self.residual @ self.residual - np.sum(pulls[free] ** 2 / rooms[free])
        return np.sqrt(max(squares, 0) / (self.df - free.sum()))

    def new_directions(self, columns: np.ndarray) -> np.ndarray:
        """(m, k): an orthonormal basis of what `columns` add to the present ones."""
        rest = np.array(columns.T, order="C")  # (k, m), so that each column's sums are quick
        rest /= np.abs(rest).max(axis=1, keepdims=True).clip(min=TINY)
        rest *= self.root
        sizes = np.sqrt(np.einsum("km,km->k", rest, rest)).clip(min=TINY**0.25)
        rest -= rest @ self.basis @ self.basis.T
        squares, turns = np.linalg.eigh(rest @ rest.T / np.outer(sizes, sizes))
        kept = squares > FLAT * max(1, squares.max(initial=0))
        return ((turns[:, kept] / np.sqrt(squares[kept])).T / sizes @ rest).T

    def extended(self, columns: np.ndarray) -> "Refit":
        return replace(self, basis=np.vstack([self.basis.T, self.new_directions(columns).T]).T)

    def logged(self) -> "Refit":
        return replace(self, y=np.log(self.y))

    def rest(self, values: np.ndarray) -> np.ndarray:
        """What the columns cannot explain of weighted `values`."""
        return values - self.basis @ (self.basis.T @ values)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that shape and spread are judged on, and new columns made from theirs."""

    case: Case
    rows: np.ndarray  # their numbers in the survey
    x: np.ndarray  # laid out by column

    def only(self, kept: np.ndarray) -> "Sample":
        if kept.all():
            return self
        return Sample(self.case, self.rows[kept], self.x.T.compress(kept, axis=1).T)

    @property
    def scope(self) -> str:
        """How these rows differ from the training rows, so that figures can be matched up."""
        survey = self.case.survey
        if len(survey.sampled) < survey.count:
            return f", in a sample of {len(self.rows):,} rows"
        aside = len(survey.y) - len(self.rows)
        return f", apart from {counted(aside, 'outlying row')}" * bool(aside)

    @cached_property
    def refit(self) -> Refit:
        return self.refit_on(self.x)

    def refit_on(self, x: np.ndarray, intercept: bool = True) -> Refit:
        return Refit.of(
            x, self.case.survey.y[self.rows], self.case.survey.weight[self.rows], intercept
        )

    @cached_property
    def numbers(self) -> dict[int, np.ndarray]:
        """The numeric features that have more than two values, each brought to -1..1."""
        numbers = {}
        for i, feature in enumerate(self.case.encoder.features):
            if isinstance(feature, NumberFeature):
                values = np.ascontiguousarray(self.x[:, self.case.places[i][0]])
                if ((values > values.min()) & (values < values.max())).any():
                    numbers[i] = unit_range(values)
        return numbers

    def all_powers(self, feature: int, highest: int) -> np.ndarray:
        """(highest + 1, m), from the power 0."""
        powers = np.ones((highest + 1, len(self.rows)))
        for power in range(highest):
            np.multiply(powers[power], self.numbers[feature], out=powers[power + 1])
        return powers

    def powers(self, feature: int, more: int) -> np.ndarray:
        """(m, more): those that follow the model's highest."""
        degree = self.case.terms.degree
        return self.all_powers(feature, degree + more)[degree + 1 :].T

    def product(self, pair: tuple[int, ...]) -> np.ndarray:
        a, b = (unit_range(self.x[:, self.case.places[i]]) for i in pair)
        return (a[:, :, None] * b[:, None]).reshape(len(a), -1)


def is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def memory(values: np.ndarray) -> float:
    """The correlation of each value with the one before, or 0 if that is negative."""
    values = unit_range(values)
    correlation = float(values[1:] @ values[:-1] / (values @ values))
    return min(correlation, 0.999) if correlation > 0 else 0.0


def redundancy(correlation: float) -> float:
    """How many rows it takes to tell as much as one independent row does."""
    return (1 + correlation) / (1 - correlation)


def unit_range(values: np.ndarray, dtype: type = float) -> np.ndarray:
    """About their mean, and at most 1 in size."""
    values = values - values.mean(axis=0)
    values /= np.maximum(values.max(axis=0), -values.min(axis=0)).clip(min=TINY)
    return values.astype(dtype, copy=False)
