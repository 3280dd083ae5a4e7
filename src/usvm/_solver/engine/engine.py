"""The only entry point to the solver, for single fits, searches, comparisons and `universvm` alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from usvm._runtime.errors import InputError
from usvm._runtime.memo import Memo
from usvm._runtime.threads import serial_blas
from usvm._runtime.types import Array, Rows, is_sparse
from usvm._solver.engine.least_squares import System
from usvm._solver.engine.reporting import Clock, failure_of
from usvm._solver.engine.settings import Limits, Setting, TrainingSet
from usvm._solver.engine.stacking import stacking
from usvm._solver.engine.subproblem import Solved, Subproblem
from usvm._solver.kernels.expansion import Expansion
from usvm._solver.kernels.features import stack, take
from usvm._solver.kernels.gram import WHOLE_LIMIT
from usvm._solver.kernels.kernel import Kernel
from usvm._solver.kernels.points import FoldPoints, Points
from usvm._solver.optimisers.solution import Solution, coefficients_of

_LARGEST_COST = 1e100  # leaves room for the squares and sums that the solver forms
_MANY_FUNCTIONS = 10
_LEVEL_ROWS = 1000  # rows used to estimate the mean output of a fit on landmarks


@dataclass(frozen=True, eq=False)
class Fit:
    """The functions that were fitted at one setting, and how the solver fared."""

    expansion: Expansion
    support: Array  # the indices of the support rows among all rows of the training set
    solutions: list[Solution]  # one for each function, or one for joint functions
    failures: list[str | None]  # for each solution, why it missed the optimum, or None


@dataclass(frozen=True, eq=False)
class Outputs:
    """The outputs of one setting on rows that it was not trained on."""

    values: Array  # rows × functions, or one for each row if there is one function
    levels: Array  # same shape: the mean output of each value's model on its own labelled training rows
    failures: list[str | None]
    scores: list[float] | None = None  # for each fit, from a scorer that needs its model

    @classmethod
    def of(cls, values: Array, levels: Array, failures: list[str | None]) -> "Outputs":
        columns = 0 if values.shape[1] == 1 else slice(None)
        return cls(values[:, columns], np.broadcast_to(levels, values.shape)[:, columns], failures)

    @classmethod
    def join(cls, parts: Sequence["Outputs"]) -> "Outputs":
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.levels for part in parts]),
            [failure for part in parts for failure in part.failures],
            [score for part in parts for score in part.scores or ()] or None,
        )


class Within(NamedTuple):
    """The indices of a fold's rows in the engine that holds the rows of all folds."""

    engine: "Engine"
    places: Array  # of the fold's leading training rows; any others are not in `engine`
    held_out_places: Array


class Engine:
    """Fits any settings with one kind of kernel to one set of rows, and caches the work that they share."""

    def __init__(
        self,
        training: TrainingSet,
        limits: Limits,
        held_out: Rows | None = None,
        *,
        is_searched: bool = False,
        within: Within | None = None,
    ) -> None:
        """`is_searched` means that several kernels will be fitted, so the dot products are cached."""
        self._training = training
        self._limits = limits
        self._held_out = held_out
        self._is_searched = is_searched
        self._within = within
        self._memo = Memo()

    @serial_blas()
    def fit(self, setting: Setting, starts: Sequence[Array] = ()) -> Fit:
        """Fit one setting. For a warm start, `starts` holds the β of each solution of an earlier fit."""
        training = self._training
        clock = Clock(self._limits)
        size = sum(part.shape[0] for part in training.parts)
        solutions: list[Solution] = []
        coefficients, intercepts, weights = [], [], []
        for subproblem in self._subproblems([setting]):
            (solved,) = subproblem.solve([setting], False, clock, starts[len(solutions) :])
            solutions += solved.solutions
            beta, intercept = coefficients_of(solved.solutions)
            of_all_rows = np.zeros((beta.shape[1], size))
            of_all_rows[:, subproblem.numbers[solved.rows]] = beta.T
            if setting.kernel.kind == "linear":
                own_weights, offsets = subproblem.points.weights(of_all_rows[:, subproblem.numbers].T)
                weights.append(own_weights)
                intercept += offsets
            coefficients.append(of_all_rows)
            intercepts.append(intercept)
        matrix = np.vstack(coefficients)
        support = np.flatnonzero(matrix.any(axis=0))
        rows: Rows = np.empty((0, 0))
        if training.columns is None:
            rows = take(training.parts, support)
            rows = sp.csr_matrix(rows) if is_sparse(training.X) else rows
        expansion = Expansion(
            setting.kernel,
            rows,
            matrix[:, support],
            np.concatenate(intercepts),
            weights=stack(weights) if weights else None,
            columns=None if training.columns is None else training.columns[support],
        )
        if setting.stacked:
            outputs = expansion.decision(training.X)
            expansion = expansion.mapped(*stacking(outputs, training))
        return Fit(expansion, support, solutions, self._failures(solutions))

    @serial_blas()
    def predict(self, path: Sequence[Setting]) -> list[Outputs]:
        """Each setting's outputs on the held-out rows, warm-started along the path."""
        if any(setting.landmarks for setting in path):
            return [self._from_fit(self.fit(setting)) for setting in path]
        solved = [subproblem.solve(path, True) for subproblem in self._subproblems(path)]
        return [self._from_solved(setting, parts) for setting, *parts in zip(path, *solved, strict=True)]

    @serial_blas()
    def leave_out(self, path: Sequence[Setting], folds: Array) -> list[Outputs]:
        """Return each setting's exact cross-validated outputs on X. The settings must pass `is_direct`."""

        subproblem = next(self._subproblems(path))
        is_spare = len(path) == 1 and not subproblem.points.is_searched  # the kernel matrix is not used again

        def leave_out(K: Array, setting: Setting) -> Outputs:
            system = System(self._training, K, setting, overwrite=is_spare)
            return Outputs.of(*system.leave_out_with_levels(folds), [None])

        return subproblem.with_matrices(leave_out, path)

    def is_direct(self, path: Sequence[Setting]) -> bool:
        """Whether every setting is one linear system."""
        subproblem = next(self._subproblems(path))
        return all(
            subproblem.is_direct(setting) and not (setting.stacked or setting.landmarks) for setting in path
        )

    @serial_blas()
    def system(self, setting: Setting) -> System:
        """Return the factored linear system of a setting whose losses are squared, for repeated use."""
        (subproblem,) = self._subproblems([setting])
        return subproblem.system(setting)

    def _from_solved(self, setting: Setting, parts: list[Solved]) -> Outputs:
        costs = self._training.costs
        values = np.hstack([part.held_out for part in parts if part.held_out is not None])
        solutions = [solution for part in parts for solution in part.solutions]
        fitted = np.column_stack(
            [solution.values[: len(costs)] + solution.intercept for solution in solutions]
        )
        levels = costs @ fitted / costs.sum()
        if setting.stacked:
            matrix, offsets = stacking(fitted, self._training)
            values, levels = values @ matrix + offsets, levels @ matrix + offsets
        if len(levels) > values.shape[1]:  # two joint functions make one output
            levels = np.diff(levels)
        return Outputs.of(values, levels, self._failures(solutions))

    def _from_fit(self, fit: Fit) -> Outputs:
        assert self._held_out is not None
        costs = self._training.costs
        decision = fit.expansion.decision
        some = slice(None, None, len(costs) // _LEVEL_ROWS + 1)
        levels = np.average(decision(self._training.X[some]), axis=0, weights=costs[some])
        return Outputs.of(decision(self._held_out), levels, fit.failures)

    def _failures(self, solutions: Sequence[Solution]) -> list[str | None]:
        return [failure_of(solution, self._limits.tol) for solution in solutions]

    def _subproblems(self, path: Sequence[Setting]) -> Iterator[Subproblem]:
        """Yield one cached subproblem, or one per function if each function has its own Universum."""
        training = self._training
        kernel = path[0].kernel
        heaviest = float(training.costs.max())
        if max(max(float(setting.C) * heaviest, setting.C_universum) for setting in path) > _LARGEST_COST:
            raise InputError(
                f"C times a row's weight, and C_universum, must be at most {_LARGEST_COST:g}: lower them."
            )
        if not training.own_universums:
            yield self._of_all_rows(kernel)
        shared = list(range(1 + len(training.universum)))
        last = len(training.parts)
        unlabelled = list(range(last - len(training.unlabelled), last))
        first = len(shared)
        for function, own in enumerate(training.own_universums):
            yield self._subproblem(
                [function], [*shared, *range(first, first + len(own)), *unlabelled], kernel
            )
            first += len(own)

    def _of_all_rows(self, kernel: Kernel) -> Subproblem:
        functions, places = range(self._training.targets.shape[1]), list(range(len(self._training.parts)))
        return self._memo.get("all", lambda: self._subproblem(functions, places, kernel))

    def _subproblem(self, functions: Sequence[int], places: list[int], kernel: Kernel) -> Subproblem:
        """Build the subproblem for these functions, on the `TrainingSet.parts` with the indices `places`."""
        training, held_out = self._training, self._held_out
        edges = np.cumsum([0, *(part.shape[0] for part in training.parts)])
        numbers = np.concatenate([np.arange(edges[place], edges[place + 1]) for place in places])
        parts = [training.parts[place] for place in places]
        if training.columns is not None and len(numbers) < training.X.shape[1]:
            parts = [part[:, training.columns[numbers]] for part in parts]
            held_out = None if held_out is None else held_out[:, training.columns[numbers]]
        # The joint solver always needs kernel rows. For wide data, a matrix pays if many functions share it.
        is_repaid = len(functions) >= _MANY_FUNCTIONS and len(numbers) <= min(WHOLE_LIMIT, parts[0].shape[1])
        points = Points(
            parts,
            kernel,
            training.intercept,
            held_out,
            needs_matrix=training.joint or is_repaid,
            is_searched=self._is_searched and (held_out is not None or len(numbers) <= WHOLE_LIMIT),
        )
        if self._within is not None:
            engine, own, held = self._within
            whole = engine._of_all_rows(kernel).points
            fold = FoldPoints(parts, kernel, training.intercept, held_out, whole, own, held)
            points = fold if whole.is_searched and fold.suits_layout() else points
        return Subproblem(training, functions, points, numbers, self._limits)
