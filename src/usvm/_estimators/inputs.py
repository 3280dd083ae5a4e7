"""From a caller's weights and seed to the rows that a model trains on, and what each of them costs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from usvm._errors import InputError
from usvm._examples import Examples
from usvm._types import Array


def as_seed(random_state: Any) -> int:
    """An integer seed. With None it is fresh, and NumPy's global generator is left alone."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if not isinstance(random_state, int | np.integer) or random_state < 0:
        raise InputError(
            f"random_state must be None, an integer of at least 0 or a NumPy generator; got {random_state!r}."
        )
    return int(random_state)


def costs_of(y: Array, weights: Array, class_weight: Any) -> Array:
    """Each row's weight times its class's. "balanced" counts a row as often as its weight says."""
    if not class_weight:
        return weights
    labels, codes = np.unique(y, return_inverse=True)
    if class_weight == "balanced":
        totals = np.bincount(codes, weights)
        of_class = totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf))
    else:
        of_class = np.array([class_weight.get(label, 1.0) for label in labels.tolist()], dtype=np.float64)
    return np.asarray(weights * of_class[codes])


def weighted(rows: Examples, class_weight: Any) -> Examples:
    """The rows that have any weight, and their classes, of which there must be two."""
    labels = rows.classes.tolist()
    named = set(class_weight) if isinstance(class_weight, Mapping) else set()
    if named - set(labels) and set(labels) - named:
        raise InputError(
            f"class_weight names {sorted(named - set(labels), key=str)}, but the classes are {labels}.",
            "class_weight",
        )
    rows = rows.where(costs_of(rows.y, rows.weights, class_weight) > 0)
    if len(classes := np.unique(rows.y)) < 2:
        which = "y" if len(labels) < 2 else "y, without its rows of weight zero,"
        raise InputError(
            f"A classifier needs two classes, but {which} has only one class: {classes.tolist()}."
        )
    return replace(rows, kept_classes=classes)
