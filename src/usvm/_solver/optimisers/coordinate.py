"""Dual coordinate descent for the linear kernel: it keeps w = Xᵀβ and forms no kernel values.

The method is that of Hsieh et al. (ICML 2008), with shrinking. The intercept stays unpenalised because
Σβ = 0 is enforced by the method of multipliers: b is the multiplier, and moves after every sweep.
"""

import numpy as np
import scipy.sparse as sp

from usvm._runtime.jit import prefetch, vectorised
from usvm._runtime.threads import chunks
from usvm._runtime.types import Array
from usvm._solver.kernels.features import Features
from usvm._solver.optimisers.problem import BLOCKED, Problem
from usvm._solver.optimisers.smo import Stalled
from usvm._solver.optimisers.solution import Monitor

_PENALTY = 0.01  # on (Σβ)², in units of the mean squared row length
_RELAXATION = 1.4  # over-relaxation, as in SMO
_REPEATS = 30  # extra visits to the worst violators after a sweep, if that costs less than the sweep
_AHEAD = 4  # a row is prefetched this many visits before its turn


class _Descent:
    """The variables, w and b between sweeps, in the one form that the compiled loop takes."""

    def __init__(self, problem: Problem, X: Features, beta: Array, weights: Array, intercept: float) -> None:
        sparse = sp.csr_matrix((len(X), 0)) if X.sparse is None else X.sparse
        # Unsigned indices need no check for sign.
        self._rows = X.dense, sparse.data, sparse.indices.astype(np.uint32), sparse.indptr.astype(np.uint64)
        self._row_cost = X.entries // len(X) + 10
        penalty = _PENALTY * max(X.norms.mean(), 1e-200) if problem.intercept else 0.0
        curvature = np.maximum(X.norms + problem.ridge + penalty, 1e-200) / _RELAXATION
        terms = problem.target, problem.width, problem.kink, problem.ridge, problem.lower, problem.upper
        self._state = np.stack([beta, *terms, curvature], axis=1)  # contiguous for each variable
        self._weights = weights
        self._offset = np.array([intercept, 0.0, penalty])  # b, Σβ and its penalty

    @property
    def beta(self) -> Array:
        return self._state[:, 0]

    @property
    def intercept(self) -> float:
        return float(self._offset[0])

    def visit(self, rows: Array, monitor: Monitor) -> Array:
        """Improve these variables in turn, and return the violation that each had on its visit."""
        violations = np.zeros(len(rows))
        for part in chunks(len(rows), self._row_cost, 1e7):
            if not monitor.limit():
                visits = rows[part][: monitor.allow(part.stop - part.start)]
                _sweep(*self._rows, self._state, self._weights, self._offset, visits, violations[part])
                monitor.record("coordinate descent", len(visits), 2 * max(violations[part].max(), 0))
        return violations

    def move_intercept(self) -> None:
        _, total, penalty = self._offset
        self._offset[0] += penalty * total


def descend(
    problem: Problem, X: Features, beta: Array, tol: float, monitor: Monitor, stalled: Stalled
) -> tuple[Array, Array]:
    """Return a feasible β and Kβ. β meets `tol` unless the descent stalled or reached a limit."""
    weights, values = np.zeros(X.width), np.zeros(len(X))
    if beta.any():
        weights = X.combine(beta)
        values = X.times(weights)
    if problem.violation(beta, values) <= tol:
        return beta, values
    descent = _Descent(problem, X, beta, weights, problem.best_intercept(beta, values))
    shuffle = np.random.default_rng(0).shuffle  # the order of visits does not change the optimum
    active = np.arange(len(X))
    margin = BLOCKED  # shrinking sets aside a variable that is optimal by more than this margin
    aim = 0.4 * tol
    while True:
        shuffle(active)
        violations = descent.visit(active, monitor)
        worst, visits = violations.max(initial=0), len(active)
        # Near-duplicate rows move by only a small step per visit, long after the other rows have converged.
        laggards = active[violations > max(worst / 4, aim)]
        if 0 < _REPEATS * len(laggards) < len(active):
            repeats = np.tile(laggards, _REPEATS)
            descent.visit(repeats, monitor)
            visits += len(repeats)
        descent.move_intercept()
        active = active[violations >= -margin]
        margin = worst / 2
        seconds = 3e-9 * (X.entries / len(X) + 10) * visits + 2e-5
        halted = monitor.limit() or stalled(seconds, len(active))
        if halted or worst <= aim:
            beta = problem.balanced(descent.beta)
            values = X.times(X.combine(beta))
            if halted or problem.violation(beta, values) <= tol:
                return beta, values
            # Either shrinking has hidden some violators, so restore them, or the aim was too loose.
            up, down = problem.slopes(beta, values + descent.intercept)
            hidden = np.maximum(-up, down)
            hidden[active] = -BLOCKED
            aim = aim if hidden.max() > aim else aim / 2
            active = np.union1d(active, np.flatnonzero(hidden > -max(aim, hidden.max())))
            margin = BLOCKED
            stalled(4e-9 * X.entries + 1e-7 * len(X) + 2e-4, len(active))


@vectorised
def _sweep(
    dense: Array,
    data: Array,
    indices: Array,
    indptr: Array,
    state: Array,
    weights: Array,
    offset: Array,
    rows: Array,
    violations: Array,
) -> None:
    split, last = dense.shape[1], len(rows) - 1
    tail = weights[split:]
    for visit in range(len(rows)):
        # Rows come in random order, and waiting for memory would take longer than the arithmetic.
        prefetch(indptr, rows[min(visit + 2 * _AHEAD, last)])
        soon = rows[min(visit + _AHEAD, last)]
        prefetch(state, 8 * soon)
        prefetch(state, 8 * soon + 7)
        for k in range(0, min(split, 64) + 7, 8):
            prefetch(dense, split * soon + k)
        for k in range(np.int64(indptr[soon]), np.int64(indptr[soon + 1]) + 7, 8):
            prefetch(data, k)
            prefetch(indices, k)

        i = rows[visit]
        beta, target, width, kink = state[i, 0], state[i, 1], state[i, 2], state[i, 3]
        ridge, lower, upper, curvature = state[i, 4], state[i, 5], state[i, 6], state[i, 7]
        start, stop = indptr[i], indptr[i + 1]
        gradient = offset[0] + offset[1] * offset[2] + ridge * beta - target
        for j in range(split):
            gradient += weights[j] * dense[i, j]
        for k in range(start, stop):
            gradient += tail[indices[k]] * data[k]
        up = BLOCKED if beta >= upper else gradient + (width if beta >= kink else -width)
        down = -BLOCKED if beta <= lower else gradient + (width if beta > kink else -width)
        violations[visit] = max(-up, down)
        if violations[visit] <= 0:
            continue
        moved = max(beta - (gradient + width) / curvature, min(beta - (gradient - width) / curvature, kink))
        state[i, 0] = moved = min(max(moved, lower), upper)
        step = moved - beta
        offset[1] += step
        for j in range(split):
            weights[j] += step * dense[i, j]
        for k in range(start, stop):
            tail[indices[k]] += step * data[k]
