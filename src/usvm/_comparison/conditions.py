"""The three conditions of Cherkassky, Dhar and Dai (2011), read from a plain SVM's decision values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from usvm._comparison.sample import Sample
from usvm._estimators.wrapper import last_step
from usvm._rows import canonical
from usvm._types import Array, RawRows, is_sparse
from usvm._universum import Candidates

INSIDE_LIMIT = 0.06  # published
ERROR_LIMIT = 0.2
ASYMMETRY_LIMIT = 2.0
SPREAD_FLOOR = 0.15

PROJECTED_ROWS = 2000  # of one pool, at most


@dataclass(frozen=True)
class Separation:
    """The first condition, which is about the labelled rows."""

    inside_margin: float | None  # None with a squared loss, which has no margin
    held_out_error: float | None
    # The mean size of f, clipped at ±1, on new rows. With very many features, as in text, it is far below 1.
    reach: float

    @classmethod
    def of(cls, svm: Any, trained: Array, held_out: Array | None, error: float | None) -> "Separation":
        """From the decision values of its training rows, and of rows that it did not see."""
        inside = None if loss_of(svm) == "squared" else float(np.mean(np.abs(centred(svm, trained)) < 0.99))
        if held_out is None:
            return cls(inside, error, 1.0)
        return cls(inside, error, max(float(np.minimum(np.abs(centred(svm, held_out)), 1).mean()), 0.05))

    @property
    def faults(self) -> list[str]:
        inside, error = self.inside_margin, self.held_out_error
        if inside is not None and inside >= INSIDE_LIMIT:
            return [f"{inside:.0%} of the labelled rows lie inside the margin"]
        if error is not None and error > ERROR_LIMIT:
            state = "overlap" if inside is None else "only look separable"
            return [f"the classes {state}, as the SVM gets {error:.0%} of held-out rows wrong"]
        return []


@dataclass(frozen=True)
class Placement:
    """The other two conditions: where the SVM puts one Universum. With many classes, means over those."""

    n_rows: int
    mean: float
    std: float
    asymmetry: float
    spread: float

    @classmethod
    def of(cls, svm: Any, decisions: Array, reach: float) -> "Placement":
        if not len(decisions):  # all its rows were held out with their groups
            return cls(0, 0.0, 0.0, 0.0, 0.0)
        values = centred(svm, decisions)
        deviations = values.std(axis=0)
        asymmetry = float(np.mean(np.abs(values.mean(axis=0)) / np.maximum(deviations, 1e-6)))
        spread = float(np.clip(values, -1, 1).std(axis=0).mean()) / reach
        return cls(len(values), float(values.mean()), float(deviations.mean()), asymmetry, spread)

    @property
    def faults(self) -> list[str]:
        faults = []
        if self.asymmetry > ASYMMETRY_LIMIT:
            faults.append("it lies mostly on one side of the boundary")
        if self.spread < SPREAD_FLOOR:
            faults.append("its decision values hardly vary, so it has little to teach the model")
        return faults


def loss_of(model: Any) -> str:
    return "squared" if getattr(last_step(model), "loss", None) == "squared" else "hinge"


def centred(model: Any, decisions: Array) -> Array:
    """Decision values that a Universum is held near zero in. In the joint model only differences count."""
    if decisions.ndim == 1 or getattr(last_step(model), "multi_class", None) != "joint":
        return decisions
    return leads(decisions)


def leads(decisions: Array) -> Array:
    """Each class's decision value less the best of the others'."""
    top = np.sort(decisions, axis=1)[:, -2:]
    return np.asarray(decisions - np.where(decisions == top[:, 1:], top[:, :1], top[:, 1:]))


def project(
    model: Any, labelled: Sample, candidates: Candidates, seed: int
) -> tuple[Array, dict[str, Array]]:
    """The decision values of the labelled rows and of each candidate, generated after any preprocessing."""
    front = model[:-1] if isinstance(model, Pipeline) and len(model) > 1 else None
    X = labelled.X if front is None else front.transform(labelled.X)
    candidates = candidates.mapped(lambda pool: pool.sample(PROJECTED_ROWS, seed)).transformed(
        front, labelled.columns
    )

    def decide(rows: RawRows) -> Array:
        if hasattr(X, "columns") and not hasattr(rows, "columns"):  # as the model saw them in training
            rows = type(X)(rows.toarray() if is_sparse(rows) else rows, columns=X.columns)
        return np.asarray(last_step(model).decision_function(rows))

    trained, numbers = decide(X), canonical(X) if is_sparse(X) else np.asarray(X)
    return trained, {
        one.name: np.concatenate([trained[:0], *map(decide, one.rows(numbers, labelled.y, seed))])
        for one in candidates
    }
