"""Columns that so nearly follow from others that the fit cannot tell their effects apart."""

import numpy as np

from linreg_torch.errors import figure
from linreg_torch.stats.case import Case
from linreg_torch.stats.findings import Finding, quoted
from linreg_torch.stats.inference import Inference

HIGH_VIF, HUGE_VIF = 10, 100
SHARP = 0.005  # a standardised coefficient with a smaller standard error is known well anyway


def collinearity(case: Case, inference: Inference) -> Finding | None:
    """Powers, products and a category's levels are alike by design, so whole columns are judged.

    A category gets Fox and Monette's generalised VIF, to the power of one over its terms.
    """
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
    inverse = optimum.inverse * optimum.x_spread[terms, None] if len(terms) == len(root) else None
    if inverse is None:
        inverse = np.linalg.inv(np.linalg.qr(root, mode="r"))
    noise, vifs = np.sqrt((1 - inference.r2) / inference.df), {}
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
    evidence = np.abs(inference.tests().t)
    weakest = min(order, key=lambda i: evidence[groups[i]].max())
    is_spare = len(order) <= 2 and evidence[groups[weakest]].max() < 2
    fix = None if case.tuned_loss else "model.l2=auto"
    if is_spare and case.can_drop(weakest):
        fix = case.dropping(case.encoder.features[weakest].name)
    return Finding("collinearity", names, message, fix)
