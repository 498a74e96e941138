"""Factor, invert and solve with cross-products."""

import numpy as np

CHOLESKY_MARGIN = 2e-3  # a column this near the others' span still leaves about 10 digits
SMALLEST_TO_HALVE = 64


def safe_cholesky(moments: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The upper root and its inverse. None if a column is too near the span of the others."""
    try:
        triangle = np.linalg.cholesky(moments).T
    except np.linalg.LinAlgError:
        return None
    inverse, doubt = _inverted(triangle), 10 * noise + CHOLESKY_MARGIN * np.sqrt(moments.diagonal())
    return (triangle, inverse) if (doubt @ np.abs(inverse)).max(initial=0) < 1 else None


def _inverted(upper: np.ndarray) -> np.ndarray:
    """By halves, which is three times as fast as NumPy, but less accurate if ill-conditioned."""
    if len(upper) < SMALLEST_TO_HALVE:
        return np.linalg.inv(upper)
    half, inverse = len(upper) // 2, np.zeros(upper.shape)
    first = inverse[:half, :half] = _inverted(upper[:half, :half])
    second = inverse[half:, half:] = _inverted(upper[half:, half:])
    inverse[:half, half:] = -(first @ upper[:half, half:]) @ second
    return inverse


def unit_diagonal(
    products: np.ndarray, added: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """`products + diag(added)` with its columns brought to one size, and their old sizes."""
    size = np.sqrt(products.diagonal() + added).clip(min=np.finfo(float).tiny ** 0.25)
    scaled = products / size
    scaled /= size[:, None]
    np.fill_diagonal(scaled, 1)
    return scaled, size


def solve_jittered(products: np.ndarray, right: np.ndarray, jitter: float) -> np.ndarray:
    """The jitter on the diagonal makes singular products solvable."""
    scaled, size = unit_diagonal(products)
    np.fill_diagonal(scaled, 1 + jitter)
    return np.linalg.solve(scaled, right / size) / size
