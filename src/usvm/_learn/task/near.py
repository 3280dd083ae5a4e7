"""Finding near-duplicates: rows that are far closer to each other than to any other neighbour."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from usvm._runtime.threads import chunks
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.distances import centred, nearest, squared_distances
from usvm._solver.kernels.features import Features
from usvm._solver.kernels.kernel import BLOCK_ENTRIES

_MOST_COPIES = 30  # near-duplicates of one row
_FEWEST_SETS = 16  # fewer sets of close rows than this are clusters, not near-duplicates
_PROBES, _FEWEST_ROWS = 200, 8  # rows sampled to test for near-duplicates, and how many must have some
_CUTS = 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01  # candidate thresholds on a gap's ratio
_NARROWEST_GAP, _WIDE_GAP = 0.9, 0.2  # as ratios of successive neighbours' distances
_FAR_CLOSER, _AROUND = 1 / 3, 10  # "far closer" is under 1/3 of the distance to the 10th neighbour
_CELL = 4000  # the most rows in a cell, within which all pairwise distances are computed
_CUTTINGS = 4  # random partitions of larger data into cells, since each one separates some duplicates


class _Gaps(NamedTuple):
    """For some rows, the gap (jump in distance) after each of their nearest neighbours."""

    rows: Array
    neighbours: Array
    ratios: Array  # the neighbour's distance over the next one's: 1 is no gap, and near 0 a wide one
    beyond: Array  # the next neighbour's distance over that of the neighbour with four times its rank

    def before_widest(self) -> Array:
        """Return a hash of the set formed by each row and its neighbours before its widest gap."""
        inside = np.arange(self.ratios.shape[1]) <= self.ratios.argmin(axis=1)[:, None]
        return np.asarray(self.rows**2 + (inside * self.neighbours**2).sum(axis=1))

    def links(self, cut: float) -> Array:
        """Pair each row with its neighbours before its last wide gap, or else its widest. Shape (2, n)."""
        widest = self.ratios.min(axis=1, keepdims=True)
        is_gap = (self.ratios < cut) & (self.ratios <= np.maximum(widest, _WIDE_GAP))
        is_before = np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1]
        return np.array([self.rows[np.nonzero(is_before)[0]], self.neighbours[is_before]])


def near_copies(points: Rows, classes: Array, judged: Array) -> Array | None:
    """Return (row, near-duplicate) pairs with shape (2, n), or None if the `judged` rows have none.

    No two `points` may be equal. `classes` holds each row's class index.
    """
    if len(classes) < 2 * _FEWEST_SETS:
        return None
    rows, sizes = centred(points), np.bincount(classes)[classes]
    probes = _gaps(rows, np.random.default_rng(0).permutation(judged)[:_PROBES], classes, sizes)
    # The probes' nearest neighbours are examined only if their agreement could change the result.
    cut = _cut(probes, probes) and _cut(probes, _gaps(rows, probes.neighbours[:, 0], classes, sizes))
    if cut is None:
        return None
    gaps = (
        (cell, _gaps(rows[cell], np.arange(len(cell)), classes[cell], sizes[cell])) for cell in _cells(rows)
    )
    return np.hstack([cell[found.links(cut)] for cell, found in gaps])


def far_closer(points: Rows, is_asking: Array) -> Array:
    """For each `is_asking` row, find a non-asking row that is far closer than its other neighbours, or −1.

    The first pass includes only a sample of the asking rows as neighbours. A row with no match there has none
    among all rows either, which saves most of the work.
    """
    rows, asking = centred(points), np.flatnonzero(is_asking)
    count = min(_AROUND, len(rows) // _FEWEST_SETS + 1)
    sample = np.union1d(np.flatnonzero(~is_asking), asking[:: len(asking) // _PROBES + 1])

    def closer(asking: Array, among: Array) -> Array:
        others, found = rows[among], np.full(len(asking), -1)
        for part in chunks(len(asking), len(among), BLOCK_ENTRIES):
            squares = squared_distances(rows[asking[part]], others)
            squares[asking[part, None] == among] = np.inf
            places, squares = nearest(squares, count)
            is_close = ~is_asking[among[places]] & (squares < _FAR_CLOSER**2 * squares[:, -1:])
            found[part] = np.where(is_close, among[places], -1).max(axis=1)
        return found

    found = closer(asking, sample)
    found[found >= 0] = closer(asking[found >= 0], np.arange(len(rows)))
    return found


def _cut(probes: _Gaps, closest: _Gaps) -> float | None:
    """Return the gap ratio below which rows are near-duplicates, or None if chance explains the probes' gaps.

    A gap counts if the probe's nearest neighbour finds the same set of rows before it, and if it is wider
    than the spread of the distances beyond it. Chance gives such gaps to under half of the rows. It does so
    most often for rows along a line, where the histogram of the ratios is flat and has no valley.
    """
    widest, size = probes.ratios.min(axis=1), len(probes.rows)
    counts = probes.before_widest() == closest.before_widest()
    counts &= widest < probes.beyond[np.arange(size), probes.ratios.argmin(axis=1)]
    if np.sum(counts & (widest < _NARROWEST_GAP)) >= size / 2 + 2 * np.sqrt(size):
        return _NARROWEST_GAP
    for cut in _CUTS:
        top, below = min(4 * cut, (1 + cut) / 2), np.sum(counts & (widest < cut))
        in_valley, if_even = np.sum((cut <= widest) & (widest < top)), below * (top / cut - 1)
        if below >= _FEWEST_ROWS and in_valley + 2 <= if_even / 5:
            return float(np.sqrt(cut * top))
    return None


def _gaps(rows: Features, asking: Array, classes: Array, class_sizes: Array) -> _Gaps:
    most = min(_MOST_COPIES, len(rows) // _FEWEST_SETS - 1)
    parts = [
        _nearest(rows, asking[part], 4 * most + 4) for part in chunks(len(asking), len(rows), BLOCK_ENTRIES)
    ]
    neighbours, distances = map(np.vstack, zip(*parts, strict=True))
    neighbours, following = neighbours[:, :most], distances[:, 1 : most + 1]
    ratios = distances[:, :most] / following
    # A set of close rows that makes up most of its class is a cluster, not a set of duplicates.
    classmates = 1 + np.cumsum(classes[neighbours] == classes[asking, None], axis=1)
    ratios[2 * classmates > np.maximum(class_sizes[asking, None], 2)] = 1
    return _Gaps(asking, neighbours, ratios, following / distances[:, 7::4])


def _nearest(rows: Features, asking: Array, count: int) -> tuple[Array, Array]:
    """Return the `count` nearest neighbours of each `asking` row, nearest first, and their distances."""
    squares = squared_distances(rows[asking], rows)
    squares[np.arange(len(asking)), asking] = np.inf
    neighbours, squares = nearest(squares, count)
    return neighbours, np.sqrt(squares) + 1e-300


def _cells(rows: Features) -> Iterator[Array]:
    """Yield sets of nearby rows, made by repeatedly halving the rows along random directions."""
    random = np.random.default_rng(0)
    waiting = [np.arange(len(rows))] * (_CUTTINGS if len(rows) > _CELL else 1)
    while waiting:
        cell = waiting.pop()
        if len(cell) <= _CELL:
            yield cell
        else:
            waiting += np.array_split(cell[np.argsort(rows[cell].times(random.normal(size=rows.width)))], 2)
