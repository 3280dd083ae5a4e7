"""Held-out decisions, whether from folds, from a validation set, or from leaving rows out of one fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from usvm._engine.engine import Engine, Outputs
from usvm._engine.settings import Limits, Setting, Training
from usvm._estimators.base import publish
from usvm._estimators.svc import UniversumSVC
from usvm._estimators.training import setting_for, training_for
from usvm._evaluation.choice import Choice
from usvm._evaluation.data import Data, Prepared
from usvm._evaluation.scoring import Decisions, Truth, call_scorer, needs_model
from usvm._evaluation.splits import Split
from usvm._rows import subset
from usvm._runtime.memo import Memo
from usvm._types import Array
from usvm._universum import Candidates, Universum

_KEPT_SPLITS = 10  # with more, a split's rows are prepared anew each time, to save memory


class _Setup(NamedTuple):
    """An engine on one split's training rows and one Universum."""

    prepared: Prepared
    training: Training
    engine: Engine


@dataclass(eq=False)
class Evaluation:
    """Everything that a task of the search needs. Rows are prepared where they are first used.

    Attributes
    ----------
    rows : ndarray
        The rows of X that the search uses: those with any weight, or a sample of them.
    splits : list
        Of those rows. With a validation set there is one, which trains on them all.
    parameters : dict
        Those of `UniversumSVC` that no choice sets.
    preprocessors : list
        The alternatives, among which may be None.
    fit_once : bool
        Whether a preprocessor is fitted to all of X, and not to each split's training rows.
    """

    data: Data
    rows: Array
    splits: list[Split]
    parameters: dict[str, Any]
    preprocessors: list[Any]
    fit_once: bool
    scoring: Any
    candidates: Candidates

    def __post_init__(self) -> None:
        self._prepared, self._setups = Memo(), dict[Any, Memo]()

    @cached_property
    def truth(self) -> Truth:
        data = self.data
        if data.y_val is not None:
            return Truth.of(data.classes, [data.y_val], [np.ones(len(data.y_val))])
        held = [rows for _, rows in self.splits]
        return Truth.of(data.classes, [data.y[rows] for rows in held], [data.weights[rows] for rows in held])

    def whole(self, preprocessor: int) -> Prepared:
        """All of X."""
        return self._prepared.get(preprocessor, lambda: self.data.prepare(self.preprocessors[preprocessor]))

    def use(self, candidates: Candidates) -> None:
        self.candidates = candidates
        self._setups = {key: memo for key, memo in self._setups.items() if not key[1]}

    def batch_of(self, choice: Choice) -> tuple[int, str, str]:
        """Choices that agree in this train on the same rows and targets."""
        return choice.preprocessor, choice.universum, choice.loss if len(self.data.classes) > 2 else ""

    def on_split(self, split: int, batch: Sequence[Choice]) -> list[Decisions]:
        """Fit each choice to the split's training rows, and decide on its held-out rows."""
        setup = self._setup(split, batch[0])
        outputs = setup.engine.predict(self._path(setup, batch))
        decisions = list(map(_decisions, outputs))
        if needs_model(self.scoring):
            data, held = self.data, self.splits[split][1]
            rows: tuple[Any, Any, Array | None] = (data.X_val, data.y_val, None)
            if data.y_val is None:
                rows = (subset(data.X, held), data.y[held], data.weights[held])
            scores = [call_scorer(self.scoring, self._model(setup, choice)[0], *rows) for choice in batch]
            decisions = [replace(one, scores=[score]) for one, score in zip(decisions, scores, strict=True)]
        return decisions

    def without_refits(self, batch: Sequence[Choice]) -> list[Decisions] | None:
        """All splits' decisions from one factorisation for each choice, if that gives what refits would."""
        universum = self.candidates[batch[0].universum]
        varies = self.data.class_weight == "balanced" or any(isinstance(one.gamma, str) for one in batch)
        if varies or universum.generators or not self.fit_once or needs_model(self.scoring):
            return None
        if any(choice.loss != "squared" for choice in batch) or (units := self._units(universum)) is None:
            return None
        setup = self._setup(None, batch[0])
        path = self._path(setup, batch)
        if not setup.engine.can_leave_out(path):
            return None
        order = np.searchsorted(self.rows, np.concatenate([held for _, held in self.splits]))
        outputs = setup.engine.leave_out(path, units)
        return [_decisions(Outputs(one.values[order], one.levels[order], one.failures)) for one in outputs]

    def model(self, choice: Choice) -> tuple[Any, list[str | None]]:
        """The choice fitted to all of X, behind its preprocessor, and the failures of its solves."""
        whole = self.whole(choice.preprocessor)
        if len(self.rows) == len(whole.labelled.rows):
            return self._model(self._setup(None, choice), choice)
        return self._model(self._set_up(whole, choice, None, None), choice)

    def params(self, choice: Choice) -> dict[str, Any]:
        """What the choice sets, as `UniversumSVC` takes it."""
        generators = self.candidates[choice.universum].generators
        if not generators:
            return choice.params()
        return choice.params() | {"universum": generators[0] if len(generators) == 1 else list(generators)}

    def _model(self, setup: _Setup, choice: Choice) -> tuple[Any, list[str | None]]:
        prepared, model = setup.prepared, UniversumSVC(**self.parameters | self.params(choice))
        fit = setup.engine.fit(self._path(setup, [choice])[0])
        publish(model, prepared.labelled, setup.training, fit)
        if prepared.preprocessor is not None:
            return Pipeline([("preprocessor", prepared.preprocessor), ("svc", model)]), fit.failures
        if self.data.names is not None:
            model.feature_names_in_ = self.data.names
        return model, fit.failures

    def _path(self, setup: _Setup, batch: Sequence[Choice]) -> list[Setting]:
        unused = {"gamma": 0, "degree": 3, "epsilon": 0.0}
        return [
            setting_for(unused | self.parameters | one.params(), setup.prepared.labelled) for one in batch
        ]

    def _units(self, universum: Universum) -> Array | None:
        """The split that holds out each labelled and real row; None unless the splits are a partition."""
        units = [self._partition]
        if units[0] is None:
            return None
        for pool in universum.pools:
            units.append(np.full(len(pool), -1))
            for number in range(len(self.splits)) if pool.groups is not None else ():
                leaving = pool.in_groups(self._held_groups(number))
                if (units[-1][leaving] >= 0).any():
                    return None
                units[-1][leaving] = number
        return np.concatenate(units)

    @cached_property
    def _partition(self) -> Any:
        held = np.concatenate([rows for _, rows in self.splits])
        if not np.array_equal(np.sort(held), self.rows) or not self.rows.size:
            return None
        if not all(np.array_equal(np.sort(np.concatenate(split)), self.rows) for split in self.splits):
            return None
        return np.repeat(np.arange(len(self.splits)), [len(rows) for _, rows in self.splits])[
            np.argsort(held)
        ]

    def _held_groups(self, split: int) -> Array | None:
        return None if self.data.groups is None else self.data.groups[self.splits[split][1]]

    def _setup(self, split: int | None, choice: Choice) -> _Setup:
        """On a split, or on all the search's rows. Those of the latest batches are kept."""
        if self.data.y_val is not None:
            split = None
        if split is not None and len(self.splits) > _KEPT_SPLITS:
            return self._set_up_split(split, choice)
        key = (*self.batch_of(choice), split is None)
        if (memo := self._setups.get(key)) is None:
            recent = [item for item in list(self._setups.items()) if item[0][-1]][-1:]
            memo = Memo()
            self._setups = dict([*recent, (key, memo)])
        return memo.get(split, lambda: self._set_up_split(split, choice))

    def _set_up_split(self, split: int | None, choice: Choice) -> _Setup:
        data = self.data
        train, held = (self.rows, self.rows[:0]) if split is None else self.splits[split]

        def prepare() -> tuple[Prepared, Any]:
            if split is None and len(train) == len(self.whole(choice.preprocessor).labelled.rows):
                prepared = self.whole(choice.preprocessor)
            elif self.fit_once or split is None:
                prepared = data.restrict(self.whole(choice.preprocessor), train)
            else:
                prepared = data.prepare(self.preprocessors[choice.preprocessor], train)
                return prepared, prepared.transform(subset(data.X, held), "X")
            if data.y_val is not None:
                return prepared, prepared.transform(data.X_val, "X_val")
            return prepared, self.whole(choice.preprocessor).rows[held]

        kept = split is None or (not self.fit_once and len(self.splits) <= _KEPT_SPLITS)
        prepared, held_out = self._prepared.get((choice.preprocessor, split), prepare) if kept else prepare()
        return self._set_up(prepared, choice, held_out, None if split is None else self._held_groups(split))

    def _set_up(self, prepared: Prepared, choice: Choice, held_out: Any, held_groups: Array | None) -> _Setup:
        universum = self.candidates[choice.universum].mapped(prepared.pool).without(held_groups)
        parameters = self.parameters | {"loss": choice.loss}
        training = training_for(parameters, prepared.labelled, universum, self.parameters["random_state"])
        return _Setup(prepared, training, Engine(training, Limits.of(parameters), held_out))


def _decisions(outputs: Outputs) -> Decisions:
    columns = 0 if outputs.values.shape[1] == 1 else slice(None)
    return Decisions(outputs.values[:, columns], outputs.levels[:, columns], outputs.failures)
