"""Whether the residuals hold a bend or an interaction."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from linreg_torch.stats.case import SIGNIFICANCE
from linreg_torch.stats.findings import Finding, chance, percent, quoted
from linreg_torch.stats.refit import LEAST_GAIN, TINY, Refit, Sample, memory, redundancy, unit_range
from linreg_torch.stats.remedies import MORE_POWERS, MOST_NEW_TERMS, Bend, Remedies
from linreg_torch.stats.survey import NO_ROOM

MOST_SUSPECTS = 6  # features, and pairs of them, that get the full test
MOST_BENDS = 5

# Features, new columns made of them, and the tests to make: of how many of those
# columns, and among how many tests each shares the level.
Candidate = tuple[tuple[int, ...], np.ndarray, dict[int, int]]


@dataclass(frozen=True, eq=False)
class Curves:
    sample: Sample

    @property
    def bends(self) -> list[Bend]:
        return self._search[0]

    @property
    def straightened(self) -> Refit:
        """The fit with the bends taken up."""
        return self._search[1]

    def finding(self) -> Finding | None:
        if not (bends := self.bends):
            return None
        features, worst = self.sample.case.encoder.features, bends[0]
        names = [features[i].name for i in dict.fromkeys(i for b in bends for i in b.features)]
        what = "the residuals bend along the predictions. A curve"
        if len(worst.features) == 1:
            what = f"the residuals bend with {names[0]!r}. A curve in it"
        elif worst.features:
            what = f"the effect of {names[0]!r} depends on {names[1]!r}. Their product"
        message = (
            f"Nonlinearity{self.sample.scope}: {what} would remove {percent(worst.gain)} of the "
            f"squared error ({chance(worst.p)})."
        )
        if others := names[len(worst.features) :]:
            message += f" There is more in {quoted(others)}."
        fix, remark = Remedies(self.sample, bends).best()
        return Finding("nonlinearity", names, f"{message} {remark}", fix)

    @cached_property
    def _search(self) -> tuple[list[Bend], Refit]:
        """Bends that are real and large, one at a time, since one can pass for another."""
        refit, bends, waiting = self.sample.refit, list[Bend](), list(self._candidates())
        rows = len(refit.y)
        while waiting and len(bends) < MOST_BENDS and refit.df > self.sample.refit.df / 2:
            found = []
            for features, columns, like in _tests_worth_making(refit, waiting):
                gain, p, terms = _test(refit, columns, SIGNIFICANCE / 2 / like)
                if p * like < SIGNIFICANCE / 2:
                    worth = gain - (1 - gain) * terms * np.log(rows) / rows
                    found.append((bool(features), worth, Bend(features, columns, gain, p)))
            if not found:
                break
            bends.append(max(found, key=lambda each: each[:2])[2])
            refit = refit.extended(bends[-1].columns)
            waiting = [each for each in waiting if each[0] not in (bends[-1].features, ())]
        return bends, refit

    def _candidates(self) -> Iterator[Candidate]:
        sample, case, count = self.sample, self.sample.case, len(self.sample.case.places)
        steps = [more for more in MORE_POWERS if more == 1 or 6 * more < sample.refit.df]
        for i in self._suspect_numbers():
            likes = {more: 2 * len(sample.numbers) * more for more in steps}
            yield (i,), sample.powers(i, steps[-1]), likes
            if case.can_log(case.encoder.features[i]):
                logs = np.log(sample.x[:, case.places[i]])
                yield (i,), unit_range(logs), {1: 4 * len(sample.numbers)}
        for pair in self._suspect_pairs():
            products = sample.product(pair)
            yield pair, products, {products.shape[1]: count * (count - 1) // 2}
        if count > 1:
            yield (), unit_range(sample.refit.fitted)[:, None] ** 2, {1: 1}

    def _suspect_numbers(self) -> list[int]:
        sample = self.sample
        if len(sample.numbers) <= MOST_SUSPECTS:
            return list(sample.numbers)
        residual = unit_range(sample.refit.residual)

        def explained(feature: int) -> float:
            powers = sample.all_powers(feature, sample.case.terms.degree + 3)
            pull = powers @ residual
            return pull @ np.linalg.pinv(powers @ powers.T, hermitian=True) @ pull

        return sorted(sample.numbers, key=explained)[-MOST_SUSPECTS:]

    def _suspect_pairs(self) -> list[tuple[int, ...]]:
        case, refit = self.sample.case, self.sample.refit
        places, z = case.places, unit_range(self.sample.x[:, : case.places[-1].stop], np.float32)
        z *= np.sqrt(refit.root)[:, None]
        pull, squares = (z.T * unit_range(refit.residual, np.float32)) @ z, z**2
        score = np.nan_to_num(pull**2 / (squares.T @ squares))
        owners = [i for i, span in enumerate(places) if len(span)]
        for axis in (0, 1):
            score = np.maximum.reduceat(score, [places[i][0] for i in owners], axis)
        taken, pairs = set(map(frozenset, case.encoder.pairs)), list[tuple[int, ...]]()
        for flat in np.argsort(-np.triu(score, 1), axis=None):
            pair = tuple(owners[i] for i in divmod(flat, len(owners)))
            if pair[0] >= pair[1] or len(pairs) == MOST_SUSPECTS:
                break
            terms = len(places[pair[0]]) * len(places[pair[1]])
            if frozenset(pair) not in taken and terms <= min(MOST_NEW_TERMS, refit.df / 5):
                pairs.append(pair)
        return pairs


def missing_intercept(sample: Sample) -> Finding | None:
    through_zero = sample.refit_on(sample.x, intercept=False)
    if sample.case.is_rounding(through_zero.residual):
        return None
    gain, p, _ = _test(through_zero, np.ones((len(sample.x), 1)), SIGNIFICANCE)
    message = (
        f"Nonlinearity{sample.scope}: the rows do not pass through 0, as a line with no intercept "
        f"must. One would remove {percent(gain)} of the squared error ({chance(p)})."
    )
    return (
        Finding("nonlinearity", [], message, "model.intercept=true") if p < SIGNIFICANCE else None
    )


def _tests_worth_making(
    refit: Refit, candidates: list[Candidate]
) -> Iterator[tuple[tuple[int, ...], np.ndarray, int]]:
    """A few powers gain no more than many, so one look at them all mostly rules out each test."""
    for features, columns, likes in candidates:
        if len(likes) > 1:
            pull = refit.pull(columns)
            if not _is_enough(pull @ pull, 1, refit.df - 1, SIGNIFICANCE / 2 / likes[1]):
                continue
        yield from ((features, columns[:, :count], like) for count, like in likes.items())


def _is_enough(gain: float, terms: int, df: int, level: float) -> bool:
    """To matter, and to pass the F test."""
    return (
        gain >= LEAST_GAIN and fdtrc(terms, df, gain / terms / (max(1 - gain, TINY) / df)) < level
    )


def _test(refit: Refit, columns: np.ndarray, level: float) -> tuple[float, float, int]:
    """The share of the squared error that `columns` remove, its p-value, and their rank.

    A gain too small to matter, or to reach the `level`, has a p of 1.
    The F test is fooled by uneven errors and by one far row, so HC3's has to agree with it.
    """
    new, residual = refit.new_directions(columns), refit.direction
    terms, pull = new.shape[1], new.T @ residual
    gain = float(pull @ pull)
    df = refit.df - terms
    if not (terms and df > 1 and _is_enough(gain, terms, df, level)):
        return 0.0, 1.0, terms
    bend = new @ pull
    rest, room = residual - bend, 1 - refit.leverage - np.einsum("mk,mk->m", new, new)
    left_out = np.where(room > NO_ROOM, rest / room.clip(min=NO_ROOM), residual)
    doubt = np.maximum(rest @ rest / df * gain, np.sum((bend * left_out) ** 2))
    doubt *= redundancy(memory(rest) * memory(bend))  # errors that wander look like a bend in time
    return gain, float(fdtrc(terms, df, gain**2 / doubt / terms)), terms
