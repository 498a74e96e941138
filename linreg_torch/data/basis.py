"""From the centred powers and products that are fitted, to the plain ones that are reported.

`(x - c)^2 = x^2 - 2 c x + c^2`, so a coefficient of the first is shared out over three terms.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, product

import numpy as np

from linreg_torch.data.encoding import Encoder

CONSTANT = -1  # the intercept's place, after the terms


@dataclass(frozen=True)
class Basis:
    encoder: Encoder

    @cached_property
    def places(self) -> list[range]:
        """For each feature, the places of its first-order terms."""
        features = self.encoder.features
        starts = accumulate((len(feature.terms) for feature in features), initial=0)
        return [range(a, a + len(f.factors)) for f, a in zip(features, starts, strict=False)]

    @cached_property
    def recipes(self) -> list[list[tuple[int, int, int]]]:
        """Each term as a product of (feature, place of its first-order term, power)."""
        features = self.encoder.features
        factors = [[(i, place, 1) for place in span] for i, span in enumerate(self.places)]
        recipes = []
        for i, feature in enumerate(features):
            highest = len(feature.terms) - len(feature.factors) + 1
            recipes += [[factor] for factor in factors[i]]
            recipes += [[(i, self.places[i].start, power)] for power in range(2, highest + 1)]
        return recipes + [
            list(p) for i, j in self.encoder.pairs for p in product(factors[i], factors[j])
        ]

    def reach(self, centred: bool) -> np.ndarray:
        """(d,): about how large each term can be on the training rows."""
        features = self.encoder.features
        sizes = [max(abs(end - centred * f.centre) for end in f.span) for f in features]
        return np.array([math.prod(sizes[i] ** p for i, _, p in recipe) for recipe in self.recipes])

    def precision(self, of_features: list[float]) -> np.ndarray:
        """(d,): relative rounding. Centring leaves a column's rounding, but takes away its size."""
        magnified = [
            rounding * (1 + abs(feature.centre) / (feature.span[1] - feature.span[0] or 1))
            for rounding, feature in zip(of_features, self.encoder.features, strict=True)
        ]
        return np.array(
            [
                sum(magnified[i] * p for i, _, p in recipe)
                if _order(recipe) > 1
                else of_features[recipe[0][0]]
                for recipe in self.recipes
            ]
        )

    @property
    def is_plain(self) -> bool:
        return not len(self._shares[0])

    def plain(self, values: np.ndarray, remainder: np.ndarray | None = None) -> np.ndarray:
        """Convert (..., d + 1) coefficients, the intercept last. With a `remainder`, exactly."""
        source, target, factor, rounded = self._shares
        if remainder is not None:
            exact = np.vectorize(Fraction, otypes=[object])
            values, rounded = exact(values) + exact(remainder), factor
        converted = values.copy()
        np.add.at(converted.T, target, (values[..., source] * rounded).T)
        return converted.astype(float)

    def columns(self, centred: np.ndarray) -> np.ndarray:
        """(n, d): columns of the plain terms from those of the centred ones, less a constant."""
        source, target, _, factor = Basis(self.encoder.recentred(-1))._shares
        plain, varies = centred.copy(), target != CONSTANT
        np.add.at(plain.T, source[varies], (centred[:, target[varies]] * factor[varies]).T)
        return plain

    @cached_property
    def _shares(self) -> tuple[np.ndarray, ...]:
        shares = np.array([s for s in self._expansions() if s[2]], object).reshape(-1, 3).T
        return shares[0].astype(int), shares[1].astype(int), shares[2], shares[2].astype(float)

    def _expansions(self) -> Iterator[tuple[int, int, Fraction]]:
        """(centred term, lower plain term, how much of the second is in the first)."""
        shifts = [-Fraction(feature.centre) for feature in self.encoder.features]
        for term, recipe in enumerate(self.recipes if any(shifts) else []):
            if len(recipe) == 2:
                (i, first, _), (j, second, _) = recipe
                yield from [(term, first, shifts[j]), (term, second, shifts[i])]
                yield term, CONSTANT, shifts[i] * shifts[j]
            elif _order(recipe) > 1:
                ((i, first, power),) = recipe
                for lower in range(power):
                    place = first + lower - 1 if lower else CONSTANT
                    yield term, place, math.comb(power, lower) * shifts[i] ** (power - lower)


def _order(recipe: list[tuple[int, int, int]]) -> int:
    return sum(power for _, _, power in recipe)
