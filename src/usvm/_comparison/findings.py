"""From the draws to what a comparison reports."""

from collections import Counter
from typing import Any

import numpy as np

from usvm._comparison.assessment import Diagnosis, Finding, assess, ranked
from usvm._comparison.conditions import Placement, Separation, project
from usvm._comparison.evidence import Evidence
from usvm._comparison.experiment import Experiment, Measured
from usvm._comparison.interval import Design, difference_interval
from usvm._comparison.metrics import metrics
from usvm._comparison.outcome import Effect, mean_outcome
from usvm._comparison.predictions import MODELS, Answers, Predictions
from usvm._comparison.rejection import Rejection
from usvm._comparison.result import Comparison
from usvm._types import Array
from usvm._universum import Universum

_KEPT = 5  # draws whose models stay with the result, for the report


def conclude(
    experiment: Experiment, measured: list[Measured], settings: dict[str, Any], notes: list[str]
) -> Comparison:
    measured = _typical_first(measured)
    predictions = _pooled(experiment, measured, settings["test"] == "outer cross-validation")
    svm = mean_outcome([one.draw.svm for one in measured], metrics(predictions, "svm"))
    usvm = svm
    if any(one.search.best_universum_ for one in measured):
        usvm = mean_outcome([one.draw.usvm for one in measured], metrics(predictions, "usvm"))
    universums = {one.name: _effect(one, measured, predictions) for one in measured[0].candidates}
    difference, interval = _against_svm(predictions, predictions.answers["usvm"].classes)
    largest = str(predictions.labels[predictions.largest])
    trials = [one.trial for one in measured if one.trial is not None]
    return Comparison(
        svm=svm,
        usvm=usvm,
        metric="test error" if experiment.class_weight is None else "cost-weighted test error",
        difference=difference,
        interval=interval if universums else (0.0, 0.0),
        settings=settings | {"candidates": list(universums), "largest_class": largest},
        diagnosis=_diagnosis(experiment, measured[0], universums, svm.test_error),
        draws=[one.draw for one in measured],
        search=measured[0].search,
        evidence=Evidence(experiment, predictions, measured[:_KEPT]),
        chance_error=float(np.mean(predictions.truth != predictions.largest)),
        universums=universums,
        rejection=Rejection.of(trials) if trials else None,
        notes=notes,
    )


def _typical_first(measured: list[Measured]) -> list[Measured]:
    """The first draw's models are the ones shown, so let it be one that made the commonest choice."""
    choices = [one.search.best_universum_ for one in measured]
    place = choices.index(Counter(choices).most_common(1)[0][0])
    return [measured[place], *measured[:place], *measured[place + 1 :]]


def _pooled(experiment: Experiment, measured: list[Measured], is_crossed: bool) -> Predictions:
    labels, parts = experiment.labels, [experiment.test_rows(one.split) for one in measured]
    rows = np.concatenate(parts)
    design = Design(
        draws=np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
        rows=rows,
        units=experiment.tested.units[rows],
        overlap=len(measured[0].split.train) / len(experiment.labelled),
        is_crossed=is_crossed,
    )
    truth = np.searchsorted(labels, experiment.tested.y[rows])
    sizes = np.bincount(np.searchsorted(labels, experiment.labelled.y), minlength=len(labels))
    # Among classes of equal size, the one that is the best guess on the test rows.
    largest = int(np.argmax((sizes == sizes.max()) * (1 + np.bincount(truth, minlength=len(labels)))))
    return Predictions(
        labels=labels,
        positive=experiment.positive,
        largest=largest,
        design=design,
        truth=truth,
        costs=np.concatenate([one.costs for one in measured]),
        answers={model: Answers.joined([one.answers[model] for one in measured]) for model in MODELS},
    )


def _against_svm(predictions: Predictions, classes: Array) -> tuple[float, tuple[float, float]]:
    """The mean loss of these answers less the plain SVM's, and its interval."""
    plain = predictions.losses(predictions.answers["svm"].classes)
    differences = predictions.losses(classes) - plain
    return round(predictions.mean(differences), 15), difference_interval(
        predictions.design, differences, plain
    )


def _effect(candidate: Universum, measured: list[Measured], predictions: Predictions) -> Effect:
    classes = np.concatenate([one.own_classes[candidate.name] for one in measured])
    difference, interval = _against_svm(predictions, classes)
    return Effect(
        origin="generated" if not candidate.pools else "both" if candidate.generators else "supplied",
        test_error=predictions.mean(classes != predictions.truth),
        difference=difference,
        interval=list(interval),
        helped=interval[1] < 0,
        n_chosen=sum(one.search.best_universum_ == candidate.name for one in measured),
    )


def _diagnosis(
    experiment: Experiment, first: Measured, effects: dict[str, Effect], error: float
) -> Diagnosis:
    """The measured effects, explained by the first draw's plain SVM."""
    svm, train = first.search.svm_, experiment.labelled.take(first.split.train)
    train = train.take(np.flatnonzero(np.isin(train.y, svm.classes_)))  # all but a class of weight zero
    trained, projected = project(svm, train, first.candidates, first.split.seed)
    test = experiment.tested.take(experiment.test_rows(first.split))
    separation = Separation.of(svm, trained, svm.decision_function(test.X), error)
    assessments = [
        assess(name, _finding(effect), separation, Placement.of(svm, projected[name], separation.reach))
        for name, effect in effects.items()
    ]
    return ranked(separation, assessments)


def _finding(effect: Effect) -> Finding:
    outcome = (
        "helped" if effect["helped"] else "hurt" if effect["interval"][0] > 0 else "made no clear difference"
    )
    return Finding(0.0 - effect["difference"], effect["helped"], f"On the test rows it {outcome}.")
