"""Learning the adaptive kernel's column weights by raising a Gaussian process's marginal likelihood."""

from dataclasses import replace

import numpy as np

from usvm._runtime.sampling import class_sample
from usvm._runtime.threads import serial_blas
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.features import squared_norms
from usvm._solver.kernels.metric import Metric
from usvm._solver.optimisers.cholesky import Cholesky

RIDGE, PENALTY = 0.2, 1.5
_STEPS = 6  # more steps, or a weaker penalty, would overfit
_RATE = 1 / 3  # Adam's learning rate, on the log weights
_BATCH = 400  # rows per step; a step's cost is cubic in this


@serial_blas()
def learn_metric(X: Rows, codes: Array) -> Metric:
    """Fit a `Metric` to X, and learn its column weights from the classes with a few steps of Adam."""
    metric = Metric.of(X)
    random = np.random.default_rng(0)

    def batch() -> tuple[Array, Array]:
        rows = class_sample(codes, _BATCH, random)
        rows = np.sort(random.permutation(rows)[:_BATCH])  # very many classes make the sample larger
        targets = codes[rows, None] == np.unique(codes[rows])
        return metric.ranks_or_scores(X[rows]), targets - targets.mean(axis=0)

    batches = [batch() for _ in range(_STEPS)] if len(codes) > _BATCH else [batch()] * _STEPS
    logs, first, second = np.zeros((3, X.shape[1]))
    for step, (coordinates, targets) in enumerate(batches, 1):
        slopes = gradient(coordinates, targets, logs)
        first, second = 0.9 * first + 0.1 * slopes, 0.999 * second + 0.001 * slopes**2
        logs = logs + _RATE * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-6)
    return replace(metric, weights=np.exp(logs))


def gradient(X: Array, targets: Array, logs: Array) -> Array:
    """Return the gradient of log likelihood − PENALTY Σ(log w − mean)² with respect to the log weights.

    The covariance is exp(−d / mean d) + 1 + RIDGE·I for the weighted squared distance d, times the best
    amplitude. The targets' rows and columns each sum to 0, so one column is redundant.
    """
    gaps = 2 * X.var(axis=0)
    if not gaps.max() > 1e-12 or not targets.any():
        return np.zeros(len(logs))
    X = X - X.mean(axis=0)
    weights = np.exp(logs)
    weights /= weights @ gaps
    weighted = X * np.sqrt(weights)
    K = np.exp(-_squared_gaps(weighted, weighted))
    root = Cholesky(K, RIDGE, 1.0).inverse_root()
    inverse = root @ root.T
    beta = inverse @ targets
    inverse -= beta @ (beta.T * len(X) / (beta * targets).sum())
    by_distance = inverse * K  # the derivative in each pair's distance, up to a constant factor
    by_weight = by_distance.sum(axis=1) @ X**2 - (X * (by_distance @ X)).sum(axis=0)
    likelihood = (targets.shape[1] - 1) * weights * (by_weight - (by_weight @ weights) * gaps)
    return np.asarray(likelihood - 2 * PENALTY * (logs - logs.mean()))


def _squared_gaps(left: Array, right: Array) -> Array:
    """Return pairwise squared distances. The coordinates are bounded, so dot products are precise enough."""
    squares: Array = -2 * left @ right.T
    squares += squared_norms(left)[:, None]
    squares += squared_norms(right)
    return squares
