"""Will a Universum help? The three conditions of Cherkassky, Dhar and Dai (2011), read from a plain SVM."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length

from usvm._errors import InputError
from usvm._estimators import inputs
from usvm._search import sources
from usvm._search.folds import indexable, split_rows, subset
from usvm._types import Array, Rows

INSIDE_LIMIT = 0.06  # published
# Ours, fitted by benchmarks/diagnosis.py.
ERROR_LIMIT = 0.2
ASYMMETRY_LIMIT = 2.0
SPREAD_FLOOR = 0.15

_ENOUGH = 500  # held-out rows; no more folds are fitted once there are this many


@dataclass(frozen=True)
class Assessment:
    """One Universum, by its decision values f.

    Attributes
    ----------
    name : str
    n_rows : int
    mean, std : float
        The mean and standard deviation of f.
    asymmetry : float
        The size of that mean in standard deviations: 0 is symmetric about the boundary.
    spread : float
        The standard deviation of f, clipped at the margins, over the margin that a new labelled row reaches.
    score : float
        What the ranking goes by; higher is more promising.
    promising : bool
        Whether it is expected to help.
    verdict : str
        The same in words, with the reasons.
    """

    name: str
    n_rows: int
    mean: float
    std: float
    asymmetry: float
    spread: float
    score: float
    promising: bool
    verdict: str


@dataclass(frozen=True)
class Diagnosis:
    """What a plain SVM says about one or more Universums. Print it to read it.

    Attributes
    ----------
    inside_margin : float
        The share of labelled rows with f between −0.99 and 0.99. They count as separable below 0.06.
    held_out_error : float or None
        The SVM's cross-validated error, unless its kernel is precomputed. With many features any labels are
        separable, so this says whether the separation is real.
    universums : dict of Assessment
        By name, the most promising first. Each has ``mean``, ``asymmetry``, ``spread``, ``score``,
        ``promising`` and ``verdict``.
    """

    inside_margin: float
    held_out_error: float | None
    universums: dict[str, Assessment]

    @property
    def separable(self) -> bool:
        return self.inside_margin < INSIDE_LIMIT

    @property
    def ranking(self) -> list[str]:
        """The names, the most promising first."""
        return list(self.universums)

    @property
    def promising(self) -> bool:
        """Whether the best Universum is expected to help."""
        return self.universums[self.ranking[0]].promising

    @property
    def verdict(self) -> str:
        """On the best Universum, in plain words."""
        first = self.universums[self.ranking[0]]
        return first.verdict if len(self.universums) == 1 else f"{first.name} ranks first. {first.verdict}"

    @property
    def thresholds(self) -> str:
        """The limits behind the verdicts, and whose they are."""
        return (
            f"The limit of {INSIDE_LIMIT:.0%} inside the margin is published (Cherkassky, Dhar and Dai, "
            f"2011). The limits of {ERROR_LIMIT:.0%} on held-out error, {ASYMMETRY_LIMIT:g} on asymmetry and "
            f"{SPREAD_FLOOR:g} on spread are ours (usvm's own)."
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        names = "separable", "ranking", "promising", "verdict", "thresholds"
        return asdict(self) | {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        lines = [f"{self.inside_margin:.1%} of the labelled rows lie inside the margin."]
        if self.held_out_error is not None:
            lines[0] += f" The SVM's held-out error is {self.held_out_error:.1%}."
        for place, one in enumerate(self.universums.values(), 1):
            numbers = f"mean {one.mean:+.2f}, asymmetry {one.asymmetry:.2f}, spread {one.spread:.2f}"
            lines.append(f"{place}. {one.name} ({numbers}). {one.verdict}")
        return "\n".join([*lines, self.thresholds])


def diagnose(fitted_svm: Any, X: Rows, y: Any, U: Any) -> Diagnosis:
    """Say, from a plain SVM alone, whether a Universum is likely to help.

    It helps when the labelled rows are separable, and its own decision values are symmetric about zero and
    spread widely between the margins. With several classes the numbers are means over the classes.

    Parameters
    ----------
    fitted_svm : classifier
        A tuned plain SVM, or a pipeline that ends in one. Of a `UniversumSVCCV`, its ``svm_`` is used.
    X, y : rows and labels
        What it was trained on.
    U : rows, generator or dict
        The Universum, or named ones to rank. Generators run with a fixed seed.
    """
    svm = getattr(fitted_svm, "svm_", fitted_svm)
    check_consistent_length(X, y)
    if getattr(last_step(svm), "n_universum_", 0) and last_step(svm).C_universum:
        raise InputError("diagnose reads a plain SVM, but this model was trained with a Universum.")
    pools, candidates = sources.collect(U, None)
    if not candidates:
        raise InputError("There is no Universum to diagnose: U has no rows.")
    return assess(svm, X, y, *project(svm, X, y, pools, candidates, seed=0))


def last_step(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def _sided(model: Any, decision: Array) -> Array:
    """Decision values whose zero is a boundary. In the joint model only differences mean anything."""
    if decision.ndim == 1 or getattr(model, "multi_class", None) != "joint":
        return decision
    top = np.sort(decision, axis=1)[:, -2:]
    return np.asarray(decision - np.where(decision == top[:, 1:], top[:, :1], top[:, 1:]))


def project(
    model: Any, X: Rows, y: Any, pools: Mapping[str, Rows], candidates: list[sources.Source], seed: int
) -> tuple[Array, dict[str, Array]]:
    """The decision values of the labelled rows and of each candidate, generated after any preprocessing."""
    last, names = last_step(model), getattr(X, "columns", None)
    pools = {name: inputs.aligned(rows, names, "The Universum") for name, rows in pools.items()}
    if last is not model and len(model) > 1:
        X, pools = model[:-1].transform(X), {name: model[:-1].transform(rows) for name, rows in pools.items()}

    def values(rows: Rows) -> Array:
        if hasattr(X, "columns") and not hasattr(rows, "columns"):  # as the model saw them in training
            rows = type(X)(rows.toarray() if hasattr(rows, "toarray") else rows, columns=X.columns)
        return _sided(last, last.decision_function(rows))

    real = {name: values(rows) for name, rows in pools.items()}
    return values(X), {
        one.name: np.concatenate(
            [real[name] for name in one.pools]
            + [values(maker.generate(X, y, random_state=seed + k)) for k, maker in enumerate(one.generators)]
        )
        for one in candidates
    }


def _on_new_rows(svm: Any, X: Rows, y: Any) -> tuple[float, float | None]:
    """The mean size of f, clipped at the margins, and the error, on rows that copies of the SVM did not see.

    Training rows sit on the margins, but with very many features, as in text, no new row comes near them.
    """
    X, y, last = indexable(X), np.asarray(y), last_step(svm)
    sizes: list[float] = []
    wrong: list[bool] = []
    for train, held in split_rows(5, X, y, None, seed=0):
        if getattr(last, "kernel", None) == "precomputed" or len(wrong) >= _ENOUGH:
            break
        if len(np.unique(y[train])) > 1:
            copy, rows = clone(svm).fit(subset(X, train), y[train]), subset(X, held)
            sizes += np.minimum(np.abs(_sided(last, copy.decision_function(rows))), 1).ravel().tolist()
            wrong += (copy.predict(rows) != y[held]).tolist()
    return (max(float(np.mean(sizes)), 0.05), float(np.mean(wrong))) if wrong else (1.0, None)


def assess(svm: Any, X: Rows, y: Any, labelled: Array, universums: Mapping[str, Array]) -> Diagnosis:
    """The diagnosis from the decision values that `project` gives."""
    inside, (reach, error) = float(np.mean(np.abs(labelled) < 0.99)), _on_new_rows(svm, X, y)
    faults = []
    if inside >= INSIDE_LIMIT:
        faults.append(f"{inside:.0%} of the labelled rows lie inside the margin")
    elif error is not None and error > ERROR_LIMIT:
        faults.append(f"the classes only look separable, as the SVM gets {error:.0%} of held-out rows wrong")
    assessments = [_assess(name, values, reach, faults) for name, values in universums.items()]
    assessments.sort(key=lambda one: (one.promising, one.score), reverse=True)
    return Diagnosis(inside, error, {one.name: one for one in assessments})


def _assess(name: str, values: Array, reach: float, labelled_faults: list[str]) -> Assessment:
    mean, std = float(values.mean()), float(values.std(axis=0).mean())
    asymmetry = float(np.mean(np.abs(values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-6)))
    spread = float(np.clip(values, -1, 1).std(axis=0).mean()) / reach
    faults = labelled_faults + [
        reason
        for failed, reason in (
            (asymmetry > ASYMMETRY_LIMIT, "it lies mostly on one side of the boundary"),
            (spread < SPREAD_FLOOR, "its decision values hardly vary, so it has little to teach the model"),
        )
        if failed
    ]
    verdict = (
        "Likely to help: the classes are separable, and it spreads widely on both sides of the boundary."
    )
    if faults:
        verdict = f"Unlikely to help: {'; '.join(faults)}."
    return Assessment(
        name, len(values), mean, std, asymmetry, spread, spread / (1 + asymmetry), not faults, verdict
    )
