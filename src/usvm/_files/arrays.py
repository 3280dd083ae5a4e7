"""Matrices in NumPy's and MATLAB's files."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from usvm._files import limits
from usvm._files.errors import FileError, reading
from usvm._files.table import LABELS, Table, strings
from usvm._runtime.errors import listed, quoted


def read_matrix(path: Path, part: str | None, examples_in: str | None, width: int | None) -> Table:
    """Read X and y, never unpickling.

    The orientation of MATLAB's X comes from `examples_in`, or else from the length of y, or else from the
    `width` of the other files.
    """
    matlab = path.suffix.lower() == ".mat"
    with (
        reading(path, "a MATLAB file" if matlab else "a NumPy file of numbers or text"),
        path.open("rb") as file,
    ):
        X, y = _choose(path, _matlab_pairs(path, file) if matlab else _numpy_pairs(path, file), part)
        if X.ndim != 2 or X.dtype.kind not in "biuf" or 0 in X.shape:
            raise FileError(path, f"X must be a matrix of real numbers, not {X.dtype} of shape {X.shape}.")
        if sparse.issparse(y):
            limits.check_size(path, 8 * y.shape[0] * y.shape[1])
            y = y.toarray()
        y = y if y is not None and y.size else None
        turned = examples_in == "columns"
        if matlab and examples_in is None:
            if X.shape[0] == X.shape[1] > 1:
                problem = "X is square, so its examples may be rows or columns. Say which with --examples-in."
                raise FileError(path, problem)
            turned = X.shape[0] == width if y is None else X.shape[1] == y.size != X.shape[0]
        table = _table(path, X.T if turned else X, y)
    if turned:
        table.note("each column of X is an example.")
    return table


def _numpy_pairs(path: Path, file: Any) -> dict[str, tuple[Any, Any]]:
    limits.check_archive(path)
    content = np.load(file, allow_pickle=False)
    if isinstance(content, np.ndarray):
        return {"X": (content, None)}
    if "format" in content and "shape" in content:
        return {"X": (sparse.load_npz(path), content.get("y"))}
    return _pairs(dict(content))


def _matlab_pairs(path: Path, file: Any) -> dict[str, tuple[Any, Any]]:
    """Return the (X, y) pairs by name. X and y are variables, or the fields of a struct."""
    from scipy import io

    if io.matlab.matfile_version(file)[0] == 2:
        raise FileError(path, "is in MATLAB's version 7.3 format. Save it again with save(..., '-v7').")
    variables = {name: value for name, value in io.loadmat(file).items() if not name.startswith("__")}
    structs = {name: value for name, value in variables.items() if value.dtype.names}
    pairs = _pairs({name: value for name, value in variables.items() if name not in structs})
    for name, struct in structs.items():
        fields = {field.lower(): struct[field].item() for field in struct.dtype.names if struct.size == 1}
        if "x" in fields:
            pairs[name] = fields["x"], fields.get("y")
    return pairs


def _pairs(arrays: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Pair X with y, and X_train with y_train. Without such names, pair a lone matrix with a lone vector."""
    lower = {name.lower(): array for name, array in arrays.items()}
    if pairs := {
        name[1:].strip("_") or "X": (X, lower.get("y" + name[1:]))
        for name, X in lower.items()
        if name[0] == "x"
    }:
        return pairs
    matrices = {name: array for name, array in arrays.items() if array.ndim == 2 and min(array.shape) > 1}
    vectors = [array for name, array in arrays.items() if name not in matrices and array.size > 1]
    return {
        name: (X, vectors[0] if len(vectors) == len(matrices) == 1 else None) for name, X in matrices.items()
    }


def _choose(path: Path, pairs: dict[str, tuple[Any, Any]], part: str | None) -> tuple[Any, Any]:
    chosen = [pair for name, pair in pairs.items() if part is None or name.lower() == part.lower()]
    if not pairs:
        raise FileError(path, "holds no matrix X.")
    if len(chosen) != 1:
        example = quoted(f"{path.name}:{next(iter(pairs))}")
        raise FileError(path, f"holds the data sets {listed(pairs)}. Choose one, as in {example}.")
    return chosen[0]


def _table(path: Path, X: Any, y: Any) -> Table:
    if X.shape[1] > limits.MAX_INDEX:
        raise FileError(path, f"X has more than the limit of {limits.MAX_INDEX:,} columns.")
    limits.check_size(path, 8 * X.shape[0])
    lines, cells = range(1, X.shape[0] + 1), {}
    if y is not None:
        if y.size != X.shape[0] or y.size not in y.shape:
            advice = (
                " If each column is an example, add --examples-in columns." if y.size == X.shape[1] else ""
            )
            raise FileError(
                path,
                f"y must hold one label for each example, but X is {X.shape} and y is {y.shape}.{advice}",
            )
        cells[LABELS] = strings(pa.array([cell.item() for cell in y.ravel()], from_pandas=True))
    if not sparse.issparse(X):
        return Table(path, lines, [""] * X.shape[1], np.asarray(X, dtype=np.float64), cells)
    if X.format in ("csr", "csc", "bsr"):
        X.check_format(full_check=True)  # compiled code trusts these indices
    table = Table(path, lines, [], sparse.csr_matrix(X, dtype=np.float64), cells)
    table.matrix.sum_duplicates()
    if (wrong := np.flatnonzero(~np.isfinite(table.matrix.data))).size:
        row = int(np.searchsorted(table.matrix.indptr, wrong[0], side="right")) - 1
        raise table.error(row, "a sparse matrix cannot have missing or infinite values.")
    return table
