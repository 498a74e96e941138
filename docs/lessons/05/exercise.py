"""Write a DataLoader of your own. Run this file to check your answer."""

import sys
from collections.abc import Iterator

import torch
from torch import Tensor


def batches(x: Tensor, y: Tensor, size: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield one epoch of (x, y) batches, in a new random order each time."""
    yield x[:size], y[:size]  # replace this; torch.randperm(n) shuffles the numbers below n


if __name__ == "__main__":
    y = torch.arange(50.0)
    x = torch.stack([y, -y], dim=1)
    first, second = list(batches(x, y, 8) or []), list(batches(x, y, 8) or [])
    if not first or any(isinstance(batch, Tensor) for batch in first):
        sys.exit("Not yet: hand out each batch with `yield x_batch, y_batch`.")
    rows = torch.cat([ys for _, ys in first]).tolist()
    if len(set(rows)) < 50:
        sys.exit(f"Not yet: an epoch must hold each of the 50 rows once. It has {len(set(rows))}.")
    if len(rows) > 50:
        sys.exit(f"Not yet: some rows come more than once, {len(rows)} in all.")
    if (sizes := [len(ys) for _, ys in first]) != [8] * 6 + [2]:
        sys.exit(f"Not yet: all batches but the last must have 8 rows. They have {sizes}.")
    if not all(xs[:, 0].equal(ys) for xs, ys in first):
        sys.exit("Not yet: a row of x has lost its y. Shuffle both in the same order.")
    groups = [sorted(sorted(ys.tolist()) for _, ys in epoch) for epoch in (first, second)]
    if groups[0] == groups[1]:
        sys.exit("Not yet: the same rows share a batch in every epoch. Shuffle first, then cut.")
    print("Correct.")
