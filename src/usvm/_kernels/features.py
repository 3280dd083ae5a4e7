"""Rows prepared for fast and accurate dot products: centred, without empty columns, dense where it pays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from usvm._threads import chunks, in_slices
from usvm._types import Array, Rows

_RARE = 0.02  # a column with a smaller share of entries is cheaper to multiply as a sparse one
_SAMPLE = 1000  # rows that are enough to tell, and to repay the work of splitting dense rows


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
                extra, block = self.sparse[rows] @ columns, products[rows]
                if 8 * extra.nnz < block.size:
                    owners = np.repeat(np.arange(len(block)), np.diff(extra.indptr))
                    block[owners, extra.indices] += extra.data
                else:
                    block += extra.toarray()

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
        squares = sp.csr_matrix(
            (rows.data**2, np.zeros_like(rows.indices), rows.indptr), shape=(rows.shape[0], 1)
        )
        return np.asarray(squares @ np.ones(1))
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


@dataclass(frozen=True)
class Frame:
    """The coordinates that one set of rows defines, and in which any other rows can be placed.

    A dense column is held relative to its origin. A column that is neither dense nor sparse is zero in
    every defining row, so it adds to other rows' lengths but to no dot product.
    """

    width: int
    dense: Array  # column numbers
    origin: Array  # of the dense columns
    sparse: Array  # column numbers

    @classmethod
    def of(cls, parts: Sequence[Rows], *, centre: bool, fill: float = 0.1) -> "Frame":
        """Rare columns are sparse. Of sparse rows, the others are dense while that block is `fill` full."""
        count, width = sum(part.shape[0] for part in parts), parts[0].shape[1]
        if not any(sp.issparse(part) for part in parts):
            dense, sparse = _split_columns(parts, count)
            sums = np.sum([part.sum(axis=0) for part in parts], axis=0) if centre else np.zeros(width)
            return cls(width, dense, sums[dense] / count, sparse)
        rows = stack([sp.csr_matrix(part) for part in parts])
        used, places = np.arange(min(width, rows.nnz)), rows.indices
        if width > rows.nnz:  # the work must follow the entries, however wide hashed features are
            used, places = np.unique(places, return_inverse=True)
        filled = np.bincount(places, minlength=len(used))
        order = np.argsort(-filled, kind="stable")[: np.count_nonzero(filled)]
        full = np.count_nonzero(np.cumsum(filled[order]) >= fill * count * np.arange(1, len(order) + 1))
        full = min(full, np.count_nonzero(filled >= _RARE * count))
        dense = np.sort(order[:full])
        origin = np.bincount(places, rows.data)[dense] / count if centre and full else np.zeros(full)
        return cls(width, used[dense], origin, used[np.sort(order[full:])])

    def place(self, parts: Sequence[Rows], dtype: type = np.float64) -> Features:
        count = sum(part.shape[0] for part in parts)
        dense, norms, unplaced = np.empty((count, len(self.dense)), dtype), np.empty(count), np.empty(count)
        blocks, start = [], 0
        for part in parts:
            rows = slice(start, start := start + part.shape[0])
            place = self._place_sparse if sp.issparse(part) else self._place_dense
            blocks.append(place(part, dense[rows], norms[rows], unplaced[rows]))
        sparse = stack(blocks).astype(dtype, copy=False) if len(self.sparse) else None
        return Features(dense, sparse, norms + unplaced, unplaced)

    def _place_sparse(self, part: Any, dense: Array, norms: Array, unplaced: Array) -> Any:
        """Fill the three arrays, and return the sparse block."""
        split, end = 1 + len(self.dense), 1 + len(self.dense) + len(self.sparse)
        places = np.zeros(self.width, np.int32)  # column 0 collects the unplaced entries
        places[self.dense], places[self.sparse] = np.arange(1, split), np.arange(split, end)
        moved = sp.csr_matrix((part.data, places[part.indices], part.indptr), shape=(part.shape[0], end))
        block, sparse = moved[:, 1:split].toarray() - self.origin, moved[:, split:]
        dense[:], norms[:], unplaced[:] = block, _squares(block) + _squares(sparse), _squares(moved[:, :1])
        return sparse

    def _place_dense(self, part: Array, dense: Array, norms: Array, unplaced: Array) -> Any:
        empty = np.setdiff1d(np.arange(self.width), np.append(self.dense, self.sparse), assume_unique=True)

        def place(share: slice) -> list[tuple[Array, Array]]:
            entries = []
            for rows in chunks(share.stop - share.start, self.width, 2**16):  # stays in the CPU's cache
                block, rare, rest = (
                    part[share][rows].take(columns, axis=1, mode="clip")
                    for columns in (self.dense, self.sparse, empty)
                )
                block -= self.origin
                dense[share][rows], norms[share][rows] = block, _squares(block) + _squares(rare)
                unplaced[share][rows], found = _squares(rest), np.flatnonzero(rare != 0)
                entries.append((rare.ravel()[found], found + (share.start + rows.start) * len(self.sparse)))
            return entries

        entries = [pair for share in in_slices(place, *part.shape) for pair in share]
        if not len(self.sparse):
            return None
        values, places = map(np.concatenate, zip(*entries, strict=True))
        return sp.csr_matrix((values, np.divmod(places, len(self.sparse))), (len(part), len(self.sparse)))

    def weights(self, placed: Array) -> tuple[Array, Array]:
        """Rows of weights over placed columns, as weights over the caller's columns and intercepts."""
        weights = np.zeros((len(placed), self.width))
        weights[:, np.concatenate([self.dense, self.sparse])] = placed
        return weights, -placed[:, : len(self.dense)] @ self.origin


def _split_columns(parts: Sequence[Array], count: int) -> tuple[Array, Array]:
    """The columns of dense rows to keep dense, and those to hold sparse, such as the margins of images."""
    if count >= _SAMPLE:
        sample = np.concatenate([part[:: count // _SAMPLE | 1] != 0 for part in parts])
        rare = np.count_nonzero(sample, axis=0) < _RARE * len(sample)
        if rare.sum() >= max(50, len(rare) / 5):
            return np.flatnonzero(~rare), np.flatnonzero(rare)
    used = np.flatnonzero(np.any([part.any(axis=0) for part in parts], axis=0))
    return used, used[:0]


def variance(X: Rows, weights: Array) -> float:
    """The variance of all entries, rows weighted, by two passes so that an offset costs no precision."""
    shares = weights / (weights.sum() * X.shape[1])
    mean = float(shares @ np.asarray(X.sum(axis=1)).ravel())
    if sp.issparse(X):
        stored = sp.csr_matrix((X.data - mean, X.indices, X.indptr), shape=X.shape)
        spread = shares @ (_squares(stored) + (X.shape[1] - np.diff(X.indptr)) * mean**2)
    else:
        spread = sum(shares[rows] @ _squares(X[rows] - mean) for rows in chunks(len(X), X.shape[1], 2**16))
    return float(spread) if np.sqrt(spread) > 1e-14 * abs(mean) else 0.0  # less is the rounding of the mean


def scatter(X: Rows, weights: Array) -> tuple[float, float]:
    """The rows' mean squared distance from zero and from their mean; 1 in place of 0."""
    placed, shares = Frame.of([X], centre=True).place([X]), weights / weights.sum()
    spread = shares @ placed.norms - np.sum(placed.combine(shares) ** 2)
    length = shares @ _squares(X)
    return float(length if length > 1e-200 else 1), float(spread if spread > 1e-24 * length + 1e-200 else 1)
