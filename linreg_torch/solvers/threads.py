"""Share pieces of work among the cores. A BLAS cannot, when each matrix product is small."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from linreg_torch.data.rows import Block, Rows, block_rows

Item = TypeVar("Item")
Result = TypeVar("Result")

FEWEST_CELLS_TO_SHARE = 50_000  # in a piece; with less, the threads only wait for each other
MOST_CELLS_AT_ONCE = 50_000_000

_cores = threading.Lock()  # the BLAS's thread count belongs to the whole process


def over_blocks(function: Callable[[Block], Result], rows: Rows) -> Iterator[Result]:
    size, width = block_rows(rows.count, rows.n_features), rows.n_features + rows.n_outputs
    cells = (size + min(width, rows.count)) * width
    return in_parallel(function, rows.blocks(), -(-rows.count // size), cells)


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], count: int, cells: int
) -> Iterator[Result]:
    """`map`, in order, over about `count` items that each take `cells` values of memory."""
    most = min(count, MOST_CELLS_AT_ONCE // max(cells, 1))
    if most < 2 or cells < FEWEST_CELLS_TO_SHARE or not _cores.acquire(blocking=False):
        yield from map(function, items)
        return
    try:
        cores = min((blas["num_threads"] for blas in _blas().info()), default=os.cpu_count() or 1)
        threads, waiting = min(cores, most), deque[Future[Result]]()
        with _blas().limit(limits=cores // threads), ThreadPoolExecutor(threads) as pool:
            for item in items:
                waiting.append(pool.submit(copy_context().run, function, item))
                if len(waiting) > 2 * threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    finally:
        _cores.release()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
