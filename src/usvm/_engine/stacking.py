"""A linear map of all classes' outputs, which can isolate a class that lies between others."""

import numpy as np
import scipy.sparse as sp

from usvm._solver.logistic import Logistic
from usvm._solver.monitor import Monitor
from usvm._solver.result import coefficients_of
from usvm._types import Array

_SHRINKAGE = 1e-3  # of the scatter within classes, as a share of its mean variance
_LEAST_SCATTER = 1e-3  # as a share of the outputs' mean variance, for fits that hit their targets
_CORRECTED_WORK = 2e8  # rows × classes², beyond which the logistic regression is left out


def stacking(outputs: Array, targets: Array, costs: Array) -> tuple[Array, Array]:
    """The matrix and the offsets that turn a fit's outputs on its labelled rows into their log odds.

    It is their linear discriminant analysis, corrected by a logistic regression where that errs.
    """
    codes, costs = targets.argmax(axis=1), costs / costs.mean()
    members = sp.csr_matrix((costs, (codes, np.arange(len(codes)))), targets.shape[::-1])
    totals, centre = np.bincount(codes, costs, targets.shape[1]), costs @ outputs / len(costs)
    centred = outputs - centre
    means = members @ centred / np.maximum(totals, 1e-300)[:, None]
    within = (centred - means[codes]) * np.sqrt(costs)[:, None]
    variances, axes = np.linalg.eigh(within.T @ within / len(costs))
    floor = _SHRINKAGE * (variances.mean() + _LEAST_SCATTER * centred.var()) + 1e-20
    whitening = axes / np.sqrt(np.maximum(variances, 0) + floor)
    matrix = (means @ whitening).T
    offsets = np.log(np.maximum(totals, 1e-6) / len(costs)) - (matrix**2).sum(axis=0) / 2
    if len(costs) * len(totals) ** 2 <= _CORRECTED_WORK:
        Z, shares = centred @ whitening, np.eye(len(totals))[codes]
        problem = Logistic(lambda W: Z @ (Z.T @ W), shares, costs, 0.0, Z @ matrix + offsets)
        matrix = matrix + Z.T @ coefficients_of(problem.solve(1e-3, Monitor(max_iter=20)))[0]
    matrix = whitening @ matrix
    offsets = offsets - centre @ matrix
    return matrix - matrix.mean(axis=1, keepdims=True), offsets - offsets.mean()
