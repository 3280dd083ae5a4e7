"""A rare or scattered class scores low as a whole, and one threshold would take most of its rows."""

from collections.abc import Callable

import numpy as np
from scipy.stats import binom

from usvm._examples import Examples
from usvm._types import Array

_LOW = 0.1  # the share of all rows that count as low
_TOLERATED = 0.25  # the share of one class's rows that may be low
_DOUBT = 0.02  # shared out among the classes
_ROUNDS = 4  # a lift also raises other classes' rows that lie near, so the gap closes step by step


def lifted(held_out: Callable[[Array], Array], rows: Examples, judged: Array) -> tuple[Array, Array]:
    """For each class that surely has too many low scores, what brings them level with the other classes'.

    Also the scores with those lifts, as `held_out` gives them.
    """
    lifts = np.zeros(len(rows.classes))
    scores = held_out(lifts)

    def low_among(members: Array) -> float:
        members = members & judged
        order = np.argsort(own := scores[members])
        below = np.cumsum(rows.weights[members][order])
        return float(own[order][np.searchsorted(below / below[-1], _LOW)])

    is_low, wronged = scores <= low_among(judged), []
    for code in np.unique(rows.codes[judged]):
        own = rows.codes == code
        count = len(np.unique(rows.units[own]))
        if judged[~own].any() and binom.sf(
            round(count * is_low[own].mean()) - 1, count, _TOLERATED
        ) < _DOUBT / len(lifts):
            wronged.append(code)
    for _ in range(_ROUNDS if wronged else 0):
        lifts[wronged] += [low_among(rows.codes != code) - low_among(rows.codes == code) for code in wronged]
        scores = held_out(lifts := np.maximum(lifts, 0))
    return lifts, scores
