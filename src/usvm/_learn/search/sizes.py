"""How the auto search handles many rows: it searches on a sample, and trains on landmarks."""

from typing import Any

import numpy as np

from usvm._learn.task.examples import Examples

SEARCHED_ROWS = 3000  # the most labelled rows that the search uses
MANY_ROWS = 6000  # with more rows, a full kernel matrix is too large
MOST_LANDMARKS = 4000
_FEWEST_LANDMARKS, _LANDMARK_WORK = 500, 1e12  # the work is rows × landmarks²
_FEWEST_IN_CLASS = 5  # rows per class that a sample needs, on average


def is_crowded(labelled: Examples) -> bool:
    """Whether a sample would have too few rows of each class to be split."""
    return min(len(labelled), _FEWEST_IN_CLASS * len(labelled.classes)) > SEARCHED_ROWS


def landmarks_for(labelled: Examples, kernel: Any) -> int | None:
    """Return the number of landmarks for least squares on these encoded rows, or None for an exact fit."""
    if len(labelled) <= MANY_ROWS:
        return None
    count = min(round(np.sqrt(_LANDMARK_WORK / len(labelled)), -2), MOST_LANDMARKS)
    if kernel == "linear":  # twice as many landmarks as columns are enough to span the features
        count = min(count, 2 * labelled.X.shape[1])
    elif is_crowded(labelled):  # every trial uses the landmarks too, so keep them few
        count = min(count, len(labelled.classes))
    return int(max(count, _FEWEST_LANDMARKS))
