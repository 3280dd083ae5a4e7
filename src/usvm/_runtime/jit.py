"""The compilation policy: lazy, cached where possible, and releasing the GIL.

Compiled functions cannot allocate arrays, so the caller passes in every array that they use. In return they
need no reference counting, and load from the cache without Numba's runtime.
"""

import operator
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, serialize
from numba.extending import intrinsic

_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


class _CheckedCode(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Stores a checksum with the machine code, which would crash the process if it were damaged."""

    def reduce(self, result: Any) -> tuple[bytes, int]:
        content = serialize.dumps(super().reduce(result))
        return content, self._checksum(content)

    def rebuild(self, context: Any, stored: tuple[bytes, int]) -> Any:
        content, checksum = stored
        if checksum != self._checksum(content):
            raise ValueError("The cached code is damaged, or has another source or other options.")
        return super().rebuild(context, pickle.loads(content))

    def _checksum(self, content: bytes) -> int:
        origin = self.locator.get_source_stamp(), _OPTIONS
        return zlib.crc32(content + repr(origin).encode())


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A cache that falls back to compiling when an entry cannot be read or written."""

    _impl_class = _CheckedCode

    def load_overload(self, arguments: Any, context: Any) -> Any:
        try:
            # The public method first imports all of Numba's library, which finished code does not need.
            result = self._load_overload(arguments, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # After a write that failed, the index can point at the code for other types.
        return result if result is not None and result.signature.args == arguments else None

    def save_overload(self, arguments: Any, result: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(arguments, result)


def _compile(function: _F, fastmath: set[str] | bool) -> _F:
    dispatcher = numba.njit(fastmath=fastmath, **_OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # nowhere to write the cache
        dispatcher._cache = _Cache(function)  # what cache=True does, with Numba's own class
    return cast(_F, dispatcher)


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
    signature = numba.types.float32(numba.types.int32)
    return signature, lambda _, builder, __, args: builder.bitcast(args[0], ir.FloatType())


def _prefetch(context: Any, array: Any, position: Any) -> Any:
    def generate(target: Any, builder: Any, signature: Any, args: Any) -> None:
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        start = target.make_array(array)(target, builder, args[0]).data
        address = builder.bitcast(builder.gep(start, [args[1]]), pointer)
        for_reading, every_level, as_data = word(0), word(3), word(1)
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [address, for_reading, every_level, as_data])

    return numba.types.void(array, numba.types.intp), generate


# Reinterpreting a float as the integer of its width lets LLVM vectorise a maximum and an exponential.
bits_of: Callable[[Any], Any]
float32_from: Callable[[Any], Any]
# Starts to fetch the entry at this flat position from memory. A position outside the array is harmless.
prefetch: Callable[[Any, Any], None]
if numba.config.DISABLE_JIT:
    bits_of = lambda value: value.view(f"i{value.itemsize}")  # noqa: E731
    float32_from = operator.methodcaller("view", np.float32)
    prefetch = lambda array, position: None  # noqa: E731
else:
    bits_of, float32_from, prefetch = intrinsic(_bits), intrinsic(_float32_from), intrinsic(_prefetch)
