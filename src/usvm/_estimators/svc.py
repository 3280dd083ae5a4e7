"""The Universum SVM classifier."""

from dataclasses import dataclass, replace
from typing import Any, Self

from joblib import effective_n_jobs

from usvm._engine.clock import warn_of
from usvm._engine.engine import Engine
from usvm._engine.settings import Limits
from usvm._estimators.base import KernelClassifier, publish
from usvm._estimators.inputs import as_seed
from usvm._estimators.training import check_pile_kernel, setting_for, training_for, with_pile
from usvm._examples import Examples
from usvm._pile.sorting import SortedPile, Sorter
from usvm._types import RawRows, Rows
from usvm._universum import Candidates


@dataclass(eq=False, repr=False, kw_only=True)
class UniversumSVC(KernelClassifier):
    """A support vector classifier that is held near zero on rows known to belong to no class.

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
        "adaptive" is for tables. It ignores the columns' units, resists skew and outliers, and learns from
        the labels which columns count.
        With "precomputed", X is n × (n + m) and ``X_universum`` is m × (n + m), labelled columns first.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" comes from the weighted labelled rows alone, so a Universum never changes the kernel. The
        adaptive kernel's distances have a mean of 1, and both words stand for 1.
    degree : int, default=3
        Of the polynomial kernel.
    coef0 : float, default=0.0
        The offset in the polynomial and sigmoid kernels.
    universum : generator or list of generators, default=None
        Makes Universum rows from the training rows inside each fit; see ``usvm.universum``.
    loss : {"hinge", "squared", "logistic"}, default="hinge"
        Of a labelled row. "squared" is ``(1 − y f(x))²``. With L classes its target is 1 for the row's class
        and −1/(L − 1) for the others. With both losses squared, all classes share one direct solve.
        "logistic" is the cross-entropy of a softmax over all classes. It holds the whole kernel matrix, and
        takes a Universum with the squared loss.
    universum_loss : {"epsilon_insensitive", "squared"}, default="epsilon_insensitive"
        "squared" is ``f(u)²``, and has no ``epsilon``.
    fit_intercept : bool, default=True
        Whether f has an intercept, which is not penalised.
    class_weight : dict or "balanced", default=None
        Multiplies ``C`` for each class.
    multi_class : {"ovr", "joint", "stacked"}, default="ovr"
        One machine for each class against the rest; or the joint Crammer-Singer model, which has no
        intercept; or "ovr" and then a linear map of its outputs, which can isolate a class between others.
    tol : float, default=1e-3
        The largest violation of the optimality conditions to accept.
    cache_size : float, default=2000
        The most memory to spend on kernel rows, in MB. Only what is needed is used.
    max_iter : int, default=-1
        A limit on each machine's iterations, or -1 for none. The solver always ends without one.
    max_time : float, default=None
        A limit on the fit, in seconds. Reaching a limit gives a usable model and a ``ConvergenceWarning``.
    warm_start : bool, default=False
        Start from the last fit's solution. The result is the same, to ``tol``.
    n_jobs : int, default=None
        The most machines to solve at once. By default, as many as BLAS has threads.
    C_unlabelled : float, default=0.1
        The cost of a pile row's loss: absolute, like ``C_universum``.
    unlabelled_share : float, default=None
        The share of the pile's distinct rows that are of the classes. By default it is estimated.
    n_landmarks : int, default=None
        With both losses squared: the most rows to keep as support vectors. All rows are still learnt from,
        in time rows × landmarks² and in memory landmarks².
    random_state : int, RandomState or None, default=None
        Seeds the generators. The solver has no randomness.
    verbose : bool, default=False
        Print progress to standard error.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    support_ : ndarray
        The numbers of the rows of X that are support vectors.
    n_support_ : ndarray
        Their count in each class.
    universum_support_ : ndarray
        The numbers of the Universum rows that are support vectors: ``X_universum`` first, then generated
        rows.
    unlabelled_support_ : ndarray
        With a pile, the numbers of its rows that are support vectors.
    support_vectors_ : ndarray or sparse matrix
        The labelled support vectors, then the pile's, then the Universum's.
    dual_coef_ : ndarray of shape (1 or n_classes, n_support_vectors)
        ``k(X, support_vectors_) @ dual_coef_.T + intercept_`` is the decision function.
    intercept_ : ndarray of shape (1 or n_classes,)
        Where it is not unique, the middle of its interval.
    coef_ : ndarray of shape (1 or n_classes, n_features)
        The weights, for the linear kernel only.
    n_universum_ : int
        The number of Universum rows, given and generated, over all machines.
    n_iter_ : ndarray
        Each machine's iterations.
    duality_gap_ : float
        The relative duality gap; with several machines, the largest.

    Examples
    --------
    >>> from usvm import UniversumSVC
    >>> X, y = [[0, 0], [1, 0], [3, 0], [4, 0]], ["no", "no", "yes", "yes"]
    >>> model = UniversumSVC(C=10, kernel="linear").fit(X, y, X_universum=[[2, -1], [2, 1]])
    >>> model.predict([[0.5, 3], [2.5, 3]]).tolist()
    ['no', 'yes']
    """

    loss: str = "hinge"
    universum_loss: str = "epsilon_insensitive"
    multi_class: str = "ovr"
    warm_start: bool = False
    n_jobs: int | None = None
    C_unlabelled: float = 0.1
    unlabelled_share: float | None = None
    n_landmarks: int | None = None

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
            Their labels: any two or more, numbers or text.
        sample_weight : array of shape (n,), default=None
            Multiplies ``C`` for each row. Weight 0 removes a row. Weight 2 counts its loss twice, but
            generators see it once.
        X_universum : array, sparse matrix or data frame of shape (m, n_features), default=None
            Rows that belong to no class. Inside scikit-learn's cross-validation pass ``(U,)`` or use
            ``WithUniversum``: it slices any bare array that is as long as X.
        X_unlabelled : array, sparse matrix or data frame, default=None
            The pile: rows of which some are of the classes and some are not. It is sorted, and both sides
            are learnt from. Only `UniversumSVCCV` checks that this helps.

        Returns
        -------
        UniversumSVC
            This estimator, fitted.
        """
        with self._fitting():
            parameters = self.get_params(deep=False)
            labelled, universum, unlabelled = self._checked(X, y, sample_weight, X_universum, X_unlabelled)
            training = training_for(parameters, labelled, universum, as_seed(self.random_state))
            if (pile := self._sorted(labelled, unlabelled)) is not None:
                training = with_pile(training, labelled, pile, self.C_unlabelled / self.C, self.loss)
            used = training if self.C_universum else replace(training, universum=(), own_universums=())
            limits = replace(Limits.of(parameters), threads=self.n_jobs and effective_n_jobs(self.n_jobs))
            starts = getattr(self, "_starts", []) if self.warm_start else []
            fit = Engine(used, limits).fit(setting_for(parameters, labelled), starts)
            publish(self, labelled, training, fit, pile)
            self._starts = [solution.beta for solution in fit.solutions]
            warn_of(fit.failures)
        return self

    def _sorted(self, labelled: Examples, unlabelled: Rows) -> SortedPile | None:
        if not (unlabelled.shape[0] and self.C_unlabelled):
            return None
        from usvm._task.task import Task, pile_of  # late: it loads the readers and encoders

        check_pile_kernel(self.kernel)
        task = Task.of(labelled, Candidates(), pile=pile_of(unlabelled)).with_distinct_pile(None)
        return (
            None
            if task.pile is None
            else Sorter(task.labelled, task.pile, self.unlabelled_share).sort(labelled)
        )
