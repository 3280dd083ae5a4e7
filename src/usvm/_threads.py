"""Threads for compiled loops, as many as BLAS may use, so that threadpoolctl and joblib limit both."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

_T = TypeVar("_T")
_R = TypeVar("_R")

_SPLIT_ABOVE = 400_000  # array entries; below this, starting a thread costs more than it saves
_team = threading.local()  # in a thread of `in_threads`, `failures` lists what went wrong in its team


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def thread_count() -> int:
    if hasattr(_team, "failures"):
        return 1
    return min((int(library.num_threads) for library in _blas()), default=os.cpu_count() or 1)


def stop_if_cancelled() -> None:
    """End this thread's work if another of its team has failed or was interrupted."""
    if getattr(_team, "failures", None):
        raise CancelledError


def in_threads(function: Callable[[_T], _R], items: Iterable[_T], limit: int | None = None) -> list[_R]:
    """Map over the items in order. No thread outlives the call, so forking afterwards is safe."""
    todo = list(enumerate(items))
    size = min(thread_count(), len(todo), limit or len(todo))
    if size <= 1:
        return [function(item) for _, item in todo]
    queue, results = iter(todo), dict[int, _R]()
    failures: list[BaseException] = []

    def work() -> None:
        _team.failures = failures
        try:
            for position, item in queue:
                stop_if_cancelled()
                results[position] = function(item)
        except BaseException as failure:
            failures.append(failure)
        finally:
            del _team.failures

    others = [threading.Thread(target=work, daemon=True) for _ in range(size - 1)]
    try:
        for thread in others:
            thread.start()
        work()
        for thread in others:
            thread.join()
    except KeyboardInterrupt as interrupt:
        failures.append(interrupt)
    if failures:
        raise failures[0]
    return [results[position] for position, _ in todo]


def in_slices(function: Callable[[slice], _R], length: int, width: int) -> list[_R]:
    """Run over `length` rows of `width` entries, one slice to a thread if there is enough work."""
    parts = thread_count() if length * width > _SPLIT_ABOVE else 1
    edges = [length * part // parts for part in range(parts + 1)]
    return in_threads(function, [slice(start, stop) for start, stop in pairwise(edges)])


def chunks(length: int, width: int, entries: float) -> list[slice]:
    """Cut `length` rows of `width` entries into even slices of at most `entries` entries, or of one row."""
    parts = min(length, int(length * width // entries) + 1)
    return [slice(length * part // parts, length * (part + 1) // parts) for part in range(parts)]
