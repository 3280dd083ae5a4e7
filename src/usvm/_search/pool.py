"""The useful part of a large pool of real Universum rows."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from usvm._estimators.svc import UniversumSVC
from usvm._search.folds import Prepared
from usvm._search.sources import Source
from usvm._types import Array, Rows

_LARGE = 2000  # rows; a pool up to this size is used whole
_KEPT = 1500  # of a larger one
_SCREENED = 20_000  # at most, drawn at random


def universum_parts(
    split: Prepared, template: UniversumSVC, source: Source, guide: dict[str, Any] | None
) -> tuple[list[Rows], dict[str, Array]]:
    """The real rows that `source` trains on, and their numbers in each pool.

    `guide` holds the parameters of the plain SVM that picks them; None takes every row.
    """
    parts, numbers = [], {}
    for name in source.pools:
        pool = split.pools[name]
        numbers[name] = np.arange(pool.shape[0])
        if guide is not None and pool.shape[0] > _LARGE and template.kernel != "precomputed":
            svm = clone(template).set_params(**guide)
            numbers[name], pool = split.once.get(("picked", name), partial(_pick, split, svm, pool))
        parts.append(pool)
    return parts, numbers


def _pick(split: Prepared, svm: UniversumSVC, pool: Rows) -> tuple[Array, Rows]:
    """Draw rows with odds in proportion to how far their decision value lies from the pool's median.

    Rows that are unrelated to the task all get much the same value, so few of them are drawn. Taking the most
    extreme rows outright, or those nearest the boundary or the classes, does worse than drawing at random.
    """
    random = np.random.default_rng(svm.random_state)
    rows = np.sort(random.permutation(pool.shape[0])[:_SCREENED])
    values = svm.fit(split.X, split.y, split.weights).decision_function(pool[rows]).reshape(len(rows), -1)
    odds = np.linalg.norm(values - np.median(values, axis=0), axis=1) + 1e-12
    rows = np.sort(random.choice(rows, _KEPT, replace=False, p=odds / odds.sum()))
    return rows, pool[rows]
