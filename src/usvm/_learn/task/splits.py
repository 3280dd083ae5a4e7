"""Which rows to train on and which to hold out."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task
from usvm._runtime.errors import InputError, checking_input
from usvm._runtime.types import Array

Split: TypeAlias = tuple[Array, Array]  # the positions of the training rows, and of the held-out rows
FOLDS = 5  # for cross-validation that the user cannot configure


def split_rows(cv: Any, rows: Examples, seed: int | None = None) -> list[Split]:
    """Return the splits for `cv`. A splitter is used unchanged.

    If `cv` is a number, the folds are stratified and keep each group together, and there are fewer of them if
    rows are too few. Rows are shuffled only if there is a seed.
    """
    if not isinstance(cv, Integral):
        positions = np.arange(len(rows))
        with checking_input():
            splits = check_cv(cv, rows.y, classifier=True).split(rows.X, rows.y, rows.group_names)
            return [(positions[train], positions[held]) for train, held in splits]
    if int(cv) < 2:
        raise InputError(f"cv must be at least 2 folds; got {cv}.")
    if rows.group_names is not None:
        fold = _group_folds(int(cv), rows.codes, rows.groups, seed)
    else:
        firsts, groups = np.unique(rows.groups, return_index=True, return_inverse=True)[1:]
        fold = _row_folds(int(cv), rows.codes[firsts], seed)[groups]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def folds_of(task: Task) -> Iterator[tuple[Array, Task]]:
    """Yield each fold's held-out positions, and the task that tests on them, for callers that must refit."""
    for train, held in split_rows(FOLDS, task.labelled, seed=0):
        yield held, task.part(train, test=task.labelled.take(held))


def _row_folds(count: int, codes: Array, seed: int | None) -> Array:
    if np.unique(codes, return_counts=True)[1].min() >= count:
        splitter = StratifiedKFold(count, shuffle=seed is not None, random_state=seed)
        return _fold_numbers(splitter, codes, None)
    # scikit-learn warns about or rejects such small classes, so assign the folds in turn, class by class.
    within = np.arange(len(codes)) if seed is None else np.random.default_rng(seed).random(len(codes))
    return np.argsort(np.lexsort((within, codes))) % count


def _group_folds(count: int, codes: Array, groups: Array, seed: int | None) -> Array:
    distinct = len(np.unique(groups))
    if distinct < 2:
        raise InputError("Cross-validation by groups needs at least two groups.")
    count = max(2, min(count, distinct, int(np.bincount(codes).min())))
    return _fold_numbers(
        StratifiedGroupKFold(count, shuffle=seed is not None, random_state=seed), codes, groups
    )


def _fold_numbers(splitter: Any, codes: Array, groups: Array | None) -> Array:
    fold = np.zeros(len(codes), int)
    with checking_input():
        for number, (_, held) in enumerate(splitter.split(codes, codes, groups)):
            fold[held] = number
    return fold
