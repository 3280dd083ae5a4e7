"""Kernel functions in float64. Plain NumPy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from usvm._errors import InputError
from usvm._kernels.features import Features
from usvm._threads import chunks, in_chunks
from usvm._types import Array, Rows, is_sparse

BLOCK_ENTRIES = 2**22  # kernel values computed at a time
# Past this γ‖x‖², distances from dot products lose too many digits, and close pairs are measured directly.
CANCELLATION_LIMIT = 1e4


@dataclass(frozen=True)
class Kernel:
    kind: str | Callable[[Rows, Rows], Rows]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def is_given(self) -> bool:
        """Whether the values come from the caller and not from dot products."""
        return self.kind == "precomputed" or callable(self.kind)

    def call(self, left: Rows, right: Rows) -> Array:
        """The values of a callable kernel, checked."""
        assert callable(self.kind)
        values = self.kind(left, right)
        block = np.asarray(values.toarray() if is_sparse(values) else values, dtype=np.float64)
        expected = left.shape[0], right.shape[0]
        if block.shape != expected:
            raise InputError(f"The callable kernel returned shape {block.shape}; expected {expected}.")
        if not np.isfinite(block).all():
            raise InputError("The callable kernel returned NaN or infinity.")
        return block

    def of_products(self, products: Array) -> Array:
        """Any kernel but the RBF, in place."""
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

        def transform(rows: slice) -> None:
            if self.kind == "rbf":
                self._gaussian(products[rows], left, rows, right)
            else:
                self.of_products(products[rows])

        in_chunks(transform, len(left), len(right))
        return products

    def _gaussian(self, block: Array, left: Features, rows: slice, right: Features) -> None:
        block *= 2 * self.gamma
        block -= self.gamma * left.norms[rows, None]
        block -= self.gamma * right.norms
        reach = self.gamma * right.norms.max(initial=0)
        if reach > CANCELLATION_LIMIT:
            i, j = np.nonzero(block > -40 - 1e-13 * reach)
            for pairs in chunks(len(i), left.dense.shape[1], BLOCK_ENTRIES):
                near = left[rows.start + i[pairs]]
                block[i[pairs], j[pairs]] = -self.gamma * (near.distances(right[j[pairs]]) + near.outside)
        np.exp(np.clip(block, -300, 0, out=block), out=block)  # the floor keeps slow subnormals out

    def expand(self, X: Rows, support: Rows, coefficients: Array) -> Array:
        """k(X, support) @ coefficients."""
        from usvm._kernels.expansion import Expansion

        return Expansion(self, support, coefficients.T, np.zeros(coefficients.shape[1])).decision(X)
