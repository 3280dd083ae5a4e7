"""From a thinned task to a rejector, and to the scores that its rows get when they are left out."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from usvm._engine.direct import System
from usvm._engine.engine import Engine
from usvm._engine.settings import Limits, Setting, Training
from usvm._evaluation.encoding import Encoding
from usvm._examples import Examples
from usvm._kernels.distances import median_distance
from usvm._kernels.expansion import Expansion
from usvm._kernels.features import stack
from usvm._kernels.kernel import Kernel
from usvm._model.rejector import RIDGE, UNIVERSUM, Rejector, combined, spans_of
from usvm._solver.result import coefficients_of
from usvm._task.task import Task, joined, leaving_with
from usvm._types import Array, Rows


class Formula(NamedTuple):
    """The constants of a score. The defaults are those of docs/methods/rejection.md."""

    width: float = 1.0  # γ times the median squared distance of the labelled rows
    base: float = 0.25  # in every target of a labelled row. A distant row gets 0, as the Universum does
    spans: bool = True


class RejectorFit:
    """The labelled rows that have any weight are *scored*: they enter the least squares."""

    def __init__(self, task: Task, encoding: Encoding, formula: Formula) -> None:
        labelled, pools = encoding.labelled, [encoding(pool) for pool in task.pools if len(pool)]
        self._units, self._pool_units = labelled.units, joined(pools, "units")
        self._is_scored = labelled.weights > 0
        self.scored = labelled.where(self._is_scored)
        targets = np.eye(len(labelled.classes))[labelled.codes[self._is_scored]] + formula.base
        universum, costs = [pool.X for pool in pools], np.ones(len(targets))
        self._system, kernel = system_of(self.scored.X, targets, costs, universum, self.scored, formula)
        codes = np.append(labelled.codes, np.full(len(self._pool_units), UNIVERSUM))
        in_system = np.append(self._is_scored, np.ones(len(self._pool_units), bool))
        self.rejector = rejector_of(
            self._system, kernel, stack([labelled.X, *universum]), codes, in_system, formula
        )

    def held_out(self, blocks: Array, lifts: Array) -> Array:
        """The score of each scored row, from the model without its block.

        Each labelled row has a block. A Universum row leaves with the labelled rows of its unit, if any.
        """
        rejector, own = self.rejector, blocks[self._is_scored]
        outputs = self._system.leave_out(np.append(own, leaving_with(self._units, blocks, self._pool_units)))
        if not rejector.spans:
            return np.asarray(outputs.max(axis=1))

        def explained(code: int, rows: Array) -> Array:
            members = blocks[rejector.codes[: len(blocks)] == code]
            return rejector.spans[code].explained_without(self.scored.X[rows], own[rows], members)

        return combined(
            outputs, explained, *_centres_without(self._system.K[: len(own), : len(own)], own), lifts
        )


def system_of(
    X: Rows, targets: Array, costs: Array, universum: list[Rows], labelled: Examples, formula: Formula
) -> tuple[System, Kernel]:
    """The least squares that gives the outputs, and its kernel."""
    kernel = Kernel("rbf", formula.width / median_distance(labelled.X))
    setting = Setting(kernel, 0.5 / RIDGE, 0.5 / RIDGE, loss="squared", universum_loss="squared")
    training = Training(X, targets, costs, tuple(universum), intercept=False)
    return Engine(training, Limits()).system(setting), kernel


def rejector_of(
    system: System, kernel: Kernel, rows: Rows, codes: Array, in_system: Array, formula: Formula
) -> Rejector:
    """With no class lifted."""
    of_classes = codes[in_system] != UNIVERSUM
    mean = of_classes / of_classes.sum()
    functions = np.vstack([coefficients_of(system.solve(Limits.tol))[0].T, mean])
    outputs = Expansion(
        kernel, rows if in_system.all() else rows[in_system], functions, np.zeros(len(functions))
    )
    spans = spans_of(rows, codes, kernel) if formula.spans else ()
    centre, lifts = float(mean @ system.K @ mean), np.zeros(len(functions) - 1)
    return Rejector(rows, codes, in_system, outputs, centre, spans, lifts)


def _centres_without(K: Array, units: Array) -> tuple[Array, Array]:
    """For each row, its product with the centre of the other units' rows, and its squared length."""
    units = np.unique(units, return_inverse=True)[1]
    rows = np.arange(len(units))
    with_all = K.sum(axis=1)
    with_own = (sparse.csr_matrix((np.ones(len(units)), (units, rows))) @ K)[units, rows]
    others = np.maximum(len(units) - np.bincount(units)[units], 1)
    lost = np.bincount(units, 2 * with_all - with_own)[units]
    return (with_all - with_own) / others, (with_all.sum() - lost) / others**2
