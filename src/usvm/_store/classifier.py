"""A classifier together with the way in which its files are read."""

import os
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from usvm._errors import InputError
from usvm._estimators.classifier import Wrapper, chained, model_of
from usvm._features.table import encoders_of
from usvm._files.errors import quoted
from usvm._files.items import items_table
from usvm._files.schema import Schema
from usvm._files.spelling import spelling
from usvm._files.table import LABELS, Role, Table
from usvm._files.typed import frame_table
from usvm._model.exemplars import Exemplars
from usvm._model.model import Model
from usvm._state import State, require
from usvm._types import Array, RawRows, is_sparse


class FileClassifier(Wrapper):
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

    _exemplars: Exemplars | None = None

    def __init__(self, estimator: Any, schema: Schema) -> None:
        self.estimator = estimator
        self.schema = schema

    @classmethod
    def of(cls, fitted: Any, schema: Schema | None = None, exemplars: Exemplars | None = None) -> Self:
        """Wrap a fitted model. One that was fitted in Python gets the schema that its features imply."""
        classifier = cls(clone(fitted), schema or _implied_schema(fitted))
        classifier._hold(fitted)
        classifier._exemplars = exemplars
        return classifier

    def fit(self, X: RawRows, y: Any, **fit_params: Any) -> Self:
        """Fit a clone of the estimator, with the same parameters, to other rows in the same columns."""
        self._hold(clone(self.estimator).fit(self.schema.frame(self._read(X)[0]), y, **fit_params))
        self._exemplars = None
        return self

    def features(self, table: Table, found: dict[str, int]) -> tuple[RawRows, Array]:
        """As `Schema.features`, but with names for a scaler of scikit-learn's, which asks for them."""
        features, unseen = self.schema.features(table, found)
        if hasattr(self.preprocessor_, "feature_names_in_") and not hasattr(
            self.preprocessor_, "ignores_labels"
        ):
            features = pd.DataFrame(features, columns=self.schema.columns)
        return features, unseen

    def __usvm_state__(self) -> State:
        schema = self.schema.__usvm_state__()
        if self._exemplars is not None:
            schema.about["exemplars"] = self._exemplars.about()
        return State({"input": schema.about}, parts={"model": self.estimator_}, version=schema.version)

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        model = state.parts["model"]
        front = next(iter(model_of(model).transformers), None)
        learnt = {"classes": model.classes_.tolist(), "categories": getattr(front, "categories_", {})}
        schema = Schema.__usvm_restore__(State(state.about["input"] | learnt))
        require(schema.width == (model if front is None else front).n_features_in_, "width")
        require(schema.encoded == _encoded(front, schema.columns), "encoded")
        if (about := state.about["input"].get("exemplars")) is None:
            return cls.of(model, schema)
        n_support = model_of(model).classifier.support_vectors_.shape[0]
        return cls.of(model, schema, Exemplars.of(about, n_support, len(schema.classes)))

    def _model(self, plain: bool) -> Model:
        return model_of(self.estimator_, plain)._replace(reader=self._read, exemplars=self._exemplars)

    def _hold(self, fitted: Any) -> None:
        super()._hold(fitted)
        model = model_of(fitted)
        self.preprocessor_ = chained(model.transformers)
        if model.rejector is not None:
            self.unknown_, self.threshold_ = model.unknown, model.threshold
        if self.schema.named:
            self.feature_names_in_ = np.array(self.schema.columns, dtype=object)

    def _read(self, X: RawRows) -> tuple[RawRows, Array]:
        table = self._table(X)
        if not len(table):
            raise InputError("X has no rows.")
        label = None if isinstance(X, pd.DataFrame) else LABELS  # an array holds no labels
        return self.features(table, self.schema.locate(table, label)[0])

    def _table(self, X: RawRows) -> Table:
        if is_sparse(X):
            rows = sparse.csr_matrix(X, dtype=np.float64, copy=True)
            rows.sum_duplicates()
            shift, (count, width) = self.schema.index_base * self.schema.indexed, rows.shape
            rows = sparse.csr_matrix((rows.data, rows.indices + shift, rows.indptr), (count, width + shift))
            return Table(Path("X"), range(1, count + 1), [], rows, indexed=self.schema.indexed)
        if isinstance(X, str | os.PathLike):
            raise InputError(
                f"X is one {type(X).__name__}. Pass a list, such as [{quoted(X)}], or a data frame."
            )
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


def _encoded(front: Any, columns: list[str]) -> dict[str, str]:
    return {columns[j]: encoder.kind for j, encoder in encoders_of(front).items()}


def _implied_schema(fitted: Any) -> Schema:
    model = model_of(fitted)
    front = next(iter(model.transformers), None)
    width = (fitted if front is None else front).n_features_in_
    classes, named = fitted.classes_.tolist(), hasattr(fitted, "feature_names_in_")
    kinds = [encoder.kind for encoder in encoders_of(front).values()]
    categories = getattr(front, "categories_", {})
    support = fitted.rejector_.rows if model.expansion is None else model.expansion.support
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
        gaps=hasattr(front, "describe_gaps") or bool(kinds),
        indexed=indexed,
        match_case=bool(categories) or len(set(map(spelling, classes))) < len(classes),
    )
