"""Shuffled batches from a DataLoader that gathers a block of rows at a time.

The usual `DataLoader(TensorDataset(...))` fetches rows one by one and stacks them, which costs
far more than the training step itself.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Subset, TensorDataset, default_collate

from linreg_torch.data.shuffle import epoch_order

CELLS_PER_GATHER = 1 << 18

Tensors = tuple[Tensor, ...]


def as_tensors(arrays: Iterable[np.ndarray | None], device: torch.device) -> Tensors:
    with warnings.catch_warnings(action="ignore"):  # torch warns of read-only arrays; we only read
        return tuple(torch.from_numpy(array).to(device) for array in arrays if array is not None)


class BlockDataset(TensorDataset):
    def __getitem__(self, rows: Tensor) -> Tensors:
        return tuple(tensor.index_select(0, rows.to(tensor.device)) for tensor in self.tensors)

    def __getitems__(self, rows: list[int]) -> Tensors:
        """A DataLoader that batches asks for this, if there is one."""
        numbers = np.asarray(rows).astype(np.int64)
        if numbers.ndim == 1 and (numbers >= 0).all():
            return self[torch.from_numpy(numbers)]
        return tuple(tensor[numbers] for tensor in self.tensors)


def gathering(loader: Iterable[Any]) -> Iterable[Any]:
    """A plain DataLoader over tensors as a quicker one, with the same batches in the same order."""
    if type(loader) is not DataLoader or loader.num_workers or loader.batch_sampler is None:
        return loader
    if loader.collate_fn is not default_collate or not (dataset := _in_blocks(loader.dataset)):
        return loader
    same = {name: getattr(loader, name) for name in ("batch_sampler", "generator", "pin_memory")}
    return DataLoader(dataset, collate_fn=tuple, **same)


def _in_blocks(dataset: Any) -> Any:
    if type(dataset) is Subset and (inner := _in_blocks(dataset.dataset)):  # as from random_split
        return Subset(inner, dataset.indices)
    return type(dataset) is TensorDataset and BlockDataset(*dataset.tensors)


@dataclass(frozen=True)
class Batches:
    tensors: Tensors  # (x, y) or (x, y, row_weight)
    batch_size: int
    seed: int = 0
    short_batch_share: float = 1.0  # multiplies the row weights of a short last batch

    def of(self, epoch: int) -> Iterator[Tensors]:
        """The batches of one epoch, in an order that depends only on the seed and the epoch."""
        x, size = self.tensors[0], self.batch_size
        if size >= len(x):
            yield self.tensors
            return
        order = epoch_order(len(x), self.seed, epoch)
        block_rows = size * max(1, CELLS_PER_GATHER // (size * max(x.shape[1], 1)))
        for block in gathered_blocks(self.tensors, order, block_rows):
            for batch in zip(*(tensor.split(size) for tensor in block), strict=True):
                yield lightened(self.short_batch_share, *batch) if len(batch[0]) < size else batch


def gathered_blocks(tensors: Tensors, order: np.ndarray, size: int) -> Iterator[Tensors]:
    yield from DataLoader(
        BlockDataset(*tensors),
        sampler=torch.from_numpy(order).to(tensors[0].device).split(size),
        batch_size=None,  # the dataset returns whole blocks, so there is nothing to stack
        collate_fn=tuple,
        generator=torch.Generator(),  # or every epoch would draw on the global one
    )


def lightened(share: float, x: Tensor, y: Tensor, weight: Tensor | None = None) -> Tensors:
    """A short batch, whose rows count for that `share` of their weights."""
    if share != 1:
        weight = share * (x.new_ones(len(x)) if weight is None else weight)
    return (x, y) if weight is None else (x, y, weight)
