"""Check a command's output paths, and open its output table."""

import io
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path

from usvm._files.atomic import check_writable, make_folder, would_lose_work
from usvm._files.errors import FileError
from usvm._files.formats import locate
from usvm._files.text import extension
from usvm._files.writers import TableWriter, atomic_text

_RESULTS = (".usvm", ".html", ".svg", ".pdf")  # not .png, which may be a labelled image


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace someone's data."""
    paths = [path for path in outputs if path is not None]
    read = [locate(path)[0] for path in inputs if path]
    for path in paths:
        if os.path.isfile(path) and any(source.exists() and source.samefile(path) for source in read):
            raise FileError(path, "this file is one of the inputs. Write to another file.")
        check_writable(path)
        if would_lose_work(path) and not _is_result(path):
            raise FileError(
                path,
                "already exists, and either usvm did not write it or it has changed since. Overwriting it "
                "could lose labels or other work. Write to another file, or delete this one first.",
            )
    for first, second in combinations(paths, 2):
        if os.path.realpath(first) == os.path.realpath(second):
            raise FileError(first, "is given for two outputs. Use a different file for each.")


def _is_result(path: str) -> bool:
    """Whether the file is a model, a report or a figure, and so holds no hand-typed labels."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "model.json" in archive.namelist()
    return Path(path).suffix.lower() in _RESULTS


def files_in(folder: str, names: Sequence[str]) -> list[str]:
    """Create the folder if necessary, and return the paths of the named files in it."""
    make_folder(folder)
    return [str(Path(folder, name)) for name in names]


@contextmanager
def table_writer(path: str | None) -> Iterator[TableWriter]:
    """Yield a writer to the file at `path`, or to standard output if `path` is None."""
    if path is not None:
        with atomic_text(path) as text:
            yield TableWriter(text, extension(Path(path)))
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    yield TableWriter(sys.stdout)
    sys.stdout.flush()
