"""The package's threads: as many as BLAS may use, so that threadpoolctl and joblib limit both.

BLAS's own threads wait for each other at every step, so one that loses its core to another process stalls
them all. These threads take independent pieces of work from a queue, and each runs BLAS serially.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

_T = TypeVar("_T")
_R = TypeVar("_R")

CACHE_ENTRIES = 2**16  # an array with this many entries fits in a core's own cache
_SPLIT_ABOVE = 400_000  # array entries; below this, starting a thread costs more than it saves
_team = threading.local()  # in a thread of `in_threads`, `failures` lists the errors of all its threads


@cache
def _libraries(user_api: str) -> list[Any]:
    import_module("scipy.linalg")  # SciPy loads its own copy of BLAS
    return list(ThreadpoolController().select(user_api=user_api).lib_controllers)


class _BlasLimit:
    """BLAS's thread count belongs to the process: the first holder lowers it, and the last restores it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._lowered: list[tuple[Any, int]] = []  # libraries, with the counts that they had

    def counts(self) -> list[int]:
        """The thread count of each BLAS, as the user has set it."""
        with self._lock:
            return [count for _, count in (self._lowered if self._holders else self._current())]

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep BLAS and LAPACK on the calling thread, as a context or decorator. `in_threads` still works."""
        with self._lock:
            if not self._holders:
                self._lowered = self._current()
            for library, _ in self._lowered:  # every holder does this, since some BLAS limits are per thread
                library.set_num_threads(1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders = max(self._holders - 1, 0)
                if not self._holders:
                    self._restore()

    def after_fork(self) -> None:
        """Restore the thread count in a forked child, which lacks the threads that would have restored it."""
        self._restore()
        self.reset()

    def _restore(self) -> None:
        for library, count in self._lowered:
            library.set_num_threads(count)
        self._lowered = []

    @staticmethod
    def _current() -> list[tuple[Any, int]]:
        return [(library, int(library.num_threads)) for library in _libraries("blas")]


_limit = _BlasLimit()
serial_blas = _limit.held
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.after_fork)


def thread_count() -> int:
    """Return the number of threads that the caller may use."""
    if hasattr(_team, "failures"):
        return 1
    return min(_limit.counts() or _other_limits())


def _other_limits() -> list[int]:
    """Return the CPU count and the vecLib and OpenMP limits, for a BLAS that threadpoolctl cannot see."""
    from joblib import cpu_count  # imported late: only a few BLAS builds, such as Apple's, get here

    settings = [os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS")]
    counts = [int(setting) for setting in settings if setting.isdecimal() and int(setting) > 0]
    return [cpu_count(), *counts, *(int(library.num_threads) for library in _libraries("openmp"))]


def stop_if_cancelled() -> None:
    """Raise `CancelledError` if another thread of the same `in_threads` call failed or was interrupted."""
    if getattr(_team, "failures", None):
        raise CancelledError


def in_threads(function: Callable[[_T], _R], items: Iterable[_T], limit: int | None = None) -> list[_R]:
    """Map over the items in order. No thread outlives the call, so forking afterwards is safe."""
    todo = list(items)
    size = min(len(todo), limit or len(todo))
    if size > 1:
        size = min(size, thread_count())
    if size <= 1:
        return [function(item) for item in todo]
    queue = iter(range(len(todo)))
    results: dict[int, _R] = {}
    failures: list[BaseException] = []
    errors = np.geterr()  # NumPy's error settings are per thread

    def work() -> None:
        _team.failures = failures
        try:
            with serial_blas(), np.errstate(**errors):
                for position in queue:
                    stop_if_cancelled()
                    results[position] = function(todo[position])
        except BaseException as failure:
            failures.append(failure)
        finally:
            del _team.failures

    def work_and_tell(finished: threading.Event) -> None:
        work()
        finished.set()

    events = [threading.Event() for _ in range(size - 1)]
    others = {threading.Thread(target=work_and_tell, args=[event], daemon=True): event for event in events}

    def wait() -> None:
        for thread in set(threading.enumerate()) & others.keys():
            others[thread].wait()  # an interrupted `join` would mark the thread as finished
            thread.join()

    with serial_blas():
        try:
            for thread in others:
                thread.start()
            work()
            wait()
        except (KeyboardInterrupt, SystemExit) as interrupt:
            failures.append(interrupt)
            wait()
    if failures:
        raise failures[0]
    return [results[position] for position in range(len(todo))]


def in_chunks(
    function: Callable[[slice], _R], length: int, width: int, entries: float = CACHE_ENTRIES
) -> list[_R]:
    """Map over `chunks` of `length` rows of `width` entries, in threads if there is enough work."""
    return in_threads(function, chunks(length, width, entries), None if length * width > _SPLIT_ABOVE else 1)


def chunks(length: int, width: int, entries: float) -> list[slice]:
    """Cut `length` rows of `width` entries into even slices of at most `entries` entries, or of one row."""
    parts = min(length, int(length * width // entries) + 1)
    return [slice(length * part // parts, length * (part + 1) // parts) for part in range(parts)]
