"""Who is told of the progress of slow work, such as a search's tasks and encoding."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

_T = TypeVar("_T")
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


def batches(items: Sequence[_T], size: int, stage: str) -> Iterator[Sequence[_T]]:
    """Yield the items a few at a time, and tell the listener or else a terminal."""
    parts = [items[start : start + size] for start in range(0, len(items), size)]
    advance = current_listener.get()
    if advance is not None and parts:
        for done, part in enumerate(parts):
            advance(stage, done, len(parts))
            yield part
        advance(stage, len(parts), len(parts))
    elif len(parts) > 1 and sys.stderr is not None and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(parts, stage, console=Console(stderr=True), transient=True)
    else:
        yield from parts
