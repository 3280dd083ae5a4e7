"""The Universum SVM with ramp losses and unlabelled rows."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from usvm._estimators import inputs, machines
from usvm._estimators.base import KernelClassifier, Trained
from usvm._estimators.inputs import Labelled
from usvm._kernels.kernel import Kernel
from usvm._kernels.points import Points
from usvm._solver.monitor import Monitor
from usvm._solver.problem import Problem
from usvm._solver.result import Solution
from usvm._types import Array, Rows


class RampUniversumSVC(KernelClassifier):
    """A Universum SVM whose losses level off, and which can also learn from unlabelled rows.

    A row whose loss has reached its cap no longer pulls on the model, which makes it robust to mislabelled
    rows and to class members among the Universum. The problem is not convex: the concave-convex procedure
    finds a local optimum. Several classes are fitted one against the rest. Parameters and attributes that are
    not listed here are those of `UniversumSVC`.

    Parameters
    ----------
    universum_cap : float or None, default=0.5
        A Universum row's loss is ``min(universum_cap, max(0, |f| − epsilon))``. None leaves it convex.
    labelled_cap : float or None, default=None
        A labelled row's loss is ``min(labelled_cap, max(0, 1 − y f))``; 2 is usual. None leaves it convex.
    C_unlabelled : float or None, default=None
        The cost of an unlabelled row. By default all of them together cost as much as the labelled rows.
    unlabelled_cap : float, default=1.0
        An unlabelled row's loss is ``R(f) + R(−f)``, with ``R(t) = min(unlabelled_cap, max(0, 1 − t))``.
    balance : "auto", float or None, default="auto"
        The value at which to hold the mean of f over the unlabelled rows. "auto" is the mean label, with
        labels of ±1. None drops the constraint.
    start : {"svm", "convex"}, default="svm"
        Whether the first solve leaves a capped Universum out, or gives it the convex loss.
    max_rounds : int, default=50
        A limit on the solves after the first.

    Attributes
    ----------
    unlabelled_support_ : ndarray
        The numbers of the unlabelled rows that are support vectors. They come last in ``support_vectors_``.
    objective_history_ : ndarray
        The objective after each solve, summed over the machines. It never rises.
    """

    __metadata_request__fit: ClassVar = {"X_universum": True, "X_unlabelled": True}
    _balance_bound = np.inf  # on the multiplier of the balancing constraint

    def __init__(
        self,
        C: float = 1.0,
        *,
        C_universum: float = 0.1,
        epsilon: float = 0.05,
        universum_cap: float | None = 0.5,
        labelled_cap: float | None = None,
        C_unlabelled: float | None = None,
        unlabelled_cap: float = 1.0,
        balance: str | float | None = "auto",
        start: str = "svm",
        max_rounds: int = 50,
        kernel: Any = "rbf",
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        universum: Any = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-3,
        cache_size: float = 2000,
        max_iter: int = -1,
        max_time: float | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.C_universum = C_universum
        self.epsilon = epsilon
        self.universum_cap = universum_cap
        self.labelled_cap = labelled_cap
        self.C_unlabelled = C_unlabelled
        self.unlabelled_cap = unlabelled_cap
        self.balance = balance
        self.start = start
        self.max_rounds = max_rounds
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.universum = universum
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Rows,
        y: Any,
        sample_weight: Any = None,
        *,
        X_universum: Rows = None,
        X_unlabelled: Rows = None,
    ) -> Self:
        """Fit the model, as `UniversumSVC.fit` does.

        ``X_unlabelled`` holds rows that belong to one of the classes, nobody knows which. With a precomputed
        kernel their columns come last.
        """
        with inputs.all_or_nothing(self):
            labelled = self._labelled(X, y, sample_weight)
            U, Z = self._extra(X_universum, "X_universum"), self._extra(X_unlabelled, "X_unlabelled")
            self._fit(labelled, U, Z, labelled.given)
        return self

    def _fit(self, labelled: Labelled, U: Rows, Z: Rows, given: int) -> None:
        monitor = machines.monitors(self.max_iter, self.max_time, self.verbose)
        kernel = machines.resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, labelled)
        groups = self._groups(labelled, joint=False)
        others = U.shape[0] + Z.shape[0]
        parts = list(map(machines.in_use(self.kernel, labelled, given, others, others), [labelled.X, U, Z]))
        extra = [U, *(part for group in groups for part in group.generated), Z]
        self.n_universum_ = sum(part.shape[0] for part in extra[:-1])
        n, u = len(labelled.rows), Z.shape[0]
        common = end = n + U.shape[0]
        trained, histories = [], []
        for group in groups:
            points = Points([*parts[:2], *group.generated, parts[2]], kernel, self.fit_intercept)
            own = np.arange(end, end := end + points.size - common - u)
            columns = np.concatenate([np.arange(common), own, n + self.n_universum_ + np.arange(u)])
            for positive in group.positives:
                solution, history = self._descend(labelled, points, kernel, positive, u, monitor())
                trained.append(Trained(points, columns, solution))
                histories.append(history)
        support = self._store(labelled, extra, kernel, trained, given)
        self.universum_support_ = support[support < self.n_universum_]
        self.unlabelled_support_ = support[support >= self.n_universum_] - self.n_universum_
        longest = max(map(len, histories))
        padded = [np.pad(one, (0, longest - len(one)), "edge") for one in histories]
        self.objective_history_ = np.sum(padded, axis=0)
        machines.warn_of([machines.shortfall(machine.solution, self.tol) for machine in trained])

    def _descend(
        self,
        labelled: Labelled,
        points: Points,
        kernel: Kernel,
        positive: int | None,
        u: int,
        monitor: Monitor,
    ) -> tuple[Solution, Array]:
        # Late: prediction must not load Numba.
        from usvm._kernels.gram import WithMean
        from usvm._kernels.matrix import KernelMatrix
        from usvm._solver import concave

        signs, n = machines.signs(labelled, positive), len(labelled.rows)
        m, costs = points.size - n - u, self.C * labelled.costs
        cost = float(costs.sum() / max(u, 1) if self.C_unlabelled is None else self.C_unlabelled)
        balanced = int(u > 0 and cost > 0 and self.balance is not None)

        def column(*values: Any) -> Array:
            """Values for the labelled, Universum and unlabelled rows, and for the unlabelled rows' mean."""
            sizes = n, m, u, balanced
            return np.concatenate(
                [np.full(size, value, float) for size, value in zip(sizes, values, strict=True)]
            )

        mean = np.average(signs, weights=labelled.weights) if self.balance == "auto" else self.balance or 0
        bound = column(costs, self.C_universum, cost, self._balance_bound)
        # Two opposed hinges on one row are a constant 2 plus a Universum loss with ε = 1.
        problem = Problem(
            target=column(signs, 0, 0, mean),
            width=column(0, self.epsilon, 1, 0),
            kink=column(0, 0, 0, 0),
            ridge=column(0, 0, 0, 0),
            lower=np.where(column(signs, 0, 0, 0) > 0, 0, -bound),
            upper=np.where(column(signs, 0, 0, 0) < 0, 0, bound),
            intercept=self.fit_intercept,
        )
        wrong, far = (self.labelled_cap or np.inf) - 1, (self.universum_cap or np.inf) + self.epsilon
        ramps = concave.Ramps(
            costs=column(costs, self.C_universum, cost, 0),
            low=-column(np.where(signs > 0, wrong, np.inf), far, self.unlabelled_cap - 1, np.inf),
            high=column(np.where(signs < 0, wrong, np.inf), far, self.unlabelled_cap - 1, np.inf),
        )
        waiting = column(0, self.start == "svm" and self.universum_cap is not None, 1, 0) > 0
        matrix = KernelMatrix.of(points, kernel, self.tol, self.cache_size)
        if balanced:
            matrix = KernelMatrix(WithMean(matrix.gram.in_double(), n + m + np.arange(u)), self.cache_size)
        solution, history, settled = concave.descend(
            self._amend(problem), ramps, waiting, matrix, self.tol, self.max_rounds, monitor
        )
        if not settled and solution.failure is None:
            limit = monitor.limit() or "max_rounds"
            machines.warn(f"{limit} was reached before the ramps settled.", ConvergenceWarning)
        beta = solution.beta[: points.size].copy()
        if balanced:
            beta[n + m :] += solution.beta[-1] / u
        return replace(solution, beta=beta), np.array(history) + 2 * cost * u
