"""Binary files of typed values: NumPy, MATLAB and Parquet."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from scipy import io, sparse

from usvm._files import limits
from usvm._files.block import Block
from usvm._files.cells import tidy
from usvm._files.errors import FileError, listed, quoted, reading
from usvm._files.tables import column_names


def read_parquet(path: Path) -> Block:
    """Read a Parquet file."""
    with reading(path, "Parquet"), parquet.ParquetFile(path) as file:
        about = file.metadata
        stored = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        limits.check_size(path, max(stored, 8 * about.num_rows * about.num_columns))
        table = file.read()
        if nested := [field.name for field in table.schema if pa.types.is_nested(field.type)]:
            raise FileError(
                path, f"has lists or records in {listed(nested)}. Give each value its own column."
            )
        table = pa.table([tidy(column) for column in table.columns], column_names(path, table.column_names))
    return Block(path, table, np.arange(1, table.num_rows + 1), named=True)


def read_numpy(path: Path, part: str | None) -> Block:
    """Read an npy file, or from an npz file X (or a SciPy sparse matrix) and y. Never unpickles."""
    with reading(path, "a NumPy file of numbers or text"), path.open("rb") as file:
        limits.check_archive(path)
        content = np.load(file, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return _block(path, content, None)
        if "format" in content and "shape" in content:
            return _block(path, sparse.load_npz(path), content.get("y"))
        return _block(path, *_choose(path, _pairs(dict(content)), part))


def read_matlab(path: Path, part: str | None, examples_in: str | None, width: int | None) -> Block:
    """Read X and y, as variables or as the fields of a struct.

    Unless `examples_in` says how X lies, the length of y does, or else the `width` of the other files.
    """
    with reading(path, "a MATLAB file"), path.open("rb") as file:
        if io.matlab.matfile_version(file)[0] == 2:
            raise FileError(path, "is in MATLAB's version 7.3 format. Save it again with save(..., '-v7').")
        variables = {name: value for name, value in io.loadmat(file).items() if not name.startswith("__")}
        structs = {name: value for name, value in variables.items() if value.dtype.names}
        pairs = _pairs({name: value for name, value in variables.items() if name not in structs})
        for name, struct in structs.items():
            fields = {field.lower(): struct[field].item() for field in struct.dtype.names if struct.size == 1}
            if "x" in fields:
                pairs[name] = fields["x"], fields.get("y")
        X, y = _choose(path, pairs, part)
        if y is not None and y.dtype == object:  # a cell array
            y = np.array([cell.item() for cell in y.ravel()])
        if y is not None and not y.size:
            y = None
        if examples_in is None and X.shape[0] == X.shape[1] > 1:
            problem = "X is square, so its examples may be rows or columns. Say which with --examples-in."
            raise FileError(path, problem)
        turned = X.shape[0] == width if y is None else X.shape[1] == y.size != X.shape[0]
        turned = examples_in == "columns" if examples_in else turned
        block = _block(path, X.T if turned else X, y)
    if turned:
        block.note("each column of X is an example.")
    return block


def _pairs(arrays: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Pair X with y, and X_train with y_train; failing such names, a lone matrix with a lone vector."""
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


def _block(path: Path, X: Any, y: Any) -> Block:
    if X.ndim != 2 or X.dtype.kind not in "biuf" or 0 in X.shape:
        raise FileError(path, f"X must be a matrix of real numbers, not {X.dtype} of shape {X.shape}.")
    if X.shape[1] > limits.MAX_INDEX:
        raise FileError(path, f"X has more than the limit of {limits.MAX_INDEX:,} columns.")
    limits.check_size(path, 8 * X.shape[0])
    block = Block(path, None, np.arange(1, X.shape[0] + 1))
    if y is not None:
        if y.size != X.shape[0] or y.size not in y.shape:
            raise FileError(path, f"y must hold one label an example, but X is {X.shape} and y is {y.shape}.")
        block.labels = tidy(pa.array(y.ravel().tolist()))
    if not sparse.issparse(X):
        columns = [
            pa.array(column, from_pandas=True) for column in np.array(X.T, dtype=np.float64, order="C")
        ]
        block.values = pa.table(columns, column_names(path, [""] * X.shape[1]))
        return block
    if X.format in ("csr", "csc", "bsr"):
        X.check_format(full_check=True)  # compiled code trusts these indices
    block.values = sparse.csr_matrix(X, dtype=np.float64)
    block.values.sum_duplicates()
    if (wrong := np.flatnonzero(~np.isfinite(block.values.data))).size:
        row = int(np.searchsorted(block.values.indptr, wrong[0], side="right")) - 1
        raise block.error(row, "a sparse matrix cannot have missing or infinite values.")
    return block
