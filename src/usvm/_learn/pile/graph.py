"""A similarity kernel along the graph that joins each row to its nearest neighbours."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from usvm._runtime.threads import chunks, in_threads
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.distances import centred, nearest, squared_distances
from usvm._solver.kernels.features import Features

_NEIGHBOURS = 15  # neighbours of each row; fewer in a small graph
_WALK = 0.99  # the probability that a random walk on the graph takes one more step
_CENTRING = 0.9  # the fraction of the leading eigenvector's component that is removed
_STEPS, _COLUMNS = 30, 32  # Chebyshev steps, and the columns that one thread computes at a time
_CELL, _OVERLAP = 1000, 5  # rows in a cell on average, and the cells in which each row is a candidate
_PIVOTS = 400  # random reference rows; distances to them give a row's cell and neighbourhood radius
_AROUND, _ROUNDS = 8, 5  # pivots in a neighbourhood, and rounds of k-means
_BLOCK = 2**19  # distances computed at a time


def likeness(rows: Rows, first: int) -> Array:
    """Return the graph kernel between all rows and the `first` rows, scaled so that its diagonal is 1."""
    weights = edge_weights(centred(rows))
    roots = np.sqrt(np.asarray(weights.sum(axis=1)).ravel())
    walk = sparse.csr_matrix(
        sparse.diags(_WALK / roots) @ weights @ sparse.diags(1 / roots), dtype=np.float32
    )
    leading = (roots / np.linalg.norm(roots)).astype(np.float32)  # the walk's leading eigenvector
    kernel = np.empty((len(roots), first), np.float32)

    def fill(columns: slice) -> None:
        common = np.outer(leading, leading[columns])
        sources = np.eye(*common.shape, -columns.start, np.float32) - common
        kernel[:, columns] = _spread(walk, sources) + (1 - _CENTRING) / (1 - _WALK) * common

    in_threads(fill, chunks(first, 1, _COLUMNS))
    own = kernel.diagonal().copy()
    kernel /= np.sqrt(own)
    kernel /= np.sqrt(np.append(own, np.full(len(kernel) - first, own.mean())))[:, None]
    return kernel


def _spread(walk: sparse.csr_matrix, sources: Array) -> Array:
    """Return (I − walk)⁻¹ sources, by Chebyshev iteration.

    The iteration applies the same positive polynomial of `walk` to all sources, so the kernel is positive
    definite.
    """
    solution, residual, step, ratio = sources.copy(), sources.copy(), sources.copy(), _WALK
    for _ in range(_STEPS):
        residual -= step
        residual += walk @ step
        before, ratio = ratio, 1 / (2 / _WALK - ratio)
        step *= ratio * before
        step += 2 * ratio / _WALK * residual
        solution += step
    return solution


def edge_weights(rows: Features) -> sparse.csr_matrix:
    """Return the symmetric matrix of the graph's edge weights."""
    size = len(rows)
    count = min(_NEIGHBOURS, int(np.ceil(0.6 * np.sqrt(size))), size - 1)
    neighbours, distances = _neighbours(rows, count)
    further = distances - distances[:, :1]
    values = np.exp(-1.5 * further / (further.mean(axis=1, keepdims=True) + 1e-12))
    starts = np.arange(size + 1) * count
    weights = sparse.csr_matrix((values.ravel(), neighbours.ravel(), starts), (size, size))
    weights = (weights + weights.T) / 2
    # Weight each edge by the neighbours that its ends share. An accidental link between clusters has few.
    around = weights + sparse.diags(weights.max(axis=1).toarray().ravel())
    around = sparse.diags(1 / np.sqrt(np.asarray(around.power(2).sum(axis=1)).ravel())) @ around
    transposed = around.T.tocsr()
    shared = in_threads(
        lambda part: weights[part].multiply(around[part] @ transposed), chunks(size, 1, _CELL)
    )
    return sparse.vstack(shared, format="csr")


def _neighbours(rows: Features, count: int) -> tuple[Array, Array]:
    """Return each row's nearest neighbours, and their squared distances.

    Distances are scaled by both rows' neighbourhood radii, so that a central row is not everyone's neighbour.
    """
    pivots = np.random.default_rng(0).permutation(len(rows))[:_PIVOTS]
    pivot_rows = rows[pivots]
    to_pivots, radii = np.empty((len(rows), len(pivots)), np.float32), np.empty(len(rows))
    neighbours, distances = np.empty((len(rows), count), int), np.empty((len(rows), count))

    def place(part: slice) -> None:
        squares = squared_distances(rows[part], pivot_rows)
        to_pivots[part] = squares / (squares.max(axis=1, keepdims=True) + 1e-300)
        squares[np.arange(len(rows))[part, None] == pivots] = np.inf
        radii[part] = np.sqrt(nearest(squares, min(count, _AROUND))[1].mean(axis=1))

    def link(asking: Array, candidates: Array, candidate_rows: Features) -> None:
        squares = squared_distances(rows[asking], candidate_rows)
        squares /= radii[candidates]
        squares[np.arange(len(asking)), np.searchsorted(candidates, asking)] = np.inf
        places, least = nearest(squares, count)
        neighbours[asking], distances[asking] = candidates[places], least / radii[asking, None]

    in_threads(place, chunks(*to_pivots.shape, _BLOCK))
    radii += 1e-6 * np.median(radii) or 1.0
    for members, candidates in _cells(to_pivots):
        parts = [members[part] for part in chunks(len(members), len(candidates), _BLOCK)]
        in_threads(partial(link, candidates=candidates, candidate_rows=rows[candidates]), parts)
    return neighbours, distances


def _cells(to_pivots: Array) -> Iterator[tuple[Array, Array]]:
    """Yield each cell of nearby rows, with its sorted candidate neighbours. Small data is a single cell."""
    every = np.arange(len(to_pivots))
    if (n_cells := len(every) // _CELL) <= _OVERLAP:
        yield every, every
        return
    places = _of_unit_length(to_pivots - to_pivots.mean(axis=1, keepdims=True))
    places = _of_unit_length(places - places.mean(axis=0))
    centres = places[np.random.default_rng(0).permutation(every)[:n_cells]]
    for _ in range(_ROUNDS):
        is_member = (places @ centres.T).argmax(axis=1) == np.arange(n_cells)[:, None]
        centres = _of_unit_length(is_member @ places)
    ranked = np.argsort(-places @ centres.T, axis=1)[:, :_OVERLAP]
    for cell in np.unique(ranked[:, 0]):
        candidates = every[(ranked == cell).any(axis=1)]
        yield every[ranked[:, 0] == cell], candidates if len(candidates) > _NEIGHBOURS else every


def _of_unit_length(rows: Array) -> Array:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-30)))
