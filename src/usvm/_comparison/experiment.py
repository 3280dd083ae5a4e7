"""Runs the search on each draw and measures both of its models on that draw's test rows."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from usvm._comparison.diagnosis import Diagnosis, assess, last_step, project
from usvm._comparison.draws import Split
from usvm._comparison.interval import paired_interval
from usvm._comparison.result import Draw, Outcome, Projections
from usvm._estimators import inputs
from usvm._search import sources
from usvm._search.estimator import UniversumSVCCV
from usvm._search.folds import indexable, split_rows, subset
from usvm._tasks import Workers
from usvm._types import Array, Rows

_SHOWN = 5000  # rows of a pool that the diagnosis and the histograms look at


@dataclass(frozen=True)
class Experiment:
    estimator: UniversumSVCCV
    X: Rows
    y: Array
    X_universum: Any
    X_val: Rows
    y_val: Any
    X_test: Rows
    y_test: Array | None
    groups: Array | None

    @property
    def class_weight(self) -> Any:
        """What weighs the errors: the costs that the models are trained or chosen for."""
        balanced = "balanced" if self.estimator.scoring == "balanced_accuracy" else None
        return self.estimator.class_weight or balanced


@dataclass(frozen=True)
class _Measured:
    draw: Draw
    differences: Array  # in loss, on each test row
    details: tuple[UniversumSVCCV, Diagnosis, Projections] | None


def run(experiment: Experiment, splits: list[Split], n_jobs: int | None) -> dict[str, Any]:
    """The fields of a `Result`, but for its settings."""
    # The jobs go to the draws, or if there is only one to its search.
    outer, inner = (1, n_jobs or experiment.estimator.n_jobs) if len(splits) == 1 else (n_jobs, None)
    workers = Workers(experiment, outer)
    inner = 1 if workers.count > 1 else inner or experiment.estimator.n_jobs
    measured = workers.run(_measure, [(split, inner, split is splits[0]) for split in splits], "Draws")
    draws, differences = [one.draw for one in measured], [one.differences for one in measured]
    tested = [split.test if len(split.test) else np.arange(len(differences[0])) for split in splits]
    assert measured[0].details is not None
    search, diagnosis, projections = measured[0].details
    return {
        "svm": Outcome.mean([draw.svm for draw in draws]),
        "usvm": Outcome.mean([draw.usvm for draw in draws]),
        "metric": "test error" if experiment.class_weight is None else "cost-weighted test error",
        "difference": float(np.mean([one.mean() for one in differences])),
        "interval": paired_interval(differences, tested, len(splits[0].train) / len(experiment.y)),
        "diagnosis": diagnosis,
        "draws": draws,
        "search": search,
        "_projections": projections,
    }


def _measure(experiment: Experiment, split: Split, n_jobs: int | None, detailed: bool) -> _Measured:
    def rows(numbers: Array, X: Rows = None, y: Any = None) -> tuple[Rows, Any]:
        return (subset(experiment.X, numbers), experiment.y[numbers]) if len(numbers) else (X, y)

    X, y = rows(split.train)
    X_val, y_val = rows(split.val, experiment.X_val, experiment.y_val)
    X_test, y_test = rows(split.test, experiment.X_test, experiment.y_test)
    groups = None if experiment.groups is None else experiment.groups[split.train]
    if len(split.val):  # a rare class may have gone to the validation rows alone
        known = np.flatnonzero(np.isin(y_val, y))
        X_val, y_val = subset(X_val, known), y_val[known]
    search = clone(experiment.estimator).set_params(random_state=split.seed, n_jobs=n_jobs)
    if X_val is None and isinstance(search.cv, Integral):
        search.set_params(cv=split_rows(search.cv, X, y, groups, split.seed))
    search.fit(X, y, X_universum=experiment.X_universum, X_val=X_val, y_val=y_val, groups=groups)

    labels, codes = np.unique(y_test, return_inverse=True)
    costs = inputs.class_costs(experiment.class_weight, labels, codes, np.ones(len(codes)))[codes]
    outcomes, losses = [], []
    for model, name in ((search.svm_, None), (search.best_estimator_, search.best_universum_)):
        wrong, last = model.predict(X_test) != y_test, last_step(model)
        losses.append(wrong * costs / costs.mean())
        outcomes.append(
            Outcome(
                train_error=float(np.mean(model.predict(X) != y)),
                test_error=float(wrong.mean()),
                weighted_error=float(losses[-1].mean()),
                class_errors={
                    str(label): float(wrong[codes == code].mean()) for code, label in enumerate(labels)
                },
                n_support=len(last.support_),
                n_universum_support=len(last.universum_support_),
                params=_params(last, name),
            )
        )
    details = (search, *_explain(search, X, y, experiment.X_universum, split.seed)) if detailed else None
    return _Measured(Draw(*outcomes), losses[1] - losses[0], details)


def _params(model: Any, universum: str | None) -> dict[str, Any]:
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


def _explain(
    search: UniversumSVCCV, X: Rows, y: Array, X_universum: Any, seed: int
) -> tuple[Diagnosis, Projections]:
    pools, candidates = sources.collect(X_universum, search.universum, search.kernel == "precomputed", len(y))
    for name, pool in pools.items():
        size = inputs.count(pool)
        sample = np.sort(np.random.default_rng(seed).permutation(size)[:_SHOWN])
        pools[name] = subset(indexable(pool), search.universum_rows_.get(name, sample))
    trained = np.flatnonzero(np.isin(y, search.classes_))  # all but a class of weight zero
    X, y = subset(X, trained), y[trained]
    labelled, universums = project(search.svm_, X, y, pools, candidates, seed)
    diagnosis = assess(search.svm_, X, y, labelled, universums)
    name = search.best_universum_ or diagnosis.ranking[0]
    shown = [candidate for candidate in candidates if candidate.name == name]
    after, moved = project(search.best_estimator_, X, y, pools, shown, seed)
    return diagnosis, Projections(y, name, (labelled, universums[name]), (after, moved[name]))
