"""Run the checks in an order that keeps one fault from being reported as several."""

import numpy as np

from linreg_torch.solvers.line import Line
from linreg_torch.stats import noise
from linreg_torch.stats.case import Case
from linreg_torch.stats.collinearity import collinearity
from linreg_torch.stats.findings import Finding, ranked
from linreg_torch.stats.inference import Inference, Totals
from linreg_torch.stats.nonlinearity import Curves, missing_intercept
from linreg_torch.stats.outliers import Outliers
from linreg_torch.stats.refit import Refit
from linreg_torch.stats.skill import FEWEST_DF, Skill

MOST_TERMS_TO_REFIT = 1000


@np.errstate(all="ignore")  # a figure that is undefined passes no threshold
def diagnose(case: Case, totals: Totals | None, inference: Inference | None) -> list[Finding]:
    """`totals` are those of least squares on the same terms, if that was solved."""
    skill, survey, influence = Skill(case, totals), case.survey, case.survey.influence
    binary, few = skill.binary_target(), skill.too_few_rows()
    if totals and totals.rows <= totals.size and not case.cost.is_penalised:
        return ranked([binary, few])
    found = [binary, few, skill.leakage(), collinearity(case, inference) if inference else None]
    outliers = Outliers.of(case, influence) if influence else None
    off = outliers.off if outliers else np.zeros(len(survey.y), bool)
    shape = [] if binary else _shape_of_residuals(case, off)

    # High powers give the outermost rows their leverage, so there the model is at fault.
    blames_rows = outliers and case.terms.degree <= 2
    overfit = skill.overfitting(off | outliers.alone if outliers and blames_rows else off & False)
    if outliers and not binary and (blames_rows or not overfit):
        found.append(outliers.finding([finding.code for finding in shape if finding]))
    found = [*found, *shape, overfit]
    is_hidden = any(f and (f.code == "nonlinearity" or (f.lines and f.fix)) for f in found)
    if not (is_hidden or (few and len(survey.y) < 2 * FEWEST_DF)):
        found.append(skill.no_signal())
    return ranked(found)


def _shape_of_residuals(case: Case, off: np.ndarray) -> list[Finding | None]:
    """On the sampled rows, without the outliers among them."""
    survey, cost = case.survey, case.cost
    usual = ~off[survey.sampled]
    rows, x = survey.sampled[usual], survey.sampled_x[usual]
    if not isinstance(case.model, Line) or x.shape[1] > MOST_TERMS_TO_REFIT or not survey.influence:
        residual = ((survey.y - survey.fitted) * np.sqrt(survey.weight))[rows]
        return [] if case.is_rounding(residual) else [noise.autocorrelation(case, rows, residual)]
    if len(rows) <= FEWEST_DF:
        return []
    sample = x, survey.y[rows], survey.weight[rows]
    if not case.problem.intercept and (offset := missing_intercept(Refit.of(*sample, False))):
        return [offset]
    plain = Refit.of(*sample)
    if plain.df < FEWEST_DF or case.is_rounding(plain.residual):
        return []
    bend, refit = Curves(case, x, plain).finding()
    if case.is_rounding(refit.residual):
        return [bend]
    found = [bend, noise.autocorrelation(case, rows, refit.residual)]
    if cost.name != "quantile":  # whose very purpose may be an uneven spread
        found.append(noise.heteroscedasticity(case, x, refit, plain))
    if cost.is_least_squares and not any(found):
        every = survey.influence.standardised[survey.sampled]
        found.append(noise.non_normal(case, refit, every[~np.isnan(every)]))
    return found
