"""What a solve returns."""

from dataclasses import dataclass

from usvm._types import Array


@dataclass(frozen=True)
class Solution:
    beta: Array  # the dual variables
    values: Array  # Kβ
    intercept: float
    iterations: int
    violation: float  # of the optimality conditions, with an allowance for rounding
    gap: float  # the relative duality gap
    # None at the optimum; else "max_iter", "max_time", "precision", "indefinite", or "ramps:" and a limit
    failure: str | None
    double: bool = True  # whether it took float64 kernel values
    objectives: tuple[float, ...] = ()  # with ramps: the objective after each solve

    @property
    def coefficients(self) -> Array:
        """Of each row's kernel values, with a column for each decision value."""
        return self.beta[:, None]
