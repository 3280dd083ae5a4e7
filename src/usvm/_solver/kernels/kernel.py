"""Kernel functions in float64. Plain NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from usvm._runtime.errors import InputError
from usvm._runtime.threads import CACHE_ENTRIES, chunks, in_chunks
from usvm._runtime.types import Array, Rows, is_sparse
from usvm._solver.kernels.features import Features
from usvm._solver.kernels.metric import Metric

BLOCK_ENTRIES = 2**22  # kernel values computed at a time
# Past this γ‖x‖², distances from dot products lose too many digits, and close pairs are measured directly.
CANCELLATION_LIMIT = 1e4
_BAND = 48  # rows of a symmetric matrix that are computed, and mirrored, at a time


_PARAMETERS = {
    "rbf": ["gamma"],
    "adaptive": ["gamma"],
    "sigmoid": ["gamma", "coef0"],
    "poly": ["gamma", "degree", "coef0"],
}


def parameters_of(kind: Any) -> list[str]:
    """Return the names of the parameters that this kind of kernel uses."""
    return _PARAMETERS.get(kind, []) if isinstance(kind, str) else []


@dataclass(frozen=True)
class Kernel:
    """A kernel function: its name or the caller's callable, and its parameters."""

    kind: str | Callable[[Rows, Rows], Rows]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    metric: Metric | None = None  # of the adaptive kernel

    @property
    def is_given(self) -> bool:
        """Whether the values come from a matrix or a function, and not from dot products."""
        return self.kind == "precomputed" or self.is_called

    @property
    def is_called(self) -> bool:
        """Whether the values come from `call`."""
        return callable(self.kind) or self.metric is not None

    def arguments(self, rows: Rows) -> Rows:
        """Convert rows to the form that `call` takes."""
        return rows if self.metric is None else self.metric.coordinates(rows)

    def call(self, left: Any, right: Any) -> Array:
        """Return the values of the adaptive kernel, or the validated values of the caller's function."""
        if self.metric is not None:
            return self.metric.values(left, right, self.gamma)
        assert callable(self.kind)
        values = self.kind(left, right)
        block = np.asarray(values.toarray() if is_sparse(values) else values, dtype=np.float64)
        expected = left.shape[0], right.shape[0]
        if block.shape != expected:
            raise InputError(f"The callable kernel returned shape {block.shape}; expected {expected}.")
        if not np.isfinite(block).all():
            raise InputError("The callable kernel returned NaN or infinity.")
        return block

    def called_sums(self, left: Rows, right: Rows, coefficients: Array) -> Array:
        """`call(left, right) @ coefficients`, a few rows at a time."""
        sums = np.zeros((left.shape[0], coefficients.shape[1]))
        for rows in chunks(len(sums), right.shape[0], BLOCK_ENTRIES):
            sums[rows] = self.call(left[rows], right) @ coefficients
        return sums

    def of_products(self, products: Array) -> Array:
        """Turn dot products into kernel values in place, for any kernel but the RBF."""
        if self.kind != "linear":
            products *= self.gamma
            products += self.coef0
        if self.kind == "sigmoid":
            np.tanh(products, out=products)
        elif self.kind == "poly":
            base = products.copy()
            products.fill(1)
            for bit in f"{self.degree:b}":  # many times faster than `np.power`
                products *= products
                if bit == "1":
                    products *= base
        return products

    def transform(self, products: Array, left: Features, right: Features) -> Array:
        """Turn the dot products of `left` with `right` into kernel values, in place."""
        columns = slice(0, len(right))
        in_chunks(
            lambda rows: self._convert(products[rows], left, rows, right, columns), len(left), len(right)
        )
        return products

    def square(self, products: Array, rows: Features, out: Array | None = None) -> Array:
        """The kernel matrix of `rows` from all their dot products, for half the work of `transform`."""
        K = np.empty_like(products) if out is None else out

        def fill(band: slice) -> None:
            columns = slice(band.start, len(rows))
            block = products[band, columns].copy()
            self._convert(block, rows, band, rows, columns)
            K[band, columns] = block
            K[columns, band] = block.T

        in_chunks(fill, len(rows), len(rows), max(CACHE_ENTRIES // 4, _BAND * len(rows)))
        return K

    def _convert(self, block: Array, left: Features, rows: slice, right: Features, columns: slice) -> None:
        """Turn the products of left[rows] with right[columns] into kernel values."""
        if self.kind != "rbf":
            self.of_products(block)
            return
        block *= 2 * self.gamma
        block -= self.gamma * left.norms[rows, None]
        block -= self.gamma * right.norms[columns]
        reach = self.gamma * right.norms.max(initial=0)
        if reach > CANCELLATION_LIMIT:
            i, j = np.nonzero(block > -40 - 1e-13 * reach)
            for pairs in chunks(len(i), left.dense.shape[1], BLOCK_ENTRIES):
                near = left[rows.start + i[pairs]]
                distances = near.distances(right[columns.start + j[pairs]]) + near.outside
                block[i[pairs], j[pairs]] = -self.gamma * distances
        np.exp(np.clip(block, -300, 0, out=block), out=block)  # the floor keeps slow subnormals out
