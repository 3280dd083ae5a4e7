"""How raw rows become `Features`: centred, without empty columns, and dense only where that pays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from usvm._runtime.threads import CACHE_ENTRIES, in_chunks
from usvm._runtime.types import Array, Rows, SparseRows, is_sparse
from usvm._solver.kernels.features import (
    NARROW,
    Features,
    row_sums,
    squared_norms,
    stack,
    used_columns,
    widened,
)

# A column with a smaller share of non-zeros is cheaper to multiply as sparse. The second threshold applies to
# sparse input, and when more than NARROW columns are rare.
_RARE_AMONG_FEW, _RARE_AMONG_MANY = 0.15, 0.05
_SAMPLE = 1000  # rows: enough to estimate each column's density, and to repay splitting dense input
_WIDE = 2**18  # above this many columns, no full-width array is made unless many of them are in use
_NONE = np.zeros(0, int)


@dataclass(frozen=True)
class ColumnLayout:
    """Which columns are stored dense and which sparse. It is fitted to one set of rows, but converts any.

    A dense column is stored relative to its origin. A column in neither block is zero in all the rows that
    the layout was fitted to, so it adds to other rows' norms but to no dot product.
    """

    width: int
    dense: Array  # ascending column numbers
    origin: Array  # of the dense columns
    sparse: Array  # ascending column numbers

    @classmethod
    def of(cls, parts: Sequence[Rows], *, centre: bool, fill: float = 0.1) -> "ColumnLayout":
        """Fit a layout. For sparse input, the dense block takes common columns while its density ≥ `fill`."""
        dense = [part for part in parts if not is_sparse(part)]
        if len(dense) == len(parts):
            return cls._of_dense(dense, centre)
        return cls._of_sparse(sp.csr_matrix(stack(parts)), centre, fill)

    @classmethod
    def _of_dense(cls, parts: Sequence[Array], centre: bool) -> "ColumnLayout":
        count, width = sum(map(len, parts)), parts[0].shape[1]
        samples = [part[:: count // _SAMPLE | 1] for part in parts]
        size = sum(map(len, samples))
        filled = np.sum([np.count_nonzero(sample, axis=0) for sample in samples], axis=0) / size
        mean = (
            np.sum([sample.sum(axis=0) for sample in samples], axis=0) / size if centre else np.zeros(width)
        )
        rare = filled < _RARE_AMONG_FEW
        if rare.sum() > NARROW:
            rare = filled < _RARE_AMONG_MANY
        if count >= _SAMPLE and rare.sum() >= max(50, width / 5):  # such as the margins of images
            return cls(width, np.flatnonzero(~rare), mean[~rare], np.flatnonzero(rare))
        used = filled > 0
        if size < count and not used.all():
            used = np.any([part.any(axis=0) for part in parts], axis=0)
        return cls(width, np.flatnonzero(used), mean[used], _NONE)

    @classmethod
    def _of_sparse(cls, rows: SparseRows, centre: bool, fill: float) -> "ColumnLayout":
        count, width = rows.shape
        columns, positions = used_columns(rows)
        filled = np.bincount(positions, minlength=len(columns)) / count
        common = np.flatnonzero(filled >= _RARE_AMONG_MANY)
        common = common[np.argsort(-filled[common], kind="stable")]
        mean_fill = np.cumsum(filled[common]) / np.arange(1, len(common) + 1)
        dense = np.sort(common[mean_fill >= fill])
        origin = np.zeros(len(dense))
        if centre and len(dense):
            origin = np.bincount(positions, rows.data)[dense] / count
        filled[dense] = 0
        return cls(width, columns[dense], origin, columns[filled > 0])

    def convert(self, parts: Sequence[Rows], dtype: type = np.float64) -> Features:
        """Convert the parts' rows, concatenated, to `Features`."""
        count = sum(part.shape[0] for part in parts)
        dense = np.empty((count, len(self.dense)), dtype)
        norms, outside = np.empty(count), np.zeros(count)
        blocks, start = [], 0
        for part in parts:
            rows = slice(start, start + part.shape[0])
            start = rows.stop
            if is_sparse(part):
                rest = self._split_sparse(part, dense[rows], norms[rows], outside[rows])
            else:
                rest = self._split_dense(part, dense[rows], norms[rows], outside[rows])
            if rest is not None:
                norms[rows] += squared_norms(rest)
                blocks.append(rest)
        sparse: Any = stack(blocks) if blocks else None
        if sparse is not None:
            sparse.data = sparse.data.astype(dtype, copy=False)
        return Features(dense, sparse, norms + outside, outside)

    def weights(self, coordinates: Array) -> tuple[Rows, Array]:
        """Map weights over the two blocks to the caller's columns. Also return the offsets from centring.

        The weights are returned sparse if there are very many columns and few are in use.
        """
        offsets = -coordinates[:, : len(self.dense)] @ self.origin
        if self.width > max(_WIDE, 10 * len(self._columns)):
            return widened(coordinates[:, self._order], self._columns, self.width), offsets
        weights = np.zeros((len(coordinates), self.width))
        weights[:, self._columns] = coordinates[:, self._order]
        return weights, offsets

    @cached_property
    def _order(self) -> Array:
        """For each of `_columns`, its position in the two blocks side by side."""
        return np.argsort(np.concatenate([self.dense, self.sparse]), kind="stable").astype(np.int32)

    @cached_property
    def _columns(self) -> Array:
        """The columns of both blocks, ascending."""
        return np.concatenate([self.dense, self.sparse])[self._order]

    @cached_property
    def _lookup(self) -> Array:
        """`_positions` of all columns."""
        positions = np.full(self.width, -1, np.int32)
        positions[self._columns] = self._order
        return positions

    def _positions(self, columns: Array) -> Array:
        """Return each column's index in the two blocks side by side, or −1 if it is in neither."""
        if self.width <= max(_WIDE, len(columns)):
            return self._lookup.take(columns)
        if not len(self._columns):
            return np.full(len(columns), -1, np.int32)
        found = np.minimum(np.searchsorted(self._columns, columns), len(self._columns) - 1)
        return np.where(self._columns[found] == columns, self._order[found], -1)

    def _split_sparse(
        self, part: SparseRows, dense: Array, norms: Array, outside: Array
    ) -> SparseRows | None:
        """Fill `dense`, its squared `norms` and those of the `outside` columns. Return the sparse block."""
        positions = self._positions(part.indices)

        def fill(rows: slice) -> None:
            starts = part.indptr[rows.start : rows.stop + 1]
            own = positions[starts[0] : starts[-1]]
            found = starts[0] + np.flatnonzero((own >= 0) & (own < len(self.dense)))
            block = np.zeros((len(starts) - 1, len(self.dense)))
            block[np.searchsorted(starts, found, "right") - 1, positions[found]] = part.data[found]
            block -= self.origin
            dense[rows], norms[rows] = block, squared_norms(block)

        norms[:] = 0
        if len(self.dense):
            in_chunks(
                fill, len(dense), max(len(self.dense), part.nnz // max(len(dense), 1)), 4 * CACHE_ENTRIES
            )
        return self._sparse_block(part.data, positions, part.indptr, outside)

    def _split_dense(self, part: Array, dense: Array, norms: Array, outside: Array) -> SparseRows | None:
        """As `_split_sparse`."""

        def fill(rows: slice) -> Array:
            """Fill these rows, and return the flat indices of the non-zeros outside the dense block."""
            raw = part[rows]
            block = (raw.take(self.dense, axis=1, mode="clip") if len(self._others) else raw) - self.origin
            dense[rows], norms[rows] = block, squared_norms(block)
            if len(self.sparse):
                return np.asarray(np.flatnonzero((raw != 0) & self._is_other) + rows.start * self.width)
            if len(self._others):
                outside[rows] = squared_norms(raw.take(self._others, axis=1, mode="clip"))
            return _NONE

        found = in_chunks(fill, len(part), self.width)
        if not len(self.sparse):
            return None
        rows, columns = np.divmod(np.concatenate([_NONE, *found]), self.width)
        indptr = np.searchsorted(rows, np.arange(len(part) + 1))
        return self._sparse_block(part[rows, columns], self._positions(columns), indptr, outside)

    @cached_property
    def _is_other(self) -> Array:
        """A mask of the columns that are not in the dense block."""
        return np.isin(np.arange(self.width), self.dense, invert=True)

    @cached_property
    def _others(self) -> Array:
        return np.flatnonzero(self._is_other)

    def _sparse_block(
        self, values: Array, positions: Array, indptr: Array, outside: Array
    ) -> SparseRows | None:
        if positions.min(initial=0) < 0:
            outside[:] = row_sums(np.where(positions < 0, values, 0) ** 2, indptr)
        if not len(self.sparse):
            return None
        kept = positions >= len(self.dense)
        if not kept.all():
            indptr = indptr - np.searchsorted(np.flatnonzero(~kept), indptr)
            values, positions = values[kept], positions[kept]
        shape = len(outside), len(self.sparse)
        # SciPy's array, unlike its matrix, takes the index types as they are, without scanning them.
        indices = positions - len(self.dense)
        indptr = indptr.astype(np.int32 if len(values) < 2**31 else np.int64)
        block: SparseRows = sp.csr_array((values, indices, indptr), shape)
        return block
