"""The score of "none of these". docs/rejection.md has the formula, and how its constants were chosen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from usvm._kernels.expansion import Expansion
from usvm._kernels.features import stack
from usvm._kernels.kernel import Kernel
from usvm._open_set.gaussian import kernel_for, kernel_matrix
from usvm._open_set.span import Span
from usvm._solver.least_squares import LeastSquares
from usvm._state import State, require
from usvm._types import Array, Rows

RIDGE = 0.03
SYSTEM_ROWS = 2000  # labelled rows in the least-squares system
UNIVERSUM = -1  # in place of a class's code
_REMOTE = 1e-3  # a mean kernel value with the labelled rows, where theirs is about 0.4
_TINY = 1e-12  # a squared distance in feature space below this is rounding


@dataclass(frozen=True)
class Rule:
    width: float = 1.0  # γ times the median squared distance of the labelled rows
    known: float = 0.25  # in every target of a labelled row. A distant row gets 0, as the Universum does
    spans: bool = True


@dataclass(frozen=True, eq=False)
class Rejector:
    """A row's score is its best class's output, plus the log of how much nearer it is to that class's span
    than to that of the labelled rows' centre."""

    rows: Rows  # labelled, then the Universum's
    codes: Array  # of each row
    system: Array  # which rows the outputs rest on
    outputs: Expansion  # a function for each class, and last the product with the centre
    centre: float  # its squared length
    spans: tuple[Span, ...]  # of each class; none in a rule without them

    def scores(self, X: Rows, unseen: Array | None = None) -> Array:
        """`unseen` is each row's sum of squares over further features, in which the model's rows are zero."""
        shrink = np.ones(X.shape[0]) if unseen is None else np.exp(-self.outputs.kernel.gamma * unseen)
        values = self.outputs.decision(X) * shrink[:, None]
        outputs, towards_centre = values[:, :-1], values[:, -1]
        if not self.spans:
            return np.asarray(outputs.max(axis=1))
        explained = np.empty(X.shape[0])
        for code, rows in _by_best_class(outputs):
            explained[rows] = self.spans[code].explained(X[rows]) * shrink[rows] ** 2
        return _combined(outputs, explained, towards_centre, self.centre)

    def __usvm_state__(self) -> State:
        arrays = {"codes": self.codes, "system": self.system, "dual_coef": self.outputs.coefficients}
        about = {"gamma": self.outputs.kernel.gamma, "centre": self.centre, "width": self.rows.shape[1]}
        state = State(about, arrays, version=2)
        state.put_rows("rows", self.rows)
        return state

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        """The spans are computed anew: they would be most of the file."""
        codes, system = state.arrays["codes"], state.arrays["system"]
        gamma, centre = float(state.about["gamma"]), float(state.about["centre"])
        require(0 < gamma < np.inf, "gamma")
        require(0 < centre <= 1 + _TINY, "centre")
        require(codes.dtype.kind == "i" and codes.ndim == 1 and codes.min() >= UNIVERSUM, "codes")
        present, sizes = np.unique(codes[codes != UNIVERSUM], return_counts=True)
        require(len(present) == codes.max() + 1 > 0 and sizes.max() <= SYSTEM_ROWS, "codes")
        require(system.dtype == bool and system.shape == codes.shape, "system")
        rows, kernel = state.rows("rows", len(codes), state.about["width"]), Kernel("rbf", gamma)
        coefficients = state.floats("dual_coef", len(sizes) + 1, int(system.sum()))
        outputs = Expansion(kernel, rows[system], coefficients, np.zeros(len(coefficients)))
        return cls(rows, codes, system, outputs, centre, _spans(rows, codes, kernel))


class Training:
    """Fits a `Rejector`, and gives the scores that its rows would have had if they had been left out.

    `codes` number the classes from 0, and `system` marks the labelled rows that enter the least squares.
    """

    def __init__(self, X: Rows, codes: Array, system: Array, universum: list[Rows], rule: Rule) -> None:
        rows = stack([X, *universum])
        extra = rows.shape[0] - len(codes)
        self._n = int(system.sum())
        codes = np.append(codes, np.full(extra, UNIVERSUM))
        system = np.append(system, np.ones(extra, bool))
        support = rows if system.all() else rows[system]
        kernel = kernel_for(support[: self._n], rule.width)
        self._K = kernel_matrix(support, kernel)
        self._targets = (codes[system, None] == np.arange(codes.max() + 1)) + rule.known
        self._targets[self._n :] = 0
        self._least_squares = LeastSquares(self._K, np.full(len(self._K), RIDGE), intercept=False)
        mean = (codes[system] != UNIVERSUM) / self._n
        coefficients = np.vstack([self._least_squares.solve(self._targets)[0].T, mean])
        outputs = Expansion(kernel, support, coefficients, np.zeros(len(coefficients)))
        spans = _spans(rows, codes, kernel) if rule.spans else ()
        self.rejector = Rejector(rows, codes, system, outputs, float(mean @ self._K @ mean), spans)

    def fitted(self) -> Array:
        """The score of each labelled row of the system."""
        return self.rejector.scores(self.rejector.outputs.support[: self._n])

    def held_out(self, units: Array) -> Array:
        """The score of each labelled row of the system, from the model without its unit.

        `units` numbers all rows from 0, but for a Universum row that never leaves, which is negative.
        """
        rejector, n = self.rejector, self._n
        outputs = self._least_squares.held_out(self._targets, units[rejector.system])[:n]
        if not rejector.spans:
            return np.asarray(outputs.max(axis=1))
        X, own = rejector.outputs.support[:n], units[rejector.system][:n]
        explained = np.empty(n)
        for code, rows in _by_best_class(outputs):
            members = units[rejector.codes == code]
            explained[rows] = rejector.spans[code].explained_without(X[rows], own[rows], members)
        return _combined(outputs, explained, *_centres_without(self._K[:n, :n], own))


def _spans(rows: Rows, codes: Array, kernel: Kernel) -> tuple[Span, ...]:
    return tuple(Span.of(rows[codes == code], kernel, RIDGE) for code in range(codes.max() + 1))


def _by_best_class(outputs: Array) -> Iterator[tuple[int, Array]]:
    best = outputs.argmax(axis=1)
    for code in np.unique(best):
        yield int(code), np.flatnonzero(best == code)


def _centres_without(K: Array, units: Array) -> tuple[Array, Array]:
    """For each row, its product with the centre of the other units' rows, and its squared length."""
    units = np.unique(units, return_inverse=True)[1]
    rows = np.arange(len(units))
    with_all = K.sum(axis=1)
    with_own = (sparse.csr_matrix((np.ones(len(units)), (units, rows))) @ K)[units, rows]
    others = np.maximum(len(units) - np.bincount(units)[units], 1)
    lost = np.bincount(units, 2 * with_all - with_own)[units]
    return (with_all - with_own) / others, (with_all.sum() - lost) / others**2


def _combined(outputs: Array, explained: Array, towards_centre: Array, centre: Array | float) -> Array:
    from_centre = 1 - towards_centre**2 / (centre + RIDGE)
    from_span = np.maximum(1 - explained, _TINY)
    # Far from every row the other terms vanish, and where classes are hard to tell 0 is not a low score.
    remoteness = np.maximum(1 - towards_centre / _REMOTE, 0)
    return np.asarray(outputs.max(axis=1) + np.log(from_centre / from_span) - remoteness)
