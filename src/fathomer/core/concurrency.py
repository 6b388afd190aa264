"""Overlapping the stages of a stream in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_END: Any = object()
_READ_AHEAD = 2  # items
_MOST_WORKERS = 8  # beyond this, Python's own lock is the limit


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def one_blas_thread() -> AbstractContextManager[object]:
    """For work that our own threads share out. NumPy's would spin between its small products, on the same cores."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def threaded_map(function: Callable[[T], R], items: Iterable[T], workers: int | None = None) -> Iterator[R]:
    """`map` on threads, in order, never more than a few items ahead of the reader."""
    workers = workers or min(cores(), _MOST_WORKERS)
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def prefetched(items: Iterable[T]) -> Iterator[T]:
    """The same items, produced a little ahead on another thread."""
    source = iter(items)
    with ThreadPoolExecutor(1) as producer:
        pending = deque(producer.submit(next, source, _END) for _ in range(_READ_AHEAD))
        while True:
            item = pending.popleft().result()
            if item is _END:
                return
            pending.append(producer.submit(next, source, _END))
            yield item


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of `size` items; the last may be shorter.

    >>> list(batched(range(5), 2))
    [[0, 1], [2, 3], [4]]
    """
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch
