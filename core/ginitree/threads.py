"""Running kernels side by side. They release the GIL, so plain threads do."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from joblib import cpu_count

from ginitree.errors import InputError
from ginitree.kernels.hints import give_way

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many cells a task is mostly Python, and threads would only queue for the GIL.
_WORTH_THREADS = 10_000
_LOWEST_PRIORITY = 19


@cache
def _cores() -> int:
    return int(cpu_count())  # Unlike os.cpu_count, it respects a container's quota.


def thread_count(requested: int | None, cells: int) -> int:
    if requested is not None and requested < 1:
        raise InputError(f"threads must be at least 1, or None for all cores, not {requested}.")
    return 1 if cells < _WORTH_THREADS else requested or _cores()


def in_background() -> bool:
    """Whether this thread runs at the lowest priority, as a worker's do."""
    return os.getpriority(os.PRIO_PROCESS, 0) >= _LOWEST_PRIORITY


def offer_core() -> None:
    """For between the steps of long work, which should be well under a millisecond each.

    A low priority is not enough: Linux often leaves a thread that has just woken waiting behind
    it until the next tick, milliseconds away.
    """
    if in_background():
        give_way()


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), "ginitree")


os.register_at_fork(after_in_child=_helpers.cache_clear)


def share(task: Callable[[Item], None], items: Sequence[Item], threads: int) -> None:
    """Short tasks in any order. The caller starts at once, and standing threads join in if free."""
    rest = iter(items)

    def work() -> None:
        for item in rest:
            task(item)

    helpers = [_helpers().submit(work) for _ in range(min(threads, len(items)) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def in_order(
    task: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 0
) -> Iterator[Result]:
    """Results in the order of the items, so that sums do not depend on the number of threads.

    To bound memory, only a few tasks run ahead of the oldest: at least `ahead`.
    """
    if threads == 1:
        yield from map(task, items)
        return
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(task, item))
            if len(waiting) > max(3 * threads, ahead):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
