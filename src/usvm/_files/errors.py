"""The one error that reading or writing a file raises, and the wording of notes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from typing import TypeAlias

from usvm._errors import InputError

FilePath: TypeAlias = str | PathLike[str]


class FileError(InputError):
    """A problem with a file, told in a line or two that the user can act on.

    Parameters
    ----------
    path : path-like
    problem : str
    place : str, optional
        Where in the file, such as ``"line 3"``.
    """

    def __init__(self, path: FilePath, problem: str, place: str | None = None) -> None:
        super().__init__(f"{path}, {place}: {problem}" if place else f"{path}: {problem}")
        self._given = path, problem, place

    def __reduce__(self) -> tuple[type, tuple[FilePath, str, str | None]]:
        return type(self), self._given


@contextmanager
def reading(path: FilePath, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file, which can be nearly anything, into a FileError."""
    try:
        yield
    except FileError:
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].partition(". ")[0]
        raise FileError(
            path, f"cannot be read as {kind} ({reason[:120] or type(error).__name__})."
        ) from error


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
    """Drop repeated notes, and of those that differ only in names and numbers, all but the first few."""
    kinds: dict[str, list[str]] = {}
    for note in dict.fromkeys(notes):
        file, _, sentence = note.partition(": ")
        kinds.setdefault(file + re.sub(r"'.*'( and \d+ more)?|[\d.,-]+|s\b", "", sentence), []).append(note)
    for same in kinds.values():
        if len(same) > 4:
            same[2:] = [f"{same[2]} The like holds for {len(same) - 3:,} more."]
    return [note for same in kinds.values() for note in same]
