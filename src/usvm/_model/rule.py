"""The decision rule: from a model's outputs to a class, its probability, or "none of these"."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from usvm._model.calibration import Calibration
from usvm._runtime.checks import require, require_floats
from usvm._runtime.errors import InputError
from usvm._runtime.types import Array


@dataclass(frozen=True, eq=False)
class Rejection:
    """The rule for when to reject a row, and the label that a rejected row gets."""

    rate: float  # the share of known rows that the threshold aims to reject
    threshold: float  # a row whose score is below this is rejected
    interval: tuple[float, float]  # the 95% confidence interval of the real rate
    curve: Array | None  # two rows: increasing rates, and their thresholds. None in some stored models
    lifts: Array  # added to each class's scores, where the class would otherwise lose far too many rows
    unknown: Any

    def check(self, classes: Array) -> None:
        require(np.isfinite(self.threshold), "threshold")
        require(len(self.interval) == 2, "interval")
        require(unknown_label(classes, self.unknown) == self.unknown, "unknown")
        require_floats(self.lifts, "lifts", len(classes))
        if self.curve is not None:
            require_floats(self.curve, "curve", 2, max(self.curve.shape[-1], 1))


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """Everything that is fitted to held-out rows. If no field is set, the largest output gives the class."""

    shift: Array | None = None  # added to the SVM's outputs, which moves the thresholds between the classes
    calibration: Calibration | None = None  # applies to the outputs before that shift
    rejection: Rejection | None = None

    def check(self, classes: Array) -> None:
        if self.shift is not None:
            require_floats(self.shift, "shift", n_functions(classes))
        if self.calibration is not None:
            self.calibration.check(len(classes))
        if self.rejection is not None:
            self.rejection.check(classes)


def n_functions(classes: Array) -> int:
    """Return the number of decision values for each row."""
    return len(classes) if len(classes) > 2 else 1


def shifted(outputs: Array, shift: Array | None) -> Array:
    return outputs if shift is None else outputs + shift


def best_class(decisions: Array) -> Array:
    """Return the index of the class that each row's decision values predict."""
    return (decisions > 0).astype(int) if decisions.ndim == 1 else np.asarray(decisions.argmax(axis=1))


def unknown_label(classes: Array, unknown: Any) -> Any:
    """Return the label for rejected rows: `unknown` once validated, or by default one that is not a class."""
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
    """Return the labels with `unknown` for the rejected rows, in a dtype that preserves both."""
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
    """Return a dtype for both. NumPy's promotion would turn numbers into text, and integers into floats."""
    if labels.kind + unknown.kind in ("UU", "ii", "ff", "fi") or (
        labels.kind == "u" and labels.itemsize < 8 and unknown.kind == "i"
    ):
        return np.result_type(labels, unknown)
    return np.dtype(object)
