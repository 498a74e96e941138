"""A group of rows far out in one column. It tips the line to itself, and so passes for a bend."""

import numpy as np

from linreg_torch.stats.case import FEWEST_DF
from linreg_torch.stats.findings import MOST_LINES, Finding
from linreg_torch.stats.nonlinearity import Curves
from linreg_torch.stats.refit import Refit, Sample
from linreg_torch.wording import figure

FEWEST_STRAYS, MOST_STRAYS = 3, 0.06  # rows, and a share of them
# In spreads between the quartiles. A mere long tail has neither such a gap nor such a typical row.
GAP, FAR_OUT, TYPICALLY = 0.4, 3, 8
OFF_THE_LINE = 4  # standard deviations of the other rows' errors
MOST_COLUMNS_TRIED = 3


def strays(usual: Sample, every: Sample, is_usual: np.ndarray) -> Finding | None:
    """`is_usual` is false for known outliers. Without the strays there must be no bend."""
    case = every.case
    if case.terms.degree > 1 or case.encoder.pairs:
        return None
    groups = [(*_outlying(values), i) for i, values in every.numbers.items()]
    groups = sorted((group for group in groups if group[0]), key=lambda group: -group[0])
    for _, far, feature in groups[:MOST_COLUMNS_TRIED]:
        if (~far & is_usual).sum() - every.x.shape[1] < 4 * FEWEST_DF:
            return None
        both = every.only(far | is_usual) if (far & ~is_usual).any() else usual
        among = far[far | is_usual]
        miss, evidence = _coefficient(both.refit, 1.0 * among)
        noise = both.refit.noise_without(among)
        # Where errors fan out, far rows are off too, but do not agree.
        their_noise = np.std((both.refit.residual - miss * _own(both.refit, among))[among], ddof=1)
        is_off = min(abs(miss) / noise, abs(evidence) / max(noise, their_noise)) > OFF_THE_LINE
        if not is_off or case.is_rounding(both.refit.residual):
            continue
        if not Curves(rest := both.only(~among)).bends:
            order = np.argsort(-np.abs(every.numbers[feature][far]))
            return _finding(both, rest, every.rows[far][order], case.places[feature][0])
    return None


def _outlying(values: np.ndarray) -> tuple[float, np.ndarray]:
    """How far out a small group of rows lies, or 0 if there is none, and its rows."""
    ordered = np.sort(values)
    low, high = ordered[[len(values) // 4, 3 * len(values) // 4]]
    beyond, most = (
        np.maximum(low - values, values - high) / (high - low),
        int(MOST_STRAYS * len(values)),
    )
    top, far = np.sort(np.partition(beyond, -most - 1)[-most - 1 :])[::-1], beyond > FAR_OUT
    if most < FEWEST_STRAYS or high == low:
        return 0.0, far
    if FEWEST_STRAYS <= far.sum() <= most and np.median(beyond[far]) > TYPICALLY:
        return float(np.median(beyond[far])), far
    count = FEWEST_STRAYS + int(np.argmin(np.diff(top[FEWEST_STRAYS - 1 :])))
    gap, width = top[count - 1] - top[count], top[count // 4] - top[3 * count // 4]
    return float(top[count // 2]) * bool(gap > max(GAP, width)), beyond >= top[count - 1]


def _own(refit: Refit, column: np.ndarray) -> np.ndarray:
    return refit.rest(column * refit.root)


def _coefficient(refit: Refit, column: np.ndarray) -> tuple[float, float]:
    """Of `column` beside those of `refit`, and its t value times the noise."""
    own = _own(refit, column)
    size = np.hypot.reduce(own)
    return own / size @ refit.residual / size, own / size @ refit.residual


def _finding(both: Sample, rest: Sample, rows: np.ndarray, term: int) -> Finding:
    case = both.case
    now, then = (
        _coefficient(s.refit_on(np.delete(s.x, term, axis=1)), s.x[:, term])[0]
        for s in (both, rest)
    )
    message = (
        f"Outliers: {case.where(rows)} have extreme values of {case.problem.names[term]!r}, and "
        "lie far from the line through the other rows. Without them its coefficient would be "
        f"{figure(then, 3)} and not {figure(now, 3)}. Check them, and their units. If they are "
        "right, the effect changes out there."
    )
    are_all = len(case.survey.sampled) == len(case.survey.y) and len(rows) <= MOST_LINES
    fix = case.dropping_rows(rows) if are_all else None
    return case.influential(rows, case.columns_of([term]), message, fix)
