"""The compiled loops of float32 kernel blocks: products of sparse columns, and the RBF exponential."""

import numpy as np

from usvm._runtime.jit import bits_of, float32_from, vectorised
from usvm._runtime.threads import CACHE_ENTRIES, in_chunks
from usvm._runtime.types import Array, SparseRows

_PANEL = 128  # rows of `right` that are made dense at a time, few enough to stay in a core's cache


def add_products(left: SparseRows, right: SparseRows, out: Array) -> None:
    """Add left @ right.T to `out`. Both matrices must have few columns."""
    left_arrays, right_arrays = _arrays(left), _arrays(right)

    def add(span: slice) -> None:
        panel = np.zeros((left.shape[1], _PANEL), np.float32)
        _add_panels(*left_arrays, *right_arrays, span.start, span.stop, panel, out)

    in_chunks(add, out.shape[1], len(out), 8 * CACHE_ENTRIES)


def _arrays(rows: SparseRows) -> tuple[Array, Array, Array]:
    """Return the CSR arrays in fixed dtypes, to compile only once. Unsigned indices need no sign check."""
    return rows.data, rows.indices.astype(np.uint32), rows.indptr.astype(np.int64)


@vectorised
def _add_panels(
    values: Array,
    columns: Array,
    starts: Array,
    right_values: Array,
    right_columns: Array,
    right_starts: Array,
    first: int,
    last: int,
    panel: Array,
    out: Array,
) -> None:
    for start in range(first, last, _PANEL):
        count = min(_PANEL, last - start)
        for j in range(count):
            for k in range(right_starts[start + j], right_starts[start + j + 1]):
                panel[right_columns[k], j] = right_values[k]
        for i in range(len(out)):
            end = starts[i + 1] - 1
            for k in range(starts[i], end + 1, 4):  # four values at a time, padded with zeros
                a, b = columns[k], columns[min(k + 1, end)]
                c, d = columns[min(k + 2, end)], columns[min(k + 3, end)]
                p = values[k]
                q = values[k + 1] if k + 1 <= end else np.float32(0)
                r = values[k + 2] if k + 2 <= end else np.float32(0)
                s = values[k + 3] if k + 3 <= end else np.float32(0)
                for j in range(count):
                    term = p * panel[a, j] + q * panel[b, j] + r * panel[c, j] + s * panel[d, j]
                    out[i, np.uint64(start + j)] += term
        for j in range(count):
            for k in range(right_starts[start + j], right_starts[start + j + 1]):
                panel[right_columns[k], j] = 0


def gaussian(products: Array, left: Array, right: Array, gamma: float, own: Array, out: Array) -> float:
    """Write exp(−γ(left + right − 2·products)), and return the largest value between two different rows.

    `own` gives, for each row, the column that is the same example, or −1.
    """
    scale = gamma / np.log(2)
    left, right = (scale * left).astype(np.float32), (scale * right).astype(np.float32)

    def run(rows: slice) -> float:
        if out is not products:
            out[rows] = products[rows]
        return _exponentiate(out[rows], left[rows], right, np.float32(2 * scale), own[rows])

    return max(in_chunks(run, len(out), out.shape[1], 2 * CACHE_ENTRIES))


@vectorised
def _exponentiate(block: Array, left: Array, right: Array, scale: np.float32, own: Array) -> float:
    f = np.float32
    largest = np.int32(0)
    for i in range(block.shape[0]):
        row, offset = block[i], left[i]
        if own[i] >= 0:
            row[own[i]] = f(-1e30)
        for j in range(len(row)):
            # 2^x = 2^whole · 2^part. The floor of 2^−60 keeps slow subnormals out of later products.
            x = min(max(scale * row[j] - (offset + right[j]), f(-60)), f(0))
            whole = np.floor(x + f(0.5))
            part = x - whole
            # The Chebyshev interpolant of 2^part on [−½, ½], good to 3e-9.
            power = f(0.000154614447)
            power = power * part + f(0.00134004282)
            power = power * part + f(0.00961805668)
            power = power * part + f(0.0555032723)
            power = power * part + f(0.240226509)
            power = power * part + f(0.693147207)
            bits = np.int32(bits_of(power * part + f(1)) + (np.int32(whole) << 23))
            row[j] = float32_from(bits)
            largest = max(largest, bits)
        if own[i] >= 0:
            row[own[i]] = 1
    return float(float32_from(largest))
