"""From typed columns to the numeric matrix `x`, by rules learned from training rows alone."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from linreg_torch.data.features import MISSING_LEVEL, CategoryFeature, Feature, Flag, NumberFeature
from linreg_torch.data.strips import Column, Strip, lines_of
from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError
from linreg_torch.reading.days import read_known
from linreg_torch.reading.labels import Labels, read_labels
from linreg_torch.reading.names import level_key
from linreg_torch.reading.options import Form
from linreg_torch.reading.table import Table

FEW_ROWS = 5

Columns = dict[str, Column]


@dataclass(frozen=True)
class Encoder:
    features: list[Feature]
    text_missing: list[str]
    pairs: list[tuple[int, int]] = field(default_factory=list)  # the features that interact

    @cached_property
    def terms(self) -> list[str]:
        factors = [feature.factors for feature in self.features]
        products = [f"{a}:{b}" for i, j in self.pairs for a in factors[i] for b in factors[j]]
        return [term for feature in self.features for term in feature.terms] + products

    def read(self, table: Table) -> Columns:
        """Type a new table's columns as they were typed in training."""
        columns: Columns = {}
        for feature in self.features:
            name = table.require(feature.name, "a feature of the model")
            if isinstance(feature, CategoryFeature):
                columns[feature.name] = read_labels(table, name, self.text_missing)
                continue
            values = columns[feature.name] = read_known(table, name, feature.form).array
            if feature.log:
                require_positive(table, name, Strip([values]), lines_of(table))
        return columns

    def encode(self, columns: Columns) -> np.ndarray:
        parts = [f.encode(columns[f.name]) for f in self.features]  # type: ignore[arg-type]
        if self.pairs:
            each = zip(self.features, parts, strict=True)
            factors = [part[: len(feature.factors)] - feature.centre for feature, part in each]
            products = (factors[i][:, None] * factors[j] for i, j in self.pairs)
            parts += [product.reshape(-1, product.shape[-1]) for product in products]
        return np.concatenate(parts).T  # stacking whole columns is several times faster

    def recentred(self, factor: float) -> "Encoder":
        """With each centre of powers and products multiplied by `factor`."""
        features = [
            replace(f, centre=factor * f.centre + 0.0) if isinstance(f, NumberFeature) else f
            for f in self.features
        ]
        return replace(self, features=features)

    def flags(self, columns: Columns) -> Iterator[Flag]:
        for feature in self.features:
            yield from feature.flags(columns[feature.name])  # type: ignore[arg-type]


def learn_encoder(
    blocks: Iterable[tuple[Columns, np.ndarray]],
    forms: dict[str, Form],
    text_missing: list[str],
    intercept: bool,
    logged: Collection[str],
    team: Team = ALONE,
) -> Encoder:
    """Learn means, ranges and levels from blocks of (columns, positive row weights)."""
    tallies: dict[str, _NumberTally | _LevelTally] = {}
    for columns, weight in blocks:
        for name, column in columns.items():
            fresh = _LevelTally() if isinstance(column, Labels) else _NumberTally(name in logged)
            tallies.setdefault(name, fresh).add(column, weight)  # type: ignore[arg-type]
    tallies, *later = filter(None, team.gather(tallies))
    for name, tally in (item for each in later for item in each.items()):
        tallies[name].merge(tally)  # type: ignore[arg-type]

    features: list[Feature] = []
    for name, tally in tallies.items():
        if isinstance(tally, _NumberTally):
            features.append(replace(tally.feature(name), form=forms[name]))
        else:
            features.append(tally.feature(name, has_baseline=intercept))
            intercept = True  # one category's full set of levels does an intercept's work
    return Encoder(features, text_missing)


def require_positive(table: Table, name: str, values: Strip, lines: Strip) -> None:
    """`lines` says where each of `values` stands in `table`."""
    if values.extent.low <= 0:
        count, first_lines, (value, *_) = values.where(lambda values: values <= 0, lines)
        others = f", and {count - 1:,} more are 0 or less" if count > 1 else ""
        advice = "Take the column out of terms.log, or for counts, add 1 to it first."
        if table.request.precedent:
            advice = "The model takes the log of this column. Correct the cell, or leave it empty."
        elif count <= FEW_ROWS:
            advice += f" To leave out such rows, use {table.request.dropping(*first_lines)}"
        raise InputError(
            f"{table.place_of(first_lines[0], name)}: {value:g} has no logarithm{others}. {advice}"
        )


class _NumberTally:
    def __init__(self, log: bool) -> None:
        self.log, self.weight, self.total, self.low, self.high = log, 0.0, 0.0, math.inf, -math.inf

    def add(self, values: np.ndarray, weight: np.ndarray) -> None:
        if (missing := np.isnan(values)).any():
            values, weight = values[~missing], weight[~missing]
        self.weight += float(weight.sum())
        self.total += float((weight * (np.log(values) if self.log else values)).sum())
        self.low = float(values.min(initial=self.low))
        self.high = float(values.max(initial=self.high))

    def merge(self, other: "_NumberTally") -> None:
        self.weight, self.total = self.weight + other.weight, self.total + other.total
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)

    def feature(self, name: str) -> NumberFeature:
        if not self.weight:
            return NumberFeature(name, 0.0, 0.0, 0.0, self.log)
        feature = NumberFeature(name, self.total / self.weight, self.low, self.high, self.log)
        return replace(feature, mean=min(max(feature.mean, feature.span[0]), feature.span[1]))


class _LevelTally:
    def __init__(self) -> None:
        self.weights = defaultdict[str, float](float)

    def add(self, labels: Labels, weight: np.ndarray) -> None:
        totals = np.bincount(labels.codes + 1, weight)
        for code in np.flatnonzero(totals):
            level = labels.levels[code - 1] if code else MISSING_LEVEL
            self.weights[level] += float(totals[code])

    def merge(self, other: "_LevelTally") -> None:
        for level, weight in other.weights.items():
            self.weights[level] += weight

    def feature(self, name: str, has_baseline: bool) -> CategoryFeature:
        levels, total = sorted(self.weights, key=_level_order), sum(self.weights.values())
        frequencies = [self.weights[level] / total for level in levels]
        return CategoryFeature(name, levels, frequencies, has_baseline)


def _level_order(level: str) -> tuple[bool, float, str]:
    """Numbers by value, then words, then the missing level."""
    is_number = level.removeprefix("-").replace(".", "", 1).isdecimal()
    return level == MISSING_LEVEL, float(level) if is_number else math.inf, level_key(level)


def take(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {
        name: Labels(c.codes[rows], c.levels) if isinstance(c, Labels) else c[rows]
        for name, c in columns.items()
    }
