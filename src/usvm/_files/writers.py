"""Writing rows and predictions."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from numbers import Number
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from usvm._files.atomic import atomic_write
from usvm._files.errors import FileError, FilePath
from usvm._files.formats import BINARY
from usvm._files.libsvm import pairs_of
from usvm._files.spelling import is_number
from usvm._files.text import COMPRESSION, extension
from usvm._runtime.types import Array, RawRows

_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")


def is_page(path: FilePath | None) -> bool:
    return path is not None and Path(path).suffix.lower() in (".html", ".htm")


def check_text(path: FilePath | None) -> None:
    if path is not None and extension(Path(path)) in BINARY:
        raise FileError(path, "must be a text file. Use the extension .csv or .tsv.")


@contextmanager
def atomic_text(path: FilePath) -> Iterator[TextIO]:
    """Like `atomic_write`, but for UTF-8 text, which is compressed if the extension says so."""
    opener = COMPRESSION.get(Path(path).suffix.lower())
    check_text(path)
    with atomic_write(path) as file, opener(file, "wb") if opener else nullcontext(file) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8", errors="backslashreplace", newline="")
        yield text
        text.detach()  # flushes, and leaves the closing to the file's owner


def write_rows(path: FilePath, X: RawRows, columns: Sequence[str] = (), index_base: int = 1) -> None:
    """Write Universum rows so that they read back exactly.

    Parameters
    ----------
    path : path-like
        Its extension chooses CSV, TSV, npy or npz; any other gives LIBSVM text with the label -2.
    X : ndarray, sparse matrix or DataFrame
        A data frame may hold text, and goes to CSV or TSV only.
    columns : sequence of str, optional
        The header of a table.
    index_base : {0, 1}
        The LIBSVM index of the first column.
    """
    kind = extension(Path(path))
    if isinstance(X, pd.DataFrame):
        if kind not in (".csv", ".tsv"):
            raise FileError(path, "cannot hold the columns of text. Use the extension .csv or .tsv.")
        write_table(path, X)
        return
    X = sparse.csr_matrix(X).sorted_indices() if sparse.issparse(X) else np.asarray(X)
    if Path(path).suffix.lower() in (".npy", ".npz"):
        with atomic_write(path) as file:
            if kind == ".npy":
                np.save(file, _dense(X))
            elif sparse.issparse(X):
                sparse.save_npz(file, X)
            else:
                np.savez_compressed(file, X=X)
        return
    with atomic_text(path) as text:
        if kind in (".csv", ".tsv"):
            header = columns or [f"x{j + 1}" for j in range(X.shape[1])]
            writer, step = TableWriter(text, kind), max(1, 2**20 // X.shape[1])
            for start in range(0, X.shape[0], step):
                writer.write(list(zip(header, _dense(X[start : start + step]).T, strict=True)))
            return
        for row in sparse.csr_matrix(X):
            text.write(f"-2 {pairs_of(row, index_base)}\n")


def write_table(path: FilePath, table: pd.DataFrame) -> None:
    """Write CSV, or TSV if the extension says so."""
    with atomic_text(path) as text:
        TableWriter(text, extension(Path(path))).write(columns_of(table))


def write_sheet(path: FilePath, table: pd.DataFrame) -> None:
    """Write a table for a person. Non-ASCII text gets a byte-order mark, which Excel needs to read UTF-8."""
    content = io.StringIO()
    TableWriter(content, extension(Path(path))).write(columns_of(table))
    with atomic_text(path) as text:
        if not content.getvalue().isascii():
            text.write("\N{BYTE ORDER MARK}")
        text.write(content.getvalue())


def row_cells(table: pd.DataFrame) -> list[list[str]]:
    """Return the header and the rows as CSV cells, including any quotation marks."""
    rows = zip(*(_cells(column) for _, column in columns_of(table)), strict=True)
    return [[_written(str(name)) for name in table], *map(list, rows)]


def columns_of(table: pd.DataFrame) -> list[tuple[str, Array]]:
    return [(str(name), column.to_numpy()) for name, column in table.items()]


class TableWriter:
    """Writes columns as CSV, or as TSV if that is the `kind`, a batch of rows at a time."""

    def __init__(self, text: TextIO, kind: str = ".csv") -> None:
        self._text, self._delimiter = text, "\t" if kind == ".tsv" else ","
        self._started = False

    def write(self, columns: Sequence[tuple[str, Array]]) -> None:
        """Add rows. The names of the first batch are the header."""
        rows = list(zip(*(_cells(column) for _, column in columns), strict=True))
        header = [] if self._started else [[_written(name) for name, _ in columns]]
        self._text.writelines(self._delimiter.join(row) + "\n" for row in (*header, *rows))
        self._started = True


def _cells(column: Array) -> Iterable[str]:
    write = lru_cache(maxsize=None, typed=True)(_written)
    if column.dtype.kind != "f":
        return map(write, column.tolist())
    # Arrow is far quicker than `str`, but would drop the ".0" of a label.
    cells: Array = pa.array(column.astype(float)).cast(pa.string()).to_numpy(zero_copy_only=False)
    is_whole = column == column.round()
    cells[is_whole] = list(map(write, column[is_whole].tolist()))
    return cells


def _written(cell: Any) -> str:
    """Format a cell. All text is quoted, so that a spreadsheet that splits at semicolons cannot split it."""
    if isinstance(cell, Number):
        return str(cell)
    return '"' + _inert("" if cell is None else str(cell)).replace('"', '""') + '"'


def _inert(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not is_number(cell) else cell


def without_apostrophe(cell: str) -> str:
    """Remove the apostrophe that `_inert` puts before a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _dense(X: RawRows) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)
