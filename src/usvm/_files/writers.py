"""Writing rows and predictions."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._files.atomic import atomic_write
from usvm._files.cells import NUMBER
from usvm._files.errors import FileError, FilePath
from usvm._files.formats import BINARY
from usvm._files.text import COMPRESSION, extension
from usvm._types import Array, Rows


@contextmanager
def atomic_text(path: FilePath) -> Iterator[TextIO]:
    """Give an `atomic_write` for UTF-8 text, compressed if the extension says so."""
    opener = COMPRESSION.get(Path(path).suffix.lower())
    if extension(Path(path)) in BINARY:
        raise FileError(path, "cannot be written in that format. Use the extension .csv.")
    with atomic_write(path) as file, opener(file, "wb") if opener else nullcontext(file) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
        yield text
        text.detach()  # flushes, and leaves the closing to the file's owner


def write_rows(path: FilePath, X: Rows, columns: Sequence[str] = (), index_base: int = 1) -> None:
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
        with atomic_text(path) as text:
            _table(text, X.columns, kind)(map(_inert, row) for row in X.itertuples(index=False))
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
            _table(text, header, kind)(_dense(row).ravel().tolist() for row in X)
            return
        for row in sparse.csr_matrix(X):
            pairs = zip(row.indices.tolist(), row.data.tolist(), strict=True)
            # A row of zeros still gets a pair, by which the format is recognised.
            text.write(f"-2 {' '.join(f'{j + index_base}:{x!r}' for j, x in pairs) or f'{index_base}:0'}\n")


def write_table(path: FilePath, table: pd.DataFrame) -> None:
    """Write CSV, or TSV if the extension says so."""
    with atomic_text(path) as text:
        write = _table(text, table.columns, extension(Path(path)))
        write(map(_inert, row) for row in table.itertuples(index=False))


def prediction_writer(
    text: TextIO, classes: Sequence[Any], kind: str = ".csv"
) -> Callable[[Array, Array], None]:
    """Write a header, and return a function that adds a batch of predicted labels and their decision values.

    Parameters
    ----------
    text : text file
        From `atomic_text`, or standard output.
    classes : sequence
        The model's classes. More than two get a decision column each.
    kind : {".csv", ".tsv"}
    """
    names = ["decision"] if len(classes) == 2 else [f"decision {name}" for name in classes]
    write = _table(text, ["label", *names], kind)

    def add(labels: Array, decisions: Array) -> None:
        rows = zip(labels.tolist(), decisions.reshape(len(labels), len(names)).tolist(), strict=True)
        write([_inert(label), *values] for label, values in rows)

    return add


def _table(text: TextIO, header: Sequence[str], kind: str) -> Callable[[Iterable[Iterable[Any]]], None]:
    # All text is quoted, so that a spreadsheet that splits at semicolons cannot start a cell inside it.
    writer = csv.writer(
        text, delimiter="\t" if kind == ".tsv" else ",", lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC
    )
    writer.writerow(map(_inert, header))
    return writer.writerows


def _inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and re.match(r"\s*[-+=@]|[\t\r]", cell) and not re.fullmatch(NUMBER, cell)
    return f"'{cell}" if risky else cell


def _dense(X: Rows) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)
