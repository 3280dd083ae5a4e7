"""The one dual problem behind every two-class model, and its optimality conditions.

    minimise    ½ βᵀ(K + diag(ridge))β − targetᵀβ + Σ widthᵢ |βᵢ − kinkᵢ|
    subject to  lower ≤ β ≤ upper,  and Σβ = 0 if there is an intercept

The model is f(x) = Σ βᵢ k(xᵢ, x) + b. docs/mathematics.md derives it. Every box contains zero.
Throughout the solver, `values` is Kβ: the decision values of the training rows without the intercept.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from usvm._runtime.types import Array

BLOCKED = 1e30  # the slope of a move that the box forbids


@dataclass(frozen=True)
class Problem:
    """The terms of the dual, with an entry for each row."""

    target: Array
    width: Array
    kink: Array
    ridge: Array
    lower: Array
    upper: Array
    intercept: bool

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Array) -> "Problem":
        arrays = [field.name for field in fields(self) if field.name != "intercept"]
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})

    def gradient(self, beta: Array, values: Array) -> Array:
        """Return the gradient of the smooth part of the objective."""
        return np.asarray(values + self.ridge * beta - self.target)

    def slopes(self, beta: Array, values: Array) -> tuple[Array, Array]:
        """Return the objective's one-sided derivatives in each variable: just above βᵢ, and just below."""
        gradient = self.gradient(beta, values)
        above, below = gradient + self.width, gradient - self.width
        up = np.where(beta < self.upper, np.where(beta >= self.kink, above, below), BLOCKED)
        down = np.where(beta > self.lower, np.where(beta > self.kink, above, below), -BLOCKED)
        return up, down

    def extremes(self, up: Array, down: Array) -> tuple[float, float]:
        """Return (min up, max down). β is optimal if min up ≥ max down, and −b may lie anywhere between."""
        low, high = float(up.min()), float(down.max())
        return (low, high) if self.intercept else (min(low, 0.0), max(high, 0.0))

    def intercept_and_violation(self, beta: Array, values: Array) -> tuple[float, float]:
        """Return the intercept, from the midpoint of `extremes`, and the violation of optimality."""
        low, high = self.extremes(*self.slopes(beta, values))
        ends = [end for end in (low, high) if abs(end) < BLOCKED]
        intercept = -sum(ends) / len(ends) if self.intercept and ends else 0.0
        return intercept, max(high - low, 0.0)

    def violation(self, beta: Array, values: Array) -> float:
        return self.intercept_and_violation(beta, values)[1]

    def best_intercept(self, beta: Array, values: Array) -> float:
        return self.intercept_and_violation(beta, values)[0]

    def is_free(self, beta: Array) -> Array:
        """Return a mask of the variables that are neither on a bound nor on a kink."""
        inside = (beta > self.lower) & (beta < self.upper)
        return np.asarray(inside & ((beta != self.kink) | (self.width == 0)))

    def _separable(self, beta: Array) -> Array:
        return np.asarray(
            (0.5 * self.ridge * beta - self.target) * beta + self.width * np.abs(beta - self.kink)
        )

    def objective(self, beta: Array, values: Array) -> float:
        return float((0.5 * beta * values + self._separable(beta)).sum())

    def loss(self, decision: Array) -> Array:
        """Each row's term in the primal objective, which is the conjugate of its term in the dual."""
        pull = self.target - decision - self.ridge * self.kink
        excess = np.sign(pull) * np.maximum(np.abs(pull) - self.width, 0)
        # With no ridge and no bound a variable is the multiplier of an equality, which has no loss.
        excess[np.isinf(self.upper) & (self.ridge == 0)] = 0
        with np.errstate(over="ignore"):
            best = np.clip(self.kink + excess / np.maximum(self.ridge, 1e-300), self.lower, self.upper)
        return np.asarray(-self._separable(best) - decision * best)

    def relative_gap(self, beta: Array, values: Array, intercept: float) -> float:
        primal = float((0.5 * beta * values + self.loss(values + intercept)).sum())
        dual = -self.objective(beta, values)
        return max(primal - dual, 0.0) / max(abs(primal), abs(dual), 1e-300)

    def feasible(self, beta: Array) -> Array:
        """Return a feasible point near `beta`: clip to the box, then scale one sign down so that Σβ = 0."""
        beta = np.clip(beta, self.lower, self.upper)
        excess = beta.sum()
        if self.intercept and abs(excess) > 1e-13 * np.abs(beta).sum():
            heavy = beta * excess > 0
            beta[heavy] *= max(1 - excess / beta[heavy].sum(), 0.0)
        return beta

    def balanced(self, beta: Array) -> Array:
        """Make a nearly feasible `beta` feasible, by moving only free variables if they have enough room."""
        beta = np.clip(beta, self.lower, self.upper)
        # Snap a variable that is within rounding of a bound or kink. Left free, it would fix the intercept.
        near = np.minimum(1e-14 * np.abs(beta).max(), 1e-9 * (self.upper - self.lower))
        for point in (self.kink, self.lower, self.upper):
            beta = np.where(np.abs(beta - point) <= near, point, beta)
        excess = beta.sum()
        if not self.intercept or excess == 0:
            return beta
        end = self.lower if excess > 0 else self.upper
        end = np.where((self.width > 0) & ((beta - self.kink) * excess > 0), self.kink, end)
        room = np.where(self.is_free(beta), np.minimum(np.abs(beta - end), np.abs(beta).max()), 0)
        if room.sum() > abs(excess):
            return np.asarray(beta - excess / room.sum() * room)
        return self.feasible(beta)
