"""A rejector that also learns from a sorted pile, and the scores of rows that had no part in sorting it."""

import numpy as np

from usvm._evaluation.encoding import Encoding
from usvm._kernels.features import stack
from usvm._model.rejector import RIDGE, UNIVERSUM, candidates, combined
from usvm._open_set.fitting import Formula, rejector_of, system_of
from usvm._pile.sorting import SortedPile, Sorter
from usvm._sampling import places_in_class, turns
from usvm._solver.cholesky import Cholesky
from usvm._task.task import Task, joined
from usvm._types import Array

_COST = 0.1  # of a pile row, against a labelled one
_SURE = 0.7  # the chance from which a pile row joins its class's span
_SPAN_ROWS = 300  # that a span is filled up to
_TURNS = 10


class PileFit:
    """As `RejectorFit`. The system's rows are the scored ones, the pile's, and the Universum's."""

    def __init__(self, task: Task, encoding: Encoding, formula: Formula) -> None:
        assert task.pile is not None
        labelled, pile = encoding.labelled, encoding(task.pile)
        pools = [encoding(pool) for pool in task.pools if len(pool)]
        self._is_scored, self._base = labelled.weights > 0, formula.base
        self.scored = scored = labelled.where(self._is_scored)
        self.sorter, self._units = Sorter(scored, pile), joined([scored, pile, *pools], "units")
        sorted_pile = self.sorter.sort(scored)
        costs = np.append(np.ones(len(scored)), np.full(len(pile), _COST))
        X, universum = stack([scored.X, pile.X]), [pool.X for pool in pools]
        self._system, kernel = system_of(X, self._targets(sorted_pile), costs, universum, scored, formula)
        every = np.ones(len(self._units), bool)
        codes = self._codes(sorted_pile, every)
        self.rejector = rejector_of(self._system, kernel, stack([X, *universum]), codes, every, formula)

    def held_out(self, blocks: Array, lifts: Array) -> Array:
        """The score of each scored row, with the pile sorted anew and the model fitted without its block."""
        scored, K = self.scored, self._system.K
        turn, scores = turns(scored.codes, blocks[self._is_scored], _TURNS), np.full(len(scored), -np.inf)
        for held in (np.flatnonzero(turn == one) for one in np.unique(turn)):
            stays = ~np.isin(self._units, scored.units[held])
            sorted_pile = self.sorter.sort(scored.where(stays[: len(scored)]))
            outputs = self._system.leave_out(np.where(stays, -1, 0), self._targets(sorted_pile))[held]
            codes = self._codes(sorted_pile, stays)
            mean = (codes != UNIVERSUM) / max(np.sum(codes != UNIVERSUM), 1)
            towards_centre = K @ mean
            for code, asking in candidates(outputs, lifts):
                rows, members = held[asking], np.flatnonzero(codes == code)
                products = K[np.ix_(members, rows)]
                explained = (products * Cholesky(K[np.ix_(members, members)], RIDGE).solve(products)).sum(
                    axis=0
                )
                own = combined(outputs[asking, code], explained, towards_centre[rows], mean @ towards_centre)
                scores[rows] = np.maximum(scores[rows], own + lifts[code])
        return scores

    def _targets(self, pile: SortedPile) -> Array:
        own = np.eye(len(self.scored.classes))[self.scored.codes] + self._base
        return np.vstack([own, pile.chances[:, None] * (pile.probabilities + self._base)])

    def _codes(self, pile: SortedPile, stays: Array) -> Array:
        """For each row of the system, the class whose span it serves."""
        codes, first = np.full(len(stays), UNIVERSUM), len(self.scored)
        codes[:first] = self.scored.codes
        sure = np.flatnonzero(pile.chances > _SURE)
        classes = pile.probabilities[sure].argmax(axis=1)
        room = _SPAN_ROWS - np.bincount(self.scored.codes)
        fits = places_in_class(classes, np.random.default_rng(0)) < room[classes]
        codes[first + sure[fits]] = classes[fits]
        return np.where(stays, codes, UNIVERSUM)
