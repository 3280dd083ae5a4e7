"""A classifier together with the way in which its files are read."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from usvm._errors import InputError
from usvm._estimators.base import labels_for
from usvm._estimators.wrapper import Delegating
from usvm._files.block import Block
from usvm._files.cells import spelling, tidy
from usvm._files.schema import Schema
from usvm._files.tables import column_names
from usvm._state import State, require
from usvm._types import Array, Rows

_SCHEMA: dict[str, Any] = {
    "width": int,
    "columns": list,
    "text": list,
    "layout": list,
    "label": str | None,
    "named": bool,
    "gaps": bool,
    "index_base": int,
    "indexed": bool,
    "match_case": bool,
}


class FileClassifier(Delegating):
    """What ``usvm train`` stores: a classifier that takes rows as they stand in the user's files.

    A data frame is matched by its column names, and may hold the label and the columns that were left out.
    An array holds the features alone. After training on LIBSVM text, a sparse matrix may have any width.

    Attributes
    ----------
    estimator_ : UniversumSVC or Pipeline
        The model; a pipeline if there is preprocessing.
    classes_ : ndarray
        The labels, sorted.
    """

    def __init__(self, estimator: Any, schema: Schema) -> None:
        self.estimator = estimator
        self.schema = schema

    @classmethod
    def of(cls, fitted: Any, schema: Schema | None = None) -> Self:
        """Wrap a fitted model. One that was fitted in Python gets the schema that its features imply."""
        return cls(clone(fitted), schema or _implied_schema(fitted))._hold(fitted)

    def fit(self, X: Rows, y: Any, **fit_params: Any) -> Self:
        """Fit a clone of the estimator, with the same parameters, to other rows in the same columns."""
        return self._hold(clone(self.estimator).fit(self.schema.match(self._block(X))[0], y, **fit_params))

    def decision_function(self, X: Rows) -> Array:
        """f(x) for each row: one value, positive for ``classes_[1]``, or with more classes one for each."""
        check_is_fitted(self)
        rows, _, unseen = self.schema.match(self._block(X))
        return self._decide(rows, unseen)

    def predict(self, X: Rows) -> Array:
        """The class of each row."""
        return labels_for(self.decision_function(X), self.classes_)

    def __usvm_state__(self) -> State:
        check_is_fitted(self)
        about = {name: getattr(self.schema, name) for name in _SCHEMA}
        return State({"input": about}, parts={"model": self.estimator_})

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        model = state.parts["model"]
        return cls.of(model, _schema(state.about["input"], model))

    def _decide(self, rows: Rows, unseen: Array) -> Array:
        """`unseen` is each row's sum of squares over features that the model has no column for.

        Every support vector is zero there, so each RBF value shrinks by exp(-gamma * unseen), and no other
        kernel feels them.
        """
        names = getattr(self.estimator_, "feature_names_in_", None)
        decisions: Array = self.estimator_.decision_function(
            rows if names is None else pd.DataFrame(rows, columns=names)
        )
        svc = self.estimator_[-1] if isinstance(self.estimator_, Pipeline) else self.estimator_
        if svc.expansion_.kernel.kind == "rbf" and unseen.any():
            change = np.expm1(-svc.expansion_.kernel.gamma * unseen).reshape(-1, *[1] * (decisions.ndim - 1))
            decisions += (decisions - svc.intercept_) * change
        return decisions

    def _model(self) -> Any:
        return self.estimator_

    def _hold(self, fitted: Any) -> Self:
        self.estimator_ = fitted
        self._adopt(fitted)
        if self.schema.named:
            self.feature_names_in_ = np.array(self.schema.columns, dtype=object)
        return self

    def _block(self, X: Rows) -> Block:
        if np.ndim(X) != 2:
            raise InputError(f"X must have two dimensions, a row for each example; got {np.ndim(X)}.")
        block = Block(Path("X"), None, np.arange(1, np.shape(X)[0] + 1))
        if sparse.issparse(X):
            X = sparse.csr_matrix(X, dtype=np.float64, copy=True)
            X.sum_duplicates()
            block.indexed = self.schema.indexed
            shift = self.schema.index_base * block.indexed
            shape = X.shape[0], X.shape[1] + shift
            block.values = sparse.csr_matrix((X.data, X.indices + shift, X.indptr), shape)
            return block
        if not isinstance(X, pd.DataFrame):
            X, block.labels = pd.DataFrame(X), pa.nulls(len(X), pa.string())
        block.named = all(isinstance(name, str) for name in X.columns)
        columns = [
            tidy(pa.array(column if column.dtype.kind in "iuf" else column.astype("string")))
            for _, column in X.items()
        ]
        block.values = pa.table(columns, column_names(block.path, list(map(str, X.columns))))
        return block


def _implied_schema(fitted: Any) -> Schema:
    front, svc = (fitted[0], fitted[-1]) if isinstance(fitted, Pipeline) else (None, fitted)
    width, classes = fitted.n_features_in_, fitted.classes_.tolist()
    named, indexed = hasattr(fitted, "feature_names_in_"), sparse.issparse(svc.support_vectors_)
    unnamed = [] if indexed else [f"column {j + 1}" for j in range(width)]
    columns = list(getattr(fitted, "feature_names_in_", unnamed))
    return Schema(
        width=width,
        classes=classes,
        columns=columns,
        text=[columns[j] for j in getattr(front, "categories_", ())],
        layout=columns,
        label=None,
        named=named,
        gaps=front is not None,
        index_base=1,
        indexed=indexed,
        match_case=len(set(map(spelling, classes))) < len(classes),
    )


def _schema(about: dict[str, Any], model: Any) -> Schema:
    for name, kind in _SCHEMA.items():
        require(isinstance(about[name], kind), name)
    schema = Schema(classes=model.classes_.tolist(), **{name: about[name] for name in _SCHEMA})
    require(schema.width == model.n_features_in_ and len(schema.columns) in (0, schema.width), "width")
    require(set(schema.text) <= set(schema.columns) <= set(schema.layout), "columns")
    require(all(isinstance(name, str) for name in schema.layout), "layout")
    require(schema.index_base in (0, 1), "index_base")
    return schema
