"""Kernel rows kept in memory: all of them if they are few, and otherwise those used last."""

import numpy as np

from usvm._jit import vectorised
from usvm._kernels.gram import Gram
from usvm._threads import in_slices, stop_if_cancelled
from usvm._types import Array

WHOLE_LIMIT = 4096  # rows; a larger matrix is not worth computing whole


class RowCache:
    """At most `budget` bytes of rows of `gram`. One that holds the whole matrix never changes."""

    def __init__(self, gram: Gram, budget: float, buffer: Array | None = None) -> None:
        self.gram, self.budget = gram, budget
        size = gram.size
        capacity = int(min(size, max(1, budget // (size * np.dtype(gram.dtype).itemsize))))
        self.is_whole = capacity == size <= WHOLE_LIMIT and buffer is None
        self.slots = np.arange(size) if self.is_whole else np.full(size, -1)  # of each row, or −1
        if self.is_whole:
            self.values = gram.whole()
            return
        self._buffer = np.empty(capacity * size, gram.dtype) if buffer is None else buffer
        capacity = min(capacity, len(self._buffer) // size)
        self.values = self._buffer[: capacity * size].reshape(capacity, size)
        self._rows = np.full(capacity, -1)  # of each slot, or −1
        self._used = np.zeros(capacity, int)
        self._clock = self._filled = 0
        self._seen = np.zeros(size, bool)
        self.repeated = 0.0  # work on rows computed before, in units of computing one row

    def times(self, rows: Array, coefficients: Array) -> Array:
        """K[:, rows] @ coefficients, in float64."""
        total = np.zeros(self.gram.size)
        slots = self.slots[rows]
        held = slots >= 0
        self._accumulate(slots[held], coefficients[held], total)
        if self.is_whole:
            return total
        self._clock += 1
        self._used[slots[held]] = self._clock
        rows, coefficients = rows[~held], coefficients[~held]
        self.repeated += held.sum() * 30 / (self.gram.depth + 60) + self._seen[rows].sum()
        self._seen[rows] = True
        for batch in self.gram.batches(len(rows)):
            for start in range(batch.start, batch.stop, len(self.values)):
                stop_if_cancelled()
                part = slice(start, min(start + len(self.values), batch.stop))
                self._accumulate(self._load(rows[part]), coefficients[part], total)
        return total

    def square(self, rows: Array) -> Array:
        """K[rows][:, rows], computing only what no held row gives."""
        if self.is_whole and len(rows) == self.gram.size:
            return self.values
        out = np.empty((len(rows), len(rows)), self.gram.dtype)
        slots = self.slots[rows]
        in_slices(lambda part: _gather(self.values, slots[part], rows, out[part]), len(rows), 2 * len(rows))
        if (slots < 0).any():
            out[slots < 0] = self.gram.block(rows[slots < 0], rows)
        return out

    def shrunk(self, rows: Array) -> "RowCache":
        """A cache of K[rows][:, rows] that takes over this one's memory and contents, and leaves it empty."""
        child = RowCache(self.gram.restricted(rows), self.budget, self._buffer)
        kept = np.flatnonzero(self.slots[rows] >= 0)
        kept = kept[np.argsort(self.slots[rows[kept]])]  # ascending slots: no write overtakes a read
        _gather(self.values, self.slots[rows[kept]], rows, child.values[: len(kept)])
        child._filled = len(kept)
        child.slots[kept], child._rows[: len(kept)], child._seen[kept] = np.arange(len(kept)), kept, True
        self.slots[:], self._rows[:], self._seen[:], self._filled, self.repeated = -1, -1, False, 0, 0
        return child

    def _load(self, rows: Array) -> Array:
        end = self._filled + len(rows)
        if end <= len(self.values):
            slots = np.arange(self._filled, end)
            self.gram.block(rows, out=self.values[self._filled : end])
        else:
            self._used[self._filled :] = -1
            slots = np.argsort(self._used, kind="stable")[: len(rows)]
            evicted = self._rows[slots]
            self.slots[evicted[evicted >= 0]] = -1
            self.values[slots] = self.gram.block(rows)
        self._filled = min(end, len(self.values))
        self.slots[rows], self._rows[slots], self._used[slots] = slots, rows, self._clock
        return slots

    def _accumulate(self, slots: Array, coefficients: Array, total: Array) -> None:
        # Threads take columns, not rows, so that the sums do not depend on the number of threads.
        in_slices(
            lambda part: _accumulate(self.values, slots, coefficients, part.start, total[part]),
            len(total),
            len(slots) // 8,
        )


@vectorised
def _accumulate(values: Array, slots: Array, coefficients: Array, start: int, total: Array) -> None:
    whole = len(slots) - len(slots) % 4
    for k in range(0, whole, 4):
        a, b = values[slots[k], start:], values[slots[k + 1], start:]
        c, d = values[slots[k + 2], start:], values[slots[k + 3], start:]
        p, q, r, s = coefficients[k], coefficients[k + 1], coefficients[k + 2], coefficients[k + 3]
        for j in range(len(total)):
            total[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
    for k in range(whole, len(slots)):
        a, p = values[slots[k], start:], coefficients[k]
        for j in range(len(total)):
            total[j] += p * a[j]


@vectorised
def _gather(values: Array, slots: Array, columns: Array, out: Array) -> None:
    for i in range(len(slots)):
        if slots[i] >= 0:
            source, target = values[slots[i]], out[i]
            for j in range(len(columns)):
                target[j] = source[np.uint64(columns[j])]
