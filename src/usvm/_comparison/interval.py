"""An interval for the paired difference in test error, over draws that share training and test rows."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import t as student

from usvm._types import Array

LEVEL = 0.95


def paired_interval(
    differences: Sequence[Array], rows: Sequence[Array], overlap: float
) -> tuple[float, float]:
    """`differences[r][i]` is the difference in loss on test row `rows[r][i]` in draw r.

    The variance has a part from the test rows, which no number of draws reduces, and a part from training,
    which draws reduce only as far as they do not share rows. `overlap` is the share of the labelled rows that
    one draw trains on. docs/comparison.md has the formula.
    """
    count, means = len(differences), np.array([draw.mean() for draw in differences])
    tested = np.concatenate(rows)
    times = np.bincount(tested)
    per_row = np.bincount(tested, np.concatenate(differences))[times > 0] / times[times > 0]
    distinct = len(per_row)
    # One imagined disagreement keeps a handful of real ones from looking certain (Agresti and Min, 2005).
    testing = (np.sum((per_row - per_row.mean()) ** 2) + 1) / distinct**2
    training = 0.0
    if count > 1:
        # Where draws test on different rows, part of their scatter is that, and is counted above.
        redrawn = np.mean(
            [draw.var() / max(len(draw) - 1, 1) * (1 - len(draw) / distinct) for draw in differences]
        )
        training = max(means.var(ddof=1) - redrawn, 0.0) * (1 / count + overlap)
    freedom = (testing + training) ** 2 / (
        testing**2 / max(distinct - 1, 1) + training**2 / max(count - 1, 1)
    )
    half = student.ppf((1 + LEVEL) / 2, freedom) * np.sqrt(testing + training)
    return max(float(means.mean() - half), -1.0), min(float(means.mean() + half), 1.0)
