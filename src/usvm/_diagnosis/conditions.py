"""The three conditions of Cherkassky, Dhar and Dai (2011), read from a plain SVM's decision values."""

from dataclasses import dataclass

import numpy as np

from usvm._examples import Examples
from usvm._model.model import Model
from usvm._types import Array, RawRows, canonical, is_sparse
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
    def of(cls, svm: Model, trained: Array, held_out: Array | None, error: float | None) -> "Separation":
        """From the decision values of its training rows, and of rows that it did not see."""
        inside = None if svm.loss == "squared" else float(np.mean(np.abs(relative(svm, trained)) < 0.99))
        if held_out is None:
            return cls(inside, error, 1.0)
        return cls(inside, error, max(float(np.minimum(np.abs(relative(svm, held_out)), 1).mean()), 0.05))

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
    def of(cls, svm: Model, decisions: Array, reach: float) -> "Placement":
        if not len(decisions):  # all its rows were held out with their groups
            return cls(0, 0.0, 0.0, 0.0, 0.0)
        values = relative(svm, decisions)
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


def relative(model: Model, decisions: Array) -> Array:
    """Decision values that a Universum is held near zero in. In the joint model only differences count."""
    if decisions.ndim == 1 or getattr(model.classifier, "multi_class", None) != "joint":
        return decisions
    return leads(decisions)


def leads(decisions: Array) -> Array:
    """Each class's decision value less the best of the others'."""
    top = np.sort(decisions, axis=1)[:, -2:]
    return np.asarray(decisions - np.where(decisions == top[:, 1:], top[:, :1], top[:, 1:]))


def project(
    model: Model, labelled: Examples, candidates: Candidates, seed: int
) -> tuple[Array, dict[str, Array]]:
    """The decision values of the labelled rows and of each candidate, generated after any preprocessing."""
    trained, classifier = model.answer(labelled.X), model._replace(transformers=())
    X = trained.encoded

    def decide(rows: RawRows) -> Array:
        if hasattr(X, "columns") and not hasattr(rows, "columns"):  # as the model saw them in training
            rows = type(X)(rows.toarray() if is_sparse(rows) else rows, columns=X.columns)
        return classifier.answer(rows).decisions

    pools = {pool: pool.sample(PROJECTED_ROWS, seed) for pool in candidates.pools.values() if len(pool)}
    real = {pool: decide(model.answer(sample.X).encoded) for pool, sample in pools.items()}
    projected = {}
    for one in candidates:
        generated = map(decide, one.generated(canonical(X), labelled.y, seed))
        parts = [trained.decisions[:0], *(real[pool] for pool in one.pools if len(pool)), *generated]
        projected[one.name] = np.concatenate(parts)
    return trained.decisions, projected
