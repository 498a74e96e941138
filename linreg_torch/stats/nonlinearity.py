"""Whether the residuals hold a bend or an interaction, and which setting takes it up best."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from linreg_torch.data.features import NumberFeature
from linreg_torch.data.options import HIGHEST_DEGREE
from linreg_torch.stats.case import LEVEL, Case
from linreg_torch.stats.findings import Finding, chance, percent, quoted
from linreg_torch.stats.refit import Refit
from linreg_torch.stats.survey import NO_ROOM

LEAST_GAIN = 0.02  # of the squared error
MORE_POWERS = (1, 2, 4, 8)
MOST_SUSPECTS = 6  # features, and pairs of them, that get the full test
MOST_BENDS, MOST_NEW_TERMS = 5, 200
WORTH_MORE_TERMS = 0.97  # a later fix must bring the error down to this share of an earlier one's
WORTH_ANOTHER_KIND = 0.5  # the same, once the evidence has named a pair of columns


class Bend(NamedTuple):
    features: tuple[int, ...]  # one, a pair, or none for a bend along the predictions
    columns: np.ndarray
    gain: float
    p: float


class Trial(NamedTuple):
    fix: str
    refit: Refit
    logs_target: bool = False


@dataclass(frozen=True, eq=False)
class Curves:
    case: Case
    x: np.ndarray
    refit: Refit

    def finding(self) -> tuple[Finding | None, Refit]:
        """With the fit whose residuals are left once the bends are taken up."""
        bends, rest = self._bends()
        if not bends:
            return None, self.refit
        features, worst = self.case.encoder.features, bends[0]
        names = [features[i].name for i in dict.fromkeys(i for b in bends for i in b.features)]
        what = "the residuals bend along the predictions. A curve"
        if len(worst.features) == 1:
            what = f"the residuals bend with {names[0]!r}. A curve in it"
        elif worst.features:
            what = f"the effect of {names[0]!r} depends on {names[1]!r}. Their product"
        message = (
            f"Nonlinearity: {what} would remove {percent(worst.gain)} of the squared error "
            f"({chance(worst.p)})."
        )
        if worst.features and (others := names[len(worst.features) :]):
            message += f" There is more in {quoted(others)}."
        fix, share = self._best_fix(bends)
        if fix:
            message += (
                f" The best change tried cuts leave-one-out RMSE by {percent(1 - share**0.5)}."
            )
        else:
            message += " No power, log or interaction that was tried takes it up. A net may."
        return Finding("nonlinearity", names, message, fix), rest

    @cached_property
    def _numbers(self) -> dict[int, np.ndarray]:
        """The numeric features that have more than two values, each brought to -1..1."""
        numbers = {}
        for i, feature in enumerate(self.case.encoder.features):
            if isinstance(feature, NumberFeature):
                values = self.x[:, self.case.places[i][0]]
                if ((values > values.min()) & (values < values.max())).any():
                    numbers[i] = _unit(values)
        return numbers

    def _powers(self, feature: int, more: int) -> np.ndarray:
        degree, values = self.case.terms.degree, self._numbers[feature]
        return np.vander(values, degree + more + 1, increasing=True)[:, degree + 1 :]

    def _product(self, pair: tuple[int, ...]) -> np.ndarray:
        a, b = (self._first_order[:, self.case.places[i]] for i in pair)
        return (a[:, :, None] * b[:, None]).reshape(len(a), -1)

    @cached_property
    def _first_order(self) -> np.ndarray:
        return _unit(self.x[:, : self.case.places[-1].stop])

    def _bends(self) -> tuple[list[Bend], Refit]:
        """Those that are real and large, one at a time, since one bend can pass for another."""
        refit, count = self.refit, len(self.case.places)
        along = _unit(refit.fitted)
        tried: list[tuple[tuple[int, ...], np.ndarray, int]] = []  # with the number of its like
        for i in self._suspect_numbers():
            for more in (more for more in MORE_POWERS if more == 1 or 15 * more < refit.df):
                tried.append(((i,), self._powers(i, more), 2 * len(self._numbers) * more))
            if self.case.can_log(self.case.encoder.features[i]):
                logs = np.log(self.x[:, self.case.places[i]])
                tried.append(((i,), _unit(logs), 4 * len(self._numbers)))
        tried += [(p, self._product(p), count * (count - 1) // 2) for p in self._suspect_pairs()]
        tried += [((), along[:, None] ** 2, 1)] * (count > 1)

        bends, waiting = list[Bend](), tried
        while waiting and len(bends) < MOST_BENDS and refit.df > self.refit.df / 2:
            found = []
            for features, columns, like in waiting:
                gain, p, terms = _test(refit, columns)
                if gain >= LEAST_GAIN and p * like < LEVEL / 2:
                    worth = gain - (1 - gain) * terms * np.log(len(along)) / len(along)
                    found.append((bool(features), worth, Bend(features, columns, gain, p)))
            if not found:
                break
            bends.append(max(found, key=lambda each: each[:2])[2])
            refit = refit.extended(bends[-1].columns)
            waiting = [each for each in waiting if each[0] not in (bends[-1].features, ())]
        return bends, refit

    def _suspect_numbers(self) -> list[int]:
        if len(self._numbers) <= MOST_SUSPECTS:
            return list(self._numbers)

        def explained(feature: int) -> float:
            powers = np.vander(self._numbers[feature], self.case.terms.degree + 4).T
            pull = powers @ self.refit.residual
            return pull @ np.linalg.pinv(powers @ powers.T, hermitian=True) @ pull

        return sorted(self._numbers, key=explained)[-MOST_SUSPECTS:]

    def _suspect_pairs(self) -> list[tuple[int, ...]]:
        places, z = self.case.places, self._first_order
        pull, squares = z.T * (self.refit.residual * self.refit.root) @ z, z**2
        score = pull**2 / (squares.T * self.refit.root**2 @ squares).clip(min=1e-300)
        owners = [i for i, span in enumerate(places) if len(span)]
        for axis in (0, 1):
            score = np.maximum.reduceat(score, [places[i][0] for i in owners], axis)
        taken, pairs = set(map(frozenset, self.case.encoder.pairs)), list[tuple[int, ...]]()
        for flat in np.argsort(-np.triu(score, 1), axis=None):
            pair = tuple(owners[i] for i in divmod(flat, len(owners)))
            if pair[0] >= pair[1] or len(pairs) == MOST_SUSPECTS:
                break
            terms = len(places[pair[0]]) * len(places[pair[1]])
            if frozenset(pair) not in taken and terms <= min(MOST_NEW_TERMS, self.refit.df / 5):
                pairs.append(pair)
        return pairs

    def _best_fix(self, bends: list[Bend]) -> tuple[str | None, float]:
        """With the share of the leave-one-out error that it leaves. Of near equals, the first."""
        refit, best, lowest = self.refit, None, np.inf
        margin = WORTH_ANOTHER_KIND if len(bends[0].features) == 2 else WORTH_MORE_TERMS

        def error(prediction: np.ndarray) -> float:
            return float(np.sum(((prediction - refit.y) * refit.root)[refit.is_free] ** 2))

        present, rows = error(refit.left_out), len(refit.y)
        to_beat = np.inf
        for fix, trial, is_logged in self._trials(bends):
            its_error = error(np.exp(trial.left_out) if is_logged else trial.left_out)
            priced = its_error * rows ** ((refit.df - trial.df) / rows)  # as BIC prices a term
            if priced < to_beat and its_error < (1 - bends[0].gain / 4) * present:
                best, lowest, to_beat = fix, its_error, margin * priced
        return best, lowest / present

    def _trials(self, bends: list[Bend]) -> Iterator[Trial]:
        case, refit, features = self.case, self.refit, self.case.encoder.features
        pairs = [(b.features[0], b.features[1]) for b in bends if len(b.features) == 2]
        is_pair = len(bends[0].features) == 2
        yield from self._pairings(pairs if is_pair else [])
        yield from self._degrees(MORE_POWERS[:1])

        bent = [b.features[0] for b in bends if len(b.features) == 1]
        logs = [i for i in bent if case.can_log(features[i])]
        sets = [(list[str](), refit)]
        if logs and case.terms.degree == 1 and not case.encoder.pairs:
            x, places = self.x.copy(), [case.places[i][0] for i in logs]
            x[:, places] = np.log(x[:, places])
            names = [features[i].name for i in logs]
            sets.append((names, Refit.of(x, refit.y, refit.root**2)))
            yield Trial(case.logging(*names), sets[-1][1])
        for names, fit in sets if case.can_log_target else []:
            yield Trial(case.logging(*names, case.target), fit.logged(), logs_target=True)
        yield from self._degrees(MORE_POWERS[1:])
        yield from self._pairings([] if is_pair else pairs)

    def _pairings(self, pairs: list[tuple[int, int]]) -> Iterator[Trial]:
        for count in sorted({1, len(pairs)}) if pairs else []:
            products = np.hstack([self._product(pair) for pair in pairs[:count]])
            yield Trial(self.case.pairing(pairs[:count]), self.refit.extended(products))

    def _degrees(self, steps: tuple[int, ...]) -> Iterator[Trial]:
        for more in steps:
            degree, terms = self.case.terms.degree + more, more * len(self._numbers)
            if degree <= HIGHEST_DEGREE and 0 < terms <= min(MOST_NEW_TERMS, self.refit.df / 3):
                powers = np.hstack([self._powers(i, more) for i in self._numbers])
                yield Trial(f"terms.degree={degree}", self.refit.extended(powers))


def missing_intercept(through_zero: Refit) -> Finding | None:
    gain, p, _ = _test(through_zero, np.ones((len(through_zero.y), 1)))
    message = (
        "Nonlinearity: the rows do not pass through 0, as a line with no intercept must. One would "
        f"remove {percent(gain)} of the squared error ({chance(p)})."
    )
    is_real = gain >= LEAST_GAIN and p < LEVEL
    return Finding("nonlinearity", [], message, "model.intercept=true") if is_real else None


def _unit(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(axis=0)
    return values / np.abs(values).max(axis=0).clip(min=np.finfo(float).tiny)


def _test(refit: Refit, columns: np.ndarray) -> tuple[float, float, int]:
    """The share of the squared error that `columns` remove, its p-value, and their rank.

    The F test is fooled by uneven errors and by one far row, so HC3's has to agree with it.
    """
    new, residual = refit.new_directions(columns), refit.residual
    terms, pull = new.shape[1], new.T @ residual
    if not 0 < terms < refit.df - 1:
        return 0.0, 1.0, terms
    bend, df = new @ pull, refit.df - terms
    rest, room = residual - bend, 1 - refit.leverage - np.einsum("mk,mk->m", new, new)
    left_out = np.where(room > NO_ROOM, rest / room.clip(min=NO_ROOM), residual)
    removed, tiny = float(pull @ pull), np.finfo(float).tiny
    doubt = max(rest @ rest / df * removed, np.sum((bend * left_out) ** 2), tiny)
    return (
        removed / (residual @ residual),
        float(fdtrc(terms, df, removed**2 / doubt / terms)),
        terms,
    )
