"""From typed columns to the numeric matrix `x`, by rules learned from training rows alone."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linreg_torch.data.options import list_override
from linreg_torch.data.table import Labels, Table, level_key
from linreg_torch.errors import InputError

MISSING_LEVEL = "(missing)"
MOST_TERMS = 5000

Column = np.ndarray | Labels
Columns = dict[str, Column]


class Flag(NamedTuple):
    """Rows whose predictions deserve less trust."""

    kind: str
    text: str
    rows: np.ndarray  # of booleans


@dataclass(frozen=True)
class NumberFeature:
    name: str
    mean: float
    low: float
    high: float

    @property
    def terms(self) -> list[str]:
        return [self.name]

    def encode(self, values: np.ndarray) -> np.ndarray:
        missing = np.isnan(values)
        return (np.where(missing, self.mean, values) if missing.any() else values)[None]

    def flags(self, values: np.ndarray) -> Iterator[Flag]:
        yield Flag("imputed", f"imputed: {self.name} is missing", np.isnan(values))
        text = f"extrapolation: {self.name} was {self.low:.10g} to {self.high:.10g} in training"
        yield Flag("extrapolation", text, (values < self.low) | (values > self.high))


@dataclass(frozen=True)
class CategoryFeature:
    name: str
    levels: list[str]
    frequencies: list[float]
    has_baseline: bool  # the first level then has no term, and the intercept stands for it

    @property
    def terms(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[self.has_baseline :]]

    def encode(self, labels: Labels) -> np.ndarray:
        places = self._places(labels)
        terms = np.zeros((len(self.levels), len(places)))
        terms[places, np.arange(len(places))] = 1
        terms[:, places < 0] = np.c_[self.frequencies]  # an unseen level takes the average effect
        return terms[int(self.has_baseline) :]

    def flags(self, labels: Labels) -> Iterator[Flag]:
        missing = labels.codes < 0
        yield Flag("imputed", f"imputed: {self.name} is missing", missing)
        text = f"unseen level: {self.name} takes its average effect"
        yield Flag("unseen", text, (self._places(labels) < 0) & ~missing)

    @cached_property
    def _known(self) -> dict[str, int]:
        return {level_key(level): place for place, level in enumerate(self.levels)}

    def _places(self, labels: Labels) -> np.ndarray:
        places = [
            self._known.get(level_key(level), -1) for level in [*labels.levels, MISSING_LEVEL]
        ]
        return np.array(places)[labels.codes]


@dataclass(frozen=True)
class Encoder:
    features: list[NumberFeature | CategoryFeature]
    text_missing: list[str]

    @property
    def terms(self) -> list[str]:
        return [term for feature in self.features for term in feature.terms]

    def read(self, table: Table) -> Columns:
        """Type a new table's columns as they were typed in training."""
        columns: Columns = {}
        for feature in self.features:
            name = table.require(feature.name, "a feature of the model")
            is_number = isinstance(feature, NumberFeature)
            columns[feature.name] = (
                table.numbers(name) if is_number else table.labels(name, self.text_missing)
            )
        return columns

    def encode(self, columns: Columns) -> np.ndarray:
        parts = [f.encode(columns[f.name]) for f in self.features]  # type: ignore[arg-type]
        return np.concatenate(parts).T  # stacking whole columns is several times faster

    def flags(self, columns: Columns) -> Iterator[Flag]:
        for feature in self.features:
            yield from feature.flags(columns[feature.name])  # type: ignore[arg-type]


def learn_encoder(
    blocks: Iterable[tuple[Columns, np.ndarray]], text_missing: list[str], intercept: bool
) -> Encoder:
    """Learn means, ranges and levels from blocks of (columns, positive row weights)."""
    tallies: dict[str, _NumberTally | _LevelTally] = {}
    for columns, weight in blocks:
        for name, column in columns.items():
            fresh = _LevelTally() if isinstance(column, Labels) else _NumberTally()
            tallies.setdefault(name, fresh).add(column, weight)  # type: ignore[arg-type]

    features: list[NumberFeature | CategoryFeature] = []
    for name, tally in tallies.items():
        if isinstance(tally, _NumberTally):
            features.append(tally.feature(name))
        else:
            features.append(tally.feature(name, has_baseline=intercept))
            intercept = True  # one category's full set of levels does an intercept's work
    encoder = Encoder(features, text_missing)
    _check_terms(encoder)
    return encoder


def _check_terms(encoder: Encoder) -> None:
    terms = encoder.terms
    if len(terms) > MOST_TERMS:
        widest = max(encoder.features, key=lambda feature: len(feature.terms))
        raise InputError(
            f"The model would have {len(terms):,} terms, and the limit is {MOST_TERMS:,}. "
            f"{widest.name!r} gives {len(widest.terms):,} of them. Choose fewer in data.features, "
            f"or use {list_override('drop', (), widest.name)}"
        )
    if not terms:
        raise InputError("The features have only one level in the training rows: nothing to fit.")
    if len(set(terms)) < len(terms):
        twice = Counter(terms).most_common(1)[0][0]
        raise InputError(f"A column and a category's term are both called {twice!r}. Rename one.")


class _NumberTally:
    weight, total, low, high = 0.0, 0.0, math.inf, -math.inf

    def add(self, values: np.ndarray, weight: np.ndarray) -> None:
        if (missing := np.isnan(values)).any():
            values, weight = values[~missing], weight[~missing]
        self.weight += float(weight.sum())
        self.total += float((weight * values).sum())
        self.low = float(values.min(initial=self.low))
        self.high = float(values.max(initial=self.high))

    def feature(self, name: str) -> NumberFeature:
        if not self.weight:
            return NumberFeature(name, 0.0, 0.0, 0.0)
        mean = min(max(self.total / self.weight, self.low), self.high)
        return NumberFeature(name, mean, self.low, self.high)


class _LevelTally:
    def __init__(self) -> None:
        self.weights: dict[str, float] = {}

    def add(self, labels: Labels, weight: np.ndarray) -> None:
        totals = np.bincount(labels.codes + 1, weight)
        for code in np.flatnonzero(totals):
            level = labels.levels[code - 1] if code else MISSING_LEVEL
            self.weights[level] = self.weights.get(level, 0.0) + float(totals[code])

    def feature(self, name: str, has_baseline: bool) -> CategoryFeature:
        levels, total = sorted(self.weights, key=_level_order), sum(self.weights.values())
        frequencies = [self.weights[level] / total for level in levels]
        return CategoryFeature(name, levels, frequencies, has_baseline)


def _level_order(level: str) -> tuple[bool, float, str]:
    """Numbers by value, then words, then the missing level."""
    is_number = level.removeprefix("-").replace(".", "", 1).isdecimal()
    return level == MISSING_LEVEL, float(level) if is_number else math.inf, level_key(level)


def is_missing(column: Column) -> np.ndarray:
    return column.codes < 0 if isinstance(column, Labels) else np.isnan(column)


def take(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {
        name: Labels(c.codes[rows], c.levels) if isinstance(c, Labels) else c[rows]
        for name, c in columns.items()
    }
