"""From the labels and the graph to each pile row's chance of being of a class, and of which."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax
from scipy.stats import rankdata

from usvm._examples import Examples
from usvm._kernels.features import stack
from usvm._pile.graph import likeness
from usvm._sampling import turns, within_cap
from usvm._solver.cholesky import Cholesky
from usvm._types import Array

_LABELLED_ROWS = 3000  # in the graph, at most
_FEW_ROWS = 300  # up to which a held-out row would move the share enough to flatter itself
_RIDGE = 0.1
_TURNS = 5
_REACH = 0.9  # with less the estimate is noisier, and with more it counts more strangers
_SLOPE = 5  # of the softmax, over outputs in units of the best one
_FIRMNESS = 1.25  # of a chance's probit, against the normal score of the row's rank


class SortedPile(NamedTuple):
    rows: Examples
    chances: Array  # that each row is of a class
    probabilities: Array  # of each class, if it is

    def without(self, units: Array) -> "SortedPile":
        kept = ~np.isin(self.rows.units, units)
        return SortedPile(self.rows.where(kept), self.chances[kept], self.probabilities[kept])


class Sorter:
    """Sorts a pile by any part of the labelled rows. The others stay in the graph, without their labels.

    `share` is that of the pile's distinct rows that are of the classes. By default it is estimated.
    """

    def __init__(self, labelled: Examples, pile: Examples, share: float | None = None) -> None:
        self._labelled, self._pile = labelled.where(within_cap(labelled.codes, _LABELLED_ROWS)), pile
        self._likeness = likeness(stack([self._labelled.X, pile.X]), len(self._labelled))
        self.share = self.estimate(_REACH) if share is None else share

    def sort(self, by: Examples) -> SortedPile:
        taught = np.isin(self._labelled.numbers, by.numbers)
        share = self.share if taught.all() or len(taught) > _FEW_ROWS else self.estimate(_REACH, taught)
        outputs = self._outputs(taught)[len(taught) :]
        best = outputs.max(axis=1)
        standings = ndtri(rankdata(best) / (len(best) + 1))
        # The offset makes the mean chance the share.
        chances = ndtr(_FIRMNESS * standings + np.hypot(1, _FIRMNESS) * ndtri(share))
        return SortedPile(
            self._pile, chances, softmax(_SLOPE * outputs / (abs(best[:, None]) + 1e-12), axis=1)
        )

    def look_known(self) -> Array:
        """Picks the pile's likeliest rows, as many as are thought to be of the classes."""
        places = np.argsort(np.argsort(-self.sort(self._labelled).chances, kind="stable"))
        return np.asarray(places < round(self.share * len(places)))

    def _outputs(self, taught: Array) -> Array:
        """Of every row and class, by ridge regression on the labels of some labelled rows."""
        labelled, rows = self._labelled, np.flatnonzero(taught)
        coefficients = np.zeros((len(labelled), len(labelled.classes)))
        targets = labelled.codes[rows, None] == np.arange(len(labelled.classes))
        coefficients[rows] = Cholesky(self._likeness[np.ix_(rows, rows)], _RIDGE).solve(targets)
        return self._likeness @ coefficients

    def estimate(self, reach: float, taught: Array | None = None) -> float:
        """The share, from how much of the pile outscores each held-out labelled row.

        If few strangers outscore the better half of the classes' rows, the share is twice the part of the
        pile that does. That is averaged over such parts, of up to `reach` of those rows.
        """
        labelled, above = self._labelled, list[float]()
        taught, turn = np.ones(len(labelled), bool) if taught is None else taught, np.full(len(labelled), -1)
        turn[taught] = turns(labelled.codes[taught], labelled.units[taught], _TURNS)
        for held in (turn == one for one in np.unique(turn[taught])):
            own, piled = np.split(self._outputs(taught & ~held).max(axis=1), [len(labelled)])
            judged = held & np.isin(labelled.codes, labelled.codes[taught & ~held])
            above += list(1 - np.searchsorted(np.sort(piled), own[judged], side="right") / len(piled))
        if not above:  # no class has a row to spare
            return 0.5
        levels = np.linspace(reach / 3, reach, 15)
        return float(min(np.quantile(above, levels, method="weibull").mean() / levels.mean(), 1))
