"""The values that a search may try: the user's, and otherwise the manual's or ones that suit the data."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from usvm._evaluation.choice import Choice
from usvm._examples import Examples
from usvm._kernels.features import spread, squared_norms

AXES = {"Cs": "C", "gammas": "gamma", "degrees": "degree", "ratios": "ratio", "epsilons": "epsilon"}


@dataclass(frozen=True)
class Grids:
    """What the user has fixed. An axis is named as its field of `Choice`."""

    kernel: Any
    given: dict[str, tuple[Any, ...]]
    loss: str | None
    universum_loss: str | None

    @classmethod
    def of(cls, search: dict[str, Any]) -> Self:
        """From the parameters of a `UniversumSVCCV`."""
        kernel, loss, universum_loss = search["kernel"], search["loss"], search["universum_loss"]
        given = {
            axis: tuple(value.item() if isinstance(value, np.generic) else value for value in search[name])
            for name, axis in AXES.items()
            if search[name] is not None
        }
        if "epsilon" in given or search["multi_class"] == "joint" or search["search"] != "auto":
            universum_loss = universum_loss or "epsilon_insensitive"
            loss = loss or "hinge"
        # Least squares needs both losses, and a kernel that is sure to be positive semi-definite.
        is_definite = kernel in ("rbf", "linear") or (kernel == "poly" and search["coef0"] >= 0)
        if universum_loss == "epsilon_insensitive" or not is_definite:
            loss = loss or "hinge"
        if kernel not in ("rbf", "poly", "sigmoid"):
            given["gamma"] = (None,)
        if kernel != "poly":
            given["degree"] = (None,)
        return cls(kernel, given, loss, universum_loss)

    def spread(self, start: Choice, **values: tuple[Any, ...]) -> list[Choice]:
        """`start` with every combination of these values, or of the user's own on the same axes."""
        axes = {axis: self.given.get(axis, own) for axis, own in values.items()}
        if "epsilon" in axes and start.universum_loss == "squared":
            axes["epsilon"] = (0.0,)
        return [start._replace(**dict(zip(axes, point, strict=True))) for point in product(*axes.values())]

    def start(self, loss: str, preprocessor: int) -> Choice:
        """A plain model, whose C and kernel are still to be set."""
        own = "squared" if loss == "squared" else "epsilon_insensitive"
        return Choice(1.0, loss=loss, preprocessor=preprocessor, universum_loss=self.universum_loss or own)

    def scales(self, labelled: Examples) -> tuple[float, float]:
        """A kernel's typical value sets the scale of C, and the typical distance that of gamma."""
        distance = spread(labelled.X, labelled.weights) or 1.0
        C = nearest_power(1 / distance, 10) if self.kernel == "linear" else 1.0
        if self.kernel == "rbf":
            return C, 2.0 ** (round(2 * np.log2(1 / distance)) / 2)
        length = float(np.average(squared_norms(labelled.X), weights=labelled.weights))
        return C, nearest_power(1 / length, 2) if length > 1e-200 else 1.0


def nearest_power(value: float, base: float) -> float:
    """Rounded, so that similar samples get the same grid."""
    return float(base) ** int(np.round(np.log(value) / np.log(base)))
