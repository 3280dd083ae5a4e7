"""The adaptive kernel: the mean of four exponentials of distances that were fitted to a table's columns.

docs/mathematics.md has the formula.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from usvm._runtime.checks import require, require_floats, require_positions
from usvm._runtime.errors import InputError
from usvm._runtime.threads import CACHE_ENTRIES, in_chunks
from usvm._runtime.types import Array, Rows, is_sparse
from usvm._solver.kernels.absolute_gaps import subtraction_for
from usvm._solver.kernels.features import squared_norms

SQUASH = 4  # squashed standard scores lie within ±SQUASH
_MOST_SPARSE_COLUMNS = 5000  # since the rows are made dense
_KNOTS = 65  # quantiles of a column, between which its rank is interpolated


@dataclass(frozen=True, eq=False)
class Metric:
    """The scales, ranks and weights that were fitted to a table's columns.

    A row's *coordinates* are each column's squashed standard score, and then the ranks of some columns.
    A two-valued column has no rank, and is scored 0 or 1 so that a rare category is not inflated.
    """

    centre: Array
    scale: Array
    ranked: Array  # the columns of more than two values, ascending
    knots: Array  # one row of non-decreasing quantiles for each ranked column
    ranks: Array  # the standardised rank of each knot
    gaps: Array  # per coordinate: the mean squared difference of scores, or mean absolute difference of ranks
    weights: Array  # of each column

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Fit the scales and ranks to these rows, with all column weights equal to 1."""
        if is_sparse(rows) and rows.shape[1] > _MOST_SPARSE_COLUMNS:
            raise InputError(
                f"kernel 'adaptive' is for tables, and takes at most {_MOST_SPARSE_COLUMNS:,} sparse "
                f"columns, not {rows.shape[1]:,}: use the RBF or the linear kernel.",
                "kernel",
            )
        X = np.sort(_dense(rows), axis=0)  # nothing here relates one column to another
        count, width = X.shape
        if not np.abs(X[[0, -1]]).max() < 1e150:
            raise InputError("The features are too large for a kernel to be computed: scale them.")
        centre, scale, deviation = X[0].copy(), X[-1] - X[0], X.std(axis=0)
        ranked = np.flatnonzero(((X[0] < X) & (X[-1] > X)).any(axis=0) & (deviation > 0))
        centre[ranked], scale[ranked] = X[:, ranked].mean(axis=0), deviation[ranked]
        knots = X[np.linspace(0, count - 1, min(count, _KNOTS)).round().astype(int)][:, ranked].T
        ranks = np.empty(knots.shape)
        for column, values, own in zip(X.T[ranked], knots, ranks, strict=True):
            own[:] = np.searchsorted(column, values) + np.searchsorted(column, values, "right")
            every = np.interp(column, values, own)
            own[:] = (own - every.mean()) / every.std()
        metric = cls(centre, np.where(scale > 0, scale, 1), ranked, knots, ranks, np.ones(0), np.ones(width))
        scores, ascending = np.hsplit(metric.coordinates(X), [width])
        differences = 2 * (2 * np.arange(count) + 1 - count) @ ascending / count**2
        return replace(metric, gaps=np.append(2 * scores.var(axis=0), differences))

    def coordinates(self, rows: Rows) -> Array:
        X, width = _dense(rows), len(self.centre)
        coordinates = np.empty((len(X), width + len(self.ranked)))
        with np.errstate(over="ignore"):
            scores = np.clip((X - self.centre) / self.scale, -1e100, 1e100)
        coordinates[:, :width] = scores / np.sqrt(1 + (scores / SQUASH) ** 2)
        for place, (column, knots, ranks) in enumerate(zip(self.ranked, self.knots, self.ranks, strict=True)):
            coordinates[:, width + place] = np.interp(X[:, column], knots, ranks)
        return coordinates

    def ranks_or_scores(self, rows: Rows) -> Array:
        """Return one coordinate for each column: the rank if the column has one, and otherwise the score."""
        scores, ranks = np.hsplit(self.coordinates(rows), [len(self.centre)])
        scores[:, self.ranked] = ranks
        return scores

    def values(self, left: Array, right: Array, gamma: float) -> Array:
        """The kernel between two sets of coordinates. One set with itself takes half the work."""
        K = np.empty((len(left), len(right)))
        is_square = left is right
        pairs = [_Exponents(weighting, left, right, gamma) for weighting in self.weightings]

        def fill(rows: slice) -> None:
            columns = slice(rows.start if is_square else 0, None)
            first, *others = (
                np.exp(np.clip(exponents, -300, 0, out=exponents), out=exponents)
                for pair in pairs
                for exponents in pair.between(rows, columns)
            )
            for values in others:
                first += values
            np.multiply(first, 1 / 4, out=K[rows, columns])
            if is_square:
                K[rows.stop :, rows] = K[rows, rows.stop :].T

        in_chunks(fill, len(left), len(right), max(CACHE_ENTRIES // 2, 16 * len(right)))
        return K

    @cached_property
    def weightings(self) -> list["Weighting"]:
        return [Weighting(self, weights) for weights in (np.ones(len(self.weights)), self.weights)]

    def check(self, width: int) -> None:
        require_positions(self.ranked, "ranked", width)
        for name in "centre", "scale", "weights":
            require_floats(getattr(self, name), name, width)
        for name in "knots", "ranks":
            require_floats(getattr(self, name), name, len(self.ranked), self.knots.shape[-1])
        require_floats(self.gaps, "gaps", width + len(self.ranked))
        require((self.scale > 0).all() and (self.weights > 0).all() and (self.gaps >= 0).all(), "metric")
        require(self.knots.shape[1] > 0 and (np.diff(self.knots) >= 0).all(), "knots")


class Weighting:
    """The score and rank distances under one set of column weights, each divided by its mean."""

    def __init__(self, metric: Metric, weights: Array) -> None:
        width, ranked = len(weights), metric.ranked
        two_valued = np.setdiff1d(np.flatnonzero(metric.gaps[:width]), ranked)  # excludes constant columns
        self.places = two_valued, ranked, width + np.arange(len(ranked))
        self.factors = np.sqrt(weights[two_valued]), np.sqrt(weights[ranked]), weights[ranked]
        shared, of_scores, of_ranks = (
            weights[columns] @ metric.gaps[places]
            for columns, places in zip((two_valued, ranked, ranked), self.places, strict=True)
        )
        self.means = shared + of_scores or 1.0, shared + of_ranks or 1.0

    def split(self, coordinates: Array) -> list[Array]:
        """Return three weighted blocks: two-valued columns' scores, ranked columns' scores, and ranks."""
        parts = zip(self.places, self.factors, strict=True)
        return [coordinates.take(places, axis=1) * factors for places, factors in parts]


class _Exponents:
    """Computes −gamma times a `Weighting`'s two distances. The factors are multiplied into the rows first."""

    def __init__(self, weighting: Weighting, left: Array, right: Array, gamma: float) -> None:
        lefts, rights = weighting.split(left), weighting.split(right)
        of_scores, of_ranks = (gamma / mean for mean in weighting.means)
        self._scores = _as_product(np.hstack(lefts[:2]), np.hstack(rights[:2]), -of_scores)
        self._two_valued = _as_product(lefts[0], rights[0], -of_ranks)
        self._ranks = of_ranks * lefts[2], np.ascontiguousarray(of_ranks * rights[2].T)
        self._subtract_gaps = subtraction_for(len(left) * rights[2].size if left is right else 0)

    def between(self, rows: slice, columns: slice) -> list[Array]:
        of_scores, of_ranks = (
            left[rows] @ right[columns].T for left, right in (self._scores, self._two_valued)
        )
        self._subtract_gaps(self._ranks[0][rows], self._ranks[1], columns.start, of_ranks)
        return [of_scores, of_ranks]


def _as_product(left: Array, right: Array, factor: float) -> tuple[Array, Array]:
    """Return two matrices whose rows' dot products are `factor` times the pairwise squared distances."""
    return (
        factor * np.column_stack([-2 * left, squared_norms(left), np.ones(len(left))]),
        np.column_stack([right, np.ones(len(right)), squared_norms(right)]),
    )


def _dense(rows: Rows) -> Array:
    dense: Array = rows.toarray() if is_sparse(rows) else rows
    return dense
