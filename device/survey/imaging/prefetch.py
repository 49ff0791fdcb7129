"""Prefetching decodes the next photos on other threads while one is being counted."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Prepared = TypeVar("Prepared")


def prefetch(
    prepare: Callable[[Item], Prepared], items: Iterable[Item]
) -> Iterator[tuple[Item, Prepared]]:
    """Yield each item with the result of `prepare`, in the order of the items.

    Only a few results are held at a time, which bounds the memory that is used.
    """
    workers = min(8, max(1, (os.cpu_count() or 1) - 1))
    waiting: deque[tuple[Item, Future[Prepared]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            waiting.append((item, pool.submit(prepare, item)))
            if len(waiting) > workers:
                oldest, future = waiting.popleft()
                yield oldest, future.result()
        while waiting:
            oldest, future = waiting.popleft()
            yield oldest, future.result()
