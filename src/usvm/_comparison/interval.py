"""Intervals for statistics of the pooled test predictions, over draws that share training and test rows.

A statistic comes with its *influence*: each prediction's part in the statistic's deviation from its mean. For
a mean of n values that is (value − mean) / n. docs/comparison.md has the formulae.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from usvm._types import Array

LEVEL = 0.95
_ROUNDING = 1e-20  # a variance below this is zero


@dataclass(frozen=True)
class Design:
    """Where each test prediction comes from. All numbers start at 0."""

    draws: Array
    rows: Array
    units: Array  # the rows of a unit, such as a group or the copies of one row, are not independent
    overlap: float  # the share of the labelled rows that one draw trains on

    @property
    def weights(self) -> Array:
        """With these the predictions' mean is the mean of the draws' means."""
        sizes = np.bincount(self.draws)
        return np.asarray(1 / (len(sizes) * sizes[self.draws]))


def difference_interval(design: Design, differences: Array, losses: Array) -> tuple[float, float]:
    """For the mean difference in loss. One model's `losses` show how alike the rows of a unit are."""
    weights = design.weights
    mean, units = float(weights @ differences), _effective_count(design.units)
    if units <= 1:
        return -1.0, 1.0
    influence = weights * (differences - mean)
    # One imagined disagreement keeps a handful of real ones from looking certain (Agresti and Min, 2005).
    imagined = 1 / _independent_rows(design, weights * (losses - weights @ losses)) ** 2
    variance, quantile = _variance(design, influence, units, imagined, design.overlap)
    half = quantile * float(np.sqrt(variance))
    return max(mean - half, -1.0), min(mean + half, 1.0)


def share_interval(
    design: Design, share: float, influence: Array, counted: Array | slice = slice(None)
) -> tuple[float, float]:
    """Wilson's interval, at the number of independent rows that would give the same variance.

    `counted` picks the predictions that the share is of. The interval is for models trained on these labelled
    rows, where that of a difference is for any like them.
    """
    units = _effective_count(design.units[counted])
    if units <= 1:
        return 0.0, 1.0
    variance, quantile = _variance(design, influence, units)
    size = _independent_rows(design, influence, counted)
    if variance > _ROUNDING:
        size = min(share * (1 - share) / variance, size)
    pull = quantile**2 / size
    centre = (share + pull / 2) / (1 + pull)
    half = float(np.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull)
    return max(min(centre - half, share), 0.0), min(max(centre + half, share), 1.0)


def _variance(
    design: Design, influence: Array, units: float, imagined: float = 0.0, overlap: float = 0.0
) -> tuple[float, float]:
    """The variance, and the quantile of Student's t to go with it.

    One part comes from the test rows, which no number of draws reduces, and one from training, which draws
    reduce only as far as they do not share rows.
    """
    testing = _sum_of_squares(design.units, influence) * units / (units - 1) + imagined
    count, training = int(design.draws.max()) + 1, 0.0
    if count > 1:
        training = _between_draws(design, count * influence) * (1 / count + overlap)
    freedom = units - 1
    if training > 0:  # by Satterthwaite's rule
        freedom = (testing + training) ** 2 / (testing**2 / (units - 1) + training**2 / (count - 1))
    return testing + training, float(stdtrit(freedom, (1 + LEVEL) / 2))


def _between_draws(design: Design, influence: Array) -> float:
    """The variance of the draws' statistics, less the part that comes from testing on different rows."""
    deviations, within = np.bincount(design.draws, influence), []
    times = np.zeros(design.units.max() + 1)  # that each unit is tested
    for draw, deviation in enumerate(deviations):
        own = design.draws == draw
        tested = np.unique(design.units[own])
        times[tested] += 1
        squares = _sum_of_squares(design.units[own], influence[own] - deviation / own.sum())
        within.append(squares * len(tested) / max(len(tested) - 1, 1))
    shared = times @ (times - 1) / (times.sum() * (len(deviations) - 1))  # of one draw's units, by another
    return max(float(deviations.var(ddof=1) - np.mean(within) * (1 - shared)), 0.0)


def _independent_rows(design: Design, influence: Array, counted: Array | slice = slice(None)) -> float:
    """What the test rows are worth: between their units' number, if those agree within, and their own."""
    rows, units = _effective_count(design.rows[counted]), _effective_count(design.units[counted])
    clustered = _sum_of_squares(design.units, influence)
    if clustered < _ROUNDING:
        return units
    return min(max(rows * _sum_of_squares(design.rows, influence) / clustered, units), rows)


def _sum_of_squares(units: Array, influence: Array) -> float:
    return float(np.sum(np.bincount(units, influence) ** 2))


def _effective_count(units: Array) -> float:
    """The number of equal units that these unequal ones are worth (Kish, 1965)."""
    return len(units) ** 2 / _sum_of_squares(units, np.ones(len(units))) if len(units) else 0.0
