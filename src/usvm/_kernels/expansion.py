"""A fitted function: f(x) = Σ coefficientsᵢ k(supportᵢ, x) + intercept."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from usvm._errors import InputError
from usvm._kernels.kernel import Kernel
from usvm._state import State, require
from usvm._types import Array, Rows


@dataclass(frozen=True, eq=False)
class Expansion:
    """One or more functions over the same support rows."""

    kernel: Kernel
    support: Rows  # empty with a precomputed kernel
    coefficients: Array  # functions × support rows
    intercept: Array  # of each function
    weights: Array | None = None  # functions × features, with the linear kernel
    columns: Array | None = None  # with a precomputed kernel: each support row's column

    def decision(self, X: Rows) -> Array:
        """The values on checked rows, with a column for each function."""
        if self.weights is not None:
            values = X @ self.weights.T
        elif self.columns is not None:
            values = X[:, self.columns] @ self.coefficients.T
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                values = self.kernel.expand(X, self.support, np.ascontiguousarray(self.coefficients.T))
        if not np.isfinite(values).all():
            raise InputError(
                "The kernel overflows on these rows: their features are far larger than in training."
            )
        return np.asarray(values + self.intercept)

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
            state.arrays["coef"] = self.weights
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
        coefficients, intercept = (
            state.floats("dual_coef", functions, size),
            state.floats("intercept", functions),
        )
        if kernel.kind == "precomputed":
            columns = state.arrays["support_columns"]
            inside = columns.dtype.kind == "i" and ((columns >= 0) & (columns < width)).all()
            require(inside and columns.shape == (size,), "support_columns")
            return cls(kernel, np.empty((0, 0)), coefficients, intercept, columns=columns)
        weights = state.floats("coef", functions, width) if kernel.kind == "linear" else None
        return cls(kernel, state.rows("support_vectors", size, width), coefficients, intercept, weights)
