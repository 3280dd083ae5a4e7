"""Kernel functions in float64, and the decision values of a stored expansion. Plain NumPy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from usvm._errors import InputError
from usvm._kernels.features import Features, Frame
from usvm._threads import chunks, in_slices
from usvm._types import Array, Rows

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
        block = np.asarray(values.toarray() if sp.issparse(values) else values, dtype=np.float64)
        if block.shape != (expected := (left.shape[0], right.shape[0])):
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

        def transform(share: slice) -> None:
            for part in chunks(share.stop - share.start, len(right), 2**16):  # stays in the CPU's cache
                rows = slice(share.start + part.start, share.start + part.stop)
                if self.kind == "rbf":
                    self._gaussian(products[rows], left, rows, right)
                else:
                    self.of_products(products[rows])

        in_slices(transform, *products.shape)
        return products

    def _gaussian(self, block: Array, left: Features, rows: slice, right: Features) -> None:
        block *= 2 * self.gamma
        block -= self.gamma * left.norms[rows, None]
        block -= self.gamma * right.norms
        if (reach := self.gamma * right.norms.max(initial=0)) > CANCELLATION_LIMIT:
            i, j = np.nonzero(block > -40 - 1e-13 * reach)
            for pairs in chunks(len(i), left.dense.shape[1], BLOCK_ENTRIES):
                near = left[rows.start + i[pairs]]
                block[i[pairs], j[pairs]] = -self.gamma * (near.distances(right[j[pairs]]) + near.unplaced)
        np.exp(np.clip(block, -300, 0, out=block), out=block)  # the floor keeps slow subnormals out

    def expand(self, X: Rows, support: Rows, coefficients: Array) -> Array:
        """k(X, support) @ coefficients, in blocks of bounded size."""
        values = np.zeros((X.shape[0], *coefficients.shape[1:]))
        if support.shape[0] == 0:
            return values
        if callable(self.kind):
            for rows in chunks(X.shape[0], support.shape[0], BLOCK_ENTRIES):
                values[rows] = self.call(X[rows], support) @ coefficients
            return values
        frame = Frame.of([support], centre=self.kind == "rbf")
        right = frame.place([support])
        blocks = chunks(X.shape[0], max(len(right), len(frame.dense)), BLOCK_ENTRIES)
        buffer = np.empty((max(rows.stop - rows.start for rows in blocks), len(right)))
        for rows in blocks:
            left = frame.place([X[rows]])
            products = left.products(right, out=buffer[: len(left)])
            values[rows] = self.transform(products, left, right) @ coefficients
        return values
