"""What all the algorithms share: each is watched by a `Monitor`, and returns a `Solution`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from usvm._runtime.threads import stop_if_cancelled
from usvm._runtime.types import Array


class Monitor:
    """Counts iterations against `max_iter` (−1 for no limit) and the clock against `deadline`.

    The deadline is a `time.time()`, so that other processes can share it. `report` receives the algorithm's
    name, the iterations so far and the violation of the optimality conditions.
    """

    def __init__(
        self,
        max_iter: int = -1,
        deadline: float | None = None,
        report: Callable[[str, int, float], None] | None = None,
    ) -> None:
        self.iterations = 0
        self._max_iter, self._deadline, self._report = max_iter, deadline, report

    def allow(self, iterations: int) -> int:
        """Return how many of these iterations `max_iter` still allows."""
        return iterations if self._max_iter < 0 else min(iterations, self._max_iter - self.iterations)

    def record(self, algorithm: str, iterations: int, violation: float) -> None:
        self.iterations += iterations
        if self._report is not None:
            self._report(algorithm, self.iterations, violation)

    def limit(self) -> str | None:
        """Return the name of the limit reached, or None. The deadline counts only after some iterations."""
        stop_if_cancelled()
        if self.allow(1) < 1:
            return "max_iter"
        late = self._deadline is not None and self.iterations > 0 and time.time() > self._deadline
        return "max_time" if late else None


@dataclass(frozen=True)
class Solution:
    """The solution for one function, or for all the functions of a joint model."""

    beta: Array  # the dual variables
    values: Array  # Kβ
    intercept: float
    iterations: int
    violation: float  # of the optimality conditions, with an allowance for rounding
    gap: float  # the relative duality gap
    # None at the optimum; else "max_iter", "max_time", "precision", "indefinite", or "ramps:" and a limit
    failure: str | None
    double: bool = True  # whether the solve used float64 kernel values
    objectives: tuple[float, ...] = ()  # with ramps: the objective after each solve

    @property
    def coefficients(self) -> Array:
        """The coefficient of each training row, with one column per decision value."""
        return self.beta[:, None]


def coefficients_of(solutions: Sequence[Solution]) -> tuple[Array, Array]:
    """Return the coefficients (rows × functions) and each function's intercept."""
    intercepts = [np.full(solution.coefficients.shape[1], solution.intercept) for solution in solutions]
    return np.hstack([solution.coefficients for solution in solutions]), np.concatenate(intercepts)
