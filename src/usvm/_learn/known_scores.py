"""The expected scores of new rows of the classes. Every threshold and its interval are computed from them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import betaincinv

from usvm._learn.task.examples import NAME, RANDOM, USEFUL
from usvm._runtime.types import Array

LEVEL = 0.95  # of a confidence interval
# If there are validation rows, the other labelled rows together count as at most this many rows:
_WORTH_IF_ALIKE, _WORTH_IF_UNLIKE = 30, 4
_ALIKE_TO_UNLIKE = 0.5, 2.0  # the difference between the two sets' mean ranks, in standard errors
_LOWER_HALF = np.linspace(0.1, 0.5, 5)  # the quantiles at which the two sets' scores are aligned
_CLEAR_DRIFT = 0.2  # the allowance that counts as clear drift, in standard deviations of the scores


@dataclass(frozen=True, eq=False)
class KnownScores:
    """Held-out scores of rows that should pass a threshold: rows of any class, or of the positive class."""

    scores: Array
    weights: Array  # how many rows each stands for
    groups: Array  # the rows of a group, or the copies of a row, share a number
    labels: Array
    worth: float = math.inf  # a cap on the effective sample size in a confidence interval
    allowance: float = 0.0  # how far the scores were lowered for a suspected drift
    basis: Literal["validation", "labelled", "guess"] = "labelled"  # the evidence for these scores

    def where(self, kept: Array) -> Self:
        columns = {name: getattr(self, name)[kept] for name in ("scores", "weights", "groups", "labels")}
        return replace(self, **columns)

    def for_traffic(self, picked: Array, allowance: float = 0.0, instability: float = 0.0) -> "KnownScores":
        """Return the scores as shifted and weighted by `weighed`, without the rows of weight 0."""
        moved = weighed(self, picked, allowance, instability)
        return moved.where(moved.weights > 0)

    @cached_property
    def independent(self) -> float:
        """The effective sample size, which lies between the number of groups and the number of rows.

        It is the number of rows divided by the design effect: the factor by which correlation within groups
        inflates the variance of the mean rank.
        """
        groups = np.unique(self.groups, return_inverse=True)[1]
        shares = self.weights / self.weights.sum()
        n_rows, n_groups = 1 / np.sum(shares**2), 1 / np.sum(np.bincount(groups, shares) ** 2)
        ranks = np.searchsorted(np.sort(self.scores), self.scores)
        deviations = shares * (ranks - shares @ ranks)
        between = np.sum(np.bincount(groups, deviations) ** 2)
        if n_groups <= 1 or between <= 0:
            return float(n_groups)
        effect = between / np.sum(deviations**2) * n_groups / (n_groups - 1)
        return float(np.clip(n_rows / effect, n_groups, n_rows))

    @cached_property
    def curve(self) -> Array:
        """An array of two rows: increasing rates, and the score that each rate of new rows should fall below.

        A new row falls below the k-th smallest of n scores with probability k / (n + 1), not k / n.
        """
        order = np.argsort(self.scores)
        shares = self.weights[order] / self.weights.sum()
        middles = np.cumsum(shares) - shares / 2
        return np.array([(middles * self.independent + 0.5) / (self.independent + 1), self.scores[order]])

    def threshold(self, rate: Array | float) -> Array:
        return np.asarray(np.interp(rate, self.curve[0], self.curve[1]))

    def rate(self, threshold: Array | float) -> Array:
        return np.asarray(np.interp(threshold, self.curve[1], self.curve[0]))

    def reaches(self, rate: float) -> bool:
        """Whether there are enough rows to set a threshold for this rate."""
        return round(self.independent) >= rows_needed(rate)

    def interval(self, rate: float) -> tuple[float, float]:
        """Return the confidence interval of the true rate, from the beta distribution of an order statistic.

        The interval covers both no drift at all and a drift of twice the allowance.
        """
        rates, n = np.array([rate, rate]), max(min(self.independent, self.worth), 1)
        if self.allowance:
            rates = self.rate(self.threshold(rate) + self.allowance * np.array([-1, 1]))
        ranks = np.clip(rates * (n + 1), min((n + 1) / (self.independent + 1), 1), n)
        if self.basis == "validation":  # the threshold lies between two validation scores
            ranks = np.clip(ranks + np.array([-0.5, 0.5]), ranks / 2, n)
        low, high = betaincinv(ranks, n + 1 - ranks, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        return float(low), float(high)

    def lost_by_class(self, threshold: float) -> dict[str, float]:
        """Return the share of each class's rows that score below the threshold, the largest share first."""
        labels, codes = np.unique(self.labels, return_inverse=True)
        lost = np.bincount(codes, self.scores < threshold) / np.bincount(codes)
        return {str(labels[code]): float(lost[code]) for code in np.argsort(-lost, kind="stable")}


def rows_needed(rate: float) -> int:
    """Return the number of held-out rows needed to set a threshold for this rate."""
    return math.ceil(round(1 / rate - 1, 6))


def weighed(
    rows: KnownScores, picked: Array, allowance: float = 0.0, instability: float = 0.0
) -> KnownScores:
    """Weight held-out rows to represent real traffic, as in docs/methods/rejection.md#real-traffic.

    Rows `picked` at RANDOM are validation rows, and count in full. The other rows' scores are lowered by the
    `allowance` for drift, and count less the more they differ from the validation rows' scores. USEFUL rows
    count only if there are no such other rows. With k rows per class, the variance of a rate is 1 +
    `instability` / k times its variance for independent rows.
    """
    is_random, is_useful = picked == RANDOM, picked == USEFUL
    is_other = ~is_random & ~is_useful & (picked != NAME)
    is_biased = not is_other.any()
    is_other = is_useful if is_biased else is_other
    scores, weights = rows.scores - allowance * is_other, rows.weights * (is_other | is_random)
    if not is_other.any():
        return replace(rows, weights=weights, basis="validation")
    others = replace(rows, scores=scores).where(is_other)
    worth = others.independent / (1 + instability * len(np.unique(others.labels)) / others.independent)
    drift = allowance / max(others.scores.std(), 1e-12) / _CLEAR_DRIFT
    if not is_random.any():
        worth = min(worth, _WORTH_IF_UNLIKE) if is_biased else worth
        lowered = replace(rows, scores=scores, weights=weights, worth=worth, allowance=allowance)
        return replace(lowered, basis="guess") if is_biased or drift > 1 else lowered
    validation = rows.where(is_random)
    size = validation.independent
    gap = abs(others.rate(validation.scores).mean() - 0.5) / np.sqrt((1 / size + 1 / worth) / 12)
    doubt = max(float(np.interp(gap, _ALIKE_TO_UNLIKE, [0, 1])), min(drift / 2, 1), is_biased)
    worth = 1 / (1 / worth + 1 / (_WORTH_IF_ALIKE * (_WORTH_IF_UNLIKE / _WORTH_IF_ALIKE) ** doubt))
    levels = np.maximum(_LOWER_HALF, 1 / (size + 1))
    move = (validation.threshold(levels) - others.threshold(levels)).mean()
    scores[is_other] += doubt * size / (size + 2) * move
    weights[is_other] *= worth / size * validation.weights.sum() / others.weights.sum()
    return replace(rows, scores=scores, weights=weights, worth=size + worth / 2, basis="validation")
