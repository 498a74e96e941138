"""Generated tables whose true weights are known."""

import numpy as np

from linreg_torch.data.options import SyntheticOptions
from linreg_torch.data.rows import INTERCEPT
from linreg_torch.data.shuffle import SYNTHETIC_STREAM
from linreg_torch.errors import InputError

MOST_CELLS = 500_000_000
OUTLIER_SIZE = 10  # standard deviations of the target


def generate(
    options: SyntheticOptions, seed: int
) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """The columns `x1`, `x2`, ... and `y`, and the true weights with the `(intercept)`.

    `y = intercept + x @ weights + curvature * sum(x^2 - 1) + noise`, with standard normal `x`.
    """
    n, d = options.rows, options.features
    if n * d > MOST_CELLS:
        raise InputError(
            f"data.synthetic asks for {n * d:,} values, and the limit is {MOST_CELLS:,}. "
            "Lower its rows or features."
        )
    random = np.random.default_rng([seed, SYNTHETIC_STREAM])
    truth = (random.uniform(0.5, 3, d + 1) * random.choice([-1, 1], d + 1)).round(1)
    x = random.standard_normal((d, n))
    x *= np.sqrt(1 - options.correlation)
    x += np.sqrt(options.correlation) * random.standard_normal(n)
    y = truth[0] + truth[1:] @ x + options.noise * random.standard_normal(n)
    y += options.curvature * (np.einsum("dn,dn->n", x, x) - d)
    spoiled = random.choice(n, round(options.outliers * n), replace=False)
    y[spoiled] += OUTLIER_SIZE * y.std() * random.uniform(0.5, 1.5, len(spoiled))

    names = [f"x{i}" for i in range(1, d + 1)]
    columns = dict(zip(names, x, strict=True)) | {"y": y}
    return columns, dict(zip([INTERCEPT, *names], truth.tolist(), strict=True))
