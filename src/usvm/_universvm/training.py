"""From the flags to the estimator, one two-class fit at a time."""

import time
import warnings
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from usvm._errors import InputError
from usvm._estimators.ramp import RampUniversumSVC
from usvm._kernels.kernel import Kernel
from usvm._solver.problem import Problem
from usvm._types import Array, Rows
from usvm._universvm.data import Data
from usvm._universvm.model import Machine
from usvm._universvm.options import KERNELS, Options

_UNBOUNDED = 1e100  # the default of -a


class _Estimator(RampUniversumSVC):
    """With no caps and no unlabelled rows it is the convex U-SVM, so it serves for every variant."""

    ridged = 0  # how many variables get the ridge of -I: all but the balancing one, or none

    def _amend(self, problem: Problem) -> Problem:
        ridge = np.zeros(len(problem))
        ridge[: self.ridged] = 1 / np.maximum(problem.upper, -problem.lower)[: self.ridged]
        return replace(problem, ridge=ridge)


class Trainer:
    """Fits machines on one run's data, and keeps what the report and the exit status need to know of them."""

    def __init__(self, options: Options, data: Data) -> None:
        self._options, self._data = options, data
        self.gamma = 1 / max(data.largest_index, 1) if options.gamma == -1 else options.gamma
        self.times: list[float] = []
        self.largest_coefficient = 0.0
        self.converged = True

    def fit(self, rows: Array, positive: Array, universum: Array) -> Machine:
        """`positive` says which of `rows` are; all are numbers of the data's rows."""
        o, X = self._options, self._data.X
        if positive.all() or not positive.any():
            raise InputError("A class has only one row, so one fold of -v would have to train without it.")
        none = np.empty(0, np.int64)
        parts = [
            rows,
            universum if o.C_universum else none,
            self._data.unlabelled if o.C_unlabelled else none,
        ]
        used = np.concatenate(parts)
        kind = KERNELS[o.kernel]
        kernel = Kernel(kind, self.gamma, int(o.degree) if kind == "poly" else 3, o.coef0)
        estimator = self._estimator(kernel)
        estimator.ridged = len(used) * o.ridge
        table = _kernel_matrix(X, used) if kernel.is_given else X[used]
        n, m = len(rows), len(rows) + len(parts[1])
        start = time.process_time()
        with warnings.catch_warnings(record=True) as caught:
            estimator.fit(table[:n], positive, X_universum=table[n:m], X_unlabelled=table[m:])
        self.times.append(time.process_time() - start)
        for warning in caught:
            self.converged &= not issubclass(warning.category, ConvergenceWarning)
            warnings.warn(warning.message, stacklevel=1)

        coefficients, gap = estimator.dual_coef_[0], estimator.duality_gap_
        self.largest_coefficient = max(self.largest_coefficient, np.abs(coefficients).max(initial=0))
        objective, variables = estimator.objective_history_[-1] * (1 - gap), 2 * len(used) - n
        print(f" it:{estimator.n_iter_[0]} l:{variables} |g|:{gap:f} w:{objective:f}")
        if o.ramp or len(parts[2]):
            print(f"Sparsity=({len(coefficients)}/{len(used)})")
        support = used[
            np.concatenate(
                [estimator.support_, n + estimator.universum_support_, m + estimator.unlabelled_support_]
            )
        ]
        order = np.argsort(support)
        if (
            kernel.is_given
        ):  # feature j of a row is its kernel value with row j, so the model is linear in those
            kernel, X = replace(kernel, kind="linear"), sp.identity(X.shape[0], format="csr")
        return Machine(kernel, X[support[order]], coefficients[order], float(estimator.intercept_[0]))

    def _estimator(self, kernel: Kernel) -> _Estimator:
        o = self._options
        estimator = _Estimator(
            o.C,
            C_universum=o.C_universum,
            epsilon=o.epsilon,
            universum_cap=1 - o.s if o.ramp else None,
            labelled_cap=1 - o.s if o.variant == 2 else None,
            C_unlabelled=None if o.C_unlabelled < 0 else o.C_unlabelled,
            unlabelled_cap=1 - o.S,
            balance=None if not o.balance_bound else "auto" if o.balance is None else o.balance,
            start="svm" if o.variant == 2 else "convex",
            kernel=kernel.kind,
            gamma=kernel.gamma,
            degree=kernel.degree,
            coef0=kernel.coef0,
            fit_intercept=o.intercept,
            tol=o.tol,
            cache_size=max(o.cache_size, 1),
        )
        if o.balance_bound < _UNBOUNDED:
            estimator._balance_bound = o.balance_bound
        return estimator


def _kernel_matrix(X: Rows, used: Array) -> Array:
    rows = X[used]
    rows.resize(len(used), max(X.shape[1], used.max() + 1))
    K: Array = rows[:, used].toarray()
    errors = np.abs(K - K.T)
    if errors.max() > 1e-4 * np.abs(K).max():
        i, j = used[list(np.unravel_index(errors.argmax(), K.shape))]
        raise InputError(
            f"The precomputed kernel is not symmetric: feature {j} of row {i} differs from feature {i} of "
            f"row {j}. Rows count from 0 through DATA, -U, -T and -u, and there is no serial-number column."
        )
    return np.asarray((K + K.T) / 2)
