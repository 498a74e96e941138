"""Which rows a survey keeps: all, or of very many a fair sample and the most extreme."""

import math

import numpy as np

from linreg_torch.data.shuffle import is_sampled

SAMPLE_ROWS, RUN_ROWS = 10_000, 20  # runs of neighbours, so that their residuals can be compared
MOST_KEPT_WHOLE, FAIR_ROWS, EXTREME_ROWS = 1_000_000, 200_000, 1000
HIGH_LEVERAGE = 0.5

# What is kept of n rows is an array of shape (FIELDS, n).
NUMBER, ROLE, Y, FITTED, WEIGHT, RESIDUAL, LEVERAGE, FIELDS = range(8)
ONLY_IF_EXTREME, FAIR, IN_RUN = range(3)


class Thinning:
    def __init__(self, count: int) -> None:
        self.count, self.keeps_all = count, count <= MOST_KEPT_WHOLE
        runs, wanted = math.ceil(count / RUN_ROWS), SAMPLE_ROWS // RUN_ROWS
        random = np.random.default_rng(0)
        self.runs = np.arange(runs) if runs <= wanted else random.choice(runs, wanted, False)

    def roles(self, numbers: np.ndarray) -> np.ndarray:
        """`numbers` rise."""
        roles = np.full(len(numbers), FAIR)
        if not self.keeps_all:
            roles[~is_sampled(numbers, self.count, FAIR_ROWS)] = ONLY_IF_EXTREME
        starts, ends = np.searchsorted(numbers, [self.runs * RUN_ROWS, (self.runs + 1) * RUN_ROWS])
        places = starts[:, None] + np.arange(RUN_ROWS)
        roles[places[places < ends[:, None]]] = IN_RUN
        return roles

    def stands_for(self, kept: np.ndarray, rows: int) -> np.ndarray:
        """An extreme row stands for itself, and the others share the rest."""
        if self.keeps_all:
            return np.ones(kept.shape[1])
        is_extreme = _is_extreme(kept)
        return np.where(is_extreme, 1, (rows - is_extreme.sum()) / max((~is_extreme).sum(), 1))


def thinned(kept: np.ndarray) -> np.ndarray:
    is_wanted = kept[ROLE] != ONLY_IF_EXTREME
    return kept if is_wanted.all() else kept[:, is_wanted | _is_extreme(kept)]


def notes_on_thinning(count: int) -> list[str]:
    return [
        f"Findings and plots use a sample of about {FAIR_ROWS:,} training rows, with the most "
        "extreme of the others. Metrics and standard errors cover every row."
    ] * (count > MOST_KEPT_WHOLE)


def _is_extreme(kept: np.ndarray) -> np.ndarray:
    """The rows of the largest errors and leverages. Those of a table are so in its blocks too."""
    is_extreme, place = kept[LEVERAGE] > HIGH_LEVERAGE, kept.shape[1] - EXTREME_ROWS - 1
    for size in (np.abs(kept[RESIDUAL]), kept[LEVERAGE]):
        is_extreme |= size > (np.partition(size, place)[place] if place >= 0 else 0)
    return is_extreme
