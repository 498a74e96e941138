"""Rows that lie far from the line, or so far from the other rows that they alone decide it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from linreg_torch.data.features import NumberFeature
from linreg_torch.solvers.medians import robust_spread
from linreg_torch.stats.case import SIGNIFICANCE, Case
from linreg_torch.stats.findings import MOST_LINES, Finding, percent
from linreg_torch.stats.survey import Influence
from linreg_torch.stats.thinning import HIGH_LEVERAGE
from linreg_torch.wording import counted, figure

LEAST_SHARE, GROSS_SHARE = 0.03, 0.25  # of the squared error
ALONE = 0.05  # of an average row's room; with less, the line follows a row wherever it is
FAR = 5  # times the average leverage
MEDIAN_EFFICIENCY = 0.37  # a median deviation is as steady as an SD of this share of the rows
WORTH_TELLING = 0.03  # as a change in a coefficient
APART = 1.8  # one error over the next
MOST_TO_DROP = 10


@dataclass(frozen=True, eq=False)
class Outliers:
    case: Case
    influence: Influence
    off: np.ndarray  # (n,)  far from the line through the others
    alone: np.ndarray  # (n,)  far from the others in their features

    @classmethod
    def of(cls, case: Case, influence: Influence) -> "Outliers":
        n, df, r = case.survey.count, influence.df, influence.standardised
        alone, off = ~(influence.room > ALONE * df / n), np.zeros(len(r), bool)
        if df > 1 and not case.is_rounding(influence.residual):
            # Each row is judged by the noise of the others, and the level is shared among all.
            t = np.abs(r) * np.sqrt((df - 1) / (df - r**2).clip(min=1e-300))
            off = t > -stdtrit(df - 1, SIGNIFICANCE / 4 / n)
            off |= (influence.cooks_distance > 1) & (t > -stdtrit(df - 1, SIGNIFICANCE / 10))
            # Many outliers swell that noise and hide each other, but not from the median.
            usual = r[case.survey.sampled]
            middle = np.nanmedian(usual)
            spread = robust_spread(usual[~np.isnan(usual)] - middle, None)
            many = np.abs(r - middle) > -spread * stdtrit(
                MEDIAN_EFFICIENCY * df, SIGNIFICANCE / 4 / n
            )
            off |= many & (case.survey.stands_for @ many < 0.25 * n)
        return cls(case, influence, off, alone)

    def finding(self, other_faults: Collection[str]) -> Finding | None:
        """Under a bend or an uneven spread, sound rows seem off. Only gross ones are then named."""
        influence, cook = self.influence, np.nan_to_num(self.influence.cooks_distance)
        own_share, survey = influence.residual**2 / (influence.squares or 1), self.case.survey
        share = own_share * survey.stands_for
        far = self.alone | (influence.leverage > FAR * influence.size / survey.count)
        off, is_bent = self.off, "nonlinearity" in other_faults
        fails_far_out = is_bent or "heteroscedasticity" in other_faults
        if fails_far_out or ("non_normal" in other_faults and share[off].sum() < 2 * GROSS_SHARE):
            steers = (cook > 1) & (influence.leverage > fails_far_out * HIGH_LEVERAGE)
            apart = self._stand_apart() & ~(fails_far_out & far)
            off = off & (steers | apart | (own_share > GROSS_SHARE))
        if self.case.cost.is_robust:  # which disarms an outlier, unless it is far out in x
            off = off & far & (cook[off & far].sum() > 1)
        if share[off].sum() >= LEAST_SHARE or cook[off].sum() > 1:
            rows = np.flatnonzero(off)
            rows = rows[np.argsort(-cook[rows])]
            is_far = bool(far[rows].any())
            excuse = "bend" if is_bent else "uneven spread" * (fails_far_out and is_far)
            return self._pulling(rows, share[rows].sum(), is_far, excuse)
        # A rare level rests on its few rows by nature, and its standard error says so.
        lone = np.flatnonzero(self.alone & (not self.case.cost.is_penalised))
        features, recipes = self.case.encoder.features, self.case.basis.recipes
        is_numeric = [all(isinstance(features[i], NumberFeature) for i, _, _ in r) for r in recipes]
        lone = lone[np.array(is_numeric)[self._extreme_terms(lone)]]
        return self._deciding(lone) if len(lone) else None

    def _stand_apart(self) -> np.ndarray:
        """The rows above the lowest wide gap among the largest errors. A mere tail has no gap."""
        size = np.nan_to_num(np.abs(self.influence.standardised))
        sizes = np.append(np.sort(size[self.off])[::-1], size[~self.off].max(initial=0))
        edges = sizes[:-1][sizes[:-1] > APART * sizes[1:]]
        return size >= edges.min(initial=np.inf)

    def _pulling(self, rows: np.ndarray, share: float, is_far: bool, excuse: str) -> Finding:
        case, worst, is_one = self.case, rows[0], len(rows) == 1
        columns = case.columns_of(self._extreme_terms(rows[self.alone[rows]]))
        cook = figure(self.influence.cooks_distance[worst], 2)
        part = f"{percent(min(share, 1))} of the squared error and " * bool(share >= LEAST_SHARE)
        message = (
            f"Outlier{'' if is_one else 's'}: {case.where(rows)} "
            f"{'lies' if is_one else 'lie'} far from the line through the other rows, with "
            f"{part}a Cook's distance of "
            f"{'' if is_one else 'up to '}{cook}.{self._without(worst)}"
        )
        if (filled := case.is_filled) is not None and filled.mean() < 0.5 < filled[rows].mean():
            message += " The likely cause is a missing value that was filled in."
            return self.case.influential(rows, columns, message, "data.missing=drop")
        if excuse:
            message += f" The {excuse} may be the cause, so put that right first."
            return self.case.influential(rows, columns, message, None)
        if is_far:
            message += " A robust loss cannot disarm a row that is also extreme in its features."
        message += f" Check {'it' if is_one else 'them'}, and leave out only what is a mistake."
        fix = None if is_far else "model.loss=huber"
        if len(rows) <= (MOST_LINES if is_far else MOST_TO_DROP):
            fix = case.dropping_rows(rows)
        return self.case.influential(rows, columns, message, fix)

    def _deciding(self, rows: np.ndarray) -> Finding:
        rows = rows[np.argsort(-self.influence.leverage[rows], kind="stable")]
        columns, is_one = self.case.columns_of(self._extreme_terms(rows)), len(rows) == 1
        leverage = f"{np.floor(1000 * self.influence.leverage[rows[0]] + 1e-4) / 1000:g}"
        message = (
            f"High leverage: {self.case.where(rows)} {'has' if is_one else 'have'} a leverage of "
            f"{'' if is_one else 'up to '}{leverage}, out of 1. The line follows such a row "
            f"whatever its target, so what it says of {columns[0]!r}"
            f"{' and ' + counted(len(columns) - 1, 'more column') if columns[1:] else ''} rests on "
            "single rows. Only more rows like them can confirm it."
        )
        return replace(
            self.case.influential(rows, columns, message, None), title="Single rows decide the line"
        )

    def _say(self, rows: np.ndarray) -> np.ndarray:
        """(rows, d): how far each coefficient follows each row, in its own standard errors."""
        optimum = self.case.problem.optimum
        x = np.reshape([self.influence.notable[row] for row in rows], (-1, len(optimum.x_centre)))
        directions = optimum.whitener.T / np.hypot.reduce(optimum.whitener, 1, initial=1e-300)
        return (x - optimum.x_centre) @ optimum.whitener @ directions

    def _extreme_terms(self, rows: np.ndarray) -> np.ndarray:
        """Of equals the last, whatever the rounding."""
        say = np.abs(self._say(rows))
        is_top = say >= (1 - 1e-9) * say.max(axis=1, keepdims=True)
        return say.shape[1] - 1 - is_top[:, ::-1].argmax(axis=1)

    def _without(self, row: int) -> str:
        case, influence, optimum = self.case, self.influence, self.case.problem.optimum
        if row not in influence.notable or not (case.cost.is_least_squares and case.basis.is_plain):
            return ""
        say = self._say(np.array([row]))[0]
        term, weight = int(np.abs(say).argmax()), case.survey.weight[row]
        miss = influence.residual[row] * np.sqrt(weight) / influence.room[row]
        step = say[term] * np.hypot.reduce(optimum.whitener[term], initial=0) * miss
        now = optimum.line.coefficients[0, term]
        then = now - step / case.problem.train.count
        return bool(abs(then - now) > WORTH_TELLING * abs(now)) * (
            f" Without {case.row_word} {case.lines[row]}, the coefficient of "
            f"{case.problem.names[term]!r} would be {figure(then, 3)} and not {figure(now, 3)}."
        )
