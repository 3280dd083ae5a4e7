"""Confidence intervals for statistics of the pooled test predictions, over draws that share rows.

A statistic comes with its *influence*: each prediction's contribution to the statistic's deviation from its
mean. For a mean of n values that is (value − mean) / n. docs/methods/comparison.md has the formulae.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from usvm._runtime.types import Array

LEVEL = 0.95
_ROUNDING = 1e-20  # a variance below this is zero


@dataclass(frozen=True)
class Design:
    """The draw, row and group of each test prediction, all numbered from 0."""

    draws: Array
    rows: Array
    groups: Array  # the rows of a named group, or the copies of one row, are not independent
    overlap: float  # the share of the labelled rows that one draw trains on
    is_crossed: bool = False  # whether the draws are the folds of a cross-validation

    @property
    def n_draws(self) -> int:
        return int(self.draws.max()) + 1

    @cached_property
    def retested(self) -> float:
        """The share of a draw's test groups that another draw also tests: 0 for folds, 1 for a test set."""
        times = np.bincount(np.unique(self.groups * self.n_draws + self.draws) // self.n_draws)
        return float(times @ (times - 1) / (times.sum() * max(self.n_draws - 1, 1)))


def difference_interval(design: Design, differences: Array, losses: Array) -> tuple[float, float]:
    """Return the confidence interval of the mean difference in loss between two models.

    One model's `losses` are used to estimate how correlated the rows of a group are.
    """
    mean, groups = float(differences.mean()), _effective_count(design.groups)
    if groups <= 1:
        return -1.0, 1.0
    influence = (differences - mean) / len(differences)
    # One imaginary disagreement keeps a handful of real ones from looking certain (Agresti and Min, 2005).
    imagined = 1 / _independent_rows(design, (losses - losses.mean()) / len(losses)) ** 2
    variance, quantile = _variance(design, influence, groups, 1 / design.n_draws + design.overlap, imagined)
    half = quantile * float(np.sqrt(variance))
    return max(mean - half, -1.0), min(mean + half, 1.0)


def share_interval(
    design: Design, share: float, influence: Array, counted: Array | slice = slice(None)
) -> tuple[float, float]:
    """Return Wilson's interval, using the number of independent rows that would give the same variance.

    `counted` selects the predictions that the share was computed from.
    """
    groups = _effective_count(design.groups[counted])
    if groups <= 1:
        return 0.0, 1.0
    # If each group is tested in only one draw, the variance between groups includes that between models.
    variance, quantile = _variance(design, influence, groups, design.retested / design.n_draws)
    size = _independent_rows(design, influence, counted)
    if variance > _ROUNDING:
        size = min(share * (1 - share) / variance, size)
    if design.is_crossed:  # each fold's test rows train the other folds, so the errors are not independent
        size *= design.overlap
    pull = quantile**2 / size
    centre = (share + pull / 2) / (1 + pull)
    half = float(np.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull)
    return max(min(centre - half, share), 0.0), min(max(centre + half, share), 1.0)


def _variance(
    design: Design, influence: Array, groups: float, of_draws: float, imagined: float = 0.0
) -> tuple[float, float]:
    """Return the statistic's variance, and the matching quantile of Student's t.

    One part of the variance comes from sampling the test rows, and more draws do not reduce it. The other
    part comes from training, and is the variance between the draws times `of_draws`.
    """
    testing = _sum_of_squares(design.groups, influence) * groups / (groups - 1) + imagined
    training, freedom = of_draws * _between_draws(design, influence), groups - 1
    if training > 0:  # by Satterthwaite's rule
        freedom = (testing + training) ** 2 / (testing**2 / freedom + training**2 / (design.n_draws - 1))
    return testing + training, float(stdtrit(freedom, (1 + LEVEL) / 2))


def _between_draws(design: Design, influence: Array) -> float:
    """Return the statistic's variance between draws, minus the part due to testing on different rows."""
    if design.n_draws == 1:
        return 0.0
    influence = influence * design.n_draws  # the influence on the statistic of a single draw
    deviations, within = np.bincount(design.draws, influence), []
    for draw, deviation in enumerate(deviations):
        own = design.draws == draw
        groups = len(np.unique(design.groups[own]))
        squares = _sum_of_squares(design.groups[own], influence[own] - deviation / own.sum())
        within.append(squares * groups / max(groups - 1, 1))
    return max(float(deviations.var(ddof=1) - np.mean(within) * (1 - design.retested)), 0.0)


def _independent_rows(design: Design, influence: Array, counted: Array | slice = slice(None)) -> float:
    """Return the effective number of independent test rows.

    It lies between the number of groups (if the rows of each group agree) and the number of rows.
    """
    rows, groups = _effective_count(design.rows[counted]), _effective_count(design.groups[counted])
    clustered = _sum_of_squares(design.groups, influence)
    if clustered < _ROUNDING:
        return groups
    return min(max(rows * _sum_of_squares(design.rows, influence) / clustered, groups), rows)


def _sum_of_squares(groups: Array, influence: Array) -> float:
    return float(np.sum(np.bincount(groups, influence) ** 2))


def _effective_count(groups: Array) -> float:
    """Return the effective number of groups, which allows for their unequal sizes (Kish, 1965)."""
    return len(groups) ** 2 / _sum_of_squares(groups, np.ones(len(groups))) if len(groups) else 0.0
