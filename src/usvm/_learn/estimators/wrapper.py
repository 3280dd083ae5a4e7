"""`WithUniversum`, and fitting a pipeline so that the Universum passes through its transformers."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, ClassVar, Self

from sklearn.base import MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import has_fit_parameter

from usvm._learn.estimators.classifier import OTHER_ROWS, Wrapper, model_of, refuse_held_universum
from usvm._learn.task.candidates import is_generator
from usvm._runtime.errors import InputError
from usvm._runtime.rows import aligned, unwrap
from usvm._runtime.types import RawRows


class WithUniversum(MetaEstimatorMixin, Wrapper):  # type: ignore[misc]
    """An estimator, or a pipeline that ends in one, together with real Universum rows.

    Cross-validation slices any fit parameter that is as long as X, and a pipeline does not transform one.
    This wrapper holds the rows itself. In every fit, it fits the transformers on the labelled rows only, and
    applies them to the whole Universum. Placing it after the transformers of another pipeline is an error.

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
        ["groups", "groups_universum", "X_val", "y_val", "X_unlabelled", "groups_unlabelled"]
    )

    def __init__(self, estimator: Any, X_universum: RawRows) -> None:
        self.estimator = estimator
        self.X_universum = X_universum

    def get_metadata_routing(self) -> Any:
        """Request the metadata for ``fit`` that this wrapper or its last step needs.

        Returns
        -------
        MetadataRequest
            For scikit-learn's metadata routing.
        """
        request = deepcopy(super().get_metadata_routing())
        inner = last_of(self.estimator).get_metadata_routing()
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
            Passed to the last step.
        **fit_params : dict
            Passed to the last step, such as ``groups``. Sets of rows among them are transformed first.

        Returns
        -------
        WithUniversum
            This estimator, fitted.
        """
        last = last_of(self.estimator)
        if not has_fit_parameter(last, "X_universum"):
            raise InputError(
                f"WithUniversum cannot wrap {type(last).__name__}, whose fit has no X_universum: a "
                "search or other meta-estimator could slice the Universum, so put it around WithUniversum."
            )
        if sample_weight is not None:
            fit_params["sample_weight"] = sample_weight
        with self._fitting():
            fitted = fit_through(clone(self.estimator), X, y, X_universum=self.X_universum, **fit_params)
            return self._hold_around(model_of(fitted), fitted)


class UniversumPipeline(Pipeline):  # type: ignore[misc]
    """A pipeline that takes the Universum, the pile and the validation rows through its transformers."""

    def fit(self, X: RawRows, y: Any = None, **params: Any) -> Any:
        """As `Pipeline.fit`, but with any `OTHER_ROWS`, all parameters go, unprefixed, to the last step."""
        if self.transform_input or params.keys().isdisjoint(OTHER_ROWS):
            return super().fit(X, y, **params)
        return fit_through(self, X, y, **params)


def last_of(estimator: Any) -> Any:
    """Return the last step of any nested pipelines. `fit_through` passes the parameters to that step."""
    return last_of(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def fit_through(estimator: Any, X: RawRows, y: Any, **fit_params: Any) -> Any:
    """Fit an estimator. In a pipeline, `fit_params` go to the last step, with their rows transformed."""
    if not isinstance(estimator, Pipeline):
        return estimator.fit(X, y, **fit_params)
    refuse_held_universum(estimator)
    if len(estimator) > 1:
        front, given = estimator[:-1], X
        X = front.fit_transform(X, y)
        estimator.steps[:-1] = front.steps  # a pipeline with a memory fits clones
        fit_params = with_rows_changed(
            fit_params, lambda rows: front.transform(aligned(rows, given, "X_universum"))
        )
    fit_through(estimator[-1], X, y, **fit_params)
    return estimator


def with_rows_changed(fit_params: dict[str, Any], change: Callable[[RawRows], RawRows]) -> dict[str, Any]:
    """Return the parameters of a `fit`, with `change` applied to each set of rows among them."""

    def changed(rows: Any) -> Any:
        if isinstance(rows, Mapping):
            return {name: changed(named) for name, named in rows.items()}
        if isinstance(rows, tuple) and len(rows) == 1 and not isinstance(rows[0], str):
            return (changed(rows[0]),)
        return rows if is_generator(rows) or unwrap(rows) is None else change(rows)

    return {name: changed(value) if name.startswith("X_") else value for name, value in fit_params.items()}
