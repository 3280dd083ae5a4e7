"""A linear map of all classes' outputs, which can isolate a class that lies between others."""

import numpy as np

from usvm._solver.logistic import Logistic
from usvm._solver.monitor import Monitor
from usvm._types import Array

_SHRINKAGE = 1e-3  # of the scatter within classes, as a share of its mean variance
_LEAST_SCATTER = 1e-3  # as a share of the outputs' mean variance, for fits that hit their targets
_COST = 1.0


def stacking(outputs: Array, targets: Array, costs: Array) -> tuple[Array, Array]:
    """The matrix and the offsets that turn a fit's outputs on its labelled rows into their log odds.

    It is their linear discriminant analysis, corrected by a logistic regression where that errs.
    """
    shares, costs = np.eye(targets.shape[1])[targets.argmax(axis=1)], costs / costs.mean()
    totals, centre = costs @ shares, costs @ outputs / len(costs)
    centred = outputs - centre
    means = (shares.T * costs) @ centred / np.maximum(totals, 1e-300)[:, None]
    within = centred - shares @ means
    variances, axes = np.linalg.eigh((within.T * costs) @ within / len(costs))
    floor = _SHRINKAGE * (variances.mean() + _LEAST_SCATTER * centred.var()) + 1e-20
    whitening = axes / np.sqrt(np.maximum(variances, 0) + floor)
    Z, matrix = centred @ whitening, (means @ whitening).T
    offsets = np.log(np.maximum(totals, 1e-6) / len(costs)) - (matrix**2).sum(axis=0) / 2
    problem = Logistic(lambda W: Z @ (Z.T @ W), shares, _COST * costs, 0.0, Z @ matrix + offsets)
    solutions = problem.solve(1e-3, Monitor(max_iter=20))
    matrix = whitening @ (matrix + Z.T @ np.column_stack([one.beta for one in solutions]))
    offsets = offsets - centre @ matrix
    return matrix - matrix.mean(axis=1, keepdims=True), offsets - offsets.mean()
