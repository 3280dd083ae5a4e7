"""The Cholesky factorisation, on one BLAS thread and without holding the GIL.

SciPy's Python wrappers hold the GIL, so threads could not factor several matrices at once. Its Cython
interface gives the same LAPACK routines as plain C functions, and ctypes releases the GIL to call them.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import cython_lapack

from usvm._runtime.threads import serial_blas
from usvm._runtime.types import Array


class Cholesky:
    """A = L Lᵀ, for the symmetric A = `matrix` + diag(`ridge`) + `offset` in every entry.

    Raises `LinAlgError` unless A is positive definite.
    """

    def __init__(
        self, matrix: Array, ridge: Array | float = 0.0, offset: float = 0.0, overwrite: bool = False
    ) -> None:
        self._size = size = len(matrix)
        out = np.ascontiguousarray(matrix, np.float64) if overwrite else None
        self._factor = np.add(matrix, offset, out, dtype=np.float64, order="C")  # LAPACK sees its transpose
        if self._factor.shape != (size, size):
            raise ValueError(f"A matrix of shape {matrix.shape} is not square.")
        self._factor.flat[:: size + 1] += ridge
        _call("dpotrf", b"L", size, self._factor, max(size, 1))

    def solve(self, right: Array) -> Array:
        """A⁻¹ right, for a matrix `right`."""
        size, stride = self._size, max(self._size, 1)
        if right.ndim != 2 or len(right) != size:
            raise ValueError(f"A system of {size} rows has no right side of shape {right.shape}.")
        solution = np.array(right, dtype=np.float64, order="F")
        _call("dpotrs", b"L", size, right.shape[1], self._factor, stride, solution, stride)
        return solution

    def inverse_root(self) -> Array:
        """The upper triangular R with A⁻¹ = R Rᵀ."""
        root, size = np.zeros(self._factor.shape), self._size
        for row in range(size):  # several times as fast as `np.triu`
            root[row, row:] = self._factor[row, row:]
        _call("dtrtri", b"L", b"N", size, root, max(size, 1))
        return root


@cache
def _routine(name: str, arguments: int) -> Any:
    capsule, function = cython_lapack.__pyx_capi__[name], ctypes.PYFUNCTYPE
    name_of = function(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer_of = function(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule))
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _pointer(value: bytes | int | Array) -> Any:
    if isinstance(value, np.ndarray):
        return value.ctypes.data
    return value if isinstance(value, bytes) else ctypes.byref(ctypes.c_int(value))


def _call(name: str, *arguments: bytes | int | Array) -> None:
    """Call a LAPACK routine, passing each argument by address and appending its status argument."""
    status = ctypes.c_int()
    routine = _routine(name, len(arguments) + 1)
    with serial_blas():
        routine(*map(_pointer, arguments), ctypes.byref(status))
    if status.value:
        raise np.linalg.LinAlgError("The system is not positive definite.")
