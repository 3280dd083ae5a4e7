"""The estimator inside an `OpenSetClassifier`, which names the class: how it is put together and fitted."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from usvm._errors import InputError, warn
from usvm._estimators.classifier import chained, steps_of
from usvm._estimators.svc import UniversumSVC
from usvm._estimators.wrapper import WithUniversum, fit_through, last_of
from usvm._evaluation.encoding import alternatives
from usvm._examples import Examples
from usvm._features.table import TablePreprocessor
from usvm._kernels.features import stack
from usvm._open_set.thinning import thinned
from usvm._search.estimator import UniversumSVCCV, tune
from usvm._search.guessing import warn_if_unreliable
from usvm._task.task import Task
from usvm._universum import Candidates

_SEARCHES = GridSearchCV, RandomizedSearchCV


def assembled(estimator: Any, preprocessor: Any, seed: int) -> Any:
    """One unfitted estimator of these two. A search takes the preprocessor in."""
    preprocessor = (
        TablePreprocessor(scale="auto") if isinstance(preprocessor, str) else clone(preprocessor, safe=False)
    )
    estimator = UniversumSVCCV(universum="auto") if estimator is None else estimator
    if not hasattr(estimator, "__sklearn_tags__") or not is_classifier(estimator):
        raise InputError(f"estimator must be a scikit-learn classifier; got {estimator!r}.")
    estimator = clone(estimator.estimator if isinstance(estimator, WithUniversum) else estimator)
    if getattr(steps_of(estimator)[-1], "kernel", None) == "precomputed":
        raise InputError(
            "Rejection measures distances between rows, which a precomputed kernel does not give."
        )
    if last_of(estimator).get_params().get("random_state", 0) is None:
        last_of(estimator).set_params(random_state=seed)
    if preprocessor is None:
        return estimator
    if isinstance(estimator, FrozenEstimator):
        raise InputError("A frozen estimator cannot learn a preprocessor's rows: freeze a pipeline of both.")
    if isinstance(estimator, UniversumSVCCV) and estimator.preprocessor is None:
        return estimator.set_params(preprocessor=preprocessor)
    return Pipeline([("preprocessor", preprocessor), ("svc", estimator)])


def preprocessors_of(estimator: Any, labelled: Examples) -> list[Any]:
    """What an unfitted estimator could put the rows through. A table that is standardised comes first."""
    *front, last = steps_of(estimator)
    front += [] if getattr(last, "preprocessor", None) is None else [last.preprocessor]
    return (
        [chained([*front[:-1], one]) for one in alternatives(front[-1], labelled)[::-1]] if front else [None]
    )


def candidates_for(estimator: Any, X_universum: Any, groups_universum: Any) -> Candidates:
    """The Universum that was given to `fit`, and any that the estimator holds itself."""
    of_search = None
    for inner, takes_raw_rows in _nested(estimator):
        held = (inner.X_universum, None) if isinstance(inner, WithUniversum) else (None, None)
        held = (None, inner.universum) if isinstance(inner, UniversumSVCCV) else held
        if takes_raw_rows:
            X_universum, of_search = held[0] if X_universum is None else X_universum, held[1]
        elif Candidates.of(*held).pools:
            warn(
                UserWarning(
                    "Rejection cannot use a Universum from inside a pipeline: give it to fit instead."
                )
            )
    return Candidates.of(X_universum, of_search, groups_universum)


def fitted(estimator: Any, task: Task, seed: int, **given: Any) -> Any:
    """`given` has the arguments `X_universum` and `groups_universum`, which the task was read from."""
    rows, last = task.labelled, last_of(estimator)
    if isinstance(estimator, FrozenEstimator):
        return estimator.estimator
    if isinstance(estimator, UniversumSVCCV):
        warn_if_unreliable(tune(estimator, task))
        return estimator
    if isinstance(last, UniversumSVCCV):  # it chooses among the Universums, and thins them, by itself
        if task.pile is not None:
            given |= {"X_unlabelled": task.pile.X, "groups_unlabelled": task.pile.groups}
        return fit_through(estimator, rows.X, rows.y, groups=rows.groups, **given)
    arguments: dict[str, Any] = (
        {"groups": rows.groups} if rows.groups is not None and _takes_groups(last) else {}
    )
    if task.pile is not None and isinstance(last, UniversumSVC):
        arguments["X_unlabelled"] = task.pile.X
    parts = (
        [] if given["X_universum"] is None else [pool.X for pool in thinned(task, seed).pools if len(pool)]
    )
    if parts and _open_way(last):
        is_frame = all(isinstance(part, pd.DataFrame) for part in parts)
        arguments["X_universum"] = (pd.concat(parts) if is_frame else stack(parts),)  # which no fold slices
    elif (
        parts
        and not isinstance(last, FrozenEstimator)
        and any(map(_takes_universum, last.get_params().values()))
    ):
        name = type(last).__name__
        warn(
            UserWarning(f"The Universum serves rejection alone: {name} cannot pass it on. Use WithUniversum.")
        )
    return fit_through(estimator, rows.X, rows.y, **arguments)


class _UniversumPipeline(Pipeline):  # type: ignore[misc]
    """Takes the Universum through its transformers, and keeps the names of its parameters for a search."""

    def fit(self, X: Any, y: Any, X_universum: Any = None, **params: Any) -> Any:
        if _open_way(last_of(self)):  # a search may have put another classifier there
            params["X_universum"] = X_universum
        return fit_through(self, X, y, **params)


def _open_way(estimator: Any) -> bool:
    """Whether a Universum given to this estimator will reach the classifier inside it, once it is let."""
    if not isinstance(estimator, (*_SEARCHES, CalibratedClassifierCV)):
        return _takes_universum(estimator)
    inner = estimator.estimator
    if not _open_way(last_of(inner)):
        return False
    if isinstance(inner, Pipeline):
        estimator.estimator = _UniversumPipeline(**inner.get_params(deep=False))
    return True


def _nested(estimator: Any, takes_raw_rows: bool = True) -> Iterator[tuple[Any, bool]]:
    yield estimator, takes_raw_rows
    if isinstance(estimator, Pipeline):
        yield from _nested(estimator[-1], takes_raw_rows and len(estimator) == 1)
    elif getattr(estimator, "estimator", None) is not None:
        yield from _nested(estimator.estimator, takes_raw_rows)


def _takes_groups(estimator: Any) -> bool:
    if isinstance(estimator, _SEARCHES):
        return bool(check_cv(estimator.cv).get_metadata_routing().consumes("split", ["groups"]))
    return bool(has_fit_parameter(estimator, "groups"))


def _takes_universum(estimator: Any) -> bool:
    return bool(has_fit_parameter(estimator, "X_universum"))
