"""The base classes of the estimators, and `model_of`, which gets the `Model` of any fitted estimator."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from usvm._learn.task.candidates import Candidates
from usvm._model.model import Answers, Model
from usvm._model.rule import Rejection
from usvm._runtime.errors import InputError, checking_input
from usvm._runtime.rows import ROW_FORM
from usvm._runtime.types import Array, RawRows

OTHER_ROWS = "X_universum", "X_unlabelled", "X_val"
_PIPELINE_FIT = inspect.unwrap(Pipeline.fit).__code__


def model_of(estimator: Any, plain: bool = False) -> Model:
    """The model that any fitted estimator predicts with. With `plain`, a search gives its plain SVM."""
    *front, last = unwrapped(estimator)
    if not hasattr(last, "classes_"):
        check_is_fitted(last)
    if isinstance(last, Classifier):
        model = last._plain_model() if plain else last._model
    else:
        model = Model(last.classes_, *_features_of(last), foreign=last)
    if not front:
        return model
    from usvm._features.steps import plain_of  # late: it loads the readers and encoders

    n_features, feature_names = _features_of(front[0])
    return replace(
        model,
        n_features=n_features,
        feature_names=feature_names,
        transformers=(*map(plain_of, front), *model.transformers),
        n_outer_transformers=model.n_outer_transformers + len(front) if model.rejector else 0,
    )


def unwrapped(estimator: Any) -> list[Any]:
    """Return the transformers and then the classifier, from any pipeline, search or frozen estimator."""
    if isinstance(estimator, Pipeline):
        *front, last = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        return [*front, *unwrapped(last)]
    if isinstance(estimator, FrozenEstimator):
        return unwrapped(estimator.estimator)
    if hasattr(estimator, "best_estimator_") and not isinstance(estimator, Classifier):
        return unwrapped(estimator.best_estimator_)
    return [estimator]


def _features_of(fitted: Any) -> tuple[int | None, list[str] | None]:
    return getattr(fitted, "n_features_in_", None), list(getattr(fitted, "feature_names_in_", [])) or None


def _pipelines_being_fitted() -> Iterator[tuple[Pipeline, dict[str, Any]]]:
    """Yield each pipeline being fitted, with its `fit` parameters. A step can see them only on the stack."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is _PIPELINE_FIT:
            yield frame.f_locals["self"], frame.f_locals["params"]


def refuse_held_universum(pipeline: Pipeline) -> None:
    """Raise an error if the last step holds real Universum rows, which would bypass the transformers."""
    last = pipeline.steps[-1][1]
    if not transformers_of(pipeline) or not isinstance(last, BaseEstimator):
        return
    parts = [last, *last.get_params().values()]
    frozen = {id(part.estimator) for part in parts if isinstance(part, FrozenEstimator)}
    for part in parts:
        if isinstance(part, Classifier) and id(part) not in frozen and part._holds_universum():
            raise InputError(
                f"X is transformed before it reaches {type(part).__name__}, but the Universum that it holds "
                "is not, so the two would not match. Put the whole pipeline inside WithUniversum, and give "
                "the Universum rows to WithUniversum."
            )


def transformers_of(pipeline: Pipeline) -> list[str]:
    return [name for name, step in pipeline.steps[:-1] if step not in (None, "passthrough")]


def _if_offered(method: Any) -> Any:
    return available_if(lambda classifier: classifier._offers(method.__name__))(method)


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The base class of usvm's classifiers. A fitted one holds a `Model`, which makes all its predictions."""

    __metadata_request__fit: ClassVar = {"X_universum": True}
    _model: Model

    def _hold(self, model: Model) -> Self:
        """Store this model, and set the fitted attributes from it."""
        self._model, self.classes_ = model, model.classes
        if model.n_features is not None:
            self.n_features_in_ = model.n_features
        if model.feature_names is not None:
            self.feature_names_in_ = np.array(model.feature_names, dtype=object)
        return self

    def _plain_model(self) -> Model:
        """Return the tuned plain SVM's model if there was a search, and otherwise this estimator's model."""
        return self._model

    def _offers(self, method: str) -> bool:
        return True

    def _holds_universum(self) -> bool:
        """Whether the estimator's parameters include real Universum rows."""
        return bool(Candidates.of(getattr(self, "X_universum", None), getattr(self, "universum", None)).pools)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        steps = getattr(self, "preprocessor", None), getattr(self, "estimator", None)
        if (first := next((step for step in steps if step is not None), None)) == "auto":
            tags.input_tags.allow_nan = tags.input_tags.string = True
        elif hasattr(first, "__sklearn_tags__"):
            tags.input_tags = get_tags(first).input_tags
        return tags

    def predict(self, X: RawRows) -> Array:
        """Predict the class of each row.

        Parameters
        ----------
        X : rows
            In the same form as in training.

        Returns
        -------
        ndarray of shape (n,)
            Labels from ``classes_``, or ``unknown_`` where the model rejects a row.
        """
        return self._answer(X).labels

    @_if_offered
    def decision_function(self, X: RawRows) -> Array:
        """Compute f(x) for each row.

        Parameters
        ----------
        X : rows
            In the same form as in training.

        Returns
        -------
        ndarray of shape (n,) or (n, n_classes)
            With two classes, one value, which is positive for ``classes_[1]``. With more, one for each class.
        """
        return self._answer(X).decisions

    @_if_offered
    def predict_proba(self, X: RawRows) -> Array:
        """Estimate each class's probability, assuming that the row is not a stranger.

        An SVM has this method only if a search has calibrated it.

        Parameters
        ----------
        X : rows
            In the same form as in training.

        Returns
        -------
        ndarray of shape (n, n_classes)
            In the order of ``classes_``.
        """
        return self._answer(X).probabilities

    def _answer(self, X: RawRows, reject_rate: float | None = None) -> Answers:
        if not hasattr(self, "classes_"):
            check_is_fitted(self)
        model = self._model if reject_rate is None else self._model.at_reject_rate(reject_rate)
        if model.schema is not None:
            from usvm._model.inputs import read_rows  # late: it loads the readers

            return model.answer(*read_rows(model, X))
        if model.transformers:
            if model.rejector is not None and isinstance(model.transformers[0], BaseEstimator):
                with checking_input():  # the user's transformer may not check the columns
                    validate_data(self, X, reset=False, skip_check_array=True)
        elif not self._is_ready(X):
            with checking_input():
                rows = validate_data(self, X, reset=False, **ROW_FORM)
            X = rows if model.foreign is None else X  # another package's classifier may want the names
        return model.answer(X)

    def _is_ready(self, X: RawRows) -> bool:
        """Whether X can skip scikit-learn's input checks, which cost more than predicting a row."""
        is_plain = type(X) is np.ndarray and X.dtype == np.float64 and not hasattr(self, "feature_names_in_")
        return is_plain and X.shape[1:] == (self.n_features_in_,) and len(X) > 0

    def _refuse_untransformed(self) -> None:
        """Raise an error if an enclosing pipeline transforms X, but passes on other rows untransformed.

        A pipeline transforms a fit parameter only if its `transform_input` names that parameter.
        """
        for pipeline, params in _pipelines_being_fitted():
            refuse_held_universum(pipeline)
            transformers = transformers_of(pipeline)
            if not (transformers and params):
                continue
            aliases = self.get_metadata_routing().fit.requests
            names_of_rows = {*OTHER_ROWS, *map(aliases.get, OTHER_ROWS)}
            for key in params.keys() - set(pipeline.transform_input or ()):
                path = key.split("__")
                if path[-1] in names_of_rows and path[0] != transformers[0] and params[key] is not None:
                    raise InputError(
                        f"The pipeline transforms X but not {path[-1]}, so the two would not match. With "
                        f"metadata routing, give it transform_input=[{path[-1]!r}]. Or move the transformers "
                        "into the estimator's preprocessor, or put the pipeline inside WithUniversum."
                    )

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Clear the attributes of an earlier fit, and restore them if this fit fails or is interrupted."""
        self._refuse_untransformed()
        before = dict(vars(self))
        for name in before:
            if name == "_model" or (name.endswith("_") and not name.startswith("_")):
                delattr(self, name)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise


class Wrapper(Classifier):
    """A classifier that wraps `estimator`, and may reject rows."""

    estimator: Any

    def _offers(self, method: str) -> bool:
        return hasattr(getattr(self, "estimator_", self.estimator), method)

    def predict(self, X: RawRows, *, reject_rate: float | None = None) -> Array:
        """Predict the class of each row.

        Parameters
        ----------
        X : rows
            In the same form as in training.
        reject_rate : float, default=None
            For a model that rejects rows: answer as if it had been trained with this rate.

        Returns
        -------
        ndarray of shape (n,)
            Labels from ``classes_``, or ``unknown_`` where the model rejects a row.
        """
        return self._answer(X, reject_rate).labels

    @_if_offered
    def score_samples(self, X: RawRows) -> Array:
        """Score how much each row resembles a known class. Rows below ``threshold_`` are rejected.

        Parameters
        ----------
        X : rows
            In the same form as in training.

        Returns
        -------
        ndarray of shape (n,)
            Higher means more like a known class.
        """
        return self._answer(X).scores

    def score(self, X: RawRows, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. A row whose label is not a class counts as correct if it is rejected.

        Parameters
        ----------
        X : rows
            In the same form as in training.
        y : array of shape (n,)
            Their labels.
        sample_weight : array of shape (n,), default=None
            Each row's weight in the accuracy.

        Returns
        -------
        float
            The accuracy.
        """
        if model_of(self).rejector is None:
            return float(super().score(X, y, sample_weight))
        answers, classes = self.predict(X).tolist(), set(self.classes_.tolist())
        with checking_input():
            check_consistent_length(answers, y, sample_weight)
        right = [
            answer == label if label in classes else answer not in classes
            for answer, label in zip(answers, np.asarray(y, dtype=object).ravel(), strict=True)
        ]
        return float(np.average(right, weights=sample_weight))

    @property
    def threshold_(self) -> float:
        """A row is rejected if its score is below this. You may set it."""
        return self._rejection.threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        if np.isnan(threshold):
            raise InputError("threshold_ must be a number; got NaN.")
        threshold = float(np.nan_to_num(float(threshold)))  # the model file has no infinity
        rule = replace(self._model.rule, rejection=replace(self._rejection, threshold=threshold))
        self._model = replace(self._model, rule=rule)
        inner = unwrapped(getattr(self, "estimator_", None))[-1]
        if isinstance(inner, Wrapper) and inner._model.rejector is self._model.rejector:
            inner.threshold_ = threshold

    @property
    def _rejection(self) -> Rejection:
        if (rejection := self._model.rule.rejection) is None:
            raise AttributeError("The model does not reject rows, so it has no threshold_.")
        return rejection

    def _hold_around(self, model: Model, fitted: Any) -> Self:
        """Store this model and set the fitted attributes. `fitted` is the inner classifier."""
        self.estimator_ = fitted
        return self._hold(model)

    def _plain_model(self) -> Model:
        inner = getattr(self, "estimator_", None)
        if inner is None:
            return self._model
        return replace(model_of(inner, plain=True), schema=self._model.schema)
