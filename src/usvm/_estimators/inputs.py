"""Callers' labels and weights, checked and put in the one form that the rest of the package takes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from usvm._errors import InputError, checking_input
from usvm._types import Array, Rows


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


def as_labels(y: Any) -> Array:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    with checking_input():
        labels: Array = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
    return labels


def as_groups(groups: Any) -> Array | None:
    if groups is None:
        return None
    names = np.asarray(groups).ravel()
    try:
        np.unique(names)
    except TypeError as error:
        raise InputError(
            "groups has missing values, or both text and numbers: name every row's group."
        ) from error
    return names


def as_weights(sample_weight: Any, size: int) -> Array:
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    if weights.ndim and weights.shape != (size,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {size} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise InputError("Every sample_weight is zero: at least one row needs a non-zero weight.")
    return np.full(size, weights)


def class_costs(class_weight: Any, classes: Array, codes: Array, weights: Array) -> Array:
    """The cost of each class. "balanced" counts a row as often as its weight says."""
    if class_weight == "balanced":
        totals = np.bincount(codes, weights, minlength=len(classes))
        return np.asarray(totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf)))
    return np.array([(class_weight or {}).get(label, 1.0) for label in classes.tolist()], dtype=np.float64)


def present_classes(y: Array, weights: Array, class_weight: Any) -> Array:
    """The classes that have any weight, of which there must be two."""
    classes, codes = np.unique(y, return_inverse=True)
    named, labels = set(class_weight) if isinstance(class_weight, Mapping) else set(), set(classes.tolist())
    if named - labels and labels - named:
        raise InputError(
            f"class_weight names {sorted(named - labels, key=str)}, but the classes are {classes.tolist()}.",
            "class_weight",
        )
    costs = weights * class_costs(class_weight, classes, codes, weights)[codes]
    present: Array = classes[np.unique(codes[costs > 0])]
    if len(present) < 2:
        which = "y" if len(classes) < 2 else "y, without its rows of weight zero,"
        raise InputError(
            f"A classifier needs two classes, but {which} has only one class: {present.tolist()}."
        )
    return present


@dataclass(frozen=True)
class Labelled:
    """The labelled rows that have any weight."""

    X: Rows
    classes: Array
    codes: Array  # positions in `classes`
    weights: Array  # the sample weights
    costs: Array  # sample weights times class weights
    rows: Array  # the caller's numbers for these rows
    given: int  # how many rows the caller gave

    @classmethod
    def of(cls, X: Rows, y: Array, weights: Array, classes: Array, class_weight: Any) -> "Labelled":
        labels, codes = np.unique(y, return_inverse=True)
        costs = weights * class_costs(class_weight, labels, codes, weights)[codes]
        rows = np.flatnonzero(costs > 0)
        X = X if len(rows) == len(y) else X[rows]
        return cls(X, classes, np.searchsorted(classes, y[rows]), weights[rows], costs[rows], rows, len(y))


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Clear what an earlier fit left, and put it back if this one fails or is interrupted."""
    before = dict(vars(estimator))
    for name in before:
        if name.endswith("_") and not name.startswith("_"):
            delattr(estimator, name)
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise
