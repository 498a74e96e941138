"""Triangular factors and their inverses."""

import numpy as np

CHOLESKY_MARGIN = 2e-3  # a column this near the others' span still leaves about 10 digits
SMALLEST_TO_HALVE = 64


def safe_cholesky(moments: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The upper root and its inverse. None if a column is too near the span of the others."""
    try:
        triangle = np.linalg.cholesky(moments).T
    except np.linalg.LinAlgError:
        return None
    inverse, doubt = inverted(triangle), 10 * noise + CHOLESKY_MARGIN * np.sqrt(moments.diagonal())
    return (triangle, inverse) if (doubt @ np.abs(inverse)).max(initial=0) < 1 else None


def inverted(upper: np.ndarray) -> np.ndarray:
    """By halves. NumPy's own inverse makes no use of the zeros, and takes three times as long."""
    if len(upper) < SMALLEST_TO_HALVE:
        return np.linalg.inv(upper)
    half, inverse = len(upper) // 2, np.zeros(upper.shape)
    first = inverse[:half, :half] = inverted(upper[:half, :half])
    second = inverse[half:, half:] = inverted(upper[half:, half:])
    inverse[:half, half:] = -(first @ upper[:half, half:]) @ second
    return inverse
