"""Squared distances between rows."""

import numpy as np

from usvm._runtime.errors import InputError
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.features import Features
from usvm._solver.kernels.layout import ColumnLayout

_MEASURED = 500  # rows used to estimate the median distance


def centred(rows: Rows) -> Features:
    """Return the rows centred on their mean, where dot products lose the least precision."""
    with np.errstate(over="ignore", invalid="ignore"):
        features = ColumnLayout.of([rows], centre=True).convert([rows])
    if not features.norms.max() < 1e300:
        raise InputError("The features are too large: their squares overflow. Scale them.")
    return features


def squared_distances(left: Features, right: Features) -> Array:
    """Return the squared distance of each left row from each right row. Values within rounding become 0."""
    lengths = left.norms[:, None] + right.norms
    distances = lengths - 2 * left.products(right)
    return np.where(distances > 1e-12 * lengths + 1e-290, distances, 0.0)


def nearest(squares: Array, count: int) -> tuple[Array, Array]:
    """Return the column indices and values of each row's `count` smallest entries, in ascending order."""
    columns = np.argpartition(squares, count - 1)[:, :count]
    columns = np.take_along_axis(columns, np.take_along_axis(squares, columns, 1).argsort(), 1)
    return columns, np.take_along_axis(squares, columns, 1)


def median_distance(rows: Rows) -> float:
    """Return the median squared distance between unequal rows, which resists outliers; 1 if all are equal."""
    features = centred(rows[:: rows.shape[0] // _MEASURED + 1])
    distances = squared_distances(features, features)
    if distances.any():
        return float(np.median(distances[distances > 0]))
    if 0 < np.abs(features.toarray()).max(initial=0) < 1e-140:
        raise InputError("The features are too small: their squares underflow. Scale them.")
    return 1.0
