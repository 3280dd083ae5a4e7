"""The rejection score. docs/methods/rejection.md has the formula and its constants."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from usvm._runtime.checks import require, require_floats, require_positions
from usvm._runtime.types import Array, Rows, canonical, is_sparse
from usvm._solver.kernels.distances import centred
from usvm._solver.kernels.expansion import Expansion
from usvm._solver.kernels.kernel import Kernel

RIDGE = 0.03
UNIVERSUM = -1  # in place of a class's code
REMOTE = 1e-3  # a row is remote below this mean kernel value with the labelled rows (usually about 0.4)
TINY = 1e-12  # a squared distance in feature space below this is rounding


@dataclass(frozen=True, eq=False)
class Rejector:
    """Scores how much a row resembles a known class.

    The score is the best class's output, plus log(v₀ / v_c). Here v_c is the row's squared distance from that
    class's span, and v₀ is its squared distance from the span of the labelled rows' centre.
    """

    rows: Rows  # the labelled rows, then any class names, pile rows and Universum rows
    codes: Array  # for each row, the class whose span it is in, or UNIVERSUM
    in_system: Array  # whether each row is in the least-squares system
    gamma: float  # of the RBF kernel
    coefficients: Array  # a row for each class, then one for the centre; a column for each system row
    centre: float  # the squared length of the labelled rows' centre in feature space
    pile_share: float | None = None  # the estimated share of the pile that is of the classes
    parameters: dict[str, Any] = field(default_factory=dict)  # `OpenSetClassifier`'s, for refitting
    ignored: Array = field(default_factory=lambda: np.arange(0))  # the date features, 0 in `rows`

    @cached_property
    def outputs(self) -> Expansion:
        """An output function for each class, and then one for the inner product with the centre."""
        rows = self.rows if self.in_system.all() else self.rows[self.in_system]
        return Expansion(Kernel("rbf", self.gamma), rows, self.coefficients, np.zeros(len(self.coefficients)))

    @cached_property
    def spans(self) -> list["Span"]:
        """The span of each class. Spans are not stored, since they would take up most of the model file."""
        codes = range(len(self.coefficients) - 1)
        return [Span.of(self.rows[self.codes == code], self.outputs.kernel, RIDGE) for code in codes]

    def scores(self, X: Rows, lifts: Array, unseen: Array | None = None) -> Array:
        """`unseen` is as in `Expansion.decision`."""
        X = self.seen_in(X)
        values = self.outputs.decision(X, unseen)

        def explained(code: int, rows: Array) -> Array:
            return self.spans[code].explained(X[rows], None if unseen is None else unseen[rows])

        return combined(values[:, :-1], explained, values[:, -1], self.centre, lifts)

    def seen_in(self, X: Rows) -> Rows:
        """Return the rows with the `ignored` features set to zero."""
        if not len(self.ignored):
            return X
        is_seen = 1.0 * ~np.isin(np.arange(X.shape[1]), self.ignored)
        return canonical(X @ sparse.diags(is_seen) if is_sparse(X) else X * is_seen)

    def check(self, n_classes: int, width: int) -> None:
        require(0 < self.gamma < np.inf, "gamma")
        require(0 < self.centre <= 1 + TINY, "centre")
        require_positions(self.codes - UNIVERSUM, "codes", n_classes + 1, ascending=False)
        sizes = np.bincount(self.codes[self.codes != UNIVERSUM], minlength=n_classes)
        require(sizes.min() > 0, "codes")
        require(self.in_system.dtype == bool and self.in_system.shape == self.codes.shape, "in_system")
        require_positions(self.ignored, "ignored", width)
        require_floats(self.rows, "rows", len(self.codes), width)
        require_floats(self.coefficients, "coefficients", n_classes + 1, int(self.in_system.sum()))


def combined(
    outputs: Array,
    explained: Callable[[int, Array], Array],
    towards_centre: Array,
    centre: Array | float,
    lifts: Array,
) -> Array:
    """Return each row's score: the highest of its scores for its best class and for the lifted classes.

    `explained(code, rows)` gives the squared length of each of those rows' projections onto that class's
    span.
    """
    best, scores = outputs.argmax(axis=1), np.full(len(outputs), -np.inf)
    for code in np.union1d(best, np.flatnonzero(lifts)):
        rows = np.flatnonzero((best == code) | (lifts[code] > 0))
        from_span = np.maximum(1 - explained(code, rows), TINY)
        scores[rows] = np.maximum(scores[rows], outputs[rows, code] + lifts[code] - np.log(from_span))
    from_centre = 1 - towards_centre**2 / (centre + RIDGE)
    # Far from all training rows the other terms vanish, and 0 is not a low score if the classes overlap.
    remoteness = np.maximum(1 - towards_centre / REMOTE, 0)
    return np.asarray(scores + np.log(from_centre) - remoteness)


@dataclass(frozen=True, eq=False)
class Span:
    """The span of some rows in an RBF kernel's feature space, in which every row has length 1.

    With K + ridge = L Lᵀ, a row's coordinates in the span are L⁻¹k(x). One minus their squared length is the
    row's squared distance from the span, which is also the predictive variance of a Gaussian process.
    """

    coordinates: Expansion

    @classmethod
    def of(cls, rows: Rows, kernel: Kernel, ridge: float) -> Self:
        from usvm._solver.optimisers.cholesky import Cholesky  # late: it needs SciPy's linear algebra

        features = centred(rows)
        root = Cholesky(kernel.square(features.all_products(), features), ridge).inverse_root()
        return cls(Expansion(kernel, rows, root.T, np.zeros(len(root))))

    def explained(self, X: Rows, unseen: Array | None = None) -> Array:
        """Return the squared length of each row's projection onto the span."""
        return np.asarray(np.square(self.coordinates.decision(X, unseen)).sum(axis=1))

    def explained_without(self, X: Rows, groups: Array, own_groups: Array) -> Array:
        """As `explained`, with each row's group left out of the span. `own_groups` are the span's groups."""
        coordinates = self.coordinates.decision(X)
        explained: Array = np.square(coordinates).sum(axis=1)
        # Leaving rows out takes away the directions of their columns of L⁻¹.
        shared = np.intersect1d(groups, own_groups)
        for group in shared:
            asking = groups == group
            directions = self.coordinates.coefficients[:, own_groups == group]
            along = directions.T @ coordinates[asking].T
            explained[asking] -= (along * np.linalg.solve(directions.T @ directions, along)).sum(axis=0)
        return explained
