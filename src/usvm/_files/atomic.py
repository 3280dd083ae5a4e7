"""Writing a file completely or not at all, and detecting later whether anyone has changed it.

Each file is *sealed*: the microseconds of its modification time are a checksum of its content. Any program
that saves the file breaks the seal. This needs no separate record, so it works for any user or container.
"""

import os
import re
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from usvm._files.errors import FileError, FilePath

_SECOND = 10**9  # in nanoseconds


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
    with writing(path):
        if _is_stream(path):
            with open(path, "wb") as stream:
                yield stream
            return
        if _is_held_open(path):  # not written directly, because an archive's writer needs to seek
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
    with writing(path):
        if names_folder(path):
            raise FileError(path, "cannot be written (it is a folder).")
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise FileError(path, "cannot be written (it is read-only).")
        if not (_is_stream(path) or _is_held_open(path)):
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()


def names_folder(path: FilePath) -> bool:
    """Whether the path is an existing folder, or ends in a slash and so names a folder to be created."""
    return os.path.isdir(path) or str(path).endswith(("/", os.sep))


def would_lose_work(path: FilePath) -> bool:
    """Whether `atomic_write` would replace content that it did not write, or that was changed since."""
    if not os.path.isfile(path) or _is_held_open(path):
        return False
    with writing(path):
        status = os.stat(path)
        return status.st_size > 0 and status.st_mtime_ns % _SECOND != _checksum(path)


def make_folder(path: FilePath) -> None:
    """Create the folder and its parents, unless they exist."""
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot be created as a folder ({error.strerror}).") from error


@contextmanager
def writing(path: FilePath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader closed the pipe, which is not a problem with the file
    except OSError as error:
        raise FileError(path, f"cannot be written ({error.strerror or error}).") from error


def _is_stream(path: FilePath) -> bool:
    """Whether the path is a device or a pipe, which must not be replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def _is_held_open(path: FilePath) -> bool:
    """Whether the path names a file that the shell opened, as with ``>> log``. It must be appended to."""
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
        _seal(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _seal(path: Path) -> None:
    """Store the checksum in the file's modification time, by moving that time back by less than a second."""
    with suppress(OSError):  # some shared drives do not allow setting the time
        status = path.stat()
        sealed = status.st_mtime_ns - (status.st_mtime_ns - _checksum(path)) % _SECOND
        os.utime(path, ns=(status.st_atime_ns, sealed))


def _checksum(path: FilePath) -> int:
    """Return a file's checksum as a fraction of a second, in ns. It is never 0, as coarse clocks give 0."""
    checksum = 0
    with open(path, "rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return (1 + checksum % 999_999) * 1000
