"""Drive the compiled steps through an epoch."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from linreg_torch.data.rows import Block
from linreg_torch.data.shuffle import EPOCH_STREAM, shuffle_key
from linreg_torch.kernels.compiling import as_records
from linreg_torch.kernels.steps import COUNTERS, compile_order, compile_steps
from linreg_torch.kernels.updates import FISTA, Rule, State
from linreg_torch.losses import Loss
from linreg_torch.penalties import Penalty

CELLS_PER_SHARE, MOST_SHARES = 8192, 8
CELLS_PER_THREAD = 1 << 19  # less work than this does not repay starting a thread
SHARE_PADDING = 32  # keeps two threads' sums off one cache line

Stretch = tuple[Block, np.ndarray]  # some rows, and an order in which they make whole batches


class CompiledEpochs:
    def __init__(
        self,
        dtype: np.dtype,
        loss: Loss,
        penalty: Penalty,
        rule: Rule,
        start: np.ndarray,
        threads: int,
    ) -> None:
        self.rule, self.threads = rule, threads
        outputs, width = len(start), start.shape[1] - 1
        prices = np.array(penalty, dtype)
        self.settings = [as_records(loss, outputs, dtype), prices]
        self.state = State(start.astype(dtype), *np.zeros((3, *start.shape), dtype))
        shares = max(1, min(rule.batch_size * width // CELLS_PER_SHARE, MOST_SHARES))
        shares = 1 << (shares.bit_length() - 1)
        self.sums = np.zeros((shares, outputs, width + 1 + SHARE_PADDING), dtype)
        self.kernel = compile_steps(type(loss), bool(prices.any()) or rule.optimizer == FISTA)
        none = Block(np.empty((0, width), dtype), np.empty((0, outputs), dtype), None)
        self._run(none, np.empty(0, np.int64), np.empty(0), 0)  # a loss may fail to compile

    def run(
        self, stretches: Iterable[Stretch], epoch: int, rates: np.ndarray, pauses: Sequence[int]
    ) -> Iterator[State]:
        """Yield the state after each step in `pauses`, which count from 1."""
        size, first, due = self.rule.batch_size, 0, set(pauses)
        for rows, order in stretches:
            last = first + math.ceil(len(order) / size)
            stops = [*(pause for pause in pauses if first < pause < last), last]
            for done, stop in pairwise([first, *stops]):
                taken = order[(done - first) * size : (stop - first) * size]
                self._run(rows, taken, rates[done:stop], epoch * len(rates) + done)
                if stop in due:
                    yield self.state
            first = last

    def _run(self, rows: Block, order: np.ndarray, rates: np.ndarray, steps_before: int) -> None:
        x, y, weight = rows
        arrays = map(_read_only, (x, y, x[:0, :0].ravel() if weight is None else weight))
        job = (
            *arrays,
            *self.settings,
            order,
            rates,
            steps_before,
            self.rule,
            self.state,
            self.sums,
        )
        counters = np.zeros(COUNTERS, np.int64)
        cells = len(order) * x.shape[1]
        helpers = min(self.threads, len(self.sums), cells // CELLS_PER_THREAD) - 1
        if helpers < 1:
            return self.kernel(*job, counters)
        with ThreadPoolExecutor(helpers) as pool:
            helping = [pool.submit(self.kernel, *job, counters) for _ in range(helpers)]
            self.kernel(*job, counters)
        for helper in helping:
            helper.result()


def shuffled(rows: Block, batch_size: int, seed: int, epoch: int) -> Stretch:
    if batch_size >= (count := len(rows.x)):
        return rows, np.arange(count, dtype=np.int64)
    return rows, compile_order()(count, *shuffle_key(count, seed, EPOCH_STREAM, epoch))


def as_they_come(blocks: Iterable[Block], batch_size: int) -> Iterator[Stretch]:
    """The rows that a block has left over go with the next."""
    left: list[Block] = []
    for block in blocks:
        block = Block.joined([*left, block]) if left else block
        whole = len(block.x) // batch_size * batch_size
        left = [block.take(slice(whole, None))] * (whole < len(block.x))
        if whole:
            yield block, np.arange(whole, dtype=np.int64)
    yield from ((block, np.arange(len(block.x), dtype=np.int64)) for block in left)


def _read_only(array: np.ndarray) -> np.ndarray:
    """numba would compile once for writable arrays and again for read-only ones."""
    view = array.view()
    view.flags.writeable = False
    return view
