"""A classifier together with the way in which its files are read."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from usvm._errors import InputError
from usvm._estimators.base import labels_for
from usvm._estimators.wrapper import Delegating, last_step, model_has, take_apart
from usvm._features.table import encoders_of
from usvm._files.items import items_table
from usvm._files.schema import Schema
from usvm._files.spelling import spelling
from usvm._files.table import LABELS, Role, Table
from usvm._files.typed import frame_table
from usvm._rows import as_rows
from usvm._state import State, require
from usvm._types import Array, RawRows, is_sparse


@dataclass(frozen=True)
class Answers:
    """What a model says of some rows."""

    labels: Array
    decisions: Array | None  # None with one class
    scores: Array | None  # None unless the model turns rows away
    probabilities: Array | None  # None unless they were asked for


class FileClassifier(Delegating):
    """What ``usvm train`` stores: a classifier that takes rows as they stand in the user's files.

    A data frame is matched by its column names, and may hold the label and the columns that were left out.
    An array holds the features alone. After training on LIBSVM text, a sparse matrix may have any width.
    After training on texts or images, a list of texts or of image paths will do.

    Attributes
    ----------
    estimator_ : UniversumSVC, OpenSetClassifier or Pipeline
        The model; a pipeline if there is preprocessing.
    preprocessor_ : transformer or None
        The part of it that turns the features into numbers.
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

    def fit(self, X: RawRows, y: Any, **fit_params: Any) -> Self:
        """Fit a clone of the estimator, with the same parameters, to other rows in the same columns."""
        return self._hold(clone(self.estimator).fit(self.schema.frame(self._features(X)[0]), y, **fit_params))

    def predict(self, X: RawRows) -> Array:
        """The class of each row, or ``unknown_`` if the model turns it away."""
        return self.answer(*self._features(X)).labels

    @model_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: RawRows) -> Array:
        """f(x) for each row: one value, positive for ``classes_[1]``, or with more classes one for each."""
        return cast(Array, self.answer(*self._features(X)).decisions)

    @model_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: RawRows) -> Array:
        """The probability of each of ``classes_`` for each row."""
        return cast(Array, self.answer(*self._features(X), probabilities=True).probabilities)

    @model_has("score_samples")  # type: ignore[untyped-decorator]
    def score_samples(self, X: RawRows) -> Array:
        """How much each row is like a known class. Rows below ``threshold_`` are turned away."""
        return cast(Array, self.answer(*self._features(X)).scores)

    def score(self, X: RawRows, y: Any, sample_weight: Any = None) -> float:
        """The share of right answers. If the model turns rows away, that is right for a row of no class."""
        if not hasattr(self, "unknown_"):
            return float(super().score(X, y, sample_weight))
        return float(self.estimator_.score(self.schema.frame(self._features(X)[0]), y, sample_weight))

    def answer(self, features: RawRows, unseen: Array, *, probabilities: bool = False) -> Answers:
        """Encode rows from `Schema.features` once, for everything that the model says of them."""
        model, svc = self.estimator_, self._svc
        rows = features if self.preprocessor_ is None else self.preprocessor_.transform(features)
        rows = as_rows(rows) if is_sparse(rows) else np.ascontiguousarray(rows, dtype=np.float64)
        decisions = None if svc is None else _decisions(svc, rows, unseen)
        labels = (
            self.classes_.repeat(len(unseen)) if decisions is None else labels_for(decisions, self.classes_)
        )
        scores = None
        if hasattr(self, "unknown_"):
            from usvm._open_set.labels import with_unknown

            scores = model.rejector_.scores(rows, unseen)
            labels = with_unknown(labels, scores < model.threshold_, model.unknown_)
        chances = svc.calibration_.probabilities(decisions) if probabilities else None
        return Answers(labels, decisions, scores, chances)

    def __usvm_state__(self) -> State:
        schema = self.schema.__usvm_state__()
        return State({"input": schema.about}, parts={"model": self.estimator_}, version=schema.version)

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        model = state.parts["model"]
        front = _take_apart(model)[0]
        learnt = {"classes": model.classes_.tolist(), "categories": getattr(front, "categories_", {})}
        schema = Schema.__usvm_restore__(State(state.about["input"] | learnt))
        require(schema.width == (model if front is None else front).n_features_in_, "width")
        require(schema.encoded == _encoded(front, schema.columns), "encoded")
        return cls.of(model, schema)

    def _model(self) -> Any:
        return self.estimator_

    def _hold(self, fitted: Any) -> Self:
        self.estimator_ = fitted
        self.preprocessor_, self._svc = _take_apart(fitted)
        self._adopt(fitted)
        if hasattr(fitted, "unknown_"):
            self.unknown_, self.threshold_ = fitted.unknown_, fitted.threshold_
        if self.schema.named:
            self.feature_names_in_ = np.array(self.schema.columns, dtype=object)
        return self

    def _features(self, X: RawRows) -> tuple[RawRows, Array]:
        table = self._table(X)
        if not len(table):
            raise InputError("X has no rows.")
        label = None if isinstance(X, pd.DataFrame) else LABELS  # an array holds no labels
        return self.schema.features(table, self.schema.locate(table, label)[0])

    def _table(self, X: RawRows) -> Table:
        if is_sparse(X):
            rows = sparse.csr_matrix(X, dtype=np.float64, copy=True)
            rows.sum_duplicates()
            shift, (count, width) = self.schema.index_base * self.schema.indexed, rows.shape
            rows = sparse.csr_matrix((rows.data, rows.indices + shift, rows.indptr), (count, width + shift))
            return Table(Path("X"), range(1, count + 1), [], rows, indexed=self.schema.indexed)
        if not isinstance(X, pd.DataFrame | np.ndarray):
            X = np.asarray(X, dtype=object)
        if X.ndim == 1 and len(self.schema.encoded) == 1:
            if not all(isinstance(item, str | os.PathLike) or pd.isna(item) is True for item in X):
                raise InputError("X must be a list of texts or of image paths, or have two dimensions.")
            (role,) = self.schema.encoded.values()
            return items_table(
                Path("X"), ["" if pd.isna(item) else str(item) for item in X], cast(Role, role)
            )
        if X.ndim != 2:
            raise InputError(f"X must have two dimensions, a row for each example; got {X.ndim}.")
        return frame_table(X)


def _decisions(svc: Any, rows: Any, unseen: Array) -> Array:
    """`unseen` is each row's sum of squares over features that the model has no column for.

    Every support vector is zero there, so each RBF value shrinks by exp(-gamma * unseen), and no other kernel
    feels them.
    """
    expansion = svc.expansion_
    values: Array = expansion.decision(rows)
    if expansion.kernel.kind == "rbf" and unseen.any():
        values += (values - expansion.intercept) * np.expm1(-expansion.kernel.gamma * unseen)[:, None]
    return values[:, 0] if len(svc.classes_) == 2 else values


def _take_apart(model: Any) -> tuple[Any, Any]:
    """A fitted model's preprocessor and the kernel classifier that names the class. Either may be None."""
    if hasattr(model, "rejector_"):
        return model.preprocessor_, last_step(model.estimator_)
    return take_apart(model)


def _encoded(front: Any, columns: list[str]) -> dict[str, str]:
    first = front[0] if isinstance(front, Pipeline) else front
    return {columns[j]: encoder.kind for j, encoder in encoders_of(first).items()}


def _implied_schema(fitted: Any) -> Schema:
    front, svc = _take_apart(fitted)
    width = (fitted if front is None else front).n_features_in_
    classes, named = fitted.classes_.tolist(), hasattr(fitted, "feature_names_in_")
    kinds = [encoder.kind for encoder in encoders_of(front).values()]
    categories = getattr(front, "categories_", {})
    support = fitted.rejector_.rows if svc is None else svc.support_vectors_
    indexed = is_sparse(support) and not (kinds or categories)
    unnamed = (
        [] if indexed else kinds if len(kinds) == width == 1 else [f"column {j + 1}" for j in range(width)]
    )
    columns = list(getattr(fitted, "feature_names_in_", unnamed))
    return Schema(
        width=width,
        classes=classes,
        columns=columns,
        layout=columns,
        categories={columns[j]: known for j, known in categories.items()},
        encoded=_encoded(front, columns),
        named=named or len(kinds) == width == 1,
        gaps=front is not None,
        indexed=indexed,
        match_case=bool(categories) or len(set(map(spelling, classes))) < len(classes),
    )
