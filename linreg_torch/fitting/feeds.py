"""Each step's rows on the device, wherever they wait: there, in memory, on disk or elsewhere."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch

from linreg_torch.data.loader import Batches, Tensors, as_tensors, gathered_blocks, lightened
from linreg_torch.data.shuffle import WINDOW_STREAM, epoch_order
from linreg_torch.devices import has_room, most_rows_at_once, prefetched
from linreg_torch.passes import ahead, counting
from linreg_torch.solvers.placed import Placed

CPU = torch.device("cpu")


class Feed:
    def __init__(
        self,
        placed: Placed,
        device: torch.device,
        batch_size: int,
        seed: int,
        short_batch_share: float = 1.0,
    ) -> None:
        self.placed, self.team, self.device = placed, placed.team, device
        self.batch_size, self.seed, self.short_batch_share = batch_size, seed, short_batch_share
        self.like = torch.from_numpy(np.empty(0, placed.dtype)).to(device)
        cells = placed.own_count * (placed.width + placed.rows.n_outputs + 1)
        self.home = device if has_room(device, cells * placed.dtype.itemsize) else CPU

    @property
    def is_plain(self) -> bool:
        """Whether every row is at hand, so that `batches` can be used."""
        is_at_hand = self.placed.is_whole and self.home == self.device
        return is_at_hand and self.batch_size <= most_rows_at_once(self.device)

    @cached_property
    def batches(self) -> Batches:
        return Batches(self._held[0], self.batch_size, self.seed, self.short_batch_share)

    @cached_property
    def global_sizes(self) -> np.ndarray:
        count = self.placed.count
        return np.diff(np.arange(0, count, self.batch_size), append=count)

    def steps(self, epoch: int) -> Iterator[Iterator[Tensors]]:
        """For each step, this process's rows of the batch, in any number of parts."""
        blocks, sizes = self.blocks(epoch)
        rest: Tensors = (self.like,)

        def parts(size: int, is_short: bool) -> Iterator[Tensors]:
            nonlocal rest
            while size:
                rest = rest if len(rest[0]) else next(blocks)
                taken = min(size, most_rows_at_once(self.device))
                part, rest = tuple(t[:taken] for t in rest), tuple(t[taken:] for t in rest)
                size -= len(part[0])
                yield lightened(self.short_batch_share, *part) if is_short else part

        for size, of_all in zip(sizes.tolist(), self.global_sizes.tolist(), strict=True):
            yield parts(size, of_all < self.batch_size)

    def blocks(self, epoch: int) -> tuple[Iterator[Tensors], np.ndarray]:
        """This process's rows in the epoch's order, and how many of them each step takes."""
        placed, ends = self.placed, self.global_sizes.cumsum()
        if placed.rows.is_streamed:
            blocks, own_ends = self._windows(epoch), np.rint(ends / placed.count * placed.own_count)
        else:  # all derive the order that one process would take, and each picks its own rows
            order = epoch_order(placed.count, self.seed, epoch) - placed.rows.first()
            is_own = (order >= 0) & (order < placed.own_count)
            blocks = gathered_blocks(self._held[0], order[is_own], placed.window_rows)
            own_ends = is_own.cumsum()[ends - 1]
        sizes = np.diff(own_ends.astype(int), prepend=0)
        return (blocks if self.home == self.device else prefetched(blocks, self.device)), sizes

    @cached_property
    def _held(self) -> list[Tensors]:
        return [as_tensors((part[:] for part in each), self.home) for each in self.placed.segments]

    def _windows(self, epoch: int) -> Iterator[Tensors]:
        """Each takes a stretch of every segment, so it is a fair sample even of a sorted file."""
        random = np.random.default_rng([self.seed, WINDOW_STREAM, epoch, self.team.rank])
        segments = self.placed.segments if self.home == CPU else self._held
        count = math.ceil(self.placed.own_count / self.placed.window_rows)
        turns = random.integers(0, count or 1, len(segments))

        def window(number: int) -> Tensors:
            stretches = []
            for segment, place in zip(segments, (number + turns) % count, strict=True):
                span = slice(*(len(segment[0]) * edge // count for edge in (place, place + 1)))
                stretches.append([torch.as_tensor(array[span]) for array in segment])
            joined = tuple(map(torch.cat, zip(*stretches, strict=True)))
            if self.batch_size == self.placed.count:  # the order within one batch is idle
                return joined
            order = torch.from_numpy(random.permutation(len(joined[0]))).to(self.home)
            return tuple(tensor.index_select(0, order) for tensor in joined)

        windows = map(window, counting(f"Epoch {epoch + 1}", count))
        return ahead(windows) if self.home == CPU else windows  # MPS takes only one thread
