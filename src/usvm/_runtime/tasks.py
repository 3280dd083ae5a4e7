"""Running independent tasks on shared data with the active joblib backend, and reporting progress."""

import os
import platform
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from functools import cache
from typing import Any, Generic, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from usvm._runtime.progress import current_listener

_D = TypeVar("_D")
_R = TypeVar("_R")

_VARIABLES = "USVM_CACHE", "USVM_DATA", "XDG_CACHE_HOME"  # environment variables that locate our files


class _Caller:
    """The caller's state that a task needs. A worker may have started long before that state was set."""

    def __init__(self) -> None:
        self.config = get_config()  # scikit-learn's, which belongs to a thread
        self._machine = platform.node()
        self._process = os.getpid()
        self._folder = _working_folder()
        self._variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}

    def follow(self) -> None:
        """Give a worker process the caller's working folder and, on the same machine, its `_VARIABLES`."""
        if platform.node() == self._machine:
            if os.getpid() == self._process:
                return
            for name in set(_VARIABLES) - self._variables.keys():
                os.environ.pop(name, None)
            os.environ.update(self._variables)
        own_folder = _first_folder()
        with suppress(OSError):  # a worker on another machine may lack the folder, and then uses its own
            os.chdir(self._folder if os.path.isdir(self._folder) else own_folder)


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # it was deleted
        return ""


_first_folder = cache(_working_folder)


class _Parcel:
    """Hides its contents from Dask, which would otherwise search them for tasks."""

    def __init__(self, data: Any) -> None:
        self.data = data


def _open(parcel: _Parcel) -> _Parcel:
    return parcel


def _call(function: Callable[..., _R], parcel: Any, task: _Parcel) -> _R:
    # The parcel can still be a future: joblib runs the task locally once a cluster has only one thread.
    if not isinstance(parcel, _Parcel):
        parcel = parcel.result()
    caller, arguments = task.data
    caller.follow()
    with config_context(**caller.config):
        return function(parcel.data, *arguments)


class Workers(Generic[_D]):
    """Runs `function(data, *task)` for batches of tasks, in the caller's folder and settings."""

    def __init__(self, data: _D, n_jobs: int | None) -> None:
        self._n_jobs = n_jobs
        self._data = data
        self.count: int = 1 if n_jobs == 1 else effective_n_jobs(n_jobs)
        self._parcel: Any = _Parcel(data)
        client = getattr(get_active_backend()[0], "client", None)
        if client is not None and self.count > 1:
            # Submitted as a task's result, the data is sent once and stays on the Dask workers. Unlike
            # scattered data, it can be recomputed if the workers that hold it die.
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
        caller = _Caller()
        calls = [delayed(_call)(function, self._parcel, _Parcel((caller, task))) for task in tasks]
        streams = get_active_backend()[0].supports_return_generator
        yield from Parallel(self._n_jobs, return_as="generator" if streams else "list", batch_size=1)(calls)
