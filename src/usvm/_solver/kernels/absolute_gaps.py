"""Sums of absolute differences, which BLAS cannot compute.

A compiled loop is several times as fast as NumPy, but loading Numba takes longer than a small job does, and
prediction never loads it. Both versions add in the same order, and agree to the last bit.
"""

import sys
from collections.abc import Callable
from functools import cache

import numpy as np

from usvm._runtime.types import Array

Subtraction = Callable[[Array, Array, int, Array], None]
_WORTH_AN_IMPORT = 2**24  # differences per training matrix; a search computes dozens of such matrices


def subtraction_for(n_in_training: int) -> Subtraction:
    """Return a function that subtracts from `out` the L1 distances of `left` to `by_column.T[first:]`."""
    return _compiled() if n_in_training > _WORTH_AN_IMPORT or "numba" in sys.modules else _with_numpy


def _with_numpy(left: Array, by_column: Array, first: int, out: Array) -> None:
    gaps = np.empty(out.shape)
    for own, other in zip(left.T, by_column[:, first:], strict=True):
        out -= np.abs(np.subtract(own[:, None], other, out=gaps), out=gaps)


@cache
def _compiled() -> Subtraction:
    from usvm._runtime.jit import compiled

    return compiled(_loop)


def _loop(left: Array, by_column: Array, first: int, out: Array) -> None:
    for i in range(len(out)):
        for k in range(len(by_column)):
            own = left[i, k]
            for j in range(out.shape[1]):
                out[i, j] -= abs(own - by_column[k, np.uint64(first + j)])
