"""The solver's entry point: a first-order method while it makes progress, then Newton's."""

import numpy as np

from usvm._runtime.threads import serial_blas
from usvm._runtime.types import Array
from usvm._solver.kernels.features import Features
from usvm._solver.kernels.gram import Gram
from usvm._solver.kernels.matrix import KernelMatrix
from usvm._solver.optimisers import coordinate, newton, smo
from usvm._solver.optimisers.newton import FACTOR_LIMIT, FeatureOperator, KernelOperator
from usvm._solver.optimisers.problem import Problem
from usvm._solver.optimisers.solution import Monitor, Solution

_AIM = 0.9  # aim for this fraction of `tol`, which leaves the rest for rounding error
_NEWTON_STEPS = 30  # in a typical solve


class _Budget:
    """Detects when a first-order method has cost as much as Newton's would, so at most half is wasted.

    The costs are modelled and not measured, so that a fit is the same on every run.
    """

    def __init__(self, size: int, rank: int, pass_cost: float, patience: float = 1.0) -> None:
        self._size, self._rank, self._pass_cost, self._patience = size, rank, pass_cost, patience
        self._spent = 0.0

    def __call__(self, seconds: float, free: int) -> bool:
        self._spent += seconds
        order = min(free, self._rank)
        if order <= FACTOR_LIMIT:
            system = 2e-11 * free * order**2 + 5e-9 * order**2
        else:
            system = 200 * self._pass_cost * free
        step = system + 2e-4 + 5e-8 * self._size + self._pass_cost * free
        return self._spent > self._patience * _NEWTON_STEPS * step


@serial_blas()
def solve(
    problem: Problem,
    matrix: KernelMatrix,
    tol: float,
    monitor: Monitor,
    start: Solution | Array | None = None,
) -> Solution:
    """Solve to a violation of at most `tol`. A `Solution` to start from must be on the same matrix."""
    beta = np.zeros(len(problem))
    previous = start.beta if isinstance(start, Solution) else start
    if previous is not None and previous.shape == beta.shape:
        beta = problem.feasible(previous)
    if matrix.features is not None:
        beta, values = _solve_linear(problem, matrix.features, beta, _AIM * tol, monitor)
        return _assess(problem, matrix.gram, beta, values, tol, monitor)
    known = start if isinstance(start, Solution) and np.array_equal(beta, start.beta) else None
    return _solve_kernel(problem, matrix, beta, known, tol, monitor)


def _assess(
    problem: Problem,
    gram: Gram,
    beta: Array,
    values: Array,
    tol: float,
    monitor: Monitor,
    cause: str = "precision",
) -> Solution:
    """Build the `Solution` at β, whose Kβ came from `gram`. `cause` is the default reason for a failure."""
    intercept, violation = problem.intercept_and_violation(beta, values)
    violation += 2 * gram.rounding(beta, values)
    gap = problem.relative_gap(beta, values, intercept)
    failure = (monitor.limit() or cause) if violation > tol else None
    return Solution(
        beta, values, intercept, monitor.iterations, violation, gap, failure, gram.dtype is np.float64
    )


def _solve_kernel(
    problem: Problem, matrix: KernelMatrix, beta: Array, known: Solution | None, tol: float, monitor: Monitor
) -> Solution:
    size = len(problem)
    budget = _Budget(size, size, 1e-9 * size)
    cache = matrix.cache(double=known is not None and known.double)
    values = KernelOperator(cache, monitor).times(beta) if known is None else known.values.copy()
    aim = _AIM * tol
    while smo.descend(problem, cache, beta, values, aim, monitor, budget):
        solution = _assess(problem, cache.gram, beta, values, tol, monitor)
        if solution.failure is None:
            return solution
        # Rounding may hide a violation. Retry with a tighter aim, and if that fails continue in float64.
        hopeless = aim < _AIM * tol or cache.gram.rounding(beta, values) > 0.3 * tol
        if hopeless and solution.double:
            return solution
        if hopeless:
            del cache  # free its memory for the float64 cache
            cache = matrix.cache(double=True)
        aim = (_AIM if hopeless else 0.3) * tol
        values = KernelOperator(cache, monitor).times(beta)
    if monitor.limit():
        return _assess(problem, cache.gram, beta, values, tol, monitor)
    del cache
    cache = matrix.cache(double=True)
    operator = KernelOperator(cache, monitor)
    cause = "precision"
    try:
        beta, values = newton.refine(problem, operator, beta, tol / 2, monitor)
    except np.linalg.LinAlgError:  # SMO alone can still reach a local optimum
        cause = "indefinite"
        values = operator.times(beta)
        budget = _Budget(size, size, 1e-9 * size, patience=100)
        smo.descend(problem, cache, beta, values, aim, monitor, budget)
    return _assess(problem, cache.gram, beta, values, tol, monitor, cause)


def _solve_linear(
    problem: Problem, X: Features, beta: Array, tol: float, monitor: Monitor
) -> tuple[Array, Array]:
    budget = _Budget(len(X), X.width, 2e-9 * X.entries / len(X))
    beta, values = coordinate.descend(problem, X, beta, tol, monitor, budget)
    if problem.violation(beta, values) <= tol or monitor.limit():
        return beta, values
    return newton.refine(problem, FeatureOperator(X, monitor), beta, tol / 2, monitor)
