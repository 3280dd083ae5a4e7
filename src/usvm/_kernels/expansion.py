"""A fitted function: f(x) = Σ coefficientsᵢ k(supportᵢ, x) + intercept."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from usvm._errors import InputError
from usvm._kernels.kernel import Kernel
from usvm._kernels.metric import Metric
from usvm._kernels.support import Support
from usvm._runtime.memo import Memo
from usvm._state import State, require
from usvm._types import Array, Rows, is_finite, is_sparse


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
        """The values on checked rows, with a column for each function.

        `unseen` is each row's sum of squares over further features, in which every support row is zero. They
        shrink each RBF value, and no other kernel feels them.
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
        if weights is not None:
            weights = (sp.csr_matrix(matrix.T) if is_sparse(weights) else matrix.T) @ weights
        coefficients, intercept = matrix.T @ self.coefficients, self.intercept @ matrix + offsets
        return replace(self, coefficients=coefficients, intercept=intercept, weights=weights)

    def dense_weights(self) -> Array | None:
        """`weights` with an entry for every feature."""
        return self.weights.toarray() if is_sparse(self.weights) else self.weights

    def _kernel_sums(self, X: Rows) -> Array:
        if self.support.shape[0] == 0:
            return np.zeros((X.shape[0], len(self.intercept)))
        if not self.kernel.is_called:
            support = self._memo.get("support", lambda: Support(self.kernel, self.support))
            return support.sums(X, self.coefficients)
        arguments = self._memo.get("arguments", lambda: self.kernel.arguments(self.support))
        return self.kernel.called_sums(self.kernel.arguments(X), arguments, self.coefficients.T)

    def _weighted_sums(self, X: Rows, weights: Rows) -> Array:
        if not is_sparse(weights):
            return np.asarray(X @ weights.T)
        # SciPy's product of two sparse matrices takes memory for every column, used or not.
        support = self._memo.get("weights", lambda: Support(self.kernel, weights))
        return support.sums(X, np.eye(weights.shape[0]))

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
        if kernel.metric is not None:
            kernel.metric.put(state)
        if self.columns is None:
            state.put_rows("support_vectors", self.support)
        else:
            state.arrays["support_columns"] = self.columns
        return state

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        """The owner of the expansion adds ``n_features`` to its state."""
        about, width = state.about["kernel"], state.about["n_features"]
        require(isinstance(width, int) and width > 0, "n_features")
        metric = Metric.take(state, width) if about["name"] == "adaptive" else None
        kernel = Kernel(about["name"], float(about["gamma"]), about["degree"], float(about["coef0"]), metric)
        require(kernel.kind in ("linear", "poly", "rbf", "adaptive", "sigmoid", "precomputed"), "kernel")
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
