"""Each candidate's own best model, from a search."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import clone

from usvm._estimators.wrapper import last_step
from usvm._universum import SUPPLIED, Candidates


@dataclass
class Tuning:
    search: Any
    X: Any
    y: Any
    candidates: Candidates
    options: dict[str, Any]

    def model(self, name: str) -> Any:
        one = self.candidates[name]
        search = clone(self.search).set_params(universum=list(one.generators) or None)
        rows = one.pools[0].rows if one.pools else None
        return search.fit(self.X, self.y, X_universum=rows, **self.options).best_estimator_


def fit_search(search: Any, X: Any, y: Any, X_universum: Candidates, **options: Any) -> Tuning:
    given = {one.name: one.pools[0].rows if one.pools else list(one.generators) for one in X_universum}
    search.fit(X, y, X_universum=given.get(SUPPLIED, given or None), **options)
    return Tuning(search, X, y, Candidates.of(X_universum, search.universum, n=len(y)), options)


def for_positive(scoring: Any, label: Any) -> Any:
    return scoring


def probabilities(model: Any, X: Any) -> Any:
    values = model.decision_function(X)
    return softmax(3 * values, axis=1) if values.ndim == 2 else np.c_[expit(-3 * values), expit(3 * values)]


def describe_params(model: Any, universum: str | None) -> dict[str, Any]:
    model = last_step(model)
    kernel = model.expansion_.kernel
    own = {"rbf": ["gamma"], "sigmoid": ["gamma", "coef0"], "poly": ["gamma", "degree", "coef0"]}
    name = kernel.kind if isinstance(kernel.kind, str) else getattr(kernel.kind, "__name__", "callable")
    return {
        "kernel": name,
        "C": float(model.C),
        **{parameter: getattr(kernel, parameter) for parameter in own.get(name, [])},
        "C_universum": float(model.C_universum),
        "epsilon": float(model.epsilon) if universum else None,
        "universum": universum,
    }
