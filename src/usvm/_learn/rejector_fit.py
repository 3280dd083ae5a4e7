"""Fitting a rejector to a subsampled (`thinned`) task, and computing the held-out scores of its rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._learn.encoding import Encoding
from usvm._learn.pile.sorting import Sorter
from usvm._learn.prepare import Prepared
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import RANDOM, Examples
from usvm._learn.task.task import Task, folds_of_groups, joined
from usvm._model.rejector import RIDGE, UNIVERSUM, Rejector, combined
from usvm._runtime.memo import Memo
from usvm._runtime.sampling import by_content, capped, places_in_class, turns
from usvm._runtime.types import Array, Rows
from usvm._solver.engine.engine import Engine
from usvm._solver.engine.settings import Limits, Setting, TrainingSet
from usvm._solver.kernels.distances import median_distance
from usvm._solver.kernels.features import stack
from usvm._solver.kernels.kernel import Kernel
from usvm._solver.optimisers.cholesky import Cholesky
from usvm._solver.optimisers.solution import coefficients_of

SYSTEM_ROWS = 2000  # the most labelled rows in the least-squares system, apart from validation rows
_COST = 0.1  # the cost of a pile row, relative to a labelled row
_SPAN_ROWS = 300  # confidently classified pile rows join a class's span until it has this many rows
_TURNS = 10  # the most folds ("turns") to hold rows out in, since each fold sorts the pile again
_UNIVERSUM_ROWS = 400, 1000  # the range of the cap on Universum rows: more hardly help with new strangers


class Formula(NamedTuple):
    """The constants of a score. The defaults are those of docs/methods/rejection.md."""

    width: float = 1.0  # γ times the median squared distance of the labelled rows
    base: float = 0.25  # added to a labelled row's targets. A distant row gets 0, as the Universum does
    spans: bool = True


class _Turn(NamedTuple):
    """One fold: the fit without some rows of the system, with the pile sorted without those rows' labels."""

    is_held: Array
    outputs: Array  # of the rows that are held out
    codes: Array  # for each row of the system, the class whose span it is in, or UNIVERSUM


class Scored(NamedTuple):
    """A rejector's results for rows that it was not trained on."""

    scores: Array
    best: Array  # the index of each row's most similar class


class RejectorFit:
    """One least-squares system over the *scored* rows, any class names, the sorted pile and the Universum.

    The scored rows are the labelled rows of non-zero weight. Labelled rows of weight 0 are used only in the
    spans, and only if there is no pile.
    """

    def __init__(
        self,
        task: Task,
        encoding: Encoding,
        formula: Formula,
        names: Examples | None = None,
        sorter: Sorter | None = None,
    ) -> None:
        labelled, pools = encoding(task.labelled), [encoding(pool) for pool in task.pools if len(pool)]
        named = [encoding(names)] if names else []
        piled = [encoding.pile.take(sorter.fitted_positions)] if sorter else []
        self._formula, self._sorter, self._is_scored = formula, sorter, labelled.weights > 0
        self.scored = scored = labelled.where(self._is_scored)
        self.others = [*piled, *pools]
        self._labelled, self._other_groups = labelled, joined(self.others, "groups")
        self._n_names, self._own_codes = len(names or ()), joined([scored, *named], "codes")
        costs = np.append(np.ones(len(self._own_codes)), np.full(sum(map(len, piled)), _COST))
        X, universum = stack([rows.X for rows in (scored, *named, *piled)]), tuple(pool.X for pool in pools)
        targets, codes = self._targets_and_codes(labelled, np.arange(0))
        kernel = Kernel("rbf", formula.width / median_distance(scored.X))
        setting = Setting(kernel, 0.5 / RIDGE, 0.5 / RIDGE, loss="squared", universum_loss="squared")
        self._system = Engine(TrainingSet(X, targets, costs, universum, intercept=False), Limits()).system(
            setting
        )
        self._memo = Memo()
        keys = np.zeros(len(labelled))
        keys[self._is_scored] = self._system.K[: len(scored), : len(scored)].sum(axis=1)
        self.groups = by_content(labelled.groups, keys)  # of the labelled rows
        kept, size = scored if sorter else labelled, len(scored)
        mean = (np.arange(len(codes)) < size) / size
        self.rejector = Rejector(
            rows=stack([rows.X for rows in (kept, *named, *piled, *pools)]),
            codes=np.append(kept.codes, codes[size:]),
            in_system=np.append(kept.weights > 0, np.ones(len(codes) - size, bool)),
            gamma=kernel.gamma,
            coefficients=np.vstack([coefficients_of(self._system.solve(Limits.tol))[0].T, mean]),
            centre=float(self._system.K[:size, :size].mean()),
        )

    def scores(self, X: Rows, lifts: Array) -> Array:
        """Return the scores of encoded rows from the full fit, with nothing held out."""
        if not self._formula.spans:
            return np.asarray(self.rejector.outputs.decision(self.rejector.seen_in(X))[:, :-1].max(axis=1))
        return self.rejector.scores(X, lifts)

    def of_new(self, X: Rows, lifts: Array) -> Scored:
        outputs = self.rejector.outputs.decision(self.rejector.seen_in(X))
        return Scored(self.scores(X, lifts), outputs[:, :-1].argmax(axis=1))

    def held_out(self, folds: Array, lifts: Array) -> Scored:
        """Return the score of each scored row, from the model without that row's fold.

        `folds` has an entry for each labelled row. A pile or Universum row is held out together with the
        labelled rows of its group, if there are any.
        """
        own = folds[self._is_scored]
        centres = _centres_without(self._system.K[: len(own), : len(own)], own)
        if self._sorter is not None:
            turns = self._memo.get(folds.tobytes(), lambda: self._turns_of_labelled(folds))
            return self._in_turns(turns, *centres, lifts)
        outputs = self._system.leave_out(self._of_system(folds))[: len(own)]
        if not self._formula.spans:
            return Scored(outputs.max(axis=1), outputs.argmax(axis=1))
        scores = combined(outputs, partial(self._explained_without, folds), *centres, lifts)
        return Scored(scores, outputs.argmax(axis=1))

    def others_held_out(self, groups: Array, lifts: Array) -> Scored:
        """Score the pile and Universum rows in ten folds. Rows outside these `groups` get NaN."""
        size, first = len(self.scored), len(self._own_codes)
        of_others = np.where(np.isin(self._other_groups, groups), pd.factorize(self._other_groups)[0], -1)
        of_rows = np.append(np.full(first, -1), np.where(of_others < 0, -1, of_others % _TURNS))
        turns = self._turns(of_rows, self._system.refits(of_rows >= 0), len(of_rows))
        towards_centre = self._system.K[:, :size].mean(axis=1)
        found = self._in_turns(turns, towards_centre, np.full(len(of_rows), self.rejector.centre), lifts)
        return Scored(found.scores[first:], found.best[first:])

    def _in_turns(self, turns: list[_Turn], towards_centre: Array, centres: Array, lifts: Array) -> Scored:
        scores, best = np.full(len(centres), np.nan), np.zeros(len(centres), int)
        for turn in turns:
            held, explained = turn.is_held, partial(self._explained_in, turn)
            scores[held] = combined(turn.outputs, explained, towards_centre[held], centres[held], lifts)
            best[held] = turn.outputs.argmax(axis=1)
        return Scored(scores, best)

    def _explained_without(self, folds: Array, code: int, rows: Array) -> Array:
        of_spans = np.append(folds, np.full(self._n_names, -1))
        members = of_spans[self.rejector.codes[: len(of_spans)] == code]
        return self.rejector.spans[code].explained_without(
            self.scored.X[rows], folds[self._is_scored][rows], members
        )

    def _explained_in(self, turn: _Turn, code: int, rows: Array) -> Array:
        K, members = self._system.K, np.flatnonzero(turn.codes == code)
        rows = np.flatnonzero(turn.is_held)[rows]
        if self._sorter is None:  # spans may have rows outside the system, and no span row is held out here
            return self.rejector.spans[code].explained(self.rejector.outputs.support[rows])
        products = K[np.ix_(members, rows)]
        return np.asarray(
            (products * Cholesky(K[np.ix_(members, members)], RIDGE).solve(products)).sum(axis=0)
        )

    def _turns_of_labelled(self, folds: Array) -> list[_Turn]:
        of_rows = self._of_system(turns(self._labelled.codes, folds, _TURNS))
        refit = self._memo.get("refit", lambda: self._system.refits(of_rows >= 0))
        return self._turns(of_rows, refit, len(self.scored))

    def _turns(self, of_rows: Array, refit: Callable[[Array, Array], Array], size: int) -> list[_Turn]:
        """Fit each turn. `of_rows` is each system row's turn, or −1. The first `size` rows get outputs."""
        found = []
        for number in np.setdiff1d(of_rows[:size], -1):
            leaving = of_rows == number
            others = self._other_groups[leaving[len(self._own_codes) :]]
            targets, codes = self._targets_and_codes(self.scored.where(~leaving[: len(self.scored)]), others)
            outputs = refit(targets, leaving)[:size][leaving[:size]]
            found.append(_Turn(leaving[:size], outputs, np.where(leaving, UNIVERSUM, codes)))
        return found

    def _of_system(self, folds: Array) -> Array:
        """Extend the labelled rows' folds to all rows of the system, with −1 for a row never held out."""
        others = folds_of_groups(self._labelled.groups, folds, self._other_groups)
        return np.concatenate([folds[self._is_scored], np.full(self._n_names, -1), others])

    def _targets_and_codes(self, taught: Examples, held_groups: Array) -> tuple[Array, Array]:
        """Return the system's targets and span codes, with the pile sorted by the labelled rows `taught`.

        The Universum's rows have codes but no targets.
        """
        targets = np.eye(len(self.scored.classes))[self._own_codes]
        codes = np.append(self._own_codes, np.full(len(self._other_groups), UNIVERSUM))
        if self._sorter is not None:
            pile = self._sorter.sort(taught.numbers, without=held_groups)
            sure = np.flatnonzero(pile.is_sure)
            classes, room = pile.probabilities[sure].argmax(axis=1), _SPAN_ROWS - np.bincount(self._own_codes)
            fits = places_in_class(classes, np.random.default_rng(0)) < room[classes]
            codes[len(targets) + sure[fits]] = classes[fits]
            targets = np.vstack([targets, pile.targets])
        return targets + self._formula.base * targets.sum(axis=1, keepdims=True), codes


def _centres_without(K: Array, groups: Array) -> tuple[Array, Array]:
    """Return each row's inner product with the centre of the other groups, and that centre's squared norm."""
    groups = np.unique(groups, return_inverse=True)[1]
    rows = np.arange(len(groups))
    with_all = K.sum(axis=1)
    with_own = (sparse.csr_matrix((np.ones(len(groups)), (groups, rows))) @ K)[groups, rows]
    others = np.maximum(len(groups) - np.bincount(groups)[groups], 1)
    lost = np.bincount(groups, 2 * with_all - with_own)[groups]
    return (with_all - with_own) / others, (with_all.sum() - lost) / others**2


def thinned(prepared: Prepared, seed: int) -> Task:
    """Subsample the task for a rejector, and drop the Universum rows that seem to belong to a class."""
    task = replace(prepared.task, candidates=prepared.task.candidates.mapped(prepared.without_suspects))
    return replace(task, labelled=_labelled(task.labelled, seed), candidates=_universum(task, seed))


def _labelled(rows: Examples, seed: int) -> Examples:
    """Subsample the rows, weighting each by how many it stands for. Rows of weight 0 are only for spans."""
    codes, sizes = rows.codes, np.bincount(rows.codes)
    is_random = rows.picked == RANDOM  # a validation row is always scored, and stands for itself
    place = np.where(is_random, 0, places_in_class(codes, np.random.default_rng(seed)))
    in_system = capped(sizes, SYSTEM_ROWS)
    # All the spans together may be as large as the system's matrix.
    in_span = np.sqrt(capped(sizes**2, SYSTEM_ROWS**2)).astype(int)
    weights = np.where(place < in_system[codes], (sizes / in_system)[codes], 0.0)
    return replace(rows, weights=np.where(is_random, 1.0, weights)).where(place < in_span[codes])


def _universum(task: Task, seed: int) -> Candidates:
    """Subsample the Universum, sharing the allowed number of rows evenly among its pools."""
    size = int(np.clip(4 * len(task.labelled), *_UNIVERSUM_ROWS))
    allowed = dict(zip(task.pools, capped(np.array(list(map(len, task.pools))), size), strict=True))
    return task.candidates.mapped(lambda pool: pool.sample(allowed[pool], seed))
