"""Reading MATLAB's structs, in which every value is a matrix, however they arrive in Python."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from usvm._runtime.errors import InputError
from usvm._runtime.types import Array, Rows

Axis: TypeAlias = Literal["rows", "columns"]


def _unboxed(value: Any) -> Any:
    while isinstance(value, np.ndarray) and value.size == 1 and (value.dtype == object or value.dtype.names):
        value = value.flat[0]
    return value


def field(struct: Any, name: str) -> Any:
    """A field's value, or None if it is missing or empty."""
    struct = _unboxed(struct)
    if isinstance(struct, np.void):
        struct = {key: struct[key] for key in struct.dtype.names or ()}
    value = _unboxed(struct.get(name) if isinstance(struct, Mapping) else getattr(struct, name, None))
    return None if value is None or 0 in np.shape(value) else value


def required(struct: Any, name: str, owner: str) -> Any:
    if (value := field(struct, name)) is None:
        raise InputError(f"{owner}.{name} is missing or empty.")
    return value


def numbers(value: Any) -> list[float]:
    """Convert a scalar, a vector or None to a list of floats."""
    return [] if value is None else np.ravel(value).astype(float).tolist()


def whole(value: Any, name: str) -> int:
    """Convert a non-negative whole number to an int. MATLAB usually stores integers as doubles."""
    values = numbers(value)
    if len(values) != 1 or not values[0].is_integer() or values[0] < 0:
        raise InputError(f"{name} must be a whole number of at least 0, not {value!r}.")
    return int(values[0])


def text(value: Any) -> str:
    return "".join(map(str, np.ravel(value)))


def layout_of(*structs: Any, given: Axis | None = None) -> Axis:
    """Return whether examples are X's rows or columns. The first y that matches only one axis decides."""
    if given not in (None, "rows", "columns"):
        raise InputError(f"examples_in must be 'rows', 'columns' or None, not {given!r}.")
    for struct in () if given else structs:
        X, y = field(struct, "X"), field(struct, "y")
        if np.ndim(X) == 2 and y is not None and np.shape(X).count(np.size(y)) == 1:
            return "rows" if np.shape(X)[0] == np.size(y) else "columns"
    return given or "rows"


def examples(value: Any, layout: Axis, axis: int, size: int) -> Rows:
    """Return the matrix with one example per row, given the `size` of its `axis`. `layout` breaks a tie."""
    X: Rows = value if sp.issparse(value) else np.atleast_2d(np.asarray(value, dtype=np.float64))
    X = X.T if layout == "columns" else X
    return X.T if X.shape[axis] != size == X.shape[1 - axis] else X


def labelled(struct: Any, name: str, layout: Axis) -> tuple[Rows, Array]:
    y = np.array(numbers(required(struct, "y", name)))
    X = examples(required(struct, "X", name), layout, 0, len(y))
    if X.shape[0] != len(y):
        raise InputError(f"{name}.y has {len(y)} labels, but {name}.X is {X.shape[0]} by {X.shape[1]}.")
    if wrong := set(y.tolist()) - {-1, 1}:
        raise InputError(f"{name}.y must hold +1 and -1 only, but it holds {min(wrong):g}.")
    return X, y.astype(int)
