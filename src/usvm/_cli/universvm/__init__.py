"""The ``universvm`` command: the flags, files and output of UniverSVM 1.22, on this package's solver."""

import sys
import warnings
from collections.abc import Sequence

from usvm._cli.universvm.options import parse, usage
from usvm._runtime.errors import InputError
from usvm._runtime.signals import terminating_cleanly


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command. The status is 0, or 1 after an error, or 2 if a fit did not converge."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments or arguments[0] in ("-h", "-help", "--help"):
        print(usage())
        return 0 if arguments else 1
    with warnings.catch_warnings(), terminating_cleanly():
        warnings.showwarning = lambda message, *_: _tell(message)
        warnings.simplefilter("default", UserWarning)
        try:
            options = parse(arguments)
            from usvm._cli.universvm.run import run  # imported here so that a mistyped flag fails quickly

            return 0 if run(options) else 2
        except (InputError, OSError, MemoryError) as error:
            _tell(str(error) or "Out of memory.")
            return 1
        except KeyboardInterrupt:
            _tell("Interrupted.")
            return 130


def _tell(message: object) -> None:
    print("universvm:", str(message).partition("\n")[0], file=sys.stderr)
