"""From held-out outputs to the decision rule, which `Answers` applies and the export writes."""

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

_ROUNDING = 1e-9  # of a decision value, so that rows that equal the one on the threshold are caught
_USUAL_SLOPE = 15.0  # of probabilities, on the design tasks of benchmarks/export.py
# For a shift that suits a score:
_EVENNESSES = 1.0, 0.75, 0.5, 0.25  # from treating all classes as equally frequent, towards their true shares
_UNEVEN = 1.5  # the largest class over the smallest
_WORTH_A_SHIFT = 0.01  # of the score
# For the lifts:
_LOW = 0.1  # the share of all rows that count as low
_TOLERATED = 0.25  # the share of one class's rows that may be low
_DOUBT = 0.02  # shared out among the classes
_RARE, _FEWEST = 1 / 3, 5  # a rare class has at most this share of the largest one's rows, and so many groups
_DOUBT_IF_RARE = 0.1  # that it has no more low rows than others do
_ROUNDS = 4  # a lift also raises other classes' rows that lie near, so the gap closes step by step


def class_rule(held_out: HeldOut) -> DecisionRule:
    """The rule that turns an SVM's outputs into a class and its probability."""
    shift, calibration = shift_for(held_out), held_out.calibration
    return DecisionRule(shift, calibration if shift is None else replace(calibration, agrees=False))


def usual_rule(classes: Array) -> DecisionRule:
    """For least squares on a pile, with no row to hold out. Its confidence is right only on average."""
    return DecisionRule(calibration=Calibration(_USUAL_SLOPE, np.zeros(len(classes)), agrees=True))


def rejection_rule(
    scores: "RejectorScores", rate: float | Literal["auto"], unknown: Any
) -> tuple[Rejection, "Traffic"]:
    """The rule for which rows to reject, and the estimates of the traffic."""
    traffic = traffic_of(scores)
    known = traffic.known
    threshold = traffic.best_threshold if rate == "auto" else float(known.threshold(rate))
    rate = float(known.rate(threshold)) if rate == "auto" else rate
    return Rejection(rate, threshold, known.interval(rate), known.curve, traffic.lifts, unknown), traffic


def traffic_of(scores: "RejectorScores") -> "Traffic":
    from usvm._learn.traffic import Traffic  # late: a search needs none of its libraries

    lifts, held_out = _lifts(scores)
    return Traffic(scores, held_out, lifts)


def shift_for(held_out: HeldOut) -> Array | None:
    """What to add to the decision values for a sensitivity; or for the user's score, if that raises it.

    A score such as balanced accuracy wants a rare class answered more often than it is the most probable.
    """
    rows, aim = held_out.rows, held_out.rows.aim
    if aim.sensitivity is not None:
        threshold = held_out.positives.threshold(1 - aim.sensitivity) - _ROUNDING
        return np.array([-threshold if rows.positive else threshold])
    # Costs have placed the thresholds already, and for few errors the most probable class is the best answer.
    if not aim.may_shift or aim.class_weight or aim.is_few_errors or needs_model(aim.scoring):
        return None
    if rows.class_shares.max() <= _UNEVEN * rows.class_shares.min() or not held_out.calibration.slope:
        return None
    shifts = [held_out.calibration.shift(rows.class_shares, evenness) for evenness in _EVENNESSES]
    scores = list(map(held_out.scored, shifts))
    return shifts[np.argmax(scores)] if max(scores) > held_out.scored(None) + _WORTH_A_SHIFT else None


def positive_class(label: Any, rows: Examples, sensitivity: float | None) -> Any:
    """Check these two parameters, and return the given class or else the second. None with many classes."""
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
    """A rare or scattered class scores low as a whole, and one threshold would take most of its rows.

    Return what brings each such class level with the others, and the held-out scores with those lifts.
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
