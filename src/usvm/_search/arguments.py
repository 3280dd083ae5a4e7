"""From the arguments of a search's `fit` to its evaluation."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_consistent_length

from usvm._errors import InputError, checking_input
from usvm._estimators import inputs
from usvm._estimators.training import check_precomputed
from usvm._evaluation.data import Data
from usvm._evaluation.evaluation import Evaluation
from usvm._evaluation.splits import Split, split_rows
from usvm._features.table import TablePreprocessor
from usvm._rows import aligned, as_rows, as_rows_like, indexable, subset
from usvm._search.auto import SEARCHED_ROWS, SQUARED_ROWS
from usvm._types import Array, RawRows
from usvm._universum import Candidates, automatic_generators

_FIXED = "kernel", "coef0", "class_weight", "multi_class", "tol", "cache_size", "max_iter", "max_time"
_FEWEST_SAMPLED = 5  # rows of a class


def checked_data(
    search: dict[str, Any],
    X: RawRows,
    y: Any,
    sample_weight: Any,
    groups: Any,
    X_val: RawRows,
    y_val: Any,
    names: Any,
) -> Data:
    """`search` holds the parameters of the `UniversumSVCCV`."""
    if (X_val is None) != (y_val is None):
        raise InputError("X_val and y_val go together: give both or neither.")
    if search["kernel"] == "precomputed" and X_val is None:
        raise InputError(
            "Cross-validation would cut a precomputed kernel's columns: give X_val or a callable."
        )
    raw = search["preprocessor"] is not None
    X, y = indexable(X) if raw else as_rows(X), inputs.as_labels(y)
    with checking_input():
        check_consistent_length(X, y, groups)
    weights = inputs.as_weights(sample_weight, len(y))
    classes = inputs.present_classes(y, weights, search["class_weight"])
    if X_val is not None:
        X_val = (
            aligned(indexable(X_val), names, "X_val")
            if raw
            else as_rows_like(X_val, X.shape[1], names, "X_val")
        )
        y_val = inputs.as_labels(y_val)
        with checking_input():
            check_consistent_length(X_val, y_val)
        if unknown := set(y_val.tolist()) - set(y.tolist()):
            raise InputError(f"y_val has labels that y lacks: {sorted(unknown)[:5]}.")
        weighted = np.flatnonzero(np.isin(y_val, classes))
        if not len(weighted):
            raise InputError("y_val has no row of a class that has any weight.")
        if len(weighted) < len(y_val):
            X_val, y_val = subset(X_val, weighted), y_val[weighted]
    groups = inputs.as_groups(groups)
    return Data(X, y, weights, classes, search["class_weight"], groups, names, X_val, y_val)


def evaluation_for(search: dict[str, Any], data: Data, X_universum: Any, groups_universum: Any) -> Evaluation:
    automatic = isinstance(search["universum"], str) and search["universum"] == "auto"
    candidates = Candidates.of(X_universum, None if automatic else search["universum"], groups_universum)
    if groups_universum is not None and data.groups is None:
        raise InputError("groups_universum needs groups, the groups of the labelled rows.")
    preprocessors = _alternatives(search["preprocessor"], data.X)
    if preprocessors == [None]:
        candidates = candidates.checked(data.X.shape[1], data.names)
    else:
        candidates = candidates.transformed(None, data.names)
    seed = inputs.as_seed(search["random_state"])
    parameters = {name: search[name] for name in _FIXED}
    parameters |= {
        "random_state": seed,
        "fit_intercept": search["fit_intercept"] and search["multi_class"] != "joint",
    }
    rows = np.flatnonzero((data.weights > 0) & np.isin(data.y, data.classes))
    is_auto = search["search"] == "auto"
    if is_auto and len(rows) > SEARCHED_ROWS and search["kernel"] != "precomputed":
        rows = _sample(rows, data.y, seed)
    fit_once = preprocessors == [None] or (is_auto and getattr(preprocessors[0], "ignores_labels", False))
    # Rows are often sorted. A score of the user's stays on scikit-learn's folds, so that it can be compared.
    splits = _splits(search["cv"], data, rows, shuffle=is_auto and search["scoring"] is None)
    evaluation = Evaluation(
        data, rows, splits, parameters, preprocessors, fit_once, search["scoring"], candidates
    )
    labelled = evaluation.whole(0).labelled
    if search["kernel"] == "precomputed":
        if len(candidates.pools) > 1:
            raise InputError(
                "A precomputed kernel has columns for one set of Universum rows, and no generators."
            )
        others = sum(map(len, candidates.pools.values()))
        check_precomputed(labelled, others, any(one.generators for one in candidates))
    elif automatic and (len(data.classes) == 2 or len(labelled.rows) <= SQUARED_ROWS):
        # With the hinge each class would need a kernel matrix of its own, and so many rows need no prior.
        evaluation.use(candidates.with_generated(automatic_generators(labelled.X, len(data.classes))))
    return evaluation


def _alternatives(preprocessor: Any, X: RawRows) -> list[Any]:
    if isinstance(preprocessor, str):
        if preprocessor != "auto":
            raise InputError(f"preprocessor must be a transformer, 'auto' or None; got {preprocessor!r}.")
        preprocessor = TablePreprocessor(scale="auto")
    if isinstance(preprocessor, TablePreprocessor):
        return [clone(preprocessor).set_params(scale=scale) for scale in preprocessor.scalings(X)]
    return [preprocessor]


def _sample(rows: Array, y: Array, seed: int) -> Array:
    """About `SEARCHED_ROWS` of the rows, with the same class shares."""
    random, codes = np.random.default_rng(seed), np.unique(y[rows], return_inverse=True)[1]
    sizes = np.maximum(np.bincount(codes) * SEARCHED_ROWS // len(rows), _FEWEST_SAMPLED)
    drawn = [random.permutation(rows[codes == code])[:size] for code, size in enumerate(sizes)]
    return np.sort(np.concatenate(drawn))


def _splits(cv: Any, data: Data, rows: Array, shuffle: bool) -> list[Split]:
    """The splits, cut down to these rows."""
    if data.y_val is not None:
        return [(rows, rows[:0])]
    used = np.zeros(len(data.y), bool)
    used[rows] = True
    splits = split_rows(cv, data.X, data.y, data.groups, 0 if shuffle else None)
    splits = [(train[used[train]], held[used[held]]) for train, held in splits]
    splits = [(train, held) for train, held in splits if len(train) and len(held)]
    if not splits:
        raise InputError("cv gives no split that has both training rows and held-out rows.")
    if not any((data.y[train] != data.y[train[0]]).any() for train, _ in splits) and len(rows) > 2:
        raise InputError(
            "Every split would train on one class alone, so nothing can be tuned: each class needs rows in "
            "more than one group."
        )
    return splits
