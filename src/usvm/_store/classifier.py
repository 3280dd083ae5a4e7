"""A classifier together with the way in which its files are read."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from usvm._errors import warn
from usvm._estimators.classifier import Wrapper, chained, model_of
from usvm._features.columns import Columns
from usvm._files.errors import listed, quoted
from usvm._files.schema import Schema
from usvm._files.spelling import MISSING
from usvm._model.exemplars import Exemplars
from usvm._model.model import Model
from usvm._state import State
from usvm._store.rows import features_for, located
from usvm._types import Array, RawRows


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
    def of(cls, fitted: Any, schema: Schema, exemplars: Exemplars | None = None) -> Self:
        """Wrap a fitted model."""
        classifier = cls(clone(fitted), schema)
        classifier._hold(fitted)
        classifier._exemplars = exemplars
        return classifier

    def fit(self, X: RawRows, y: Any, **fit_params: Any) -> Self:
        """Fit a clone of the estimator, with the same parameters, to other rows in the same columns."""
        self._hold(clone(self.estimator).fit(self.schema.frame(self._read(X)[0]), y, **fit_params))
        self._exemplars = None
        return self

    def __usvm_state__(self) -> State:
        schema = self.schema.__usvm_state__()
        if self._exemplars is not None:
            schema.about["exemplars"] = self._exemplars.about()
        return State({"input": schema.about}, parts={"model": self.estimator_}, version=schema.version)

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        return cls.of(state.parts["model"], state.plain.schema, state.plain.model.exemplars)

    def _model(self, plain: bool) -> Model:
        return model_of(self.estimator_, plain)._replace(reader=self._read)

    def _hold(self, fitted: Any) -> None:
        super()._hold(fitted)
        model = model_of(fitted)
        self.preprocessor_ = chained(model.transformers)
        if model.rejector is not None:
            self.unknown_, self.threshold_ = model.unknown, model.threshold
        if self.schema.named:
            self.feature_names_in_ = np.array(self.schema.columns, dtype=object)

    def _read(self, X: RawRows) -> tuple[RawRows, Array]:
        model = model_of(self.estimator_)
        table, found = located(X, self.schema)
        features, unseen = features_for(model, self.schema, table, found)
        for name in self.schema.units.keys() & found.keys():
            if self.schema.units[name] == "%" and table.named and found[name] not in table.cells:
                warn(UserWarning(f"{quoted(name)} was in per cent, so 52 is taken for 52%, and 0.52 is not."))
        if self.schema.categories:
            for sentence in _on_categories(model.transformers[0].columns_, self.schema.frame(features)):
                warn(UserWarning(sentence))
        return features, unseen


def _on_categories(columns: Columns, frame: pd.DataFrame) -> list[str]:
    """The new ones, and those that pandas may have read as gaps."""
    return columns.describe_new(frame) + [
        f"{quoted(frame.columns[j])} has gaps, and the category {listed(lost)}, which pandas reads as a gap. "
        "Read the file with keep_default_na=False."
        for j, known in columns.categories.known.items()
        if (lost := [one for one in known if one.lower() in {"none", *MISSING}])
        and frame.iloc[:, j].isna().any()
    ]
