"""Least squares on the kernel values of a few rows, the landmarks, accumulated in a pass over all rows."""

from itertools import combinations_with_replacement

import numpy as np

from usvm._runtime.progress import batches
from usvm._runtime.threads import chunks, in_threads
from usvm._runtime.types import Array
from usvm._solver.engine.least_squares import costs_and_targets, singular
from usvm._solver.engine.settings import Setting, TrainingSet
from usvm._solver.kernels.features import squared_norms
from usvm._solver.kernels.gram import Gram
from usvm._solver.kernels.kernel import BLOCK_ENTRIES
from usvm._solver.optimisers.cholesky import Cholesky
from usvm._solver.optimisers.solution import Solution, coefficients_of

_PILOT_ROWS = 10  # rows in the pilot fit, per landmark
_TILE = 512  # landmarks on each side of one thread's product


def solve_on_landmarks(
    training: TrainingSet, gram: Gram, setting: Setting, tol: float
) -> tuple[Array, list[Solution]]:
    """Return the landmarks' indices in `gram`, and each function's solution over the landmarks.

    A quarter of the landmarks are drawn at random. The rest favour rows that a pilot fit predicts badly.
    """
    assert setting.landmarks is not None
    costs, targets = costs_and_targets(training, gram.size, setting)
    random = np.random.default_rng(0)
    count = setting.landmarks
    # Rows far from the mean target, which are those of rare classes, are in the pilot more often.
    eligible = np.delete(np.arange(len(costs)), training.light)
    odds = costs[eligible] * (squared_norms(targets[eligible] - targets[eligible].mean(axis=0)) + 1e-12)
    pilot = _drawn(eligible, odds, _PILOT_ROWS * count, random)
    first = np.sort(random.permutation(pilot)[: -(-count // 4)])

    def fit(rows: Array, landmarks: Array, stage: str) -> list[Solution]:
        try:
            return _fit(gram, rows, landmarks, costs, targets, training.intercept, tol, stage)
        except np.linalg.LinAlgError as error:
            raise singular(setting) from error

    beta, intercepts = coefficients_of(fit(pilot, first, "Choosing landmarks"))
    rest = np.setdiff1d(pilot, first)
    misses = [
        squared_norms(_product(gram.block(rest[part], first), beta) + intercepts - targets[rest[part]])
        for part in chunks(len(rest), len(first), BLOCK_ENTRIES)
    ]
    odds = costs[rest] * (np.concatenate([[], *misses]) ** 2 + 1e-12)
    landmarks = np.union1d(first, _drawn(rest, odds, count - len(first), random))
    return landmarks, fit(np.arange(len(costs)), landmarks, "Fitting on landmarks")


def _drawn(rows: Array, odds: Array, count: int, random: np.random.Generator) -> Array:
    """Draw `count` of the rows without replacement, weighted by `odds`, and return them sorted."""
    return np.sort(rows[np.argsort(random.exponential(size=len(rows)) / np.maximum(odds, 1e-300))[:count]])


def _product(left: Array, right: Array) -> Array:
    return np.vstack(in_threads(lambda rows: left[rows] @ right, chunks(len(left), 1, _TILE)))


def _fit(
    gram: Gram,
    rows: Array,
    landmarks: Array,
    costs: Array,
    targets: Array,
    intercept: bool,
    tol: float,
    stage: str,
) -> list[Solution]:
    """Solve the normal equations of ½ βᵀKβ + Σ cost (f − target)², accumulating them in blocks of rows."""
    count = len(landmarks)
    size = count + 1 if intercept else count
    K = gram.block(landmarks, landmarks)
    centre = K.mean(axis=0) if intercept else np.zeros(count)  # centred values lose fewer digits
    normal, right = np.zeros((size, size)), np.zeros((size, targets.shape[1]))
    objectives = np.zeros(targets.shape[1])
    tiles = list(combinations_with_replacement(chunks(size, 1, _TILE), 2))

    def add(own: Array) -> None:
        roots = np.sqrt(costs[own])[:, None]
        block = np.ones((len(own), size))
        np.subtract(gram.block(own, landmarks), centre, out=block[:, :count])
        block *= roots
        weighted = roots * targets[own]
        objectives[:] += squared_norms(weighted.T)

        def add_tile(tile: tuple[slice, slice]) -> None:
            normal[tile] += block[:, tile[0]].T @ block[:, tile[1]]
            if tile[0] == tile[1]:
                right[tile[0]] += block[:, tile[0]].T @ weighted

        in_threads(add_tile, tiles)

    for (part,) in batches(chunks(len(rows), size, BLOCK_ENTRIES), 1, stage):
        add(rows[part])
    for tile in tiles:
        normal[tile[::-1]] = normal[tile].T
    normal[:count, :count] += K / 2
    # The ridge is just above rounding error. Without it, close landmarks would make the system singular.
    ridge = 1e-14 * normal.diagonal()[:count].sum() + 1e-10 * abs(K.trace()) / count + 1e-300
    normal[range(count), range(count)] += ridge
    solved = Cholesky(normal).solve(right)
    beta, intercepts = solved[:count], solved[count:].sum(axis=0) - centre @ solved[:count]
    residuals = right - _product(normal, solved)
    objectives -= (right * solved).sum(axis=0)
    gaps = np.abs((residuals * solved).sum(axis=0)) / np.maximum(objectives, 1e-300)
    violations = np.abs(residuals).max(axis=0) / costs[rows].sum()
    return [
        Solution(own, values, level, 1, violation, gap, None if violation <= tol else "precision")
        for own, values, level, violation, gap in zip(
            beta.T, _product(K, beta).T, intercepts.tolist(), violations.tolist(), gaps.tolist(), strict=True
        )
    ]
