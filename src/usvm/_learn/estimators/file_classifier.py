"""A classifier together with the way in which its files are read."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from usvm._features.parser import Parser
from usvm._features.schema import Schema
from usvm._features.steps import preprocessor_of
from usvm._features.table import parser_in
from usvm._learn.estimators.classifier import Wrapper, model_of
from usvm._learn.estimators.wrapper import fit_through, with_rows_changed
from usvm._model.inputs import located, with_schema
from usvm._model.model import Model
from usvm._runtime.types import RawRows


class FileClassifier(Wrapper):
    """The model that ``usvm train`` stores: a classifier that takes rows as they are in your files.

    A data frame is matched by its column names, and may include the label and the columns that were left out.
    An array must hold only the features. After training on a LIBSVM file, a sparse matrix may have any width.
    A model that uses only a text or an image also takes a list of texts or of image paths.

    Attributes
    ----------
    estimator_ : UniversumSVC, OpenSetClassifier or Pipeline
        The model; a pipeline if there is preprocessing.
    preprocessor_ : transformer or None
        The part of the model that turns the features into numbers.
    classes_ : ndarray
        The labels, sorted.
    """

    def __init__(self, estimator: Any, schema: Schema) -> None:
        self.estimator = estimator
        self.schema = schema

    def fit(self, X: RawRows, y: Any, **fit_params: Any) -> Self:
        """Fit a clone of the estimator, with the same parameters, to other rows in the same columns."""
        schema = self.schema
        parser = _parser_in(self.estimator) or Parser(schema.width)

        def read(rows: RawRows) -> RawRows:
            cells = schema.features(*located(rows, schema), parser)[0]
            return schema.rows(cells, parser)

        with self._fitting():
            fitted = fit_through(clone(self.estimator), read(X), y, **with_rows_changed(fit_params, read))
            return self._hold_around(with_schema(model_of(fitted), schema), fitted)

    def score(self, X: RawRows, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. Labels are matched to the classes as in a file, so True matches "true"."""
        labels = np.asarray(y, dtype=object).ravel().tolist()
        classes = {label: self.schema.class_meant(str(label)) for label in set(labels)}
        matched = [label if classes[label] is None else classes[label] for label in labels]
        return super().score(X, matched, sample_weight)

    def _hold(self, model: Model) -> Self:
        super()._hold(model)
        self.preprocessor_ = preprocessor_of(model.transformers)
        if (rejection := model.rule.rejection) is not None:
            self.unknown_ = rejection.unknown
        if self.schema.named:
            self.feature_names_in_ = np.array(self.schema.columns, dtype=object)
        return self


def _parser_in(estimator: Any) -> Parser | None:
    """Return the parser of the table preprocessor, wherever in the estimator that is."""
    parts = [estimator, *estimator.get_params().values()]
    return next(filter(None, map(parser_in, parts)), None)
