"""Measure one draw: run the search on its training rows, and evaluate every model on its test rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from usvm._compare.diagnosis import Projection, project, sampled
from usvm._compare.experiment import Experiment, Partition
from usvm._compare.outcome import Draw, Outcome
from usvm._compare.rejection import RejectionTest, hold_out_strangers, try_rejection
from usvm._compare.rivals import rival_labels
from usvm._learn.estimators.search import UniversumSVCCV
from usvm._learn.labelling.checking import standing_out
from usvm._learn.model_notes import on_sensitivity
from usvm._learn.search.search import Search
from usvm._learn.search.trials import Trial
from usvm._learn.settings import RejectionSettings
from usvm._learn.svm import describe_params
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import Examples
from usvm._learn.train import Trained, train
from usvm._model.model import Answers, Model
from usvm._runtime.types import Array


class SortedPile(NamedTuple):
    rows: Examples
    is_known: Array  # whether each row looks like one of the classes
    labels: Array  # the most probable class of each row


@dataclass(frozen=True, eq=False)
class Measurement:
    """The results of one draw. Test predictions are stored as codes: indices into the experiment's labels."""

    partition: Partition
    draw: Draw
    search: UniversumSVCCV
    codes: dict[str, Array]  # the predictions of "svm" and "usvm"
    probabilities: dict[str, Array]  # for "svm" and "usvm", with a column for each label
    candidate_codes: dict[str, Array]  # the predictions of the best model with each candidate Universum
    rival_codes: dict[str, Array]
    codes_without_pile: Array  # the predictions of the model that the search would choose without the pile
    candidates: Candidates  # the search's candidates, with each large pool reduced to a sample
    shown: str | None  # the name of the chosen candidate, or else of the first candidate
    shown_model: Model | None  # the best model with the `shown` candidate
    projection: Projection  # the plain SVM's decision values
    rejection: RejectionTest | None
    pile: SortedPile | None
    notes: list[str]
    doubtful: list[str]  # the locations of the rows whose labels look wrong


def measure(experiment: Experiment, partition: Partition, n_jobs: int | None) -> Measurement:
    task, seed = experiment.task_of(partition), partition.seed
    if experiment.reject_rate is not None:
        task, strangers = hold_out_strangers(experiment.task, task, seed)
    prepared = experiment.prepared.for_task(task)
    estimator = clone(experiment.estimator)
    estimator.set_params(random_state=seed, n_jobs=n_jobs, positive=experiment.positive)
    # Shuffle the folds like the outer splits. In a sorted file, unshuffled folds are unlike the test rows.
    trained = train(prepared, estimator, fold_seed=seed)
    search = trained.search
    assert search is not None

    candidates = sampled(search.evaluation.candidates, seed)
    best_with = {universum.name: search.best_with(universum.name) for universum in candidates}
    chosen = search.chosen if search.universum or search.chosen.choice.pile else search.plain
    trials = dict.fromkeys([search.plain, chosen, search.without_pile, *best_with.values()])
    tested = {trial: _TestedModel(search, trial, experiment.labels) for trial in trials}
    svm, usvm = tested[search.plain], tested[chosen]

    rejection = None
    suspicions = trained.suspicions
    if experiment.reject_rate is not None:
        settings = RejectionSettings(experiment.reject_rate, random_state=seed)
        rejection = try_rejection(prepared, strangers, svm.trained, usvm.trained, settings)
        suspicions = [suspect.note for suspect in prepared.suspects.values()]

    rivals = {}
    if experiment.rivals:
        rows, aim = svm.trained.encoding.labelled, search.plain.rows.aim
        rivals = rival_labels(
            experiment.rivals, rows, svm.on_test.encoded, experiment.class_weight, aim, seed
        )

    shown = search.universum or next(iter(best_with), None)
    costs = experiment.costs(partition)
    return Measurement(
        partition=partition,
        draw=Draw(svm.outcome(None, costs), usvm.outcome(search.universum, costs)),
        search=estimator._hold_search(trained),
        codes={"svm": svm.codes, "usvm": usvm.codes},
        probabilities={"svm": svm.probabilities(), "usvm": usvm.probabilities()},
        candidate_codes={name: tested[trial].codes for name, trial in best_with.items()},
        rival_codes={name: np.searchsorted(experiment.labels, labels) for name, labels in rivals.items()},
        codes_without_pile=tested[search.without_pile].codes,
        candidates=candidates,
        shown=shown,
        shown_model=None if shown is None else search.model(best_with[shown]),
        projection=svm.projection(candidates, seed),
        rejection=rejection,
        pile=_sorted_pile(search) if search.tries_pile else None,
        notes=suspicions + list(map(str, on_sensitivity(search.final(chosen).held_out))),
        doubtful=standing_out(search.plain.held_out),
    )


class _TestedModel:
    """The model of one search trial, with its predictions on the draw's training and test rows."""

    def __init__(self, search: Search, trial: Trial, labels: Array) -> None:
        task = search.evaluation.prepared.task
        assert task.test is not None
        self._train, self._test = task.labelled, task.test
        self._labels = labels
        # Predicting caches a second copy of the support rows. Use a separate cache, so that the search's
        # models, which the measurement keeps, stay small.
        model, encoding = search.model(trial).with_own_cache(), search.evaluation.encoding(trial.choice)
        self.trained = Trained(model, encoding)
        self.on_train = Answers(model, encoding(self._train).X)
        self.on_test = Answers(model, encoding(self._test).X)
        self.codes = np.searchsorted(labels, self.on_test.labels)

    def probabilities(self) -> Array:
        probabilities = np.zeros((len(self._test), len(self._labels)))
        columns = np.searchsorted(self._labels, self.trained.model.classes)
        probabilities[:, columns] = self.on_test.probabilities
        return probabilities

    def outcome(self, universum: str | None, costs: Array) -> Outcome:
        model = self.trained.model
        assert model.svm is not None
        truth = self._test.y.astype(self._labels.dtype)
        wrong = self._labels[self.codes] != self._test.y
        return Outcome(
            train_error=float(np.mean(self.on_train.labels != self._train.y)),
            test_error=float(wrong.mean()),
            weighted_error=float(np.mean(wrong * costs)),
            class_errors={str(label): float(wrong[truth == label].mean()) for label in np.unique(truth)},
            n_support=len(model.svm.support),
            n_universum_support=len(model.svm.universum_support),
            params=describe_params(model, universum),
        )

    def projection(self, candidates: Candidates, seed: int) -> Projection:
        """Return the model's decision values. Training rows that are not of its classes are left out."""
        model, encoding = self.trained.model, self.trained.encoding
        training = self.on_train.decisions[np.isin(self._train.y, model.classes)]
        universums = project(model, encoding, candidates, seed)
        return Projection(model.with_own_cache(), training, self.on_test.decisions, universums)


def _sorted_pile(search: Search) -> SortedPile:
    prepared = search.evaluation.prepared
    assert prepared.task.pile is not None
    encoding = prepared.encoding(search.chosen.choice.scaling, on_pile=True)
    sorter = prepared.sorter(encoding)
    codes = sorter.whole.probabilities.argmax(axis=1)
    return SortedPile(prepared.task.pile, sorter.look_known(), encoding.labelled.classes[codes])
