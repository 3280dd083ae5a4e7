"""The rows of one training problem, with the work that all its kernels share."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from usvm._kernels.features import Features, Frame, stack, take
from usvm._kernels.kernel import BLOCK_ENTRIES, Kernel
from usvm._memo import Memo
from usvm._threads import chunks
from usvm._types import Array, Rows

_PROBES = 16
FLOPS_AT_A_TIME = 1e10  # multiply-adds in one BLAS call, which Ctrl-C cannot interrupt


class Points:
    """Training rows, in `parts`, and any held-out rows that are to be scored by the models trained on them.

    Moving the origin changes no RBF value, and changes a linear model only by its intercept.
    """

    def __init__(
        self,
        parts: Sequence[Rows],
        kernel: Kernel,
        intercept: bool,
        held_out: Rows | None = None,
        *,
        joint: bool = False,
    ) -> None:
        self.parts = [part for part in parts if part.shape[0]]
        self.held_out = held_out
        self.size = sum(part.shape[0] for part in self.parts)
        self.searched = held_out is not None
        self.held_out_products: dict[type, Array] = {}
        self._memo = Memo()
        sparse, linear = any(sp.issparse(part) for part in self.parts), kernel.kind == "linear"
        # Keeping w beats a kernel matrix for sparse rows, and for dense ones that far outnumber the columns.
        # The joint solver always works on kernel rows.
        self.keeps_weights = linear and not joint and (sparse or self.size > 8 * self.parts[0].shape[1])
        if not kernel.is_given:
            centre = kernel.kind == "rbf" or (linear and intercept)
            self.frame = Frame.of(self.parts, centre=centre, fill=0.5 if linear else 0.1)

    def raw(self) -> Rows:
        """The caller's rows in one matrix."""
        return self._memo.get("raw", lambda: stack(self.parts))

    def features(self, dtype: type) -> Features:
        return self._memo.get(("features", dtype), lambda: self.frame.place(self.parts, dtype))

    def held_out_features(self, dtype: type) -> Features:
        return self._memo.get(("held out", dtype), lambda: self.frame.place([self.held_out], dtype))

    def exact(self, rows: Array) -> Features:
        """Some ascending rows in float64, without holding all rows in float64."""
        return self.frame.place([take(self.parts, rows)])

    def weights(self, coefficients: Array) -> tuple[Array, Array]:
        """A linear model's weights over the caller's columns, and the origin's part of its intercepts."""
        used = slice(None) if self.keeps_weights else np.flatnonzero(coefficients.any(axis=1))
        rows = self.features(np.float64) if isinstance(used, slice) else self.exact(used)
        return self.frame.weights(rows.combine(coefficients[used]).T)

    def products(self, dtype: type) -> Array:
        """All dot products of the training rows. Points that are `searched` keep them for reuse."""

        def compute() -> Array:
            rows, out = self.features(dtype), np.empty((self.size, self.size), dtype)
            for part in chunks(self.size, 1, min(512, FLOPS_AT_A_TIME / max(rows.dense.size, 1))):
                rows[part].products(rows[: part.stop], out=out[part, : part.stop])
                out[: part.start, part] = out[part, : part.start].T
            return out

        return self._memo.get(("products", dtype), compute) if self.searched else compute()

    def share_held_out(self, dtype: type) -> None:
        """Keep the held-out rows' products with the training rows, if few, for several kernels to use."""
        left, right = self.held_out_features(dtype), self.features(dtype)
        if len(left) * len(right) <= 4 * BLOCK_ENTRIES:
            self.held_out_products[dtype] = left.products(right)

    def probes(self) -> tuple[Array, Features, Array]:
        """A few rows, the longest among them: their numbers, features and float64 products with all rows."""

        def compute() -> tuple[Array, Features, Array]:
            longest = np.argsort(self.features(np.float32).norms)[-4:]
            rows = np.union1d(longest, np.linspace(0, self.size - 1, _PROBES - 4).astype(int))
            probes = self.exact(rows)
            if any(sp.issparse(part) for part in self.parts):
                return rows, probes, probes.products(self.features(np.float64))
            weights, offsets = self.frame.weights(probes.toarray())
            return rows, probes, np.hstack([weights @ part.T for part in self.parts]) + offsets[:, None]

        return self._memo.get("probes", compute)
