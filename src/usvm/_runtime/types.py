"""Types shared by all layers."""

from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse

if TYPE_CHECKING:
    from typing_extensions import TypeIs

Array: TypeAlias = NDArray[Any]


class SparseRows(Protocol):
    """A SciPy CSR matrix without repeated entries, as far as the package uses one."""

    data: Array
    indices: Array
    indptr: Array

    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def nnz(self) -> int: ...
    @property
    def T(self) -> Any: ...
    def __getitem__(self, key: Any) -> Self: ...
    def __matmul__(self, other: Any) -> Any: ...
    def sum(self, axis: int | None = None) -> Any: ...
    def toarray(self) -> Array: ...


# Validated examples, one per row, in finite float64. The engine and the code below it accept nothing else.
Rows: TypeAlias = Array | SparseRows
# Examples as a caller gives them: an array, a sparse matrix, a data frame, or a list of texts or images.
RawRows: TypeAlias = Any


def is_sparse(rows: object) -> "TypeIs[SparseRows]":
    return type(rows) is not np.ndarray and bool(issparse(rows))


def from_arrow(X: RawRows) -> RawRows:
    """Convert a Polars or Arrow frame to pandas, keeping column names and types. Return other input as is."""
    if not (hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns")) or hasattr(X, "iloc"):
        return X
    import pyarrow as pa

    return pa.table(X).to_pandas()


def is_finite(rows: Rows) -> bool:
    values = rows.data if is_sparse(rows) else rows
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)  # for one row, quicker than `all`


def canonical(X: Any) -> Rows:
    """Convert numeric data to `Rows`, without checking that it is finite. X is not modified."""
    if not is_sparse(X):
        return np.ascontiguousarray(X, dtype=np.float64)
    matrix = csr_matrix(X, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    rows: Rows = matrix
    return rows
