"""Long passes over rows: telling how far they are, and fetching ahead."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")

# Given what is being done and the share that is done, or None at its end.
watcher = ContextVar[Callable[[str, float | None], None]]("watcher", default=lambda *_: None)


def watched(label: str, items: Iterable[tuple[float, Item]]) -> Generator[Item, None, None]:
    """Each item comes with the share of the pass that lies before it."""
    show = watcher.get()
    try:
        for share, item in items:
            show(label, share)
            yield item
    finally:
        show(label, None)


def counting(label: str, count: int) -> Iterator[int]:
    """`range(count)`, watched."""
    return watched(label, ((i / count, i) for i in range(count)))


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Another thread makes the next item while this one is in use."""
    end: Any = object()
    with ThreadPoolExecutor(1) as pool:
        fetch = partial(copy_context().run, next, items, end)
        coming = pool.submit(fetch)
        while (item := coming.result()) is not end:
            coming = pool.submit(fetch)
            yield item
