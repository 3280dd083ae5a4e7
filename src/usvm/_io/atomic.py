"""Writing a file completely or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from usvm._io.errors import FileError, FilePath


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
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe must not be replaced
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        if target.exists() and not os.access(target, os.W_OK):
            raise FileError(path, "cannot be written (it is read-only).")
        with tempfile.TemporaryFile(dir=target.parent) as content:
            yield content
            content.seek(0)
            _replace(target, content)
    except OSError as error:
        raise FileError(path, f"cannot be written ({error.strerror or error}).") from error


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
