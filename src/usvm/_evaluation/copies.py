"""Rows that were written more than once. Held out from their copies, they would be tested on themselves."""

from collections.abc import Hashable, Iterator
from itertools import pairwise
from os import PathLike

import numpy as np

from usvm._types import Array, RawRows, is_sparse

_CHANCE = 0.2  # repeats are coincidences if independent columns would give this share of them
_VARIED = 20  # distinct values from which a lone column, such as a text, does not repeat by chance


def row_keys(X: RawRows) -> list[Hashable]:
    """A key for each row, which is equal for equal rows, within one process."""
    if is_sparse(X):
        return [hash((tuple(X.indices[a:b].tolist()), X.data[a:b].tobytes())) for a, b in pairwise(X.indptr)]
    if isinstance(X, list) and not all(isinstance(item, str | PathLike | list | tuple) for item in X):
        return [hash(np.asarray(item).tobytes()) for item in X]  # images, of any sizes
    values = _table(X)
    if values.dtype.kind in "biuf":
        return [hash((row + 0.0).astype(np.float64).tobytes()) for row in values]
    return [hash(tuple(map(str, row))) for row in values]


def copies(X: RawRows) -> Array | None:
    """For each row, the number of the first row that equals it; None if no row is a copy.

    In a table of a few coarse columns different cases coincide, as new ones will too. Those are no copies.
    """
    first: dict[Hashable, int] = {}
    original = np.array([first.setdefault(key, number) for number, key in enumerate(row_keys(X))])
    if len(first) in (1, len(original)):
        return None
    observed, expected, columns = _share_of_equal_pairs(np.bincount(original)), 1.0, 0
    for counts in _value_counts(X):
        expected *= _share_of_equal_pairs(counts)
        columns += 1
        if expected < _CHANCE * observed:
            return original
    return original if columns <= 1 and len(first) >= _VARIED else None


def _share_of_equal_pairs(counts: Array) -> float:
    total = float(counts.sum())
    return float(counts @ (counts - 1.0)) / (total * (total - 1))


def _value_counts(X: RawRows) -> Iterator[Array]:
    """How often each value occurs, column by column."""
    if is_sparse(X):
        order = np.argsort(X.indices, kind="stable")
        for values in np.split(X.data[order], np.flatnonzero(np.diff(X.indices[order])) + 1):
            yield np.append(np.unique(values, return_counts=True)[1], X.shape[0] - len(values))
    elif not isinstance(X, list) or isinstance(X[0], list | tuple):
        for column in _table(X).T:
            yield np.unique(column.astype(str) if column.dtype == object else column, return_counts=True)[1]


def _table(X: RawRows) -> Array:
    values = np.asarray(X, dtype=object if isinstance(X, list) else None)
    return values.reshape(len(values), -1)
