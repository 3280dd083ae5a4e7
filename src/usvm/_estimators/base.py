"""What every kernel classifier of the package does the same way: take its input, and hold its model."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from usvm._engine.engine import Fit
from usvm._engine.settings import Training
from usvm._errors import InputError
from usvm._estimators.classifier import Classifier
from usvm._estimators.inputs import weighted
from usvm._estimators.parameters import check_parameters
from usvm._estimators.state import put_estimator, take_estimator
from usvm._estimators.training import check_precomputed
from usvm._examples import Examples, Origin
from usvm._kernels.expansion import Expansion
from usvm._model.model import Model
from usvm._pile.sorting import SortedPile
from usvm._rows import as_rows, as_rows_like
from usvm._state import State
from usvm._types import Array, RawRows, Rows
from usvm._universum import SUPPLIED, Universum, as_generators, is_generator

# Fitted attributes, without their underscore, that describe the fit and play no part in prediction.
_ROW_NUMBERS = "support", "universum_support", "unlabelled_support"
_RECORD = *_ROW_NUMBERS, "n_support", "n_universum", "n_iter", "duality_gap", "objective_history"


@dataclass(eq=False, repr=False)
class KernelClassifier(Classifier):
    """`UniversumSVC` documents the parameters."""

    C: float = 1.0
    _: KW_ONLY
    C_universum: float = 0.1
    epsilon: float = 0.05
    kernel: Any = "rbf"
    gamma: str | float = "scale"
    degree: int = 3
    coef0: float = 0.0
    universum: Any = None
    fit_intercept: bool = True
    class_weight: Any = None
    tol: float = 1e-3
    cache_size: float = 2000
    max_iter: int = -1
    max_time: float | None = None
    random_state: Any = None
    verbose: bool = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _offers(self, method: str) -> bool:
        if method == "predict_proba" and not hasattr(self, "calibration_"):
            raise AttributeError("This model is not calibrated: UniversumSVCCV fits one that is.")
        return True

    def _model(self, plain: bool) -> Model:
        return Model(self.classes_, self, self._expansion, getattr(self, "calibration_", None))

    def _checked(
        self, X: RawRows, y: Any, sample_weight: Any, X_universum: RawRows, X_unlabelled: RawRows = None
    ) -> tuple[Examples, Universum, Rows]:
        """The arguments of a fit: the labelled rows, the Universum and the unlabelled rows."""
        check_parameters(self.get_params(deep=False))
        labelled = weighted(Examples.labelled("X", as_rows(X), y, sample_weight), self.class_weight)
        self._note_features(X)
        like = X if hasattr(X, "columns") else labelled.X
        real = _other_rows(X_universum, like, "X_universum")
        unlabelled = _other_rows(X_unlabelled, like, "X_unlabelled")
        pool = Examples.of(Origin(SUPPLIED, "X_universum", range(real.shape[0])), real)
        universum = Universum(SUPPLIED, (pool,), as_generators(self.universum))
        if self.kernel == "precomputed":
            check_precomputed(labelled, len(pool) + unlabelled.shape[0], bool(universum.generators))
        return labelled, universum, unlabelled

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
        model.expansion_ = state.plain.model.expansion
        for name in state.arrays.keys() & _RECORD:
            array = state.arrays[name]
            setattr(model, f"{name}_", array if array.ndim else array.item())
        if state.plain.model.calibration is not None:
            model.calibration_ = state.plain.model.calibration
        return model


def _other_rows(rows: RawRows, like: RawRows, name: str) -> Rows:
    if isinstance(rows, Mapping):
        raise InputError(f"{name} is a dict: named candidates are for UniversumSVCCV, compare and diagnose.")
    if is_generator(rows):
        raise InputError(f"{name} takes rows: pass a generator as universum= to the estimator.")
    return as_rows_like(rows, like, name)


def publish(
    model: KernelClassifier, labelled: Examples, training: Training, fit: Fit, pile: SortedPile | None = None
) -> None:
    """Give an estimator the attributes of this fit."""
    n = len(labelled)
    m = sum(rows.shape[0] for rows in training.parts[1:]) - sum(rows.shape[0] for rows in training.unlabelled)
    ends = np.searchsorted(fit.support, [n, len(training.costs)])
    support, piled, others = np.split(fit.support, ends)
    others = others - len(training.costs)
    if pile is not None:
        model.unlabelled_support_ = pile.rows.numbers[piled - n]
    model.expansion_ = fit.expansion
    model.classes_ = labelled.classes
    model.n_features_in_ = labelled.X.shape[1]
    model.support_ = labelled.numbers[support]
    model.n_support_ = np.bincount(labelled.codes[support], minlength=len(labelled.classes))
    model.n_universum_ = m
    model.universum_support_ = others[others < m]
    model.n_iter_ = np.array([solution.iterations for solution in fit.solutions])
    model.duality_gap_ = max(solution.gap for solution in fit.solutions)
