"""Rows prepared for fast and accurate dot products: centred, without empty columns, dense where it pays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from usvm._threads import chunks, in_slices
from usvm._types import Array, Rows


def stack(parts: Sequence[Rows]) -> Rows:
    """The parts' rows in one matrix, which is sparse if any part is."""
    if len(parts) == 1:
        return parts[0]
    if any(sp.issparse(part) for part in parts):
        return sp.vstack([sp.csr_matrix(part) for part in parts], format="csr")
    return np.concatenate(parts)


def take(parts: Sequence[Rows], rows: Array) -> Rows:
    """`stack(parts)[rows]` for ascending `rows`, without copying the others."""
    starts = np.cumsum([0, *(part.shape[0] for part in parts)])
    groups = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    taken = [part[group - start] for part, group, start in zip(parts, groups, starts, strict=False)]
    return stack([part for part in taken if part.shape[0]] or taken[:1])


@dataclass(frozen=True)
class Features:
    """Rows as a dense block of columns beside an optional sparse block."""

    dense: Array
    sparse: Any  # CSR, or None
    norms: Array  # squared lengths, always float64
    unplaced: Array  # the part of each norm that lies in columns of neither block

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: Array | slice) -> "Features":
        sparse = None if self.sparse is None else self.sparse[rows]
        return Features(self.dense[rows], sparse, self.norms[rows], self.unplaced[rows])

    @property
    def width(self) -> int:
        return int(self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1]))

    @property
    def entries(self) -> int:
        return int(self.dense.size + (0 if self.sparse is None else self.sparse.nnz))

    @cached_property
    def _by_column(self) -> Any:
        return self.sparse.T.tocsr()

    def products(self, other: "Features", out: Array | None = None) -> Array:
        """The dot product of each row with each row of `other`."""
        products: Array = np.matmul(self.dense, other.dense.T, out=out)
        if self.sparse is not None:
            columns = other._by_column

            def add(rows: slice) -> None:
                products[rows] += (self.sparse[rows] @ columns).toarray()

            in_slices(add, *products.shape)
        return products

    def distances(self, other: "Features") -> Array:
        """Squared distance of each row from the same row of `other`, free of cancellation."""
        sparse = None if self.sparse is None else self.sparse - other.sparse
        return _squares(self.dense - other.dense) + _squares(sparse)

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


def _squares(rows: Rows) -> Array:
    if rows is None:
        return np.zeros(1)
    if sp.issparse(rows):
        rows = sp.csr_matrix((rows.data**2, rows.indices, rows.indptr), shape=rows.shape)
        return np.asarray(rows @ np.ones(rows.shape[1]))
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


@dataclass(frozen=True)
class Frame:
    """The coordinates that one set of rows defines, and in which any other rows can be placed.

    A dense column is held relative to its origin. A column that is neither dense nor sparse is zero in
    every defining row, so it adds to other rows' lengths but to no dot product.
    """

    origin: Array  # for every column
    dense: Array  # column numbers
    sparse: Array | None  # a mask over the columns

    @classmethod
    def of(cls, parts: Sequence[Rows], *, centre: bool, fill: float = 0.1) -> "Frame":
        """Of sparse rows, the fullest columns become dense for as long as that block is `fill` full."""
        count, width = sum(part.shape[0] for part in parts), parts[0].shape[1]
        filled, mean = np.zeros(width), np.zeros(width)
        for part in parts:
            if sp.issparse(part):
                filled += np.bincount(part.indices, minlength=width)
            else:
                filled += np.count_nonzero(part, axis=0) if _any_sparse(parts) else count * part.any(axis=0)
            if centre:
                mean += part.T @ np.full(part.shape[0], 1 / count)
        used = np.flatnonzero(filled)
        order = used[np.argsort(-filled[used], kind="stable")]
        full = np.count_nonzero(np.cumsum(filled[order]) >= fill * count * np.arange(1, len(order) + 1))
        dense = np.sort(order[:full])
        origin, sparse = np.zeros(width), filled > 0
        origin[dense], sparse[dense] = mean[dense], False
        return cls(origin, dense, sparse if sparse.any() else None)

    def place(self, parts: Sequence[Rows], dtype: type = np.float64) -> Features:
        count = sum(part.shape[0] for part in parts)
        dense, norms = np.empty((count, len(self.dense)), dtype), np.empty(count)
        unplaced = np.empty(count)
        empty = np.ones(len(self.origin), bool) if self.sparse is None else ~self.sparse
        empty[self.dense] = False
        start = 0
        for part in parts:
            rows = slice(start, start := start + part.shape[0])
            self._centre(part, dense[rows], norms[rows])
            unplaced[rows] = _squares(part[:, empty])
        if self.sparse is None:
            return Features(dense, None, norms + unplaced, unplaced)
        sparse = stack([sp.csr_matrix(part) for part in parts])
        kept = self.sparse[sparse.indices]
        if not kept.all():
            indptr = np.concatenate([[0], np.cumsum(kept, dtype=sparse.indptr.dtype)])[sparse.indptr]
            sparse = sp.csr_matrix((sparse.data[kept], sparse.indices[kept], indptr), shape=sparse.shape)
        return Features(
            dense, sparse.astype(dtype, copy=False), norms + _squares(sparse) + unplaced, unplaced
        )

    def _centre(self, part: Rows, dense: Array, norms: Array) -> None:
        if sp.issparse(part):
            block = part[:, self.dense].toarray() - self.origin[self.dense]
            dense[:], norms[:] = block, _squares(block)
            return
        origin = self.origin[self.dense]

        def centre(share: slice) -> None:
            for rows in chunks(share.stop - share.start, part.shape[1], 2**16):  # stays in the CPU's cache
                block = part[share][rows].take(self.dense, axis=1)
                block -= origin
                dense[share][rows], norms[share][rows] = block, _squares(block)

        in_slices(centre, *part.shape)

    def weights(self, placed: Array) -> Array:
        """Weights over placed columns (along the first axis), as weights over the caller's columns."""
        weights = np.zeros((len(self.origin), *placed.shape[1:]))
        if self.sparse is not None:
            weights += placed[len(self.dense) :]
        weights[self.dense] = placed[: len(self.dense)]
        return weights


def _any_sparse(parts: Sequence[Rows]) -> bool:
    return any(sp.issparse(part) for part in parts)


def variance(X: Rows, weights: Array) -> float:
    """The variance of all entries, rows weighted, by two passes so that an offset costs no precision."""
    shares = weights / (weights.sum() * X.shape[1])
    mean = float(shares @ (X @ np.ones(X.shape[1])))
    if not sp.issparse(X):
        return float(sum(shares[rows] @ _squares(X[rows] - mean) for rows in chunks(*X.shape, 2**16)))
    stored = sp.csr_matrix((X.data - mean, X.indices, X.indptr), shape=X.shape)
    return float(shares @ (_squares(stored) + (X.shape[1] - np.diff(X.indptr)) * mean**2))


def scatter(X: Rows, weights: Array) -> tuple[float, float]:
    """The rows' mean squared distance from zero and from their mean; 1 in place of 0."""
    placed, shares = Frame.of([X], centre=True).place([X]), weights / weights.sum()
    spread = shares @ placed.norms - np.sum(placed.combine(shares) ** 2)
    length = shares @ _squares(X)
    return float(length if length > 1e-200 else 1), float(spread if spread > 1e-24 * length + 1e-200 else 1)
