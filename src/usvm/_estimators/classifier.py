"""How every classifier of the package answers, and the one way to the model in any fitted estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import check_consistent_length, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from usvm._errors import checking_input
from usvm._model.labels import labels_for
from usvm._model.model import Answers, Model
from usvm._rows import ROW_FORM
from usvm._types import Array, RawRows


def model_of(estimator: Any, plain: bool = False) -> Model:
    """The model that a fitted estimator predicts with. With `plain`, a search gives its plain SVM."""
    *front, last = steps_of(estimator, plain)
    if not hasattr(last, "classes_"):
        check_is_fitted(last)
    model = last._model(plain) if isinstance(last, Classifier) else Model(last.classes_, last)
    return model._replace(transformers=(*front, *model.transformers)) if front else model


def steps_of(estimator: Any, plain: bool = False) -> list[Any]:
    """The transformers and the classifier, out of whatever only passes rows on to them."""
    if isinstance(estimator, Classifier):
        inner = estimator._passes_to(plain)
    elif isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        return [one for step in steps for one in steps_of(step, plain)]
    elif isinstance(estimator, FrozenEstimator):
        inner = estimator.estimator if is_classifier(estimator) else None
    else:
        inner = getattr(estimator, "best_estimator_", None)
    return [estimator] if inner is None else steps_of(inner, plain)


def chained(steps: Any) -> Any:
    """One estimator that does the work of these; None for none."""
    return make_pipeline(*steps) if len(steps) > 1 else next(iter(steps), None)


def check_columns(estimator: Any, X: RawRows) -> None:
    """That their number and names are those of the estimator's fit."""
    with checking_input():
        validate_data(estimator, X, reset=False, skip_check_array=True)


def _overrides_answers(classifier: Any) -> bool:
    """Whether a user's subclass answers in its own way."""
    methods = getattr(type(classifier), "predict", None), getattr(type(classifier), "decision_function", None)
    return not all(getattr(method, "__module__", None) == __name__ for method in methods)


def _if_offered(method: Any) -> Any:
    return available_if(lambda classifier: classifier._offers(method.__name__))(method)


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """It either holds a model, and has `_model`, or passes rows to another estimator."""

    __metadata_request__fit: ClassVar = {"X_universum": True}

    def _passes_to(self, plain: bool) -> Any:
        return None

    def _model(self, plain: bool) -> Model:
        raise NotImplementedError

    def _offers(self, method: str) -> bool:
        return True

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
        """Name the class of each row.

        Parameters
        ----------
        X : rows
            In the same form as in training.

        Returns
        -------
        ndarray of shape (n,)
            Labels from ``classes_``, or ``unknown_`` where the model turns a row away.
        """
        if _overrides_answers(self) and model_of(self).classifier is self:
            return labels_for(self.decision_function(X), self.classes_)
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
            One value, positive for ``classes_[1]``, or with more classes one for each.
        """
        return self._answer(X).decisions

    @_if_offered
    def predict_proba(self, X: RawRows) -> Array:
        """Estimate each class's probability, given that the row is of one. An SVM has it from a search.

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

    def _answer(self, X: RawRows) -> Answers:
        model = model_of(self)
        if model.classifier is not self and _overrides_answers(model.classifier):
            model = model._replace(expansion=None, calibration=None)
        if model.reader:
            return model.answer(X)
        if not model.transformers:
            if not self._is_ready(X):
                with checking_input():
                    rows = validate_data(self, X, reset=False, **ROW_FORM)
                X = X if model.expansion is None else rows  # another package's classifier may want the names
            return model.answer(X)
        if model.rejector is not None:
            check_columns(self, X)
        answers = model.answer(X)
        if model.expansion is not None:
            check_columns(model.classifier, answers.encoded)
        return answers

    def _is_ready(self, X: RawRows) -> bool:
        """Whether scikit-learn's checks, which cost more than predicting a row, would change nothing."""
        is_plain = type(X) is np.ndarray and X.dtype == np.float64 and not hasattr(self, "feature_names_in_")
        return is_plain and X.shape[1:] == (self.n_features_in_,) and len(X) > 0

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Clear what an earlier fit left, and put it back if this one fails or is interrupted."""
        before = dict(vars(self))
        for name in before:
            if name.endswith("_") and not name.startswith("_"):
                delattr(self, name)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _note_features(self, X: RawRows) -> None:
        """Set `n_features_in_` and `feature_names_in_`, as far as X has them."""
        with checking_input():
            validate_data(self, X, skip_check_array=True)


class Wrapper(Classifier):
    """A classifier around `estimator`, which may turn rows away."""

    estimator: Any

    def _offers(self, method: str) -> bool:
        return hasattr(getattr(self, "estimator_", self.estimator), method)

    @_if_offered
    def score_samples(self, X: RawRows) -> Array:
        """Say how much each row is like a known class. Rows below ``threshold_`` are turned away.

        Parameters
        ----------
        X : rows
            In the same form as in training.

        Returns
        -------
        ndarray of shape (n,)
            Higher is more like one.
        """
        return self._answer(X).scores

    def score(self, X: RawRows, y: Any, sample_weight: Any = None) -> float:
        """Give the share of right answers. A row whose label is no class is right if it is turned away.

        Parameters
        ----------
        X : rows
            In the same form as in training.
        y : array of shape (n,)
            Their labels.
        sample_weight : array of shape (n,), default=None
            Each row's weight in the share.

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

    def _hold(self, fitted: Any) -> None:
        self.estimator_ = fitted
        for name in "classes_", "n_features_in_", "feature_names_in_":
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))
