"""The compilation policy: lazy, cached where a folder is writable, and free of the interpreter lock."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

_F = TypeVar("_F", bound=Callable[..., Any])


def _compile(function: _F, fastmath: set[str] | bool) -> _F:
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return cast(_F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # nowhere to write the cache
        return cast(_F, numba.njit(**options)(function))


def compiled(function: _F) -> _F:
    """Compile with IEEE arithmetic."""
    return _compile(function, False)


def vectorised(function: _F) -> _F:
    """Compile a hot loop over checked inputs: no NaN may arise, and sums may be reordered."""
    return _compile(function, {"nnan", "nsz", "contract", "reassoc"})


def _bits(context: Any, value: Any) -> Any:
    integer = ir.IntType(value.bitwidth)
    signature = getattr(numba.types, f"int{value.bitwidth}")(value)
    return signature, lambda _, builder, __, args: builder.bitcast(args[0], integer)


def _float32_from(context: Any, bits: Any) -> Any:
    return numba.types.float32(numba.types.int32), lambda _, builder, __, args: builder.bitcast(
        args[0], ir.FloatType()
    )


# Reinterpreting a float as the integer of its width lets LLVM vectorise a maximum and an exponential.
bits_of: Callable[[Any], Any]
float32_from: Callable[[Any], Any]
if numba.config.DISABLE_JIT:
    bits_of = lambda value: value.view(f"i{value.itemsize}")  # noqa: E731
    float32_from = operator.methodcaller("view", np.float32)
else:
    bits_of, float32_from = intrinsic(_bits), intrinsic(_float32_from)
