"""A Universum that travels with its estimator."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from usvm._errors import InputError
from usvm._estimators import inputs
from usvm._rows import aligned, unwrap
from usvm._types import Array, RawRows
from usvm._universum import Candidates, is_generator


def model_has(method: str) -> Any:
    """Offer a method if the wrapped model has it. A search wraps none, and always calibrates."""

    def check(wrapper: Any) -> bool:
        inner = getattr(wrapper, "estimator_", getattr(wrapper, "estimator", None))
        return inner is None or hasattr(inner, method)

    return available_if(check)


class Delegating(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that predicts with a model that its fit has made."""

    def _model(self) -> Any:
        raise NotImplementedError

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
        return self._ask("decision_function", X)

    def predict(self, X: RawRows) -> Array:
        """Name the class of each row.

        Parameters
        ----------
        X : rows
            In the same form as in training.

        Returns
        -------
        ndarray of shape (n,)
            Labels from ``classes_``.
        """
        return self._ask("predict", X)

    @model_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: RawRows) -> Array:
        """Estimate each class's probability, as calibrated on the search's held-out rows.

        Parameters
        ----------
        X : rows
            In the same form as in training.

        Returns
        -------
        ndarray of shape (n, n_classes)
            In the order of ``classes_``.
        """
        return self._ask("predict_proba", X)

    def _ask(self, method: str, X: RawRows) -> Array:
        if not hasattr(self, "classes_"):
            check_is_fitted(self)
        answer: Array = getattr(self._model(), method)(X)
        return answer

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

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.model_selection import cross_val_score
    >>> from usvm import UniversumSVC, WithUniversum
    >>> X, y = load_digits(return_X_y=True)
    >>> labelled = (y == 5) | (y == 8)
    >>> model = WithUniversum(UniversumSVC(C=10), X[y == 3])
    >>> bool(cross_val_score(model, X[labelled], y[labelled]).mean() > 0.95)
    True
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["groups", "groups_universum", "X_val", "y_val", "X_unlabelled"]
    )

    def __init__(self, estimator: Any, X_universum: RawRows) -> None:
        self.estimator = estimator
        self.X_universum = X_universum

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def get_metadata_routing(self) -> Any:
        """Request for ``fit`` what this wrapper asks for itself, and what its last step asks for.

        Returns
        -------
        MetadataRequest
            For scikit-learn's metadata routing.
        """
        request = deepcopy(super().get_metadata_routing())
        last = self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator
        inner = last.get_metadata_routing()
        for name, alias in inner.fit.requests.items() if isinstance(inner, MetadataRequest) else ():
            if name != "X_universum" and request.fit.requests.get(name) is None:
                request.fit.add_request(param=name, alias=alias)
        return request

    def fit(self, X: RawRows, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit a clone of the estimator.

        Parameters
        ----------
        X : rows
            The labelled rows.
        y : array of shape (n,)
            Their labels.
        sample_weight : array of shape (n,), default=None
            Goes to the last step.
        **fit_params : dict
            Go to the last step, such as ``groups``. Rows among them go through the transformers.

        Returns
        -------
        WithUniversum
            This estimator, fitted.
        """
        if sample_weight is not None:
            fit_params["sample_weight"] = sample_weight
        with inputs.all_or_nothing(self):
            self.estimator_ = _fit(clone(self.estimator), X, y, self.X_universum, fit_params)
            self._adopt(self.estimator_)
        return self

    @model_has("score_samples")  # type: ignore[untyped-decorator]
    def score_samples(self, X: RawRows) -> Array:
        """Say how much each row is like a known class, if the estimator is an `OpenSetClassifier`.

        Parameters
        ----------
        X : rows
            In the same form as in training.

        Returns
        -------
        ndarray of shape (n,)
            Higher is more like one.
        """
        return self._ask("score_samples", X)

    def score(self, X: RawRows, y: Any, sample_weight: Any = None) -> float:
        """Score as the estimator itself does.

        Parameters
        ----------
        X : rows
            In the same form as in training.
        y : array of shape (n,)
            Their labels.
        sample_weight : array of shape (n,), default=None
            Each row's weight.

        Returns
        -------
        float
            The share of right answers.
        """
        check_is_fitted(self)
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self.estimator_.score(X, y, **weighted))

    def _model(self) -> Any:
        return self.estimator_


def _fit(estimator: Any, X: RawRows, y: Any, U: RawRows, fit_params: dict[str, Any]) -> Any:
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
    front: Any, X: RawRows, y: Any, U: RawRows, fit_params: dict[str, Any]
) -> tuple[RawRows, RawRows, dict[str, Any]]:
    """Fit the transformers on X, and transform every set of rows."""
    names, transformed = getattr(X, "columns", None), front.fit_transform(X, y)

    def apply(rows: RawRows) -> RawRows:
        if is_generator(rows) or (rows := unwrap(rows)) is None:
            return rows
        return front.transform(aligned(rows, names, "X_universum"))

    others = {name: apply(rows) for name, rows in fit_params.items() if name.startswith("X_")}
    if isinstance(U, Mapping | Candidates):
        candidates = Candidates.of(U, None, fit_params.pop("groups_universum", None))
        return transformed, candidates.transformed(front, names), fit_params | others
    return transformed, apply(U), fit_params | others


def steps_of(model: Any) -> list[Any]:
    """The transformers and the classifier that predict, inside any pipelines, searches and wrappers."""
    if isinstance(model, Pipeline):
        return [one for _, step in model.steps if step not in (None, "passthrough") for one in steps_of(step)]
    if isinstance(model, WithUniversum) and hasattr(model, "estimator_"):
        return steps_of(model.estimator_)
    return steps_of(model.best_estimator_) if hasattr(model, "best_estimator_") else [model]


def last_step(model: Any) -> Any:
    return steps_of(model)[-1]


def chain(transformers: list[Any]) -> Any:
    """One transformer that does the work of these; None for none."""
    return make_pipeline(*transformers) if len(transformers) > 1 else next(iter(transformers), None)


def take_apart(model: Any) -> tuple[Any, Any]:
    """A model's preprocessor, or None, and the classifier that it feeds."""
    *front, last = steps_of(model)
    return chain(front), last
