"""Which of two classes is the positive one, and what the user should know of how much of a class is found."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu

from usvm._errors import InputError, warn
from usvm._evaluation.scoring import Score
from usvm._evaluation.threshold import ThresholdWarning
from usvm._examples import Examples
from usvm._files.errors import counted, quoted

_SHORTFALL = 0.12  # of the real sensitivity, that its interval may allow without a warning
_RARE = 2 / 3  # of the largest class
_FEWEST_MISSED = 5  # rows of one class among many, that are worth a remark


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
            f"The sensitivity is to {quoted(classes[1])}, the larger class. To catch {quoted(classes[0])}, "
            "name it as positive."
        )
        warn(ThresholdWarning(message, "positive"))
    return classes[1 if label is None else classes.index(label)]


class Catch(NamedTuple):
    """What a threshold for a sensitivity promises."""

    asked: float
    positive: Any
    interval: tuple[float, float]  # of the real sensitivity
    specificity: float | None  # on the held-out rows, if any is of the other class


def catch_of(score: Score) -> Catch:
    scorer, others = score.scorer, score.scorer.codes != score.scorer.positive
    assert scorer.sensitivity is not None
    low, high = score.positives.interval(1 - scorer.sensitivity)
    spared = (
        float(np.average(~score.missed[others], weights=scorer.weights[others])) if others.any() else None
    )
    return Catch(scorer.sensitivity, scorer.classes.tolist()[scorer.positive], (1 - high, 1 - low), spared)


def on_sensitivity(score: Score) -> str:
    asked, positive, (low, high), specificity = catch_of(score)
    text = (
        f"Its threshold aims to catch {100 * asked:g}% of new rows of {quoted(positive)}; the real share is "
        f"{low:.0%} to {high:.0%} (95% interval)."
    )
    return text if specificity is None else f"{text} On held-out rows the specificity was {specificity:.1%}."


def sensitivity_warning(score: Score) -> ThresholdWarning | None:
    """If the threshold cannot be relied on, or separates nothing."""
    scorer = score.scorer
    if scorer.sensitivity is None:
        return None
    asked, positive, (low, high), specificity = catch_of(score)
    positives, name = score.positives, quoted(positive)
    if not positives.reaches(1 - asked) or low < asked - _SHORTFALL:
        return ThresholdWarning(
            f"Too few rows of {name} to promise a sensitivity of {asked:g}: with "
            f"{counted(round(positives.independent), 'case')} to set the threshold on, the model may catch "
            f"{low:.0%} to {high:.0%} of new ones (95% interval)."
        )
    others = score.towards_positive[scorer.codes != scorer.positive]
    if specificity is not None and (
        specificity <= 1 - asked
        or mannwhitneyu(positives.scores, others, alternative="greater").pvalue > 0.025
    ):
        return ThresholdWarning(
            f"The model finds {name} no better than chance does, as far as these rows can tell."
        )
    return None


def on_missed_class(sizes: Mapping[str, int], missed: Mapping[str, float]) -> str:
    """If a rare class is mostly missed, what to do. Both are by label: the rows, and the share missed."""
    fewest = 1 if len(sizes) == 2 else _FEWEST_MISSED
    rare = [name for name in missed if fewest <= sizes.get(name, 0) < _RARE * max(sizes.values())]
    if not (lost := [name for name in rare if missed[name] > 0.5]):
        return ""
    name = max(lost, key=sizes.__getitem__)
    also = f", and most of those of {len(lost) - 1:,} more" * (len(lost) > 1)
    advice = "--class-weight balanced would find more of them"
    if len(sizes) == 2:
        advice = f"To catch nine in ten, add --sensitivity 0.9 --positive {quoted(name)}"
    return (
        f"The model misses {missed[name]:.0%} of the rows of the rare class {quoted(name)}{also}. "
        f"{advice}, at the cost of more false alarms."
    )
