"""Each coefficient as a sentence, in the data's own units."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg_torch.data.basis import Basis
from linreg_torch.data.encoding import Encoder
from linreg_torch.data.features import CategoryFeature, NumberFeature
from linreg_torch.data.rows import INTERCEPT
from linreg_torch.errors import figure, listing
from linreg_torch.solvers.line import Line

LOG_STEP = math.log(1.1)  # a logged column moves by 10%

Bounds = dict[str, tuple[float | None, float | None]]


@dataclass(frozen=True, eq=False)
class Words:
    target: str
    log_target: bool
    encoder: Encoder
    line: Line  # of the encoded terms
    values: dict[str, float | None]  # of the plain ones, with any intercept

    @property
    def lead(self) -> str:
        held = ", with the other columns held fixed" * (len(self.encoder.features) > 1)
        return f"In words{held}. Each is an association in these rows, and need not be a cause:"

    def sentences(self, bounds: Bounds) -> dict[str, str]:
        terms = enumerate(self.encoder.terms)
        first = {INTERCEPT: self._intercept()} if INTERCEPT in self.values else {}
        return first | {term: self._sentence(place, term, bounds) for place, term in terms}

    def _intercept(self) -> str:
        features, value = self.encoder.features, self.values[INTERCEPT] or 0.0
        numbers = [f for f in features if isinstance(f, NumberFeature)]
        at = [
            f"{f.name} is {f.levels[0]}"
            if isinstance(f, CategoryFeature)
            else f"{f.name} is {'1970-01-01' if _is_date(f) else int(f.log)}"
            for f in features
        ]
        where = " and ".join(filter(None, [", ".join(at[:-1]), at[-1]]))
        if len(at) > 3:
            where = "every term is 0"
        with np.errstate(over="ignore"):
            level = figure(np.exp(value) if self.log_target else value, 3)
        text = f"The intercept puts {self.target} at {level} where {where}."
        if outside := [f.name for f in numbers if not f.span[0] <= 0 <= f.span[1]]:
            text += (
                f" That is outside the data for {listing(outside, 4)}, so it only anchors the line."
            )
        return text

    def _sentence(self, place: int, term: str, bounds: Bounds) -> str:
        recipe, value = self._recipes[place], self.values[term]
        feature, power = self.encoder.features[recipe[0][0]], recipe[0][2]
        if value is None:
            return f"{term} has no coefficient, as other terms determine it."
        if len(recipe) == 2:
            first, second = (self.encoder.terms[at] for _, at, _ in recipe)
            is_level = isinstance(self.encoder.features[recipe[1][0]], CategoryFeature)
            lead = "Where" if is_level else "For each 1 more"
            return (
                f"{lead} {second}, the coefficient of {first} "
                f"is {figure(abs(value), 3)} {'lower' if value < 0 else 'higher'}."
            )
        if power > 1:
            if isinstance(feature, NumberFeature) and feature.degree == 2 and value:
                way, rate = "down" if value < 0 else "up", figure(2 * value, 3)
                return f"{term} bends the curve {way}: its slope moves by {rate} a unit."
            return f"{term} shapes the curve, and means nothing without the other powers."
        change, step = self._step(feature, term)
        if place in self._slopes_at_average:
            effect = self._effect(self._slopes_at_average[place] * step)
            return f"{change} goes with {effect} at an average row, and other amounts elsewhere."
        if isinstance(feature, CategoryFeature) and not feature.has_baseline:
            return f"{term} has an intercept of its own, {figure(value, 3)}."
        if not value:
            return f"{term} plays no part: its coefficient is 0."
        return (
            f"{change} goes with {self._effect(value * step)}{self._doubt(bounds.get(term), step)}."
        )

    def _step(self, feature: NumberFeature | CategoryFeature, term: str) -> tuple[str, float]:
        """A change of a column in words, and how far it moves the term."""
        if isinstance(feature, CategoryFeature):
            return term + f", in place of {feature.levels[0]}," * feature.has_baseline, 1.0
        if feature.log:
            return f"10% more {feature.name}", LOG_STEP
        if _is_date(feature):
            return f"A day later in {feature.name}", 1.0
        width = feature.high - feature.low
        step = 10.0 ** math.floor(math.log10(width)) if 0 < width < 1 else 1.0
        return f"{step:g} more {feature.name}", step

    def _amount(self, change: float) -> tuple[float, str]:
        with np.errstate(over="ignore"):
            return (100 * float(np.expm1(change)), "%") if self.log_target else (change, "")

    def _effect(self, change: float) -> str:
        amount, unit = self._amount(change)
        return f"{figure(abs(amount), 3)}{unit} {'less' if amount < 0 else 'more'} {self.target}"

    def _doubt(self, ends: tuple[float | None, float | None] | None, step: float) -> str:
        lower, upper = ends or (None, None)
        if lower is None or upper is None or not lower < 0 < upper:
            return ""
        (less, unit), (more, _) = self._amount(lower * step), self._amount(upper * step)
        return f", but it could be {figure(-less, 2)}{unit} less or {figure(more, 2)}{unit} more"

    @cached_property
    def _recipes(self) -> list[list[tuple[int, int, int]]]:
        return Basis(self.encoder).recipes

    @cached_property
    def _slopes_at_average(self) -> dict[int, float]:
        """Of the first-order terms that also stand in a power or a product."""
        means: list[float] = []  # of each first-order term, about its centre
        for f in self.encoder.features:
            if isinstance(f, NumberFeature):
                means += [f.mean - f.centre] * f.degree
            else:
                means += f.frequencies[f.has_baseline :]
        weights, slopes = self.line.coefficients[0].tolist(), dict[int, float]()
        for weight, recipe in zip(weights, self._recipes, strict=True):
            for own, other in zip(recipe, recipe[::-1], strict=True):
                _, place, power = own
                if own != other or power > 1:
                    rate = means[other[1]] ** max(power - 1, 1) * power
                    slopes[place] = slopes.get(place, weights[place]) + weight * rate
        return slopes


def _is_date(feature: NumberFeature) -> bool:
    return bool(feature.form and feature.form.is_date)
