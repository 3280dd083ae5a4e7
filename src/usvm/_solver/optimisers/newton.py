"""A second-order method for the problems on which SMO and coordinate descent stall.

This is a proximal point method with semismooth Newton steps (the augmented Lagrangian method of Li, Sun and
Toh). Each round adds Σ (βᵢ − anchorᵢ)²/(2σᵢ) to the dual, which smooths the corners of the primal losses.
Newton's method with an exact line search solves that piecewise quadratic problem in a few steps, each a
linear system in the free variables only. Then the anchor moves and σ grows. Unlike an interior point method,
it leaves the other variables exactly on their bounds, and can warm-start from any β.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from usvm._runtime.jit import compiled
from usvm._runtime.threads import chunks
from usvm._runtime.types import Array
from usvm._solver.kernels.features import Features
from usvm._solver.kernels.matrix import RowCache
from usvm._solver.optimisers.cholesky import Cholesky
from usvm._solver.optimisers.problem import Problem
from usvm._solver.optimisers.solution import Monitor

FACTOR_LIMIT = 3000  # the most rows of a matrix to factor; larger systems use conjugate gradients
_FIRST_SIGMA = 10.0  # in units of 1/Kᵢᵢ
_INEXACT = 1e-3  # a round may end once a step gains less than this fraction of the round's gain so far
_CONDITION = 3e13  # the largest σ times the number of free variables that float64 can solve with
_ROUNDS = 60
STEPS = 60  # the most Newton steps in a round


class Operator(ABC):
    """K in float64, and the linear system of a Newton step, solved in the way that suits its size and rank.

    With S the diagonal of gains (zero unless a variable is free), a step satisfies

        Δα + S Δf = residual,    Δf = K Δα + Δb,    Σ S Δf = excess  (Δb = 0 if there is no intercept).
    """

    diagonal: Array

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    @abstractmethod
    def times(self, beta: Array) -> Array:
        """Kβ."""

    @abstractmethod
    def square(self, rows: Array) -> Array:
        """K[rows][:, rows]."""

    @abstractmethod
    def restricted(self, rows: Array) -> Callable[[Array], Array]:
        """Multiplication by K[rows][:, rows]."""

    def newton_step(
        self, free: Array, gain: Array, residual: Array, excess: float | None
    ) -> tuple[Array, Array]:
        """Δα and Δf."""
        change = residual.copy()
        change[free] = 0
        shift = self.times(change)
        if not len(free):
            return change, shift
        right = [residual[free] / gain - shift[free]]
        if excess is not None:
            right.append(np.ones(len(free)))
        solutions = self._solve_free(free, gain, np.array(right))
        own = np.zeros(len(change))
        offset = 0.0
        own[free] = solutions[0]
        if excess is not None:
            offset = (solutions[0].sum() - residual[free].sum() + excess) / solutions[1].sum()
            own[free] -= offset * solutions[1]
        return change + own, shift + self.times(own) + offset

    def _solve_free(self, free: Array, gain: Array, right: Array) -> Array:
        if len(free) <= FACTOR_LIMIT:
            return Cholesky(self.square(free), 1 / gain).solve(right.T).T
        times, shape = self.restricted(free), (len(free), len(free))
        diagonal = self.diagonal[free] + 1 / gain

        def apply(vector: Array) -> Array:
            # Once max_iter or max_time is reached, act as the preconditioner, so that `cg` stops.
            return np.asarray(diagonal * vector if self._monitor.limit() else times(vector) + vector / gain)

        system = LinearOperator(shape, apply, dtype=float)
        inverse = LinearOperator(shape, lambda vector: vector / diagonal, dtype=float)
        return np.array([cg(system, column, rtol=1e-11, maxiter=2000, M=inverse)[0] for column in right])


class KernelOperator(Operator):
    """K from cached kernel rows."""

    def __init__(self, cache: RowCache, monitor: Monitor) -> None:
        super().__init__(monitor)
        self._cache, self.diagonal = cache, cache.gram.diagonal

    def times(self, beta: Array) -> Array:
        if beta.ndim == 2:
            return np.column_stack([self.times(column) for column in beta.T])
        rows = np.flatnonzero(beta)
        return self._cache.times(rows, beta[rows])

    def square(self, rows: Array) -> Array:
        return self._cache.square(rows)

    def restricted(self, rows: Array) -> Callable[[Array], Array]:
        return lambda vector: self._cache.times(rows, vector)[rows]


class FeatureOperator(Operator):
    """K = XXᵀ, never formed."""

    def __init__(self, features: Features, monitor: Monitor) -> None:
        super().__init__(monitor)
        self._X, self.diagonal = features, features.norms

    def times(self, beta: Array) -> Array:
        return self._X.times(self._X.combine(beta))

    def square(self, rows: Array) -> Array:
        X = self._X[rows]
        return X.products(X)

    def restricted(self, rows: Array) -> Callable[[Array], Array]:
        X = self._X[rows]
        return lambda vector: X.times(X.combine(vector))

    def newton_step(
        self, free: Array, gain: Array, residual: Array, excess: float | None
    ) -> tuple[Array, Array]:
        X, width = self._X, self._X.width
        if width > min(len(free) - 1, FACTOR_LIMIT):
            return super().newton_step(free, gain, residual, excess)
        # The system in Δw and Δb is the smaller one.
        size = width if excess is None else width + 1
        hessian = np.diag(np.append(np.ones(width), 0))
        for part in chunks(len(free), width, 2**21):
            rows = np.column_stack([X[free[part]].toarray(), np.ones(part.stop - part.start)])
            rows *= np.sqrt(gain[part, None])
            hessian += rows.T @ rows
        step = np.zeros(width + 1)
        right = np.append(X.combine(residual), excess or 0)
        step[:size] = Cholesky(hessian[:size, :size]).solve(right[:size, None])[:, 0]
        shift, change = X.times(step[:width]) + step[width], residual.copy()
        change[free] -= gain * shift[free]
        return change, shift


class Rounds:
    """Yields each round's σ and keeps the best result, until a result meets `tol` or progress stops."""

    def __init__(self, diagonal: Array, start: tuple[Array, Array], tol: float, monitor: Monitor) -> None:
        self._scale = np.maximum(diagonal, max(np.median(diagonal), 1e-6 * diagonal.mean(), 1e-200))
        self._tol, self._monitor = tol, monitor
        self.best, self._gap = start, np.inf
        self._sigma = _FIRST_SIGMA
        self._lowest = np.inf  # the lowest objective so far
        self._idle = 0  # rounds in a row that gained nothing
        self._ended = False

    def __iter__(self) -> Iterator[Array]:
        for _ in range(_ROUNDS):
            if self._ended or self._monitor.limit():
                return
            yield self._sigma / self._scale

    @contextmanager
    def until_singular(self) -> Iterator[None]:
        """Stop if a factorisation fails at a large σ (rounding). Re-raise at a small σ (indefinite K)."""
        try:
            yield
        except np.linalg.LinAlgError:
            if self._sigma < 1e7:
                raise
            self._ended = True

    def record(
        self,
        result: tuple[Array, Array],
        violation: float,
        gap: float,
        objective: float,
        free: int,
        steps: int,
    ) -> None:
        self._monitor.record("Newton", 0, violation)
        if violation <= self._tol or gap < self._gap:
            self.best, self._gap = result, gap
        largest = _CONDITION / max(free, 1)
        improved = objective <= self._lowest - 1e-9 * abs(objective)
        stuck = not improved and (self._sigma >= largest / 2 or steps == STEPS)
        self._idle = self._idle + 1 if stuck else 0
        self._ended = violation <= self._tol or self._idle > 4
        # A larger σ gains more in a round, but its sharper corners cost more steps.
        growth = 10 if steps < STEPS / 5 else 3 if steps < STEPS / 2 else 1 if steps < STEPS else 1 / 3
        self._sigma = min(self._sigma * growth, largest)
        self._lowest = min(self._lowest, objective)


def refine(
    problem: Problem, operator: Operator, beta: Array, tol: float, monitor: Monitor
) -> tuple[Array, Array]:
    """Return the best β found from this start, and its Kβ. Raises `LinAlgError` if K is indefinite."""
    values = operator.times(beta)
    rounds = Rounds(operator.diagonal, (beta, values), tol, monitor)
    alpha, anchor = beta.copy(), beta
    decision = values + problem.best_intercept(beta, values)
    for sigma in rounds:
        # In `terms`, row i gives βᵢ as a function of the decision value f.
        gain, centre = 1 / (1 / sigma + problem.ridge), problem.target - problem.ridge * anchor
        terms = np.stack([anchor, centre, gain, problem.width, problem.kink, problem.lower, problem.upper], 1)
        with rounds.until_singular():
            before = monitor.iterations
            reached, free = _minimise(operator, terms, alpha, decision, problem.intercept, monitor)
            steps = monitor.iterations - before
            beta = problem.balanced(np.where(free, alpha, reached))
            anchor = reached if steps < STEPS else anchor
            values = operator.times(beta)
            gap = problem.relative_gap(beta, values, problem.best_intercept(beta, values))
            violation, objective = problem.violation(beta, values), problem.objective(beta, values)
            rounds.record((beta, values), violation, gap, objective, int(free.sum()), steps)
            # The steps' rounding lets the decision values drift from Kα + b.
            exact = operator.times(alpha)
            decision = exact + (np.median(decision - exact) if problem.intercept else 0)
    return rounds.best


def _minimise(
    operator: Operator, terms: Array, alpha: Array, decision: Array, intercept: bool, monitor: Monitor
) -> tuple[Array, Array]:
    """Take Newton steps in place towards α = β(Kα + b) with Σα = 0. Return β and its free variables' mask."""
    gain, ones, zeros = terms[:, 2], np.ones(len(alpha)), np.zeros(len(alpha))
    beta, piece = np.empty(len(alpha)), np.empty(len(alpha), np.int8)
    _respond(terms, decision, beta, piece)
    for _ in range(STEPS):
        excess = beta.sum()
        if intercept and excess != 0 and not (piece % 2).any():
            # No variable is free, so there is no curvature in b: move b until one becomes free.
            shift = np.sign(excess) * ones
            decision += _line_search(terms, decision, shift, zeros, zeros) * shift
            _respond(terms, decision, beta, piece)
        free = np.flatnonzero(piece % 2)
        residual = beta - alpha
        before = piece.copy()
        change, shift = operator.newton_step(free, gain[free], residual, beta.sum() if intercept else None)
        # Cap the length: a step multiplies α's error in K's null space by 1 − length, unseen by the search.
        length = min(_line_search(terms, decision, shift, alpha, change), 2.0)
        _respond(terms, decision + shift, beta, piece)
        settled = np.array_equal(piece, before)
        if settled:
            length = 1.0
        alpha += length * change
        decision += length * shift
        if not settled:
            _respond(terms, decision, beta, piece)
        monitor.iterations += 1
        slight = (residual * shift).sum() <= _INEXACT * ((beta - terms[:, 0]) ** 2 / gain).sum()
        if settled or length == 0 or (slight and length > 0.5) or monitor.limit():
            break
    return beta, piece % 2 == 1


@compiled
def _response(terms: Array, i: int, f: float) -> tuple[float, int]:
    """βᵢ at the decision value f, and its piece: 0, 2 and 4 are lower, kink and upper; 1 and 3 are free."""
    anchor, centre, gain, width = terms[i, 0], terms[i, 1], terms[i, 2], terms[i, 3]
    kink, lower, upper = terms[i, 4], terms[i, 5], terms[i, 6]
    beta, piece = anchor + gain * (centre - f - width), 3
    if width > 0 and beta <= kink:
        beta, piece = anchor + gain * (centre - f + width), 1
        if beta >= kink:
            beta, piece = kink, 2
    if beta <= lower:
        return lower, 0
    if beta >= upper:
        return upper, 4
    return beta, piece


@compiled
def _respond(terms: Array, decision: Array, beta: Array, piece: Array) -> None:
    for i in range(len(decision)):
        beta[i], piece[i] = _response(terms, i, decision[i])


@compiled
def _line_search(terms: Array, decision: Array, shift: Array, alpha: Array, change: Array) -> float:
    """The root of the primal's derivative along a step, which is increasing and piecewise linear."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(100):
        slope = curvature = size = 0.0
        for i in range(len(decision)):
            beta, piece = _response(terms, i, decision[i] + length * shift[i])
            term = (alpha[i] + length * change[i] - beta) * shift[i]
            slope += term
            size += abs(term)
            curvature += (change[i] + (piece % 2) * terms[i, 2] * shift[i]) * shift[i]
        if abs(slope) <= 1e-12 * size:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        guess = length - slope / curvature if curvature > 0 else -1.0
        if abs(guess - length) <= 1e-9 * length:
            return guess
        if not low < guess < high:
            guess = 4 * length if high == np.inf else (low + high) / 2
        length = guess
        if high < 1e-20:
            return 0.0
    return length
