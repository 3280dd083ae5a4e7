"""How large a data file may be."""

import zipfile
from pathlib import Path

from usvm._files.errors import FileError

MAX_BYTES = 2 * 2**30  # of a file that is read whole, both on disk and unpacked
MAX_LINE = 64 * 2**20
MAX_INDEX = 100_000_000


def check_size(path: Path, size: int) -> None:
    """Refuse a file that holds, or unpacks to, too many bytes."""
    if size > MAX_BYTES:
        raise FileError(path, f"holds more than the limit of {MAX_BYTES / 2**30:g} GiB. Use a sample of it.")


def check_archive(path: Path) -> None:
    """Refuse a zip archive (npz, xlsx) whose listed sizes are too large, before anything is unpacked."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
