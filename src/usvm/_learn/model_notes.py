"""Notes and warnings about a trained model, based on its held-out rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.stats import mannwhitneyu

from usvm._learn.decision import shift_for
from usvm._learn.held_out import HeldOut, ThresholdWarning
from usvm._learn.known_scores import KnownScores, rows_needed
from usvm._learn.task.examples import Examples, costs_of
from usvm._model.rule import Rejection, shifted
from usvm._runtime.errors import counted, quoted
from usvm._runtime.types import Array

_SHORTFALL = 0.12  # warn if the sensitivity's interval extends further than this below the target
_RARE = 2 / 3  # a class is rare below this share of the largest class's size
_FEWEST_MISSED = 5  # with more than two classes, a class needs this many rows to get a note


class Sensitivity(NamedTuple):
    """The expected performance of a threshold that was set for a sensitivity."""

    asked: float
    positive: Any
    interval: tuple[float, float]  # the confidence interval of the true sensitivity
    specificity: float | None  # on the held-out rows; None if they are all positive

    @classmethod
    def of(cls, held_out: HeldOut) -> Self | None:
        """Return None unless a sensitivity was requested."""
        rows = held_out.rows
        if (asked := rows.aim.sensitivity) is None:
            return None
        low, high = held_out.positives.interval(1 - asked)
        is_right, others = (
            ~rows.missed_by(shifted(held_out.values, shift_for(held_out))),
            rows.codes != rows.positive,
        )
        specificity = (
            float(np.average(is_right[others], weights=rows.weights[others])) if others.any() else None
        )
        return cls(asked, rows.classes.tolist()[rows.positive], (1 - high, 1 - low), specificity)

    def __str__(self) -> str:
        asked, positive, (low, high), specificity = self
        text = (
            f"The threshold aims to catch {100 * asked:g}% of new rows of {quoted(positive)}. The true "
            f"sensitivity is between {low:.0%} and {high:.0%} (95% confidence interval)."
        )
        return (
            text if specificity is None else f"{text} On held-out rows the specificity was {specificity:.1%}."
        )


def on_sensitivity(held_out: HeldOut) -> list[Warning]:
    """Warn if the threshold is unreliable, or if the model does not separate the classes."""
    if (sensitivity := Sensitivity.of(held_out)) is None:
        return []
    asked, positive, (low, high), specificity = sensitivity
    positives, name = held_out.positives, quoted(positive)
    if not positives.reaches(1 - asked) or low < asked - _SHORTFALL:
        message = (
            f"Too few rows of {name} to promise a sensitivity of {asked:g}: with "
            f"{counted(round(positives.independent), 'case')} to set the threshold on, the model may catch "
            f"{low:.0%} to {high:.0%} of new rows of that class (95% confidence interval)."
        )
        return [ThresholdWarning(message)]
    others = held_out.towards_positive[held_out.rows.codes != held_out.rows.positive]
    if specificity is not None and (
        specificity <= 1 - asked
        or mannwhitneyu(positives.scores, others, alternative="greater").pvalue > 0.025
    ):
        return [
            ThresholdWarning(
                f"The model detects {name} no better than chance, as far as these rows can tell."
            )
        ]
    return []


def on_guessing(rows: Examples, error: float, class_weight: Any, is_held_out: bool) -> list[Warning]:
    """Warn if the model is no better than guessing. `error` is on these rows, weighted by `class_weight`."""
    totals = np.bincount(rows.codes, costs_of(rows.y, rows.weights, class_weight))
    chance = 1 - totals.max() / totals.sum()
    noise = 2 * np.sqrt(chance * (1 - chance) / len(rows)) if is_held_out else 0
    if not error > 0 or error < chance - noise - 1e-12 or not chance:
        return []
    largest = quoted(rows.classes[totals.argmax()])
    message = (
        "The model is no better than always predicting the largest class, "
        f"{largest}{', as far as these rows can tell' if error < chance else ''}: its error rate is "
        f"{error:.1%}, compared with {chance:.1%}."
    )
    return [UserWarning(message)]


def on_rejection(
    rejection: Rejection, known: KnownScores, labelled: Examples, is_asked: bool
) -> list[Warning]:
    """Warn where the share of known rows that are rejected will differ from the requested rate."""
    notes: list[Warning] = []
    if is_asked and not known.reaches(rejection.rate):
        there, (low, high) = f"{len(known.scores):,}", rejection.interval
        if known.basis == "validation":
            there = (
                f"effectively {known.independent:.0f}, once the other labelled rows are weighted against "
                "the validation rows"
            )
        elif round(known.independent) < len(known.scores):
            there += f", which are so similar that they count as {known.independent:.0f}"
        message = (
            f"Too few labelled rows for a reject_rate of {rejection.rate:g}: setting that threshold needs "
            f"{rows_needed(rejection.rate):,} held-out rows, and there are {there}. Expect about "
            f"{1 / (known.independent + 1):.1%} of known rows to be rejected ({low:.1%} to {high:.1%})."
        )
        notes.append(ThresholdWarning(message, "reject_rate"))
    if len(lone := np.unique(labelled.y[labelled.groups_of_class == 1])):
        noun = "row" if labelled.group_names is None else "group"
        message = (
            f"reject_rate does not hold for a class with only one {noun}: more of that class's new rows "
            f"will be rejected. This affects {_some_of(lone)}."
        )
        notes.append(ThresholdWarning(message, "reject_rate"))
    if len(lifted := labelled.classes[rejection.lifts > 0]):
        message = (
            f"A single threshold would reject too many rows of {_some_of(lifted)}, so the threshold is "
            "lower for such rows. Strangers that resemble them are accepted more often too. Labelling more "
            "such rows would help."
        )
        notes.append(ThresholdWarning(message))
    return notes


def on_missed_class(sizes: Mapping[str, int], missed: Mapping[str, float]) -> str:
    """Advise on a rare class that is mostly missed. The arguments map labels to row counts and miss rates."""
    fewest = 1 if len(sizes) == 2 else _FEWEST_MISSED
    rare = [name for name in missed if fewest <= sizes.get(name, 0) < _RARE * max(sizes.values())]
    if not (lost := [name for name in rare if missed[name] > 0.5]):
        return ""
    name = max(lost, key=sizes.__getitem__)
    also = f", and most rows of {len(lost) - 1:,} more of the rare classes" if len(lost) > 1 else ""
    advice = "--class-weight balanced would find more of those rows"
    if len(sizes) == 2:
        advice = f"To catch 90% of them, add --sensitivity 0.9 --positive {quoted(name)}"
    return (
        f"The model misses {missed[name]:.0%} of the rows of the rare class {quoted(name)}{also}. "
        f"{advice}, at the cost of more false alarms."
    )


def _some_of(labels: Array) -> str:
    named = ", ".join(map(repr, labels[:5].tolist()))
    return named if len(labels) <= 5 else f"{named} and {len(labels) - 5:,} more"
