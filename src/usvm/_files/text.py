"""Text from a file that may be compressed."""

import bz2
import codecs
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import chardetng_py

from usvm._files import limits
from usvm._files.errors import FileError, reading
from usvm._runtime.errors import InputError, quoted

COMPRESSION: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PIECE_CHARACTERS = 2**23
PIECE_LINES = 1000  # a minimum, since each piece of a wide table has an overhead for every column
# Decoding turns each invalid byte into one of these surrogates, so that the error can give its line.
_UNREAD = re.compile("[\udc00-\udcff]")
# A line with non-ASCII characters and no invalid byte. A whole line is needed, because a few bytes of any
# encoding may happen to be valid UTF-8.
_READ_LINE = re.compile("(?m)^[\0-\t\v-\x7f]*+[^\0-\x7f\udc00-\udcff][^\n\udc00-\udcff]*+$")
_SAMPLE_BYTES = 2**17
_NAME_IT = "Name its encoding with --encoding, such as cp1252 or shift_jis, or save it as UTF-8."


def extension(path: Path) -> str:
    """Return the extension that names the format: ``.csv`` for ``DATA.CSV.gz``."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSION else path).suffix.lower()


def read_pieces(path: Path, *, whole: bool, encoding: str | None = None) -> Iterator[str]:
    """Yield a few megabytes of lines at a time. The size limit applies if the `whole` file is to be kept.

    With no encoding and no byte-order mark, the text must be all UTF-8, or all in one detected encoding.
    """
    decoded = partial(_decoded, path, whole, _checked(encoding))

    def error(problem: str, number: int, before: str) -> FileError:
        """Make an error located after `before` in piece `number`. Counting lines only now saves time."""
        line = 1 + sum(text.count("\n") for text in chain(islice(decoded(), number), [before]))
        return FileError(path, problem, f"line {line}")

    has_utf8 = False
    first_other = None
    guessed = None
    for number, piece in enumerate(decoded()):
        if "\0" in piece:
            raise FileError(
                path, f"contains NUL bytes, so it does not look like text. Is its extension right? {_NAME_IT}"
            )
        if encoding is None and not piece.isascii():
            found = _UNREAD.search(piece)
            has_utf8 = has_utf8 or not found or bool(_READ_LINE.search(piece))
            if found:
                first_other = first_other or (number, piece[: found.start()])
                content = piece.encode(errors="surrogateescape")
                guessed = guessed or _likeliest_encoding(content, found.start())
                piece = content.decode(guessed, errors="surrogateescape")
            if has_utf8 and first_other:
                problem = (
                    "is not UTF-8, though other text in the file is. Correct this line, or if the whole "
                    "file has another encoding, name that with --encoding."
                )
                raise error(problem, *first_other)
        if not piece.isascii() and (found := _UNREAD.search(piece)):
            problem = f"is not text in {encoding or guessed}. {_NAME_IT}"
            raise error(problem, number, piece[: found.start()])
        if len(piece) - piece.rfind("\n", 0, -1) > limits.MAX_LINE + 2:
            raise error(f"is over the limit of {limits.MAX_LINE:,} characters.", number, piece[:-1])
        yield piece


def _likeliest_encoding(content: bytes, start: int) -> str:
    """Use Firefox's detector. With a Western domain as a hint, it prefers Windows-1252 when in doubt."""
    end = content.find(b"\n", start + _SAMPLE_BYTES) + 1 or None
    sample = content[content.rfind(b"\n", 0, start) + 1 : end]
    is_one_sign = len(set(sample) - set(range(128))) <= 2  # such as µg, whose bytes are also Big5
    return "cp1252" if is_one_sign else str(chardetng_py.detect(sample, tld=b"de"))


def shows_utf8(path: Path) -> bool:
    """Whether the file starts with valid non-ASCII UTF-8, which text in other encodings almost never does."""
    try:
        return not next(read_pieces(path, whole=False, encoding="utf-8"), "").isascii()
    except FileError:
        return False


def read_lines(path: Path, *, whole: bool, encoding: str | None = None) -> Iterator[str]:
    for piece in read_pieces(path, whole=whole, encoding=encoding):
        yield from io.StringIO(piece)


def _checked(encoding: str | None) -> str:
    try:
        b"-".decode(encoding or "utf-8", "ignore")
    except LookupError:
        raise InputError(
            f"--encoding {quoted(encoding)} is not a text encoding. Examples are cp1252 and shift_jis."
        ) from None
    return encoding or "utf-8"


def _decoded(path: Path, whole: bool, encoding: str) -> Iterator[str]:
    with reading(path, "text"), COMPRESSION.get(path.suffix.lower(), open)(path, "rb") as file:
        start = file.readline(limits.MAX_LINE)
        size = min(max(PIECE_CHARACTERS, PIECE_LINES * len(start)), limits.MAX_LINE)
        if whole and len(start) < limits.MAX_LINE:
            file.seek(limits.MAX_BYTES)
            limits.check_size(path, file.tell() + 1 if file.read(1) else 0)
        file.seek(0)
        marks = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32"}
        marks |= dict.fromkeys([codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE], "utf-16")
        encoding = next((name for mark, name in marks.items() if start.startswith(mark)), encoding)
        text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
        while piece := text.read(size) + text.readline(limits.MAX_LINE + 2):
            yield piece
