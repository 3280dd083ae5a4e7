"""Translate the flags into calls of the solver's engine, one two-class fit at a time."""

import time
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from usvm._cli.universvm.data import DataFiles
from usvm._cli.universvm.model import Machine
from usvm._cli.universvm.options import KERNELS, Arguments
from usvm._runtime.errors import InputError
from usvm._runtime.types import Array, Rows
from usvm._solver.engine.engine import Engine
from usvm._solver.engine.reporting import warn_of
from usvm._solver.engine.settings import Limits, Ramp, Setting, TrainingSet
from usvm._solver.kernels.kernel import Kernel

_UNBOUNDED = 1e100  # the default of -a
_MAX_ROUNDS = 50


class Trainer:
    """Fits machines on one run's data, and records what the report and the exit status need."""

    def __init__(self, options: Arguments, data: DataFiles) -> None:
        self._options = options
        self._data = data
        self.gamma = 1 / max(data.largest_index, 1) if options.gamma == -1 else options.gamma
        self.times: list[float] = []
        self.largest_coefficient = 0.0
        self.converged = True

    def fit(self, rows: Array, positive: Array, universum: Array) -> Machine:
        """Fit one machine. `rows` and `universum` are row indices, and `positive` is a mask over `rows`."""
        options = self._options
        X = self._data.X
        if positive.all() or not positive.any():
            raise InputError("A class has only one row, so one fold of -v would have to train without it.")
        none = np.empty(0, np.int64)
        parts = [
            rows,
            universum if options.C_universum else none,
            self._data.unlabelled if options.C_unlabelled else none,
        ]
        used = np.concatenate(parts)
        kind = KERNELS[options.kernel]
        kernel = Kernel(kind, self.gamma, int(options.degree) if kind == "poly" else 3, options.coef0)
        table = _kernel_matrix(X, used) if kernel.is_given else X[used]
        n = len(rows)
        end = n + len(parts[1])  # where the Universum's rows end in `used`
        training = TrainingSet(
            table[:n],
            np.where(positive, 1.0, -1.0)[:, None],
            np.ones(n),
            universum=(table[n:end],),
            unlabelled=(table[end:],),
            intercept=options.intercept,
            columns=np.arange(len(used)) if kernel.is_given else None,
        )
        # With no caps and no unlabelled rows the ramp model is the convex U-SVM, so it serves every variant.
        setting = Setting(
            kernel, options.C, options.C_universum, options.epsilon, ramp=self._ramp(training.targets.mean())
        )
        start = time.process_time()
        fit = Engine(training, Limits(options.tol, max(options.cache_size, 1))).fit(setting)
        self.times.append(time.process_time() - start)
        self.converged &= not any(fit.failures)
        warn_of(fit.failures)

        (coefficients,) = fit.expansion.coefficients
        (solution,) = fit.solutions
        self.largest_coefficient = max(self.largest_coefficient, np.abs(coefficients).max(initial=0))
        objective = solution.objectives[-1] * (1 - solution.gap)
        print(f" it:{solution.iterations} l:{2 * len(used) - n} |g|:{solution.gap:f} w:{objective:f}")
        if options.ramp or len(parts[2]):
            print(f"Sparsity=({len(coefficients)}/{len(used)})")
        support = used[fit.support]
        order = np.argsort(support)
        if kernel.is_given:
            # Feature j of a row is its kernel value with row j, so the model is linear in those.
            kernel = replace(kernel, kind="linear")
            X = sp.identity(X.shape[0], format="csr")
        return Machine(kernel, X[support[order]], coefficients[order], float(fit.expansion.intercept[0]))

    def _ramp(self, mean_label: float) -> Ramp:
        options = self._options
        return Ramp(
            universum_cap=1 - options.s if options.ramp else None,
            labelled_cap=1 - options.s if options.variant == 2 else None,
            unlabelled_cap=1 - options.S,
            C_unlabelled=None if options.C_unlabelled < 0 else options.C_unlabelled,
            balance=(mean_label if options.balance is None else options.balance,)
            if options.balance_bound
            else None,
            start="svm" if options.variant == 2 else "convex",
            max_rounds=_MAX_ROUNDS,
            balance_bound=options.balance_bound if options.balance_bound < _UNBOUNDED else np.inf,
            ridge=bool(options.ridge),
        )


def _kernel_matrix(X: Rows, used: Array) -> Array:
    rows = sp.csr_matrix(X[used])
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
