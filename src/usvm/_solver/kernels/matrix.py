"""The kernel matrix as the iterative solvers see it: cached rows, in the cheapest precision that will do.

Importing this loads Numba.
"""

import os

import numpy as np

from usvm._runtime.jit import vectorised
from usvm._runtime.memo import Memo
from usvm._runtime.threads import chunks, stop_if_cancelled, thread_count
from usvm._runtime.types import Array
from usvm._solver.kernels.features import Features
from usvm._solver.kernels.gram import WHOLE_LIMIT, CallableGram, Gram, MatrixGram, ProductGram, gram_of
from usvm._solver.kernels.kernel import Kernel
from usvm._solver.kernels.points import Points

_SINGLE_ABOVE = 200  # rows; smaller problems gain nothing from float32
_SINGLE_TOL = 1e-4  # float32 cannot meet a tighter `tol`
_FEWEST_HELD = 8  # the fewest rows to cache, whatever the budget


class KernelMatrix:
    """One kernel on one set of rows, for any number of fits.

    Parameters
    ----------
    gram : Gram
        The blocks in the precision to start with.
    cache_size : float
        In MB.
    features : Features, optional
        X with K = XXᵀ, where the solver should work with weights and form no matrix.
    """

    def __init__(self, gram: Gram, cache_size: float, features: Features | None = None) -> None:
        self.gram = gram
        self.features = features
        self.budget = cache_size * 2**20
        self._memo = Memo()

    @classmethod
    def of(cls, points: Points, kernel: Kernel, tol: float, cache_size: float) -> "KernelMatrix":
        _refuse_if_too_large(points, kernel, cache_size)
        if kernel.is_given:
            return cls(gram_of(points, kernel), cache_size)
        if points.keeps_weights:
            return cls(ProductGram(points, kernel, np.float64), cache_size, points.features(np.float64))
        products = ProductGram(points, kernel, _precision(points, tol))
        return cls(products if products.fits_single() else products.in_double(), cache_size)

    @staticmethod
    def share_products(points: Points, tol: float, cache_size: float) -> bool:
        """Compute the dot products that several kernels will share, if there is room for all of them."""
        if points.size > WHOLE_LIMIT or 8 * points.size**2 * (thread_count() + 1) > cache_size * 2**20:
            return False
        with np.errstate(over="ignore", invalid="ignore"):
            points.products(_precision(points, tol))
            points.share_held_out(_precision(points, tol))
        return True

    def threads(self, wanted: int | None = None) -> int | None:
        """The limit on threads that solve on this matrix at once. Only a whole matrix can be shared."""
        if self.features is not None:
            return wanted
        return wanted if self._fits_whole and self.cache().is_whole else 1

    @property
    def _fits_whole(self) -> bool:
        return self.gram.size <= WHOLE_LIMIT and 12 * self.gram.size**2 <= self.budget

    def cache(self, *, double: bool = False) -> "RowCache":
        """Return the row cache in the starting precision, or in float64 if `double`."""
        double = double and self.gram.dtype is not np.float64
        if not self._fits_whole:
            self._memo.forget(not double)  # one cache at a time keeps within the budget
        return self._memo.get(double, lambda: RowCache(self._gram(double), self.budget))

    def _gram(self, double: bool) -> Gram:
        return self.gram.in_double() if double else self.gram

    def held_out(self, coefficients: Array, *, double: bool) -> Array:
        """k(held-out rows, training rows) @ coefficients."""
        gram = self._gram(double)
        assert isinstance(gram, ProductGram | MatrixGram | CallableGram)
        return gram.held_out(coefficients)


def _precision(points: Points, tol: float) -> type:
    return np.float32 if points.size > _SINGLE_ABOVE and tol >= _SINGLE_TOL else np.float64


def _refuse_if_too_large(points: Points, kernel: Kernel, cache_size: float) -> None:
    if not hasattr(os, "sysconf"):
        return
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    columns = 0 if kernel.is_given else len(points.layout.dense)
    rows = points.size * 8 * (columns + 40)
    cache = 0 if points.keeps_weights else min(cache_size * 2**20, 4 * points.size**2)
    if rows + cache > memory:
        remedy = "lower cache_size" if rows < memory else "use fewer rows, Universum rows or features"
        raise MemoryError(
            f"This fit needs about {(rows + cache) / 2**30:.1f} GB and the machine has "
            f"{memory / 2**30:.1f} GB: {remedy}."
        )


class RowCache:
    """At most `budget` bytes of rows of `gram`. One that holds the whole matrix never changes."""

    def __init__(self, gram: Gram, budget: float, buffer: Array | None = None) -> None:
        self.gram = gram
        size = gram.size
        capacity = int(min(size, max(_FEWEST_HELD, budget // (size * np.dtype(gram.dtype).itemsize))))
        self.is_whole = capacity == size <= WHOLE_LIMIT and buffer is None
        self.slots = np.arange(size) if self.is_whole else np.full(size, -1)  # each row's slot, or −1
        self.repeated = 0.0  # cost of rereading and recomputing rows, in units of computing one row
        if self.is_whole:
            self.values = gram.whole()
            return
        self._buffer = np.empty(capacity * size, gram.dtype) if buffer is None else buffer
        self.values = self._buffer[: capacity * size].reshape(capacity, size)
        self._rows = np.zeros(0, int)  # the row in each slot in use
        self._seen = np.zeros(size, bool)

    def count_reads(self, rows: int) -> None:
        if not self.is_whole:
            self.repeated += rows * 30 / (self.gram.depth + 60)

    def load(self, rows: Array, worth: Array) -> None:
        """Cache these rows, which must fit, evicting the other rows of least `worth`."""
        new = rows[self.slots[rows] < 0]
        self.repeated += self._seen[new].sum()
        self._seen[new] = True
        fresh, rest = np.split(new, [len(self.values) - len(self._rows)])
        for batch in self.gram.batches(len(fresh)):
            stop_if_cancelled()
            start = len(self._rows)
            self._rows = np.append(self._rows, fresh[batch])
            self.gram.block(fresh[batch], out=self.values[start : len(self._rows)])
            self.slots[fresh[batch]] = np.arange(start, len(self._rows))
        if len(rest):
            victims = np.argsort(np.where(np.isin(self._rows, rows), np.inf, worth[self._rows]))[: len(rest)]
            self.slots[self._rows[victims]] = -1
            for batch in self.gram.batches(len(rest)):
                stop_if_cancelled()
                self.values[victims[batch]] = self.gram.block(rest[batch])
            self.slots[rest], self._rows[victims] = victims, rest

    def times(self, rows: Array, coefficients: Array) -> Array:
        """K[:, rows] @ coefficients, in float64."""
        total = np.zeros(self.gram.size)
        if not len(rows):
            return total
        held = self.slots[rows] >= 0
        _accumulate(self.values, self.slots[rows[held]], coefficients[held], total)
        if not held.all():
            worth = np.zeros(self.gram.size)
            worth[rows] = 1
            rows, coefficients = rows[~held], coefficients[~held]
            for part in chunks(len(rows), 1, min(512, len(self.values) - 1)):
                self.load(rows[part], worth)
                _accumulate(self.values, self.slots[rows[part]], coefficients[part], total)
        return total

    def square(self, rows: Array) -> Array:
        """Return K[rows][:, rows], computing only the rows that are not cached."""
        if self.is_whole and len(rows) == self.gram.size:
            return self.values
        out: Array = np.empty((len(rows), len(rows)), self.gram.dtype)
        slots = self.slots[rows]
        _gather(self.values, slots, rows, out)
        if (slots < 0).any():
            out[slots < 0] = self.gram.block(rows[slots < 0], rows)
        return out

    def shrunk(self, rows: Array) -> "RowCache":
        """Return a cache of K[rows][:, rows]. It takes this cache's memory and contents, leaving it empty."""
        child = RowCache(self.gram.restricted(rows), self._buffer.nbytes, self._buffer)
        kept = np.flatnonzero(self.slots[rows] >= 0)
        kept = kept[np.argsort(self.slots[rows[kept]])]  # ascending slots: no write overtakes a read
        _gather(self.values, self.slots[rows[kept]], rows, child.values)
        child.slots[kept] = np.arange(len(kept))
        child._rows = kept
        child._seen[kept] = True
        self.slots[:] = -1
        self._rows = self._rows[:0]
        self._seen[:] = False
        self.repeated = 0.0
        return child


@vectorised
def _accumulate(values: Array, slots: Array, coefficients: Array, total: Array) -> None:
    whole = len(slots) - len(slots) % 4
    for k in range(0, whole, 4):
        a, b = values[slots[k]], values[slots[k + 1]]
        c, d = values[slots[k + 2]], values[slots[k + 3]]
        p, q, r, s = coefficients[k], coefficients[k + 1], coefficients[k + 2], coefficients[k + 3]
        for j in range(len(total)):
            total[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for k in range(whole, len(slots)):
        a, p = values[slots[k]], coefficients[k]
        for j in range(len(total)):
            total[j] += p * a[j]


@vectorised
def _gather(values: Array, slots: Array, columns: Array, out: Array) -> None:
    for i in range(len(slots)):
        if slots[i] >= 0:
            source, target = values[slots[i]], out[i]
            for j in range(len(columns)):
                target[j] = source[np.uint64(columns[j])]
