"""A rare or scattered class scores low as a whole, and one threshold would take most of its rows."""

import numpy as np
from scipy.stats import binom

from usvm._examples import Examples
from usvm._types import Array

_LOW = 0.1  # the share of all rows that count as low
_TOLERATED = 0.25  # the share of one class's rows that may be low
_DOUBT = 0.01


def lifts_for(scores: Array, rows: Examples) -> Array:
    """For each class that surely has too many low held-out scores, what brings them level with the rest's."""

    def low_among(members: Array) -> float:
        return float(np.quantile(scores[members], _LOW, weights=rows.weights[members], method="inverted_cdf"))

    lifts, is_low = np.zeros(len(rows.classes)), scores <= low_among(np.arange(len(rows)))
    for code in np.unique(rows.codes):
        own = rows.codes == code
        count = len(np.unique(rows.units[own]))
        if not own.all() and binom.sf(round(count * is_low[own].mean()) - 1, count, _TOLERATED) < _DOUBT:
            lifts[code] = max(low_among(~own) - low_among(own), 0)
    return lifts
