"""Which method solves each setting, and the kernel matrices and warm starts that the settings share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from usvm._runtime.errors import InputError
from usvm._runtime.memo import Memo
from usvm._runtime.threads import in_threads
from usvm._runtime.types import Array
from usvm._solver.engine.landmarks import solve_on_landmarks
from usvm._solver.engine.least_squares import System
from usvm._solver.engine.logistic import logistic_megabytes, solve_logistic
from usvm._solver.engine.reporting import Clock
from usvm._solver.engine.settings import Limits, Setting, TrainingSet
from usvm._solver.kernels.gram import gram_of
from usvm._solver.kernels.kernel import Kernel
from usvm._solver.kernels.points import Points
from usvm._solver.optimisers.solution import Solution, coefficients_of

_T = TypeVar("_T")
_THREADED = 200, 4096  # range of rows: fewer do not repay a thread, and more would hold too many matrices
_WEIGHTS_ABOVE = 4096  # above this many rows, a linear model is better solved for its weights


class Solved(NamedTuple):
    """The result of solving a subproblem at one setting."""

    solutions: list[Solution]
    held_out: Array | None  # held-out rows × functions
    rows: Array | slice = slice(None)  # the subproblem's rows that the solutions have coefficients for


def grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


class Subproblem:
    """The functions of a fit that train on the same rows: all of them, unless each has its own Universum.

    `numbers` holds the index of each of the `points` among all rows of the training set.
    """

    def __init__(
        self, training: TrainingSet, functions: Sequence[int], points: Points, numbers: Array, limits: Limits
    ) -> None:
        self.points = points
        self.numbers = numbers
        self._training = training
        self._functions = functions
        self._limits = limits
        self._last_matrix: tuple[Kernel, Array] | None = None
        self._last_system: dict[Setting, System] = {}

    def solve(
        self, path: Sequence[Setting], predict: bool, clock: Clock | None = None, starts: Sequence[Array] = ()
    ) -> list[Solved]:
        """Return each setting's solutions and, if `predict` is true, its outputs on the held-out rows.

        Without a `clock`, each solve is timed separately. `starts` holds a warm-start β for each function.
        """
        routes: dict[str, list[Setting]] = {"landmarks": [], "matrix": [], "iteration": []}
        for setting in path:
            routes[self._route(setting)].append(setting)
        solved = {setting: self._on_landmarks(setting) for setting in routes["landmarks"]}
        on_matrix = partial(self._on_matrix, predict=predict, clock=clock)
        solved |= zip(routes["matrix"], self.with_matrices(on_matrix, routes["matrix"]), strict=True)
        if routes["iteration"]:
            solved |= self._iterate(routes["iteration"], predict, clock, starts)
        return [solved[setting] for setting in path]

    def is_direct(self, setting: Setting) -> bool:
        """Whether all functions are one linear system, whose matrix and factor fit into the cache."""
        size = self.points.size
        has_universum = setting.C_universum > 0 and size > len(self._training.costs)
        return (
            setting.loss == "squared"
            and (setting.universum_loss == "squared" or not has_universum)
            and len(self._functions) == self._training.targets.shape[1]
            and not (self.points.keeps_weights and size > _WEIGHTS_ABOVE)
            and 16 * size**2 <= self._limits.cache_size * 2**20
        )

    def system(self, setting: Setting) -> System:
        """Return the linear system of a setting with squared losses, and cache it for a later fit."""
        (system,) = self.with_matrices(lambda K, _: System(self._training, K, setting), [setting])
        self._last_matrix, self._last_system = (setting.kernel, system.K), {setting: system}
        return system

    def with_matrices(self, function: Callable[[Array, Setting], _T], path: Sequence[Setting]) -> list[_T]:
        """Call `function(K, setting)` for each setting. A search caches the last K for the next call."""
        matrices = Memo()
        uses = Counter(setting.kernel for setting in path)

        def matrix(kernel: Kernel) -> Array:
            last = self._last_matrix
            return last[1] if last is not None and last[0] == kernel else gram_of(self.points, kernel).whole()

        def run(setting: Setting) -> _T:
            kernel = setting.kernel
            K = matrices.get(kernel, lambda: matrix(kernel)) if uses[kernel] > 1 else matrix(kernel)
            if self.points.is_searched:
                self._last_matrix = kernel, K
            uses[kernel] -= 1
            if not uses[kernel]:
                matrices.forget(kernel)
            return function(K, setting)

        threaded = _THREADED[0] < self.points.size <= _THREADED[1]
        return in_threads(run, path, self._limits.threads if threaded else 1)

    def _route(self, setting: Setting) -> str:
        """How a setting is solved: on landmarks, on the whole kernel matrix, or by iteration on the dual."""
        size = self.points.size
        n_labelled = len(self._training.costs)
        n_used = size if setting.C_universum else n_labelled
        needs_squared_universum = setting.landmarks or setting.loss == "logistic"
        if needs_squared_universum and n_used > n_labelled and setting.universum_loss != "squared":
            raise InputError(
                "With n_landmarks or the logistic loss, a Universum needs universum_loss 'squared'.",
                "universum_loss",
            )
        if setting.landmarks is not None and setting.landmarks < n_used:
            return "landmarks"
        if setting.loss != "logistic":
            return "matrix" if self.is_direct(setting) else "iteration"
        if (needed := logistic_megabytes(size)) > self._limits.cache_size:
            raise InputError(
                f"The logistic loss holds the whole kernel matrix, for which {size:,} rows need a "
                f"cache_size of {needed:,.0f}: raise it, or use another loss.",
                "cache_size",
            )
        return "matrix"

    def _on_landmarks(self, setting: Setting) -> Solved:
        gram = gram_of(self.points, setting.kernel)
        rows, solutions = solve_on_landmarks(self._training, gram, setting, self._limits.tol)
        return Solved(solutions, None, rows)

    def _on_matrix(self, K: Array, setting: Setting, predict: bool, clock: Clock | None) -> Solved:
        if setting.loss == "logistic":
            monitor = (clock or Clock(self._limits)).monitor()
            solutions = solve_logistic(self._training, K, setting, self._limits.tol, monitor)
        else:
            system = self._last_system.get(setting) or System(self._training, K, setting)
            solutions = system.solve(self._limits.tol)
        if not predict:
            return Solved(solutions, None)
        coefficients, intercepts = coefficients_of(solutions)
        if not setting.kernel.is_given:
            self.points.share_held_out(np.float64)
        return Solved(solutions, gram_of(self.points, setting.kernel).held_out(coefficients) + intercepts)

    def _iterate(
        self, path: Sequence[Setting], predict: bool, clock: Clock | None, starts: Sequence[Array]
    ) -> dict[Setting, Solved]:
        # Imported late: prediction and least squares must not load Numba.
        from usvm._solver.engine.iterative import solve_leg
        from usvm._solver.kernels.matrix import KernelMatrix

        limits = self._limits
        functions = self._functions[:1] if self._training.joint else self._functions
        start_of = dict(zip(functions, starts, strict=False))

        def solve_kernel(settings: list[Setting]) -> dict[Setting, Solved]:
            matrix = KernelMatrix.of(self.points, settings[0].kernel, limits.tol, limits.cache_size)

            def follow(task: tuple[int, list[Setting]]) -> list[Solution]:
                function, leg = task
                return solve_leg(self._training, function, leg, matrix, limits, clock, start_of.get(function))

            tasks = [(function, leg) for leg in _legs(settings) for function in functions]
            results = in_threads(follow, tasks, matrix.threads(limits.threads))
            solutions: dict[Setting, list[Solution]] = {setting: [] for setting in settings}
            for (_, leg), along_leg in zip(tasks, results, strict=True):
                for setting, solution in zip(leg, along_leg, strict=True):
                    solutions[setting].append(solution)
            outputs: Sequence[Array | None] = [None] * len(settings)
            if predict:
                every = list(chain.from_iterable(solutions.values()))
                coefficients, intercepts = coefficients_of(every)
                values = matrix.held_out(coefficients, double=any(solution.double for solution in every))
                outputs = np.hsplit(values + intercepts, len(settings))
            return dict(zip(settings, map(Solved, solutions.values(), outputs), strict=True))

        by_kernel = grouped(dict.fromkeys(path), lambda setting: setting.kernel)
        shares_products = (
            predict
            and len(by_kernel) > 1
            and not path[0].kernel.is_given
            and KernelMatrix.share_products(self.points, limits.tol, limits.cache_size)
        )
        parts = in_threads(solve_kernel, by_kernel, None if shares_products else 1)
        return {setting: solved for part in parts for setting, solved in part.items()}


def _legs(settings: list[Setting]) -> list[list[Setting]]:
    """Split the settings into *legs*, along which the dual's box only widens, so each can warm-start."""
    ascending = sorted(settings, key=lambda setting: (setting.C, setting.C_universum))
    if any(setting.C_universum for setting in settings):
        return grouped(ascending, lambda setting: (setting.loss, setting.C, setting.epsilon))
    return grouped(ascending, lambda setting: setting.loss)
