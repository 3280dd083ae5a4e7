"""Who is told of the progress of slow work, such as a search's tasks and encoding."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Listener: TypeAlias = Callable[[str, int, int], None]  # a stage's name, its finished steps and all its steps

current_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Tell `listener` of the work that this thread starts, before the first step and after each."""
    token = current_listener.set(listener)
    try:
        yield
    finally:
        current_listener.reset(token)
