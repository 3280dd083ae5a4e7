"""Rows that were written more than once. Held out from their copies, they would be tested on themselves."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from usvm._task.content import Content
from usvm._task.near import near_copies
from usvm._types import Array

_CHANCE = 0.2  # equal rows are coincidences if independent columns would give this share of them
_VARIED = 20  # distinct values, from which a column is not coarse


def find_copies(content: Content, classes: Array, first: int = 0) -> Array:
    """For each row, the number of the first row that it is a copy of, or else its own.

    `classes` numbers each row's class. Whether there are near copies is judged on the rows from `first` on.
    """
    originals, own = content.originals(), np.arange(len(classes))
    distinct = np.flatnonzero(originals == own)
    points = content.points() if len(distinct) == len(own) else content.points()[distinct]
    near = near_copies(points, classes[distinct], np.searchsorted(distinct, np.unique(originals[first:])))
    if near is None:
        return originals if _exceed_chance(content, originals) else own
    links = np.hstack([[own, originals], distinct[near]])
    sets = connected_components(sparse.coo_matrix((np.ones(links.shape[1]), links), (len(own), len(own))))[1]
    return np.asarray(np.unique(sets, return_index=True)[1][sets])


def _exceed_chance(content: Content, originals: Array) -> bool:
    """Whether equal rows are copies. In a few coarse columns different cases coincide, as new ones will."""
    sizes = np.unique(originals, return_counts=True)[1]
    if len(sizes) in (1, len(originals)):
        return False
    observed, expected = _share_of_equal_pairs(sizes), 1.0
    for counts in content.value_counts():
        expected *= _share_of_equal_pairs(counts)
        # Rows that agree in a varied column, such as a text, would not agree in all the others by chance.
        gives_the_row = len(counts) >= _VARIED and len(sizes) - len(counts) <= np.sum(counts > 1) / 10
        if gives_the_row or expected < _CHANCE * observed:
            return True
    # Chance leaves some rows single. It does not write every row twice, or three times.
    return bool(
        len(sizes) >= _VARIED and expected < observed and np.gcd.reduce(sizes) == np.median(sizes) > 1
    )


def _share_of_equal_pairs(counts: Array) -> float:
    total = float(counts.sum())
    return float(counts @ (counts - 1.0)) / (total * (total - 1))
