"""The solver's entry point: a first-order method while it makes progress, then Newton's."""

import numpy as np

from usvm._kernels.features import Features
from usvm._kernels.matrix import KernelMatrix
from usvm._solver import coordinate, decomposition, newton
from usvm._solver.monitor import Monitor
from usvm._solver.problem import Problem
from usvm._solver.result import Solution
from usvm._solver.systems import FACTOR_LIMIT, FeatureOperator, KernelOperator
from usvm._types import Array

_AIM = 0.9  # of `tol`; the rest is left for rounding
_NEWTON_STEPS = 30  # in a typical solve


class _Budget:
    """Says when a first-order method has spent what Newton's would cost, so that neither wastes more than half.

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


def solve(
    problem: Problem,
    matrix: KernelMatrix,
    tol: float,
    monitor: Monitor,
    start: Solution | Array | None = None,
) -> Solution:
    """Solve to a violation of at most `tol`. A `Solution` to start from must be on the same matrix."""
    previous = start.beta if isinstance(start, Solution) else np.asarray(start)
    beta = problem.feasible(previous) if np.shape(previous) == (len(problem),) else np.zeros(len(problem))
    failure, double = "precision", True
    if matrix.features is not None:
        beta, values = _solve_linear(problem, matrix.features, beta, _AIM * tol, monitor)
        rounding = matrix.gram.rounding(beta, values)
    else:
        known = start if isinstance(start, Solution) and np.array_equal(beta, start.beta) else None
        double = known is not None and known.double
        values = None if known is None else known.values.copy()
        aim, budget = _AIM * tol, _Budget(len(problem), len(problem), 1e-9 * len(problem))
        while True:
            cache = matrix.cache(double=double)
            double = cache.gram.dtype is np.float64
            operator = KernelOperator(cache, monitor)
            values = operator.times(beta) if values is None else values
            reached = decomposition.descend(problem, cache, beta, values, aim, monitor, budget)
            if monitor.limit():
                rounding = 0.0
                break
            if not reached:
                cache, double = matrix.cache(double=True), True
                operator = KernelOperator(cache, monitor)
                try:
                    beta, values = newton.refine(problem, operator, beta, aim / 2, monitor)
                except np.linalg.LinAlgError:
                    failure, values = "indefinite", operator.times(beta)
                    patient = _Budget(len(problem), len(problem), 1e-9 * len(problem), patience=100)
                    decomposition.descend(problem, cache, beta, values, aim, monitor, patient)
            rounding = cache.gram.rounding(beta, values)
            if not reached or problem.violation(beta, values) + 2 * rounding <= tol:
                break
            if 2 * rounding < 0.6 * tol and aim > 0.3 * tol:
                aim, values = 0.3 * tol, None
            elif double:
                break
            else:
                double, values, aim = True, None, _AIM * tol
    intercept, violation = problem.best_intercept(beta, values), problem.violation(beta, values)
    return Solution(
        beta,
        values,
        intercept,
        monitor.iterations,
        violation + 2 * rounding,
        problem.relative_gap(beta, values, intercept),
        None if violation + 2 * rounding <= tol else monitor.limit() or failure,
        double,
    )


def _solve_linear(
    problem: Problem, X: Features, beta: Array, tol: float, monitor: Monitor
) -> tuple[Array, Array]:
    budget = _Budget(len(X), X.width, 2e-9 * X.entries / len(X))
    beta, values = coordinate.descend(problem, X, beta, tol, monitor, budget)
    if problem.violation(beta, values) <= tol or monitor.limit():
        return beta, values
    return newton.refine(problem, FeatureOperator(X, monitor), beta, tol / 2, monitor)
