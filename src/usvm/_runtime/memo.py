"""Results that are kept for reuse."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")


class Memo:
    """Values that are computed on first use, by one thread. A copy or a pickle starts empty."""

    def __init__(self) -> None:
        self._values: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def get(self, key: Any, compute: Callable[[], _T]) -> _T:
        if key not in self._values:
            with self._lock:
                if key not in self._values:
                    self._values[key] = compute()
        value: _T = self._values[key]
        return value

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Memo, ()

    def forget(self, key: Any) -> None:
        self._values.pop(key, None)
