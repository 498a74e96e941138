"""Try the settings that might take up a bend, and choose among them by leave-one-out error."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linreg_torch.stats.findings import percent
from linreg_torch.stats.refit import LEAST_GAIN, Refit, Sample, is_sorted, unit_range

MORE_POWERS = (1, 2, 4, 8)
MOST_NEW_TERMS = 200
BEARABLE = 1.05  # times the RMSE; a logged model predicts the median, which costs a little
MOST_LEVELS, ROWS_PER_LEVEL = 12, 10  # for a number that may really be a category
WORTH_MORE_TERMS = 0.97  # a later fix must bring the error down to this share of an earlier one's
WORTH_ANOTHER_KIND = 0.5  # the same, once the evidence has named a pair of columns

# Powers swing wildly just past the last row, and a long tail soon brings a row that is further out.
# So the highest safe degree falls with the furthest value, in standard deviations.
SAFE_DEGREES = ((2.5, 9), (4.5, 5), (7, 2))


class Bend(NamedTuple):
    features: tuple[int, ...]  # one, a pair, or none for a bend along the predictions
    columns: np.ndarray
    gain: float  # the share of the squared error that they remove
    p: float


class Trial(NamedTuple):
    fix: str
    refit: Refit
    logs_target: bool = False


@dataclass(frozen=True, eq=False)
class Remedies:
    sample: Sample
    bends: list[Bend]

    def best(self) -> tuple[str | None, str]:
        """A fix, and a sentence about it. Of near equals, the first that was tried wins."""
        refit, best, lowest, to_beat = self.sample.refit, None, np.inf, np.inf
        margin = WORTH_ANOTHER_KIND if len(self.bends[0].features) == 2 else WORTH_MORE_TERMS
        present, rows = refit.error(refit.left_out), len(refit.y)
        for fix, trial, is_logged in self._trials():
            prediction = np.exp(trial.left_out) if is_logged else trial.left_out
            share = worth = (refit.error(prediction) / present) ** 2
            # Box and Cox's measure credits a log with the even spread that it brings.
            if is_logged and share < BEARABLE**2 and _is_straight(trial):
                in_units = trial.error(trial.left_out) * np.exp(trial.y.mean())
                worth = min(share, (in_units / present) ** 2)
            priced = worth * rows ** ((refit.df - trial.df) / rows)  # as BIC prices a term
            if priced < to_beat and worth < 1 - self.bends[0].gain / 4:
                best, lowest, to_beat = fix, share, margin * priced
        if best and lowest > 1 - LEAST_GAIN:
            return best, "Logs straighten it."
        if best:
            return (
                best,
                f"The best change tried cuts leave-one-out RMSE by {percent(1 - lowest**0.5)}.",
            )
        if self._highest_degree < SAFE_DEGREES[1][1]:
            return None, (
                "High powers would swing wildly on rows beyond these. A column of roots or of "
                "log(1 + x), or a net, may take it up."
            )
        return None, "No power, log or interaction that was tried takes it up. A net may."

    @property
    def _bent(self) -> list[int]:
        return [bend.features[0] for bend in self.bends if len(bend.features) == 1]

    def _trials(self) -> Iterator[Trial]:
        is_pair = len(self.bends[0].features) == 2
        yield from self._pairings() if is_pair else ()
        yield from self._degrees(MORE_POWERS[:1])
        yield from _logs(self.sample, self._bent)
        yield from self._categories()
        yield from self._degrees(MORE_POWERS[1:])
        yield from () if is_pair else self._pairings()

    def _pairings(self) -> Iterator[Trial]:
        sample = self.sample
        pairs = [(b.features[0], b.features[1]) for b in self.bends if len(b.features) == 2]
        for count in sorted({1, len(pairs)}) if pairs else []:
            products = np.hstack([sample.product(pair) for pair in pairs[:count]])
            yield Trial(sample.case.pairing(pairs[:count]), sample.refit.extended(products))

    def _categories(self) -> Iterator[Trial]:
        sample, case = self.sample, self.sample.case
        for i in filter(case.can_drop, self._bent[:1]):
            levels = np.unique(values := sample.numbers[i])
            if len(levels) <= min(MOST_LEVELS, len(values) / ROWS_PER_LEVEL):
                fix = case.categorising(case.encoder.features[i].name)
                yield Trial(fix, sample.refit.extended(1.0 * (values[:, None] == levels)))

    def _degrees(self, steps: tuple[int, ...]) -> Iterator[Trial]:
        sample = self.sample
        for more in steps:
            degree, terms = sample.case.terms.degree + more, more * len(sample.numbers)
            if degree <= self._highest_degree and 0 < terms <= min(
                MOST_NEW_TERMS, sample.refit.df / 3
            ):
                powers = np.hstack([sample.powers(i, more) for i in sample.numbers])
                yield Trial(f"terms.degree={degree}", sample.refit.extended(powers))

    @cached_property
    def _highest_degree(self) -> int:
        """terms.degree raises every column, so the least safe one decides."""
        case, highest = self.sample.case, SAFE_DEGREES[0][1]
        for i in self.sample.numbers:
            values = case.survey.sampled_x[:, case.places[i][0]]  # with the outlying rows
            furthest = np.abs(values - values.mean()).max() / values.std()
            safe = next((degree for most, degree in SAFE_DEGREES if furthest <= most), 1)
            if safe == 1 and self._is_parabola(i):
                safe = 2
            if case.holds_out_the_end and is_sorted(values):
                safe = min(safe, 2)  # such as the time, whose next values all lie beyond
            highest = min(highest, safe if i in self._bent else max(safe, 2))
        return highest

    def _is_parabola(self, feature: int) -> bool:
        powers = self.sample.powers(feature, 3)
        return self.sample.refit.extended(powers[:, :1]).gain(powers[:, 1:]) < LEAST_GAIN


def log_that_cures(sample: Sample, is_cured: Callable[[Refit], bool]) -> str | None:
    """A log of the target, if need be with the features', that brings no bend and costs little."""
    if not sample.case.can_log_target:
        return None
    refit = sample.refit
    bearable = BEARABLE * refit.error(refit.left_out)
    for fix, trial, is_logged in _logs(sample, sample.numbers):
        is_cheap = is_logged and refit.error(np.exp(trial.left_out)) < bearable
        if is_cheap and _is_straight(trial) and is_cured(trial):
            return fix
    return None


def _logs(sample: Sample, features: Iterable[int]) -> Iterator[Trial]:
    """Of those of `features` that have one, of the target, and of both."""
    case, sets = sample.case, [(list[str](), sample.refit)]
    every = case.encoder.features
    logs = {i: every[i].name for i in features if case.can_log(every[i])}
    if logs and case.terms.degree == 1 and not case.encoder.pairs:
        x, places = sample.x.copy(), [case.places[i][0] for i in logs]
        x[:, places] = np.log(x[:, places])
        sets.append(([*logs.values()], sample.refit_on(x)))
        yield Trial(case.logging(*logs.values()), sets[-1][1])
    for names, refit in sets if case.can_log_target else []:
        yield Trial(case.logging(*names, case.target), refit.logged(), logs_target=True)


def _is_straight(refit: Refit) -> bool:
    return refit.gain(unit_range(refit.fitted)[:, None] ** [2, 3]) < LEAST_GAIN / 2
