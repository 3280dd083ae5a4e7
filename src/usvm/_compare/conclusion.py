"""Combine the measurements of all draws into a `Comparison`."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from usvm._compare.diagnosis import Verdict, explained
from usvm._compare.experiment import Experiment, Partition
from usvm._compare.interval import Design
from usvm._compare.measurement import Measurement
from usvm._compare.metrics import Predictions, metrics
from usvm._compare.outcome import MODELS, mean_outcome, took_pile
from usvm._compare.rejection import Rejection
from usvm._compare.result import Comparison, PileEffect, RivalEffect, UniversumEffect
from usvm._learn.task.candidates import Universum
from usvm._learn.task.notes import notes_on, on_pile
from usvm._runtime.types import Array

_KEPT = 5  # the number of draws whose models the result keeps, for the report


def conclude(experiment: Experiment, measurements: list[Measurement]) -> Comparison:
    settings = _settings(experiment, [measurement.partition for measurement in measurements])
    measurements = _typical_first(measurements)
    first = measurements[0]
    pooled = _pooled(experiment, measurements)

    draws = [measurement.draw for measurement in measurements]
    sizes = [len(measurement.partition.test) for measurement in measurements]
    svm = usvm = mean_outcome([draw.svm for draw in draws], sizes, metrics(pooled, "svm"))
    if any(draw.usvm != draw.svm for draw in draws):
        usvm = mean_outcome([draw.usvm for draw in draws], sizes, metrics(pooled, "usvm"))
    difference, interval = pooled.difference(pooled.codes["usvm"], pooled.codes["svm"])

    effects = {universum.name: _effect(universum, measurements, pooled) for universum in first.candidates}
    verdicts = {name: _verdict(effect) for name, effect in effects.items()}
    rejection = None
    if tests := [measurement.rejection for measurement in measurements if measurement.rejection]:
        rejection = Rejection.of(settings["reject_rate"], tests, pooled.design)

    largest = _largest_class(experiment, pooled.truth)
    result = Comparison(
        svm=svm,
        usvm=usvm,
        metric="test error" if experiment.class_weight is None else "cost-weighted test error",
        difference=difference,
        interval=interval if effects or experiment.task.pile else (0.0, 0.0),
        settings=settings | {"candidates": list(effects), "largest_class": str(pooled.labels[largest])},
        diagnosis=explained(verdicts, first.projection, svm.test_error, bool(settings["sensitivity"])),
        draws=draws,
        search=first.search,
        chance_error=float(np.mean(pooled.truth != largest)),
        universums=effects,
        rejection=rejection,
        notes=_notes(experiment, measurements),
        unlabelled=_pile_effect(experiment, measurements, pooled),
        evidence=measurements[:_KEPT],
        experiment=experiment,
        pooled=pooled,
    )
    rivals = {name: _rival_effect(name, measurements, result) for name in first.rival_codes}
    return replace(result, rivals=rivals or None)


def _settings(experiment: Experiment, partitions: list[Partition]) -> dict[str, Any]:
    task, estimator = experiment.task, experiment.estimator
    test, n_test = "drawn" if task.test is None else "given", len(partitions[0].test)
    if experiment.is_cross_validated:
        test, n_test = "outer cross-validation", len(task.labelled)
    given = "train_size", "val_size", "repeats", "reject_rate"
    return {
        "classes": [str(label) for label in experiment.prepared.labelled.classes],
        "positive": None if experiment.positive is None else str(experiment.positive),
        "sensitivity": estimator.sensitivity and float(estimator.sensitivity),
        "n_rows": len(task.labelled),
        "n_train": round(np.mean([len(partition.train) for partition in partitions])),
        "n_val": len(task.validation or partitions[0].val),
        "n_test": n_test,
        "n_draws": len(partitions),
        "universum_rows": {name: len(pool) for name, pool in task.candidates.pools.items()},
        "test": test,
        "grouped": task.labelled.group_names is not None,
        **{name: np.asarray(getattr(experiment, name)).item() for name in given},
        "random_state": experiment.seed,
        "estimator": " ".join(BaseEstimator.__repr__(estimator, N_CHAR_MAX=10**6).split()),
    }


def _typical_first(measurements: list[Measurement]) -> list[Measurement]:
    """Move to the front a draw that made the most common choice, since the first draw's models are shown."""
    choices = [
        (len(own.search.classes_), own.search.best_universum_, took_pile(own.draw)) for own in measurements
    ]
    place = choices.index(Counter(choices).most_common(1)[0][0])
    return [measurements[place], *measurements[:place], *measurements[place + 1 :]]


def _pooled(experiment: Experiment, measurements: list[Measurement]) -> Predictions:
    partitions = [measurement.partition for measurement in measurements]
    rows = np.concatenate([partition.test for partition in partitions])
    design = Design(
        draws=np.repeat(np.arange(len(partitions)), [len(partition.test) for partition in partitions]),
        rows=rows,
        groups=experiment.tested.groups[rows],
        overlap=len(partitions[0].train) / len(experiment.task.labelled),
        is_crossed=experiment.is_cross_validated,
    )
    codes, probabilities = {}, {}
    for model in MODELS:
        codes[model] = np.concatenate([measurement.codes[model] for measurement in measurements])
        probabilities[model] = np.vstack([measurement.probabilities[model] for measurement in measurements])
    labels = experiment.labels
    return Predictions(
        labels=labels,
        positive=None if experiment.positive is None else labels.tolist().index(experiment.positive),
        design=design,
        truth=np.searchsorted(labels, experiment.tested.y[rows]),
        costs=np.concatenate([experiment.costs(partition) for partition in partitions]),
        codes=codes,
        probabilities=probabilities,
    )


def _largest_class(experiment: Experiment, truth: Array) -> int:
    """Return the largest class's code. Ties go to the class that is most frequent among the test rows."""
    labels = experiment.labels
    sizes = np.bincount(np.searchsorted(labels, experiment.task.labelled.y), minlength=len(labels))
    return int(np.argmax(np.where(sizes == sizes.max(), np.bincount(truth, minlength=len(labels)), -1)))


def _notes(experiment: Experiment, measurements: list[Measurement]) -> list[str]:
    notes = notes_on(experiment.task)
    notes += next((measurement.notes for measurement in measurements if measurement.notes), [])
    if experiment.prepared.given_pile is not None and experiment.task.pile is None:
        notes.append(on_pile(experiment.prepared.given_pile, None))
    return notes


def _effect(universum: Universum, measurements: list[Measurement], pooled: Predictions) -> UniversumEffect:
    codes = np.concatenate([measurement.candidate_codes[universum.name] for measurement in measurements])
    difference, interval = pooled.difference(codes, pooled.codes["svm"])
    return UniversumEffect(
        origin="generated" if not universum.pools else "both" if universum.generators else "supplied",
        test_error=float(np.mean(codes != pooled.truth)),
        difference=difference,
        interval=list(interval),
        helped=interval[1] < 0,
        n_chosen=sum(measurement.search.best_universum_ == universum.name for measurement in measurements),
    )


def _verdict(effect: UniversumEffect) -> Verdict:
    low, high = effect["interval"]
    outcome = "helped" if high < 0 else "increased the error" if low > 0 else "made no clear difference"
    return Verdict(0.0 - effect["difference"], effect["helped"], f"On the test rows it {outcome}.")


def _pile_effect(
    experiment: Experiment, measurements: list[Measurement], pooled: Predictions
) -> PileEffect | None:
    shares = [measurement.search.unlabelled_share_ for measurement in measurements if measurement.pile]
    if experiment.task.pile is None or not shares:
        return None
    without = np.concatenate([measurement.codes_without_pile for measurement in measurements])
    difference, interval = pooled.difference(pooled.codes["usvm"], without)
    return PileEffect(
        share=float(np.array(shares).mean()),
        difference=difference,
        interval=list(interval),
        helped=interval[1] < 0,
        n_rows=len(experiment.task.pile.origin.places),
        n_chosen=sum(took_pile(measurement.draw) for measurement in measurements),
    )


def _rival_effect(name: str, measurements: list[Measurement], result: Comparison) -> RivalEffect:
    pooled = result.pooled
    codes = np.concatenate([measurement.rival_codes[name] for measurement in measurements])
    difference, interval = pooled.difference(codes, pooled.codes[result.recommended])
    right = codes == pooled.truth
    effect = RivalEffect(test_error=float(np.mean(~right)), difference=difference, interval=list(interval))
    if result.settings["sensitivity"]:
        is_positive = pooled.truth == pooled.positive
        effect["sensitivity"] = float(right[is_positive].mean()) if is_positive.any() else None
        effect["specificity"] = None if is_positive.all() else float(right[~is_positive].mean())
    return effect
