"""A fitted function: f(x) = Σ coefficientsᵢ k(supportᵢ, x) + intercept."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from usvm._errors import InputError
from usvm._kernels.features import Features
from usvm._kernels.kernel import BLOCK_ENTRIES, Kernel
from usvm._kernels.layout import Layout
from usvm._memo import Memo
from usvm._state import State, require
from usvm._threads import chunks, in_threads
from usvm._types import Array, Rows, is_sparse

_BLOCK_ROWS = 256  # new rows that share one pass over the support rows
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

    def decision(self, X: Rows) -> Array:
        """The values on checked rows, with a column for each function."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.weights is not None:
                values = self._weighted_sums(X, self.weights)
            elif self.columns is not None:
                values = X[:, self.columns] @ self.coefficients.T
            else:
                values = self._kernel_sums(X)
            values = np.asarray(values + self.intercept)
        if not np.isfinite(values).all():
            raise InputError(
                "The kernel overflows on these rows: their features are far larger than in training."
            )
        return values

    def dense_weights(self) -> Array | None:
        """`weights` with an entry for every feature."""
        return self.weights.toarray() if is_sparse(self.weights) else self.weights

    def _weighted_sums(self, X: Rows, weights: Rows) -> Array:
        if not is_sparse(weights):
            return np.asarray(X @ weights.T)
        layout, prepared = self._prepared(weights)
        return layout.convert([X]).products(prepared)

    def _prepared(self, rows: Rows) -> tuple[Layout, Features]:
        def prepare() -> tuple[Layout, Features]:
            layout = Layout.of([rows], centre=self.kernel.kind == "rbf")
            return layout, layout.convert([rows])

        return self._memo.get("prepared", prepare)

    def _kernel_sums(self, X: Rows) -> Array:
        """k(X, support) @ coefficients.T, in blocks of bounded size."""
        values, size = np.zeros((X.shape[0], len(self.intercept))), self.support.shape[0]
        if size == 0:
            return values
        if callable(self.kernel.kind):
            for rows in chunks(len(values), size, BLOCK_ENTRIES):
                values[rows] = self.kernel.call(X[rows], self.support) @ self.coefficients.T
            return values
        layout, support = self._prepared(self.support)

        def fill(rows: slice) -> None:
            block = X if rows == slice(0, len(values)) else X[rows]
            with np.errstate(over="ignore", invalid="ignore"):  # each thread has its own state
                values[rows] = self._block_sums(layout.convert([block]), support)

        width = max(size, len(layout.dense))
        entries = min(max(_BLOCK_ROWS * width, BLOCK_ENTRIES // 16), 2 * BLOCK_ENTRIES)
        in_threads(fill, chunks(len(values), width, entries))
        return values

    def _block_sums(self, rows: Features, support: Features) -> Array:
        gamma, products = self.kernel.gamma, rows.products(support)
        if self.kernel.kind == "rbf" and gamma * max(rows.norms.max(), support.norms.max()) < _SAFE_EXPONENT:
            # k(x, s) = exp(−γ‖x‖²) · exp(2γ x·s) · exp(−γ‖s‖²), and only the middle factor is a matrix.
            products *= 2 * gamma
            scaled = self.coefficients * self._memo.get("decay", lambda: np.exp(-gamma * support.norms))
            return np.asarray(
                np.exp(products, out=products) @ scaled.T * np.exp(-gamma * rows.norms)[:, None]
            )
        return np.asarray(self.kernel.transform(products, rows, support) @ self.coefficients.T)

    def __usvm_state__(self) -> State:
        kernel = self.kernel
        if callable(kernel.kind):
            name = getattr(kernel.kind, "__name__", type(kernel.kind).__name__)
            raise InputError(
                f"The callable kernel {name} cannot be stored in a model file, which holds no code. "
                "Use kernel='precomputed'."
            )
        about = {"name": kernel.kind, "gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
        state = State({"kernel": about}, {"dual_coef": self.coefficients, "intercept": self.intercept})
        if self.weights is not None:
            state.put_rows("coef", self.weights)
            state.version = 2 if is_sparse(self.weights) else 1
        if self.columns is None:
            state.put_rows("support_vectors", self.support)
        else:
            state.arrays["support_columns"] = self.columns
        return state

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        """The owner of the expansion adds ``n_features`` to its state."""
        about, width = state.about["kernel"], state.about["n_features"]
        kernel = Kernel(about["name"], float(about["gamma"]), about["degree"], float(about["coef0"]))
        require(isinstance(width, int) and width > 0, "n_features")
        require(kernel.kind in ("linear", "poly", "rbf", "sigmoid", "precomputed"), "kernel")
        require(0 <= kernel.gamma < np.inf and np.isfinite(kernel.coef0), "gamma")
        require(isinstance(kernel.degree, int) and kernel.degree >= 0, "degree")
        require(state.arrays["dual_coef"].ndim == 2, "dual_coef")
        functions, size = state.arrays["dual_coef"].shape
        coefficients = state.floats("dual_coef", functions, size)
        intercept = state.floats("intercept", functions)
        if kernel.kind == "precomputed":
            columns = state.arrays["support_columns"]
            inside = columns.dtype.kind == "i" and ((columns >= 0) & (columns < width)).all()
            require(inside and columns.shape == (size,), "support_columns")
            return cls(kernel, np.empty((0, 0)), coefficients, intercept, columns=columns)
        weights = state.rows("coef", functions, width) if kernel.kind == "linear" else None
        return cls(kernel, state.rows("support_vectors", size, width), coefficients, intercept, weights)
