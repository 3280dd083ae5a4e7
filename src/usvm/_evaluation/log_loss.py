"""The log loss of decision values, which says more than their errors do and has no ties."""

import numpy as np

from usvm._types import Array

_STEPS = 30


def log_losses(decisions: Array, codes: Array, shares: Array, doubt: float) -> Array:
    """Each row's loss under a softmax at the slope that suits the rows best.

    There are no offsets, so a boundary in the wrong place costs. Each label is doubted a little, so that the
    slope stays finite where every row is right.
    """
    count = 2 if decisions.ndim == 1 else decisions.shape[1]
    if decisions.ndim == 1:
        values = np.abs(decisions)[:, None] * [0.0, -1.0]  # the winner first
        own = np.where((decisions > 0) == (codes == 1), 0.0, values[:, 1])
    else:
        values = decisions - decisions.max(axis=1, keepdims=True)
        own = values[np.arange(len(codes)), codes]
    mean = values.mean(axis=1)
    expected = (1 - doubt) * own + doubt * mean
    # The loss is convex in the slope. Its derivative is the softmax's mean value less the expected one.
    if shares @ (expected - mean) <= 1e-12:
        return np.full(len(codes), np.log(count))
    slope, low, high = -np.log(count) / (shares @ mean), 0.0, np.inf
    for _ in range(_STEPS):
        first, second = _moments(values, slope)
        derivative = shares @ (first - expected)
        low, high = (slope, high) if derivative < 0 else (low, slope)
        guess = slope - derivative / max(shares @ (second - first**2), 1e-300)
        if abs(guess - slope) <= 1e-4 * slope:
            slope = guess
            break
        slope = guess if low < guess < min(high, 4 * slope) else min((low + high) / 2, 4 * slope)
    return np.asarray(np.log(np.exp(slope * values).sum(axis=1)) - slope * expected)


def _moments(values: Array, slope: float) -> tuple[Array, Array]:
    """The mean of each row's values, and of their squares, under the softmax."""
    odds = np.exp(slope * values)
    weighted, total = odds * values, odds @ np.ones(values.shape[1])
    return weighted @ np.ones(values.shape[1]) / total, np.einsum("ij,ij->i", weighted, values) / total
