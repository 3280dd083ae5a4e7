"""What every kernel classifier of the package does the same way: take its input, hold its model, predict."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from usvm._engine.engine import Fit
from usvm._engine.settings import Training
from usvm._errors import InputError, checking_input
from usvm._estimators import inputs
from usvm._estimators.calibration import Calibration
from usvm._estimators.inputs import Labelled
from usvm._estimators.parameters import check_parameters
from usvm._estimators.state import put_estimator, take_estimator
from usvm._estimators.training import check_precomputed
from usvm._kernels.expansion import Expansion
from usvm._rows import ROW_FORM, as_rows, as_rows_like, canonical
from usvm._state import State, require
from usvm._types import Array, RawRows, Rows
from usvm._universum import SUPPLIED, Pool, Universum, as_generators, is_generator

# Fitted attributes, without their underscore, that describe the fit and play no part in prediction.
_ROW_NUMBERS = "support", "universum_support", "unlabelled_support"
_RECORD = *_ROW_NUMBERS, "n_support", "n_universum", "n_iter", "duality_gap", "objective_history"


def labels_for(decision: Array, classes: Array) -> Array:
    """The class that each decision value, or each row of them, predicts."""
    codes: Array = (decision > 0).astype(int) if decision.ndim == 1 else decision.argmax(axis=1)
    return classes[codes]


def _is_calibrated(model: Any) -> bool:
    if not hasattr(model, "calibration_"):
        raise AttributeError("This model is not calibrated: UniversumSVCCV fits one that is.")
    return True


class KernelClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    __metadata_request__fit: ClassVar = {"X_universum": True}

    kernel: Any
    class_weight: Any
    universum: Any
    calibration_: Calibration
    n_universum_: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _checked(
        self, X: RawRows, y: Any, sample_weight: Any, X_universum: RawRows, X_unlabelled: RawRows = None
    ) -> tuple[Labelled, Universum, Rows]:
        """The arguments of a fit: the labelled rows, the Universum and the unlabelled rows."""
        check_parameters(self.get_params(deep=False))
        rows, y = as_rows(X), inputs.as_labels(y)
        with checking_input():
            validate_data(self, X, skip_check_array=True)
            check_consistent_length(rows, y)
        weights = inputs.as_weights(sample_weight, len(y))
        classes = inputs.present_classes(y, weights, self.class_weight)
        labelled = Labelled.of(rows, y, weights, classes, self.class_weight)
        real, unlabelled = (
            self._other_rows(X_universum, "X_universum"),
            self._other_rows(X_unlabelled, "X_unlabelled"),
        )
        pool = Pool(SUPPLIED, real, np.arange(real.shape[0]))
        universum = Universum(SUPPLIED, (pool,), as_generators(self.universum))
        if self.kernel == "precomputed":
            check_precomputed(labelled, len(pool) + unlabelled.shape[0], bool(universum.generators))
        return labelled, universum, unlabelled

    def _other_rows(self, rows: RawRows, name: str) -> Rows:
        if isinstance(rows, Mapping):
            raise InputError(
                f"{name} is a dict: named candidates are for UniversumSVCCV, compare and diagnose."
            )
        if is_generator(rows):
            raise InputError(f"{name} takes rows: pass a generator as universum= to the estimator.")
        return as_rows_like(rows, self.n_features_in_, getattr(self, "feature_names_in_", None), name)

    @property
    def expansion_(self) -> Expansion:
        """The fitted function as plain data, for the rest of the package."""
        return self._expansion

    @expansion_.setter
    def expansion_(self, expansion: Expansion) -> None:
        self._expansion = expansion
        self.support_vectors_ = expansion.support
        self.dual_coef_ = expansion.coefficients
        self.intercept_ = expansion.intercept

    @property
    def coef_(self) -> Array:
        """The weights of a linear model."""
        weights = self._expansion.dense_weights()
        if weights is None:
            raise AttributeError("Only a model with the linear kernel has coef_.")
        return weights

    def __usvm_state__(self) -> State:
        check_is_fitted(self)
        state = self.expansion_.__usvm_state__()
        put_estimator(state, self, self.get_params(deep=False))
        state.arrays |= {name: getattr(self, f"{name}_") for name in _RECORD if hasattr(self, f"{name}_")}
        if hasattr(self, "calibration_"):
            self.calibration_.put(state)
        return state

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        model: Self = take_estimator(state, cls)
        model.expansion_ = Expansion.__usvm_restore__(state)
        count = len(model.classes_)
        require(count > 1, "classes")
        require(len(model.intercept_) == (count if count > 2 else 1), "dual_coef")
        for name in state.arrays.keys() & _RECORD:
            array = state.arrays[name]
            setattr(model, f"{name}_", array if array.ndim else array.item())
        if "calibration" in state.about:
            model.calibration_ = Calibration.take(state, count)
        return model

    def decision_function(self, X: RawRows) -> Array:
        """Compute f(x) for each row.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n,) or (n, n_classes)
            One value, positive for ``classes_[1]``, or with more classes one for each.
        """
        if not self._is_ready(X):
            check_is_fitted(self)
            with checking_input():
                X = canonical(validate_data(self, X, reset=False, **ROW_FORM))
        values = self._expansion.decision(X)
        return values[:, 0] if len(self.classes_) == 2 else values

    def _is_ready(self, X: RawRows) -> bool:
        """Whether scikit-learn's checks, which cost more than predicting a row, would change nothing."""
        plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.flags.c_contiguous
        if not plain or not hasattr(self, "classes_") or hasattr(self, "feature_names_in_"):
            return False
        return 0 < len(X) < 100 and X.shape[1] == self.n_features_in_ and bool(np.isfinite(X).all())

    def predict(self, X: RawRows) -> Array:
        """Name the class of each row.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n,)
            Labels from ``classes_``.
        """
        return labels_for(self.decision_function(X), self.classes_)

    @available_if(_is_calibrated)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: RawRows) -> Array:
        """Estimate each class's probability. Only a model that `UniversumSVCCV` fitted has this.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n, n_classes)
            In the order of ``classes_``.
        """
        return self.calibration_.probabilities(self.decision_function(X))


def publish(model: KernelClassifier, labelled: Labelled, training: Training, fit: Fit) -> None:
    """Give an estimator the attributes of this fit."""
    n = len(labelled.rows)
    m = sum(rows.shape[0] for rows in training.parts[1:]) - sum(rows.shape[0] for rows in training.unlabelled)
    support, others = fit.support[fit.support < n], fit.support[fit.support >= n] - n
    model.expansion_ = fit.expansion
    model.classes_ = labelled.classes
    model.n_features_in_ = labelled.X.shape[1]
    model.support_ = labelled.rows[support]
    model.n_support_ = np.bincount(labelled.codes[support], minlength=len(labelled.classes))
    model.n_universum_ = m
    model.universum_support_ = others[others < m]
    model.n_iter_ = np.array([solution.iterations for solution in fit.solutions])
    model.duality_gap_ = max(solution.gap for solution in fit.solutions)
