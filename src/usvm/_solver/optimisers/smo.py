"""Sequential minimal optimisation (SMO), on two levels.

`descend` decides which kernel rows are worth computing. Each round adds the worst violators' rows to the
cache, in one matrix product. A matrix that is whole in memory needs no more rows. Variables that have long
stayed on a bound are set aside, which shortens every row.

`optimise` works on the variables whose rows are cached, in those rows' precision. The pair is chosen by
second-order gain (Fan, Chen and Lin, JMLR 6, 2005). The loops have no branches: a forbidden move has a huge
slope, and an arg-max is an integer maximum over the values' bits, with the index packed into the lowest bits.
The loops index whole arrays, since making a view costs as much as processing 100 entries.
"""

from collections.abc import Callable

import numpy as np

from usvm._runtime.jit import bits_of, compiled, vectorised
from usvm._runtime.threads import chunks, stop_if_cancelled
from usvm._runtime.types import Array
from usvm._solver.kernels.matrix import RowCache
from usvm._solver.optimisers.problem import BLOCKED, Problem
from usvm._solver.optimisers.solution import Monitor

# Each round loads a quarter as many rows as are cached, within these limits. More would mostly go unused.
_FEWEST, _MOST = 128, 512

# Takes a round's modelled time in seconds and the number of free variables. Returns whether to give up.
Stalled = Callable[[float, int], bool]

_INDEX = 4095  # the bits that hold an index; longer rows are scanned in spans of that many entries
# Over-relaxation: overshooting a pair's minimum anticipates later steps, and saves a quarter of them.
_RELAXATION = 1.3

# The rows of `work`. UP and DOWN are what a move in that direction adds to the gradient.
_GRADIENT, _DIAGONAL, _UP, _DOWN = range(4)
# The rows of `terms`.
_LOWER, _UPPER, _KINK, _WIDTH, _RIDGE = range(5)
# The entries of `scalars`, which holds them in the rows' precision so that no loop widens to float64.
_STEP, _LEVEL, _FLOOR, _ZERO = range(4)


def descend(
    problem: Problem,
    cache: RowCache,
    beta: Array,
    values: Array,
    tol: float,
    monitor: Monitor,
    stalled: Stalled,
) -> bool:
    """Improve `beta` and `values` in place, and say whether the violation came under `tol`."""
    size = len(problem)
    halted = False
    while True:
        up, down = problem.slopes(beta, values)
        low, high = problem.extremes(up, down)
        if high - low <= tol or halted or monitor.limit():
            return high - low <= tol
        aim = 0.98 * tol
        level = (low + high) / 2 if problem.intercept and high - low < BLOCKED / 2 else 0.0
        if not cache.is_whole:
            active = np.flatnonzero((up <= high) | (down >= low))
            # Shrink once the work repeated so far exceeds the cost of undoing the shrinking.
            if cache.repeated > np.count_nonzero(beta) and 2 * len(active) < size:
                halted = not _descend_shrunk(problem, cache, beta, values, tol, monitor, stalled, active)
                continue
            aim = max(0.8 * tol, _admit(problem, cache, up, down, tol) / 2)
        before = beta.copy()
        limit = monitor.allow(min(max(20 * size, 20_000), 10**8 // size + 1))
        steps, drift = optimise(problem, cache, beta, problem.gradient(beta, values) - level, aim, limit)
        change = beta - before
        moved = np.flatnonzero(change)
        if cache.gram.dtype is np.float32:
            # The steps' rounding error is no worse than the kernel rows', and is measured later.
            values += drift - problem.ridge * change
        else:
            values += cache.times(moved, change[moved])
        cache.count_reads(2 * steps)
        monitor.record("SMO", steps, high - low)
        seconds = 6e-10 * steps * (size + 200) + 2e-4
        halted = stalled(seconds, int(problem.is_free(beta).sum())) or not len(moved)


def _admit(problem: Problem, cache: RowCache, up: Array, down: Array, tol: float) -> float:
    """Cache the kernel rows of the worst violators, and return the largest violation left uncached."""
    low, high = problem.extremes(up, down)
    held = cache.slots >= 0
    ends = problem.extremes(up[held], down[held]) if held.any() else (low, high)
    level = (
        sum(ends if abs(ends[1] - ends[0]) <= high - low else (low, high)) / 2 if problem.intercept else 0.0
    )
    rising, falling = level - up, down - level
    excess = np.maximum(rising, falling)
    count = min(int(np.clip(held.sum() / 4, _FEWEST, _MOST)), len(cache.values) // 2)
    chosen = np.zeros(len(up), bool)
    for side in (rising, falling):
        # Load near-violators too: a few rows take as long to compute as a few dozen.
        rows = np.flatnonzero(~held & (side > -2 * tol))
        if len(rows) > count // 2:
            rows = rows[np.argpartition(-side[rows], count // 2)[: count // 2]]
        chosen[rows] = True
    worst = [up.argmin(), down.argmax()]
    chosen[worst] = True
    if excess[chosen & ~held].max(initial=0) > tol / 4 or not held[worst].all():
        cache.load(np.flatnonzero(chosen), excess)
    left = excess[cache.slots < 0].max(initial=0)
    return min(2 * float(left), high - low)


def _descend_shrunk(
    problem: Problem,
    cache: RowCache,
    beta: Array,
    values: Array,
    tol: float,
    monitor: Monitor,
    stalled: Stalled,
    active: Array,
) -> bool:
    """Solve for the active variables alone, then bring the values of the others up to date."""
    improved, active_values = beta[active], values[active]
    reached = descend(problem[active], cache.shrunk(active), improved, active_values, tol, monitor, stalled)
    change = improved - beta[active]
    moved, idle = np.flatnonzero(change), np.setdiff1d(np.arange(len(beta)), active)
    columns = active[moved]
    for rows in chunks(len(idle), len(moved), 2**23) if len(moved) else []:
        stop_if_cancelled()
        values[idle[rows]] += np.einsum("ij,j->i", cache.gram.block(idle[rows], columns), change[moved])
    beta[active], values[active] = improved, active_values
    return reached


def optimise(
    problem: Problem, cache: RowCache, beta: Array, gradient: Array, tol: float, max_steps: int
) -> tuple[int, Array]:
    """Improve `beta` in place until the violation among the cached rows is under `tol`.

    `gradient` includes the intercept, so that the slopes that matter are near zero, where floats are densest.
    Returns the number of steps and the gradient's change.
    """
    K = cache.values
    held = cache.slots >= 0
    diagonal = cache.gram.diagonal + problem.ridge
    work = np.array([gradient, diagonal, diagonal, diagonal], K.dtype)
    start = work[_GRADIENT].astype(np.float64)
    bounds = np.where(held, problem.lower, beta), np.where(held, problem.upper, beta)
    terms = np.array([*bounds, problem.kink, problem.width, problem.ridge])
    scalars = np.zeros(4, K.dtype)
    scalars[_FLOOR] = np.finfo(K.dtype).eps * max(np.abs(diagonal).max(), 1e-200)  # minimum curvature
    keys = np.zeros(1, f"i{K.itemsize}")
    arguments = K, cache.slots, work, terms, beta, scalars, keys, float(tol), int(max_steps)
    steps = _pair_steps(*arguments, keys.view(K.dtype)) if problem.intercept else _single_steps(*arguments)
    return steps, work[_GRADIENT] - start


@compiled
def _set_offsets(work: Array, terms: Array, i: int, beta: float) -> None:
    kink, width = terms[_KINK, i], terms[_WIDTH, i]
    work[_UP, i] = BLOCKED if beta >= terms[_UPPER, i] else (width if beta >= kink else -width)
    work[_DOWN, i] = -BLOCKED if beta <= terms[_LOWER, i] else (width if beta > kink else -width)


@compiled
def _stop(terms: Array, i: int, beta: float, direction: int) -> float:
    """Return the next bound or kink that variable i meets when moving up (+1) or down (−1)."""
    bound, kink = terms[_UPPER if direction > 0 else _LOWER, i], terms[_KINK, i]
    on_the_way = terms[_WIDTH, i] > 0 and direction * beta < direction * kink < direction * bound
    return float(kink if on_the_way else bound)


@vectorised
def _steepest_after(K: Array, a: int, b: int, work: Array, scalars: Array, keys: Array) -> int:
    """Add step·(K[a] − K[b]) to the gradient. Return the index of the lowest up slope below level, or −1."""
    step, level, integer = scalars[_STEP], scalars[_LEVEL], keys.dtype.type
    best, found = integer(0), -1
    for start in range(0, work.shape[1], _INDEX + 1):
        key = integer(0)
        for offset in range(min(_INDEX + 1, work.shape[1] - start)):
            k = np.uint64(start + offset)
            work[_GRADIENT, k] += step * (K[a, k] - K[b, k])
            bits = bits_of(level - (work[_GRADIENT, k] + work[_UP, k]))
            key = max(key, integer((bits & ~_INDEX) | offset))
        if key > best:
            best, found = key, start + (key & _INDEX)
    return found


@vectorised
def _partner(K: Array, a: int, i: int, work: Array, scalars: Array, keys: Array) -> int:
    """Return the best variable to lower as i rises, or −1. Store the widest slope gap's bits in `keys`."""
    level, own = work[_GRADIENT, i] + work[_UP, i], work[_DIAGONAL, i]
    floor, zero, integer = scalars[_FLOOR], scalars[_ZERO], keys.dtype.type
    best, widest, found = integer(_INDEX), integer(0), -1
    for start in range(0, work.shape[1], _INDEX + 1):
        key = integer(0)
        for offset in range(min(_INDEX + 1, work.shape[1] - start)):
            k = np.uint64(start + offset)
            gap = max((work[_GRADIENT, k] + work[_DOWN, k]) - level, zero)
            gain = gap * gap / max(own + work[_DIAGONAL, k] - (K[a, k] + K[a, k]), floor)
            key = max(key, integer((bits_of(gain) & ~_INDEX) | offset))
            widest = max(widest, bits_of(gap))
        if key > best:
            best, found = key, start + (key & _INDEX)
    keys[0] = widest
    return found


@compiled
def _pair_steps(
    K: Array,
    slots: Array,
    work: Array,
    terms: Array,
    beta: Array,
    scalars: Array,
    keys: Array,
    tol: float,
    limit: int,
    widest: Array,
) -> int:
    """Take SMO steps on pairs of variables, and return the step count. `widest` is a float view of `keys`."""
    for k in range(len(beta)):
        _set_offsets(work, terms, k, beta[k])
    a = b = max(slots[0], 0)  # any slots in use will do, as the first step has length 0
    scalars[_LEVEL], steps = tol, 0
    while True:
        i = _steepest_after(K, a, b, work, scalars, keys)
        if i < 0:  # no slope is below the level, so find the lowest with a plain scan
            i = 0
            for k in range(len(beta)):
                i = k if work[_GRADIENT, k] + work[_UP, k] < work[_GRADIENT, i] + work[_UP, i] else i
        if steps >= limit or slots[i] < 0:
            return steps
        j = _partner(K, slots[i], i, work, scalars, keys)
        if j < 0 or widest[0] <= tol:
            return steps
        a, b, slope = slots[i], slots[j], work[_GRADIENT, i] + work[_UP, i]
        curvature = max(work[_DIAGONAL, i] + work[_DIAGONAL, j] - 2.0 * K[a, j], scalars[_FLOOR])
        stop_i, stop_j = _stop(terms, i, beta[i], 1), _stop(terms, j, beta[j], -1)
        room_i, room_j = stop_i - beta[i], beta[j] - stop_j
        step = min(
            _RELAXATION * (work[_GRADIENT, j] + work[_DOWN, j] - slope) / curvature, min(room_i, room_j)
        )
        # Snap a variable to its bound or kink if it comes within rounding of it.
        near = step + 1e-14 * max(max(abs(beta[i]), abs(beta[j])), step)
        beta[i] = stop_i if room_i <= near else beta[i] + step
        beta[j] = stop_j if room_j <= near else beta[j] - step
        work[_GRADIENT, i] += step * terms[_RIDGE, i]
        work[_GRADIENT, j] -= step * terms[_RIDGE, j]
        _set_offsets(work, terms, i, beta[i])
        _set_offsets(work, terms, j, beta[j])
        scalars[_STEP], scalars[_LEVEL] = step, slope + widest[0]
        steps += 1


@vectorised
def _worst_after(K: Array, a: int, work: Array, scalars: Array, keys: Array) -> int:
    """Add step·K[a] to the gradient. Return the index of the worst violator of optimality, or −1."""
    step, integer = scalars[_STEP], keys.dtype.type
    best, found = integer(0), -1
    for start in range(0, work.shape[1], _INDEX + 1):
        key = integer(0)
        for offset in range(min(_INDEX + 1, work.shape[1] - start)):
            k = np.uint64(start + offset)
            work[_GRADIENT, k] += step * K[a, k]
            violation = max(work[_GRADIENT, k] + work[_DOWN, k], -(work[_GRADIENT, k] + work[_UP, k]))
            key = max(key, integer((bits_of(violation) & ~_INDEX) | offset))
        if key > best:
            best, found = key, start + (key & _INDEX)
    return found


@compiled
def _single_steps(
    K: Array,
    slots: Array,
    work: Array,
    terms: Array,
    beta: Array,
    scalars: Array,
    keys: Array,
    tol: float,
    limit: int,
) -> int:
    """Move one variable at a time, since without an intercept Σβ is free. Return the step count."""
    for k in range(len(beta)):
        _set_offsets(work, terms, k, beta[k])
    a, steps = max(slots[0], 0), 0
    while True:
        i = _worst_after(K, a, work, scalars, keys)
        if i < 0 or steps >= limit:
            return steps
        direction = 1 if work[_GRADIENT, i] + work[_UP, i] < 0 else -1
        violation = -direction * (work[_GRADIENT, i] + work[_UP if direction > 0 else _DOWN, i])
        if violation <= tol / 2:
            return steps
        stop = _stop(terms, i, beta[i], direction)
        step, room = _RELAXATION * violation / max(work[_DIAGONAL, i], scalars[_FLOOR]), abs(stop - beta[i])
        a, scalars[_STEP] = slots[i], direction * min(step, room)
        work[_GRADIENT, i] += scalars[_STEP] * terms[_RIDGE, i]
        beta[i] = stop if step >= room else beta[i] + direction * step
        _set_offsets(work, terms, i, beta[i])
        steps += 1
