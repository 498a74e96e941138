"""Drive the compiled steps through an epoch."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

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


class CompiledEpochs:
    def __init__(
        self,
        rows: Block,
        loss: Loss,
        penalty: Penalty,
        rule: Rule,
        start: np.ndarray,
        seed: int,
        threads: int,
    ) -> None:
        x, y, weight = rows
        self.rule, self.seed, self.threads = rule, seed, threads
        self.arrays = [
            _read_only(a) for a in (x, y, x[:0, :0].ravel() if weight is None else weight)
        ]
        prices = np.array(penalty, x.dtype)
        prices = prices if prices.any() or rule.optimizer == FISTA else prices[:0]
        self.arrays += [as_records(loss, y.shape[1], x.dtype), prices]
        self.state = State(start.astype(x.dtype), *np.zeros((3, *start.shape), x.dtype))
        shares = max(1, min(rule.batch_size * x.shape[1] // CELLS_PER_SHARE, MOST_SHARES))
        shares = 1 << (shares.bit_length() - 1)
        self.sums = np.zeros((shares, y.shape[1], x.shape[1] + 1 + SHARE_PADDING), x.dtype)
        self.kernel = compile_steps(type(loss))
        self._run(np.empty(0, np.int64), np.empty(0), 0)  # a loss that cannot compile fails here

    def run(self, epoch: int, rates: np.ndarray, pauses: Sequence[int]) -> Iterator[State]:
        """Yield the state after each step in `pauses`, which count from 1."""
        count, size = len(self.arrays[0]), self.rule.batch_size
        if len(rates) == 1:
            order = np.arange(count, dtype=np.int64)
        else:
            order = compile_order()(count, *shuffle_key(count, self.seed, EPOCH_STREAM, epoch))
        for done, pause in zip([0, *pauses], pauses, strict=False):
            rows = order[done * size : pause * size]
            self._run(rows, rates[done:pause], epoch * len(rates) + done)
            yield self.state

    def _run(self, order: np.ndarray, rates: np.ndarray, steps_before: int) -> None:
        job = (*self.arrays, order, rates, steps_before, self.rule, self.state, self.sums)
        counters = np.zeros(COUNTERS, np.int64)
        cells = len(order) * self.arrays[0].shape[1]
        helpers = min(self.threads, len(self.sums), cells // CELLS_PER_THREAD) - 1
        with ThreadPoolExecutor(max(helpers, 1)) as pool:
            helping = [pool.submit(self.kernel, *job, counters) for _ in range(helpers)]
            self.kernel(*job, counters)
        for helper in helping:
            helper.result()


def _read_only(array: np.ndarray) -> np.ndarray:
    """numba would compile once for writable arrays and again for read-only ones."""
    view = array.view()
    view.flags.writeable = False
    return view
