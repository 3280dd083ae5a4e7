"""From a search's parameters and its task to its evaluation."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from usvm._errors import InputError
from usvm._estimators.inputs import as_seed, weighted
from usvm._estimators.training import check_pile_kernel, check_precomputed
from usvm._evaluation import sizes
from usvm._evaluation.encoding import alternatives
from usvm._evaluation.evaluation import Evaluation
from usvm._evaluation.scoring import takes_weights
from usvm._evaluation.screening import screened
from usvm._evaluation.splits import Split, split_rows
from usvm._examples import Examples
from usvm._sampling import class_sample
from usvm._task.task import Task
from usvm._types import Array
from usvm._universum import automatic_generators, is_automatic

_FIXED = "kernel", "coef0", "class_weight", "multi_class", "tol", "cache_size", "max_iter", "max_time"


def evaluation_for(search: dict[str, Any], task: Task, fold_seed: int | None) -> Evaluation:
    """`search` holds the parameters of the `UniversumSVCCV`."""
    is_auto, is_precomputed = search["search"] == "auto", search["kernel"] == "precomputed"
    if is_precomputed and task.validation is None:
        raise InputError(
            "Cross-validation would cut a precomputed kernel's columns: give X_val or a callable."
        )
    task.check_groups()
    preprocessors = alternatives(search["preprocessor"], task.labelled)
    if task.validation is None and task.labelled.groups is None and isinstance(search["cv"], Integral):
        task = task.with_copies(preprocessors[0])
    if task.pile is not None:
        check_pile_kernel(search["kernel"])
    task = task.with_distinct_pile(preprocessors[0])
    if is_auto and not is_precomputed:
        task = screened(task, preprocessors[-1])
    given, labelled = task.labelled, weighted(task.labelled, search["class_weight"])
    seed, every = as_seed(search["random_state"]), np.arange(len(labelled))
    searched = every
    if is_auto and len(labelled) > sizes.SEARCHED_ROWS and not (is_precomputed or sizes.is_crowded(labelled)):
        random = np.random.default_rng(seed)
        searched = class_sample(labelled.codes, sizes.SEARCHED_ROWS, random, takes_weights(search["scoring"]))
    if task.validation is not None:
        task = replace(task, validation=_weighted_validation(task.validation, given, labelled.classes))
        splits, all_splits = [(searched, every[:0])], [(every, every[:0])]
    else:
        # Rows are often sorted. A score of the user's stays on scikit-learn's folds, to be comparable.
        fold_seed = 0 if fold_seed is None and is_auto and search["scoring"] is None else fold_seed
        of_given = split_rows(search["cv"], given, fold_seed)
        splits, all_splits = (_cut_down(of_given, given, labelled, rows) for rows in (searched, every))
        if is_auto and isinstance(search["cv"], Integral) and len(searched) > sizes.MANY_ROWS:
            train, held = splits[0]  # each split would cost as much as the final fit
            splits = [(train, np.sort(np.random.default_rng(0).permutation(held)[: sizes.SEARCHED_ROWS]))]
    parameters = {name: search[name] for name in _FIXED} | {"random_state": seed}
    if parameters["kernel"] == "auto" and not is_auto:
        parameters["kernel"] = "rbf"
    parameters["fit_intercept"] = search["fit_intercept"] and search["multi_class"] != "joint"
    fit_once = preprocessors == [None] or (is_auto and getattr(preprocessors[0], "ignores_labels", False))
    task = replace(task, labelled=labelled)
    evaluation = Evaluation(
        task, searched, splits, all_splits, parameters, preprocessors, fit_once, search["scoring"], is_auto
    )
    encoded, candidates = evaluation.whole(0).labelled, task.candidates
    if is_precomputed:
        if len(task.pools) > 1:
            raise InputError(
                "A precomputed kernel has columns for one set of Universum rows, and no generators."
            )
        check_precomputed(encoded, sum(map(len, task.pools)), any(one.generators for one in candidates))
    elif is_automatic(search["universum"]) and (
        len(labelled.classes) == 2 or len(labelled) <= sizes.MANY_ROWS
    ):
        # So many rows need no prior, and a trial of it costs a fit of all classes on each split.
        evaluation.use(candidates.with_generated(automatic_generators(encoded.X, len(labelled.classes))))
    return evaluation


def _weighted_validation(validation: Examples, given: Examples, classes: Array) -> Examples:
    if unknown := set(validation.y.tolist()) - set(given.y.tolist()):
        raise InputError(f"y_val has labels that y lacks: {sorted(unknown)[:5]}.")
    if not len(validation := validation.of_classes(classes)):
        raise InputError("y_val has no row of a class that has any weight.")
    return validation


def _cut_down(splits: list[Split], given: Examples, labelled: Examples, searched: Array) -> list[Split]:
    """From splits of all the given rows to splits of the searched ones among `labelled`."""
    position = np.full(len(given.origin.places), -1)
    position[labelled.numbers[searched]] = searched
    position = position[given.numbers]
    splits = [(position[train], position[held]) for train, held in splits]
    splits = [(train[train >= 0], held[held >= 0]) for train, held in splits]
    splits = [(train, held) for train, held in splits if len(train) and len(held)]
    if not splits:
        raise InputError("cv gives no split that has both training rows and held-out rows.")
    if not any(np.ptp(labelled.codes[train]) for train, _ in splits) and len(searched) > 2:
        raise InputError(
            "Every split would train on one class alone, so nothing can be tuned: each class needs rows in "
            "more than one group."
        )
    return splits
