"""What only the report shows. It is computed when asked for, from the models and rows that a result keeps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from usvm._comparison.conditions import centred, leads, loss_of, project
from usvm._comparison.experiment import Experiment, Measured
from usvm._comparison.predictions import Predictions
from usvm._comparison.sample import Sample
from usvm._rows import subset
from usvm._types import Array, RawRows
from usvm._universum import Candidates, Pool, Universum


@dataclass(frozen=True)
class Projection:
    """Where one model puts some labelled rows and a Universum.

    With two classes the values are decision values. With more they are leads over the next best class: of a
    labelled row's own class, and of a Universum row's top one.
    """

    loss: str
    y: Array
    values: Array
    universum: Array


@dataclass(frozen=True)
class Mistakes:
    """The test rows that a model got wrong, each once, the most confident first."""

    total: int
    X: RawRows
    truth: Array
    answers: Array
    probabilities: Array  # of the answers


@dataclass(frozen=True)
class Weightiest:
    """Real Universum rows, by how firmly a model puts them in a class, and so by their cost to it."""

    pool: Pool
    answers: Array
    trained_on: bool  # whether the model is the U-SVM that took them, or else the plain SVM


@dataclass(frozen=True, eq=False)
class Evidence:
    experiment: Experiment
    predictions: Predictions
    measured: list[Measured]  # the first few draws

    @property
    def shown_universum(self) -> str | None:
        """The first draw's choice or, if it kept the plain SVM, its first candidate."""
        shown = self.measured[0].shown
        return None if shown is None else shown[0]

    def projections(self) -> dict[str, dict[str, Projection]]:
        """Of the first draw's "training" and "held-out" rows, under "svm" and any "usvm".

        The Universum goes with the training rows.
        """
        first, experiment = self.measured[0], self.experiment
        classes = first.search.classes_
        train = _of_classes(experiment.labelled.take(first.split.train), classes)
        test = _of_classes(experiment.tested.take(experiment.test_rows(first.split)), classes)
        models, universum = {"svm": first.search.svm_}, Universum()
        if first.shown is not None:
            models["usvm"], universum = first.shown[1], first.candidates[first.shown[0]]
        found: dict[str, dict[str, Projection]] = {"training": {}, "held-out": {}}
        for key, model in models.items():
            trained, projected = project(model, train, Candidates((universum,)), first.split.seed)
            found["training"][key] = _projection(model, train.y, trained, projected[universum.name])
            held_out = model.decision_function(test.X) if len(test) else trained[:0]
            found["held-out"][key] = _projection(model, test.y, held_out, trained[:0])
        return found

    def mistakes(self, model: str, count: int) -> Mistakes:
        predictions, answers = self.predictions, self.predictions.answers[model]
        sureness = answers.probabilities[np.arange(len(answers.classes)), answers.classes]
        wrong = np.flatnonzero(answers.classes != predictions.truth)
        wrong = wrong[np.argsort(-sureness[wrong], kind="stable")]
        firsts = np.sort(np.unique(predictions.design.rows[wrong], return_index=True)[1])
        shown = wrong[firsts[:count]]
        rows, labels = predictions.design.rows[shown], predictions.labels
        X = subset(self.experiment.tested.X, rows)
        return Mistakes(
            len(firsts),
            X,
            labels[predictions.truth[shown]],
            labels[answers.classes[shown]],
            sureness[shown],
        )

    def weightiest(self, count: int) -> Weightiest | None:
        """Of the first draw's real Universum rows, if it has any."""
        first = self.measured[0]
        if first.shown is None:
            return None
        name, model = first.shown
        taken = first.candidates[name].pools
        pools = [pool for pool in taken or first.candidates.pools.values() if len(pool)]
        if not pools:
            return None
        pool, model = pools[0], model if taken else first.search.svm_
        values = centred(model, model.decision_function(pool.rows))
        sizes = np.linalg.norm(values.reshape(len(pool), -1), axis=1)
        pool = pool.take(np.argsort(-sizes, kind="stable")[:count])
        return Weightiest(pool, model.predict(pool.rows), bool(taken))

    def tested_models(self, model: str) -> list[tuple[Any, Sample]]:
        """For each draw that was kept, its "svm" or "usvm" and its test rows of that model's classes."""
        pairs = []
        for one in self.measured:
            fitted = one.search.svm_ if model == "svm" else one.search.best_estimator_
            test = self.experiment.tested.take(self.experiment.test_rows(one.split))
            pairs.append((fitted, _of_classes(test, fitted.classes_)))
        return pairs


def _of_classes(sample: Sample, classes: Array) -> Sample:
    known = np.isin(sample.y, classes)
    return sample if known.all() else sample.take(np.flatnonzero(known))


def _projection(model: Any, y: Array, decisions: Array, universum: Array) -> Projection:
    if decisions.ndim == 2:
        decisions = leads(decisions)[np.arange(len(y)), np.searchsorted(model.classes_, y)]
        universum = leads(universum).max(axis=1)
    return Projection(loss_of(model), y, decisions, universum)
