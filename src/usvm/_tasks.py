"""Independent tasks over shared data, on whichever joblib backend is active, and their progress."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

_D = TypeVar("_D")
_R = TypeVar("_R")

Listener = Callable[[str, int, int], None]  # a stage's name, its finished tasks and all its tasks
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Tell `listener` of the tasks that this thread starts, before the first and after each."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class _Parcel:
    """Hides its contents from Dask, which would otherwise search them for tasks."""

    def __init__(self, data: Any) -> None:
        self.data = data


def _open(parcel: _Parcel) -> _Parcel:
    return parcel


def _call(function: Callable[..., _R], parcel: Any, task: _Parcel) -> _R:
    if not isinstance(parcel, _Parcel):  # a future: joblib runs here once a cluster is down to one thread
        parcel = parcel.result()
    return function(parcel.data, *task.data)


class Workers(Generic[_D]):
    """Runs `function(data, *task)` for any number of batches of tasks."""

    def __init__(self, data: _D, n_jobs: int | None) -> None:
        self._n_jobs, self._data = n_jobs, data
        self.count: int = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
        self._parcel: Any = _Parcel(data)
        client = getattr(get_active_backend()[0], "client", None)
        if client is not None and self.count > 1:
            # As a task's result the data is sent once and stays on the Dask workers, and unlike scattered
            # data it can be made again when the workers that held it die.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._parcel = client.submit(_open, self._parcel, pure=False)

    def run(self, function: Callable[..., _R], tasks: Sequence[tuple[Any, ...]], stage: str) -> list[_R]:
        outcomes: Iterator[_R] = (function(self._data, *task) for task in tasks)
        if self.count > 1:
            parallel = Parallel(self._n_jobs, return_as="generator", batch_size=1)
            outcomes = parallel(delayed(_call)(function, self._parcel, _Parcel(task)) for task in tasks)
        tell, results = _listener.get() or (lambda *_: None), []
        tell(stage, 0, len(tasks))
        for outcome in outcomes:
            results.append(outcome)
            tell(stage, len(results), len(tasks))
        return results
