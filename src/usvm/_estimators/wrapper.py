"""A Universum that travels with its estimator."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from usvm._errors import InputError
from usvm._estimators import inputs
from usvm._types import Array, Rows


class Delegating(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that predicts with a model that its fit has made."""

    def _model(self) -> Any:
        raise NotImplementedError

    def decision_function(self, X: Rows) -> Array:
        """f(x) for each row: one value, positive for ``classes_[1]``, or with more classes one for each."""
        check_is_fitted(self)
        values: Array = self._model().decision_function(X)
        return values

    def predict(self, X: Rows) -> Array:
        """The class of each row."""
        check_is_fitted(self)
        labels: Array = self._model().predict(X)
        return labels

    def _adopt(self, model: Any) -> None:
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))


class WithUniversum(MetaEstimatorMixin, Delegating):  # type: ignore[misc]
    """An estimator, or a pipeline that ends in one, together with real Universum rows.

    Cross-validation slices any fit parameter that is as long as X, and a pipeline does not transform one.
    This wrapper holds the rows itself, fits the transformers on the labelled rows alone, and sends the
    Universum through them, whole, in every fit.

    Parameters
    ----------
    estimator : estimator or Pipeline
        Its last step must take ``X_universum``. Put scikit-learn's searches around this wrapper, not inside
        it.
    X_universum : array, sparse matrix or data frame
        The Universum, in the same form as X.

    Attributes
    ----------
    estimator_ : estimator or Pipeline
        The fitted clone of ``estimator``.
    classes_ : ndarray
        The labels, sorted.
    """

    def __init__(self, estimator: Any, X_universum: Rows) -> None:
        self.estimator = estimator
        self.X_universum = X_universum

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def fit(self, X: Rows, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit a clone of the estimator. ``sample_weight`` and ``fit_params`` reach the last step as given."""
        if sample_weight is not None:
            fit_params["sample_weight"] = sample_weight
        with inputs.all_or_nothing(self):
            self.estimator_ = _fit(clone(self.estimator), X, y, self.X_universum, fit_params)
            self._adopt(self.estimator_)
        return self

    def _model(self) -> Any:
        return self.estimator_


def _fit(estimator: Any, X: Rows, y: Any, U: Rows, fit_params: dict[str, Any]) -> Any:
    if not isinstance(estimator, Pipeline):
        if not has_fit_parameter(estimator, "X_universum"):
            raise InputError(
                f"WithUniversum cannot wrap {type(estimator).__name__}, whose fit has no X_universum: a "
                "search or other meta-estimator could slice the Universum, so put it around WithUniversum."
            )
        return estimator.fit(X, y, X_universum=U, **fit_params)
    if len(estimator) > 1:
        front = estimator[:-1]
        X, U, fit_params = _through(front, X, y, U, fit_params)
        estimator.steps[:-1] = front.steps  # a pipeline with a memory fits clones
    _fit(estimator[-1], X, y, U, fit_params)
    return estimator


def _through(
    front: Any, X: Rows, y: Any, U: Rows, fit_params: dict[str, Any]
) -> tuple[Rows, Rows, dict[str, Any]]:
    """Fit the transformers on X, and transform every set of rows."""
    names, transformed = getattr(X, "columns", None), front.fit_transform(X, y)

    def apply(rows: Any) -> Any:
        if isinstance(rows, dict):
            return {name: apply(member) for name, member in rows.items()}
        if inputs.is_generator(rows) or (rows := inputs.unwrap(rows)) is None:
            return rows
        return front.transform(inputs.aligned(rows, names, "X_universum"))

    others = {name: apply(rows) for name, rows in fit_params.items() if name.startswith("X_")}
    return transformed, apply(U), fit_params | others


def last_step(model: Any) -> Any:
    """The classifier at the end of any pipelines and fitted wrappers."""
    if isinstance(model, Pipeline):
        return last_step(model[-1])
    return last_step(model.estimator_) if isinstance(model, WithUniversum) else model
