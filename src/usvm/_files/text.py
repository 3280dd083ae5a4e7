"""Text from a file that may be compressed."""

import bz2
import codecs
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from usvm._files import limits
from usvm._files.errors import FileError, reading

COMPRESSION: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ENCODINGS = "utf-8", "cp1252", "latin-1"  # any bytes pass for the last, so no installed guesser is asked
PIECE_BYTES = 2**22
PIECE_LINES = 1000  # at least, since each piece of a wide table has a cost for every column


def extension(path: Path) -> str:
    """Return the extension that names the format: ``.csv`` for ``DATA.CSV.gz``."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSION else path).suffix.lower()


def read_pieces(path: Path, *, whole: bool) -> Iterator[str]:
    """Yield a few megabytes of lines at a time. The size limit applies if the `whole` file is to be kept."""
    with reading(path, "text"), COMPRESSION.get(path.suffix.lower(), open)(path, "rb") as file:
        start = file.readline(limits.MAX_LINE)
        size = min(max(PIECE_BYTES, PIECE_LINES * len(start)), limits.MAX_LINE)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # has no byte to cut at
            whole, size = True, -1
        if whole and len(start) < limits.MAX_LINE:
            file.seek(limits.MAX_BYTES)
            limits.check_size(path, file.tell() + 1 if file.read(1) else 0)
        file.seek(0)
        while piece := file.read(size) + file.readline(limits.MAX_LINE + 2):
            if len(piece) - piece.rfind(b"\n", 0, -1) > limits.MAX_LINE + 2:
                file.seek(0)
                lines = enumerate(iter(lambda: file.readline(limits.MAX_LINE + 1), b""), 1)
                line = next(number for number, text in lines if len(text) > limits.MAX_LINE)
                raise FileError(path, f"is over the limit of {limits.MAX_LINE:,} bytes.", f"line {line}")
            decoded = UnicodeDammit(piece, user_encodings=ENCODINGS)
            text = decoded.unicode_markup or ""
            if decoded.original_encoding == "latin-1":
                raise FileError(path, "is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
            if "\0" in text:
                raise FileError(path, "holds zero bytes where text should be. Is its extension right?")
            yield io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def read_lines(path: Path, *, whole: bool) -> Iterator[str]:
    """Yield the file's lines."""
    for piece in read_pieces(path, whole=whole):
        yield from io.StringIO(piece)
