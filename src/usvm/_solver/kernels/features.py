"""Rows in the form that gives fast dot products, and the few sums over raw rows that other layers need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp

from usvm._runtime.threads import CACHE_ENTRIES, chunks, in_chunks, in_threads, serial_blas
from usvm._runtime.types import Array, Rows, SparseRows, is_sparse

NARROW = 2048  # with at most this many sparse columns, one side of a product is made dense
_TILE = 1500  # rows of each side in one call to BLAS, at most
_SMALL = 2e7  # a product with fewer multiply-adds is not worth a thread


def stack(parts: Sequence[Rows]) -> Rows:
    """The parts' rows in one matrix, which is sparse if any part is."""
    if len(parts) == 1:
        return parts[0]
    dense = [part for part in parts if not is_sparse(part)]
    if len(dense) == len(parts):
        return np.concatenate(dense)
    rows: Rows = sp.vstack([sp.csr_matrix(part) for part in parts], format="csr")
    return rows


def take(parts: Sequence[Rows], rows: Array) -> Rows:
    """`stack(parts)[rows]` for ascending `rows`, without copying the others."""
    starts = np.cumsum([0, *(part.shape[0] for part in parts)])
    groups = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    taken = [part[group - start] for part, group, start in zip(parts, groups, starts, strict=False)]
    return stack([part for part in taken if part.shape[0]] or taken[:1])


@dataclass(frozen=True)
class Features:
    """Rows packed for fast dot products, by a `ColumnLayout`: dense columns beside optional sparse ones."""

    dense: Array
    sparse: SparseRows | None
    norms: Array  # squared lengths, always float64
    outside: Array  # the part of each squared norm from columns in neither block

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Array | slice) -> "Features":
        sparse = None if self.sparse is None else self.sparse[rows]
        return Features(self.dense[rows], sparse, self.norms[rows], self.outside[rows])

    def followed_by(self, other: "Features") -> "Features":
        sparse = None if self.sparse is None else sp.vstack([self.sparse, other.sparse], format="csr")
        norms, outside = np.append(self.norms, other.norms), np.append(self.outside, other.outside)
        return Features(np.vstack([self.dense, other.dense]), sparse, norms, outside)

    @cached_property
    def width(self) -> int:
        return int(self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1]))

    @cached_property
    def entries(self) -> int:
        return int(self.dense.size + (0 if self.sparse is None else self.sparse.nnz))

    @cached_property
    def _by_column(self) -> Any:
        """The sparse block, transposed."""
        assert self.sparse is not None
        return self.sparse.T.toarray(order="C") if self.sparse.shape[1] <= NARROW else self.sparse.T.tocsr()

    def products(self, other: "Features", out: Array | None = None) -> Array:
        """The dot product of each row with each row of `other`. `out` must be contiguous."""
        products = np.empty((len(self), len(other)), self.dense.dtype) if out is None else out
        _multiply(self.dense, other.dense, products)
        if self.sparse is None or other.sparse is None or not self.sparse.nnz:
            return products
        if products.dtype == np.float32 and self.sparse.shape[1] <= NARROW:
            from usvm._solver.kernels import float32  # late: only the solver needs it, and it loads Numba

            float32.add_products(self.sparse, other.sparse, products)
        else:
            _add_products(self.sparse, other._by_column, products)
        return products

    def all_products(self) -> Array:
        """`self.products(self)` for half the work."""
        products = np.empty((len(self), len(self)), self.dense.dtype)

        def fill(band: slice) -> None:
            block = self[band.start :].products(self[band])
            products[band.start :, band] = block
            products[band, band.start :] = block.T

        with serial_blas():
            in_threads(fill, chunks(len(self), 1, 256))
        return products

    def distances(self, other: "Features") -> Array:
        """Squared distance of each row from the same row of `other`, free of cancellation."""
        distances = squared_norms(self.dense - other.dense)
        if self.sparse is not None:
            distances += squared_norms(sp.csr_array(self.sparse) - other.sparse)
        return distances

    def times(self, weights: Array) -> Array:
        """X w."""
        split = self.dense.shape[1]
        values: Array = self.dense @ weights[:split]
        return values if self.sparse is None else values + self.sparse @ weights[split:]

    def combine(self, coefficients: Array) -> Array:
        """Xᵀβ."""
        weights: Array = self.dense.T @ coefficients
        return weights if self.sparse is None else np.concatenate([weights, self.sparse.T @ coefficients])

    def toarray(self) -> Array:
        return self.dense if self.sparse is None else np.hstack([self.dense, self.sparse.toarray()])


def _multiply(left: Array, right: Array, out: Array) -> None:
    """Write left @ right.T. The tiles are the same on any number of threads, and so is the result."""
    if out.size * left.shape[1] <= _SMALL:
        np.matmul(left, right.T, out=out)
        return

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        np.matmul(left[rows], right[columns].T, out=out[tile])

    with serial_blas():
        in_threads(fill, product(_halved(len(left), 1), _halved(len(right), 2)))


def _halved(length: int, parts: int) -> list[slice]:
    """Cut `length` into even slices of at most `_TILE`, doubling `parts` so that threads share evenly."""
    while parts * _TILE < length:
        parts *= 2
    return [slice(length * part // parts, length * (part + 1) // parts) for part in range(parts)]


def _add_products(left: SparseRows, by_column: Any, out: Array) -> None:
    def add(rows: slice) -> None:
        block = out[rows]
        extra = (left if len(block) == len(out) else left[rows]) @ by_column
        if not is_sparse(extra):
            block += extra
        elif 8 * extra.nnz + 1000 < block.size:
            block[row_numbers(extra), extra.indices] += extra.data
        else:
            block += extra.toarray()

    in_chunks(add, len(out), out.shape[1], 4 * CACHE_ENTRIES)


def row_numbers(rows: SparseRows) -> Array:
    """The row of each stored value."""
    return np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))


def row_sums(values: Array, indptr: Array) -> Array:
    """The sum over each row of a CSR matrix that stores these values."""
    sums = np.zeros(len(indptr) - 1)
    filled = indptr[1:] > indptr[:-1]
    sums[filled] = np.add.reduceat(values, indptr[:-1][filled])
    return sums


def squared_norms(rows: Rows) -> Array:
    if is_sparse(rows):
        return row_sums(rows.data**2, rows.indptr)
    norms: Array = np.einsum("ij,ij->i", rows, rows)
    return norms


def used_columns(rows: SparseRows) -> tuple[Array, Array]:
    """Return a sorted superset of the non-empty columns, and each stored value's index in that superset.

    The superset is never larger than the number of stored values, however wide hashed features are.
    """
    if rows.shape[1] <= rows.nnz:
        return np.arange(rows.shape[1]), rows.indices
    return np.unique(rows.indices, return_inverse=True)


def narrowed(rows: SparseRows) -> tuple[Array, SparseRows]:
    """Return the `used_columns` and the rows restricted to them. SciPy's products use memory per column."""
    columns, positions = used_columns(rows)
    return columns, sp.csr_matrix((rows.data, positions, rows.indptr), (rows.shape[0], len(columns)))


def widened(rows: Rows, columns: Array, width: int) -> SparseRows:
    """Undo `narrowed`: put the rows' values back in the ascending `columns` of a matrix of this `width`."""
    narrow = sp.csr_matrix(rows)
    shape = rows.shape[0], width
    wide: SparseRows = sp.csr_matrix((narrow.data, columns[narrow.indices], narrow.indptr), shape)
    return wide


def variance(X: Rows, weights: Array) -> float:
    """Return the variance of all entries, with row weights. Two passes keep it precise despite an offset."""
    shares = weights / (weights.sum() * X.shape[1])
    mean = float(shares @ np.asarray(X.sum(axis=1)).ravel())
    if is_sparse(X):
        zeros = X.shape[1] - np.diff(X.indptr)
        deviations = row_sums((X.data - mean) ** 2, X.indptr) + zeros * mean**2
    else:
        deviations = _distances_from(X, mean)
    spread = float(shares @ deviations)
    return spread if np.sqrt(spread) > 1e-14 * abs(mean) else 0.0  # anything less is rounding error


def spread(X: Rows, weights: Array | None = None) -> float:
    """The rows' mean squared distance from their mean; 0 if it is only rounding."""
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    if is_sparse(X):
        _, columns = used_columns(X)
        value_shares = shares[row_numbers(X)]
        mean = np.bincount(columns, value_shares * X.data)
        zero_shares = np.where(np.bincount(columns) == X.shape[0], 0, 1 - np.bincount(columns, value_shares))
        distance = value_shares @ (X.data - mean[columns]) ** 2 + zero_shares @ mean**2
    else:
        distance = shares @ _distances_from(X, np.einsum("i,ij->j", shares, X))
    return float(distance if distance > 1e-24 * (shares @ squared_norms(X)) + 1e-200 else 0)


def _distances_from(X: Array, point: Array | float) -> Array:
    return np.concatenate(
        [squared_norms(X[rows] - point) for rows in chunks(len(X), X.shape[1], CACHE_ENTRIES)]
    )
