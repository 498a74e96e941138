"""Matrix products with some 40 more bits than float64 holds, from ordinary ones.

Each factor is cut into slices so short that their products, and the sums of those, need no
rounding (Ozaki, Ogita, Oishi and Rump, 2012). A result is a pair of arrays: high + low.
"""

import numpy as np

Pair = tuple[np.ndarray, np.ndarray]


def add(a: np.ndarray, b: np.ndarray) -> Pair:
    """The rounded sum, and exactly what rounding took from it."""
    total = a + b
    part_of_b = total - a
    return total, (a - (total - part_of_b)) + (b - part_of_b)


class PreciseMatrix:
    """Give each row one kind of quantity: a row is cut relative to its largest entry."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.bits = (52 - max(matrix.shape).bit_length()) // 2
        self.unit = _power_of_two_above(matrix, axis=1)
        self.slices = _sliced(matrix / self.unit, self.bits)

    def times(self, high: np.ndarray, low: np.ndarray) -> Pair:
        """`matrix @ (high + low)`"""
        high, low = self._product(self.slices, high, low)
        return high * self.unit, low * self.unit

    def transposed_times(self, high: np.ndarray, low: np.ndarray) -> Pair:
        """`matrix.T @ (high + low)`"""
        return self._product([part.T for part in self.slices], high * self.unit, low * self.unit)

    def _product(self, left: list[np.ndarray], high: np.ndarray, low: np.ndarray) -> Pair:
        unit = _power_of_two_above(high, axis=0)
        (a1, a2, a3), (b1, b2, b3) = left, _sliced(high / unit, self.bits)
        b3 += low / unit
        exact, lost = add(a1 @ b1, a1 @ b2 + a2 @ b1)
        high, low = add(exact, lost + a1 @ b3 + a2 @ (b2 + b3) + a3 @ (high / unit))
        return high * unit, low * unit


def _power_of_two_above(values: np.ndarray, axis: int) -> np.ndarray:
    return np.ldexp(1.0, np.frexp(np.abs(values).max(axis, keepdims=True))[1])


def _sliced(values: np.ndarray, bits: int) -> list[np.ndarray]:
    """The first `bits` binary places of values below 1, the next `bits`, and the rest, in place."""
    slices = []
    for places in (bits, 2 * bits):
        large = 1.5 * 2.0 ** (52 - places)  # adding it rounds the later places away
        slices.append(values + large - large)
        values -= slices[-1]
    return [*slices, values]
