"""Working on several blocks of one recording at once.

A block's operations are too small for torch's own threads to share well, but they release the interpreter's lock.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_WORKERS = 4  # each holds a block and its own compiled kernels
_WAITING = 2  # items per worker that are read ahead


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item], allowed: bool = True) -> Iterator[Result]:
    """Yield what `function` makes of each item, in order and without gradients, on as many threads as torch has.

    Unless it is `allowed`, or if there is only one item, the caller's own thread does the work.
    """
    function = torch.no_grad()(function)
    threads = torch.get_num_threads()
    workers = min(threads, _MOST_WORKERS) if allowed else 1
    items = iter(items)
    first = list(itertools.islice(items, 2 if workers > 1 else 0))
    items = itertools.chain(first, items)
    if len(first) < 2:
        yield from map(function, items)
        return

    pool = ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(threads // workers,))
    pending: deque[Future[Result]] = deque()
    try:
        while True:
            with _on_one_thread():  # an idle helper thread would spin on a worker's core
                room = _WAITING * workers - len(pending)
                pending.extend(pool.submit(function, item) for item in itertools.islice(items, room))
            if not pending:
                return
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _use_threads(count: int) -> None:
    """Set how many threads torch uses for the calling thread, which is also the default for new ones."""
    torch.get_num_threads()  # a thread's first call applies the default, and would undo the next line
    torch.set_num_threads(count)


@contextmanager
def _on_one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
