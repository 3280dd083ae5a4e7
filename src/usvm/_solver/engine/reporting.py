"""Messages about a solve: its progress, and why it did not converge."""

import sys
import time
from collections.abc import Sequence

from usvm._runtime.errors import warn
from usvm._solver.engine.settings import Limits
from usvm._solver.optimisers.solution import Monitor, Solution

_REPORT_EVERY = 0.5  # seconds
_CAUSES = {
    "max_iter": "max_iter was reached: raise it",
    "max_time": "max_time was reached: raise it",
    "indefinite": "The kernel is not positive semi-definite: try other kernel parameters",
    "precision": "The problem is too ill-conditioned for float64: scale the features, lower C or raise tol",
}


class Clock:
    """Times a fit from its start, and makes a `Monitor` for each of the fit's solves."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._start = self._due = time.time()

    def monitor(self) -> Monitor:
        limits = self._limits
        deadline = None if limits.max_time is None else self._start + limits.max_time
        return Monitor(limits.max_iter, deadline, self._report if limits.verbose else None)

    def _report(self, algorithm: str, iterations: int, violation: float) -> None:
        now = time.time()
        if now >= self._due:
            self._due = now + _REPORT_EVERY
            state = f"{algorithm}: {iterations:,} iterations, violation {violation:.2g}"
            print(f"[usvm] {now - self._start:6.1f} s  {state}", file=sys.stderr)


def failure_of(solution: Solution, tol: float) -> str | None:
    """Return the message for a solve that did not reach the optimum, or None if it did."""
    if solution.failure is None:
        return None
    if solution.failure.startswith("ramps:"):
        return f"{solution.failure.removeprefix('ramps:')} was reached before the ramps settled."
    return (
        f"The solver stopped with a relative duality gap of {solution.gap:.2g} and a violation of "
        f"{solution.violation:.2g} (tol={tol:g}). {_CAUSES[solution.failure]}."
    )


def warn_of(failures: Sequence[str | None]) -> None:
    """Issue one warning if any solve failed. `failures` holds the result of `failure_of` for each solve."""
    failed = [text for text in failures if text]
    if failed:
        # Imported late: `universvm` does not otherwise need scikit-learn.
        from usvm._solver.engine.convergence import NotConverged

        share = f"{len(failed)} of {len(failures)} fits did not converge. " if len(failures) > 1 else ""
        warn(NotConverged(share + failed[0], "max_time"))
