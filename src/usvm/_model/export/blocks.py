"""A graph's rows of features, as blocks of columns, and their products with the rows that a model holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np
from scipy import sparse

from usvm._model.export.graph import INT64, Value
from usvm._runtime.types import Array, Rows, SparseRows, is_sparse
from usvm._solver.kernels.features import narrowed

_FULL = 1 / 8  # from this share of non-zero values, dense storage is faster
_FEW_ENTRIES = 10**7  # stored rows with this few entries are always dense, if the block is dense


@dataclass(frozen=True)
class Block:
    """Some consecutive features. A sparse block lists each row's entries, and pads them with values of 0."""

    values: Value
    width: int
    columns: Value | None = None  # the column of each value, if the block is sparse

    def __mul__(self, factor: Any) -> Self:
        return replace(self, values=self.values * factor)

    def dense(self) -> Value:
        if self.columns is None:
            return self.values
        zeros = self.values.over_columns("Sum") * np.zeros(self.width)
        return zeros.op("ScatterElements", self.columns, self.values, axis=1, reduction="add")


def whole(X: Sequence[Block]) -> Value:
    """Join the blocks into one dense matrix."""
    return X[0].values.graph.joined([block.dense() for block in X])


def dense(rows: Rows) -> Array:
    return rows.toarray() if is_sparse(rows) else rows


def products(X: Sequence[Block], rows: Rows) -> Value:
    """X @ rows.T."""
    terms = (
        _sparse_products(block, part) if is_sparse(part) else block.values @ part.T
        for block, part in _parts(X, rows)
    )
    return reduce(add, terms)


def squared_distances(X: Sequence[Block], sets: Sequence[Rows]) -> list[Value]:
    """Return the squared distances from X to each set's rows. Rows that the sets share are computed once."""
    rows, places = _distinct(sets)
    terms = []
    for block, part in _parts(X, rows):
        if is_sparse(part):
            squares = block.values.over_columns("SumSquare") + np.ravel(
                sparse.csr_matrix(part).power(2).sum(axis=1)
            )
            terms.append((squares - _sparse_products(block, part) * 2.0).op("Max", 0.0))
        else:
            centre = np.median(part, axis=0)  # centring here loses the least precision
            terms.append(squared_gaps(block.values - centre, part - centre))
    distances, ends = reduce(add, terms), np.cumsum([members.shape[0] for members in sets])
    return [distances.columns(own) for own in np.split(places, ends[:-1])]


def squared_gaps(left: Value, right: Array) -> Value:
    squares: Value = left @ (-2 * right.T) + left.over_columns("SumSquare") + np.square(right).sum(axis=1)
    return squares.op("Max", 0.0)


def _distinct(sets: Sequence[Rows]) -> tuple[SparseRows, Array]:
    """Return the distinct rows of all sets, and the index among them of each original row."""
    rows = sparse.vstack(list(map(sparse.csr_matrix, sets)), format="csr")
    rows.eliminate_zeros()
    rows.sort_indices()
    firsts: dict[bytes, int] = {}
    entries = zip(*(np.split(array, rows.indptr[1:-1]) for array in (rows.indices, rows.data)), strict=True)
    originals = [
        firsts.setdefault(columns.tobytes() + values.tobytes(), row)
        for row, (columns, values) in enumerate(entries)
    ]
    kept, places = np.unique(originals, return_inverse=True)
    return rows[kept], places


def _parts(X: Sequence[Block], rows: Rows) -> Iterator[tuple[Block, Rows]]:
    """Yield each block with its columns of `rows`, dense or sparse as the graph will store them."""
    start = 0
    for block in X:
        part = sparse.csr_matrix(rows[:, start : start + block.width])
        start += block.width
        is_dense = block.columns is None and part.shape[0] * block.width <= max(
            _FEW_ENTRIES, part.nnz / _FULL
        )
        yield block, part.toarray() if is_dense else part


def _sparse_products(block: Block, rows: SparseRows) -> Value:
    """Return block @ rows.T. ONNX has no sparse product, so a loop sums the columns that each row uses.

    A column of `rows` with many entries is stored dense. Any other is stored as a list of its entries, as in
    a search engine's inverted index.
    """
    graph, count = block.values.graph, rows.shape[0]
    if block.columns is None:  # a dense block may be very wide, so keep only the columns used
        used, rows = narrowed(rows)
        values = block.values.columns(used)
        block = Block(values, len(used), graph.op("Expand", np.arange(len(used)), values.op("Shape")))
    by_column = sparse.csc_matrix(rows)
    sizes = np.diff(by_column.indptr)
    is_full = sizes >= _FULL * count
    listed = by_column[:, ~is_full]
    # Pad each with a zero entry, since the runtime refuses to index an empty tensor.
    full = np.vstack([by_column[:, is_full].T.toarray(), np.zeros(count)])
    listed_rows = np.append(listed.indices, 0).astype(np.min_scalar_type(count))
    listed_values = np.append(listed.data, 0.0)
    sizes[is_full] = 0
    starts = np.cumsum(sizes) - sizes
    places_in_full = np.where(is_full, np.cumsum(is_full) - 1, -1)

    def of_row(row: Value) -> Value:
        values, columns = (graph.op("Gather", matrix, row) for matrix in (block.values, block.columns))
        is_used = values.op("Abs").op("Greater", 0.0)
        values, columns = values.op("Compress", is_used), columns.op("Compress", is_used)
        places = graph.take(places_in_full, columns)
        in_full = places.op("GreaterOrEqual", 0)
        factors = graph.op("Concat", values.op("Compress", in_full), [0.0], axis=0)
        places = graph.op("Concat", places.op("Compress", in_full), [-1], axis=0)
        sums = factors @ graph.op("Gather", full, places)
        owners, entries = _ranges(graph.take(starts, columns), graph.take(sizes, columns))
        terms = graph.take(values, owners) * graph.take(listed_values, entries)
        return sums.op(
            "ScatterElements", graph.take(listed_rows, entries).op("Cast", to=INT64), terms, reduction="add"
        )

    return graph.stacked(block.values.op("Shape", end=1).op("Squeeze"), of_row)


def _ranges(starts: Value, sizes: Value) -> tuple[Value, Value]:
    """Concatenate the integer ranges. Return the index of each element's range, and the elements."""
    graph, ends = starts.graph, sizes.op("CumSum", 0)
    total = sizes.op("ReduceSum")
    marks = graph.op("Expand", 0, total + 1).op("ScatterElements", ends, ends * 0 + 1, reduction="add")
    owners = marks.op("Slice", [0], total).op("CumSum", 0)
    return owners, graph.op("Range", 0, total.op("Squeeze"), 1) + graph.take(starts + sizes - ends, owners)
