"""The machines that a labelled set needs, grouped by the rows that they train on."""

import sys
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from usvm._errors import InputError
from usvm._estimators.inputs import Labelled, extra_rows
from usvm._kernels.features import variance
from usvm._kernels.kernel import Kernel
from usvm._solver.monitor import Monitor
from usvm._solver.result import Solution
from usvm._types import Array, Rows

_REPORT_EVERY = 0.5  # seconds
_CAUSES = {
    "max_iter": "max_iter was reached: raise it",
    "max_time": "max_time was reached: raise it",
    "indefinite": "The kernel is not positive semi-definite: try other kernel parameters",
    "precision": "The problem is too ill-conditioned for float64: scale the features, lower C or raise tol",
}


@dataclass(frozen=True)
class Group:
    """Machines that share their rows, and so their kernel matrix."""

    generated: list[Rows]  # Universum rows made for these machines
    positives: list[int | None]  # the class that each machine tells from the rest; None for the joint model


def groups_for(labelled: Labelled, generators: Sequence[Any], seed: int, joint: bool) -> list[Group]:
    """One group, unless each one-versus-rest machine generates a Universum from its own two sides."""
    count = len(labelled.classes)
    positives: list[int | None] = [None] if joint else [1] if count == 2 else list(range(count))
    if not generators:
        return [Group([], positives)]
    groups = []
    for positive in positives:
        sides = (
            labelled.classes[labelled.codes] if len(positives) == 1 else signs(labelled, positive).astype(int)
        )
        generated = [
            extra_rows(
                generator.generate(labelled.X, sides, random_state=(seed + place) % 2**32),
                labelled.X.shape[1],
                name=f"The Universum from {type(generator).__name__}",
            )
            for place, generator in enumerate(generators)
            if len(np.unique(sides)) > 1  # a fold may lack a rare class
        ]
        groups.append(Group(generated, [positive]))
    return groups


def in_use(kind: Any, labelled: Labelled, given: int, others: int, used: int) -> Callable[[Rows], Rows]:
    """What cuts a precomputed kernel to the columns of the rows in use, and leaves features as they are.

    Its columns are `given` labelled rows and then `others`, of which the first `used` take part.
    """
    width = labelled.X.shape[1]
    if kind == "precomputed" and width != given + others:
        raise InputError(
            f"A precomputed kernel must be square, with a column for each of the {given} rows of X and then "
            f"for each of the {others} other rows; got {width} columns."
        )
    columns = np.concatenate([labelled.rows, given + np.arange(used)])
    return lambda rows: rows[:, columns] if kind == "precomputed" and len(columns) < width else rows


def signs(labelled: Labelled, positive: int | None) -> Array:
    return np.where(labelled.codes == positive, 1.0, -1.0)


def resolve_kernel(kind: Any, gamma: str | float, degree: int, coef0: float, labelled: Labelled) -> Kernel:
    """The kernel with a number for gamma, which comes from the labelled rows alone."""
    if gamma == "auto":
        gamma = 1 / labelled.X.shape[1]
    elif gamma == "scale":
        spread = variance(labelled.X, labelled.weights) if kind in ("rbf", "poly", "sigmoid") else 0
        gamma = 1 / (labelled.X.shape[1] * spread) if spread > 1e-300 else 1.0
    return Kernel(kind, float(gamma), int(degree), float(coef0))


def monitors(max_iter: int, max_time: float | None, verbose: bool) -> Callable[[], Monitor]:
    """Starts the clock of a fit, and returns what makes a monitor for each of its machines."""
    start = time.time()
    due = start

    def report(algorithm: str, iterations: int, violation: float) -> None:
        nonlocal due
        if (now := time.time()) >= due:
            due = now + _REPORT_EVERY
            state = f"{algorithm}: {iterations:,} iterations, violation {violation:.2g}"
            print(f"[usvm] {now - start:6.1f} s  {state}", file=sys.stderr)

    deadline = None if max_time is None else start + max_time
    return lambda: Monitor(max_iter, deadline, report if verbose else None)


def shortfall(solution: Solution, tol: float) -> str | None:
    """What to tell the user about a solve that did not reach the optimum."""
    if solution.failure is None:
        return None
    return (
        f"The solver stopped with a relative duality gap of {solution.gap:.2g} and a violation of "
        f"{solution.violation:.2g} (tol={tol:g}). {_CAUSES[solution.failure]}."
    )


def warn_of(shortfalls: Sequence[str | None]) -> None:
    if failed := [text for text in shortfalls if text]:
        share = f"{len(failed)} of {len(shortfalls)} fits did not converge. " if len(shortfalls) > 1 else ""
        warn(share + failed[0], ConvergenceWarning)


def warn_of_intercept(multi_class: str, fit_intercept: bool) -> None:
    if multi_class == "joint" and fit_intercept:
        warn("multi_class='joint' has no intercept: pass fit_intercept=False to accept that.", UserWarning)


def warn(message: str, category: type[Warning]) -> None:
    """Point at the caller's line, however deep in the package the fit is."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    own = takewhile(lambda name: name.startswith("usvm."), modules)
    warnings.warn(message, category, stacklevel=len(list(own)) + 1)
