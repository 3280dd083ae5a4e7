"""Which rows to train on and which to hold out."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from usvm._errors import InputError, checking_input
from usvm._evaluation.copies import copies
from usvm._types import Array, RawRows

Split: TypeAlias = tuple[Array, Array]  # the numbers of the training rows, and of the held-out rows


def split_rows(cv: Any, X: RawRows, y: Array, groups: Any, seed: int | None = None) -> list[Split]:
    """A splitter is obeyed as it is.

    A number of folds is stratified, is lowered if the rows are too few, and keeps each group together or,
    without groups, the copies of each row in X. Rows are shuffled only if there is a seed.
    """
    if not isinstance(cv, Integral):
        numbers = np.arange(len(y))
        with checking_input():
            splits = check_cv(cv, y, classifier=True).split(X, y, groups)
            return [(numbers[train], numbers[held]) for train, held in splits]
    if int(cv) < 2:
        raise InputError(f"cv must be at least 2 folds; got {cv}.")
    codes = np.unique(y, return_inverse=True)[1]
    if groups is not None:
        fold = _group_folds(int(cv), codes, np.asarray(groups), seed)
    elif (original := copies(X)) is not None:
        firsts, position = np.unique(original, return_inverse=True)
        fold = _row_folds(int(cv), codes[firsts], seed)[position]
    else:
        fold = _row_folds(int(cv), codes, seed)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def _row_folds(count: int, codes: Array, seed: int | None) -> Array:
    if np.unique(codes, return_counts=True)[1].min() >= count:
        splitter = StratifiedKFold(count, shuffle=seed is not None, random_state=seed)
        return _fold_numbers(splitter, codes, None)
    # Deal the rows out class by class, which scikit-learn warns of or refuses.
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
