"""The rows of one training problem, with the work that all its kernels share."""

from collections.abc import Sequence

import numpy as np

from usvm._runtime.memo import Memo
from usvm._runtime.threads import in_chunks
from usvm._runtime.types import Array, Rows, is_sparse
from usvm._solver.kernels.features import Features, stack, take
from usvm._solver.kernels.kernel import BLOCK_ENTRIES, Kernel
from usvm._solver.kernels.layout import ColumnLayout

_PROBES = 16


class Points:
    """The training and held-out rows of one subproblem, and their features and dot products, computed once.

    Moving the origin changes no RBF value, and changes a linear model only by its intercept.
    """

    def __init__(
        self,
        parts: Sequence[Rows],
        kernel: Kernel,
        intercept: bool,
        held_out: Rows | None = None,
        *,
        needs_matrix: bool = False,
        is_searched: bool = False,
    ) -> None:
        self.parts = [part for part in parts if part.shape[0]]
        self.held_out = held_out
        self.size = sum(part.shape[0] for part in self.parts)
        self.is_searched = is_searched  # whether these points will serve many settings
        self.held_out_products: dict[type, Array] = {}
        self._memo = Memo()
        sparse = any(is_sparse(part) for part in self.parts)
        linear = kernel.kind == "linear"
        # Keeping w beats a kernel matrix for sparse rows, and for dense ones that far outnumber the columns.
        is_tall = self.size > 8 * self.parts[0].shape[1]
        self.keeps_weights = linear and not needs_matrix and (sparse or is_tall)
        self._centre, self._fill = kernel.kind == "rbf" or (linear and intercept), 0.5 if linear else 0.1

    @property
    def layout(self) -> ColumnLayout:
        return self._memo.get(
            "layout", lambda: ColumnLayout.of(self.parts, centre=self._centre, fill=self._fill)
        )

    def raw(self) -> Rows:
        """The caller's rows in one matrix."""
        return self._memo.get("raw", lambda: stack(self.parts))

    def arguments(self, kernel: Kernel) -> Rows:
        """Return the training rows in the form that `Kernel.call` takes."""
        return self._memo.get(("arguments", kernel.metric), lambda: kernel.arguments(self.raw()))

    def held_out_arguments(self, kernel: Kernel) -> Rows:
        held_out = self.held_out
        assert held_out is not None
        return self._memo.get(("held-out arguments", kernel.metric), lambda: kernel.arguments(held_out))

    def features(self, dtype: type) -> Features:
        return self._memo.get(("features", dtype), lambda: self.layout.convert(self.parts, dtype))

    def held_out_features(self, dtype: type) -> Features:
        held_out = self.held_out
        assert held_out is not None
        return self._memo.get(("held out", dtype), lambda: self.layout.convert([held_out], dtype))

    def exact(self, rows: Array) -> Features:
        """Return the float64 features of the rows with these sorted indices, without converting all rows."""
        return self.layout.convert([take(self.parts, rows)])

    def weights(self, coefficients: Array) -> tuple[Rows, Array]:
        """Return a linear model's weights over the caller's columns, and its offsets from centring."""
        if self.keeps_weights:
            return self.layout.weights(self.features(np.float64).combine(coefficients).T)
        used = np.flatnonzero(coefficients.any(axis=1))
        return self.layout.weights(self.exact(used).combine(coefficients[used]).T)

    def products(self, dtype: type) -> Array:
        """All dot products of the training rows. A search keeps them for reuse."""
        if not self.is_searched:
            return self._products(dtype)
        return self._memo.get(("products", dtype), lambda: self._products(dtype))

    def _products(self, dtype: type) -> Array:
        return self.features(dtype).all_products()

    def share_held_out(self, dtype: type) -> None:
        """Cache the dot products of held-out and training rows for several kernels, if there are few."""
        is_few = len(self.held_out_features(dtype)) * self.size <= 4 * BLOCK_ENTRIES
        if dtype not in self.held_out_products and is_few:
            self.held_out_products[dtype] = self._held_out_products(dtype)

    def _held_out_products(self, dtype: type) -> Array:
        return self.held_out_features(dtype).products(self.features(dtype))

    def probes(self) -> tuple[Array, Features]:
        """Return the indices and features of a few rows, including the longest, to measure float32 error."""

        def compute() -> tuple[Array, Features]:
            longest = np.argsort(self.features(np.float32).norms)[-4:]
            rows = np.union1d(longest, np.linspace(0, self.size - 1, _PROBES - 4).astype(int))
            return rows, self.exact(rows)

        return self._memo.get("probes", compute)

    def probe_products(self, rows: Array | None = None) -> Array:
        """Return the probes' float64 dot products with these sorted rows, or with all rows (cached)."""
        if rows is None:
            return self._memo.get("probe products", lambda: self.probe_products(np.arange(self.size)))
        _, probes = self.probes()
        if any(is_sparse(part) for part in self.parts):
            return probes.products(self.features(np.float64)[rows])
        weights, offsets = self.layout.weights(probes.toarray())  # so that the rows need no converting
        blocks = in_chunks(
            lambda part: take(self.parts, rows[part]) @ weights.T, len(rows), self.layout.width
        )
        return np.ascontiguousarray((np.vstack([np.zeros((0, len(probes))), *blocks]) + offsets).T)


class FoldPoints(Points):
    """The points of a fold, which take their features and dot products from those of all rows.

    The first training rows and all held-out rows have the given indices in `whole`. Further training rows,
    such as generated ones, may follow.
    """

    def __init__(
        self,
        parts: Sequence[Rows],
        kernel: Kernel,
        intercept: bool,
        held_out: Rows | None,
        whole: Points,
        places: Array,
        held_out_places: Array,
    ) -> None:
        super().__init__(parts, kernel, intercept, held_out, needs_matrix=True, is_searched=True)
        self._whole, self._places, self._held_out_places = whole, places, held_out_places

    @property
    def layout(self) -> ColumnLayout:
        return self._whole.layout

    def suits_layout(self) -> bool:
        """Whether the extra training rows, if any, use only columns that are in the layout of `whole`."""
        return not self.features(np.float64).outside.any()

    def features(self, dtype: type) -> Features:
        def compute() -> Features:
            shared = self._whole.features(dtype)[self._places]
            if len(shared) == self.size:
                return shared
            further = take(self.parts, np.arange(len(shared), self.size))
            return shared.followed_by(self.layout.convert([further], dtype))

        return self._memo.get(("features", dtype), compute)

    def held_out_features(self, dtype: type) -> Features:
        return self._memo.get(("held out", dtype), lambda: self._whole.features(dtype)[self._held_out_places])

    def _products(self, dtype: type) -> Array:
        products = np.empty((self.size, self.size), dtype)
        features, count = self.features(dtype), len(self._places)
        products[:count] = self._with_training_rows(self._places, features[:count], dtype)
        products[count:, :count] = products[:count, count:].T
        products[count:, count:] = features[count:].all_products()
        return products

    def _held_out_products(self, dtype: type) -> Array:
        return self._with_training_rows(self._held_out_places, self.held_out_features(dtype), dtype)

    def _with_training_rows(self, places: Array, rows: Features, dtype: type) -> Array:
        """Return the dot products of the `rows` at `places` in `whole` with this fold's training rows."""
        shared = self._whole.products(dtype)[places].take(self._places, axis=1)
        return np.hstack([shared, rows.products(self.features(dtype)[len(self._places) :])])
