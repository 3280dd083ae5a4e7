"""Errors and warnings that are caused by the user's input, and helpers for wording their messages.

Any other exception is a bug.
"""

import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile

_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""  # a string, as `repr` writes it


class Advice(Exception):
    """A message that lists the Python parameters it mentions, so that a command can show flags instead."""

    def __init__(self, message: str, *parameters: str) -> None:
        super().__init__(message, *parameters)

    def __str__(self) -> str:
        return str(self.args[0])

    def spelled(self, spell: Callable[[str], str]) -> str:
        """Return the message with each parameter's first unquoted mention replaced by `spell(parameter)`."""
        message = str(self)
        for parameter in self.args[1:]:
            for match in re.finditer(rf"{_QUOTED}|\b{parameter}\b", message):
                if match[0] == parameter:
                    message = message[: match.start()] + spell(parameter) + message[match.end() :]
                    break
        return message


class InputError(Advice, ValueError):
    """A mistake in the data or the settings, which the user can put right."""


class CutTextsWarning(UserWarning):
    """The encoder reads only the start of some texts, or does not know their characters."""


class NoEncoderWarning(UserWarning):
    """The default pretrained text encoder could not be downloaded, so only TF-IDF features are used.

    Examples
    --------
    To raise an error instead of continuing with TF-IDF:

    >>> import warnings
    >>> from usvm.encoders import NoEncoderWarning
    >>> warnings.simplefilter("error", NoEncoderWarning)
    """


@contextmanager
def checking_input() -> Iterator[None]:
    """Turn a `ValueError` from a library's validation of the user's data into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error


def warn(warning: Warning) -> None:
    """Issue a warning that points at the user's calling line, however deep in the package it arose."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    own = takewhile(lambda name: name.startswith("usvm."), modules)
    warnings.warn(warning, stacklevel=len(list(own)) + 1)


def quoted(value: object) -> str:
    """Quote something found in a file: short, on one line, and with no control characters."""
    text = str(value)
    return repr(text if len(text) <= 50 else text[:47] + "...")


def listed(values: Iterable[object]) -> str:
    """Quote the first few values."""
    items = list(values)
    return ", ".join(map(quoted, items[:8])) + (f" and {len(items) - 8} more" if len(items) > 8 else "")


def counted(count: int, noun: str) -> str:
    """Say "1 row" or "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def abridged(notes: Iterable[str]) -> list[str]:
    """Drop duplicate notes. Of five or more that differ only in names and numbers, keep the first three."""
    kinds: dict[str, list[str]] = {}
    for note in dict.fromkeys(notes):
        file, _, sentence = note.partition(": ")
        kinds.setdefault(file + re.sub(r"'.*'( and \d+ more)?|[\d.,-]+|s\b", "", sentence), []).append(note)
    for same in kinds.values():
        if len(same) > 4:
            same[2:] = [f"{same[2]} There are {len(same) - 3:,} more such notes."]
    return [note for same in kinds.values() for note in same]


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"
