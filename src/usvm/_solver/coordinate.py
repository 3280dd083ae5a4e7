"""Dual coordinate descent for the linear kernel: it keeps w = Xᵀβ and forms no kernel values.

The method is that of Hsieh et al. (ICML 2008), with shrinking. The intercept stays unpenalised because
Σβ = 0 is enforced by the method of multipliers: b is the multiplier, and moves after every sweep.
"""

import numpy as np
import scipy.sparse as sp

from usvm._jit import vectorised
from usvm._kernels.features import Features
from usvm._solver.decomposition import Stalled
from usvm._solver.monitor import Monitor
from usvm._solver.problem import BLOCKED, Problem
from usvm._threads import chunks
from usvm._types import Array

PENALTY = 0.05  # on (Σβ)², in units of the mean squared row length
RELAXATION = 1.0


def descend(
    problem: Problem, X: Features, beta: Array, tol: float, monitor: Monitor, stalled: Stalled
) -> tuple[Array, Array]:
    """Return a feasible β, which meets `tol` unless descent stalled or met a limit, and its Kβ."""
    sparse = sp.csr_matrix((len(X), 0)) if X.sparse is None else X.sparse
    # One layout for the compiled loop, whatever the caller's index width and write flags.
    data, indices, indptr = (
        sparse.data.view(),
        sparse.indices.astype(np.int32, copy=False).view(np.uint32),
        sparse.indptr.astype(np.int64),
    )
    data.flags.writeable = indices.flags.writeable = False
    penalty = PENALTY * max(X.norms.mean(), 1e-200) if problem.intercept else 0.0
    curvature = np.maximum(X.norms + problem.ridge + penalty, 1e-200)
    state = np.stack(
        [
            beta,
            problem.target,
            problem.width,
            problem.kink,
            problem.ridge,
            problem.lower,
            problem.upper,
            curvature,
        ],
        axis=1,
    )
    weights = X.combine(beta)
    values = X.times(weights)
    if problem.violation(beta, values) <= tol:
        return beta, values
    offset = np.array([problem.best_intercept(beta, values), 0.0])  # b and Σβ
    shuffle = np.random.default_rng(0).shuffle  # a fixed order of visits: the optimum does not depend on it
    everything = np.arange(len(X))
    active, margin, aim, check = everything.copy(), BLOCKED, 0.4 * tol, np.inf
    cost = 3e-9 * (X.entries / len(X) + 10)
    while True:
        shuffle(active)
        visited, worst, kept = len(active), 0.0, []
        for part in chunks(len(active), 1, 50_000):
            rows = active[part][: monitor.allow(part.stop - part.start)]
            count, violation = _sweep(
                X.dense, data, indices, indptr, state, weights, offset, penalty, rows, margin, RELAXATION
            )
            kept.append(rows[:count])
            worst = max(worst, violation)
            monitor.record("coordinate descent", len(rows), 2 * worst)
            if stop := monitor.limit():
                break
        offset[0] += penalty * offset[1]
        active, margin = np.concatenate(kept), worst
        if DEBUG:
            print(visited, worst, offset)
        halt = stop or stalled(cost * visited + 2e-5, len(active))
        if halt or worst <= aim or not len(active):
            beta = problem.balanced(state[:, 0])
            values = X.times(X.combine(beta))
            if halt or problem.violation(beta, values) <= tol:
                return beta, values
            up, down = problem.slopes(beta, values + offset[0])
            outside = np.maximum(-up, down)
            outside[active] = -BLOCKED
            if outside.max() <= aim:
                aim /= 2
            active, margin = np.union1d(active, np.flatnonzero(outside > -max(aim, outside.max()))), BLOCKED


DEBUG = False


@vectorised
def _sweep(
    dense: Array,
    data: Array,
    indices: Array,
    indptr: Array,
    state: Array,
    weights: Array,
    offset: Array,
    penalty: float,
    rows: Array,
    margin: float,
    relaxation: float,
) -> tuple[int, float]:
    """Visit each row once. Rows that stay active move to the front; return their count and the violation."""
    count, worst, tail = 0, 0.0, weights[dense.shape[1] :]
    for i in rows:
        beta, target, width, kink = state[i, 0], state[i, 1], state[i, 2], state[i, 3]
        ridge, lower, upper, curvature = state[i, 4], state[i, 5], state[i, 6], state[i, 7]
        row, start, stop = dense[i], np.uint64(indptr[i]), np.uint64(indptr[i + 1])
        gradient = offset[0] + penalty * offset[1] + ridge * beta - target
        for j in range(len(row)):
            gradient += weights[j] * row[j]
        for k in range(start, stop):
            gradient += tail[indices[k]] * data[k]
        up = BLOCKED if beta >= upper else gradient + (width if beta >= kink else -width)
        down = -BLOCKED if beta <= lower else gradient + (width if beta > kink else -width)
        violation = max(-up, down)
        if violation < -margin:
            continue
        rows[count] = i
        count += 1
        if violation <= 0:
            continue
        worst = max(worst, violation)
        curvature /= relaxation
        moved = max(beta - (gradient + width) / curvature, min(beta - (gradient - width) / curvature, kink))
        state[i, 0] = moved = min(max(moved, lower), upper)
        step = moved - beta
        offset[1] += step
        for j in range(len(row)):
            weights[j] += step * row[j]
        for k in range(start, stop):
            tail[indices[k]] += step * data[k]
    return count, worst
