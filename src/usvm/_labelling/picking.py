"""Rows whose labels most reduce what a Gaussian process does not know of the others."""

import numpy as np

from usvm._solver.cholesky import Cholesky
from usvm._types import Array

NOISE = 0.1  # the variance of a label, where a row's own is 1


def most_telling(kernel: Array, worth: Array, groups: Array, count: int) -> Array:
    """Positions among the open rows, which are the kernel's last. Each is the best given those before it.

    A label at x takes Σⱼ worthⱼ cov(j, x)² / (var(x) + NOISE) from the open rows' weighted variance. The
    kernel is written to.
    """
    known = len(kernel) - len(worth)
    explained = kernel[known:, :known] @ Cholesky(kernel[:known, :known], NOISE).inverse_root()
    covariance = kernel[known:, known:]
    covariance -= explained @ explained.T
    variances, reach = covariance.diagonal().copy(), np.einsum("ij,ij,j->i", covariance, covariance, worth)
    # The picks take stepsᵀ steps from the covariance, which is never formed anew.
    steps, picks, turn = np.zeros((count, len(worth))), np.zeros(count, int), np.zeros(len(worth))
    for place in range(count):
        gains = np.where(turn == turn.min(), reach / (variances + NOISE), -np.inf)
        pick, before = int(gains.argmax()), steps[:place]
        step = (covariance[pick] - before[:, pick] @ before) / np.sqrt(variances[pick] + NOISE)
        pulled = covariance @ (worth * step) - (before @ (worth * step)) @ before
        reach += step * (step * (worth @ step**2) - 2 * pulled)
        variances -= step**2
        steps[place], picks[place] = step, pick
        turn[groups == groups[pick]] += 1
        turn[pick] = np.inf
    return picks
