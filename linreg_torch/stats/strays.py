"""A group of rows so far out in one column that they flatten its line, and pass for a bend."""

import numpy as np

from linreg_torch.errors import figure
from linreg_torch.stats.findings import MOST_LINES, Finding
from linreg_torch.stats.nonlinearity import Curves
from linreg_torch.stats.refit import Sample

FAR_OUT, TYPICALLY = 3, 8  # times the spread between the quartiles; a mere long tail stays nearer
MOST_STRAYS = 0.06  # of the rows
FLATTENED = 0.35  # the slope with them, over the slope without


def strays(sample: Sample, features: tuple[int, ...]) -> Finding | None:
    """Such as rows in other units. Without them there is no bend, and a far steeper line."""
    case = sample.case
    if len(features) != 1 or case.terms.degree > 1 or case.encoder.pairs:
        return None
    term = case.places[features[0]][0]
    values, name = sample.x[:, term], case.problem.names[term]
    low, high = np.quantile(values, [0.25, 0.75])
    beyond = np.maximum(low - values, values - high) / (high - low)
    if (
        not 0 < (far := beyond > FAR_OUT).mean() <= MOST_STRAYS
        or np.median(beyond[far]) < TYPICALLY
    ):
        return None
    rest = sample.only(~far)
    flat, steep = _slope(sample, term), _slope(rest, term)
    if not abs(flat) < FLATTENED * abs(steep) or Curves(rest).bends:
        return None
    rows = sample.rows[far][np.argsort(-beyond[far])]
    message = (
        f"Outliers: {case.where(rows)} have such extreme values of {name!r} that they flatten the "
        f"line. Without them its coefficient would be {figure(steep, 3)} and not "
        f"{figure(flat, 3)}. Check their units. If they are right, the effect levels off."
    )
    are_all = len(case.survey.sampled) == len(case.survey.y) and len(rows) <= MOST_LINES
    fix = case.dropping_rows(rows) if are_all else None
    lines = case.lines[rows[:MOST_LINES]].tolist()
    return Finding("influential_points", case.columns_of([term]), message, fix, lines)


def _slope(sample: Sample, term: int) -> float:
    others = sample.refit_on(np.delete(sample.x, term, axis=1))
    own = others.rest(sample.x[:, term] * others.root)
    return own @ others.residual / (own @ own)
