"""A fitted function: f(x) = Σ coefficientsᵢ k(supportᵢ, x) + intercept. Plain NumPy."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from usvm._runtime.checks import require, require_floats, require_positions
from usvm._runtime.errors import InputError
from usvm._runtime.memo import Memo
from usvm._runtime.threads import CACHE_ENTRIES, chunks, in_threads
from usvm._runtime.types import Array, Rows, is_finite, is_sparse
from usvm._solver.kernels.features import Features, narrowed, widened
from usvm._solver.kernels.kernel import Kernel
from usvm._solver.kernels.layout import ColumnLayout

_TILE = 1024  # support rows at a time
_CACHED_ENTRIES = 2**19  # kernel values at a time: few enough to stay in the processor's cache
_SAFE_EXPONENT = 100  # while γ‖x‖² is smaller, no factor of an RBF value overflows


@dataclass(frozen=True, eq=False)
class Expansion:
    """One or more functions over the same support rows, which are prepared for use on the first call."""

    kernel: Kernel
    support: Rows  # empty with a precomputed kernel
    coefficients: Array  # functions × support rows
    intercept: Array  # of each function
    weights: Rows | None = None  # functions × features, with the linear kernel; sparse if very wide
    columns: Array | None = None  # with a precomputed kernel: each support row's column
    _memo: Memo = field(default_factory=Memo, init=False, repr=False)

    def decision(self, X: Rows, unseen: Array | None = None) -> Array:
        """Return the decision values of validated rows, with a column for each function.

        `unseen` is each row's sum of squares over extra features, in which every support row is zero. Those
        features shrink each RBF value, and do not affect other kernels.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            if self.weights is not None:
                values = self._weighted_sums(X, self.weights)
            elif self.columns is not None:
                values = X[:, self.columns] @ self.coefficients.T
            else:
                values = self._kernel_sums(X)
            if unseen is not None and self.kernel.kind == "rbf":
                values *= np.exp(-self.kernel.gamma * unseen)[:, None]
            values = np.asarray(values + self.intercept)
        if not is_finite(values):
            raise InputError(
                "The kernel overflows on these rows: their features are far larger than in training."
            )
        return values

    def mapped(self, matrix: Array, offsets: Array | float) -> Self:
        """The functions whose values are `decision(X) @ matrix + offsets`."""
        weights = self.weights
        if is_sparse(weights):
            columns, narrow = narrowed(weights)
            weights = widened(matrix.T @ narrow.toarray(), columns, weights.shape[1])
        elif weights is not None:
            weights = matrix.T @ weights
        intercept = self.intercept @ matrix + offsets
        return replace(self, coefficients=matrix.T @ self.coefficients, intercept=intercept, weights=weights)

    def dense_weights(self) -> Array | None:
        """`weights` with an entry for every feature."""
        return self.weights.toarray() if is_sparse(self.weights) else self.weights

    def _kernel_sums(self, X: Rows) -> Array:
        if self.support.shape[0] == 0:
            return np.zeros((X.shape[0], len(self.intercept)))
        if not self.kernel.is_called:
            support = self._memo.get("support", lambda: _SupportRows(self.kernel, self.support))
            return support.sums(X, self.coefficients)
        arguments = self._memo.get("arguments", lambda: self.kernel.arguments(self.support))
        return self.kernel.called_sums(self.kernel.arguments(X), arguments, self.coefficients.T)

    def _weighted_sums(self, X: Rows, weights: Rows) -> Array:
        if not is_sparse(weights):
            return np.asarray(X @ weights.T)
        # SciPy's product of two sparse matrices takes memory for every column, used or not.
        support = self._memo.get("weights", lambda: _SupportRows(self.kernel, weights))
        return support.sums(X, np.eye(weights.shape[0]))

    def check(self, width: int) -> None:
        """Validate the fields after loading. `width` is the number of input features."""
        kernel = self.kernel
        functions, size = self.coefficients.shape
        require(kernel.kind in ("linear", "poly", "rbf", "adaptive", "sigmoid", "precomputed"), "kernel")
        require(0 <= kernel.gamma < np.inf and np.isfinite(kernel.coef0) and kernel.degree >= 0, "gamma")
        require((kernel.metric is not None) == (kernel.kind == "adaptive"), "metric")
        require((self.weights is not None) == (kernel.kind == "linear"), "weights")
        require((self.columns is not None) == (kernel.kind == "precomputed"), "columns")
        require_floats(self.coefficients, "coefficients", functions, size)
        require_floats(self.intercept, "intercept", functions)
        if kernel.metric is not None:
            kernel.metric.check(width)
        if self.weights is not None:
            require_floats(self.weights, "weights", functions, width)
        if self.columns is None:
            require_floats(self.support, "support", size, width)
        else:
            require_positions(self.columns, "columns", width, ascending=False)
            require(len(self.columns) == size, "columns")


class _Tile:
    """Some consecutive support rows."""

    def __init__(self, kernel: Kernel, rows: slice, features: Features) -> None:
        self._kernel, self._rows, self._features = kernel, rows, features
        is_safe = kernel.kind == "rbf" and kernel.gamma * features.norms.max() < _SAFE_EXPONENT
        self._decay = np.exp(-kernel.gamma * features.norms) if is_safe else None

    def sums(self, X: Features, coefficients: Array) -> Array:
        gamma = self._kernel.gamma
        coefficients = coefficients[:, self._rows]
        products = X.products(self._features)
        if self._decay is None or not gamma * X.norms.max() < _SAFE_EXPONENT:
            return np.asarray(self._kernel.transform(products, X, self._features) @ coefficients.T)
        # k(x, s) = exp(−γ‖x‖²) · exp(2γ x·s) · exp(−γ‖s‖²), in the fewest passes over the matrix.
        products *= 2 * gamma
        np.exp(products, out=products)
        products *= self._decay
        sums: Array = products @ coefficients.T
        sums *= np.exp(-gamma * X.norms)[:, None]
        return sums


class _SupportRows:
    """Support rows, converted once for any number of predictions. The kernel is one of dot products."""

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self._size = rows.shape[0]
        # With the linear kernel no column is made dense, so sparse inputs stay sparse even if w is full.
        fill = np.inf if kernel.kind == "linear" else 0.1
        self._layout = ColumnLayout.of([rows], centre=kernel.kind == "rbf", fill=fill)
        features = self._layout.convert([rows])
        self._tiles = [_Tile(kernel, tile, features[tile]) for tile in chunks(self._size, 1, _TILE)]

    def sums(self, X: Rows, coefficients: Array) -> Array:
        """k(X, support) @ coefficients.T."""
        values = np.zeros((X.shape[0], len(coefficients)))
        threads = None if len(values) * self._size > CACHE_ENTRIES else 1

        def fill(rows: slice) -> None:
            block = self._layout.convert([X if rows == slice(0, len(values)) else X[rows]])
            values[rows] = sum(in_threads(lambda tile: tile.sums(block, coefficients), self._tiles, threads))

        width = max(min(self._size, _TILE), len(self._layout.dense) // 4)
        in_threads(fill, chunks(len(values), width, _CACHED_ENTRIES))
        return values
