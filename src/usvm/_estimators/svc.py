"""The Universum SVM classifier."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs

from usvm._errors import InputError
from usvm._estimators import inputs, machines
from usvm._estimators.base import KernelClassifier, Trained
from usvm._estimators.inputs import Labelled
from usvm._kernels.kernel import Kernel
from usvm._kernels.points import Points
from usvm._solver.joint_problem import JointProblem
from usvm._solver.monitor import Monitor
from usvm._solver.problem import Problem
from usvm._solver.result import Solution
from usvm._threads import in_threads
from usvm._types import Array, Rows

_LARGEST_COST = 1e100  # leaves room for the squares and sums that the solver forms

Placed = list[tuple[machines.Group, Points]]


class UniversumSVC(KernelClassifier):
    """A support vector classifier that is held near zero on rows known to belong to no class.

    It minimises ``½‖w‖² + C Σ max(0, 1 − y f(x)) + C_universum Σ max(0, |f(u)| − epsilon)``. Without a
    Universum it is a plain SVM. Parameters that scikit-learn's ``SVC`` also has mean the same.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a labelled row's hinge loss.
    C_universum : float, default=0.1
        The cost of a Universum row's loss: absolute, not a ratio to ``C``.
    epsilon : float, default=0.05
        Half the width of the zone in which a Universum row costs nothing.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
        With "precomputed", X is n × (n + m) and ``X_universum`` is m × (n + m), labelled columns first.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" comes from the weighted labelled rows alone, so a Universum never changes the kernel.
    degree : int, default=3
        Of the polynomial kernel.
    coef0 : float, default=0.0
        The offset in the polynomial and sigmoid kernels.
    universum : generator or list of generators, default=None
        Makes Universum rows from the training rows inside each fit; see ``usvm.universum``.
    universum_loss : {"epsilon_insensitive", "squared"}, default="epsilon_insensitive"
        "squared" is ``f(u)²``, and has no ``epsilon``.
    fit_intercept : bool, default=True
        Whether f has an intercept, which is not penalised.
    class_weight : dict or "balanced", default=None
        Multiplies ``C`` for each class.
    multi_class : {"ovr", "joint"}, default="ovr"
        One machine for each class against the rest, or the joint Crammer-Singer model, which has no
        intercept.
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
    support_vectors_ : ndarray or sparse matrix
        The labelled support vectors, then the Universum's.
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
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        C_universum: float = 0.1,
        epsilon: float = 0.05,
        kernel: Any = "rbf",
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        universum: Any = None,
        universum_loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        class_weight: Any = None,
        multi_class: str = "ovr",
        tol: float = 1e-3,
        cache_size: float = 2000,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.C_universum = C_universum
        self.epsilon = epsilon
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.universum = universum
        self.universum_loss = universum_loss
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.multi_class = multi_class
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Rows, y: Any, sample_weight: Any = None, *, X_universum: Rows = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
            The labelled rows.
        y : array of shape (n,)
            Their labels: any two or more, numbers or text.
        sample_weight : array of shape (n,), default=None
            Multiplies ``C`` for each row. Weight 0 removes a row, and weight 2 repeats it.
        X_universum : array, sparse matrix or data frame of shape (m, n_features), default=None
            Rows that belong to no class. Inside scikit-learn's cross-validation pass ``(U,)`` or use
            ``WithUniversum``: it slices any bare array that is as long as X.
        """
        return self._fit(X, y, sample_weight, X_universum)

    def _fit(self, X: Rows, y: Any, weights: Any, U: Rows, placed: Placed | None = None) -> Self:
        """`placed` holds the groups and points of these same rows, if a search has made them already."""
        with inputs.all_or_nothing(self):
            labelled = self._labelled(X, y, weights)
            machines.warn_of_intercept(self.multi_class, self.fit_intercept)
            self._train(labelled, self._extra(U, "X_universum"), labelled.given, placed)
        return self

    def _train(self, labelled: Labelled, U: Rows, given: int, placed: Placed | None) -> None:
        monitor = machines.monitors(self.max_iter, self.max_time, self.verbose)
        kernel = machines.resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, labelled)
        groups = [group for group, _ in placed] if placed else self._groups(labelled, self._is_joint)
        used = U.shape[0] if self.C_universum else 0
        cut = machines.in_use(self.kernel, labelled, given, U.shape[0], used)
        shared = [cut(labelled.X), cut(U)] if used else [cut(labelled.X)]
        common = np.arange(sum(part.shape[0] for part in shared))
        trained: list[Trained] = []
        end = len(common)
        for place, group in enumerate(groups):
            generated = group.generated if self.C_universum else []
            points = placed[place][1] if placed else self._points([*shared, *generated], kernel)
            own = np.concatenate([common, np.arange(end, end := end + points.size - len(common))])
            solutions = self._solve_group(labelled, points, kernel, group.positives, monitor, len(trained))
            trained += [Trained(points, own, solution) for solution in solutions]
        extra = [U, *(part for group in groups for part in group.generated)]
        self.universum_support_ = self._store(labelled, extra, kernel, trained, given)
        self.n_universum_ = sum(part.shape[0] for part in extra)
        self._starts = [machine.solution.beta for machine in trained]
        machines.warn_of([machines.shortfall(machine.solution, self.tol) for machine in trained])

    def _solve_group(
        self,
        labelled: Labelled,
        points: Points,
        kernel: Kernel,
        positives: list[int | None],
        monitor: Callable[[], Monitor],
        first: int,
    ) -> list[Solution]:
        from usvm._kernels.matrix import KernelMatrix  # late: prediction must not load Numba

        matrix = KernelMatrix.of(points, kernel, self.tol, self.cache_size)
        starts = dict(enumerate(getattr(self, "_starts", []) if self.warm_start else []))
        costs = self.C, self.C_universum, self.epsilon

        def solve(place: int) -> Solution:
            return self._solve(
                labelled, matrix, positives[place], costs, monitor(), starts.get(first + place)
            )

        limit = matrix.threads(self.n_jobs and effective_n_jobs(self.n_jobs))
        return in_threads(solve, range(len(positives)), limit)

    @property
    def _is_joint(self) -> bool:
        return self.multi_class == "joint"

    def _points(self, parts: list[Rows], kernel: Kernel, held_out: Rows = None) -> Points:
        return Points(
            parts, kernel, self.fit_intercept and not self._is_joint, held_out, joint=self._is_joint
        )

    def _solve(
        self,
        labelled: Labelled,
        matrix: Any,
        positive: int | None,
        costs: tuple[float, float, float],
        monitor: Monitor,
        start: Solution | Array | None,
    ) -> Solution:
        """One machine at these values of C, C_universum and epsilon. The search calls this too."""
        from usvm._solver import joint, solve

        C, cost, epsilon = costs
        if max(float(C) * float(labelled.costs.max()), cost) > _LARGEST_COST:
            raise InputError(
                f"C times a row's weight, and C_universum, must be at most {_LARGEST_COST:g}: lower them."
            )
        m = matrix.gram.size - len(labelled.codes)
        if positive is None:
            classes = len(labelled.classes)
            multiclass = JointProblem.of(labelled.codes, C * labelled.costs, classes, m, cost, epsilon)
            return joint.solve(multiclass, matrix, self.tol, monitor, start)
        signs, squared = machines.signs(labelled, positive), self.universum_loss == "squared"
        problem = Problem.universum_svm(
            signs, C * labelled.costs, m, cost, epsilon, squared, self.fit_intercept
        )
        return solve.solve(self._amend(problem), matrix, self.tol, monitor, start)
