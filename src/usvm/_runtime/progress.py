"""Progress reporting for slow work, such as encoding and a search's tasks."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

_T = TypeVar("_T")
Listener: TypeAlias = Callable[[str, int, int], None]  # takes a stage's name, steps done and total steps

current_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Report the progress of work that this thread starts to `listener`, before and after each step."""
    token = current_listener.set(listener)
    try:
        yield
    finally:
        current_listener.reset(token)


def batches(items: Sequence[_T], size: int, stage: str) -> Iterator[Sequence[_T]]:
    """Yield the items in batches, and report progress to the listener or, without one, to a terminal."""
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
