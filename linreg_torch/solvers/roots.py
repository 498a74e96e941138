"""The triangular root of `[x y]`, from a second pass, where cross-products would lose digits."""

from functools import partial, reduce

import numpy as np

from linreg_torch.data.rows import Block, Rows
from linreg_torch.solvers.moments import Moments
from linreg_torch.solvers.summary import require_finite
from linreg_torch.solvers.threads import added_up, reduced

MOST_QR_CELLS = 200_000  # QR is the surest way, but ten times slower than cross-products
DISTINCT = 1e-3  # of a column's variance, that others leave unexplained
NEGLIGIBLE = 1e-9  # of a column's spread

Root = tuple[np.ndarray, float]  # of some rows, and their weight


def joint_root(rows: Rows, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """A better centre, and a triangle whose cross-products are the mean ones about it."""
    centre, is_large = moments.centre, rows.count * rows.n_features > MOST_QR_CELLS
    root = _by_remainders(rows, moments) if is_large else None
    if root is None:
        of_block = partial(_root_of_block, centre, moments.is_centred)
        root, total = reduced(of_block, rows, partial(reduce, _root_of_both))
        require_finite(root**2)
        root = root / np.sqrt(total)
    if moments.is_centred:  # a column of ones came first, for what rounding left in the centre
        return centre + root[0, 1:] / root[0, 0], root[1:, 1:]
    return centre, root


def _by_remainders(rows: Rows, moments: Moments) -> np.ndarray | None:
    """Only the columns that others nearly determine need the rows again.

    What the distinct columns explain of them is taken off row by row. The remainders are small,
    but their own products are accurate. None if those are nearly alike in their turn.
    """
    from scipy.linalg import cho_solve, lapack

    if moments.products is None or not moments.spread[: moments.d].any():
        return None
    varying, size = np.flatnonzero(moments.spread), len(moments.spread)
    spread, products = moments.spread[varying], moments.products[np.ix_(varying, varying)]
    upper, order, rank, _ = lapack.dpstrf(products / np.outer(spread, spread), tol=DISTINCT)
    distinct, alike = varying[order[:rank] - 1], varying[order[rank:] - 1]
    upper = np.triu(upper[:rank, :rank]) * moments.spread[distinct]
    recipes = cho_solve((upper, False), moments.products[np.ix_(distinct, alike)])
    to_remainders = np.eye(size + 1)[:, [size, *alike]]  # the first is the column of ones
    to_remainders[distinct, 1:] = -recipes

    def sums(block: Block) -> np.ndarray:
        joint = (block := block.counting()).about(moments.centre, spare=1)
        joint[:, -1] = 1
        remainders = joint @ to_remainders
        weighted = remainders.T * block.weights
        return np.hstack([weighted @ joint, weighted @ remainders])

    found = added_up(sums, rows)
    with_joint, own = np.hsplit(found / found[0, size], [size + 1])
    explained = np.linalg.solve(upper.T, with_joint[:, distinct].T)
    ones = slice(int(not moments.is_centred), None)
    explained, own = explained[:, ones], own[ones, ones]
    sizes = np.sqrt(own.diagonal()).clip(min=np.finfo(float).tiny ** 0.25)
    variances, axes = np.linalg.eigh((own - explained.T @ explained) / np.outer(sizes, sizes))
    # Products resolve eight digits of a remainder, and it has to be known to its column's rounding.
    reach = np.append(np.inf, moments.spread[alike])[ones]
    doubt = np.abs(axes[:, variances < DISTINCT]).max(axis=1, initial=0) * sizes / reach
    if not (doubt < NEGLIGIBLE).all():
        return None
    of_remainders = np.vstack([explained, (axes * np.sqrt(variances.clip(min=0))).T * sizes])
    root = np.zeros((max(len(of_remainders), size + moments.is_centred), size + 1))
    root[:rank, 1 + distinct], root[:rank, 1 + alike] = upper, upper @ recipes
    root[: len(of_remainders), np.append(0, 1 + alike)[ones]] += of_remainders
    return np.asarray(np.linalg.qr(root[:, ones], mode="r"))


def _root_of_both(first: Root, second: Root) -> Root:
    (root, weight), (other_root, other_weight) = first, second
    return np.asarray(np.linalg.qr(np.vstack([root, other_root]), mode="r")), weight + other_weight


def _root_of_block(centre: np.ndarray, intercept: bool, block: Block) -> Root:
    x, y, _ = block = block.counting()
    d, ones = x.shape[1], np.ones((len(x), int(intercept)))  # for what rounding left in the centre
    joint = np.hstack([ones, x - centre[:d], y - centre[d:]])
    joint *= np.sqrt(block.weights)[:, None]
    return np.asarray(np.linalg.qr(joint, mode="r")), block.weights.sum()
