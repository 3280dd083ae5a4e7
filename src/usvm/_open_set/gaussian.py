"""The RBF kernel of a rejector: its γ, and its matrix over a set of rows."""

import numpy as np

from usvm._errors import InputError
from usvm._kernels.features import Features
from usvm._kernels.kernel import Kernel
from usvm._kernels.layout import Layout
from usvm._types import Array, Rows

_MEASURED = 500  # rows whose distances set γ


def kernel_for(rows: Rows, width: float) -> Kernel:
    """γ is `width` over the median squared distance of unequal rows, which a few wild ones do not move."""
    features = _features(rows[:: rows.shape[0] // _MEASURED + 1])
    lengths = features.norms[:, None] + features.norms
    distances = lengths - 2 * features.all_products()
    differing = distances[distances > 1e-12 * lengths + 1e-290]  # less is rounding
    if len(differing):
        return Kernel("rbf", width / float(np.median(differing)))
    if 0 < np.abs(features.toarray()).max(initial=0) < 1e-140:
        raise InputError("The features are too small: their squares underflow. Scale them.")
    return Kernel("rbf", width)


def kernel_matrix(rows: Rows, kernel: Kernel) -> Array:
    features = _features(rows)
    return kernel.transform(features.all_products(), features, features)


def _features(rows: Rows) -> Features:
    with np.errstate(over="ignore", invalid="ignore"):
        features = Layout.of([rows], centre=True).convert([rows])
    if not features.norms.max() < 1e300:
        raise InputError("The features are too large: their squares overflow. Scale them.")
    return features
