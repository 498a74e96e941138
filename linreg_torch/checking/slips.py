"""Name the slip behind a wrong gradient.

Most slips give a known formula times a factor. A factor that is the same for every number of rows
is a lost sign or 2, and one that grows with the rows is a sum in place of a mean.
"""

from collections.abc import Callable, Sequence
from math import isclose
from typing import NamedTuple

import numpy as np

TOLERANCE = 1e-4  # leaves room for code that works in float32

# In each text, {} stands for "dw", "db" or both.
SLIPS = {
    "wrong_sign": "Wrong sign in {}. The error is prediction - y, not y - prediction, and the "
    "minus in w - lr * dw belongs to the update.",
    "missing_factor_2": "Missing factor 2 in {}. The slope of error^2 is 2 * error, and this loss "
    "has no one half.",
    "wrong_constant": "A stray constant in {}: the result is {factor:.4g} times the right size. "
    "Only the 2 and the 1/n belong here; the learning rate belongs to the update.",
    "sum_for_mean": "A sum in place of a mean in {}, which is n times too large. Divide by n, the "
    "number of rows.",
    "wrong_divisor": "Wrong divisor in {}: it {how}. Divide once, by the n = len(x) rows.",
    "broadcasting": "Broadcasting in {}: (n, 1) met (n,), which silently gives (n, n), every row "
    "against every other. Keep the prediction, y and the error all (n,).{remark}",
    "bias_left_out": "The prediction leaves out the bias in {}. It is x @ w + b.",
    "bias_sign": "b is subtracted where it should be added in {}. Are the brackets missing from "
    "y - (x @ w + b)?",
    "not_the_slope": "The error is squared or made positive in {}. The gradient takes the slope of "
    "error^2, which is 2 * error.",
    "last_row_only": "Only the last row counts in {}. In a loop over the rows, use += for =.",
    "transposed": "Transposed shape in {}: x is (n, d), so x @ error adds up the features of a "
    "row. x.T @ error adds up the rows of a feature.",
    "misaligned": "Broadcasting in {}: in x * error, an error of (n,) lines up with the columns of "
    "x. As (n, 1), error[:, None], it lines up with the rows.",
}
BROADCAST_REMARK = (
    " It is also n times too large, from those extra terms or from a sum in place of a mean."
)
GROWTHS: dict[str, Callable[[int], float]] = {
    "": lambda n: 1,
    "n": lambda n: n,
    "multiplies by n": lambda n: n * n,
    "divides by n twice": lambda n: 1 / n,
    "divides by n - 1": lambda n: n / (n - 1),
}


class Slip(NamedTuple):
    code: str
    text: str


class Probe(NamedTuple):
    """Made-up rows and weights, with autograd's gradient there."""

    x: np.ndarray
    y: np.ndarray
    w: np.ndarray
    b: np.ndarray
    dw: np.ndarray
    db: np.ndarray

    def formulas(self, name: str) -> dict[str, np.ndarray]:
        """What `dw` or `db` comes to under each mistake in the formula. First, under none."""
        x, y, prediction = self.x, self.y, self.x @ self.w + self.b
        error, inputs = prediction - y, x if name == "dw" else np.ones((len(x), 1))
        errors = {
            "bias_left_out": error - self.b,
            "bias_sign": error - 2 * self.b,
            "not_the_slope 1": error**2,
            "not_the_slope 2": np.abs(error),
            "last_row_only": error * (np.arange(len(x)) == len(x) - 1),
            # An (n, n) error is averaged along one side or the other, or against each column.
            "broadcasting 1": prediction - y.mean(),
            "broadcasting 2": prediction.mean() - y,
            "broadcasting 3": np.full_like(y, error.mean()),
        }
        sums = {code: inputs.T @ wrong for code, wrong in errors.items()}
        if name == "dw" and len(x) == len(self.w):  # these two only run on a square table
            sums |= {"transposed": x @ error, "misaligned": error * x.sum(0)}
        return {"": getattr(self, name)} | {code: 2 * s / len(x) for code, s in sums.items()}


def name_slips(
    name: str, given: Sequence[np.ndarray], probes: Sequence[Probe], spare_n: bool
) -> list[Slip] | None:
    """The slips that turn `dw` or `db` into the values `given`. None if no known ones do.

    `spare_n` says that one factor of n is accounted for already.
    """
    formulas = [probe.formulas(name) for probe in probes]
    for mistake in formulas[0]:
        for growth, grow in GROWTHS.items():
            expected = [f[mistake] * grow(len(p.x)) for f, p in zip(formulas, probes, strict=True)]
            if factor := _common_factor(given, expected):
                return _slips(mistake.partition(" ")[0], growth, factor, len(probes[0].w), spare_n)
    return None


def agree(given: np.ndarray, expected: np.ndarray) -> bool:
    return bool(np.abs(given - expected).max() <= TOLERANCE * np.abs(expected).max())


def _common_factor(given: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float | None:
    factor = float(np.vdot(given[0], expected[0]) / np.vdot(expected[0], expected[0]))
    fits = all(agree(g, factor * e) for g, e in zip(given, expected, strict=True))
    return factor if fits else None


def _slips(mistake: str, growth: str, factor: float, d: int, spare_n: bool) -> list[Slip]:
    codes, size, remark = [mistake] if mistake else [], abs(factor), ""
    if spare_n or mistake == "broadcasting":
        remark = BROADCAST_REMARK if growth == "n" and not spare_n else ""
        growth = {"n": "", "multiplies by n": "n"}.get(growth, growth)
    if factor < 0:
        codes.append("wrong_sign")
    if growth == "n" and size < 0.4:
        by_features = _near(size * d, 1) or _near(size * d, 0.5)
        fixed = f"divides the total by a fixed {1 / size:.4g}, or takes {size:.4g} of it as a rate"
        growth = "divides by the number of features" if by_features else fixed
        size = size * d if by_features else 1
    if growth:
        codes.append("sum_for_mean" if growth == "n" else "wrong_divisor")
    if not _near(size, 1):
        codes.append("missing_factor_2" if _near(size, 0.5) else "wrong_constant")
    return [Slip(c, SLIPS[c].format("{}", factor=size, how=growth, remark=remark)) for c in codes]


def _near(a: float, b: float) -> bool:
    return isclose(a, b, rel_tol=3 * TOLERANCE)
