"""A linear map of all classes' outputs, which can isolate a class that lies between others."""

import numpy as np
import scipy.sparse as sp

from usvm._runtime.types import Array
from usvm._solver.engine.logistic import Logistic, absent_logit
from usvm._solver.engine.settings import TrainingSet
from usvm._solver.optimisers.solution import Monitor, coefficients_of

_SHRINKAGE = 1e-3  # added to the within-class variances, as a fraction of their mean
_LEAST_SCATTER = 1e-3  # a fraction of the outputs' variance, for fits that match their targets exactly
_CORRECTED_WORK = 2e8  # rows × classes², beyond which the logistic regression is left out


def stacking(outputs: Array, training: TrainingSet) -> tuple[Array, Array]:
    """Return the matrix and offsets that map a fit's outputs to log odds, fitted on its labelled rows."""
    targets = training.targets
    costs = training.costs * targets.max(axis=1)  # weight a pile row by its top class probability
    costs[training.light] = 0
    outputs, targets, costs = (values[costs > 0] for values in (outputs, targets, costs))
    present, codes = np.unique(targets.argmax(axis=1), return_inverse=True)
    count = targets.shape[1]
    matrix, offsets = np.zeros((count, count)), np.full(count, absent_logit(len(codes)))
    matrix[:, present], offsets[present] = _discriminant(outputs, codes, costs / costs.mean())
    return matrix, offsets


def _discriminant(outputs: Array, codes: Array, costs: Array) -> tuple[Array, Array]:
    """Return the matrix and offsets of an LDA refined by logistic regression. The mapped values sum to 0."""
    rows, totals = len(codes), np.bincount(codes, costs)
    centre = costs @ outputs / rows
    centred = outputs - centre
    means = sp.csr_matrix((costs / totals[codes], (codes, np.arange(rows)))) @ centred
    within = (centred - means[codes]) * np.sqrt(costs)[:, None]
    variances, axes = np.linalg.eigh(within.T @ within / rows)
    floor = _SHRINKAGE * (variances.mean() + _LEAST_SCATTER * centred.var()) + 1e-20
    whitening = axes / np.sqrt(np.maximum(variances, 0) + floor)
    matrix = (means @ whitening).T
    offsets = np.log(totals) - (matrix**2).sum(axis=0) / 2
    if len(totals) > 1 and rows * len(totals) ** 2 <= _CORRECTED_WORK:
        Z, shares = centred @ whitening, np.eye(len(totals))[codes]
        problem = Logistic(lambda W: Z @ (Z.T @ W), shares, costs, 0.0, Z @ matrix + offsets)
        matrix = matrix + Z.T @ coefficients_of(problem.solve(1e-3, Monitor(max_iter=20)))[0]
    matrix = whitening @ matrix
    offsets = offsets - centre @ matrix
    return matrix - matrix.mean(axis=1, keepdims=True), offsets - offsets.mean()
