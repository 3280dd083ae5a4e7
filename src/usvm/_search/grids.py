"""The values that a search may try: the user's, and otherwise the manual's or ones that suit the data."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any, Self

import numpy as np

from usvm._evaluation.choice import Choice
from usvm._evaluation.encoding import Encoding, leaves_scale_open
from usvm._examples import Examples
from usvm._kernels.features import spread, squared_norms
from usvm._kernels.kernel import parameters_of
from usvm._runtime.memo import Memo

AXES = {"Cs": "C", "gammas": "gamma", "degrees": "degree", "ratios": "ratio", "epsilons": "epsilon"}


@dataclass(frozen=True)
class Grids:
    """What the user has fixed. An axis is named as its field of `Choice`."""

    kernel: Any  # the one to start with
    given: dict[str, tuple[Any, ...]]
    loss: str | None
    universum_loss: str | None
    is_kernel_open: bool
    is_scale_open: bool  # whether the rows are a table, whose columns need not keep their units
    _units: Memo = field(default_factory=Memo)

    @classmethod
    def of(cls, search: dict[str, Any]) -> Self:
        """From the parameters of a `UniversumSVCCV`."""
        loss, universum_loss = search["loss"], search["universum_loss"]
        kernel = "rbf" if search["kernel"] == "auto" else search["kernel"]
        given = {
            axis: tuple(value.item() if isinstance(value, np.generic) else value for value in search[name])
            for name, axis in AXES.items()
            if search[name] is not None
        }
        if "epsilon" in given or search["multi_class"] == "joint" or search["search"] != "auto":
            universum_loss = universum_loss or ("squared" if loss == "logistic" else "epsilon_insensitive")
            loss = loss or "hinge"
        # Least squares needs both losses, and a kernel that is sure to be positive semi-definite.
        is_definite = kernel in ("rbf", "adaptive", "linear") or (kernel == "poly" and search["coef0"] >= 0)
        if universum_loss == "epsilon_insensitive" or not is_definite:
            loss = loss or "hinge"
        is_kernel_open = search["kernel"] == "auto" and "gamma" not in given
        return cls(
            kernel, given, loss, universum_loss, is_kernel_open, leaves_scale_open(search["preprocessor"])
        )

    def fixed(self, kernel: Any) -> dict[str, tuple[Any, ...]]:
        """The user's axes, and None on those that this kernel has no use for."""
        return self.given | {
            axis: (None,) for axis in ("gamma", "degree") if axis not in parameters_of(kernel)
        }

    def spread(self, start: Choice, **values: tuple[Any, ...]) -> list[Choice]:
        """`start` with every combination of these values, or of the user's own on the same axes."""
        fixed = self.fixed(start.kernel)
        axes = {axis: fixed.get(axis, own) for axis, own in values.items()}
        if "epsilon" in axes and start.universum_loss == "squared":
            axes["epsilon"] = (0.0,)
        return [start._replace(**dict(zip(axes, point, strict=True))) for point in product(*axes.values())]

    def start(self, preprocessor: int, loss: str = "squared") -> Choice:
        """A plain model with the user's loss, or else this one. Its C and gamma are still to be set."""
        loss = self.loss or loss
        of_universum = self.universum_loss or ("epsilon_insensitive" if loss == "hinge" else "squared")
        return Choice(1.0, self.kernel, loss=loss, preprocessor=preprocessor, universum_loss=of_universum)

    def units(self, kernel: Any, encoding: Encoding) -> tuple[float, float]:
        """A kernel's typical value sets the unit of C, and the typical distance that of gamma."""
        if kernel == "adaptive" or callable(kernel):
            return 1.0, 1.0
        return self._units.get((kernel, encoding), lambda: _units(kernel, encoding.labelled))


def _units(kernel: str, labelled: Examples) -> tuple[float, float]:
    distance = spread(labelled.X, labelled.weights) or 1.0
    if kernel == "rbf":
        return 1.0, 2.0 ** (round(2 * np.log2(1 / distance)) / 2)
    C = nearest_power(1 / distance, 10) if kernel == "linear" else 1.0
    length = float(np.average(squared_norms(labelled.X), weights=labelled.weights))
    return C, nearest_power(1 / length, 2) if length > 1e-200 else 1.0


def nearest_power(value: float, base: float) -> float:
    """Rounded, so that similar samples get the same grid."""
    return float(base) ** int(np.round(np.log(value) / np.log(base)))
