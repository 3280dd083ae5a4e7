"""Sequential minimal optimisation on a kernel matrix in memory, in that matrix's precision.

The pair is chosen by second-order gain (Fan, Chen and Lin, JMLR 6, 2005). The loops have no branches: a move
that the box forbids has a huge slope, and an arg-max is the integer maximum of a value's bits with the index
packed into the lowest of them.
"""

import numpy as np

from usvm._jit import bits_of, compiled, vectorised
from usvm._solver.problem import BLOCKED, Problem
from usvm._types import Array

_INDEX = 4095  # the bits that hold the index, which limits the matrix to 4096 rows
# Stepping past the minimum along a pair anticipates the steps of its neighbours, as in over-relaxation.
RELAXATION = 1.3


def optimise(K: Array, problem: Problem, beta: Array, values: Array, tol: float, max_steps: int) -> int:
    """Improve `beta` in place until the violation is under `tol`, and return the number of steps."""
    assert len(K) <= _INDEX + 1
    diagonal = K.diagonal() + problem.ridge
    floor = np.finfo(K.dtype).eps * max(np.abs(diagonal).max(), 1e-200)  # of a curvature
    gradient = problem.gradient(beta, values) + problem.best_intercept(beta, values)
    work = np.array([gradient, diagonal, diagonal, diagonal], K.dtype)
    terms = np.array([problem.lower, problem.upper, problem.kink, problem.width, problem.ridge])
    run = _pair_steps if problem.intercept else _single_steps
    return run(K, work, terms, beta, tol, floor, max_steps, RELAXATION)


@compiled
def _set_offsets(work: Array, terms: Array, i: int, beta: float) -> None:
    """work[2] and work[3] are what a move up and a move down add to the gradient, work[0]."""
    lower, upper, kink, width = terms[0, i], terms[1, i], terms[2, i], terms[3, i]
    work[2, i] = BLOCKED if beta >= upper else (width if beta >= kink else -width)
    work[3, i] = -BLOCKED if beta <= lower else (width if beta > kink else -width)


@compiled
def _stop(terms: Array, i: int, beta: float, upward: bool) -> float:
    """The next bound or kink on the way."""
    kink, has_kink = terms[2, i], terms[3, i] > 0
    if upward:
        return float(min(kink, terms[1, i]) if has_kink and beta < kink else terms[1, i])
    return float(max(kink, terms[0, i]) if has_kink and beta > kink else terms[0, i])


@vectorised
def _steepest_after(gradient: Array, up: Array, Ki: Array, Kj: Array, scalars: Array, keys: Array) -> int:
    """Add step·(Ki − Kj) to the gradient, and find the variable whose slope upward is furthest below level."""
    step, level, integer = scalars[0], scalars[1], keys.dtype.type
    best = keys[0]
    for k in range(len(gradient)):
        gradient[k] += step * (Ki[k] - Kj[k])
        bits = bits_of(level - (gradient[k] + up[k]))
        best = max(best, integer((bits & ~_INDEX) | k))
    return int(best & _INDEX) if best > 0 else -1


@vectorised
def _partner(
    gradient: Array, down: Array, diagonal: Array, Ki: Array, scalars: Array, keys: Array
) -> tuple[int, bool]:
    """The variable whose move down gains most with a move up of slope `level`, and whether any is needed."""
    level, own, floor, zero, integer = scalars[1], scalars[2], scalars[3], scalars[4], keys.dtype.type
    best = widest = integer(0)
    for k in range(len(gradient)):
        gap = max((gradient[k] + down[k]) - level, zero)
        gain = gap * gap / max(own + diagonal[k] - (Ki[k] + Ki[k]), floor)
        best = max(best, integer((bits_of(gain) & ~_INDEX) | k))
        widest = max(widest, bits_of(gap))
    keys[1] = widest
    return int(best & _INDEX), bool(best > _INDEX)


@compiled
def _pair_steps(
    K: Array, work: Array, terms: Array, beta: Array, tol: float, floor: float, limit: int, relaxation: float
) -> int:
    gradient, diagonal, up, down = work[0], work[1], work[2], work[3]
    for k in range(len(beta)):
        _set_offsets(work, terms, k, beta[k])
    scalars = np.zeros(5, K.dtype)
    keys = np.full(2, bits_of(scalars[0]))
    widest = keys.view(K.dtype)
    i = j = 0
    scalars[3] = floor
    for steps in range(limit):
        i = _steepest_after(gradient, up, K[i], K[j], scalars, keys)
        if i < 0:  # the level was too low to rank the slopes against
            i = int(np.argmin(gradient + up))
        slope = gradient[i] + up[i]
        scalars[1], scalars[2] = slope, diagonal[i]
        j, found = _partner(gradient, down, diagonal, K[i], scalars, keys)
        if widest[1] <= tol or not found:
            return steps
        scalars[1] = slope + widest[1]
        curvature = max(float(diagonal[i]) + float(diagonal[j]) - 2.0 * K[i, j], floor)
        stop_i, stop_j = _stop(terms, i, beta[i], True), _stop(terms, j, beta[j], False)
        room_i, room_j = stop_i - beta[i], beta[j] - stop_j
        step = min(relaxation * (gradient[j] + down[j] - slope) / curvature, min(room_i, room_j))
        # A variable that comes within rounding of its stop lands on it.
        near = step + 1e-14 * max(max(abs(beta[i]), abs(beta[j])), step)
        beta[i] = stop_i if room_i <= near else beta[i] + step
        beta[j] = stop_j if room_j <= near else beta[j] - step
        gradient[i] += step * terms[4, i]
        gradient[j] -= step * terms[4, j]
        _set_offsets(work, terms, i, beta[i])
        _set_offsets(work, terms, j, beta[j])
        scalars[0] = step
    return limit


@vectorised
def _worst_after(gradient: Array, up: Array, down: Array, Ki: Array, scalars: Array, keys: Array) -> int:
    """Add step·Ki to the gradient, and find the variable that violates its condition most."""
    step, zero, integer = scalars[0], scalars[1], keys.dtype.type
    best = integer(0)
    for k in range(len(gradient)):
        gradient[k] += step * Ki[k]
        violation = max(max(gradient[k] + down[k], -(gradient[k] + up[k])), zero)
        best = max(best, integer((bits_of(violation) & ~_INDEX) | k))
    return int(best & _INDEX)


@compiled
def _single_steps(
    K: Array, work: Array, terms: Array, beta: Array, tol: float, floor: float, limit: int, relaxation: float
) -> int:
    gradient, diagonal, up, down = work[0], work[1], work[2], work[3]
    for k in range(len(beta)):
        _set_offsets(work, terms, k, beta[k])
    scalars = np.zeros(2, K.dtype)
    keys = np.full(1, bits_of(scalars[0]))
    i = 0
    for steps in range(limit):
        i = _worst_after(gradient, up, down, K[i], scalars, keys)
        upward = gradient[i] + up[i] < 0
        slope = gradient[i] + (up[i] if upward else down[i])
        if (-slope if upward else slope) <= tol / 2:
            return steps
        stop = _stop(terms, i, beta[i], upward)
        moved = beta[i] - relaxation * slope / max(float(diagonal[i]), floor)
        moved = min(moved, stop) if upward else max(moved, stop)
        scalars[0] = moved - beta[i]
        gradient[i] += scalars[0] * terms[4, i]
        beta[i] = moved
        _set_offsets(work, terms, i, moved)
    return limit
