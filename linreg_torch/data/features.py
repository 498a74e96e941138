"""How one column becomes terms: a number with its log and powers, or a category's levels."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from linreg_torch.reading.dates import shown
from linreg_torch.reading.labels import Labels
from linreg_torch.reading.names import level_key, value_key
from linreg_torch.reading.options import Form

MOST_TERMS = 5000
MISSING_LEVEL = "(missing)"


def shown_name(column: str, is_logged: bool) -> str:
    return f"log({column})" if is_logged else column


class Flag(NamedTuple):
    """Rows whose predictions deserve less trust."""

    kind: str
    text: str
    rows: np.ndarray  # of booleans


@dataclass(frozen=True)
class NumberFeature:
    name: str
    mean: float  # of the logs, if it is logged
    low: float
    high: float
    log: bool = False
    degree: int = 1
    centre: float = 0.0  # powers and products are formed from the distance to this
    form: Form | None = None  # unknown before format 4

    @property
    def factors(self) -> list[str]:
        """The terms that enter an interaction. They come first."""
        return [shown_name(self.name, self.log)]

    @property
    def terms(self) -> list[str]:
        return self.factors + [f"{self.factors[0]}^{p}" for p in range(2, self.degree + 1)]

    @property
    def is_date(self) -> bool:
        return bool(self.form and self.form.is_date)

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and highest value of the first term in training."""
        is_logged = self.log and self.low > 0
        return (math.log(self.low), math.log(self.high)) if is_logged else (self.low, self.high)

    def encode(self, values: np.ndarray) -> np.ndarray:
        values = np.log(values) if self.log else values
        if (missing := np.isnan(values)).any():
            values = np.where(missing, self.mean, values)
        if self.degree == 1:
            return values[None]
        terms = np.empty((self.degree, len(values)))
        terms[0] = distance = values - self.centre
        for power in range(1, self.degree):
            np.multiply(terms[power - 1], distance, out=terms[power])
        terms[0] = values
        return terms

    def flags(self, values: np.ndarray) -> Iterator[Flag]:
        yield Flag("imputed", f"imputed: {self.name} is missing", np.isnan(values))
        show = shown if self.is_date else "{:.10g}".format
        text = f"extrapolation: {self.name} was {show(self.low)} to {show(self.high)} in training"
        slack = 1e-6 * (self.high - self.low)  # the same rows, once in float32, are no news
        yield Flag(
            "extrapolation", text, (values < self.low - slack) | (values > self.high + slack)
        )


@dataclass(frozen=True)
class CategoryFeature:
    name: str
    levels: list[str]
    frequencies: list[float]
    has_baseline: bool  # the first level then has no term, and the intercept stands for it

    centre: ClassVar[float] = 0.0
    is_date: ClassVar[bool] = False
    span: ClassVar[tuple[float, float]] = (0.0, 1.0)

    @property
    def factors(self) -> list[str]:
        return self.terms

    @cached_property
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
        places = list(enumerate(self.levels))
        counts = Counter(map(value_key, self.levels))
        by_value = {value_key(level): i for i, level in places if counts[value_key(level)] == 1}
        return by_value | {level_key(level): i for i, level in places}

    def _places(self, labels: Labels) -> np.ndarray:
        known, places = self._known, []
        for level in (*labels.levels, MISSING_LEVEL):
            key = level_key(level)
            places.append(known[key] if key in known else known.get(value_key(level), -1))
        return np.array(places)[labels.codes]


Feature = NumberFeature | CategoryFeature
