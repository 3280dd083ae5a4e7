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
from sklearn.preprocessing import StandardScaler

from usvm._errors import InputError
from usvm._examples import Examples
from usvm._kernels.features import squared_norms, stack
from usvm._types import Array, Rows, is_sparse

TITLES = {"logistic_regression": "logistic regression", "random_forest": "a random forest"}
_LARGEST = 1e30  # value of a feature, as trees work in float32
_GROVES, _TREES = 5, 20  # a forest is grown in parts, as each node holds a number for each class


class RivalResult(TypedDict):
    """A rival's loss less that of the recommended model, on the same test rows."""

    test_error: float
    difference: float
    interval: list[float]


def check_rivals(rivals: Any, kernel: Any) -> None:
    is_named = isinstance(rivals, Mapping) and all(hasattr(one, "predict") for one in rivals.values())
    if not (is_named or isinstance(rivals, bool | np.bool_)):
        raise InputError(f"rivals must be True, False or a dict of classifiers by name; got {rivals!r}.")
    if rivals and kernel == "precomputed":
        raise InputError("rivals need features, which a precomputed kernel does not give.")


def answers_of(
    rivals: bool | Mapping[str, Any], train: Examples, X_test: Rows, class_weight: Any, seed: int
) -> dict[str, Array]:
    """Each rival's labels for the test rows."""
    if isinstance(rivals, Mapping):
        return {str(name): clone(one).fit(train.X, train.y).predict(X_test) for name, one in rivals.items()}
    if isinstance(class_weight, Mapping):
        class_weight = {code: class_weight.get(label, 1) for code, label in enumerate(train.classes.tolist())}
    sparse_rows = is_sparse(train.X)
    X, X_test = (_of_unit_length if sparse_rows else _standardised)(train.X, X_test)
    logistic = LogisticRegression(C=100 if sparse_rows else 1, class_weight=class_weight, max_iter=1000)
    grove = RandomForestClassifier(
        _TREES, class_weight=class_weight, random_state=np.random.RandomState(seed)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        votes = sum(grove.fit(X, train.codes).predict_proba(X_test) for _ in range(_GROVES))
        return {
            "logistic_regression": train.classes[logistic.fit(X, train.codes).predict(X_test)],
            "random_forest": train.classes[np.argmax(votes, axis=1)],
        }


def _standardised(X: Rows, X_test: Rows) -> tuple[Rows, Rows]:
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), scaler.transform(X_test).clip(-_LARGEST, _LARGEST)


def _of_unit_length(X: Rows, X_test: Rows) -> tuple[Rows, Rows]:
    """Sparse rows, on average. Columns that no training row uses go, as hashed features have millions."""
    both, n = sparse.csr_matrix(stack([X, X_test])), X.shape[0]
    values = (both.data / (np.sqrt(squared_norms(X).mean()) or 1.0)).clip(-_LARGEST, _LARGEST)
    columns, places = np.unique(both.indices, return_inverse=True)
    both = sparse.csr_matrix((values, places, both.indptr), (both.shape[0], max(len(columns), 1)))
    both = both[:, np.union1d(both[:n].indices, [0])]
    return both[:n], both[n:]
