"""Held-out decisions, whether from folds, from a validation set, or from leaving rows out of one fit."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.pipeline import Pipeline

from usvm._engine.engine import Engine, Outputs
from usvm._engine.settings import Limits, Setting, Training
from usvm._estimators.adaptive import metric_for
from usvm._estimators.base import publish
from usvm._estimators.svc import UniversumSVC
from usvm._estimators.training import setting_for, training_for, with_pile
from usvm._evaluation.choice import Choice
from usvm._evaluation.encoding import Encoding
from usvm._evaluation.scoring import call_scorer, needs_model, takes_weights
from usvm._evaluation.sizes import landmarks_for
from usvm._evaluation.splits import Split
from usvm._examples import Examples
from usvm._kernels.metric import Metric
from usvm._pile.sorting import SortedPile
from usvm._runtime.memo import Memo
from usvm._task.task import Task, joined, leaving_with
from usvm._types import Array
from usvm._universum import Candidates, Universum

_KEPT_SPLITS = 10  # with more, a split's rows are encoded anew each time, to save memory
_BULKY_ENTRIES = 4e6  # of the searched rows
_ALL = "all"  # names all labelled rows, beside a split's number, and None for all searched rows


class _Setup(NamedTuple):
    """An engine on some labelled rows and one Universum."""

    encoding: Encoding
    labelled: Examples
    pile: SortedPile | None
    training: Training
    engine: Engine
    metric: Metric | None  # of the adaptive kernel, from those labelled rows
    is_sample: bool  # whether those come from a sample of the task's


@dataclass(eq=False)
class Evaluation:
    """Everything that a worker of the search needs. Rows are encoded where they are first used."""

    task: Task
    searched: Array  # the positions of the labelled rows that the search uses
    splits: list[Split]  # of those rows; with a validation set there is one, which trains on them all
    all_splits: list[Split]  # the same, of all labelled rows
    parameters: dict[str, Any]  # those of `UniversumSVC` that no choice sets
    preprocessors: list[Any]  # the alternatives, among which may be None
    fit_once: bool  # whether a preprocessor is fitted to all labelled rows, and not to each split's
    scoring: Any
    is_auto: bool  # the auto search makes do with samples and landmarks

    def __post_init__(self) -> None:
        self._encodings, self._metrics, self._setups = Memo(), Memo(), dict[Any, Memo]()

    @cached_property
    def scored(self) -> Task:
        """The task, with weights by which the searched rows have the class shares of all rows."""
        labelled, count = self.task.labelled, len(self.searched)
        if count == len(labelled) or not takes_weights(self.scoring):
            return self.task
        factors = (
            np.bincount(labelled.codes) / np.bincount(labelled.codes[self.searched]) * count / len(labelled)
        )
        return replace(
            self.task, labelled=replace(labelled, weights=labelled.weights * factors[labelled.codes])
        )

    def on_all_rows(self) -> Self:
        """Itself, unless the search makes do with a sample or with one split."""
        count = len(self.task.labelled)
        if len(self.searched) == count and len(self.splits) == len(self.all_splits):
            return self
        return replace(self, searched=np.arange(count), splits=self.all_splits)

    @property
    def candidates(self) -> Candidates:
        return self.task.candidates

    @property
    def is_bulky(self) -> bool:
        """Whether the rows of one split are all that should be held at a time."""
        rows = self.whole(0).labelled.X  # the size of sparse ones is that of their entries
        return bool(rows.size * len(self.searched) / rows.shape[0] > _BULKY_ENTRIES)

    def whole(self, place: int, piled: bool = False) -> Encoding:
        """By the preprocessor at this place, fitted to all labelled rows."""
        return self._encodings.get((place, piled), lambda: self._encoding(place, piled, self.task.labelled))

    def use(self, candidates: Candidates) -> None:
        """Change the candidates' rows, before any of them has been tried."""
        self.task = replace(self.task, candidates=candidates)

    def batch_of(self, choice: Choice) -> tuple[Any, ...]:
        """Choices that agree in this train on the same rows and targets."""
        return (
            choice.preprocessor,
            choice.kernel,
            choice.universum,
            choice.pile,
            choice.loss if len(self.task.labelled.classes) > 2 or choice.pile else "",
        )

    def on_split(self, split: int, batch: Sequence[Choice]) -> list[Outputs]:
        """Fit each choice to the split's training rows, and decide on its held-out rows."""
        validation = self.task.validation
        setup = self._setup(split if validation is None else None, batch[0])
        decisions = setup.engine.predict(self._path(setup, batch))
        if not needs_model(self.scoring):
            return decisions
        held = validation or self.scored.labelled.take(self.splits[split][1])
        held = setup.encoding(held) if setup.encoding.preprocessor is None else held
        models = [self._fitted(setup, choice)[0] for choice in batch]
        scores = [call_scorer(self.scoring, model, held.X, held.y, held.weights) for model in models]
        return [replace(one, scores=[score]) for one, score in zip(decisions, scores, strict=True)]

    def without_refits(self, batch: Sequence[Choice]) -> list[Outputs] | None:
        """All splits' decisions from one factorisation for each choice, if that gives what refits would."""
        universum = self.candidates[batch[0].universum]
        varies = self.parameters["class_weight"] == "balanced" or any(
            isinstance(one.gamma, str) for one in batch
        )
        if varies or universum.generators or batch[0].pile or not self.fit_once or needs_model(self.scoring):
            return None
        if any(one.loss != "squared" or one.kernel == "adaptive" or one.stacked for one in batch):
            return None
        if (splits := self._split_of(universum)) is None:
            return None
        setup = self._setup(None, batch[0])
        path = self._path(setup, batch)
        if (outputs := setup.engine.leave_out(path, splits)) is None:
            return None
        order = np.searchsorted(self.searched, np.concatenate([held for _, held in self.splits]))
        return [replace(one, values=one.values[order], levels=one.levels[order]) for one in outputs]

    def fitted(self, choice: Choice) -> tuple[Any, list[str | None]]:
        """The choice fitted to all labelled rows, behind its preprocessor, and the failures of its solves."""
        if len(self.searched) == len(self.task.labelled):
            return self._fitted(self._setup(None, choice), choice)
        whole = self.whole(choice.preprocessor, bool(choice.pile))
        return self._fitted(self._prepare(choice, _ALL, whole, whole.labelled, None), choice)

    def params(self, choice: Choice) -> dict[str, Any]:
        """What the choice sets, as `UniversumSVC` takes it."""
        params = choice.params()
        if self.parameters["kernel"] not in ("auto", "adaptive"):
            del params["kernel"]  # programs pass the kernel that they fixed beside these
        if landmarks := self._landmarks(choice):
            params["n_landmarks"] = landmarks
        if generators := self.candidates[choice.universum].generators:
            params["universum"] = generators[0] if len(generators) == 1 else list(generators)
        if self.task.pile is not None:
            params["C_unlabelled"] = choice.C * choice.pile
        return params

    def _landmarks(self, choice: Choice) -> int | None:
        """Those of a fit that is not on a sample. The user's linear kernel is solved exactly."""
        is_least_squares = choice.loss == choice.universum_loss == "squared"
        if not (self.is_auto and is_least_squares) or self.parameters["kernel"] in ("linear", "precomputed"):
            return None
        return landmarks_for(self.whole(choice.preprocessor).labelled, choice.kernel)

    def _fitted(self, setup: _Setup, choice: Choice) -> tuple[Any, list[str | None]]:
        svc = UniversumSVC(**self.parameters | self.params(choice))
        (setting,) = self._path(setup, [choice])
        svc.n_landmarks = setting.landmarks
        svc.unlabelled_share = setup.encoding.sorter.share if choice.pile else None
        fit = setup.engine.fit(setting)
        publish(svc, setup.labelled, setup.training, fit, setup.pile)
        if (preprocessor := setup.encoding.preprocessor) is not None:
            return Pipeline([("preprocessor", preprocessor), ("svc", svc)]), fit.failures
        svc._note_features(self.task.labelled.X)
        return svc, fit.failures

    def _path(self, setup: _Setup, batch: Sequence[Choice]) -> list[Setting]:
        unused = {"gamma": 0, "degree": 3, "epsilon": 0.0}
        path = []
        for choice in batch:
            landmarks = None if setup.is_sample else self._landmarks(choice)
            parameters = unused | self.parameters | choice.params() | {"n_landmarks": landmarks}
            path.append(setting_for(parameters, setup.labelled, setup.metric))
        return path

    def _split_of(self, universum: Universum) -> Array | None:
        """The one split that holds out each searched and each real row, or −1; None if there is no such."""
        if self._holding is None:
            return None
        units, others = self.task.labelled.units[self.searched], joined(universum.pools, "units")
        # A splitter of the user's may part a group, whose Universum rows then leave with several splits.
        is_parted = leaving_with(units, self._holding, units) != self._holding
        if np.isin(units[is_parted], others).any():
            return None
        return np.append(self._holding, leaving_with(units, self._holding, others))

    @cached_property
    def _holding(self) -> Array | None:
        """The split that holds out each searched row; None unless the splits are a partition of those."""
        held = np.concatenate([rows for _, rows in self.splits])
        covers = [held, *map(np.concatenate, self.splits)]
        if not all(np.array_equal(np.sort(rows), self.searched) for rows in covers):
            return None
        return np.repeat(np.arange(len(self.splits)), [len(rows) for _, rows in self.splits])[
            np.argsort(held)
        ]

    def _setup(self, split: int | None, choice: Choice) -> _Setup:
        """On a split, or on all searched rows. The latest batch's are kept, and one more on all rows."""
        would_be_large = len(self.splits) > _KEPT_SPLITS or self.is_bulky or choice.pile
        if split is not None and would_be_large:
            return self._prepare(choice, split, *self._encoded(split, choice))
        key = self.batch_of(choice), split is None
        if (memo := self._setups.get(key)) is None:
            of_all_rows = [(other, kept) for other, kept in list(self._setups.items()) if other[1]]
            self._setups = dict([*of_all_rows[-1:], (key, memo := Memo())])
        return memo.get(split, lambda: self._prepare(choice, split, *self._encoded(split, choice)))

    def _encoding(self, place: int, piled: bool, labelled: Examples) -> Encoding:
        return Encoding.fit(self.preprocessors[place], labelled, self.task.pile if piled else None)

    def _encoded(self, split: int | None, choice: Choice) -> tuple[Encoding, Examples, Examples]:
        """An encoding, and by it the rows to train on and those that are held out."""
        key = choice.preprocessor, bool(choice.pile)
        if split is None or self.fit_once:
            whole, validation = self.whole(*key), self.task.validation
            train, held = (self.searched, self.searched[:0]) if split is None else self.splits[split]
            rows = replace(whole.labelled, weights=self.scored.labelled.weights)
            trained = rows if len(train) == len(rows) and split is None else rows.take(train)
            return whole, trained, rows.take(held) if validation is None else whole(validation)

        def refit() -> tuple[Encoding, Examples, Examples]:
            trained, held = map(self.scored.labelled.take, self.splits[split])
            encoding = self._encoding(*key, trained)
            return encoding, encoding.labelled, encoding(held)

        return refit() if len(self.splits) > _KEPT_SPLITS else self._encodings.get((*key, split), refit)

    def _prepare(
        self, choice: Choice, part: Hashable, encoding: Encoding, labelled: Examples, held: Examples | None
    ) -> _Setup:
        """`part` names the labelled rows."""
        metric = None
        if choice.kernel == "adaptive":  # each has a memo of its own, so that threads can fit several at once
            memo = self._metrics.get((choice.preprocessor, bool(choice.pile), part), Memo)
            metric = memo.get("metric", lambda: metric_for(labelled))
        universum = self.candidates[choice.universum].mapped(encoding)
        pile = encoding.sorter.sort(labelled) if choice.pile else None
        if held is not None:
            universum = universum.mapped(lambda pool: pool.without(held.units))
            pile = pile and pile.without(held.units)
        parameters = self.parameters | {"loss": choice.loss}
        training = training_for(parameters, labelled, universum, self.parameters["random_state"])
        if pile is not None:
            training = with_pile(training, labelled, pile, choice.pile, choice.loss)
        engine = Engine(training, Limits.of(parameters), None if held is None else held.X)
        is_sample = part != _ALL and len(self.searched) < len(self.task.labelled)
        return _Setup(encoding, labelled, pile, training, engine, metric, is_sample)
