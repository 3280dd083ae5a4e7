"""Progress of slow encoding: in the command's display if there is one, and otherwise on a terminal."""

import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

from usvm._progress import current_listener

T = TypeVar("T")


def batches(items: Sequence[T], size: int, stage: str) -> Iterator[Sequence[T]]:
    """Yield the items a few at a time."""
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
