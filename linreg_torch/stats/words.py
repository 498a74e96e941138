"""Each coefficient as a sentence, in the data's own units."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg_torch.data.basis import Basis
from linreg_torch.data.encoding import Encoder
from linreg_torch.data.features import CategoryFeature, NumberFeature
from linreg_torch.data.rows import INTERCEPT
from linreg_torch.solvers.line import Line
from linreg_torch.wording import figure, listing

ROUNDING = 1e-13  # a term this much smaller than the largest is shown as 0
LARGEST_LOG = 30  # beyond it, a figure says more as a log
LOG_STEP = math.log(1.1)  # a logged column moves by 10%

Bounds = dict[str, tuple[float | None, float | None]]


@dataclass(frozen=True, eq=False)
class Words:
    target: str
    log_target: bool
    encoder: Encoder
    line: Line  # of the encoded terms
    stated: dict[str, float | None]  # of the plain ones, with any intercept
    quantile: float | None = None  # that the line follows, if not the mean

    @cached_property
    def values(self) -> dict[str, float | None]:
        """As stated, but with 0 for what is only rounding. A term of unknown range is kept."""
        basis = Basis(self.encoder)
        reach = dict(zip(self.encoder.terms, basis.reach(centred=False), strict=True))
        # The plain powers of a column far from 0 are huge, and cancel. They are no yardstick.
        fitted = self.line.flat * np.append(basis.reach(centred=True), 1)
        least = ROUNDING * np.abs(fitted).max()
        return {
            term: 0.0 if value and 0 < abs(value) * reach.get(term, 1) < least else value
            for term, value in self.stated.items()
        }

    @property
    def lead(self) -> str:
        held = ", with the other columns held fixed" * (len(self.encoder.features) > 1)
        of = f", for the {aim(self.quantile)} of the target" * bool(self.quantile)
        return f"In words{of}{held}. Each is an association in these rows, and need not be a cause:"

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
            else f"{f.name} is {'1970-01-01' if f.is_date else int(f.log)}"
            for f in features
        ]
        where = " and ".join(filter(None, [", ".join(at[:-1]), at[-1]]))
        if len(at) > 3:
            where = "every term is 0"
        text = f"The intercept puts {self._level(value)} where {where}."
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
            return f"{term} has an intercept of its own, which puts {self._level(value)}."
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
        if feature.is_date:
            return f"A day later in {feature.name}", 1.0
        width = feature.high - feature.low
        step = 10.0 ** math.floor(math.log10(width)) if 0 < width < 1 else 1.0
        step = 10.0 ** (math.floor(math.log10(width)) - 2) if width > 1e6 else step
        return f"{step:,.10g} more {feature.name}", step

    def _level(self, value: float) -> str:
        if self.log_target and abs(value) > LARGEST_LOG:
            return f"log({self.target}) at {figure(value, 3)}"
        return f"{self.target} at {figure(math.exp(value) if self.log_target else value, 3)}"

    def _amount(self, change: float, digits: int) -> str:
        way = "less" if change < 0 else "more"
        if not self.log_target:
            return f"{figure(abs(change), digits)} {way}"
        if abs(change) > LARGEST_LOG:
            return f"e^{figure(abs(change), digits)} times {way}"
        return f"{figure(100 * abs(math.expm1(change)), digits)}% {way}"

    def _effect(self, change: float) -> str:
        return f"{self._amount(change, 3)} {self.target}"

    def _doubt(self, ends: tuple[float | None, float | None] | None, step: float) -> str:
        lower, upper = ends or (None, None)
        if lower is None or upper is None or not lower < 0 < upper:
            return ""
        return (
            f", but it could be {self._amount(lower * step, 2)} or {self._amount(upper * step, 2)}"
        )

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


def aim(quantile: float | None) -> str:
    return "mean" if quantile is None else "median" if quantile == 0.5 else f"{quantile:g} quantile"
