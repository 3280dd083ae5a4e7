"""The score of "none of these". docs/methods/rejection.md has the formula and its constants."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from usvm._kernels.expansion import Expansion
from usvm._kernels.kernel import Kernel
from usvm._model.span import Span
from usvm._state import State, require
from usvm._types import Array, Rows

RIDGE = 0.03
SYSTEM_ROWS = 2000  # labelled rows in the least-squares system
UNIVERSUM = -1  # in place of a class's code
REMOTE = 1e-3  # a mean kernel value with the labelled rows, where theirs is about 0.4
TINY = 1e-12  # a squared distance in feature space below this is rounding


@dataclass(frozen=True, eq=False)
class Rejector:
    """A row's score is its best class's output, plus the log of how much nearer it is to that class's span
    than to that of the labelled rows' centre."""

    rows: Rows  # labelled, then any pile's, then the Universum's
    codes: Array  # of each row, the class whose span it serves
    system: Array  # which rows the outputs rest on
    outputs: Expansion  # a function for each class, and last the product with the centre
    centre: float  # its squared length
    spans: tuple[Span, ...]  # of each class; none where the score is the output alone
    lifts: Array  # of each class's scores, where it would otherwise lose far more rows than the rest

    def scores(self, X: Rows, unseen: Array | None = None) -> Array:
        """`unseen` is as in `Expansion.decision`."""
        values = self.outputs.decision(X, unseen)
        outputs, towards_centre = values[:, :-1], values[:, -1]
        if not self.spans:
            return np.asarray(outputs.max(axis=1))

        def explained(code: int, rows: Array) -> Array:
            return self.spans[code].explained(X[rows], None if unseen is None else unseen[rows])

        return combined(outputs, explained, towards_centre, self.centre, self.lifts)

    def __usvm_state__(self) -> State:
        arrays = {"codes": self.codes, "system": self.system, "dual_coef": self.outputs.coefficients}
        about = {"gamma": self.outputs.kernel.gamma, "centre": self.centre, "width": self.rows.shape[1]}
        state = State(about, arrays, version=2)
        if self.lifts.any():
            state.arrays["lifts"], state.version = self.lifts, 3
        state.put_rows("rows", self.rows)
        return state

    @classmethod
    def __usvm_restore__(cls, state: State) -> Self:
        """The spans are computed anew: they would be most of the file."""
        codes, system = state.arrays["codes"], state.arrays["system"]
        gamma, centre = float(state.about["gamma"]), float(state.about["centre"])
        require(0 < gamma < np.inf, "gamma")
        require(0 < centre <= 1 + TINY, "centre")
        require(codes.dtype.kind == "i" and codes.ndim == 1 and codes.min() >= UNIVERSUM, "codes")
        present, sizes = np.unique(codes[codes != UNIVERSUM], return_counts=True)
        require(len(present) == codes.max() + 1 > 0 and sizes.max() <= SYSTEM_ROWS, "codes")
        require(system.dtype == bool and system.shape == codes.shape, "system")
        rows, kernel = state.rows("rows", len(codes), state.about["width"]), Kernel("rbf", gamma)
        coefficients = state.floats("dual_coef", len(sizes) + 1, int(system.sum()))
        outputs = Expansion(kernel, rows[system], coefficients, np.zeros(len(coefficients)))
        lifts = state.floats("lifts", len(sizes)) if "lifts" in state.arrays else np.zeros(len(sizes))
        return cls(rows, codes, system, outputs, centre, spans_of(rows, codes, kernel), lifts)


def spans_of(rows: Rows, codes: Array, kernel: Kernel) -> tuple[Span, ...]:
    return tuple(Span.of(rows[codes == code], kernel, RIDGE) for code in range(codes.max() + 1))


def combined(
    outputs: Array,
    explained: Callable[[int, Array], Array],
    towards_centre: Array,
    centre: Array | float,
    lifts: Array,
) -> Array:
    """Each row's highest score among its best class and the lifted ones.

    `explained` gives, for a class and some of the rows, the squared lengths of their parts in its span.
    """
    best, scores = outputs.argmax(axis=1), np.full(len(outputs), -np.inf)
    for code in np.union1d(best, np.flatnonzero(lifts)):
        rows = np.flatnonzero((best == code) | (lifts[code] > 0))
        from_span = np.maximum(1 - explained(code, rows), TINY)
        scores[rows] = np.maximum(scores[rows], outputs[rows, code] + lifts[code] - np.log(from_span))
    from_centre = 1 - towards_centre**2 / (centre + RIDGE)
    # Far from every row the other terms vanish, and where classes are hard to tell 0 is not a low score.
    remoteness = np.maximum(1 - towards_centre / REMOTE, 0)
    return np.asarray(scores + np.log(from_centre) - remoteness)
