"""From decision values to labels, and the label that stands for "none of these"."""

from numbers import Real
from typing import Any

import numpy as np

from usvm._errors import InputError
from usvm._types import Array


def labels_for(decisions: Array, classes: Array) -> Array:
    """The class that each decision value, or each row of them, predicts."""
    codes: Array = (decisions > 0).astype(int) if decisions.ndim == 1 else decisions.argmax(axis=1)
    return classes[codes]


def unknown_label(classes: Array, unknown: Any) -> Any:
    """The given label, checked, or one that is no class."""
    labels = classes.tolist()
    if unknown is None:
        return _free_label(labels)
    if isinstance(unknown, np.generic):
        unknown = unknown.item()
    if not isinstance(unknown, str | int) and not (isinstance(unknown, float) and np.isfinite(unknown)):
        raise InputError(f"unknown must be a finite number or a text; got {unknown!r}.", "unknown")
    if unknown in labels or str(unknown) in map(str, labels):
        raise InputError(f"unknown is {unknown!r}, which is also a class: choose another label.", "unknown")
    return unknown


def with_unknown(labels: Array, rejected: Array, unknown: Any) -> Array:
    """The labels, with `unknown` where they are rejected, in a type that changes neither."""
    answers = labels.astype(_common_type(labels.dtype, np.asarray(unknown).dtype))
    answers[rejected] = unknown
    return answers


def _free_label(labels: list[Any]) -> Any:
    if all(isinstance(label, Real) and not isinstance(label, bool) for label in labels):
        return min(labels) - 1 if -1 in labels else -1
    unknown = "unknown"
    while unknown in labels:
        unknown += "_"
    return unknown


def _common_type(labels: np.dtype[Any], unknown: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy by itself would turn numbers into text, and whole numbers into floats."""
    if labels.kind + unknown.kind in ("UU", "ii", "ff", "fi") or (
        labels.kind == "u" and labels.itemsize < 8 and unknown.kind == "i"
    ):
        return np.result_type(labels, unknown)
    return np.dtype(object)
