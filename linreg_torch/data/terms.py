"""Which logs, powers and interactions a model has. Too many are refused before any is formed."""

import math
from collections import Counter
from dataclasses import replace
from itertools import combinations

from linreg_torch.data.encoding import Encoder, require_positive
from linreg_torch.data.features import MOST_TERMS, Feature, NumberFeature
from linreg_torch.data.options import TermOptions
from linreg_torch.data.rows import INTERCEPT
from linreg_torch.data.selection import Selection
from linreg_torch.errors import InputError
from linreg_torch.reading.table import Table
from linreg_torch.wording import list_override

MOST_DIGITS = 150  # a term's square has to fit in float64
CENTRE_BITS = 6  # so short a centre leaves whole numbers, and their powers, exact


def logged_columns(table: Table, selection: Selection, target: str, names: list[str]) -> set[str]:
    columns, logged = selection.features | {target: selection.y}, set()
    for name in (table.require(name, "terms.log") for name in names):
        if name not in columns:
            raise InputError(
                f"terms.log names {name!r}, which is neither a feature nor the target."
            )
        if (values := columns[name]).levels is not None or selection.forms[name].is_date:
            kind = "date" if values.levels is None else "category"
            raise InputError(f"terms.log names {name!r}, which is a {kind} and has no logarithm.")
        require_positive(table, name, values, selection.lines)
        logged.add(name)
    return logged


def expanded(encoder: Encoder, table: Table, options: TermOptions, centred: bool) -> Encoder:
    """Powers of a column far from 0 are nearly alike. `centred` forms them about its mean."""
    features = [
        _with_powers(f, options, centred) if isinstance(f, NumberFeature) else f
        for f in encoder.features
    ]
    sizes = [len(feature.factors) for feature in features]
    if isinstance(options.interactions, list):
        pairs = _named_pairs(features, table, options.interactions)
        products = sum(sizes[i] * sizes[j] for i, j in pairs)
    else:
        every_product = (sum(sizes) ** 2 - sum(size**2 for size in sizes)) // 2
        pairs, products = [], every_product if options.interactions else 0
    _refuse_too_many(features, products)
    if options.interactions is True:
        pairs = list(combinations([i for i, size in enumerate(sizes) if size], 2))

    encoder = Encoder(features, encoder.text_missing, pairs)
    if not encoder.terms:
        raise InputError("The features have only one level in the training rows: nothing to fit.")
    twice, count = Counter([INTERCEPT, *encoder.terms]).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"A column and a term made from others are both called {twice!r}. Rename one."
        )
    return encoder


def _with_powers(feature: NumberFeature, options: TermOptions, centred: bool) -> NumberFeature:
    (low, high), degree = feature.span, options.degree
    if not (high > low and (degree > 1 or options.interactions)):
        return replace(feature, degree=degree)
    size, width = math.log10(max(abs(low), abs(high))), math.log10(high - low)
    if degree * max(size, -width, size - width) > MOST_DIGITS:
        raise InputError(
            f"{feature.name!r} runs from {feature.low:g} to {feature.high:g}, so its power "
            f"{degree} is beyond float64. Lower terms.degree, or change the column's units."
        )
    grid = 2.0 ** (math.frexp(high - low)[1] - CENTRE_BITS)
    return replace(feature, degree=degree, centre=round(feature.mean / grid) * grid * centred)


def _named_pairs(
    features: list[Feature], table: Table, given: list[list[str]]
) -> list[tuple[int, int]]:
    places, pairs = {feature.name: place for place, feature in enumerate(features)}, {}
    logs = {f.factors[0]: f.name for f in features if isinstance(f, NumberFeature) and f.log}
    for pair in given:
        a, b = names = [table.require(logs.get(n, n), "terms.interactions") for n in pair]
        if absent := [name for name in names if name not in places]:
            raise InputError(
                f"terms.interactions names {absent[0]!r}, which is not a feature. A column that "
                "looks like names or a row counter is one only if data.features lists it."
            )
        if a == b:
            raise InputError(f"terms.interactions pairs {a!r} with itself. Use terms.degree=2")
        pairs[frozenset(names)] = places[a], places[b]
    return list(pairs.values())


def _refuse_too_many(features: list[Feature], products: int) -> None:
    plain = sum(len(feature.factors) for feature in features)
    powers = sum(len(feature.terms) for feature in features) - plain
    if (count := plain + powers + products) <= MOST_TERMS:
        return
    if plain > MOST_TERMS:
        widest = max(features, key=lambda feature: len(feature.factors))
        cause = (
            f"{widest.name!r} gives {len(widest.factors):,} of them. Choose fewer in "
            f"data.features, or use {list_override('data.drop', (), widest.name)}"
        )
    elif products > powers:
        cause = f"Interactions give {products:,}. Name the pairs, as in terms.interactions=a:b,c:d"
    else:
        cause = f"Powers give {powers:,}. Lower terms.degree, or choose fewer in data.features."
    raise InputError(
        f"The model would have {count:,} terms, and the limit is {MOST_TERMS:,}. {cause}"
    )
