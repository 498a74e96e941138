"""Run the checks in an order that keeps one fault from being reported as several."""

import numpy as np

from linreg_torch.stats import noise
from linreg_torch.stats.case import FEWEST_DF, Case
from linreg_torch.stats.collinearity import collinearity
from linreg_torch.stats.findings import Finding, ranked
from linreg_torch.stats.inference import Totals
from linreg_torch.stats.nonlinearity import Curves, missing_intercept
from linreg_torch.stats.outliers import Outliers
from linreg_torch.stats.refit import Sample
from linreg_torch.stats.skill import Skill, is_luck
from linreg_torch.stats.strays import strays
from linreg_torch.stats.target import binary_target, leakage

MOST_TERMS_TO_REFIT = 1000


@np.errstate(all="ignore")  # a figure that is undefined passes no threshold
def diagnose(case: Case) -> list[Finding]:
    skill, survey, totals = Skill(case), case.survey, case.totals
    binary, few = binary_target(case), skill.too_few_rows()
    if totals and totals.df <= 0 and not case.cost.is_penalised:
        return ranked([binary, few])
    outliers = Outliers.of(case, survey.influence) if survey.influence else None
    off = outliers.off if outliers else np.zeros(len(survey.y), bool)
    every, is_usual = Sample(case, survey.sampled, survey.sampled_x), ~off[survey.sampled]
    sample = every.only(is_usual)
    shape = [] if binary else ranked(_shape_of_residuals(sample, every, is_usual))
    faults = [finding.code for finding in shape]

    # High powers give the outermost rows their leverage, so there the model is at fault.
    blames_rows = case.terms.degree <= 2
    set_aside = off | outliers.alone if outliers and blames_rows else np.zeros_like(off)
    overfit = skill.overfitting(set_aside)
    found = [binary, few, leakage(case), collinearity(case), overfit, *shape]
    if outliers and not (binary or "influential_points" in faults) and (blames_rows or not overfit):
        found.append(outliers.finding(faults))

    # A bend or an outlier can hide a signal, and so can having next to no rows.
    is_hidden = bool({"nonlinearity", "influential_points"} & {*faults})
    is_hidden |= any(f and f.lines and f.fix for f in found) and _has_signal(sample)
    is_hidden |= len(survey.y) < 2 * FEWEST_DF and few is not None
    return ranked([*found, (None if is_hidden else skill.no_signal()) or skill.underfitting()])


def _has_signal(sample: Sample) -> bool:
    if sample.x.shape[1] > MOST_TERMS_TO_REFIT or sample.refit.df < 1:
        return True
    level, rows = sample.refit_on(sample.x[:, :0]), len(sample.rows)
    mse, variance = (np.mean(each.residual**2) for each in (sample.refit, level))
    return not is_luck(Totals(rows, rows - sample.refit.df, True, mse, variance, 0))[0]


def _shape_of_residuals(
    sample: Sample, every: Sample, is_usual: np.ndarray
) -> list[Finding | None]:
    """`sample` is the usual rows of `every`."""
    case, survey = sample.case, sample.case.survey
    if len(sample.rows) <= FEWEST_DF:
        return []
    if not survey.influence or sample.x.shape[1] > MOST_TERMS_TO_REFIT:
        residual = survey.residual[sample.rows]
        return [] if case.is_rounding(residual) else [noise.autocorrelation(sample, residual)]
    if case.is_rounding(survey.influence.residual):
        return []
    if not case.problem.intercept and (offset := missing_intercept(sample)):
        return [offset]
    if sample.refit.df < FEWEST_DF or case.is_rounding(sample.refit.residual):
        return []
    if stray := strays(sample, every, is_usual):
        return [stray]
    curves = Curves(sample)
    found, refit = [curves.finding()], curves.straightened
    if case.is_rounding(refit.residual):
        return found
    found.append(noise.autocorrelation(sample, refit.residual))
    if case.cost.name != "quantile":  # whose very purpose may be an uneven spread
        found.append(noise.heteroscedasticity(sample, refit))
    if case.cost.is_least_squares and not any(found):
        errors = survey.influence.standardised[every.rows]
        found.append(noise.non_normal(sample, refit, errors[~np.isnan(errors)]))
    return found
