"""The chance that each label is wrong, from held-out decision values. docs/labelling.md has the model."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from usvm._evaluation.scoring import Score
from usvm._model.calibration import by_class, log_softmax
from usvm._types import Array

STANDS_OUT = 0.9  # a doubt
_MOST_WRONG = 0.3  # the share of labels that may be thought wrong
_PRIOR_WRONG, _PRIOR_RIGHT = 0.5, 20  # imagined labels, which keep that share low but above 0
_SHARPEST = 8.0  # over the calibration, which wrong labels have flattened


class Doubts(NamedTuple):
    """Of each held-out row of a score."""

    chances: Array
    guesses: Array  # the place of its likeliest class


def doubts_of(score: Score) -> Doubts:
    """Each label is taken for the true class or, with one chance for all rows, for any other class."""
    scorer, calibration = score.scorer, score.calibration
    logits = calibration.slope * by_class(score.values) + calibration.offsets
    rows, others = np.arange(len(logits)), logits.shape[1] - 1

    def likelihoods(sharpness: float, wrong: float) -> tuple[Array, Array]:
        """Of each label, as a right one and as a wrong one."""
        own = np.exp(log_softmax(sharpness * logits)[rows, scorer.codes])
        return (1 - wrong) * own, wrong * (1 - own) / others

    def loss(point: Array) -> float:
        prior = _PRIOR_WRONG * np.log(point[1]) + _PRIOR_RIGHT * np.log(1 - point[1])
        return float(-prior - np.log(np.add(*likelihoods(*point))).sum())

    fitted = minimize(loss, [1.2, 0.02], bounds=[(1, _SHARPEST), (1e-5, _MOST_WRONG)], method="Nelder-Mead")
    right, wrong = likelihoods(*fitted.x)
    return Doubts(wrong / (right + wrong), logits.argmax(axis=1))


def standing_out(score: Score) -> list[str]:
    """Where the rows are whose labels are all but surely wrong, the most doubtful first."""
    scorer, chances = score.scorer, doubts_of(score).chances
    found = np.argsort(-chances, kind="stable")[: np.sum(chances > STANDS_OUT)]
    return list(dict.fromkeys(map(scorer.rows.place, scorer.positions[found])))


def on_doubts(places: list[str]) -> str:
    """A sentence, if there are any."""
    if not places:
        return ""
    start = f"The label on {places[0]} looks"
    if len(places) > 1:
        start = f"The labels on {places[0]} and on {len(places) - 1:,} more look"
    return f"{start} wrong. 'usvm check' lists the doubtful ones, as check_labels does in Python."
