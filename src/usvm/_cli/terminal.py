"""What the user sees. Results go to standard output; notes, progress and errors go to standard error."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeElapsedColumn

from usvm._errors import Advice
from usvm._files.errors import FileError
from usvm._runtime.progress import listening

# Labels and file names are the user's text, never markup.
_out = Console(markup=False, emoji=False, highlight=False)
_err = Console(markup=False, emoji=False, highlight=False, stderr=True)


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
    """The first line of a message, with the parameters that it speaks of named as the command's flags."""
    text = problem.spelled(_flag) if isinstance(problem, Advice) else str(problem)
    return text if isinstance(problem, FileError) else text.strip().partition("\n")[0]


def _flag(parameter: str) -> str:
    return {"C": "-C", "n_jobs": "--jobs"}.get(parameter, "--" + parameter.lower().replace("_", "-"))


@contextmanager
def progress(title: str) -> Iterator[None]:
    """On a terminal, show a bar for the job and for each stage of it."""
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    hidden = not _err.is_terminal
    with Progress(*columns, console=_err, transient=True, redirect_stdout=False, disable=hidden) as bars:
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
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)
