"""Near copies: rows that are far closer to each other than to any other neighbour."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from usvm._runtime.threads import chunks
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.distances import centred, nearest, squared_distances
from usvm._solver.kernels.features import Features
from usvm._solver.kernels.kernel import BLOCK_ENTRIES

_MOST_COPIES = 30  # of one row
_FEWEST_SETS = 16  # fewer sets of close rows are the clusters of the data
_PROBES, _FEWEST_ROWS = 200, 8  # rows that are asked whether they have near copies, and that must say so
_CUTS = 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01  # ratios that may part copies from close rows
_NARROWEST_GAP, _WIDE_GAP = 0.9, 0.2  # as ratios
_FAR_CLOSER, _AROUND = 1 / 3, 10  # as a ratio to the distance of the neighbour this far down the list
_CELL = 4000  # rows that are all measured against each other
_CUTTINGS = 4  # of more rows into such cells, since each cutting parts some copies


class _Gaps(NamedTuple):
    """For some rows, the gap after each of their nearest neighbours."""

    rows: Array
    neighbours: Array
    ratios: Array  # the neighbour's distance over the next one's: 1 is no gap, and near 0 a wide one
    beyond: Array  # the next one's distance over that of the neighbour four times as far down the list

    def before_widest(self) -> Array:
        """A number for the set of each row and its neighbours up to its widest gap."""
        inside = np.arange(self.ratios.shape[1]) <= self.ratios.argmin(axis=1)[:, None]
        return np.asarray(self.rows**2 + (inside * self.neighbours**2).sum(axis=1))

    def links(self, cut: float) -> Array:
        """Each row over the neighbours before its last wide gap or else its widest, in two lines."""
        widest = self.ratios.min(axis=1, keepdims=True)
        is_gap = (self.ratios < cut) & (self.ratios <= np.maximum(widest, _WIDE_GAP))
        is_before = np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1]
        return np.array([self.rows[np.nonzero(is_before)[0]], self.neighbours[is_before]])


def near_copies(points: Rows, classes: Array, judged: Array) -> Array | None:
    """Rows over their near copies, in two lines; None if the `judged` rows show none.

    No two `points` are equal. `classes` numbers each row's class.
    """
    if len(classes) < 2 * _FEWEST_SETS:
        return None
    rows, sizes = centred(points), np.bincount(classes)[classes]
    probes = _gaps(rows, np.random.default_rng(0).permutation(judged)[:_PROBES], classes, sizes)
    # Their neighbours are only asked if their agreement could decide it.
    cut = _cut(probes, probes) and _cut(probes, _gaps(rows, probes.neighbours[:, 0], classes, sizes))
    if cut is None:
        return None
    gaps = (
        (cell, _gaps(rows[cell], np.arange(len(cell)), classes[cell], sizes[cell])) for cell in _cells(rows)
    )
    return np.hstack([cell[found.links(cut)] for cell, found in gaps])


def far_closer(points: Rows, is_asking: Array) -> Array:
    """For each asking row, one that does not ask and is far closer than its other neighbours; or −1.

    A row that has none among a sample of the asking rows has none among all, which spares most of the work.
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
    """The ratio below which a gap sets near copies apart; None if chance explains the gaps of the probes.

    A gap counts if the probe's nearest neighbour finds the same set of rows before it, and if it is wider
    than the spread of the distances beyond it. Chance gives such gaps to under half of the rows. It does so
    most often along a line, where their ratios are spread evenly and leave no valley.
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
    # Close rows that are most of their class are that class.
    classmates = 1 + np.cumsum(classes[neighbours] == classes[asking, None], axis=1)
    ratios[2 * classmates > np.maximum(class_sizes[asking, None], 2)] = 1
    return _Gaps(asking, neighbours, ratios, following / distances[:, 7::4])


def _nearest(rows: Features, asking: Array, count: int) -> tuple[Array, Array]:
    """So many neighbours of each asking row, the nearest first, and their distances."""
    squares = squared_distances(rows[asking], rows)
    squares[np.arange(len(asking)), asking] = np.inf
    neighbours, squares = nearest(squares, count)
    return neighbours, np.sqrt(squares) + 1e-300


def _cells(rows: Features) -> Iterator[Array]:
    """Sets of rows that lie together, from halving them along random directions."""
    random = np.random.default_rng(0)
    waiting = [np.arange(len(rows))] * (_CUTTINGS if len(rows) > _CELL else 1)
    while waiting:
        cell = waiting.pop()
        if len(cell) <= _CELL:
            yield cell
        else:
            waiting += np.array_split(cell[np.argsort(rows[cell].times(random.normal(size=rows.width)))], 2)
