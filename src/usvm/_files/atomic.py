"""Writing a file completely or not at all."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from usvm._files.errors import FileError, FilePath


@contextmanager
def atomic_write(path: FilePath) -> Iterator[IO[bytes]]:
    """Give a binary file whose content replaces `path` when the block ends without an error.

    The content gathers in a file with no name, so even a kill during a long job leaves nothing behind.
    A replaced file keeps its permissions, and a symbolic link is written through.

    Raises
    ------
    FileError
        If the file cannot be written. For a missing or read-only folder, that is before the block runs.
    """
    check_writable(path)
    with _writing(path):
        if _is_stream(path):
            with open(path, "wb") as stream:
                yield stream
            return
        if _is_held_open(path):  # not written directly, as an archive's writer seeks
            with tempfile.TemporaryFile() as content, open(path, "ab") as file:
                yield content
                content.seek(0)
                shutil.copyfileobj(content, file)
            return
        target = Path(os.path.realpath(path))
        with tempfile.TemporaryFile(dir=target.parent) as content:
            yield content
            content.seek(0)
            _replace(target, content)


def check_writable(path: FilePath) -> None:
    """Raise now the FileError that `atomic_write` would raise after a long job."""
    with _writing(path):
        if Path(path).is_dir():
            raise FileError(path, "cannot be written (it is a folder).")
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise FileError(path, "cannot be written (it is read-only).")
        if not (_is_stream(path) or _is_held_open(path)):
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()


def make_folder(path: FilePath) -> None:
    """Unless it is there."""
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot be a folder ({error.strerror}).") from error


@contextmanager
def _writing(path: FilePath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has left, which is no fault of the file
    except OSError as error:
        raise FileError(path, f"cannot be written ({error.strerror or error}).") from error


def _is_stream(path: FilePath) -> bool:
    """A device or a pipe, which must not be replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def _is_held_open(path: FilePath) -> bool:
    """A name for a file that the shell has opened, as with ``>> log``, which must be added to."""
    return re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+", os.path.abspath(path)) is not None


def _replace(target: Path, content: IO[bytes]) -> None:
    draft = target.with_name(f".usvm-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
