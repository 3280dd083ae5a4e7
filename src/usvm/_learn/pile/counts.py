"""Estimating each class's count in the pile: predicted counts, corrected by the validation rows' errors.

Predictions ("answers") and true classes are class indices. The last index stands for the strangers.
"""

import numpy as np

from usvm._learn.known_scores import LEVEL
from usvm._runtime.types import Array

# Beta priors, as pseudo-counts of (rows of a class, other rows), among its predictions and among the rest.
_AMONG_ITS_ANSWERS, _AMONG_OTHER_ANSWERS = (1.0, 0.5), (0.35, 2.0)
_POOLED_ROWS = 6  # pseudo-rows for each predicted class, with the error rates of all predictions pooled
_DRAWS = 4000


def corrected_counts(answered: Array, answers: Array, truth: Array) -> Array:
    """Return each class's estimated count, and the two ends of its confidence interval.

    `answered` counts the pile's predictions of each class. `answers` and `truth` are the validation rows'
    predicted and true classes.
    """
    confusion = np.zeros((len(answered), len(answered)))
    np.add.at(confusion, (answers, truth), 1)
    imagined = confusion + _POOLED_ROWS * _pooled(confusion, answered)
    estimates = answered @ (imagined / imagined.sum(axis=1, keepdims=True))
    low, high = _intervals(confusion, answered)
    return np.column_stack(
        [estimates, np.floor(np.minimum(low, estimates)), np.ceil(np.maximum(high, estimates))]
    )


def _pooled(confusion: Array, answered: Array) -> Array:
    """Return P(true class | predicted class), assuming that the classes differ only in size."""
    passed, turned_away = confusion[:-1], confusion[-1]
    right, strange = np.trace(passed), passed[:, -1].sum()
    # Each count starts from a prior: what a reasonably good model would give on two rows.
    right, strange = np.array([right + 1.5, strange + 0.3]) / (passed.sum() + 2)
    lost = (turned_away[:-1].sum() + 0.5) / (turned_away.sum() + 2)
    sizes = (answered[:-1] + 1) / (answered[:-1] + 1).sum()
    chances = np.empty(confusion.shape)
    chances[:-1, :-1] = right * np.eye(len(sizes)) + (1 - right - strange) * sizes
    chances[:-1, -1] = strange
    chances[-1] = np.append(lost * sizes, 1 - lost)
    return chances


def _intervals(confusion: Array, answered: Array) -> Array:
    """Simulate each count as a beta share of the class's own predictions plus a beta share of the others."""
    right, random = confusion.diagonal(), np.random.default_rng(0)
    wrong, missed = confusion.sum(axis=1) - right, confusion.sum(axis=0) - right
    others = confusion.sum() - right - wrong - missed

    def shares(members: Array, rest: Array, imagined: tuple[float, float]) -> Array:
        return random.beta(members + imagined[0], rest + imagined[1], (_DRAWS, len(members)))

    counts = answered * shares(right, wrong, _AMONG_ITS_ANSWERS)
    counts += (answered.sum() - answered) * shares(missed, others, _AMONG_OTHER_ANSWERS)
    return np.asarray(np.quantile(counts, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0))
