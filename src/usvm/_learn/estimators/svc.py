"""The Universum SVM classifier."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from usvm._learn.estimators.classifier import Classifier
from usvm._learn.prepare import prepare
from usvm._learn.settings import SvmSettings
from usvm._learn.task.candidates import Candidates, is_generator
from usvm._learn.task.task import Task, labelled_and_pile, pile_of
from usvm._learn.train import train
from usvm._model.model import Model
from usvm._model.rule import shifted
from usvm._runtime.errors import InputError
from usvm._runtime.types import Array, RawRows
from usvm._solver.kernels.expansion import Expansion

# The fields of an `Svm` that are fitted attributes.
_RECORD = ["support", "n_support", "universum_support", "n_universum", "unlabelled_support"]
_RECORD += ["n_iter", "duality_gap", "objective_history"]


class KernelClassifier(Classifier):
    """What `UniversumSVC` and `RampUniversumSVC` share: the fitted attributes of one SVM."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    @property
    def expansion_(self) -> Expansion:
        """The decision function as plain data."""
        assert self._model.svm is not None
        return replace(self._model.svm.expansion, intercept=self.intercept_)

    @property
    def coef_(self) -> Array:
        """The weights of a linear model."""
        weights = self.expansion_.dense_weights()
        if weights is None:
            raise AttributeError("Only a model with the linear kernel has coef_.")
        return weights

    def _offers(self, method: str) -> bool:
        is_calibrated = hasattr(self, "classes_") and self._model.rule.calibration is not None
        if method == "predict_proba" and not is_calibrated:
            raise AttributeError("This model is not calibrated: UniversumSVCCV fits one that is.")
        return True

    def _hold(self, model: Model) -> Self:
        svm = model.svm
        assert svm is not None
        self.support_vectors_, self.dual_coef_ = svm.expansion.support, svm.expansion.coefficients
        self.intercept_ = shifted(svm.expansion.intercept, model.rule.shift)
        for name in _RECORD:
            if (value := getattr(svm, name)) is not None:
                setattr(self, f"{name}_", value)
        return super()._hold(model)


@dataclass(eq=False, repr=False)
class UniversumSVC(KernelClassifier, SvmSettings):
    """A support vector classifier that keeps its output near zero on rows known to belong to no class.

    It minimises ``½‖w‖² + C Σ max(0, 1 − y f(x)) + C_universum Σ max(0, |f(u)| − epsilon)``. Without a
    Universum it is a plain SVM. Parameters that scikit-learn's ``SVC`` also has mean the same.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a labelled row's loss.
    C_universum : float, default=0.1
        The cost of a Universum row's loss: absolute, not a ratio to ``C``.
    epsilon : float, default=0.05
        Half the width of the zone in which a Universum row costs nothing.
    kernel : {"rbf", "adaptive", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
        "adaptive" is for tables. It ignores the columns' units, is robust to skew and outliers, and learns
        from the labels which columns matter.
        With "precomputed", X is n × (n + m) and ``X_universum`` is m × (n + m), labelled columns first.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is computed from the weighted labelled rows only, so a Universum never changes the kernel. The
        adaptive kernel's distances have a mean of 1, so for it "scale" and "auto" both mean 1.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=0.0
        The offset in the polynomial and sigmoid kernels.
    universum : generator or list of generators, default=None
        Makes Universum rows from the training rows inside each fit; see ``usvm.universum``.
    loss : {"hinge", "squared", "logistic"}, default="hinge"
        The loss of a labelled row. "squared" is ``(1 − y f(x))²``. With L classes its target is 1 for the
        row's class and −1/(L − 1) for the others. With both losses squared, all classes share one direct
        solve. "logistic" is the cross-entropy of a softmax over all classes. It keeps the whole kernel matrix
        in memory, and uses the squared loss for a Universum.
    universum_loss : {"epsilon_insensitive", "squared"}, default="epsilon_insensitive"
        "squared" is ``f(u)²``, and has no ``epsilon``.
    fit_intercept : bool, default=True
        Whether f has an intercept, which is not penalised.
    class_weight : dict or "balanced", default=None
        Multiplies ``C`` for each class.
    multi_class : {"ovr", "joint", "stacked"}, default="ovr"
        "ovr" fits one binary model for each class against the rest. "joint" is the Crammer-Singer model,
        which has no intercept. "stacked" is "ovr" followed by a linear map of its outputs, which can isolate
        a class that lies between others.
    tol : float, default=1e-3
        The largest violation of the optimality conditions to accept.
    cache_size : float, default=2000
        The most memory to spend on kernel rows, in MB. Only what is needed is used.
    max_iter : int, default=-1
        A limit on each binary model's iterations, or -1 for none. The solver terminates even without a limit.
    max_time : float, default=None
        A limit on the fit, in seconds. Reaching a limit gives a usable model and a ``ConvergenceWarning``.
    warm_start : bool, default=False
        Start from the last fit's solution. The result is the same, to within ``tol``.
    n_jobs : int, default=None
        The maximum number of binary models to solve at once. By default, the number of BLAS threads.
    C_unlabelled : float, default=0.1
        The cost of a pile row's loss: absolute, like ``C_universum``.
    unlabelled_share : float, default=None
        The share of the pile's distinct rows that belong to the classes. By default it is estimated.
    n_landmarks : int, default=None
        With both losses squared, the maximum number of support vectors. The model still learns from all rows.
        Time grows as rows × landmarks², and memory as landmarks².
    random_state : int, RandomState or None, default=None
        Seeds the generators. The solver has no randomness.
    verbose : bool, default=False
        Print progress to standard error.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    support_ : ndarray
        The indices of the rows of X that are support vectors.
    n_support_ : ndarray
        Their count in each class.
    universum_support_ : ndarray
        The indices of the Universum rows that are support vectors, counting ``X_universum`` first and then
        generated rows.
    unlabelled_support_ : ndarray
        With a pile, the indices of its rows that are support vectors.
    support_vectors_ : ndarray or sparse matrix
        The support vectors, in the order: labelled rows, any class names, pile rows, Universum rows.
    dual_coef_ : ndarray of shape (1 or n_classes, n_support_vectors)
        ``k(X, support_vectors_) @ dual_coef_.T + intercept_`` is the decision function.
    intercept_ : ndarray of shape (1 or n_classes,)
        The intercept. If it is not unique, the middle of its optimal range.
    coef_ : ndarray of shape (1 or n_classes, n_features)
        The weights, for the linear kernel only.
    n_universum_ : int
        The number of Universum rows, given and generated, over all binary models.
    n_iter_ : ndarray
        The number of iterations of each binary model.
    duality_gap_ : float
        The relative duality gap; with several binary models, the largest.

    Examples
    --------
    >>> from usvm import UniversumSVC
    >>> X, y = [[0, 0], [1, 0], [3, 0], [4, 0]], ["no", "no", "yes", "yes"]
    >>> model = UniversumSVC(C=10, kernel="linear").fit(X, y, X_universum=[[2, -1], [2, 1]])
    >>> model.predict([[0.5, 3], [2.5, 3]]).tolist()
    ['no', 'yes']
    """

    def fit(
        self,
        X: RawRows,
        y: Any,
        sample_weight: Any = None,
        *,
        X_universum: RawRows = None,
        X_unlabelled: RawRows = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
            The labelled rows.
        y : array of shape (n,)
            Their labels: two or more classes, as numbers or text. Among text labels, -1 marks an unlabelled
            row, which joins the pile.
        sample_weight : array of shape (n,), default=None
            Multiplies ``C`` for each row. Weight 0 removes a row. Weight 2 counts its loss twice, but
            generators see it once.
        X_universum : array, sparse matrix or data frame of shape (m, n_features), default=None
            Rows that belong to no class. scikit-learn's cross-validation slices any array that is as long as
            X, so there pass ``(U,)`` or use ``WithUniversum``.
        X_unlabelled : array, sparse matrix or data frame, default=None
            The pile: unlabelled rows, a mixture of the classes and strangers. The fit estimates which rows
            are which, and learns from both. Only `UniversumSVCCV` checks that this helps.

        Returns
        -------
        UniversumSVC
            This estimator, fitted.
        """
        with self._fitting():
            task = task_of(X, y, sample_weight, X_universum, X_unlabelled if self.C_unlabelled else None)
            task = task if self.C_unlabelled else replace(task, pile=None)
            prepared = prepare(task, class_weight=self.class_weight, finds_copies=False)
            trained = train(prepared, self, starts=getattr(self, "_solutions", ()) if self.warm_start else ())
            self._solutions = trained.solutions
            return self._hold(trained.model)


def task_of(X: RawRows, y: Any, sample_weight: Any, X_universum: RawRows, X_unlabelled: RawRows) -> Task:
    """Build the task from the arguments of a single SVM's `fit`."""
    for name, rows in ("X_universum", X_universum), ("X_unlabelled", X_unlabelled):
        if isinstance(rows, Mapping):
            raise InputError(
                f"{name} is a dict: named candidates are for UniversumSVCCV, compare and diagnose."
            )
        if is_generator(rows):
            raise InputError(f"{name} takes rows: pass a generator as universum= to the estimator.")
    labelled, pile = labelled_and_pile(X, y, sample_weight, pile=pile_of(X_unlabelled))
    task = Task.of(labelled, Candidates.of(X_universum), pile=pile)
    task.require_columns()
    return task
