"""Independent tasks over shared data, on whichever joblib backend is active, and their progress."""

import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, Generic, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from usvm._runtime.progress import current_listener

_D = TypeVar("_D")
_R = TypeVar("_R")


class _Parcel:
    """Hides its contents from Dask, which would otherwise search them for tasks."""

    def __init__(self, data: Any) -> None:
        self.data = data


def _open(parcel: _Parcel) -> _Parcel:
    return parcel


def _call(function: Callable[..., _R], parcel: Any, task: _Parcel) -> _R:
    if not isinstance(parcel, _Parcel):  # a future: joblib runs here once a cluster is down to one thread
        parcel = parcel.result()
    settings, arguments = task.data
    with config_context(**settings):
        return function(parcel.data, *arguments)


class Workers(Generic[_D]):
    """Runs `function(data, *task)` for batches of tasks, under the caller's `sklearn.set_config`."""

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
        outcomes = (function(self._data, *task) for task in tasks)
        if self.count > 1:
            outcomes = self._in_workers(function, tasks)
        tell = current_listener.get() or (lambda *_: None)
        tell(stage, 0, len(tasks))
        results = []
        with closing(outcomes):  # an interrupt stops the workers at once
            for outcome in outcomes:
                results.append(outcome)
                tell(stage, len(results), len(tasks))
        return results

    def _in_workers(
        self, function: Callable[..., _R], tasks: Sequence[tuple[Any, ...]]
    ) -> Generator[_R, None, None]:
        settings = get_config()  # scikit-learn's, which belong to a thread
        calls = [delayed(_call)(function, self._parcel, _Parcel((settings, task))) for task in tasks]
        streams = get_active_backend()[0].supports_return_generator
        yield from Parallel(self._n_jobs, return_as="generator" if streams else "list", batch_size=1)(calls)
