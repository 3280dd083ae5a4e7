"""From decision values to probabilities: a softmax with one slope, and an offset for each class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from usvm._runtime.checks import require, require_floats
from usvm._runtime.types import Array

_TIE_BREAK = 1e-7  # a tiny slope that keeps probabilities strictly increasing in the decision value
_OFFSET_PULL = 0.3  # the penalty, measured in rows, that pulls the offsets towards the log class shares
_NEWTON_STEPS = 50


@dataclass(frozen=True, eq=False)
class Calibration:
    slope: float
    offsets: Array
    agrees: bool  # whether the class with the largest decision value is always made the most probable

    @classmethod
    def fit(
        cls, decisions: Array, codes: Array, weights: Array, shares: Array, agrees: bool, doubt: float
    ) -> Self:
        """Minimise the log loss of held-out decision values. Uninformative values give the class shares.

        `weights` are row counts, and `doubt` is the amount of label smoothing. `shares` are the class
        frequencies, none of which may be 0.
        """
        values, rows = by_class(decisions), float(weights.sum())
        count, unit = values.shape[1], max(float(weights @ np.abs(values).mean(axis=1) / rows), 1e-12)
        values, truth = values / unit, (1 - doubt) * (codes[:, None] == np.arange(count)) + doubt * shares
        start = np.append(0.0, np.log(shares))
        pull = np.append(1e-6, np.full(count, _OFFSET_PULL))

        def loss(point: Array) -> float:
            logs = log_softmax(point[0] * values + point[1:])
            return float(pull @ (point - start) ** 2 / 2 - weights @ (truth * logs).sum(axis=1))

        point, lowest = start, loss(start)
        for _ in range(_NEWTON_STEPS):
            gradient, hessian = _derivatives(values, truth, weights, point)
            step = np.linalg.solve(hessian + np.diag(pull), gradient + pull * (point - start))
            length = 1.0
            while (reached := loss(point - length * step)) > lowest and length > 1e-6:
                length /= 2
            if reached > lowest - 1e-9 * rows:
                break
            point, lowest = point - length * step, reached
        point = point if point[0] > 0 else start  # values that point the wrong way are noise
        return cls(float(point[0] / unit), point[1:], agrees)

    def probabilities(self, decisions: Array) -> Array:
        values = by_class(decisions)
        probabilities = np.exp(log_softmax(self.slope * values + self.offsets))
        if not self.agrees:
            return probabilities
        # The predicted class and any more probable classes all get the mean of their probabilities.
        rows, predicted = np.arange(len(values)), values.argmax(axis=1)
        own = probabilities[rows, predicted, None]
        level = probabilities >= own
        mean = (probabilities * level).sum(axis=1, keepdims=True) / level.sum(axis=1, keepdims=True)
        probabilities = np.where(level, mean, probabilities)
        below = values - values[rows, predicted, None]
        probabilities *= np.exp(_TIE_BREAK * np.maximum(below, -1e3))
        probabilities[rows, predicted] *= 1 + 1e-14
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def shift(self, shares: Array, evenness: float) -> Array:
        """Return the shift that makes the decision values rank classes by probability / share ** evenness."""
        shift = (self.offsets - evenness * np.log(shares)) / self.slope
        return np.asarray(shift - shift.mean() if len(shift) > 2 else np.diff(shift) / 2)

    def check(self, n_classes: int) -> None:
        require(0 <= self.slope < 1e100, "slope")
        require_floats(self.offsets, "offsets", n_classes)


def by_class(decisions: Array) -> Array:
    """Return the decision values with one column for each class, even if there are only two classes."""
    return decisions if decisions.ndim == 2 else np.column_stack([-decisions, decisions])


def doubt_of(rows: float) -> float:
    """Return the label smoothing for this many rows: one imagined mistake, which keeps the slope finite."""
    return 1 / (rows + 1)


def log_softmax(logits: Array) -> Array:
    logits = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))


def _derivatives(values: Array, truth: Array, weights: Array, point: Array) -> tuple[Array, Array]:
    """The log loss's gradient and Hessian, in the slope and then the offsets."""
    probabilities = np.exp(log_softmax(point[0] * values + point[1:]))
    errors, weighted = weights[:, None] * (probabilities - truth), weights[:, None] * probabilities
    centred = values - (probabilities * values).sum(axis=1, keepdims=True)
    hessian = np.empty((len(point), len(point)))
    hessian[0, 0] = (weighted * centred**2).sum()
    hessian[0, 1:] = hessian[1:, 0] = (weighted * centred).sum(axis=0)
    hessian[1:, 1:] = np.diag(weighted.sum(axis=0)) - weighted.T @ probabilities
    return np.append((errors * values).sum(), errors.sum(axis=0)), hessian
