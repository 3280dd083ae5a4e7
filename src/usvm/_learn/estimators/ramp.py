"""The Universum SVM with ramp losses and unlabelled rows."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from usvm._learn.estimators.svc import KernelClassifier, task_of
from usvm._learn.prepare import prepare
from usvm._learn.settings import KernelSettings, SvmSettings, as_seed, check_parameters, values_of
from usvm._learn.svm import SvmProblem, check_precomputed, check_two_classes
from usvm._learn.task.examples import Examples
from usvm._runtime.rows import as_rows_like
from usvm._runtime.types import Array, RawRows
from usvm._solver.engine.reporting import warn_of
from usvm._solver.engine.settings import Ramp


@dataclass(eq=False, repr=False, kw_only=True)
class RampUniversumSVC(KernelClassifier, KernelSettings):
    """A Universum SVM with capped (ramp) losses, which can also learn from unlabelled rows.

    A row whose loss has reached its cap no longer influences the model. This makes the model robust to
    mislabelled rows, and to class members in the Universum. The problem is not convex: the concave-convex
    procedure finds a local optimum. Several classes are fitted one against the rest. The estimator also has
    the attributes of `UniversumSVC`.

    Parameters
    ----------
    C, C_universum, epsilon : float
        As in `UniversumSVC`.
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
        How the first solve treats a capped Universum: "svm" leaves it out, and "convex" uses the convex loss.
    max_rounds : int, default=50
        The maximum number of solves after the first.
    kernel, gamma, degree, coef0, universum, fit_intercept, class_weight : optional
        The model, as in `UniversumSVC`.
    tol, cache_size, max_iter, max_time, random_state, verbose : optional
        The solver and the seed, as in `UniversumSVC`.

    Attributes
    ----------
    unlabelled_support_ : ndarray
        The indices of the unlabelled rows that are support vectors. They come last in ``support_vectors_``.
    objective_history_ : ndarray
        The objective after each solve, summed over the one-against-the-rest models. It never rises.

    Examples
    --------
    >>> from usvm import RampUniversumSVC
    >>> X, y = [[0, 0], [1, 0], [3, 0], [4, 0]], ["no", "no", "yes", "yes"]
    >>> U = [[2, -1], [2, 1], [9, 0]]  # the last is really a "yes"
    >>> model = RampUniversumSVC(C=10, C_universum=10, kernel="linear").fit(X, y, X_universum=U)
    >>> model.predict([[0.5, 3], [9, 0]]).tolist()
    ['no', 'yes']
    """

    __metadata_request__fit: ClassVar = {"X_universum": True, "X_unlabelled": True}

    universum_cap: float | None = 0.5
    labelled_cap: float | None = None
    C_unlabelled: float | None = None
    unlabelled_cap: float = 1.0
    balance: str | float | None = "auto"
    start: str = "svm"
    max_rounds: int = 50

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
        X, y : rows and labels
            The labelled rows, as in `UniversumSVC.fit`.
        sample_weight : array of shape (n,), default=None
            Multiplies ``C`` for each row.
        X_universum : rows, default=None
            Real Universum rows.
        X_unlabelled : rows, default=None
            Unlabelled rows, each assumed to belong to one of the classes. With a precomputed kernel their
            columns come last.

        Returns
        -------
        RampUniversumSVC
            This estimator, fitted.
        """
        with self._fitting():
            parameters = self.get_params(deep=False)
            check_parameters(parameters)
            # The unlabelled rows are not a pile: they are not sorted, and each is assumed to have a class.
            task = task_of(X, y, sample_weight, X_universum, X_unlabelled)
            prepared = prepare(replace(task, pile=None), class_weight=self.class_weight, finds_copies=False)
            encoding, settings = prepared.encoding(), SvmSettings(**values_of(self, KernelSettings))
            labelled, universum = (
                encoding.labelled,
                task.candidates.real_with(self.universum).mapped(encoding),
            )
            unlabelled = as_rows_like(task.pile and task.pile.X, labelled.X, "X_unlabelled")
            check_two_classes(labelled)
            if self.kernel == "precomputed":
                Examples.labelled("X", X, y)  # refuses rows marked -1, whose columns would not come last
                check_precomputed(labelled, universum, unlabelled.shape[0])
            problem = SvmProblem(
                settings, labelled, universum, as_seed(self.random_state), transductive=[unlabelled]
            )
            ramp = self._ramp(np.average(problem.training.targets, axis=0, weights=labelled.weights))
            fit = problem.engine.fit(replace(problem.setting(settings), ramp=ramp))
            warn_of(fit.failures)
            svm = replace(
                problem.svm(fit, settings),
                estimator="RampUniversumSVC",
                parameters=parameters,
                objective_history=_summed([solution.objectives for solution in fit.solutions]),
            )
            return self._hold(prepared.model(encoding, svm))

    def _ramp(self, mean_targets: Array) -> Ramp:
        balance = mean_targets if self.balance == "auto" else np.full(len(mean_targets), self.balance)
        return Ramp(
            self.universum_cap,
            self.labelled_cap,
            self.unlabelled_cap,
            self.C_unlabelled,
            None if self.balance is None else tuple(balance),
            self.start,
            self.max_rounds,
        )


def _summed(histories: list[Any]) -> Array:
    """Sum the binary models' objectives after each solve. A model that has converged keeps its last value."""
    longest = max(map(len, histories))
    return np.asarray(
        np.sum([np.pad(history, (0, longest - len(history)), "edge") for history in histories], axis=0)
    )
