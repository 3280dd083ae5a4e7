"""The estimator that names the class: how it is put together, fitted, and taken apart."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from usvm._errors import InputError
from usvm._estimators.wrapper import WithUniversum, chain, last_step, steps_of
from usvm._features.table import TablePreprocessor
from usvm._kernels.features import stack
from usvm._rows import as_rows
from usvm._search.estimator import UniversumSVCCV
from usvm._types import Array, RawRows
from usvm._universum import Candidates


def assemble(estimator: Any, preprocessor: Any, random_state: Any) -> Any:
    """One unfitted model of the estimator and the preprocessor. A search takes the preprocessor in."""
    if isinstance(preprocessor, str) and preprocessor != "auto":
        raise InputError(f"preprocessor must be a transformer, 'auto' or None; got {preprocessor!r}.")
    if estimator is None:
        estimator = UniversumSVCCV(universum="auto")
    if not hasattr(estimator, "__sklearn_tags__") or not is_classifier(estimator):
        raise InputError(f"estimator must be a scikit-learn classifier; got {estimator!r}.")
    model = clone(estimator.estimator if isinstance(estimator, WithUniversum) else estimator)
    last = last_step(model)
    if getattr(last, "kernel", None) == "precomputed":
        raise InputError(
            "Rejection measures distances between rows, which a precomputed kernel does not give."
        )
    if isinstance(model, FrozenEstimator):
        if preprocessor is not None:
            raise InputError(
                "A frozen estimator cannot learn a preprocessor's rows: freeze a pipeline of both."
            )
        return model
    if getattr(last, "random_state", 0) is None:
        last.set_params(random_state=random_state)
    if preprocessor is None:
        return model
    if isinstance(model, UniversumSVCCV) and model.preprocessor is None:
        return model.set_params(preprocessor=_transformer(preprocessor))
    return Pipeline([("preprocessor", _transformer(preprocessor)), ("svc", model)])


def fit(model: Any, X: RawRows, y: Array, thinned: Candidates, **given: Any) -> Any:
    """Fit the model with what it takes of `X_universum`, `groups` and `groups_universum`.

    A search chooses among the Universums, and thins them, by itself. Any other model gets the thinned rows.
    """
    if isinstance(model, FrozenEstimator):
        check_is_fitted(model.estimator)
        return model.estimator
    last = last_step(model)
    if not has_fit_parameter(last, "X_universum"):
        takes_groups = given["groups"] is not None and has_fit_parameter(model, "groups")
        return model.fit(X, y, groups=given["groups"]) if takes_groups else model.fit(X, y)
    if not isinstance(last, UniversumSVCCV):
        pools = [pool.rows for pool in thinned.pools.values()]
        return WithUniversum(model, _joined(pools)).fit(X, y).estimator_
    groups = {name: given[name] for name in ("groups", "groups_universum") if given[name] is not None}
    return WithUniversum(model, given["X_universum"]).fit(X, y, **groups).estimator_


def check_classes(model: Any, classes: Array) -> None:
    if not np.array_equal(model.classes_, classes):
        raise InputError(
            f"The estimator's classes are {model.classes_.tolist()}, but the labels are {classes.tolist()}. "
            "A frozen estimator needs its own classes, and rows of a class of weight zero must be left out."
        )


def fit_preprocessors(model: Any, X: RawRows, y: Array) -> list[Any]:
    """Without its classifier, what a model could put the rows through: a table is standardised, or not."""
    *front, last = steps_of(model)
    if getattr(last, "preprocessor", None) is not None:
        front.append(_transformer(last.preprocessor))
    if not front:
        as_rows(X)  # refuses what is no table of numbers
        return [None]
    if getattr(front[-1], "scale", None) != "auto":
        return [chain(front).fit(X, y)]
    scalings = [clone(front[-1]).set_params(scale=scale) for scale in (True, False)]
    return [clone(chain([*front[:-1], scaling])).fit(X, y) for scaling in scalings]


def _transformer(preprocessor: Any) -> Any:
    return TablePreprocessor(scale="auto") if isinstance(preprocessor, str) else clone(preprocessor)


def _joined(parts: list[RawRows]) -> RawRows:
    if not parts:
        return None
    if all(isinstance(part, pd.DataFrame) for part in parts):
        return pd.concat(parts)
    return stack(parts)
