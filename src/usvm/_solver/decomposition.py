"""The outer level: SMO on working sets, with kernel rows only for the variables that moved.

A matrix that is whole in memory is a single working set. Sums over rows are taken here, in float64, so the
rounding of the inner steps does not build up.
"""

from collections.abc import Callable

import numpy as np

from usvm._kernels.cache import RowCache
from usvm._solver import smo
from usvm._solver.monitor import Monitor
from usvm._solver.problem import Problem
from usvm._threads import chunks
from usvm._types import Array

WORKING_SET = 1024
NEWCOMERS = 256  # rows in a working set that are not cached
INNER_REDUCTION = 0.2  # of the violation, before a working set is replaced
DEFER = 0.5

# Told the seconds that a round took on a reference machine and the number of free variables: is it too slow?
Stalled = Callable[[float, int], bool]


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
    working, part = np.arange(size if cache.is_whole else 0), problem
    while True:
        up, down = problem.slopes(beta, values)
        low, high = problem.extremes(up, down)
        if high - low <= tol:
            return True
        if monitor.limit():
            return False
        if cache.is_whole:
            aim, steps = 0.98 * tol, min(max(20 * size, 20_000), 10**8 // size)
        else:
            active = np.flatnonzero(
                (up < high + SLACK * (high - low))
                & (beta < problem.upper)
                & (down > low - SLACK * (high - low))
                | (up < high)
                | (down > low)
            )
            if cache.repeated > SHRINK_AFTER * np.count_nonzero(beta) and 2 * len(active) < size:
                if not _descend_shrunk(problem, cache, beta, values, tol, monitor, stalled, active):
                    return False
                continue
            working = _choose(
                up,
                down,
                low,
                high,
                cache.slots >= 0,
                working[problem.is_free(beta)[working]],
                problem.intercept,
                tol,
            )
            part = problem[working]
            a, b = problem.extremes(up[working], down[working])
            aim, steps = max(0.7 * tol, INNER_REDUCTION * (b - a)), 20 * len(working)
        improved = beta[working]
        steps = smo.optimise(
            cache.square(working), part, improved, values[working], aim, monitor.allow(steps)
        )
        change = improved - beta[working]
        moved = np.flatnonzero(change)
        values += cache.times(working[moved], change[moved])
        beta[working] = improved
        monitor.record("SMO", steps, high - low)
        seconds = 4e-10 * (steps * (len(working) + 150) + len(moved) * size) + 2e-4
        if not len(moved) or stalled(seconds, np.count_nonzero(problem.is_free(beta))):
            return problem.violation(beta, values) <= tol


SLACK = 0.0
SHRINK_AFTER = 0.3


def _choose(
    up: Array,
    down: Array,
    low: float,
    high: float,
    cached: Array,
    previous: Array,
    intercept: bool,
    tol: float,
) -> Array:
    """The worst violators on both sides, few of them uncached, then the free variables of the last set."""
    chosen = np.zeros(len(up), bool)
    groups = [(cached, WORKING_SET // 4), (~cached, NEWCOMERS // 2)]
    if cached.any():
        inner = down[cached].max() - up[cached].min()
        if inner > max(DEFER * (high - low), tol):
            groups.pop()
    for group, count in groups:
        for excess in (high - up, down - low):
            candidates = np.flatnonzero(group & (excess > 0))
            if len(candidates) > count:
                candidates = candidates[np.argpartition(-excess[candidates], count)[:count]]
            chosen[candidates] = True
    chosen[previous[~chosen[previous]][: WORKING_SET - chosen.sum()]] = True
    return np.flatnonzero(chosen)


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
    if len(moved):
        for rows in chunks(len(idle), len(moved), 2**22):
            values[idle[rows]] += np.einsum("ij,j->i", cache.gram.block(idle[rows], columns), change[moved])
    beta[active], values[active] = improved, active_values
    return reached
