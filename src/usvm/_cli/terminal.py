"""What the user sees. Results go to standard output; notes, progress and errors go to standard error."""

import itertools
import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeElapsedColumn

from usvm._files.errors import FileError
from usvm._runtime.errors import Advice
from usvm._runtime.progress import listening

# Labels and file names are the user's text, never markup.
_out = Console(markup=False, emoji=False, highlight=False)
_err = Console(markup=False, emoji=False, highlight=False, stderr=True)
_PAUSES = 10.0, 10.0, 10.0, 30.0  # seconds before each line of progress in a log; the last repeats


def say(*lines: str) -> None:
    for line in lines:
        _out.print(_printable(line), soft_wrap=True)


def say_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, indent=2), flush=True)


def note(*sentences: str) -> None:
    for sentence in sentences:
        _err.print(_printable(sentence), style="dim", soft_wrap=True)


def error(text: str) -> None:
    _err.print(f"Error: {_printable(text)}", style="red", soft_wrap=True)


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _err.print(f"Warning: {_printable(with_flags(message))}", style="yellow", soft_wrap=True)


def with_flags(problem: Exception | str) -> str:
    """Return a message's first line, or all of a `FileError`, with parameter names spelled as flags."""
    text = problem.spelled(_flag) if isinstance(problem, Advice) else str(problem)
    return text if isinstance(problem, FileError) else text.strip().partition("\n")[0]


def _flag(parameter: str) -> str:
    return {"C": "-C", "n_jobs": "--jobs"}.get(parameter, "--" + parameter.lower().replace("_", "-"))


def progress(title: str) -> AbstractContextManager[None]:
    """Show the progress of a job and its stages: as bars on a terminal, and as occasional lines in a log."""
    return _bars(title) if _err.is_terminal else _lines(title)


@contextmanager
def _lines(title: str) -> Iterator[None]:
    start, finished = time.monotonic(), threading.Event()
    running: dict[str, str] = {}

    def advance(stage: str, done: int, total: int) -> None:
        running[stage] = f"{stage}: {done:,} of {total:,} steps done." if done < total > 1 else ""

    def report() -> None:
        for pause in itertools.chain(_PAUSES, itertools.repeat(_PAUSES[-1])):
            if finished.wait(pause):
                return
            stages = filter(None, list(running.values()))
            line = " ".join([f"{title}: {time.monotonic() - start:.0f} s so far.", *stages])
            # Not through Rich: if this pipe is closed, Rich silences standard output too.
            with suppress(OSError, AttributeError):
                sys.stderr.write(f"{line}\n")

    threading.Thread(target=report, daemon=True).start()
    try:
        with listening(advance):
            yield
    finally:
        finished.set()


@contextmanager
def _bars(title: str) -> Iterator[None]:
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=_err, transient=True, redirect_stdout=False) as bars:
        bars.add_task(title, total=None)
        stages: dict[str, TaskID] = {}

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(f"  {stage}", visible=False)
            if not done:
                bars.reset(stages[stage])
            bars.update(stages[stage], completed=done, total=total, visible=done < total > 1)

        with listening(advance):
            yield


def _printable(text: str) -> str:
    """Keep line breaks and escape sequences in the user's text from acting on the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
