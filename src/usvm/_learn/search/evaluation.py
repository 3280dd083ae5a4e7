"""Computing held-out outputs: from folds, from a validation set, or by leaving rows out of one fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from usvm._learn.encoding import Encoding, is_own
from usvm._learn.prepare import Prepared
from usvm._learn.scorers import call_scorer, needs_model, takes_weights
from usvm._learn.screening import Suspect
from usvm._learn.search.grids import Choice
from usvm._learn.search.sizes import landmarks_for
from usvm._learn.settings import SearchSettings, SvmSettings
from usvm._learn.svm import SvmProblem, metric_for
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import Examples
from usvm._learn.task.splits import Split
from usvm._learn.task.task import folds_of_groups, joined
from usvm._model.model import Model
from usvm._runtime.memo import Memo
from usvm._runtime.types import Array
from usvm._solver.engine.engine import Outputs, Within

_KEPT_FOLDS = 10  # with more folds, a fold's rows are encoded again each time, to save memory
_KEPT_ROWS = 2000  # the most rows of a fold whose kernel matrix is cached for the next trial
_BULKY_ENTRIES = 4e6  # if the searched rows have more entries, only one fold is kept in memory at a time
_WIDE = 100  # with this many entries in a row, looking up a dot product is quicker than computing it
_NO_ROWS = np.zeros(0, int)


@dataclass(frozen=True, eq=False)
class _Fold:
    """The positions of one fold's training and held-out rows, and the fold's caches."""

    labelled: Examples  # all labelled rows, with the weights used in this fold
    train: Array
    held: Array = field(default_factory=lambda: _NO_ROWS)
    validation: Examples | None = None  # if given, held out instead of the rows at `held`
    is_sample: bool = False  # whether the rows are a sample of the task's rows
    encodings: Memo = field(default_factory=Memo)  # for a preprocessor that is fitted to each fold
    metrics: Memo = field(default_factory=Memo)  # for the adaptive kernel
    problems: Memo = field(default_factory=lambda: Memo(most=1))  # the latest batch's problem


class _Encoded(NamedTuple):
    encoding: Encoding
    train: Examples
    held: Examples | None


@dataclass(eq=False)
class Evaluation:
    """Everything that a worker of the search needs."""

    prepared: Prepared
    search: SearchSettings
    fixed: SvmSettings  # the settings that no choice changes; `random_state` is an integer
    candidates: Candidates  # the task's candidates and any generated ones, with large pools subsampled
    validation: Examples | None
    searched: Array  # the positions of the labelled rows that the search uses
    splits: list[Split]  # of the searched rows; with a validation set, one split that trains on them all
    all_splits: list[Split]  # the corresponding splits of all labelled rows

    def __post_init__(self) -> None:
        labelled, self.is_auto = self.prepared.labelled, self.search.search == "auto"
        is_sample = len(self.searched) < len(labelled)
        # The labelled rows, reweighted so that the searched sample has the class shares of the full set.
        self.weighted = labelled
        if is_sample and takes_weights(self.search.scoring):
            factors = np.bincount(labelled.codes) / np.bincount(labelled.codes[self.searched])
            factors = factors * len(self.searched) / len(labelled)
            self.weighted = replace(labelled, weights=labelled.weights * factors[labelled.codes])
        self._searched = _Fold(
            self.weighted, self.searched, _NO_ROWS, self.validation, is_sample, problems=Memo(most=2)
        )
        self._all = _Fold(labelled, np.arange(len(labelled))) if is_sample else self._searched
        self._folds = [_Fold(self.weighted, train, held, is_sample=is_sample) for train, held in self.splits]
        if self.validation is not None:
            self._folds = [self._searched]

    def on_all_rows(self) -> Self:
        """Return an evaluation on all rows and folds: `self`, unless the search uses a sample or one fold."""
        size = len(self.prepared.labelled)
        if len(self.searched) == size and len(self.splits) == len(self.all_splits):
            return self
        self._free_folds()
        return replace(self, searched=np.arange(size), splits=self.all_splits)

    def _free_folds(self) -> None:
        """Free the folds' cached problems before a fit on all rows, which needs the memory."""
        for fold in *self._folds, self._searched:
            if fold is not self._all:
                fold.problems.clear()

    @property
    def shares_encoding(self) -> bool:
        """Whether one preprocessor is fitted to all labelled rows, and not one to each fold."""
        preprocessor = self.prepared.preprocessor
        return preprocessor is None or (self.is_auto and is_own(preprocessor))

    @property
    def is_bulky(self) -> bool:
        """Whether the data is so large that only one fold should be in memory at a time."""
        rows = self.prepared.encoding(0).labelled.X  # for sparse rows, `size` counts the stored entries
        return bool(rows.size * len(self.searched) / rows.shape[0] > _BULKY_ENTRIES)

    @property
    def suspects(self) -> dict[str, Suspect]:
        """The pools that seem to contain rows of the classes. Only the auto search tests, given features."""
        return self.prepared.suspects if self.is_auto and self.search.kernel != "precomputed" else {}

    def encoding(self, choice: Choice) -> Encoding:
        """Return the encoding that the choice's model uses when it is fitted to all labelled rows."""
        return self.prepared.encoding(choice.scaling, on_pile=bool(choice.pile))

    def batch_of(self, choice: Choice) -> tuple[Any, ...]:
        """Return the choice's batch key. Choices with equal keys train on the same rows and targets."""
        has_own_targets = len(self.prepared.labelled.classes) > 2 or choice.pile
        return (
            choice.scaling,
            choice.kernel,
            choice.universum,
            choice.pile,
            choice.loss if has_own_targets else "",
        )

    def on_fold(self, number: int, batch: Sequence[Choice]) -> list[Outputs]:
        """Fit each choice to the fold's training rows, and return its outputs on the held-out rows."""
        fold = self._folds[number]
        encoding, problem = self._problem(fold, batch[0])
        outputs = problem.engine.predict([problem.setting(self._settings(choice, fold)) for choice in batch])
        if not needs_model(self.search.scoring):
            return outputs
        from usvm._learn.estimators.holding import estimator_holding  # imported late: circular import

        held = fold.validation or fold.labelled.take(fold.held)
        held = encoding(held) if encoding.preprocessor is None else held
        estimators = [estimator_holding(self._fit(fold, choice, encoding, problem)[0]) for choice in batch]
        scores = [
            call_scorer(self.search.scoring, fitted, held.X, held.y, held.weights) for fitted in estimators
        ]
        return [replace(own, scores=[score]) for own, score in zip(outputs, scores, strict=True)]

    def without_refits(self, batch: Sequence[Choice]) -> list[Outputs] | None:
        """Return all folds' outputs from one factorisation per choice, or None if refits would differ."""
        choice, class_weight = batch[0], self.fixed.class_weight
        universum = self.candidates[choice.universum]
        has_fixed_costs = not class_weight or (class_weight != "balanced" and not choice.pile)
        if not (has_fixed_costs and self.shares_encoding) or needs_model(self.search.scoring):
            return None
        if universum.generators or not all(map(_is_one_system, batch)):
            return None
        encoding = self.encoding(choice)
        pile = [self.prepared.sorter(encoding).fitted] if choice.pile else []
        if (folds := self._folds_of_rows([*pile, *universum.pools])) is None:
            return None
        outputs = self._problem(self._searched, choice)[1].leave_out(
            [self._settings(choice, self._searched) for choice in batch],
            folds,
            lambda fold: self.prepared.sorter(encoding).sort(self.weighted.numbers[self.splits[fold][0]]),
        )
        order = np.searchsorted(self.searched, np.concatenate([held for _, held in self.splits]))
        return outputs and [
            replace(own, values=own.values[order], levels=own.levels[order]) for own in outputs
        ]

    def fit(self, choice: Choice) -> tuple[Model, list[str | None]]:
        """Fit to all labelled rows. Return the model, without a decision rule, and any solver failures."""
        self._free_folds()
        return self._fit(self._all, choice, *self._problem(self._all, choice))

    def params(self, choice: Choice) -> dict[str, Any]:
        """Return the choice as parameters of `UniversumSVC`."""
        params = choice.params()
        if landmarks := self._landmarks(choice):
            params["n_landmarks"] = landmarks
        if generators := self.candidates[choice.universum].generators:
            params["universum"] = generators[0] if len(generators) == 1 else list(generators)
        if self.prepared.task.pile is not None:
            params["C_unlabelled"] = choice.C * choice.pile
        return params

    def _settings(self, choice: Choice, fold: _Fold) -> SvmSettings:
        settings = replace(self.fixed, **self.params(choice))
        return replace(settings, n_landmarks=None) if fold.is_sample else settings

    def _landmarks(self, choice: Choice) -> int | None:
        """Return the number of landmarks for a fit on all rows. `kernel="linear"` is solved exactly."""
        is_least_squares = choice.loss == choice.universum_loss == "squared"
        if not (self.is_auto and is_least_squares) or self.search.kernel in ("linear", "precomputed"):
            return None
        return landmarks_for(self.prepared.encoding(choice.scaling).labelled, choice.kernel)

    def _fit(
        self, fold: _Fold, choice: Choice, encoding: Encoding, problem: SvmProblem
    ) -> tuple[Model, list[str | None]]:
        settings = self._settings(choice, fold)
        if choice.pile:
            settings = replace(settings, unlabelled_share=self.prepared.sorter(encoding).share)
        fit = problem.engine.fit(problem.setting(settings))
        return self.prepared.model(encoding, problem.svm(fit, settings)), fit.failures

    def _problem(self, fold: _Fold, choice: Choice) -> tuple[Encoding, SvmProblem]:
        """Return the encoding and problem that the choice's batch shares on a fold, cached unless large."""

        def build() -> tuple[Encoding, SvmProblem]:
            encoding, train, held = self._encoded(fold, choice)
            metric = None
            if choice.kernel == "adaptive":
                metric = fold.metrics.get((choice.scaling, bool(choice.pile)), lambda: metric_for(train))
            universum = self.candidates[choice.universum].mapped(encoding)
            pile = self.prepared.sorter(encoding).sort(train.numbers) if choice.pile else None
            if held is not None:
                universum = universum.mapped(lambda pool: pool.without(held.groups))
                pile = pile and pile.without(held.groups)
            settings, seed = self._settings(choice, fold), self.fixed.random_state
            held_out, names = None if held is None else held.X, self.prepared.names
            return encoding, SvmProblem(
                settings,
                train,
                universum,
                seed,
                names=names and encoding(names),
                pile=pile,
                held_out=held_out,
                metric=metric,
                is_searched=fold is self._searched or (len(fold.held) > 0 and not is_used_once),
                within=self._within(fold, choice),
            )

        size = len(fold.train) + self.candidates[choice.universum].size
        has_large_matrix = size > _KEPT_ROWS and choice.loss != "hinge"
        is_used_once = has_large_matrix and choice.universum  # such a batch has one kernel
        is_large = len(self.splits) > _KEPT_FOLDS or self.is_bulky or choice.pile or has_large_matrix
        return (
            build()
            if is_large and fold is not self._searched
            else fold.problems.get(self.batch_of(choice), build)
        )

    def _within(self, fold: _Fold, choice: Choice) -> Within | None:
        """Let the folds share one matrix of the labelled rows' dot products, which are slow for wide rows."""
        rows = self.encoding(choice).labelled.X if self.shares_encoding else None
        if rows is None or rows.size < _WIDE * rows.shape[0] or not len(fold.held):
            return None
        if choice.loss == "hinge" or choice.kernel not in ("linear", "poly", "rbf") or choice.pile:
            return None
        plain = choice._replace(universum="", loss="squared")
        names = len(self.searched) + np.arange(len(self.prepared.names or ()))
        train, held = (np.searchsorted(self.searched, rows) for rows in (fold.train, fold.held))
        return Within(self._problem(self._searched, plain)[1].engine, np.append(train, names), held)

    def _encoded(self, fold: _Fold, choice: Choice) -> _Encoded:
        if self.shares_encoding or not len(fold.held):
            encoding = self.encoding(choice)
            rows = replace(encoding.labelled, weights=fold.labelled.weights)
            if len(fold.held):
                return _Encoded(encoding, rows.take(fold.train), rows.take(fold.held))
            train = rows.take(fold.train) if fold.is_sample else rows
            return _Encoded(encoding, train, fold.validation and encoding(fold.validation))

        def refit() -> _Encoded:
            train, held = fold.labelled.take(fold.train), fold.labelled.take(fold.held)
            pile = self.prepared.task.pile if choice.pile else None
            encoding = Encoding.fit(self.prepared.encoding(choice.scaling).preprocessor, train, pile)
            return _Encoded(encoding, encoding.labelled, encoding(held))

        is_kept = len(self.splits) <= _KEPT_FOLDS
        return fold.encodings.get((choice.scaling, bool(choice.pile)), refit) if is_kept else refit()

    def _folds_of_rows(self, sets: Sequence[Examples]) -> Array | None:
        """Return the fold that holds out each searched row, then each row of `sets`, or −1 if no fold does.

        Return None if some row is held out by several folds.
        """
        if (own := self._folds_of_searched) is None:
            return None
        groups, others = self.prepared.labelled.groups[self.searched], joined(sets, "groups")
        # The user's splitter may divide a group, whose rows in `sets` are then held out in several folds.
        is_parted = folds_of_groups(groups, own, groups) != own
        if np.isin(groups[is_parted], others).any():
            return None
        return np.append(own, folds_of_groups(groups, own, others))

    @cached_property
    def _folds_of_searched(self) -> Array | None:
        """The fold that holds out each searched row; None unless the folds are a partition of those rows."""
        held = np.concatenate([rows for _, rows in self.splits])
        covers = [held, *map(np.concatenate, self.splits)]
        if not all(np.array_equal(np.sort(rows), self.searched) for rows in covers):
            return None
        folds = np.repeat(np.arange(len(self.splits)), [len(rows) for _, rows in self.splits])
        return folds[np.argsort(held)]


def _is_one_system(choice: Choice) -> bool:
    """Whether the choice is least squares, with a kernel that does not depend on which rows are held out."""
    is_fixed = not (isinstance(choice.gamma, str) or choice.kernel == "adaptive")
    return choice.loss == "squared" and not choice.stacked and is_fixed
