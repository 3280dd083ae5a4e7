"""The baselines (*rivals*): other classifiers, on the same rows and features as a draw's plain SVM."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import linalg, sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from usvm._learn.held_out import Aim
from usvm._learn.known_scores import KnownScores
from usvm._learn.search.sizes import MANY_ROWS
from usvm._learn.task.examples import Examples, costs_of
from usvm._learn.task.splits import FOLDS, split_rows
from usvm._model.calibration import by_class
from usvm._runtime.threads import serial_blas, thread_count
from usvm._runtime.types import Array, Rows, is_sparse
from usvm._solver.kernels.features import narrowed, squared_norms, stack
from usvm._solver.kernels.layout import ColumnLayout

TITLES = {"logistic_regression": "logistic regression", "random_forest": "a random forest"}
_LARGEST = 1e30
_FAR_WIDER = 4  # with more than this many columns per row, logistic regression may work in the rows' span
_GROVES, _TREES = 5, 20  # a forest is grown in parts to save memory: each node stores a value per class
_Fit: TypeAlias = Callable[[Examples, Rows], Array]  # trains on the examples, and scores the rows per class


def rival_labels(
    rivals: bool | Mapping[str, Any], train: Examples, X_test: Rows, class_weight: Any, aim: Aim, seed: int
) -> dict[str, Array]:
    """Return each rival's test predictions. For a target sensitivity, thresholds are set as the SVM's is."""
    fits: dict[str, _Fit]
    if isinstance(rivals, Mapping):
        if aim.sensitivity is None:
            return {
                str(name): clone(rival).fit(train.X, train.y).predict(X_test)
                for name, rival in rivals.items()
            }
        fits = {str(name): partial(_given, rival) for name, rival in rivals.items()}
    else:
        X, X_test = _for_trees(train.X, X_test)
        costs = costs_of(train.y, train.weights, class_weight)
        train = replace(train, X=X, weights=costs / costs.mean())
        fits = {"logistic_regression": _logistic, "random_forest": partial(_forest, seed)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return {name: train.classes[_codes(fit, train, X_test, aim, seed)] for name, fit in fits.items()}


def _codes(fit: _Fit, train: Examples, X_test: Rows, aim: Aim, seed: int) -> Array:
    if aim.sensitivity is None:
        return np.asarray(fit(train, X_test).argmax(axis=1))
    positive = train.classes.tolist().index(aim.positive)
    held_out = np.full(len(train), -np.inf)
    for own, held in split_rows(FOLDS, train, seed):
        if np.ptp(train.codes[own]):
            held_out[held] = fit(train.take(own), train.X[held])[:, positive]
    is_scored = (train.codes == positive) & np.isfinite(held_out)
    scored = train.where(is_scored)
    threshold = -np.inf
    if len(scored):
        known = KnownScores(held_out[is_scored], np.ones(len(scored)), scored.groups, scored.y)
        threshold = float(known.threshold(1 - aim.sensitivity))
    return np.asarray(np.where(fit(train, X_test)[:, positive] >= threshold, positive, 1 - positive))


def _given(estimator: Any, train: Examples, X_test: Rows) -> Array:
    fitted = clone(estimator).fit(train.X, train.y)
    if hasattr(fitted, "decision_function"):
        return by_class(fitted.decision_function(X_test))
    return np.asarray(fitted.predict_proba(X_test))


def _forest(seed: int, train: Examples, X_test: Rows) -> Array:
    X = sparse.csc_matrix(train.X, dtype=np.float32) if is_sparse(train.X) else train.X  # once for all groves
    grove = RandomForestClassifier(_TREES, n_jobs=thread_count(), random_state=np.random.RandomState(seed))
    votes = sum(grove.fit(X, train.codes, _costs(train)).predict_proba(X_test) for _ in range(_GROVES))
    return np.asarray(votes)


def _logistic(train: Examples, X_test: Any) -> Array:
    """Score by logistic regression, with the usual C: 1 on standardised columns, 100 on sparse unit rows."""
    if is_sparse(X := train.X):
        shrink = sparse.diags(1 / np.maximum(MaxAbsScaler().fit(X).max_abs_, 1))
        X, X_test = X @ shrink, X_test @ shrink
        C = 100 / (squared_norms(X).mean() or 1.0)
    else:
        scaler = StandardScaler().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
        C = 1
    if _FAR_WIDER * X.shape[0] < X.shape[1] and X.shape[0] <= MANY_ROWS:
        X, X_test = _in_span(X, X_test)
    with serial_blas():  # otherwise NumPy's and SciPy's threads wait for each other at every step
        fitted = LogisticRegression(C=C, max_iter=1000).fit(X, train.codes, _costs(train))
    return by_class(fitted.decision_function(X_test))


def _in_span(X: Rows, X_test: Rows) -> tuple[Array, Array]:
    """Express X and X_test in an orthonormal basis of X's span. The weights lie in it, so nothing is lost."""
    layout = ColumnLayout.of([X], centre=False)
    rows, test_rows = layout.convert([X]), layout.convert([X_test])
    products = rows.all_products()
    products.flat[:: len(rows) + 1] += 1e-10 * products.trace() or 1.0
    with serial_blas():
        factor = linalg.cholesky(products.T, overwrite_a=True, check_finite=False)
        projected = linalg.solve_triangular(factor, test_rows.products(rows).T, trans="T", check_finite=False)
    return factor.T.astype(np.float32), projected.T.astype(np.float32)


def _costs(train: Examples) -> Array | None:
    return train.weights if np.ptp(train.weights) else None


def _for_trees(X: Rows, X_test: Rows) -> tuple[Rows, Rows]:
    """Clip values to fit in float32, and drop empty sparse columns (hashed features have millions)."""
    both: Any = stack([X, X_test])
    if is_sparse(both):
        both = narrowed(both)[1] if both.nnz else sparse.csr_matrix((both.shape[0], 1))
        both.data = both.data.clip(-_LARGEST, _LARGEST)
    else:
        both = both.clip(-_LARGEST, _LARGEST)
    return both[: X.shape[0]], both[X.shape[0] :]
