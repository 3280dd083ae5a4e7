"""Sorting the pile: estimating each row's probability of belonging to any class, and to each class."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, softmax

from usvm._learn.known_scores import KnownScores
from usvm._learn.pile.graph import likeness
from usvm._learn.task.examples import NAME, RANDOM, Examples
from usvm._learn.task.task import joined
from usvm._runtime.memo import Memo
from usvm._runtime.sampling import by_content, turns, within_cap
from usvm._runtime.types import Array
from usvm._solver.kernels.distances import centred, median_distance
from usvm._solver.kernels.expansion import Expansion
from usvm._solver.kernels.features import stack
from usvm._solver.kernels.kernel import Kernel
from usvm._solver.optimisers.cholesky import Cholesky

_FITTED_ROWS = 2000, 6000  # bounds on the pile rows that a model is fitted to; the rest only help sort
_FITTED_OF_A_CLASS = 40  # fitted rows per class, within those bounds
_LABELLED_ROWS = 3000  # the most labelled rows used for sorting
_GRAPH_ENTRIES = 10**8  # the limit on labelled rows × pile rows
_FEW_ROWS = 300  # up to this many labels, one label can bias the share, so each fold estimates its own
_GRAPH_RIDGE, _RBF_RIDGE = 0.3, 0.03
_TURNS = 5
_REACH = 0.9  # the top quantile used for the share: lower is noisier, and higher counts more strangers
_WORTH = 15  # the estimate of the share counts as this many random rows
_SLOPE = 5
_FIRMNESS = 1.25  # the slope of the membership probit against the normal score of the row's rank
_EVENING, _EVENING_ROUNDS = 0.7, 10  # strength and rounds of class balancing; 1 would make classes equal
_ONE_SIDED = 0.22, 0.42  # as the skew crosses this range, the graph's weight falls to 0
_HALF_TRUSTED = 25  # pile rows per class at which the graph gets half of the weight
_SURE = 0.7  # a row is sure if its most probable class has a higher probability than this
_PRIOR_ROWS = 5  # pseudo-rows per class, which stabilise the skew of a small pile


class SortedPile(NamedTuple):
    rows: Examples
    chances: Array  # the probability that each row belongs to some class
    probabilities: Array  # the probability of each class, given that the row belongs to one
    targets: Array  # the training target for each class: 1 for a sure row of that class, 0 for a stranger
    is_sure: Array  # whether the row's class is known with confidence
    doubts: Array  # from 0 to 1: high between two classes, and where the two regressions disagree

    def without(self, groups: Array) -> "SortedPile":
        kept = ~np.isin(self.rows.groups, groups)
        return SortedPile(self.rows.where(kept), *(values[kept] for values in self[1:]))


class Sorter:
    """Sorts a pile using any subset of the labels. The other labelled rows stay in the graph, unlabelled.

    The *known* rows are the labelled rows, any class `names`, and the Universum. Two ridge regressions on
    them give every row an output for each class: one with the graph kernel, and one with an RBF kernel. A
    `taught` argument is a mask of the known rows to train on.
    """

    def __init__(
        self,
        labelled: Examples,
        pile: Examples,
        names: Examples | None = None,
        universum: Sequence[Examples] = (),
    ) -> None:
        most = min(_LABELLED_ROWS, _GRAPH_ENTRIES // len(pile))
        self._labelled, self._pile = labelled.where(within_cap(labelled.codes, most)), pile
        of_classes = [self._labelled, names] if names else [self._labelled]
        known = [*of_classes, *universum]
        self._groups, self._known = joined(known, "groups"), stack([rows.X for rows in known])
        n_classes, size = len(labelled.classes), len(self._groups)
        codes = np.append(joined(of_classes, "codes"), np.full(sum(map(len, universum)), n_classes))
        self._targets = np.eye(n_classes + 1)[codes]  # the last output is the Universum's
        n_fitted = np.clip(_FITTED_OF_A_CLASS * n_classes, *_FITTED_ROWS)
        self.fitted_positions = np.sort(np.random.default_rng(0).permutation(len(pile))[:n_fitted])
        self.fitted = pile.take(self.fitted_positions)
        self._kernel = Kernel("rbf", 1 / median_distance(self._labelled.X))
        self._along_graph = likeness(stack([self._known, pile.X]), size)
        rows = centred(stack([self._known, self.fitted.X]))
        along_graph = self._along_graph[np.r_[:size, size + self.fitted_positions]]
        self._graph = _Regression(along_graph, self._targets, _GRAPH_RIDGE)
        values = self._kernel.transform(rows.products(rows[:size]), rows, rows[:size])
        self._rbf = _Regression(values, self._targets, _RBF_RIDGE)
        self._n_random = [np.sum(joined(sets, "picked") == RANDOM) for sets in ([labelled], universum)]
        self._has_usual_rows = np.sum(pd.isna(labelled.picked)) >= n_classes  # rows not from a sheet
        # Whether the share can be estimated from any rows. If not, it is assumed to be one half.
        self.knows_share = any(self._n_random) or (self._has_usual_rows and len(labelled) > n_classes)
        n_labelled = len(self._labelled)
        self._blocks = by_content(self._labelled.groups, values[:n_labelled, :n_labelled].sum(axis=1))
        self._every = np.ones(size, bool)
        self._trust = self._estimated_trust()
        self._shares = Memo(travels=True)

    @property
    def share(self) -> float:
        """The estimated share of the pile's distinct rows that belong to the classes."""
        return self._share(self._every)

    def sort(self, by: Array, share: float | None = None, without: Sequence[int] | Array = ()) -> SortedPile:
        """Sort the `fitted` rows using the labelled rows numbered `by`. `share` is estimated if not given.

        The Universum is trained on too, except for its rows in the groups `without`, or in the groups of the
        other labelled rows.
        """
        is_held = ~np.isin(self._labelled.numbers, by)
        taught = ~np.isin(self._groups, np.append(self._labelled.groups[is_held], without))
        taught[: len(is_held)] = ~is_held
        if share is None:
            share = self._share(taught if len(is_held) <= _FEW_ROWS else self._every)
        along_graph, by_rbf = (own.outputs(taught)[len(taught) :] for own in (self._graph, self._rbf))
        return self._sorted(self.fitted, along_graph, by_rbf, share)

    @cached_property
    def whole(self) -> SortedPile:
        """The whole pile, sorted using all labels."""
        return self.whole_at(self.share)

    def whole_at(self, share: float) -> SortedPile:
        every = self._every
        along_graph = self._along_graph[len(every) :] @ self._graph.coefficients(every).astype(np.float32)
        coefficients = self._rbf.coefficients(every).T
        rbf = Expansion(self._kernel, self._known, coefficients, np.zeros(len(coefficients)))
        return self._sorted(self._pile, along_graph.astype(float), rbf.decision(self._pile.X), share)

    def look_known(self) -> Array:
        """Return a mask of the rows most likely to belong to a class, as many as the share implies."""
        return np.asarray(_places(-self.whole.chances) < round(self.share * len(self._pile)))

    def cautious_share(self, reach: float) -> float:
        """Estimate the share from the graph alone. A lower `reach` counts fewer strangers near a class."""
        return self._share_by(self._graph, self._every, reach)

    def _sorted(self, rows: Examples, along_graph: Array, by_rbf: Array, share: float) -> SortedPile:
        """Build the `SortedPile` from both regressions' outputs, whose last column is the Universum's."""
        (along_graph, towards_universum), by_rbf = np.hsplit(along_graph, [-1]), by_rbf[:, :-1]
        best = along_graph.max(axis=1)
        standings = ndtri((_places(best) + 1) / (len(best) + 1))
        # The offset makes the mean probability equal the share.
        chances = ndtr(_FIRMNESS * standings + np.hypot(1, _FIRMNESS) * ndtri(share))
        if towards_universum.any():
            chances *= softmax(_logits(np.column_stack([best, towards_universum])), axis=1)[:, 0]
        weight = self._trust * len(self._pile) / (len(self._pile) + _HALF_TRUSTED * by_rbf.shape[1])
        logits = weight * _logits(along_graph) + (1 - weight / 2) * _logits(by_rbf)
        probabilities = _evened(softmax(logits, axis=1), chances)
        targets = weight * chances[:, None] * probabilities + (1 - weight) * by_rbf
        is_sure = self._trust * chances * probabilities.max(axis=1) > _SURE
        mean = (softmax(_logits(along_graph), axis=1) + softmax(_logits(by_rbf), axis=1)) / 2
        second, first = np.sort(np.pad(mean, [(0, 0), (1, 0)]), axis=1)[:, -2:].T
        return SortedPile(rows, chances, probabilities, targets, is_sure, 1 - (first - second))

    def _estimated_trust(self) -> float:
        """Return how much to trust the graph, from 0 to 1. All folds share this, or their scores would jump.

        A class that fills most of the pile pulls the other classes' labelled rows into its own cluster, and
        the graph then mistakes most of that class for strangers. The RBF kernel does not depend on the pile,
        so it can measure the *skew*: the share of the pile that belongs to the classes, times the distance of
        the pile's class proportions from those of the labelled rows (or from equal proportions, if closer).
        """
        every, counts = self._every, self._targets[:, :-1].sum(axis=0)
        expected = counts / counts.sum()
        outputs = self._rbf.outputs(every)[len(every) :, :-1]
        # Remove the part common to all rows, which would favour the class with the most labels.
        best = (outputs - expected * outputs.sum(axis=1, keepdims=True)).argmax(axis=1)
        found = np.bincount(best, minlength=len(counts)) + _PRIOR_ROWS * len(counts) * expected
        usual = (
            expected,
            np.full(len(counts), 1 / len(counts)),
        )  # a sheet may have added to a few classes only
        gap = min(np.abs(found / found.sum() - own).sum() / 2 / max(1 - own.min(), 0.5) for own in usual)
        return float(np.interp(self._share_by(self._rbf, every, _REACH) * gap, _ONE_SIDED, [1, 0]))

    def _share(self, taught: Array) -> float:
        parts = (self._graph, self._trust), (self._rbf, 1 - self._trust)
        return self._shares.get(
            taught.tobytes(),
            lambda: sum(
                part * self._share_by(regression, taught, _REACH) for regression, part in parts if part
            ),
        )

    def _share_by(self, regression: "_Regression", taught: Array, reach: float) -> float:
        """Estimate the classes' share of the pile from how much of it outscores each held-out labelled row.

        If few strangers score as high as the top half of the classes' rows, the share is twice the fraction
        of the pile that does. This is averaged over top fractions up to `reach`. All classes get equal
        weight, since a large class may owe its size to one tight cluster. The result is then combined with
        the share among the sheets' random rows.
        """
        labelled, codes = self._labelled, self._labelled.codes
        rows, above = np.flatnonzero(taught[: len(codes)]), np.full(len(codes), np.nan)
        turn = turns(codes[rows], self._blocks[rows], _TURNS)
        for held in (rows[turn == number] for number in np.unique(turn)):
            rest = taught.copy()
            rest[held] = False
            judged = held[np.isin(codes[held], codes[rest[: len(codes)]]) & (labelled.picked[held] != NAME)]
            best = regression.outputs(rest)[:, :-1].max(axis=1)
            piled = np.sort(best[len(taught) :])
            above[judged] = 1 - np.searchsorted(piled, best[judged], side="right") / len(piled)
        judged = np.flatnonzero(~np.isnan(above))
        n_known, n_strangers = self._n_random
        if not (len(judged) and self._has_usual_rows):
            return float((n_known + 1) / (n_known + n_strangers + 2))
        weights = 1 / np.bincount(codes[judged])[codes[judged]]
        levels = np.linspace(reach / 3, reach, 15)
        parts = KnownScores(above[judged], weights, judged, codes[judged]).threshold(levels)
        share = float(min(parts.mean() / levels.mean(), 1))
        return float((n_known + _WORTH * share) / (n_known + n_strangers + _WORTH)) if n_strangers else share


class _Regression:
    """Ridge regression on any subset of the known rows. `kernel` is (known, then other rows) × known rows."""

    def __init__(self, kernel: Array, targets: Array, ridge: float) -> None:
        self._kernel, self._targets, self._ridge = kernel.astype(float), targets, ridge

    def coefficients(self, taught: Array) -> Array:
        coefficients, rows = np.zeros(self._targets.shape), np.flatnonzero(taught)
        coefficients[rows] = Cholesky(self._kernel[np.ix_(rows, rows)], self._ridge).solve(
            self._targets[rows]
        )
        return coefficients

    def outputs(self, taught: Array) -> Array:
        return np.asarray(self._kernel @ self.coefficients(taught))


def _logits(outputs: Array) -> Array:
    """Return logits: each row's outputs, scaled by the size of its largest output."""
    return np.asarray(_SLOPE * outputs / (abs(outputs.max(axis=1, keepdims=True)) + 1e-12))


def _evened(probabilities: Array, chances: Array) -> Array:
    """Partly equalise the class sizes, since a class with well-placed labels takes its neighbours' rows."""
    factors = np.ones(probabilities.shape[1])
    for _ in range(_EVENING_ROUNDS):
        sizes = factors * ((chances / (probabilities @ factors)) @ probabilities) + 1
        factors = (factors * sizes.mean() / sizes) ** _EVENING
    return np.asarray(probabilities * factors / (probabilities @ factors)[:, None])


def _places(values: Array) -> Array:
    """Return the rank of each value, from 0, in ascending order."""
    return np.argsort(np.argsort(values, kind="stable"))
