"""Fitting the decision rule to held-out outputs. `Answers` and the exported graph apply the rule."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from scipy.stats import binom

from usvm._learn.held_out import HeldOut, ThresholdWarning
from usvm._learn.scorers import needs_model
from usvm._learn.task.examples import Examples
from usvm._model.calibration import Calibration
from usvm._model.rule import DecisionRule, Rejection
from usvm._runtime.errors import InputError, quoted, warn
from usvm._runtime.types import Array

if TYPE_CHECKING:
    from usvm._learn.rejection import RejectorScores
    from usvm._learn.traffic import Traffic

_ROUNDING = 1e-9  # lowers a threshold, so that a row exactly on it is predicted positive
_USUAL_SLOPE = 15.0  # the typical calibration slope on the design tasks of benchmarks/export.py
# For shifting the decision values to improve the user's score:
_EVENNESSES = 1.0, 0.75, 0.5, 0.25  # from treating all classes as equally frequent, towards their true shares
_UNEVEN = 1.5  # a shift is tried only if the largest class exceeds the smallest by this factor
_WORTH_A_SHIFT = 0.01  # the gain in the score that a shift must exceed
# For the lifts:
_LOW = 0.1  # the share of all rows that count as low
_TOLERATED = 0.25  # the share of one class's rows that may be low
_DOUBT = 0.02  # the significance level for exceeding `_TOLERATED`, divided among the classes
# A rare class has at most `_RARE` times the rows of the largest class, and at least `_FEWEST` groups.
_RARE, _FEWEST = 1 / 3, 5
_DOUBT_IF_RARE = 0.1  # the significance level for a rare class, whose low share is tested against `_LOW`
_ROUNDS = 4  # a lift also raises nearby rows of other classes, so the lifts are found iteratively


def class_rule(held_out: HeldOut) -> DecisionRule:
    """Return the rule that turns an SVM's outputs into a class and its probability."""
    shift, calibration = shift_for(held_out), held_out.calibration
    return DecisionRule(shift, calibration if shift is None else replace(calibration, agrees=False))


def usual_rule(classes: Array) -> DecisionRule:
    """Return a default rule for least squares on a pile, when there is no labelled row to hold out.

    Its probabilities are calibrated only on average over tasks.
    """
    return DecisionRule(calibration=Calibration(_USUAL_SLOPE, np.zeros(len(classes)), agrees=True))


def rejection_rule(
    scores: "RejectorScores", rate: float | Literal["auto"], unknown: Any
) -> tuple[Rejection, "Traffic"]:
    """Return the rule for which rows to reject, and the estimates of the traffic."""
    traffic = traffic_of(scores)
    known = traffic.known
    rate = float(known.rate(traffic.best_threshold)) if rate == "auto" else rate
    threshold = float(known.threshold(rate))
    return Rejection(rate, threshold, known.interval(rate), known.curve, traffic.lifts, unknown), traffic


def traffic_of(scores: "RejectorScores") -> "Traffic":
    from usvm._learn.traffic import Traffic  # late: a search does not need its libraries

    lifts, held_out = _lifts(scores)
    return Traffic(scores, held_out, lifts)


def shift_for(held_out: HeldOut) -> Array | None:
    """Return the shift of the decision values that meets a sensitivity or raises the user's score, if any.

    A score such as balanced accuracy improves if a rare class is predicted even for some rows where it is not
    the most probable class.
    """
    rows, aim = held_out.rows, held_out.rows.aim
    if aim.sensitivity is not None:
        threshold = held_out.positives.threshold(1 - aim.sensitivity) - _ROUNDING
        return np.array([-threshold if rows.positive else threshold])
    # Class weights have already moved the thresholds, and for accuracy the most probable class is best.
    if not aim.may_shift or aim.class_weight or aim.is_few_errors or needs_model(aim.scoring):
        return None
    if rows.class_shares.max() <= _UNEVEN * rows.class_shares.min() or not held_out.calibration.slope:
        return None
    shifts = [held_out.calibration.shift(rows.class_shares, evenness) for evenness in _EVENNESSES]
    scores = list(map(held_out.scored, shifts))
    return shifts[np.argmax(scores)] if max(scores) > held_out.scored(None) + _WORTH_A_SHIFT else None


def positive_class(label: Any, rows: Examples, sensitivity: float | None) -> Any:
    """Validate `positive` and `sensitivity`, and return the positive class, which is by default the second.

    Return None unless there are exactly two classes.
    """
    classes = rows.classes.tolist()
    if len(classes) != 2:
        for name, value in ("positive", label), ("sensitivity", sensitivity):
            if value is not None:
                raise InputError(f"{name} needs two classes, but there are {len(classes):,}.", name)
        return None
    if label is not None and label not in classes:
        raise InputError(f"positive must be one of the classes {classes}; got {label!r}.", "positive")
    if label is None and sensitivity is not None and rows.codes.mean() > 0.5:
        message = (
            f"The sensitivity applies to {quoted(classes[1])}, the larger class. To catch "
            f"{quoted(classes[0])} instead, set positive to that class."
        )
        warn(ThresholdWarning(message, "positive"))
    return classes[1 if label is None else classes.index(label)]


def _lifts(rejector: "RejectorScores") -> tuple[Array, Array]:
    """Return each class's lift (a constant added to its scores), and the held-out scores with those lifts.

    A rare or scattered class scores low as a whole, so a single threshold would reject most of its rows. The
    lift brings such a class level with the others.
    """
    rows, judged = rejector.rows, rejector.is_judged & rejector.rows.is_testable
    lifts = np.zeros(len(rows.classes))
    scores = rejector.held_out(lifts)
    if not judged.any():
        return lifts, scores

    def low_among(members: Array) -> float:
        members = members & judged
        order = np.argsort(own := scores[members])
        below = np.cumsum(rows.weights[members][order])
        return float(own[order][np.searchsorted(below / below[-1], _LOW)])

    sizes = np.bincount(rows.codes, rows.weights)
    is_low, low_classes = scores <= low_among(judged), []
    for code in np.unique(rows.codes[judged]):
        own = judged & (rows.codes == code)
        n_groups = len(np.unique(rows.groups[own]))
        by_chance = binom.sf(round(n_groups * is_low[own].mean()) - 1, n_groups, [_TOLERATED, _LOW])
        is_rare = n_groups >= _FEWEST and sizes[code] <= _RARE * sizes.max()
        is_clear = by_chance[0] < _DOUBT / len(lifts) or (is_rare and by_chance[1] < _DOUBT_IF_RARE)
        if judged[~own].any() and is_clear:
            low_classes.append(code)
    for _ in range(_ROUNDS if low_classes else 0):
        lifts[low_classes] += [
            low_among(rows.codes != code) - low_among(rows.codes == code) for code in low_classes
        ]
        lifts = np.maximum(lifts, 0)
        scores = rejector.held_out(lifts)
    return lifts, scores
