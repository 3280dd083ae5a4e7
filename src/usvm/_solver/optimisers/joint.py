"""The joint multiclass model: Crammer and Singer's dual, with each Universum row listed once for every class.

A *copy* c is a row with a class y_c, a margin and a cost. With W[r] the sum of β over row r's copies:

    minimise    ½ Σₖ W[:, k]ᵀ K W[:, k] − Σ_c margin_c β[c, y_c]
    subject to  Σₖ β[c, k] = 0,   β[c, y_c] ≤ cost_c,   β[c, k] ≤ 0 for the other classes.

The decision values are F = K W, so the copies of a row share its kernel row.

`solve` runs block coordinate descent, and then Newton's method if that stalls.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from usvm._runtime.jit import vectorised
from usvm._runtime.threads import serial_blas
from usvm._runtime.types import Array
from usvm._solver.kernels.matrix import KernelMatrix, RowCache
from usvm._solver.optimisers.cholesky import Cholesky
from usvm._solver.optimisers.newton import STEPS, KernelOperator, Rounds
from usvm._solver.optimisers.solution import Monitor, Solution

_WORKING_SET = 1024
_NEWTON_STEPS = 40  # in a typical solve


@dataclass(frozen=True)
class JointProblem:
    starts: Array  # row r has the copies from starts[r] up to starts[r + 1]
    labels: Array  # of each copy
    upper: Array  # copies × classes
    linear: Array  # copies × classes

    @classmethod
    def of(
        cls, codes: Array, costs: Array, classes: int, m: int, cost: float, epsilon: float
    ) -> "JointProblem":
        """Build the problem for labelled rows with the classes `codes`, followed by `m` Universum rows."""
        n = len(codes)
        labels = np.concatenate([codes, np.tile(np.arange(classes), m)])
        own = labels[:, None] == np.arange(classes)
        costs = np.concatenate([costs, np.full(m * classes, cost)])
        margins = np.concatenate([np.ones(n), np.full(m * classes, -epsilon)])
        starts = np.concatenate([np.arange(n), n + classes * np.arange(m + 1)])
        return cls(starts, labels, own * costs[:, None], own * -margins[:, None])

    def weights(self, beta: Array) -> Array:
        """Return W, the sum of β over each row's copies."""
        return np.add.reduceat(beta, self.starts[:-1])

    def slopes(self, values: Array) -> Array:
        """The objective's derivatives, given F."""
        return np.asarray(np.repeat(values, np.diff(self.starts), axis=0) + self.linear)

    def violations(self, beta: Array, values: Array) -> Array:
        """Return each row's violation: the largest slope minus the least among variables that can rise."""
        slopes = self.slopes(values)
        gaps = slopes.max(axis=1) - np.where(beta < self.upper, slopes, np.inf).min(axis=1)
        return np.maximum(np.maximum.reduceat(gaps, self.starts[:-1]), 0)

    def objective(self, beta: Array, values: Array) -> float:
        return float(0.5 * (self.weights(beta) * values).sum() + (self.linear * beta).sum())

    def relative_gap(self, beta: Array, values: Array) -> float:
        slopes = self.slopes(values)
        losses = (self.upper * (slopes.max(axis=1, keepdims=True) - slopes)).sum()
        primal = float(0.5 * (self.weights(beta) * values).sum() + losses)
        return max(primal + self.objective(beta, values), 0.0) / max(abs(primal), 1e-300)

    def feasible(self, beta: Array) -> Array:
        """A feasible point near `beta`."""
        copies = np.arange(len(beta))
        others = np.minimum(beta, 0)
        others[copies, self.labels] = 0
        total, costs = -others.sum(axis=1), self.upper[copies, self.labels]
        full = total >= costs * (1 - 1e-14)
        others[full] *= (costs[full] / np.maximum(total[full], 1e-300))[:, None]
        others[copies, self.labels] = np.where(full, costs, total)
        return np.asarray(others)


@dataclass(frozen=True, kw_only=True)
class JointSolution(Solution):
    weights: Array  # W

    @property
    def coefficients(self) -> Array:
        return np.diff(self.weights, axis=1) if self.weights.shape[1] == 2 else self.weights


@serial_blas()
def solve(
    problem: JointProblem, matrix: KernelMatrix, tol: float, monitor: Monitor, start: Solution | Array | None
) -> JointSolution:
    beta = np.zeros(problem.upper.shape)
    previous = start.beta if isinstance(start, Solution) else start
    if previous is not None and previous.shape == beta.shape:
        beta = problem.feasible(previous)
    cache = matrix.cache(double=True)
    operator = KernelOperator(cache, monitor)
    values = operator.times(problem.weights(beta))
    failure = "precision"
    if not _descend(problem, cache, operator, beta, values, 0.9 * tol, monitor, 1) and not monitor.limit():
        try:
            beta, values = _refine(problem, operator, beta, 0.45 * tol, monitor)
        except np.linalg.LinAlgError:
            failure = "indefinite"
            _descend(problem, cache, operator, beta, values, 0.9 * tol, monitor, 100)
    weights = problem.weights(beta)
    rounding = max(cache.gram.rounding(*columns) for columns in zip(weights.T, values.T, strict=True))
    violation = float(problem.violations(beta, values).max()) + 2 * rounding
    stopped = None if violation <= tol else monitor.limit() or failure
    gap = problem.relative_gap(beta, values)
    return JointSolution(beta, values, 0.0, monitor.iterations, violation, gap, stopped, weights=weights)


def _descend(
    problem: JointProblem,
    cache: RowCache,
    operator: KernelOperator,
    beta: Array,
    values: Array,
    tol: float,
    monitor: Monitor,
    patience: float,
) -> bool:
    """Descend on working sets, in place, for up to `patience` times Newton's cost. True if `tol` is met."""
    size, classes = values.shape
    spent = 0.0
    while True:
        violations = problem.violations(beta, values)
        if violations.max() <= tol:
            return True
        free = max(int(np.count_nonzero(beta < problem.upper)) - len(beta), 0)
        newton = _NEWTON_STEPS * (2e-11 * free**3 + 2e-8 * free**2 + 2e-3 + 1e-9 * size**2 * classes)
        if monitor.limit() or spent > patience * newton:
            return False
        whole = cache.is_whole or size <= _WORKING_SET
        rows = np.arange(size)
        if not whole:
            rows = np.sort(np.argpartition(-violations, _WORKING_SET)[:_WORKING_SET])
        aim = 0.98 * tol if whole else max(0.7 * tol, 0.2 * violations.max())
        before = problem.weights(beta)
        steps = _sweeps(
            cache.square(rows),
            np.ascontiguousarray(values[rows].T),
            problem.starts[rows],
            problem.starts[rows + 1],
            beta,
            problem.upper,
            problem.linear,
            np.zeros(classes),
            aim,
            monitor.allow(min(20_000, 10**8 // (len(rows) * classes))),
        )
        values += operator.times(problem.weights(beta) - before)
        monitor.record("block coordinate descent", steps, violations.max())
        spent += 3e-10 * steps * classes * (len(rows) + 200) + 1e-3


@vectorised
def _worst_pair(F: Array, i: int, beta: Array, upper: Array, linear: Array, c: int) -> tuple[int, int, float]:
    """For copy c of row i: the class to raise, the class to lower, and the difference of their slopes."""
    rise, fall, low, high = 0, 0, 1e300, -1e300
    for k in range(beta.shape[1]):
        slope = F[k, i] + linear[c, k]
        if slope < low and beta[c, k] < upper[c, k]:
            rise, low = k, slope
        if slope > high:
            fall, high = k, slope
    return rise, fall, high - low


@vectorised
def _sweeps(
    K: Array,
    F: Array,
    first: Array,
    last: Array,
    beta: Array,
    upper: Array,
    linear: Array,
    change: Array,
    tol: float,
    limit: int,
) -> int:
    """Sweep over the rows. Nearly solve each row's block, then update F once for all the row's copies."""
    classes, size = F.shape
    steps, threshold, stride = 0, 1e300, 1
    while True:
        worst = 0.0
        # A new stride, and so a new order, in each sweep: a fixed order can be very slow.
        stride = (stride * 1103515245 + 12345) % 2147483648
        while np.gcd(stride, size) != 1:
            stride += 1
        for visit in range(size):
            i = visit * stride % size
            curvature, enough, moved = max(K[i, i], 1e-100), threshold, False
            for _ in range(classes):
                busy = False
                for c in range(first[i], last[i]):
                    rise, fall, gap = _worst_pair(F, i, beta, upper, linear, c)
                    worst = max(worst, gap)
                    if gap > enough:
                        room = upper[c, rise] - beta[c, rise]
                        step = min(0.65 * gap / curvature, room)
                        beta[c, rise] = upper[c, rise] if step == room else beta[c, rise] + step
                        beta[c, fall] -= step
                        change[rise], change[fall] = change[rise] + step, change[fall] - step
                        F[rise, i], F[fall, i] = F[rise, i] + step * K[i, i], F[fall, i] - step * K[i, i]
                        busy = moved = True
                if not busy:
                    break
            if moved:
                for k in range(classes):
                    if change[k] != 0:
                        values, row, step = F[k], K[i], change[k]
                        values[i] -= step * row[i]
                        for j in range(size):
                            values[j] += step * row[j]
                        change[k] = 0
                steps += 1
                if steps >= limit:
                    return steps
        if worst <= tol:
            return steps
        threshold = 0.4 * worst


def _refine(
    problem: JointProblem, operator: KernelOperator, beta: Array, tol: float, monitor: Monitor
) -> tuple[Array, Array]:
    """As `newton.refine`, with a projection in place of clipping. Returns the best β and its F."""
    weights = problem.weights(beta)
    anchor = beta
    rounds = Rounds(operator.diagonal, (beta, operator.times(weights)), tol, monitor)
    for sigma in rounds:
        gain = np.repeat(sigma, np.diff(problem.starts))[:, None]
        with rounds.until_singular():
            before = monitor.iterations
            beta, free = _minimise(problem, operator, weights, anchor, gain, monitor)
            steps = monitor.iterations - before
            beta = problem.feasible(beta)
            anchor = beta if steps < STEPS else anchor
            values = operator.times(problem.weights(beta))
            violation = float(problem.violations(beta, values).max())
            gap, objective = problem.relative_gap(beta, values), problem.objective(beta, values)
            rounds.record((beta, values), violation, gap, objective, free, steps)
    return rounds.best


def _respond(problem: JointProblem, anchor: Array, gain: Array, values: Array) -> tuple[Array, Array]:
    """Return the proximal point's β at decision values F, and a mask of the entries below their bounds."""
    # upper − β lies on a simplex: project by sorting.
    wanted = problem.upper - anchor + gain * problem.slopes(values)
    wanted -= wanted.max(axis=1, keepdims=True)
    sums = np.cumsum(-np.sort(-wanted, axis=1), axis=1) - problem.upper.sum(axis=1, keepdims=True)
    room = np.maximum(wanted - (sums / np.arange(1, sums.shape[1] + 1)).max(axis=1, keepdims=True), 0)
    return problem.upper - room, room > 0


def _minimise(
    problem: JointProblem,
    operator: KernelOperator,
    weights: Array,
    anchor: Array,
    gain: Array,
    monitor: Monitor,
) -> tuple[Array, int]:
    """Newton steps on `weights`, in place. Returns β and the size of the last system."""
    values = operator.times(weights)
    beta, free = _respond(problem, anchor, gain, values)
    for _ in range(STEPS):
        # −∂W/∂F is, for each row, Σ gain·(I − 11ᵀ/count) over its copies' free classes. Factor it as R Rᵀ.
        mask = free.astype(float)
        counts = np.maximum(mask.sum(axis=1), 1)[:, None, None]
        projectors = mask[:, :, None] * (np.eye(mask.shape[1]) - mask[:, None, :] / counts)
        strengths, directions = np.linalg.eigh(problem.weights(projectors))
        rows, which = np.nonzero(strengths > 1e-9)
        R = directions[rows, :, which] * np.sqrt(strengths[rows, which, None] * gain[problem.starts[rows]])
        change = problem.weights(beta) - weights
        if len(rows):
            distinct, places = np.unique(rows, return_inverse=True)
            system = operator.square(distinct)[np.ix_(places, places)] * (R @ R.T)
            right = (R * operator.times(change)[rows]).sum(axis=1)
            np.subtract.at(change, rows, R * Cholesky(system, 1.0).solve(right[:, None]))
        shift = operator.times(change)
        monitor.iterations += 1
        stepped, now_free = _respond(problem, anchor, gain, values + shift)
        length = 1.0
        settled = np.array_equal(now_free, free)
        arguments = problem, anchor, gain, weights, values, change, shift
        if not settled and _slope(1.0, *arguments) > 0:
            settled = _slope(0.0, *arguments) >= 0  # rounding leaves no descent direction
            length = 0.0 if settled else brentq(_slope, 0, 1, arguments, xtol=1e-300, rtol=1e-4, disp=False)
            stepped, now_free = _respond(problem, anchor, gain, values + length * shift)
        weights += length * change
        values += length * shift
        beta, free = stepped, now_free
        if settled or monitor.limit():
            break
    # β(F) multiplies F's rounding error by the gain, unlike `weights`. Move free entries to match `weights`.
    excess = (weights - problem.weights(beta))[rows]
    pull = np.zeros_like(weights)
    unit = directions[rows, :, which]
    np.add.at(pull, rows, unit * ((unit * excess).sum(axis=1) / strengths[rows, which])[:, None])
    correction = np.einsum("ckl,cl->ck", projectors, np.repeat(pull, np.diff(problem.starts), axis=0))
    return beta + correction if settled else beta, len(rows)


def _slope(
    length: float,
    problem: JointProblem,
    anchor: Array,
    gain: Array,
    weights: Array,
    values: Array,
    change: Array,
    shift: Array,
) -> float:
    """The primal's derivative along a step."""
    beta, _ = _respond(problem, anchor, gain, values + length * shift)
    return float(((weights + length * change - problem.weights(beta)) * shift).sum())
