"""The data of a search as the caller gave it, and as a preprocessor turns it into numbers."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from usvm._estimators.inputs import Labelled
from usvm._rows import as_rows, as_rows_like, subset
from usvm._runtime.memo import Memo
from usvm._types import Array, RawRows, Rows
from usvm._universum import Pool


@dataclass(frozen=True, eq=False)
class Prepared:
    """Labelled rows in numbers, with the preprocessor that was fitted to them."""

    preprocessor: Any
    rows: Rows  # those of weight zero too
    labelled: Labelled
    _pools: Memo = field(default_factory=Memo)

    def transform(self, X: RawRows, name: str) -> Rows:
        rows: Rows = X
        if self.preprocessor is not None:
            rows = as_rows_like(self.preprocessor.transform(X), self.rows.shape[1], None, name)
        return rows

    def pool(self, pool: Pool) -> Pool:
        """A pool in numbers, which are computed once."""
        if self.preprocessor is None or not len(pool):
            return pool
        return self._pools.get(pool, lambda: replace(pool, rows=self.transform(pool.rows, pool.title)))


@dataclass(frozen=True, eq=False)
class Data:
    """Rows are already checked if there is no preprocessor."""

    X: RawRows
    y: Array
    weights: Array
    classes: Array
    class_weight: Any
    groups: Array | None
    names: Array | None  # of the columns
    X_val: RawRows
    y_val: Array | None

    def prepare(self, preprocessor: Any, train: Array | None = None) -> Prepared:
        """Fit a clone of the preprocessor to these rows of X, or to all of them."""
        X, y, weights = self.X, self.y, self.weights
        if train is not None:
            X, y, weights = subset(X, train), y[train], weights[train]
        if preprocessor is not None:
            preprocessor = clone(preprocessor)
            if weights.all():
                X = as_rows(preprocessor.fit_transform(X, y))
            else:  # a row of weight zero is as good as absent
                X = as_rows(preprocessor.fit(subset(X, np.flatnonzero(weights)), y[weights > 0]).transform(X))
        return Prepared(preprocessor, X, Labelled.of(X, y, weights, self.classes, self.class_weight))

    def restrict(self, whole: Prepared, train: Array) -> Prepared:
        """These rows of what was prepared from all of X, with the same preprocessor."""
        rows = whole.rows[train]
        labelled = Labelled.of(rows, self.y[train], self.weights[train], self.classes, self.class_weight)
        return replace(whole, rows=rows, labelled=labelled)
