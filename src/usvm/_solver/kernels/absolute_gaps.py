"""Sums of absolute differences, which BLAS cannot compute.

A compiled loop is several times as fast as NumPy, but loading Numba takes longer than a small job does. So
NumPy serves until it has spent that long. Both add in the same order, and agree to the last bit.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from usvm._runtime.types import Array

_WORTH_AN_IMPORT = 2**28  # differences
_done = 0


def subtract_absolute_gaps(left: Array, by_column: Array, first: int, out: Array) -> None:
    """Subtract from `out` the L1 distances of the rows of `left` and of `by_column.T[first:]`."""
    global _done
    _done += out.size * len(by_column)
    if _done > _WORTH_AN_IMPORT:
        _compiled()(left, by_column, first, out)
        return
    gaps = np.empty(out.shape)
    for own, other in zip(left.T, by_column[:, first:], strict=True):
        out -= np.abs(np.subtract(own[:, None], other, out=gaps), out=gaps)


@cache
def _compiled() -> Callable[[Array, Array, int, Array], None]:
    from usvm._runtime.jit import compiled

    return compiled(_loop)


def _loop(left: Array, by_column: Array, first: int, out: Array) -> None:
    for i in range(len(out)):
        for k in range(len(by_column)):
            own = left[i, k]
            for j in range(out.shape[1]):
                out[i, j] -= abs(own - by_column[k, np.uint64(first + j)])
