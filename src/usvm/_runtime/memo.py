"""Results that are kept for reuse."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")
_ABSENT: Any = object()


class Memo:
    """A thread-safe cache in which each value is computed on first use, by only one thread.

    At most `most` values are kept, and the oldest is evicted first. A copy or a pickle, such as a worker
    receives, starts empty unless `travels` is true.
    """

    def __init__(self, most: int | None = None, travels: bool = False) -> None:
        self._values: dict[Any, Any] = {}
        self._most = most
        self._travels = travels
        self._lock = threading.RLock()

    def get(self, key: Any, compute: Callable[[], _T]) -> _T:
        value: _T = self._values.get(key, _ABSENT)
        if value is not _ABSENT:
            return value
        with self._lock:
            if key not in self._values:
                if len(self._values) == self._most:
                    self.forget(next(iter(self._values)))
                self._values[key] = compute()
            value = self._values[key]
            return value

    def holds(self, key: Any, value: Any) -> bool:
        return self._values.get(key, _ABSENT) is value

    def forget(self, key: Any) -> None:
        self._values.pop(key, None)

    def clear(self) -> None:
        self._values.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self._most, self._travels), {"_values": dict(self._values) if self._travels else {}}
