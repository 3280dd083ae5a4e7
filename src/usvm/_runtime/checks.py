"""Checks on the contents of a model file. Each stored class calls them from its `check` method."""

from typing import Any

import numpy as np

from usvm._runtime.types import Array, Rows, is_sparse


def require(condition: Any, name: str) -> None:
    """Raise `ValueError` for a damaged entry unless `condition` holds. The store adds the file's name."""
    if not condition:
        raise ValueError(f"{name!r} has a wrong type, shape or value.")


def require_floats(values: Rows, name: str, *shape: int) -> None:
    """Require a dense or sparse array of finite float64 values with this shape."""
    entries = values.data if is_sparse(values) else values
    require(entries.dtype == np.float64 and values.shape == shape and np.isfinite(entries).all(), name)


def require_positions(positions: Array, name: str, limit: int, ascending: bool = True) -> None:
    """Require a vector of integers in [0, `limit`), strictly increasing if `ascending`."""
    require(positions.dtype.kind == "i" and positions.ndim == 1, name)
    require(((positions >= 0) & (positions < limit)).all(), name)
    require(not ascending or (np.diff(positions) > 0).all(), name)
