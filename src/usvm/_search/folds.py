"""The data of a search, and its splits into rows to train on and rows to choose by."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing

from usvm._errors import InputError
from usvm._estimators import inputs
from usvm._estimators.inputs import Labelled
from usvm._estimators.svc import UniversumSVC
from usvm._memo import Memo
from usvm._types import Array, Rows


def indexable(X: Rows) -> Rows:
    """Rows that can be indexed by number, not yet checked: a preprocessor may take text and gaps."""
    if sp.issparse(X):
        return X.tocsr()
    return X if hasattr(X, "shape") or isinstance(X, list) else np.asarray(X)


def subset(X: Rows, rows: Array) -> Rows:
    return _safe_indexing(X, rows)


def split_rows(cv: Any, X: Rows, y: Array, groups: Any, seed: int | None = None) -> list[tuple[Array, Array]]:
    """Training and held-out rows. A number of folds is stratified, and lowered if the rows are too few."""
    if not isinstance(cv, Integral):
        splits = check_cv(cv, y, classifier=True).split(X, y, groups)
        return [(np.arange(len(y))[train], np.arange(len(y))[held]) for train, held in splits]
    if int(cv) < 2:
        raise InputError(f"cv must be at least 2 folds; got {cv}.")
    codes = np.unique(y, return_inverse=True)[1]
    rarest, shuffling = int(np.bincount(codes).min()), {"shuffle": seed is not None, "random_state": seed}
    if groups is not None:
        if (distinct := len(np.unique(groups))) < 2:
            raise InputError("Cross-validation by groups needs at least two groups.")
        return list(
            StratifiedGroupKFold(max(2, min(int(cv), distinct, rarest)), **shuffling).split(y, codes, groups)
        )
    if rarest < int(cv):  # deal the rows out class by class, which scikit-learn warns of or refuses
        order = np.lexsort(
            (np.arange(len(y)) if seed is None else np.random.default_rng(seed).random(len(y)), codes)
        )
        count = min(int(cv), len(y))
        fold = np.argsort(order) % count
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
    splitter = check_cv(cv, codes, classifier=True)
    vars(splitter).update(shuffling)
    return list(splitter.split(y, codes))


@dataclass(frozen=True)
class Prepared:
    """Training rows, and the other rows as their preprocessor transforms them."""

    preprocessor: Any
    X: Rows
    y: Array
    weights: Array
    labelled: Labelled
    held_out: Rows
    pools: dict[str, Rows]
    once: Memo = field(default_factory=Memo)


@dataclass
class Folds:
    """Everything that a task of the search needs. Splits are prepared where they are first used."""

    template: UniversumSVC
    preprocessor: Any
    X: Rows
    y: Array
    weights: Array
    classes: Array
    pools: dict[str, Rows]
    splits: list[tuple[Array, Array]]  # empty with a validation set
    X_val: Rows
    y_val: Array | None

    def __post_init__(self) -> None:
        self._once = Memo()

    def __len__(self) -> int:
        return len(self.splits) or 1

    def whole(self) -> Prepared:
        """All of X for training, and the validation set, if any, held out."""
        return self._once.get("whole", lambda: self._prepare(self.X, slice(None), self.X_val))

    def prepared(self, index: int) -> Prepared:
        if not self.splits:
            return self.whole()
        train, held = self.splits[index]
        return self._once.get(
            index, lambda: self._prepare(subset(self.X, train), train, subset(self.X, held))
        )

    def truth(self, index: int) -> tuple[Array, Array]:
        """The labels and weights of a split's held-out rows."""
        if self.y_val is not None:
            return self.y_val, np.ones(len(self.y_val))
        held = self.splits[index][1]
        return self.y[held], self.weights[held]

    def _prepare(self, X: Rows, train: Array | slice, held_out: Rows) -> Prepared:
        y, weights, pools, preprocessor, rows = self.y[train], self.weights[train], self.pools, None, X
        if self.preprocessor is not None:
            preprocessor = clone(self.preprocessor)
            if weights.all():
                X = preprocessor.fit_transform(X, y)
            else:  # a row of weight zero is as good as absent
                X = preprocessor.fit(subset(X, np.flatnonzero(weights)), y[weights > 0]).transform(X)
            rows = inputs.as_rows(X)
            pools = {
                name: inputs.extra_rows(preprocessor.transform(pool), rows.shape[1])
                for name, pool in pools.items()
            }
            held_out = None if held_out is None else inputs.as_rows(preprocessor.transform(held_out), "X_val")
        labelled = Labelled.of(rows, y, weights, self.classes, self.template.class_weight)
        return Prepared(preprocessor, X, y, weights, labelled, held_out, pools)
