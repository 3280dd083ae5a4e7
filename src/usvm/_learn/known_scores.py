"""The scores that new rows of the classes can expect. Every threshold and its interval come from these."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import betaincinv

from usvm._learn.task.examples import NAME, RANDOM, USEFUL
from usvm._runtime.types import Array

LEVEL = 0.95  # of a confidence interval
# Beside validation rows, the other labelled rows together count as at most so many rows:
_WORTH_IF_ALIKE, _WORTH_IF_UNLIKE = 30, 4
_ALIKE_TO_UNLIKE = 0.5, 2.0  # standard errors between the mean ranks of the two
_LOWER_HALF = np.linspace(0.1, 0.5, 5)  # the quantiles at which they are brought level
_CLEAR_DRIFT = 0.2  # an allowance, in standard deviations of the scores


@dataclass(frozen=True, eq=False)
class KnownScores:
    """Held-out scores of rows that should pass: those of the classes, or of the positive one."""

    scores: Array
    weights: Array  # how many rows each stands for
    groups: Array  # the rows of a group, or the copies of a row, share a number
    labels: Array
    worth: float = math.inf  # the most independent rows that they count as, in an interval
    allowance: float = 0.0  # by which they were lowered for a drift that is only guessed at
    basis: Literal["validation", "labelled", "guess"] = "labelled"  # what says that new rows score so

    def where(self, kept: Array) -> Self:
        columns = {name: getattr(self, name)[kept] for name in ("scores", "weights", "groups", "labels")}
        return replace(self, **columns)

    def for_traffic(self, picked: Array, allowance: float = 0.0, instability: float = 0.0) -> "KnownScores":
        """The scores that matter, as `weighed` moves and weighs them."""
        moved = weighed(self, picked, allowance, instability)
        return moved.where(moved.weights > 0)

    @cached_property
    def independent(self) -> float:
        """How many independent rows would tell as much: between the number of groups and that of rows.

        The rows' number is divided by the design effect, the factor by which the likeness of a group's rows
        widens the variance of their mean rank.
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
        """Two lines: rising shares of new rows, and the scores that so many lie below, on average.

        A new row falls below the k-th least of n scores with probability k / (n + 1), not k / n.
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
        """Whether the rows are enough for so low a rate."""
        return round(self.independent) >= rows_needed(rate)

    def interval(self, rate: float) -> tuple[float, float]:
        """Where the real rate lies, with probability `LEVEL`. It has the beta law of an order statistic.

        The interval holds if there is no drift at all, and if there is twice the allowance.
        """
        rates, n = np.array([rate, rate]), max(min(self.independent, self.worth), 1)
        if self.allowance:
            rates = self.rate(self.threshold(rate) + self.allowance * np.array([-1, 1]))
        ranks = np.clip(rates * (n + 1), min((n + 1) / (self.independent + 1), 1), n)
        if self.basis == "validation":  # the threshold lies between two of their scores
            ranks = np.clip(ranks + np.array([-0.5, 0.5]), ranks / 2, n)
        low, high = betaincinv(ranks, n + 1 - ranks, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        return float(low), float(high)

    def lost_by_class(self, threshold: float) -> dict[str, float]:
        """The share of each class's rows that lie below it, the largest first."""
        labels, codes = np.unique(self.labels, return_inverse=True)
        lost = np.bincount(codes, self.scores < threshold) / np.bincount(codes)
        return {str(labels[code]): float(lost[code]) for code in np.argsort(-lost, kind="stable")}


def rows_needed(rate: float) -> int:
    """To hold out, for a threshold with so low a rate."""
    return math.ceil(round(1 / rate - 1, 6))


def weighed(
    rows: KnownScores, picked: Array, allowance: float = 0.0, instability: float = 0.0
) -> KnownScores:
    """Weight held-out rows to represent real traffic, as in docs/methods/rejection.md#real-traffic.

    Those `picked` at RANDOM are validation rows, and count in full. The *others* are lowered by the
    `allowance` for drift, and count less the more they are unlike the validation rows. USEFUL rows count only
    if there are no others. With k rows in a class, the variance of a rate is 1 + `instability` / k times that
    of independent rows.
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
