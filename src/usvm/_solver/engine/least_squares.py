"""Fits with every loss squared: (K + diag(ridge)) β + b = t, with Σβ = 0 if there is an intercept.

One factorisation serves all functions, and gives the outputs of left-out rows without a refit.
Nothing here is compiled, so it does not load Numba.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from usvm._runtime.errors import InputError
from usvm._runtime.threads import chunks, in_threads
from usvm._runtime.types import Array
from usvm._solver.engine.settings import Setting, TrainingSet
from usvm._solver.optimisers.cholesky import Cholesky
from usvm._solver.optimisers.solution import Solution

_SOLVED_COLUMNS = 256  # right-hand sides that one thread solves at a time
_GATHERED = 2**19  # entries of the inverse's root that are gathered at a time


def costs_and_targets(training: TrainingSet, size: int, setting: Setting) -> tuple[Array, Array]:
    """Return the costs and targets of `size` rows: X, then the Universum, which is omitted if C_U is 0."""
    m = size - len(training.costs) if setting.C_universum else 0
    costs = np.concatenate([setting.C * training.costs, np.full(m, setting.C_universum)])
    return costs, np.vstack([training.targets, np.zeros((m, training.targets.shape[1]))])


def singular(setting: Setting) -> InputError:
    return InputError(
        f"The least-squares system is singular at C={setting.C:g}: lower the costs, scale the "
        "features, or use the hinge loss if the kernel is not positive semi-definite."
    )


class System:
    """One setting's linear system, factored once. It gives the fit, and also the fits with rows left out."""

    def __init__(self, training: TrainingSet, K: Array, setting: Setting, overwrite: bool = False) -> None:
        """With `overwrite`, K may be destroyed: rows can still be left out, but `solve` cannot be used."""
        costs, self._targets = costs_and_targets(training, len(K), setting)
        self.K = K
        self._costs = training.costs
        self._C = setting.C
        self._ridge = 0.5 / np.maximum(costs, 1e-200)
        try:
            self._factored = LeastSquares(
                K[: len(costs), : len(costs)], self._ridge, training.intercept, overwrite
            )
        except np.linalg.LinAlgError as error:
            raise singular(setting) from error

    def solve(self, tol: float) -> list[Solution]:
        """A solution for each function, checked against the equations."""
        K, targets, ridge = self.K, self._targets, self._ridge
        used = len(ridge)
        beta = np.zeros((len(K), targets.shape[1]))
        beta[:used], intercepts = self._factored.solve(targets)
        values = K @ beta
        residuals = values[:used] + intercepts + ridge[:, None] * beta[:used] - targets
        rounding = np.finfo(float).eps * np.abs(K.diagonal()).max() * np.linalg.norm(beta, axis=0)
        violations = 2 * (np.abs(residuals).max(axis=0) + rounding)
        losses = ((values[:used] + intercepts - targets) ** 2 / ridge[:, None]).sum(axis=0)
        primal = (beta * values).sum(axis=0) + losses  # twice the objective, as is the gap below
        gaps = (residuals**2 / ridge[:, None]).sum(axis=0) / np.maximum(primal, 1e-300)
        return [
            Solution(
                beta[:, k],
                values[:, k],
                float(intercepts[k]),
                iterations=1,
                violation=float(violations[k]),
                gap=float(gaps[k]),
                failure=None if violations[k] <= tol else "precision",
            )
            for k in range(targets.shape[1])
        ]

    def leave_out(self, groups: Array) -> Array:
        """Return, for each row of X, the outputs of the model fitted without that row's group.

        `groups` numbers each row's group from 0, with −1 for a row that is never left out.
        """
        return self._factored.held_out(self._targets, groups[: len(self._ridge)])[: len(self._costs)]

    def refits(self, may_leave: Array) -> Callable[[Array, Array], Array]:
        """Return a function that refits with new targets for X, and without some of the `may_leave` rows.

        The function takes the targets and a mask of the rows to leave out. It returns the refitted model's
        outputs on the `may_leave` rows, and NaN on the others.
        """
        size, n = len(self._ridge), len(self._costs)
        rows = np.flatnonzero(may_leave[:size])
        columns = chunks(len(rows), 1, _SOLVED_COLUMNS)
        inverse = np.hstack(
            in_threads(
                lambda part: self._factored.solve(1.0 * (np.arange(size)[:, None] == rows[part]))[0], columns
            )
        )

        def outputs(targets: Array, leaving: Array) -> Array:
            targets, left = np.vstack([targets, self._targets[n:]]), np.flatnonzero(leaving[rows])
            beta = inverse.T @ targets
            residuals = np.linalg.solve(inverse[np.ix_(rows[left], left)], beta[left])
            beta -= inverse[np.ix_(rows, left)] @ residuals
            values = np.full(targets.shape, np.nan)
            values[rows] = targets[rows] - self._ridge[rows, None] * beta
            values[rows[left]] = targets[rows[left]] - residuals
            return values

        return outputs

    def leave_out_with_levels(self, groups: Array) -> tuple[Array, Array]:
        """Return what `leave_out` does, and each fit's level: its mean output on its own labelled rows."""
        targets, ridge, costs = self._targets, self._ridge, self._costs
        n = len(costs)
        groups = groups[: len(ridge)]
        outputs = self._factored.held_out(targets, groups)
        # On its own rows a fit's outputs are t − ridge·β, and leaving rows out moves Σβ by their residuals.
        leaving = groups >= 0
        count = groups.max() + 1
        labelled = np.zeros((len(ridge), 1))
        labelled[:n] = 1
        pull = self._factored.solve(labelled)[0]
        moves = pull * (targets - outputs) / (2 * self._C)
        moves[:n] -= costs[:, None] * targets[:n]
        totals = np.tile(costs @ targets[:n] - pull[:, 0] @ targets / (2 * self._C), (count, 1))
        np.add.at(totals, groups[leaving], moves[leaving])
        remaining = costs.sum() - np.bincount(groups[:n], costs, count)
        return outputs[:n], (totals / remaining[:, None])[groups[:n]]


class LeastSquares:
    """The factored system. Raises `LinAlgError` unless K + diag(ridge) is positive definite in float64.

    Targets have a row for each row of K, and a column for each function.
    """

    def __init__(self, K: Array, ridge: Array, intercept: bool, overwrite: bool = False) -> None:
        # Adding a constant to K changes nothing while Σβ = 0. Without it, centred rows make K singular.
        self._factor = Cholesky(K, ridge, abs(K.trace()) / len(K) ** 2 if intercept else 0.0, overwrite)
        # With an intercept the bordered matrix's inverse is A⁻¹ − u uᵀ / Σu, where u = A⁻¹ 1.
        self._u = self._factor.solve(np.ones((len(K), 1)))[:, 0] if intercept else None

    def solve(self, targets: Array) -> tuple[Array, Array]:
        """β, and each function's intercept."""
        beta = self._factor.solve(targets)
        if self._u is None:
            return beta, np.zeros(targets.shape[1])
        intercept = beta.sum(axis=0) / self._u.sum()
        return beta - np.outer(self._u, intercept), intercept

    def held_out(self, targets: Array, groups: Array) -> Array:
        """Each row's outputs from the model that is fitted without it, and without the rest of its group.

        `groups` gives each row a number from 0. Rows with a negative number are never left out, and their
        outputs are NaN. A group's residuals are (its block of the inverse)⁻¹ β.
        """
        beta = self.solve(targets)[0]
        outputs = np.full(targets.shape, np.nan)
        leaving = np.flatnonzero(groups >= 0)
        leaving = leaving[np.argsort(groups[leaving], kind="stable")]
        sizes = np.bincount(groups[leaving])[groups[leaving]]
        parts = []
        for size in np.unique(sizes):
            every = leaving[sizes == size].reshape(-1, size)  # one group per row
            parts += [every[part] for part in chunks(len(every), size * len(targets), _GATHERED)]
        root = self._root

        def fill(blocks: Array) -> None:
            inverses, own = self._blocks_of_inverse(root, blocks), beta[blocks]
            residuals = own / inverses if blocks.shape[1] == 1 else np.linalg.solve(inverses, own)
            outputs[blocks] = targets[blocks] - residuals

        in_threads(fill, parts, None if root.size > _GATHERED else 1)
        return outputs

    @cached_property
    def _root(self) -> Array:
        """R, with A⁻¹ = R Rᵀ."""
        return self._factor.inverse_root()

    def _blocks_of_inverse(self, root: Array, blocks: Array) -> Array:
        rows = root[blocks]
        inverses = rows @ rows.transpose(0, 2, 1)
        if self._u is not None:
            u = self._u[blocks]
            inverses -= u[:, :, None] * u[:, None, :] / self._u.sum()
        return np.asarray(inverses)
