"""Share pieces of work among the cores. A BLAS cannot, when each matrix product is small."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial, reduce
from itertools import chain, islice
from operator import add
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from linreg_torch.data.rows import Block, Rows, block_rows, block_slices

Item = TypeVar("Item")
Result = TypeVar("Result")

FEWEST_CELLS_TO_SHARE = 50_000  # in a piece; with less, the threads only wait for each other
MOST_CELLS_AT_ONCE = 50_000_000
MOST_STREAMING_THREADS = 8  # one thread fetches the blocks, and more would only hold them

_cores = threading.Lock()  # the BLAS's thread count belongs to the whole process


def over_blocks(
    function: Callable[[Any], Result], rows: Rows, items: Iterable[Any] | None = None
) -> Iterator[Result]:
    """Over this process's blocks, or over `items` that hold one each."""
    size, width = block_rows(rows.count, rows.n_features), rows.n_features + rows.n_outputs
    cells = (size + min(width, rows.count)) * width
    count = math.ceil(rows.count / size)
    most = min(count, MOST_STREAMING_THREADS) if rows.is_streamed else count
    return in_parallel(function, items or rows.blocks(), most, cells)


def reduced(
    function: Callable[[Any], Result],
    rows: Rows,
    merge: Callable[[Iterable[Result]], Result],
    items: Iterable[Any] | None = None,
) -> Result:
    """Each process merges the results of its own blocks, and then all merge those, in order."""
    results = over_blocks(function, rows, items)
    own = [merge(chain([first], results)) for first in islice(results, 1)]
    return own[0] if rows.team.size == 1 else merge(rows.team.joined(own))


def added_up(function: Callable[[Block], Any], rows: Rows) -> Any:
    return reduced(function, rows, partial(reduce, add))


def by_rows(function: Callable[[slice], np.ndarray], count: int, width: int) -> np.ndarray:
    """Join the results for the spans of `count` rows, which are worked out side by side."""
    if len(spans := list(block_slices(count, width))) < 2:
        return function(slice(None))
    parts = in_parallel(function, spans, len(spans), spans[0].stop * width)
    whole = np.empty((count, *(first := next(parts)).shape[1:]))
    for span, part in zip(spans, chain([first], parts), strict=True):
        whole[span] = part
    return whole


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
