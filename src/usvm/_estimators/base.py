"""What every kernel classifier of the package does the same way: take its input, hold its model, predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from usvm._errors import InputError
from usvm._estimators import inputs
from usvm._estimators.inputs import Labelled
from usvm._estimators.machines import Group, groups_for
from usvm._estimators.parameters import check_parameters
from usvm._estimators.state import put_estimator, take_estimator
from usvm._kernels.expansion import Expansion
from usvm._kernels.features import stack, take
from usvm._kernels.kernel import Kernel
from usvm._kernels.points import Points
from usvm._solver.problem import Problem
from usvm._solver.result import Solution
from usvm._state import State, require
from usvm._types import Array, Rows

# Fitted attributes, without their underscore, that describe the fit and play no part in prediction.
_ROW_NUMBERS = "support", "universum_support", "unlabelled_support"
_RECORD = *_ROW_NUMBERS, "n_support", "n_universum", "n_iter", "duality_gap", "objective_history"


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
            raise InputError("A generator needs features, so universum= cannot go with a precomputed kernel.")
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
        self.classes_ = labelled.classes
        self.support_ = labelled.rows[support[support < n]]
        self.n_support_ = np.bincount(labelled.codes[support[support < n]], minlength=len(self.classes_))
        vectors, columns = (
            np.empty((0, 0)),
            np.concatenate([self.support_, given + support[support >= n] - n]),
        )
        if kernel.kind != "precomputed":
            vectors, columns = take(parts, support), None
            vectors = sp.csr_matrix(vectors) if sp.issparse(labelled.X) else vectors
        self._publish(
            Expansion(
                kernel,
                vectors,
                coefficients[:, support],
                np.concatenate(intercepts),
                stack(weights) if weights else None,
                columns,
            )
        )
        self.n_iter_ = np.array([machine.solution.iterations for machine in machines])
        self.duality_gap_ = max(machine.solution.gap for machine in machines)
        return np.asarray(support[support >= n] - n)

    @property
    def expansion_(self) -> Expansion:
        """The fitted function as plain data, for the rest of the package."""
        return self._expansion

    def _publish(self, expansion: Expansion) -> None:
        self._expansion = expansion
        self.support_vectors_, self.dual_coef_ = expansion.support, expansion.coefficients
        self.intercept_ = expansion.intercept
        if expansion.weights is not None:
            self.coef_ = expansion.weights

    def __usvm_state__(self) -> State:
        check_is_fitted(self)
        state = self.expansion_.__usvm_state__()
        put_estimator(state, self, self.get_params(deep=False))
        state.arrays |= {name: getattr(self, f"{name}_") for name in _RECORD if hasattr(self, f"{name}_")}
        return state

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        model: Self = take_estimator(state, cls)
        model._publish(Expansion.__usvm_restore__(state))
        require(len(model.classes_) > 1, "classes")
        require(len(model.intercept_) == (len(model.classes_) if len(model.classes_) > 2 else 1), "dual_coef")
        for name in state.arrays.keys() & _RECORD:
            array = state.arrays[name]
            setattr(model, f"{name}_", array if array.ndim else array.item())
        return model

    def decision_function(self, X: Rows) -> Array:
        """f(x) for each row: one value, positive for ``classes_[1]``, or with more classes one for each."""
        check_is_fitted(self)
        rows = inputs.canonical(validate_data(self, X, reset=False, **inputs.ROW_FORM))
        return self.expansion_.decision(rows)[:, 0 if len(self.classes_) == 2 else slice(None)]

    def predict(self, X: Rows) -> Array:
        """The class of each row."""
        return labels_for(self.decision_function(X), self.classes_)
