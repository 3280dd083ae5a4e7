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

_PENALTY = 0.01  # on (Σβ)², in units of the mean squared row length
_RELAXATION = 1.4  # as in SMO


def descend(
    problem: Problem, X: Features, beta: Array, tol: float, monitor: Monitor, stalled: Stalled
) -> tuple[Array, Array]:
    """Return a feasible β, which meets `tol` unless descent stalled or met a limit, and its Kβ."""
    weights = X.combine(beta)
    values = X.times(weights)
    if problem.violation(beta, values) <= tol:
        return beta, values
    # One layout for the compiled loop, whatever the index width. Unsigned indices need no check for sign.
    sparse = sp.csr_matrix((len(X), 0)) if X.sparse is None else X.sparse
    rows = X.dense, sparse.data, sparse.indices.astype(np.uint32), sparse.indptr.astype(np.uint64)
    penalty = _PENALTY * max(X.norms.mean(), 1e-200) if problem.intercept else 0.0
    curvature = np.maximum(X.norms + problem.ridge + penalty, 1e-200) / _RELAXATION
    terms = problem.target, problem.width, problem.kink, problem.ridge, problem.lower, problem.upper
    state = np.stack([beta, *terms, curvature], axis=1)  # a variable's numbers share one cache line
    offset = np.array([problem.best_intercept(beta, values), 0.0, penalty])  # b, Σβ and its penalty
    shuffle = np.random.default_rng(0).shuffle  # the order of visits does not change the optimum
    active, margin, aim = np.arange(len(X)), BLOCKED, 0.4 * tol
    while True:
        shuffle(active)
        seconds, worst, kept = 3e-9 * (X.entries / len(X) + 10) * len(active) + 2e-5, 0.0, [active[:0]]
        for part in chunks(len(active), X.entries // len(X) + 10, 1e7):
            if not monitor.limit():
                visits = active[part][: monitor.allow(part.stop - part.start)]
                count, violation = _sweep(*rows, state, weights, offset, visits, margin)
                kept.append(visits[:count])
                worst = max(worst, violation)
                monitor.record("coordinate descent", len(visits), 2 * worst)
        offset[0] += penalty * offset[1]
        active, margin = np.concatenate(kept), worst
        halted = monitor.limit() or stalled(seconds, len(active))
        if halted or worst <= aim:
            beta = problem.balanced(state[:, 0])
            values = X.times(X.combine(beta))
            if halted or problem.violation(beta, values) <= tol:
                return beta, values
            # Either shrinking has hidden violators, which come back, or the aim was too loose.
            up, down = problem.slopes(beta, values + offset[0])
            hidden = np.maximum(-up, down)
            hidden[active] = -BLOCKED
            aim = aim if hidden.max() > aim else aim / 2
            active, margin = np.union1d(active, np.flatnonzero(hidden > -max(aim, hidden.max()))), BLOCKED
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
    margin: float,
) -> tuple[int, float]:
    """Visit each row once. Rows that stay active move to the front; return their count and the violation."""
    count, worst, tail = 0, 0.0, weights[dense.shape[1] :]
    for i in rows:
        beta, target, width, kink = state[i, 0], state[i, 1], state[i, 2], state[i, 3]
        ridge, lower, upper, curvature = state[i, 4], state[i, 5], state[i, 6], state[i, 7]
        row, start, stop = dense[i], indptr[i], indptr[i + 1]
        gradient = offset[0] + offset[1] * offset[2] + ridge * beta - target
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
        moved = max(beta - (gradient + width) / curvature, min(beta - (gradient - width) / curvature, kink))
        state[i, 0] = moved = min(max(moved, lower), upper)
        step = moved - beta
        offset[1] += step
        for j in range(len(row)):
            weights[j] += step * row[j]
        for k in range(start, stop):
            tail[indices[k]] += step * data[k]
    return count, worst
