"""One thread pool for serial kernels, in place of the BLAS libraries' own threads.

NumPy and SciPy each bring a BLAS pool whose idle threads spin. Alternating between the two, or sharing
the cores with another program, makes small factorisations many times slower than on one thread.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads both BLAS libraries before they are looked for)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Output = TypeVar("Output")

_BLAS = ThreadpoolController().select(user_api="blas").lib_controllers
_lock = threading.Lock()
_before: list[int] = []
_solves = 0
_allowed = 1
_local = threading.local()


def thread_count() -> int:
    """The threads that this solve may use: as many as BLAS was allowed, so OMP_NUM_THREADS rules."""
    return 1 if getattr(_local, "serial", False) else _allowed


@contextmanager
def own_threads() -> Iterator[None]:
    """Hold BLAS to one thread, and give its allowance to `in_threads`, while any solve is running."""
    global _solves, _allowed, _before
    with _lock:
        if _solves == 0:
            _before = [blas.num_threads for blas in _BLAS]
            asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
            _allowed = min(_before, default=(asked.isdigit() and int(asked)) or os.cpu_count() or 1)
            _set_blas([1] * len(_BLAS))
        _solves += 1
    try:
        yield
    finally:
        with _lock:
            _solves -= 1
            if _solves == 0:
                _set_blas(_before)


def _set_blas(counts: list[int]) -> None:
    """From any thread. Since 3.8, threadpoolctl ignores all but the one that last set OpenBLAS."""
    for blas, threads in zip(_BLAS, counts, strict=True):
        release = getattr(blas, "clear_controlling_thread", lambda force: None)
        release(force=True)
        blas.set_num_threads(threads)
        release(force=True)


@contextmanager
def serial() -> Iterator[None]:
    """Keep this thread's work on this thread, where something outside already fills the cores."""
    before, _local.serial = getattr(_local, "serial", False), True
    try:
        yield
    finally:
        _local.serial = before


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="clusterbcs")


def in_threads(function: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """Map in order over the pool. Keep each call short: Ctrl-C waits for the calls under way."""
    queue = list(items)
    if len(queue) < 2 or (n_helpers := min(thread_count(), len(queue)) - 1) < 1:
        return list(map(function, queue))
    outputs: dict[int, Output] = {}
    tickets, stop = count(), threading.Event()

    def drain() -> None:
        try:
            with serial():
                while not stop.is_set() and (index := next(tickets)) < len(queue):
                    outputs[index] = function(queue[index])
        finally:
            stop.set()

    # The caller works too, so a helper that the system is slow to wake delays nothing.
    helpers = [_pool(os.getpid()).submit(drain) for _ in range(n_helpers)]
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [outputs[index] for index in range(len(queue))]


def chunks(length: int, size: int) -> list[tuple[int, int]]:
    """(start, stop) pairs. They ignore the number of threads, so that results do too."""
    return [(start, min(start + size, length)) for start in range(0, length, size)]
