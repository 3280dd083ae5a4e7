"""One draw: the search is fitted on its training rows, and every model is tried on its test rows."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from usvm._comparison import rejection
from usvm._comparison.conditions import PROJECTED_ROWS
from usvm._comparison.draws import Split
from usvm._comparison.outcome import Draw, Outcome
from usvm._comparison.outside import Part, Plan
from usvm._comparison.predictions import Answers
from usvm._comparison.sample import Sample
from usvm._estimators.describe import describe_params
from usvm._estimators.inputs import class_costs
from usvm._estimators.wrapper import last_step
from usvm._evaluation.scoring import for_positive
from usvm._evaluation.splits import split_rows
from usvm._runtime.tasks import Workers
from usvm._search.estimator import UniversumSVCCV, fit_search
from usvm._types import Array
from usvm._universum import Candidates


@dataclass(frozen=True)
class Experiment:
    estimator: UniversumSVCCV
    labelled: Sample
    validation: Sample | None
    test: Sample | None
    supplied: Candidates  # the caller's `X_universum`
    labels: Array  # of the labelled and the test rows, sorted
    positive: int | None  # its place among them
    outside: Plan | None  # the rows of no class, if rejection is to be measured

    @property
    def class_weight(self) -> Any:
        """What weighs the errors: the costs that the models are trained or chosen for."""
        balanced = "balanced" if self.estimator.scoring == "balanced_accuracy" else None
        return self.estimator.class_weight or balanced

    @property
    def tested(self) -> Sample:
        """The sample that all test rows come from."""
        return self.labelled if self.test is None else self.test

    def costs(self, y: Array) -> Array:
        """Of a mistake on each of these test rows. Their mean is 1."""
        present, codes = np.unique(y, return_inverse=True)
        costs = class_costs(self.class_weight, present, codes, np.ones(len(codes)))[codes]
        return np.asarray(costs / costs.mean())

    def test_rows(self, split: Split) -> Array:
        return split.test if self.test is None else np.arange(len(self.test))

    def held_out_groups(self, split: Split) -> Array | None:
        """The groups whose Universum rows a draw may not train on."""
        groups, parts = self.labelled.groups, []
        if groups is not None:
            parts += [groups[split.val], groups[split.test]]
        if self.test is not None and self.test.groups is not None:
            parts.append(self.test.groups)
        parts = [part for part in parts if len(part)]
        return np.concatenate(parts) if parts else None

    def divide(self, split: Split) -> tuple[Candidates, Part | None]:
        """The supplied rows that a draw may train on, and its part of any rows of no class."""
        held_out, groups = self.held_out_groups(split), self.labelled.groups
        if self.outside is None:
            return self.supplied.without(held_out), None
        part = self.outside.split(split.seed, None if groups is None else groups[split.train], held_out)
        return part.X_universum, part


@dataclass(frozen=True)
class Measured:
    """What one draw found. Classes are given by their places among the experiment's labels."""

    split: Split
    draw: Draw
    search: UniversumSVCCV
    candidates: Candidates  # as the search took them, with a sample of each large pool
    costs: Array  # of a mistake on each test row
    answers: dict[str, Answers]  # of "svm" and "usvm"
    own_classes: dict[str, Array]  # the answers of each candidate's own best model
    shown: tuple[str, Any] | None  # the chosen candidate or else the first, and its own best model
    trial: rejection.Trial | None


def written(estimator: UniversumSVCCV) -> str:
    """As Python, whole and on one line."""
    return " ".join(BaseEstimator.__repr__(estimator, N_CHAR_MAX=10**6).split())


def measure_all(experiment: Experiment, splits: list[Split], n_jobs: int | None) -> list[Measured]:
    """The jobs go to the draws or, if there is only one, to its search."""
    own_jobs = experiment.estimator.n_jobs
    if len(splits) == 1:
        workers, search_jobs = Workers(experiment, 1), n_jobs or own_jobs
    else:
        workers = Workers(experiment, n_jobs)
        search_jobs = 1 if workers.count > 1 else own_jobs
    return workers.run(_measure, [(split, search_jobs) for split in splits], "Draws")


def _measure(experiment: Experiment, split: Split, n_jobs: int | None) -> Measured:
    train, labels = experiment.labelled.take(split.train), experiment.labels
    test = experiment.labelled.take(split.test) if experiment.test is None else experiment.test
    supplied, part = experiment.divide(split)
    search = clone(experiment.estimator).set_params(random_state=split.seed, n_jobs=n_jobs)
    if experiment.positive is not None:
        search.set_params(scoring=for_positive(search.scoring, labels[experiment.positive]))
    validation = _validation(experiment, split, train)
    if validation.get("X_val") is None and isinstance(search.cv, Integral):
        # Shuffled like the outer splits: in a sorted file, folds in order would be unlike the test rows.
        search.set_params(cv=split_rows(search.cv, train.X, train.y, train.groups, split.seed))
    tuning = fit_search(search, train.X, train.y, X_universum=supplied, groups=train.groups, **validation)

    chosen = search.best_universum_
    models = {one.name: tuning.model(one.name) for one in tuning.candidates}
    svm, svm_answers = _try_model(experiment, search.svm_, None, train, test)
    usvm, usvm_answers = svm, svm_answers
    own_classes = {name: _classes(model, test, labels) for name, model in models.items() if name != chosen}
    if chosen is not None:
        usvm, usvm_answers = _try_model(experiment, models[chosen], chosen, train, test)
        own_classes[chosen] = usvm_answers.classes
    shown = chosen or next(iter(models), None)
    trial = None
    if part is not None:
        trial = rejection.measure(part, search, train.X, train.y, train.groups, test.X, test.y)
    return Measured(
        split=split,
        draw=Draw(svm, usvm),
        search=search,
        candidates=tuning.candidates.mapped(lambda pool: pool.sample(PROJECTED_ROWS, split.seed)),
        costs=experiment.costs(test.y),
        answers={"svm": svm_answers, "usvm": usvm_answers},
        own_classes=own_classes,
        shown=None if shown is None else (shown, models[shown]),
        trial=trial,
    )


def _validation(experiment: Experiment, split: Split, train: Sample) -> dict[str, Any]:
    validation = experiment.validation
    if len(split.val):  # a rare class may have gone to the validation rows alone
        validation = experiment.labelled.take(split.val[np.isin(experiment.labelled.y[split.val], train.y)])
    return {} if validation is None else {"X_val": validation.X, "y_val": validation.y}


def _classes(model: Any, test: Sample, labels: Array) -> Array:
    return np.asarray(np.searchsorted(labels, model.predict(test.X)))


def _try_model(
    experiment: Experiment, model: Any, universum: str | None, train: Sample, test: Sample
) -> tuple[Outcome, Answers]:
    labels, last = experiment.labels, last_step(model)
    answers = Answers(_classes(model, test, labels), np.zeros((len(test), len(labels))))
    answers.probabilities[:, np.searchsorted(labels, model.classes_)] = model.predict_proba(test.X)
    truth = np.searchsorted(labels, test.y)
    wrong = answers.classes != truth
    outcome = Outcome(
        train_error=float(np.mean(model.predict(train.X) != train.y)),
        test_error=float(wrong.mean()),
        weighted_error=float(np.mean(wrong * experiment.costs(test.y))),
        class_errors={str(labels[code]): float(wrong[truth == code].mean()) for code in np.unique(truth)},
        n_support=len(last.support_),
        n_universum_support=len(last.universum_support_),
        params=describe_params(model, universum),
    )
    return outcome, answers
