"""What every kernel classifier of the package does the same way: take its input, hold its model, predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from usvm._estimators import inputs
from usvm._estimators.inputs import Labelled
from usvm._estimators.machines import Group, groups_for
from usvm._estimators.parameters import check_parameters
from usvm._kernels.features import stack, take
from usvm._kernels.kernel import Kernel
from usvm._kernels.points import Points
from usvm._solver.problem import Problem
from usvm._solver.result import Solution
from usvm._types import Array, Rows


def labels_for(decision: Array, classes: Array) -> Array:
    """The class that each decision value, or each row of them, predicts."""
    codes: Array = (decision > 0).astype(int) if decision.ndim == 1 else decision.argmax(axis=1)
    return classes[codes]


@dataclass(frozen=True)
class Trained:
    """A solved machine. `columns` places each of its rows among all rows of the fit."""

    points: Points
    columns: Array
    solution: Solution


class KernelClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    __metadata_request__fit: ClassVar = {"X_universum": True}

    kernel: Any
    class_weight: Any
    universum: Any
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _labelled(self, X: Rows, y: Any, sample_weight: Any) -> Labelled:
        check_parameters(self.get_params(deep=False))
        rows, y = inputs.as_rows(X), inputs.as_labels(y)
        validate_data(self, X, skip_check_array=True)
        check_consistent_length(rows, y)
        weights = inputs.as_weights(sample_weight, len(y))
        return Labelled.of(
            rows, y, weights, inputs.present_classes(y, weights, self.class_weight), self.class_weight
        )

    def _extra(self, rows: Rows, name: str) -> Rows:
        return inputs.extra_rows(rows, self.n_features_in_, getattr(self, "feature_names_in_", None), name)

    def _groups(self, labelled: Labelled, joint: bool) -> list[Group]:
        generators = inputs.as_generators(self.universum)
        if generators and self.kernel == "precomputed":
            raise ValueError("A generator needs features, so universum= cannot go with a precomputed kernel.")
        return groups_for(labelled, generators, inputs.as_seed(self.random_state), joint)

    def _amend(self, problem: Problem) -> Problem:
        """The problem to solve, for a subclass with a loss of its own."""
        return problem

    def _store(
        self, labelled: Labelled, extra: Sequence[Rows], kernel: Kernel, machines: list[Trained], given: int
    ) -> Array:
        """Set the fitted attributes, and return the support among the `extra` rows."""
        parts, n = [labelled.X, *extra], len(labelled.rows)
        size = sum(part.shape[0] for part in parts)
        blocks, weights, intercepts = [], [], []
        for machine in machines:
            beta = machine.solution.coefficients
            blocks.append(np.zeros((beta.shape[1], size)))
            blocks[-1][:, machine.columns] = beta.T
            intercepts.append(np.full(beta.shape[1], machine.solution.intercept))
            if kernel.kind == "linear":
                own, offsets = machine.points.weights(beta)
                weights.append(own)
                intercepts[-1] += offsets
        coefficients = np.vstack(blocks)
        support = np.flatnonzero(coefficients.any(axis=0))
        self._kernel = kernel
        self.classes_ = labelled.classes
        self.support_ = labelled.rows[support[support < n]]
        self.n_support_ = np.bincount(labelled.codes[support[support < n]], minlength=len(self.classes_))
        self._support_columns = np.concatenate([self.support_, given + support[support >= n] - n])
        self.dual_coef_ = coefficients[:, support]
        self.intercept_ = np.concatenate(intercepts)
        self.support_vectors_ = np.empty((0, 0))
        if kernel.kind != "precomputed":
            vectors = take(parts, support)
            self.support_vectors_ = sp.csr_matrix(vectors) if sp.issparse(labelled.X) else vectors
        if weights:
            self.coef_ = stack(weights)
        self.n_iter_ = np.array([machine.solution.iterations for machine in machines])
        self.duality_gap_ = max(machine.solution.gap for machine in machines)
        return np.asarray(support[support >= n] - n)

    def decision_function(self, X: Rows) -> Array:
        """f(x) for each row: one value, positive for ``classes_[1]``, or with more classes one for each."""
        check_is_fitted(self)
        rows = inputs.canonical(validate_data(self, X, reset=False, **inputs.ROW_FORM))
        if self._kernel.kind == "linear":
            values = rows @ self.coef_.T
        elif self._kernel.kind == "precomputed":
            values = rows[:, self._support_columns] @ self.dual_coef_.T
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                values = self._kernel.expand(
                    rows, self.support_vectors_, np.ascontiguousarray(self.dual_coef_.T)
                )
        if not np.isfinite(values).all():
            raise ValueError(
                "The kernel overflows on these rows: their features are far larger than in training."
            )
        return np.asarray((values + self.intercept_)[:, 0 if len(self.classes_) == 2 else slice(None)])

    def predict(self, X: Rows) -> Array:
        """The class of each row."""
        return labels_for(self.decision_function(X), self.classes_)
