"""The commands: flags and printing. Only the modules in `jobs` import the numerical libraries."""

import atexit
import gc
import io
import shlex
import sys
import warnings
from collections.abc import Sequence

from usvm._runtime.errors import CutTextsWarning, InputError
from usvm._runtime.signals import terminating_cleanly

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    from usvm._cli import terminal  # imported here: the `universvm` command needs neither Rich nor Typer
    from usvm._cli.app import app

    arguments = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    if argv is None:
        gc.set_threshold(100_000)  # importing the libraries makes many objects, and no garbage
        atexit.register(gc.freeze)  # collecting the libraries' objects would delay the exit by a second
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), terminating_cleanly():
            warnings.showwarning = terminal.show_warning
            warnings.simplefilter("ignore", CutTextsWarning)  # a note counts each file's cut texts instead
            command = shlex.join(["usvm", *arguments])
            return app(arguments, prog_name="usvm", standalone_mode=False, obj=command) or 0
    except KeyboardInterrupt:
        return 130
    except MemoryError as error:
        terminal.error(f"Out of memory. {str(error) or 'Use fewer rows or a smaller --cache-size.'}")
    except (InputError, OSError) as error:
        terminal.error(terminal.with_flags(error))
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export the class of its usage errors
            raise
        path = getattr(getattr(error, "ctx", None), "command_path", "usvm")
        terminal.error(f"{error.format_message().rstrip('.')}. See '{path} --help'.")
        return 2
    return 1
