"""Columns that so nearly follow from others that the fit cannot tell their effects apart."""

import numpy as np

from linreg_torch.stats.case import Case
from linreg_torch.stats.findings import Finding, quoted
from linreg_torch.wording import figure

HIGH_VIF, HUGE_VIF = 10, 100
SPARE = 2  # a column with a smaller t, and in no power or product, can go
SHARP = 0.005  # a standardised coefficient with a smaller standard error is known well anyway


def collinearity(case: Case) -> Finding | None:
    """Powers, products and a category's levels are alike by design, so whole columns are judged.

    A category gets Fox and Monette's generalised VIF, to the power of one over its terms.
    """
    if case.cost.is_penalised or not (totals := case.totals) or not case.survey.influence:
        return None
    optimum = case.problem.optimum
    groups = {
        i: kept
        for i, span in enumerate(case.places)
        if (kept := [term for term in span if optimum.independent[term]])
    }
    if len(groups) < 2:
        return None
    terms = np.concatenate(list(groups.values()))
    root = optimum.root[:, terms] / optimum.x_spread[terms]
    if len(terms) == len(root):
        inverse = optimum.inverse * optimum.x_spread[terms, None]
    else:
        inverse = np.linalg.inv(np.linalg.qr(root, mode="r"))
    noise, vifs = np.sqrt(totals.mse / totals.variance / totals.df), {}
    for i, kept in groups.items():
        at = np.searchsorted(terms, kept)
        logs = [np.linalg.slogdet(part @ part.T)[1] for part in (root.T[at], inverse[at])]
        vif = float(np.exp(sum(logs) / len(kept)))
        if vif > HUGE_VIF or (vif > HIGH_VIF and np.sqrt(vif) * noise > SHARP):
            vifs[i] = vif
    if not vifs:
        return None

    order = sorted(vifs, key=lambda i: -vifs[i])
    names, highest = [case.encoder.features[i].name for i in order], vifs[order[0]]
    message = (
        f"Collinearity: {quoted(names)} can nearly be worked out from other columns (VIF "
        f"{'up to ' * (len(names) > 1)}{figure(highest, 3)}), which makes a standard error "
        f"{figure(np.sqrt(highest), 2)} times as large. Predictions are sound, but single "
        "coefficients may have the wrong size or sign."
    )
    fix = None if case.tuned_loss else "model.l2=auto"
    if len(order) <= 2 and case.cost.is_least_squares:
        errors = np.hypot.reduce(optimum.whitener, 1) * noise * np.sqrt(totals.variance)
        t = np.abs(optimum.line.coefficients[0] / errors)
        weakest = min(order, key=lambda i: t[groups[i]].max())
        terms_of = sum(any(f == weakest for f, _, _ in recipe) for recipe in case.basis.recipes)
        is_spare = t[groups[weakest]].max() < SPARE and terms_of == len(case.places[weakest])
        if is_spare and case.can_drop(weakest):
            fix = case.dropping(case.encoder.features[weakest].name)
    return Finding("collinearity", names, message, fix)
