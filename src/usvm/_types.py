"""Type aliases shared by all layers."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# Examples, one to a row: a two-dimensional array or a CSR matrix; at the public surface, a data frame too.
Rows: TypeAlias = Any
