"""A request to terminate ends a command as Ctrl-C does: workers stop and temporary files are removed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def _exit(number: int, _: object) -> None:
    raise SystemExit(128 + number)  # the status that a shell reports for this signal


@contextmanager
def terminating_cleanly() -> Iterator[None]:
    """Unwind the stack on SIGTERM and SIGHUP, unless they are handled or, as under nohup, ignored."""
    in_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDINGS if in_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _exit)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
