"""The values that a search tries: the manual's, or ones scaled to the data, unless the user gave them."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from usvm._estimators.inputs import Labelled
from usvm._kernels.features import scatter
from usvm._search.fitting import Candidate

AXES = ("Cs", "gammas", "degrees", "ratios", "epsilons")


@dataclass(frozen=True)
class Grids:
    Cs: tuple[float, ...]
    gammas: tuple[Any, ...]
    degrees: tuple[int | None, ...]
    ratios: tuple[float, ...]
    epsilons: tuple[float, ...]
    given: frozenset[str] = frozenset()  # the axes that the user set, which are never widened

    def plain(self) -> list[Candidate]:
        return [Candidate(*values) for values in product(self.Cs, self.gammas, self.degrees)]

    def widened(self, best: Candidate) -> "Grids":
        """One value further along each axis of the current step that has `best` on an edge."""
        axes = {"ratios": (best.ratio, 3)} if best.ratio else {"Cs": (best.C, 10), "gammas": (best.gamma, 2)}
        wider: dict[str, Any] = {}
        for axis, (value, factor) in axes.items():
            values = getattr(self, axis)
            if axis not in self.given and value in (values[0], values[-1]):
                further = value / factor if value == values[0] else value * factor
                wider[axis] = tuple(
                    sorted([*values, further if axis == "gammas" else float(f"{further:.1g}")])
                )
        return replace(self, **wider)

    def around(self, svm: Candidate) -> list[Candidate]:
        """The Universum's grid at this C and kernel."""
        return [
            svm._replace(ratio=ratio, epsilon=epsilon)
            for ratio, epsilon in product(self.ratios, self.epsilons)
        ]


def grids_for(search: Any, labelled: Labelled) -> Grids:
    """`search` is the `UniversumSVCCV`."""
    kernel = search.kernel
    length, spread = (
        scatter(labelled.X, labelled.weights) if kernel != "rbf" or search.search == "auto" else (1, 1)
    )
    if search.search == "auto":
        # A kernel's typical value sets the scale of C, and the typical distance that of gamma.
        unit = _nearest(1 / spread, 10) if kernel == "linear" else 1.0
        gamma = _nearest(1 / (spread if kernel == "rbf" else length), 2)
        grids = Grids(
            Cs=tuple(float(f"{unit * C:g}") for C in (0.1, 1, 10, 100)),
            gammas=tuple(
                gamma * factor for factor in ((0.125, 0.25, 0.5, 1, 2) if kernel == "rbf" else (0.25, 1))
            ),
            degrees=(2, 3, 4),
            ratios=(0.01, 0.03, 0.1, 0.3),
            epsilons=(0.02, 0.1),
        )
    else:
        grids = Grids(
            Cs=(0.01, 0.1, 1.0, 10.0, 100.0, 1000.0),
            gammas=(_nearest(1 / length, 2),) if kernel == "poly" else tuple(2.0**k for k in range(-8, 5, 2)),
            degrees=(2, 3, 4),
            ratios=(0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0),
            epsilons=(0.0, 0.02, 0.05, 0.1, 0.2),
        )
    given: dict[str, Any] = {
        axis: tuple(
            value.item() if isinstance(value, np.generic) else value for value in getattr(search, axis)
        )
        for axis in AXES
        if getattr(search, axis) is not None
    }
    if kernel not in ("rbf", "poly", "sigmoid"):
        given["gammas"] = (None,)
    if kernel != "poly":
        given["degrees"] = (None,)
    if search.universum_loss == "squared":
        given["epsilons"] = (0.0,)
    return replace(grids, **given, given=frozenset(given))


def _nearest(value: float, base: float) -> float:
    """The nearest power, so that similar samples get the same grid."""
    return float(base) ** int(np.round(np.log(value) / np.log(base)))
