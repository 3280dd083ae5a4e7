"""One task of a search: many candidates on one split, sharing dot products, kernels and warm starts."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from usvm._estimators import machines
from usvm._kernels.points import Points
from usvm._search.folds import Folds, Prepared
from usvm._search.pool import universum_parts
from usvm._search.sources import Source
from usvm._solver.result import Solution
from usvm._threads import in_threads
from usvm._types import Array


class Candidate(NamedTuple):
    C: float
    gamma: Any = None  # None where the kernel has no use for it
    degree: int | None = None
    ratio: float = 0.0
    epsilon: float = 0.0

    @property
    def kernel(self) -> tuple[Any, int | None]:
        return self.gamma, self.degree

    def params(self) -> dict[str, Any]:
        """As `UniversumSVC` takes them."""
        kernel = {
            name: value
            for name, value in zip(("gamma", "degree"), self.kernel, strict=True)
            if value is not None
        }
        return {"C": self.C, **kernel, "C_universum": self.C * self.ratio, "epsilon": self.epsilon}


def grouped(candidates: Iterable[Candidate], key: Callable[[Candidate], Hashable]) -> list[list[Candidate]]:
    groups = defaultdict(list)
    for candidate in candidates:
        groups[key(candidate)].append(candidate)
    return list(groups.values())


def held_out_decisions(
    folds: Folds, index: int, source: Source, guide: Candidate | None, candidates: Sequence[Candidate]
) -> tuple[dict[Candidate, Array], list[str | None]]:
    """Each candidate's decision values on the held-out rows, and what kept any fit from its optimum.

    `guide` is the plain SVM that picks the useful rows of a large Universum; None takes them all.
    """
    split, template = folds.prepared(index), folds.template
    labelled = split.labelled
    real = universum_parts(split, template, source, None if guide is None else guide.params())[0]
    supplied = sum(rows.shape[0] for rows in split.pools.values())
    cut = machines.in_use(template.kernel, labelled, len(split.y), supplied, supplied if real else 0)
    columns: dict[Candidate, list[Array]] = defaultdict(list)
    shortfalls: list[str | None] = []

    def place() -> list[tuple[machines.Group, Points]]:
        kernel, parts = _kernel(folds, split, candidates[0]), list(map(cut, [labelled.X, *real]))
        groups = machines.groups_for(labelled, source.generators, template.random_state, template._is_joint)
        return [
            (one, template._points([*parts, *one.generated], kernel, cut(split.held_out))) for one in groups
        ]

    # With a validation set the final fit is on these same rows, and can use their dot products again.
    for group, points in place() if folds.splits else split.once.get(source, place):
        for candidate, (values, solutions) in _fit_group(folds, split, points, group, candidates).items():
            columns[candidate].append(values)
            shortfalls += [machines.shortfall(solution, template.tol) for solution in solutions]
    shape = (-1,) if len(folds.classes) == 2 else (-1, len(folds.classes))
    return {candidate: np.hstack(parts).reshape(shape) for candidate, parts in columns.items()}, shortfalls


def _kernel(folds: Folds, split: Prepared, candidate: Candidate) -> Any:
    template = folds.template
    return machines.resolve_kernel(
        template.kernel, candidate.gamma or 0, candidate.degree or 0, template.coef0, split.labelled
    )


def _fit_group(
    folds: Folds, split: Prepared, points: Points, group: machines.Group, candidates: Sequence[Candidate]
) -> dict[Candidate, tuple[Array, list[Solution]]]:
    from usvm._kernels.matrix import KernelMatrix  # late: prediction must not load Numba

    template, kernels = folds.template, grouped(candidates, lambda candidate: candidate.kernel)
    shared = len(kernels) > 1 and KernelMatrix.share_products(points, template.tol, template.cache_size)

    def fit_kernel(members: list[Candidate]) -> dict[Candidate, tuple[Array, list[Solution]]]:
        kernel = _kernel(folds, split, members[0])
        matrix = KernelMatrix.of(points, kernel, template.tol, template.cache_size)

        def follow(task: tuple[int | None, list[Candidate]]) -> dict[tuple[int | None, Candidate], Solution]:
            """Along a path the box only widens, so each solution is a feasible start for the next."""
            (positive, path), solution, solutions = task, None, {}
            for candidate in sorted(path, key=lambda candidate: (candidate.C, candidate.ratio)):
                costs = candidate.C, candidate.C * candidate.ratio, candidate.epsilon
                monitor = machines.monitors(template.max_iter, template.max_time, False)()
                solution = template._solve(split.labelled, matrix, positive, costs, monitor, solution)
                solutions[positive, candidate] = solution
            return solutions

        plain = not any(member.ratio for member in members)
        paths = grouped(members, lambda member: None if plain else (member.C, member.epsilon))
        tasks = [(positive, path) for path in paths for positive in group.positives]
        solved = {k: v for part in in_threads(follow, tasks, matrix.threads()) for k, v in part.items()}
        solutions = [solved[positive, member] for member in members for positive in group.positives]
        coefficients = np.hstack([solution.coefficients for solution in solutions])
        values = matrix.held_out(coefficients, double=any(solution.double for solution in solutions))
        values = values + np.repeat(
            [solution.intercept for solution in solutions], values.shape[1] // len(solutions)
        )
        return {
            member: (part, [solved[positive, member] for positive in group.positives])
            for member, part in zip(members, np.hsplit(values, len(members)), strict=True)
        }

    return {k: v for part in in_threads(fit_kernel, kernels, None if shared else 1) for k, v in part.items()}
