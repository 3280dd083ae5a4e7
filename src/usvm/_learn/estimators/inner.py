"""The classifier inside an `OpenSetClassifier`: how it is put together and fitted."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, check_cv
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import has_fit_parameter

from usvm._features.table import TablePreprocessor
from usvm._learn.estimators.classifier import model_of, transformers_of, unwrapped
from usvm._learn.estimators.search import UniversumSVCCV
from usvm._learn.estimators.svc import UniversumSVC
from usvm._learn.estimators.wrapper import UniversumPipeline, WithUniversum, fit_through, last_of
from usvm._learn.prepare import Prepared
from usvm._learn.rejector_fit import thinned
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.task import Task
from usvm._model.model import Model
from usvm._runtime.errors import InputError, warn
from usvm._runtime.rows import concatenated, features_of

_STEPS = ["preprocessor", "svc"]  # of the pipelines that usvm makes
_SEARCHES = GridSearchCV, RandomizedSearchCV


def assembled(estimator: Any, preprocessor: Any, seed: int) -> Any:
    """Combine the preprocessor and the estimator into one unfitted search or pipeline."""
    preprocessor = TablePreprocessor() if isinstance(preprocessor, str) else clone(preprocessor, safe=False)
    estimator = UniversumSVCCV(universum="auto") if estimator is None else estimator
    if not hasattr(estimator, "__sklearn_tags__") or not is_classifier(estimator):
        raise InputError(f"estimator must be a scikit-learn classifier; got {estimator!r}.")
    estimator = clone(estimator.estimator if isinstance(estimator, WithUniversum) else estimator)
    if getattr(unwrapped(estimator)[-1], "kernel", None) == "precomputed":
        raise InputError(
            "Rejection measures distances between rows, which a precomputed kernel does not give."
        )
    if last_of(estimator).get_params().get("random_state", 0) is None:
        last_of(estimator).set_params(random_state=seed)
    if preprocessor is None:
        return estimator
    if isinstance(estimator, FrozenEstimator):
        raise InputError(
            "A frozen estimator cannot be refitted on a preprocessor's output: freeze a pipeline of both "
            "instead."
        )
    if isinstance(estimator, UniversumSVCCV) and estimator.preprocessor is None:
        return estimator.set_params(preprocessor=preprocessor)
    return Pipeline(list(zip(_STEPS, [preprocessor, estimator], strict=True)))


def settings_of(estimator: Any) -> UniversumSVC | UniversumSVCCV | None:
    """Return the SVM or search if `train` can fit this whole estimator, or None if it needs its own `fit`."""
    if type(estimator) in (Pipeline, UniversumPipeline) and list(estimator.named_steps) == _STEPS:
        return estimator[-1] if type(estimator[-1]) is UniversumSVC else None
    return estimator if type(estimator) in (UniversumSVC, UniversumSVCCV) else None


def preprocessor_in(estimator: Any) -> Any:
    """Return the estimator's preprocessing steps as one transformer, or None if it has none."""
    *front, last = unwrapped(estimator)
    if getattr(last, "preprocessor", None) is not None:
        front.append(TablePreprocessor() if isinstance(last.preprocessor, str) else last.preprocessor)
    return make_pipeline(*front) if len(front) > 1 else next(iter(front), None)


def model_around(fitted: Any, prepared: Prepared) -> Model:
    """Return the model of an estimator that its own `fit` has fitted, with the task's input features."""
    model = model_of(fitted)
    if model.schema is not None:
        raise InputError(
            "Rejection cannot be added to a model from 'usvm train': pass its estimator_, or train it again "
            "with --reject-rate."
        )
    n_features, feature_names = features_of(prepared.task.labelled.X)
    return replace(model, n_features=n_features, feature_names=feature_names)


def candidates_for(estimator: Any, X_universum: Any, groups_universum: Any) -> Candidates:
    """The Universum that was given to `fit`, and any that the estimator holds itself."""
    of_search = None
    for inner in _taking_raw_rows(estimator):
        if isinstance(inner, WithUniversum) and X_universum is None:
            X_universum = inner.X_universum
        of_search = inner.universum if isinstance(inner, UniversumSVCCV) else None
    return Candidates.of(X_universum, of_search, groups_universum)


def fitted(estimator: Any, prepared: Prepared, seed: int, X_universum: Any, groups_universum: Any) -> Any:
    """Fit the estimator by its own `fit`. The last two arguments are those that the task was built from."""
    task, last = prepared.task, last_of(estimator)
    rows, pile = task.labelled, task.pile
    if isinstance(estimator, FrozenEstimator):
        return estimator.estimator
    arguments: dict[str, Any] = {}
    if rows.group_names is not None and _takes_groups(last):
        arguments["groups"] = rows.group_names
    if pile is not None and isinstance(last, UniversumSVC | UniversumSVCCV):
        arguments["X_unlabelled"] = pile.X
    if isinstance(last, UniversumSVCCV):  # it chooses among the Universums, and samples them, itself
        arguments |= {"X_universum": X_universum, "groups_universum": groups_universum}
        arguments["groups_unlabelled"] = pile and pile.group_names
        if task.validation is not None:
            arguments |= {"X_val": task.validation.X, "y_val": task.validation.y}
    elif X_universum is not None:
        arguments |= _universum_for(last, thinned(prepared, seed))
    return fit_through(estimator, rows.X, rows.y, **arguments)


def _universum_for(estimator: Any, task: Task) -> dict[str, Any]:
    """Return the `fit` argument that passes the real Universum rows on, or {} if they cannot reach an SVM."""
    pools = [pool.X for pool in task.pools if len(pool)]
    if not pools or isinstance(estimator, FrozenEstimator):
        return {}
    if _pass_universum_through(estimator):
        return {"X_universum": (concatenated(pools),)}  # cross-validation does not slice this tuple
    if any(map(_takes_universum, estimator.get_params().values())):
        name = type(estimator).__name__
        message = (
            f"The Universum is used only for rejection, because {name} cannot pass it on to the estimator "
            "inside it. Use WithUniversum."
        )
        warn(UserWarning(message))
    return {}


class _SearchedPipeline(Pipeline):  # type: ignore[misc]
    """A pipeline that transforms the Universum, and keeps the parameter names that a search refers to."""

    def fit(self, X: Any, y: Any, X_universum: Any = None, **params: Any) -> Any:
        if _pass_universum_through(last_of(self)):  # a search may have put another classifier there
            params["X_universum"] = X_universum
        return fit_through(self, X, y, **params)


def _pass_universum_through(estimator: Any) -> bool:
    """Modify the estimator so that a Universum reaches the classifier inside it. Return whether it will."""
    if not isinstance(estimator, (*_SEARCHES, CalibratedClassifierCV)):
        return _takes_universum(estimator)
    inner = estimator.estimator
    if not _pass_universum_through(last_of(inner)):
        return False
    if isinstance(inner, Pipeline):
        estimator.estimator = _SearchedPipeline(**inner.get_params(deep=False))
    return True


def _taking_raw_rows(estimator: Any) -> Iterator[Any]:
    """Yield the estimator, and each estimator inside it that has no transformer before it."""
    yield estimator
    if isinstance(estimator, Pipeline):
        if not transformers_of(estimator):
            yield from _taking_raw_rows(estimator[-1])
    elif getattr(estimator, "estimator", None) is not None:
        yield from _taking_raw_rows(estimator.estimator)


def _takes_groups(estimator: Any) -> bool:
    if isinstance(estimator, _SEARCHES):
        return bool(check_cv(estimator.cv).get_metadata_routing().consumes("split", ["groups"]))
    return bool(has_fit_parameter(estimator, "groups"))


def _takes_universum(estimator: Any) -> bool:
    return bool(has_fit_parameter(estimator, "X_universum"))
