"""The kernel matrix of a training problem, computed in blocks on demand."""

from abc import ABC, abstractmethod

import numpy as np

from usvm._runtime.errors import InputError
from usvm._runtime.threads import chunks
from usvm._runtime.types import Array, is_sparse
from usvm._solver.kernels.features import Features
from usvm._solver.kernels.kernel import BLOCK_ENTRIES, CANCELLATION_LIMIT, Kernel
from usvm._solver.kernels.points import Points

WHOLE_LIMIT = 4096  # rows; a larger matrix is not worth computing whole
_FLOPS_AT_A_TIME = 1e10  # multiply-adds between two checks for Ctrl-C
_LARGEST_VALUE = 1e100  # leaves room for the squares and sums that the solver forms


class Gram(ABC):
    """A Gram matrix of `size` rows, computed in blocks. Row and column numbers are always ascending."""

    size: int
    diagonal: Array
    dtype: type = np.float64  # of the blocks
    depth: int = 0  # multiply-adds for one entry

    @abstractmethod
    def block(self, rows: Array, columns: Array | None = None, out: Array | None = None) -> Array:
        """K[rows][:, columns]; whole rows by default."""

    def whole(self) -> Array:
        out: Array = np.empty((self.size, self.size), self.dtype)
        for rows in self.batches(self.size):
            self.block(np.arange(self.size)[rows], out=out[rows])
        return out

    def batches(self, count: int) -> list[slice]:
        """Slices of `count` whole rows, each quick enough to compute between two checks for Ctrl-C."""
        return chunks(count, self.size, min(4 * BLOCK_ENTRIES, _FLOPS_AT_A_TIME / max(self.depth, 1)))

    def restricted(self, rows: Array) -> "Gram":
        """K[rows][:, rows]."""
        return _Restricted(self, rows)

    def in_double(self) -> "Gram":
        return self

    def rounding(self, beta: Array, values: Array) -> float:
        """An estimate of the largest error in `values`, which is Kβ from this matrix's blocks."""
        lengths = np.sqrt(np.abs(self.diagonal))
        return float(np.finfo(np.float64).eps * lengths.max() * np.linalg.norm(beta * lengths))


def _deliver(block: Array, out: Array | None) -> Array:
    if out is None:
        return block
    out[:] = block
    return out


class MatrixGram(Gram):
    """A matrix that the caller computed."""

    def __init__(self, points: Points) -> None:
        matrix, self._held_out = points.raw(), points.held_out
        self._matrix = matrix.toarray() if is_sparse(matrix) else matrix
        self.size, self.diagonal = len(self._matrix), self._matrix.diagonal().copy()

    def block(self, rows: Array, columns: Array | None = None, out: Array | None = None) -> Array:
        return _deliver(self._matrix[rows if columns is None else np.ix_(rows, columns)], out)

    def held_out(self, coefficients: Array) -> Array:
        return np.asarray(self._held_out @ coefficients)


class _Restricted(Gram):
    """Some rows of another matrix, and the same columns."""

    def __init__(self, parent: Gram, rows: Array) -> None:
        self._parent, self._rows = parent, rows
        self.size, self.diagonal = len(rows), parent.diagonal[rows]
        self.dtype, self.depth = parent.dtype, parent.depth

    def block(self, rows: Array, columns: Array | None = None, out: Array | None = None) -> Array:
        return self._parent.block(
            self._rows[rows], self._rows if columns is None else self._rows[columns], out
        )


class WithMean(Gram):
    """Another matrix with one more row and column: the mean of `rows` in feature space."""

    def __init__(self, parent: Gram, rows: Array) -> None:
        mean = sum(parent.block(rows[batch]).sum(axis=0) for batch in parent.batches(len(rows))) / len(rows)
        self._parent, self._mean = parent, np.append(mean, np.asarray(mean)[rows].mean())
        self.size, self.depth = parent.size + 1, parent.depth
        self.diagonal = np.append(parent.diagonal, self._mean[-1])

    def block(self, rows: Array, columns: Array | None = None, out: Array | None = None) -> Array:
        wanted = np.arange(self.size) if columns is None else columns
        block = np.empty((len(rows), len(wanted)))
        i, j = np.searchsorted(rows, self.size - 1), np.searchsorted(wanted, self.size - 1)
        if i and j:
            block[:i, :j] = self._parent.block(rows[:i], None if columns is None else columns[:j])
        block[i:], block[:, j:] = self._mean[wanted], self._mean[rows, None]
        return _deliver(block, out)


class CallableGram(Gram):
    """The adaptive kernel, or the caller's function."""

    def __init__(self, points: Points, kernel: Kernel) -> None:
        self._points, self._kernel, self._X = points, kernel, points.arguments(kernel)
        self.size, self.depth = points.size, self._X.shape[1]
        self.diagonal = np.ones(self.size)
        if kernel.metric is None:
            tiles = [self._X[rows] for rows in chunks(self.size, 1, 128)]
            self.diagonal = np.concatenate([kernel.call(tile, tile).diagonal() for tile in tiles])

    def block(self, rows: Array, columns: Array | None = None, out: Array | None = None) -> Array:
        return _deliver(
            self._kernel.call(self._X[rows], self._X if columns is None else self._X[columns]), out
        )

    def whole(self) -> Array:
        return super().whole() if self._kernel.metric is None else self._kernel.call(self._X, self._X)

    def held_out(self, coefficients: Array) -> Array:
        return self._kernel.called_sums(self._points.held_out_arguments(self._kernel), self._X, coefficients)


class ProductGram(Gram):
    """A kernel that is a function of dot products, which BLAS computes."""

    def __init__(self, points: Points, kernel: Kernel, dtype: type) -> None:
        self.points, self.kernel, self.dtype = points, kernel, dtype
        with np.errstate(over="ignore"):
            self.features = points.features(dtype)
        self.size, self.depth = points.size, self.features.entries // points.size
        self._longest = float(self.features.norms.max())
        self._nearest = 0.0  # the largest RBF value so far between two different rows
        self._last: tuple[Array, Features] | None = None
        self._probed: Array | None = None
        _refuse_overflow(kernel, self._longest)
        norms = self.features.norms
        self.diagonal = np.ones(self.size) if kernel.kind == "rbf" else kernel.of_products(norms.copy())

    def block(self, rows: Array, columns: Array | None = None, out: Array | None = None) -> Array:
        left, right = self.features[rows], self.features
        own = rows  # each row's diagonal column in the block, or −1
        if columns is not None:
            last = self._last  # shrinking asks for the same columns again and again
            if last is None or last[0] is not columns:
                last = self._last = columns, self.features[columns]
            right = last[1]
            own = np.minimum(np.searchsorted(columns, rows), len(columns) - 1)
            own = np.where(columns[own] == rows, own, -1)
        products = left.products(right, out=out)
        return self._transform(products, left, right, own, products)

    def whole(self) -> Array:
        products = self.points.products(self.dtype)
        if self.kernel.kind == "linear":
            return products
        out = None if self.points.is_searched else products
        if self.dtype is np.float64:
            return self.kernel.square(products, self.features, out)
        return self._transform(products, self.features, self.features, np.arange(self.size), out)

    def held_out(self, coefficients: Array) -> Array:
        """k(held-out rows, training rows) @ coefficients."""
        left = self.points.held_out_features(self.dtype)
        if self.kernel.kind == "linear":
            return left.times(self.features.combine(coefficients))
        kept = self.points.held_out_products.get(self.dtype)
        used = np.flatnonzero(coefficients.any(axis=1)) if kept is None else slice(None)
        right, coefficients = self.features[used], coefficients[used].astype(self.dtype)
        values = np.zeros((len(left), coefficients.shape[1]))
        for rows in chunks(len(left), len(right), BLOCK_ENTRIES) if len(right) else []:
            part = left[rows]
            products = part.products(right) if kept is None else kept[rows]
            out = products if kept is None else None
            values[rows] = self._transform(products, part, right, np.full(len(part), -1), out) @ coefficients
        return values

    def _transform(
        self, products: Array, left: Features, right: Features, own: Array, out: Array | None
    ) -> Array:
        out = np.empty_like(products) if out is None else out
        if self.kernel.kind == "rbf" and self.dtype is np.float32:
            from usvm._solver.kernels import float32  # imported late: least squares must not load Numba

            nearest = float32.gaussian(products, left.norms, right.norms, self.kernel.gamma, own, out)
            self._nearest = max(self._nearest, nearest)
            return out
        if out is not products:
            out[:] = products
        return self.kernel.transform(out, left, right)

    def in_double(self) -> "ProductGram":
        if self.dtype is np.float64:
            return self
        return ProductGram(self.points, self.kernel, np.float64)

    def rounding(self, beta: Array, values: Array) -> float:
        rbf = self.kernel.kind == "rbf"
        reach = self.kernel.gamma * self._longest
        if self.dtype is np.float64:
            return super().rounding(beta, values) * (1 + min(reach, CANCELLATION_LIMIT) if rbf else 1)
        # Measure the error common to all rows on the probes. `entry` covers a close pair that they miss.
        measured = np.abs(self._exact_values(beta) - values[self.points.probes()[0]]).max()
        entry = 2 * reach * self._nearest if rbf else np.abs(self.diagonal).max()
        return float(3 * measured + np.finfo(np.float32).eps * entry * np.abs(beta).max())

    def _exact_values(self, beta: Array) -> Array:
        """Kβ on the probes, in float64."""
        _, probes = self.points.probes()
        if self.size > WHOLE_LIMIT:
            used = np.flatnonzero(beta)
            values = self.kernel.transform(self.points.probe_products(used), probes, self.features[used])
            return values @ beta[used]
        if self._probed is None:  # cached, because a small matrix serves many solves
            self._probed = self.kernel.transform(self.points.probe_products().copy(), probes, self.features)
        return self._probed @ beta

    def fits_single(self) -> bool:
        """Whether all products and kernel values stay well inside float32's range."""
        return bool(1e-10 < self._longest < 1e15 and 1e-10 < np.abs(self.diagonal).max() < 1e10)


def gram_of(points: Points, kernel: Kernel) -> MatrixGram | CallableGram | ProductGram:
    """The matrix of any kernel, in float64."""
    if not kernel.is_given:
        return ProductGram(points, kernel, np.float64)
    return CallableGram(points, kernel) if kernel.is_called else MatrixGram(points)


def _refuse_overflow(kernel: Kernel, longest: float) -> None:
    if not longest < _LARGEST_VALUE:
        raise InputError("The features are too large for a kernel to be computed: scale them.")
    base = kernel.gamma * longest + abs(kernel.coef0)
    if kernel.kind == "poly" and kernel.degree * np.log(max(base, 1)) > np.log(_LARGEST_VALUE):
        raise InputError(
            f"The polynomial kernel overflows with degree={kernel.degree} and gamma={kernel.gamma:.3g}: "
            "lower degree or gamma, or scale the features."
        )
