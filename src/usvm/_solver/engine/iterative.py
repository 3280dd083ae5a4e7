"""Translates each model into the solver's dual, and solves ramp losses as a series of such duals.

Importing this loads Numba.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from usvm._runtime.types import Array
from usvm._solver.engine.reporting import Clock
from usvm._solver.engine.settings import Limits, Ramp, Setting, TrainingSet
from usvm._solver.kernels.gram import WithMean
from usvm._solver.kernels.matrix import KernelMatrix
from usvm._solver.optimisers.problem import Problem
from usvm._solver.optimisers.solution import Monitor, Solution
from usvm._solver.optimisers.solve import solve


def solve_leg(
    training: TrainingSet,
    function: int,
    leg: list[Setting],
    matrix: KernelMatrix,
    limits: Limits,
    clock: Clock | None,
    start: Solution | Array | None,
) -> list[Solution]:
    """Solve one function, or all joint functions, at each setting in turn, warm-starting from the last."""
    m = matrix.gram.size - len(training.costs)
    solutions = []
    for setting in leg:
        monitor = (clock or Clock(limits)).monitor()
        if training.joint:
            from usvm._solver.optimisers import joint  # imported late: it loads scipy.optimize

            codes = training.targets.argmax(axis=1)
            costs = setting.C * training.costs
            n_classes = training.targets.shape[1]
            problem = joint.JointProblem.of(codes, costs, n_classes, m, setting.C_universum, setting.epsilon)
            start = joint.solve(problem, matrix, limits.tol, monitor, start)
        elif setting.ramp is not None:
            start = _solve_ramps(training, function, setting, setting.ramp, matrix, limits, monitor)
        else:
            start = solve(_convex(training, function, setting, m), matrix, limits.tol, monitor, start)
        solutions.append(start)
    return solutions


def _column(counts: tuple[int, ...], *values: Array | float) -> Array:
    """Build a vector from one scalar or array for each consecutive block of `counts` rows."""
    column = np.empty(sum(counts))
    start = 0
    for count, value in zip(counts, values, strict=True):
        column[start : start + count] = value
        start += count
    return column


def _convex(training: TrainingSet, function: int, setting: Setting, m: int) -> Problem:
    """Build the dual from the table in docs/mathematics.md: the labelled rows, then `m` Universum rows."""
    targets = training.targets[:, function]
    costs = setting.C * training.costs
    column = partial(_column, (len(costs), m))
    squared = setting.loss == "squared"
    squared_universum = setting.universum_loss == "squared" and setting.C_universum > 0
    bound = np.inf if squared_universum else setting.C_universum
    return Problem(
        target=column(targets, 0),
        width=column(0, 0 if squared_universum else setting.epsilon),
        kink=column(0, 0),
        ridge=column(0.5 / costs if squared else 0, 0.5 / setting.C_universum if squared_universum else 0),
        lower=column(-np.inf if squared else np.where(targets > 0, 0, -costs), -bound),
        upper=column(np.inf if squared else np.where(targets > 0, costs, 0), bound),
        intercept=training.intercept,
    )


def _solve_ramps(
    training: TrainingSet,
    function: int,
    setting: Setting,
    ramp: Ramp,
    matrix: KernelMatrix,
    limits: Limits,
    monitor: Monitor,
) -> Solution:
    signs = training.targets[:, function]
    costs = setting.C * training.costs
    size = matrix.gram.size
    n = len(costs)
    u = sum(rows.shape[0] for rows in training.unlabelled)
    m = size - n - u
    cost = float(costs.sum() / max(u, 1) if ramp.C_unlabelled is None else ramp.C_unlabelled)
    balanced = int(u > 0 and cost > 0 and ramp.balance is not None)
    # The labelled, Universum and unlabelled rows, and the unlabelled rows' mean if it is constrained.
    column = partial(_column, (n, m, u, balanced))
    bound = column(costs, setting.C_universum, cost, ramp.balance_bound)
    # Two opposed hinges on one row are a constant 2 plus a Universum loss with ε = 1.
    problem = Problem(
        target=column(signs, 0, 0, 0 if ramp.balance is None else ramp.balance[function]),
        width=column(0, setting.epsilon, 1, 0),
        kink=column(0, 0, 0, 0),
        ridge=np.append(1 / bound[:size], np.zeros(balanced)) if ramp.ridge else column(0, 0, 0, 0),
        lower=np.where(column(signs, 0, 0, 0) > 0, 0, -bound),
        upper=np.where(column(signs, 0, 0, 0) < 0, 0, bound),
        intercept=training.intercept,
    )
    wrong = (ramp.labelled_cap or np.inf) - 1
    far = (ramp.universum_cap or np.inf) + setting.epsilon
    levels = _Levels(
        costs=column(costs, setting.C_universum, cost, 0),
        low=-column(np.where(signs > 0, wrong, np.inf), far, ramp.unlabelled_cap - 1, np.inf),
        high=column(np.where(signs < 0, wrong, np.inf), far, ramp.unlabelled_cap - 1, np.inf),
    )
    waiting = column(0, ramp.start == "svm" and ramp.universum_cap is not None, 1, 0) > 0
    if balanced:
        matrix = KernelMatrix(WithMean(matrix.gram.in_double(), n + m + np.arange(u)), limits.cache_size)
    solution, history, settled = _concave_convex(
        problem, levels, waiting, matrix, limits.tol, ramp.max_rounds, monitor
    )
    if not settled and solution.failure is None:
        solution = replace(solution, failure=f"ramps:{monitor.limit() or 'max_rounds'}")
    beta = solution.beta[:size].copy()
    if balanced:
        beta[n + m :] += solution.beta[-1] / u
    return replace(solution, beta=beta, objectives=tuple(value + 2 * cost * u for value in history))


@dataclass(frozen=True)
class _Levels:
    """The decision values beyond which each row's loss is flat. With infinite ends the loss is convex."""

    costs: Array
    low: Array
    high: Array

    def shift(self, decision: Array) -> Array:
        return np.asarray(self.costs * (decision > self.high) - self.costs * (decision < self.low))

    def relief(self, decision: Array) -> float:
        return float(self.costs @ (np.maximum(decision - self.high, 0) + np.maximum(self.low - decision, 0)))


def _concave_convex(
    problem: Problem,
    levels: _Levels,
    waiting: Array,
    matrix: KernelMatrix,
    tol: float,
    rounds: int,
    monitor: Monitor,
) -> tuple[Solution, list[float], bool]:
    """Return a local optimum, the objective after each solve, and whether the tangents stopped changing.

    This is the concave-convex procedure (Collobert et al., JMLR 7, 2006). A ramp is a convex loss minus
    cost·[(f − high)₊ + (low − f)₊]. Replacing that concave part by its tangent at the last solution shifts
    the row's box and kink. That leaves a problem of the same kind, whose solution has no higher objective.

    The `waiting` rows take no part in the first solve, which has no tangents.
    """
    first = replace(
        problem, lower=np.where(waiting, 0, problem.lower), upper=np.where(waiting, 0, problem.upper)
    )
    solution = solve(first, matrix, tol, monitor)
    shift = None if waiting.any() else np.zeros(len(problem))
    history = [_objective(problem, levels, solution)]
    while True:
        previous, shift = shift, levels.shift(_decision(problem, solution))
        settled = previous is not None and np.array_equal(shift, previous)
        if settled or len(history) > rounds or monitor.limit():
            return solution, history, settled
        tangent = replace(
            problem, lower=problem.lower + shift, upper=problem.upper + shift, kink=problem.kink + shift
        )
        candidate = solve(tangent, matrix, tol, monitor, solution)
        objective = _objective(problem, levels, candidate)
        if objective > history[-1]:  # only the solver's tolerance can cause this, so nothing is left to gain
            return replace(solution, iterations=monitor.iterations), history, True
        solution = candidate
        history.append(objective)


def _decision(problem: Problem, solution: Solution) -> Array:
    """Return decision values with the ridge in the kernel. In the loss, tangents would not shift it."""
    return np.asarray(solution.values + problem.ridge * solution.beta + solution.intercept)


def _objective(problem: Problem, levels: _Levels, solution: Solution) -> float:
    decision = _decision(problem, solution)
    losses = replace(problem, ridge=np.zeros(len(problem))).loss(decision)
    norm = solution.beta @ (decision - solution.intercept)
    return float(0.5 * norm + losses.sum() - levels.relief(decision))
