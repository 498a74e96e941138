"""Whether a model has learned nothing, less than it could, or its rows by heart."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.stats.baseline import row_losses
from linreg_torch.stats.case import FEWEST_DF, Case
from linreg_torch.stats.findings import Finding, chance, percent
from linreg_torch.stats.inference import Totals, f_test
from linreg_torch.stats.words import aim
from linreg_torch.wording import counted, figure

ROWS_PER_COEFFICIENT = 3
NEXT_TO_NOTHING, LUCK = 0.01, 0.05
WORSE, LEAST_DROP = 1.5, 0.02  # one loss over another; and their gap, as a share of the mean's loss
FEWEST_HELD_OUT = 10


class Gap(NamedTuple):
    seen: float  # the loss on the training rows
    unseen: float
    at_least: float  # the same, less its noise
    where: str


def is_luck(totals: Totals) -> tuple[bool, float, float]:
    """With the adjusted R2 and the F test's p, by which that is judged."""
    p = f_test(totals)[1]
    return totals.adjusted_r2 < NEXT_TO_NOTHING or not p < LUCK, totals.adjusted_r2, p


@dataclass(frozen=True, eq=False)
class Skill:
    case: Case

    def too_few_rows(self) -> Finding | None:
        case, rows = self.case, self.case.survey.count
        if isinstance(case.model, Net) and not case.problem.held_out and case.size > rows:
            message = (
                f"Too few rows: a net of {case.size:,.0f} weights can learn {counted(rows, 'row')} "
                "by heart, and no validation rows show whether it has."
            )
            return Finding(
                "too_few_rows", [], message, "split.validation=0.2" if rows > 1 else None
            )
        size = case.totals.size if case.totals and not case.cost.is_penalised else 1
        if rows - size >= FEWEST_DF and rows >= ROWS_PER_COEFFICIENT * size:
            return None
        message = f"Too few rows: {counted(rows, 'training row')}"
        message += f" for {size:,} coefficients" * (size > 1)
        if rows <= size:
            message += ". The line passes through every row whatever the target, so its fit is no "
            message += "evidence."
        else:
            message += " leave the fit, and every check of it, in doubt."
        message += " Ten rows for each coefficient is a common rule."
        can_choose = rows >= 4 * FEWEST_DF and case.tuned_loss is None
        return Finding("too_few_rows", [], message, "model.l1=auto" if can_choose else None)

    def no_signal(self) -> Finding | None:
        case, cost, totals = self.case, self.case.cost, self.case.totals
        level = aim(cost.quantile if cost.is_robust else None)
        if not np.ptp(case.survey.y):
            return Finding("no_signal", [case.target], "No signal: the target never varies.", None)
        if cost.is_least_squares and totals and totals.has_intercept:
            is_void, kept, p = is_luck(totals)
            evidence = f"its adjusted R2 is {kept:.2g}" + f" ({chance(p)} by the F test)" * (p == p)
        else:
            kept, how = self._share_removed()
            is_void = kept < NEXT_TO_NOTHING
            evidence = f"it removes {percent(kept)} of the {level}'s loss {how}"
        message = f"No signal: the model is not clearly better than the {level}, as {evidence}."
        return Finding("no_signal", [], message, self._tuning) if is_void else None

    def underfitting(self) -> Finding | None:
        case, totals = self.case, self.case.totals
        if not (self._tuning and totals and totals.df >= FEWEST_DF):
            return None
        variance = float(np.cov(case.survey.y, aweights=case.survey.mass, ddof=0))
        ours, free = case.share_left * variance, totals.mse / (1 - totals.size / totals.rows) ** 2
        if not (ours > WORSE * free and ours - free > 2.5 * LEAST_DROP * variance):
            return None
        message = (
            f"Underfitting: the penalty is too strong. The RMSE{self._of_logs} is "
            f"{figure(ours**0.5, 3)} on the training rows, and without it would be about "
            f"{figure(free**0.5, 3)} on new ones."
        )
        return Finding("underfitting", [], message, self._tuning)

    def overfitting(self, set_aside: np.ndarray) -> Finding | None:
        """Without the rows in `set_aside`, whose errors have another cause."""
        case = self.case
        if case.tuned_loss is not None:
            return None
        gaps = [gap for gap in (self._own_gap(set_aside), self._validation_gap) if gap]
        for gap in gaps:
            is_worse = gap.at_least > (WORSE + 25 / case.survey.count) * gap.seen
            if not (is_worse and gap.at_least - gap.seen > LEAST_DROP * self._constant_loss):
                continue
            name, power = ("loss", 1) if case.cost.is_robust else ("RMSE", 0.5)
            message = (
                f"Overfitting: the {name}{self._of_logs} is {figure(gap.seen**power, 3)} on the "
                f"training rows and {figure(gap.unseen**power, 3)} {gap.where}."
            )
            if gap is gaps[0] or gaps[0].unseen > (1 + WORSE) / 2 * gap.seen:
                return Finding("overfitting", [], message, self._simpler())
            message += (
                " The model is too simple to explain that, so those rows differ from the training "
                "rows, as after a change over time."
            )
            return Finding("overfitting", [], message, None)
        return None

    def _own_gap(self, set_aside: np.ndarray) -> Gap | None:
        """What the training rows of a line show by themselves."""
        case, influence = self.case, self.case.survey.influence
        if isinstance(case.model, Net):
            return None
        if not (case.cost.is_least_squares and influence):
            unseen = self._training_loss * self._optimism
            return Gap(self._training_loss, unseen, unseen, "by generalised cross-validation")
        kept = ~(np.isnan(influence.room) | set_aside)
        stands_for = case.survey.stands_for[kept]
        seen, unseen = (
            errors[kept] ** 2 * stands_for / case.survey.mass[kept].sum()
            for errors in (influence.residual, influence.residual / influence.room)
        )
        # High powers fail at a few outer rows, and that is no accident of the sample.
        doubt = np.std(unseen - seen) * np.sqrt(len(seen)) * (case.terms.degree <= 2)
        aside = f", apart from {counted((~kept).sum(), 'outlying row')}" * (not kept.all())
        where = f"on rows left out one at a time{aside}"
        return Gap(seen.sum(), unseen.sum(), unseen.sum() - doubt, where)

    @cached_property
    def _validation_gap(self) -> Gap | None:
        weight, losses, _ = self._validation_losses
        if len(weight) < FEWEST_HELD_OUT:
            return None
        mean = float(np.average(losses, weights=weight))
        doubt = float(np.linalg.norm(weight * (losses - mean)) / weight.sum())
        return Gap(self._training_loss, mean, mean - 2 * doubt, "on the validation rows")

    def _simpler(self) -> str | None:
        case = self.case
        if isinstance(case.model, Net):
            return "train.epochs=auto" if case.has_fixed_epochs else None
        if (degree := case.terms.degree) > 3 and len(case.encoder.features) < 3:
            return f"terms.degree={(degree + 1) // 2}"
        return self._tuning or "model.l1=auto"

    def _share_removed(self) -> tuple[float, str]:
        case, weight = self.case, self.case.survey.mass
        if case.tuned_loss is not None and not case.cost.is_robust:
            return 1 - case.tuned_loss / self._constant_loss, "in cross-validation"
        ours, constant = self._losses(case.survey.fitted), self._losses(self._constant)
        # Outliers make up most of a robust loss, and would hide any gain.
        cap = (np.quantile(constant, 0.9) if case.cost.is_robust else 0) or np.inf
        left = weight @ np.minimum(ours, cap) / (weight @ np.minimum(constant, cap))
        if isinstance(case.model, Line):
            luck = max(1 - (case.size - 1) / case.survey.count, 1 / case.survey.count) ** 2
            return float(1 - left / luck), "once luck is allowed for"
        rows, ours, constant = self._validation_losses
        if len(rows) >= 5 * FEWEST_HELD_OUT and left > 1 - 10 * NEXT_TO_NOTHING:
            return float(1 - rows @ ours / (rows @ constant)), "on the validation rows"
        return float(1 - left), "on the training rows"

    @property
    def _tuning(self) -> str | None:
        """The override that hands a penalty which was set by hand to cross-validation."""
        cost, is_by_hand = self.case.cost, self.case.tuned_loss is None
        keys = [key for key in ("l1", "l2") if is_by_hand and getattr(cost, key)]
        return " ".join(f"model.{key}=auto" for key in keys) or None

    @property
    def _optimism(self) -> float:
        """About how many times larger a line's loss is on new rows."""
        rows = self.case.survey.count
        return max(1 - self.case.size / rows, 1 / rows) ** -self.case.cost.power

    @property
    def _of_logs(self) -> str:
        return " of the logs" * self.case.log_target

    @cached_property
    def _constant(self) -> float:
        y, weight, cost = self.case.survey.y, self.case.survey.mass, self.case.cost
        if cost.is_robust:
            return float(np.quantile(y, cost.quantile, weights=weight, method="inverted_cdf"))
        return float(np.average(y, weights=weight))

    @cached_property
    def _constant_loss(self) -> float:
        return np.average(self._losses(self._constant), weights=self.case.survey.mass)

    @cached_property
    def _training_loss(self) -> float:
        return np.average(self._losses(self.case.survey.fitted), weights=self.case.survey.mass)

    @cached_property
    def _validation_losses(self) -> np.ndarray:
        """(3, n): each row's weight, its loss, and its loss under the best constant."""
        case = self.case
        flat = Line(np.zeros((1, case.problem.train.n_features)), np.array([self._constant]))
        return row_losses(case.problem, case.cost, [case.model, flat], np.ones(1))

    def _losses(self, prediction: np.ndarray | float) -> np.ndarray:
        return self.case.cost.loss.value(prediction - self.case.survey.y)
