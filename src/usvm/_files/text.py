"""Lines of text from a file that may be compressed."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from usvm._files import limits
from usvm._files.errors import FileError, reading

COMPRESSION: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def extension(path: Path) -> str:
    """Return the extension that names the format: ``.csv`` for ``DATA.CSV.gz``."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSION else path).suffix.lower()


def read_lines(path: Path, *, whole: bool) -> Iterator[str]:
    """Yield the file's lines. The size limit applies if the caller means to keep the `whole` file."""
    opener = COMPRESSION.get(path.suffix.lower(), open)
    with reading(path, "text"):
        # A first pass, in constant memory, applies the limits and finds a piece that shows the encoding.
        sample, size = b"", 0
        with opener(path, "rb") as file:
            while piece := file.read(2**20) + file.readline(2**20):
                size += len(piece)
                if whole:
                    limits.check_size(path, max(size, path.stat().st_size))
                if b"\n" not in piece and b"\r" not in piece and not piece.strip(b"\0"):
                    raise FileError(path, "holds zero bytes where text should be.")
                if sample.isascii():  # an even length keeps two-byte characters whole
                    sample = piece.removesuffix(b"\n") if len(piece) % 2 else piece
        match = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
        if match is None or "\0" in str(match):
            raise FileError(path, "is not text in UTF-8, UTF-16 or Windows-1252. Is its extension right?")
        with opener(path, "rt", encoding=match.encoding) as file:
            for number, line in enumerate(iter(partial(file.readline, limits.MAX_LINE + 1), ""), 1):
                if len(line) > limits.MAX_LINE:
                    raise FileError(
                        path, f"is over the limit of {limits.MAX_LINE:,} characters.", f"line {number}"
                    )
                yield line.removeprefix("\ufeff")
