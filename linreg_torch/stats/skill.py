"""Whether a model has learned nothing, has learned its rows by heart, or was told the answer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg_torch.errors import counted, figure
from linreg_torch.solvers.line import Line
from linreg_torch.stats.baseline import row_losses
from linreg_torch.stats.case import Case
from linreg_torch.stats.findings import Finding, chance, percent, quoted
from linreg_torch.stats.inference import Totals, f_test

FEWEST_DF, ROWS_PER_COEFFICIENT = 5, 3
NEXT_TO_NOTHING, LUCK = 0.01, 0.05
NEAR_PERFECT, NEAR_PERFECT_ALONE = 1e-4, 5e-3  # shares of the variance that are left
WORSE, LEAST_DROP = 1.5, 0.02  # held-out over training loss; and as a share of the mean's loss
FEWEST_HELD_OUT = 10


@dataclass(frozen=True, eq=False)
class Skill:
    case: Case
    totals: Totals | None  # of least squares on the same terms

    def binary_target(self) -> Finding | None:
        y, fitted = self.case.survey.y, self.case.survey.fitted
        low, high = y.min(), y.max()
        if len(y) < 2 * FEWEST_DF or low == high or ((y > low) & (y < high)).any():
            return None
        outside = np.mean((fitted < low) | (fitted > high))
        low, high = np.exp([low, high]) if self.case.log_target else (low, high)
        message = f"Binary target: {self.case.target!r} is only ever {low:g} or {high:g}"
        message += f", and {percent(outside)} of the predictions lie outside that" * bool(outside)
        message += ". Logistic regression is the model for a yes or no."
        return Finding("binary_target", [self.case.target], message, None)

    def too_few_rows(self) -> Finding | None:
        case, rows = self.case, len(self.case.survey.y)
        size = self.totals.size if self.totals and not case.cost.is_penalised else 1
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

    def leakage(self) -> Finding | None:
        case, (y, x) = self.case, self._sample
        left, df = self._share_left, len(y) - (self.totals.size if self.totals else 0)
        if df < 2 or not left < NEAR_PERFECT_ALONE:
            return None
        x, y = x - x.mean(axis=0), y - y.mean()
        x /= np.abs(x).max(axis=0).clip(min=np.finfo(float).tiny)
        alone = 1 - (y @ x / np.linalg.norm(y)) ** 2 / (x**2).sum(axis=0).clip(min=1e-300)
        columns, fix = case.columns_of([int(alone.argmin())]), None
        names = [feature.name for feature in case.encoder.features]
        is_single = len(names) > 1 and len(columns) == 1 and alone.min() < NEAR_PERFECT_ALONE
        if not (left < NEAR_PERFECT or (is_single and df >= 4 * FEWEST_DF)):
            return None
        cause = "the target may have been worked out from the features, or they from it"
        if is_single:
            cause = f"{columns[0]!r} alone does nearly as well, and may be the target in disguise"
            fix = case.dropping(columns[0]) if case.can_drop(names.index(columns[0])) else None
        elif isinstance(case.model, Line):
            effects = np.abs(case.model.coefficients[0]) * self._sample[1].std(axis=0)
            order = np.argsort(-effects, kind="stable")
            columns = case.columns_of(order[effects[order] > 0.01 * effects.max()])
            cause = f"the target may have been worked out from {quoted(columns)}, or the reverse"
        how_much = "none" if left < 1e-12 else f"only {100 * left:.2g}%"
        message = (
            f"Possible leakage: the fit leaves {how_much} of the target's variance unexplained. "
            f"Unless this is an exact law, {cause}. Keep only what is known before the target is."
        )
        return Finding("leakage", columns, message, fix)

    def no_signal(self) -> Finding | None:
        case, cost, totals = self.case, self.case.cost, self.totals
        level, fix = "median" if cost.is_robust else "mean", None
        if not np.ptp(case.survey.y):
            return Finding("no_signal", [case.target], "No signal: the target never varies.", None)
        if cost.is_least_squares and totals and totals.has_intercept and self._is_line:
            kept = 1 - self._share_left * (totals.rows - 1) / (totals.rows - totals.size)
            p = f_test(totals)[1]
            is_void = kept < NEXT_TO_NOTHING or not p < LUCK
            evidence = f"its adjusted R2 is {kept:.2g}" + f" ({chance(p)} by the F test)" * (p == p)
        else:
            kept, rows = self._share_removed()
            is_void = kept < NEXT_TO_NOTHING
            evidence = f"it removes {percent(kept)} of the {level}'s loss on {rows} rows"
            if not case.problem.intercept:
                fix = "model.intercept=true"
            elif cost.is_penalised and case.tuned_loss is None:
                fix = " ".join(f"model.{key}=auto" for key in ("l1", "l2") if getattr(cost, key))
        message = f"No signal: the model is not clearly better than the {level}, as {evidence}."
        return Finding("no_signal", [], message, fix) if is_void else None

    def overfitting(self, set_aside: np.ndarray) -> Finding | None:
        """Without the rows in `set_aside`, whose errors have another cause."""
        case, survey, found = self.case, self.case.survey, list[tuple[float, float, float, str]]()
        if case.tuned_loss is not None:
            return None
        if case.cost.is_least_squares and self._is_line and (influence := survey.influence):
            kept = ~(np.isnan(influence.room) | set_aside)
            squares = (
                influence.residual[kept] ** 2,
                (influence.residual / influence.room)[kept] ** 2,
            )
            losses = [each.sum() / survey.weight[kept].sum() for each in squares]
            found.append((losses[0], losses[1], losses[1], "on rows left out one at a time"))
        training = float(np.average(self._losses(survey.fitted), weights=survey.weight))
        if self._held_out:
            loss, doubt = self._held_out
            found.append((training, loss, loss - 2 * doubt, "on the validation rows"))
        for seen, unseen, at_least, where in found:
            is_worse = at_least > (WORSE + 15 / len(survey.y)) * seen
            if is_worse and at_least - seen > LEAST_DROP * self._constant_loss:
                name, power = ("loss", 1) if case.cost.is_robust else ("RMSE", 0.5)
                message = (
                    f"Overfitting: the {name}{' of the logs' * case.log_target} is "
                    f"{figure(seen**power, 3)} on the training rows and {figure(unseen**power, 3)} "
                    f"{where}."
                )
                if where != found[0][-1]:
                    message += (
                        " Leave-one-out shows no such gap, so those rows differ from the training "
                        "rows, as after a change over time."
                    )
                    return Finding("overfitting", [], message, None)
                return Finding("overfitting", [], message, self._simpler())
        return None

    def _simpler(self) -> str | None:
        if not self._is_line:
            return "train.epochs=auto" if self.case.has_fixed_epochs else None
        if (degree := self.case.terms.degree) > 3 and len(self.case.encoder.features) < 3:
            return f"terms.degree={(degree + 1) // 2}"
        return "model.l2=auto" if self.case.cost.l2 else "model.l1=auto"

    @property
    def _is_line(self) -> bool:
        return isinstance(self.case.model, Line)

    @property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        return self.case.survey.y[self.case.survey.sampled], self.case.survey.sampled_x

    @cached_property
    def _share_left(self) -> float:
        """Of the target's variance about its mean."""
        y, fitted, weight = self.case.survey.y, self.case.survey.fitted, self.case.survey.weight
        return float(weight @ (y - fitted) ** 2 / (weight @ (y - self._mean) ** 2))

    @cached_property
    def _mean(self) -> float:
        return float(np.average(self.case.survey.y, weights=self.case.survey.weight))

    @cached_property
    def _constant(self) -> float:
        survey, cost = self.case.survey, self.case.cost
        return float(np.quantile(survey.y, cost.quantile)) if cost.is_robust else self._mean

    @cached_property
    def _constant_loss(self) -> float:
        return float(np.average(self._losses(self._constant), weights=self.case.survey.weight))

    def _losses(self, prediction: np.ndarray | float) -> np.ndarray:
        return self.case.cost.loss.value(prediction - self.case.survey.y)

    @cached_property
    def _held_out(self) -> tuple[float, float] | None:
        """The validation loss and its standard error."""
        case = self.case
        weight, losses = row_losses(case.problem, case.cost, [case.model], np.ones(1))
        if len(weight) < FEWEST_HELD_OUT:
            return None
        mean = float(np.average(losses, weights=weight))
        return mean, float(np.linalg.norm(weight * (losses - mean)) / weight.sum())

    def _share_removed(self) -> tuple[float, str]:
        case, weight = self.case, self.case.survey.weight
        if case.tuned_loss is not None and not case.cost.is_robust:
            return 1 - case.tuned_loss / self._constant_loss, "cross-validated"
        ours, constant = self._losses(case.survey.fitted), self._losses(self._constant)
        # Outliers make up most of a robust loss, and would hide any gain.
        cap = (np.quantile(constant, 0.9) if case.cost.is_robust else 0) or np.inf
        kept = 1 - weight @ np.minimum(ours, cap) / (weight @ np.minimum(constant, cap))
        if self.totals and not case.cost.is_penalised:  # each term gains about this much by luck
            kept -= 2 * (self.totals.size - 1) / len(weight) * (1 - kept)
        if self._held_out and not case.cost.is_robust:
            flat = Line(np.zeros((1, case.problem.train.n_features)), np.array([self._constant]))
            rows = row_losses(case.problem, case.cost, [flat], np.ones(1))
            unseen = 1 - self._held_out[0] / np.average(rows[1], weights=rows[0])
            if len(rows[0]) >= 5 * FEWEST_HELD_OUT and unseen < kept < 10 * NEXT_TO_NOTHING:
                return float(unseen), "the validation"
        return float(kept), "the training"
