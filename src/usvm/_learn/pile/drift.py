"""Detecting drift: the pile's class members score lower than labelled rows. See docs/methods/rejection.md."""

import numpy as np

from usvm._learn.known_scores import KnownScores
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.distances import centred, nearest, squared_distances
from usvm._solver.kernels.features import stack

_LOWEST = 0.2  # below this quantile of the labelled rows' scores, strangers are too common to judge drift
_NEIGHBOURS = 10
_MOST_ROWS = 150  # the most labelled rows counted in a standard error, so that a slight difference is ignored
_FEWEST_ROWS = 50  # of the pile
# In standard errors, from no evidence of drift to certain drift:
_CROWDING, _BOTH_SIGNS = (0.5, 2.5), (2.0, 5.0)
_UPPER = 0.7  # the pile's quantile that matches the labelled median if the pile has few strangers
_USUAL_GAP = 0.7  # standard deviations of the labelled rows' scores


def allowance_for_drift(known: KnownScores, labelled: Rows, pile_scores: Array, pile: Rows) -> float:
    """Return how much to lower the rejection threshold to allow for drift.

    A pile also scores low if few of its rows belong to the classes. So at most half of a gap up to
    `_USUAL_GAP` is allowed for, and any more needs the combined evidence of crowding and centrality.
    """
    if len(pile_scores) < _FEWEST_ROWS:
        return 0.0
    size = min(known.independent, _MOST_ROWS)
    gap = max(known.threshold(0.5) - np.quantile(pile_scores, _UPPER), 0)
    usual, crowding = min(gap, _USUAL_GAP * known.scores.std()), _crowding(known, pile_scores, size)
    by_both = np.interp(crowding + _centrality(labelled, pile, size), _BOTH_SIGNS, [0, 1])
    by_either = max(np.interp(crowding, _CROWDING, [0, 1]), by_both)
    return float(by_either * usual / 2 + by_both * (gap - usual))


def _crowding(known: KnownScores, pile_scores: Array, size: float) -> float:
    """Return a z-score for how much the pile's upper scores crowd at the low end of the labelled scores."""
    ranks = known.rate(pile_scores[pile_scores > known.threshold(_LOWEST)])
    if not len(ranks):
        return 0.0
    evenness = (ranks.mean() - _LOWEST) / (1 - _LOWEST)
    return _standard_errors(0.5 - evenness, len(ranks), (1 - _LOWEST) * size)


def _centrality(labelled: Rows, pile: Rows, size: float) -> float:
    """Return a z-score for how much more central the labelled rows are than the pile's own rows.

    Rows that were written as examples lie in the middle of their neighbours in the pile. A row's *outlier
    factor* is its distance from those neighbours, divided by their distance from their own neighbours.
    """
    rows, first = centred(stack([labelled, pile])), labelled.shape[0]
    squares = squared_distances(rows, rows[first:])
    np.fill_diagonal(squares[first:], np.inf)
    neighbours, least = nearest(squares, _NEIGHBOURS)
    radii = np.sqrt(np.maximum(least, 0)).mean(axis=1) + 1e-12
    own, others = np.split(radii / radii[first:][neighbours].mean(axis=1), [first])
    rank = np.searchsorted(np.sort(others), own).mean() / len(others)
    return _standard_errors(0.5 - rank, len(others), size)


def _standard_errors(gap: float, n_rows: float, n_others: float) -> float:
    """Convert a difference between two samples' mean ranks, scaled from 0 to 1, to standard errors."""
    return float(gap / np.sqrt((1 / n_rows + 1 / n_others) / 12))
