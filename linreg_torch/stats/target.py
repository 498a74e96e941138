"""Whether the target is one for regression, and whether the features give it away."""

import numpy as np

from linreg_torch.solvers.line import Line
from linreg_torch.stats.case import FEWEST_DF, Case
from linreg_torch.stats.findings import Finding, percent, quoted

NEAR_PERFECT, NEAR_PERFECT_ALONE = 1e-4, 5e-3  # shares of the variance that are left
PREDICTS = 0.03  # a share that is explained


def binary_target(case: Case) -> Finding | None:
    y, fitted = case.survey.y, case.survey.fitted
    low, high = y.min(), y.max()
    if len(y) < 2 * FEWEST_DF or low == high or not case.survey.is_binary:
        return None
    slack = 1e-9 * (high - low)
    is_outside = (fitted < low - slack) | (fitted > high + slack)
    outside = float(np.average(is_outside, weights=case.survey.stands_for))
    low, high = np.exp([low, high]) if case.log_target else (low, high)
    message = f"Binary target: {case.target!r} is only ever {low:g} or {high:g}"
    message += f", and {percent(outside)} of the predictions lie outside that" * bool(outside)
    message += ". Logistic regression is the model for a yes or no."
    return Finding("binary_target", [case.target], message, None)


def leakage(case: Case) -> Finding | None:
    survey, left = case.survey, case.share_left
    df = survey.count - case.size
    if not left < NEAR_PERFECT_ALONE:
        return None
    x, y = survey.sampled_x, survey.y[survey.sampled]
    x, y = x - x.mean(axis=0), y - y.mean()
    sizes = np.hypot.reduce(x)
    alone = 1 - (y / np.linalg.norm(y) @ (x / np.where(sizes, sizes, 1))) ** 2
    columns, fix = case.columns_of([int(alone.argmin())]), None
    names = [feature.name for feature in case.encoder.features]
    is_double = alone.min() < min(NEAR_PERFECT_ALONE, max(2 * left, NEAR_PERFECT))
    is_double &= len(names) > 1 and len(columns) == 1
    # Other columns that predict the target, yet add nothing, mark it as a copy and not a cause.
    others = [t for i, span in enumerate(case.places) if names[i] != columns[0] for t in span]
    is_copy = is_double and 1 - alone[others].min(initial=1) > max(PREDICTS, 15 / len(y))
    if not ((left < NEAR_PERFECT and df >= 2) or is_copy):
        return None
    cause = "the target may have been worked out from the features, or they from it"
    if is_double:
        cause = f"{columns[0]!r} alone does nearly as well, and may be the target in disguise"
        fix = (
            case.dropping(columns[0])
            if is_copy and case.can_drop(names.index(columns[0]))
            else None
        )
    elif isinstance(case.model, Line):
        effects = np.abs(case.model.coefficients[0]) * sizes
        order = np.argsort(-effects, kind="stable")
        columns = case.columns_of(order[effects[order] > 0.01 * effects.max()])
        cause = f"the target may have been worked out from {quoted(columns)}, or the reverse"
    how_much = "none" if left < 1e-12 else f"only {100 * left:.2g}%"
    message = (
        f"Possible leakage: the fit leaves {how_much} of the target's variance unexplained. "
        f"Unless this is an exact law, {cause}. Keep only what is known before the target is."
    )
    return Finding("leakage", columns, message, fix)
