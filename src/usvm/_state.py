"""What a storable class gives to the store in `__usvm_state__`, and takes back in `__usvm_restore__`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from usvm._types import Array, Rows, is_sparse

_CSR = "data", "indices", "indptr"


@dataclass
class State:
    """An object as plain data. A state that was read may be damaged, so its readers check what they take."""

    about: dict[str, Any] = field(default_factory=dict)  # JSON
    arrays: dict[str, Array] = field(default_factory=dict)
    parts: dict[str, Any] = field(default_factory=dict)  # storable objects; within the store, their states
    version: int = 1  # the oldest model format that can hold it
    kind: str = ""  # the name of the object's class, which the store sets
    plain: Any = None  # for `__usvm_restore__`: the object as plain data, read and checked by the store

    def floats(self, name: str, *shape: int) -> Array:
        array = self.arrays[name]
        require(array.dtype.kind == "f" and array.shape == shape and np.isfinite(array).all(), name)
        return array.astype(np.float64, copy=False)

    def increasing(self, name: str, limit: int) -> Array:
        """Distinct positions below `limit`, in order."""
        array = self.arrays[name]
        require(array.dtype.kind == "i" and array.ndim == 1 and ((array >= 0) & (array < limit)).all(), name)
        require((np.diff(array) > 0).all(), name)
        return array

    def put_rows(self, name: str, rows: Rows) -> None:
        if is_sparse(rows):
            self.arrays |= {f"{name}_{part}": getattr(rows, part) for part in _CSR}
        else:
            self.arrays[name] = rows

    def rows(self, name: str, count: int, width: int) -> Rows:
        if name in self.arrays:
            return self.floats(name, count, width)
        indices, indptr = self.arrays[f"{name}_indices"], self.arrays[f"{name}_indptr"]
        require(indices.dtype.kind == indptr.dtype.kind == "i", f"{name}_indices")
        require((np.diff(indptr) >= 0).all(), f"{name}_indptr")
        matrix = sparse.csr_matrix(
            (self.floats(f"{name}_data", len(indices)), indices, indptr), (count, width)
        )
        matrix.check_format(full_check=True)  # compiled code trusts these indices
        rows: Rows = matrix
        return rows


def require(condition: Any, name: str) -> None:
    """Refuse a damaged entry of a state. The store adds the file's name."""
    if not condition:
        raise ValueError(f"{name!r} has a wrong type, shape or value.")
