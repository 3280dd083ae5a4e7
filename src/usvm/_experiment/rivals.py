"""Other classifiers, trained and tested on the rows and features of a draw's plain SVM."""

import warnings
from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from usvm._estimators.inputs import costs_of
from usvm._examples import Examples
from usvm._kernels.features import squared_norms, stack
from usvm._types import Array, Rows, is_sparse

TITLES = {"logistic_regression": "logistic regression", "random_forest": "a random forest"}
_LARGEST = 1e30
_GROVES, _TREES = 5, 20  # a forest is grown in parts, as each node holds a number for each class


class RivalResult(TypedDict):
    """A rival's loss less that of the recommended model, on the same test rows."""

    test_error: float
    difference: float
    interval: list[float]


def answers_of(
    rivals: bool | Mapping[str, Any], train: Examples, X_test: Rows, class_weight: Any, seed: int
) -> dict[str, Array]:
    """Each rival's labels for the test rows."""
    if isinstance(rivals, Mapping):
        return {str(name): clone(one).fit(train.X, train.y).predict(X_test) for name, one in rivals.items()}
    X, X_test = _for_trees(train.X, X_test)
    costs = costs_of(train.y, train.weights, class_weight)
    weights = costs / costs.mean() if np.ptp(costs) else None
    grove = RandomForestClassifier(_TREES, random_state=np.random.RandomState(seed))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        votes = sum(grove.fit(X, train.codes, weights).predict_proba(X_test) for _ in range(_GROVES))
        return {
            "logistic_regression": train.classes[_logistic(X, train.codes, weights, X_test)],
            "random_forest": train.classes[np.argmax(votes, axis=1)],
        }


def _logistic(X: Any, codes: Array, weights: Array | None, X_test: Any) -> Array:
    """With the usual costs: 1 on standardised columns, and 100 on sparse rows of unit length."""
    if is_sparse(X):
        shrink = sparse.diags(1 / np.maximum(MaxAbsScaler().fit(X).max_abs_, 1))
        X, X_test = X @ shrink, X_test @ shrink
        C = 100 / (squared_norms(X).mean() or 1.0)
    else:
        scaler = StandardScaler().fit(X)
        X, X_test, C = scaler.transform(X), scaler.transform(X_test), 1
    return np.asarray(LogisticRegression(C=C, max_iter=1000).fit(X, codes, weights).predict(X_test))


def _for_trees(X: Rows, X_test: Rows) -> tuple[Rows, Rows]:
    """Within float32's range, and without the millions of empty columns that hashed features have."""
    both: Any = stack([X, X_test])
    if is_sparse(both):
        columns, places = np.unique(both.indices, return_inverse=True)
        values = both.data.clip(-_LARGEST, _LARGEST)
        both = sparse.csr_matrix((values, places, both.indptr), (both.shape[0], max(len(columns), 1)))
    else:
        both = both.clip(-_LARGEST, _LARGEST)
    return both[: X.shape[0]], both[X.shape[0] :]
