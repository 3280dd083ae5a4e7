"""`Choice`, one point of a search, and `Grids`, the values to try: the user's, or ones to suit the data."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from usvm._learn.encoding import Encoding
from usvm._learn.settings import SearchSettings
from usvm._learn.task.examples import Examples
from usvm._runtime.memo import Memo
from usvm._solver.kernels.distances import median_distance
from usvm._solver.kernels.features import spread, squared_norms
from usvm._solver.kernels.kernel import parameters_of

_WILD = 5  # the spread is capped at this multiple of the median squared distance, which resists outliers
AXES = {"Cs": "C", "gammas": "gamma", "degrees": "degree", "ratios": "ratio", "epsilons": "epsilon"}


class Choice(NamedTuple):
    """Everything that a search may vary. The defaults are those of a plain SVM."""

    C: float
    kernel: Any
    gamma: Any = None  # None where the kernel has no use for it
    degree: int | None = None
    loss: str = "hinge"
    scaling: int = 0  # an index into `Prepared.scalings`
    universum: str = ""  # the candidate's name
    ratio: float = 0.0  # C_universum / C
    epsilon: float = 0.0
    universum_loss: str = "epsilon_insensitive"
    pile: float = 0.0  # C_unlabelled / C
    stacked: bool = False

    @property
    def step(self) -> int:
        """The search's step: 1 for a plain SVM, 2 with a Universum, and 3 with the pile."""
        return 3 if self.pile else 2 if self.universum else 1

    def params(self) -> dict[str, Any]:
        """Return the choice as parameters of `UniversumSVC`, except for the generators."""
        kernel = {"gamma": self.gamma, "degree": self.degree}
        return {
            "kernel": self.kernel,
            "C": self.C,
            **{name: value for name, value in kernel.items() if value is not None},
            "C_universum": self.C * self.ratio,
            **({"epsilon": self.epsilon} if self.universum else {}),
            "loss": self.loss,
            "universum_loss": self.universum_loss,
            **({"multi_class": "stacked"} if self.stacked else {}),
        }


@dataclass(frozen=True)
class Grids:
    """The values that the user has fixed. An *axis* is a hyperparameter, named after its `Choice` field."""

    kernel: Any  # the kernel to start with
    given: dict[str, tuple[Any, ...]]
    loss: str | None
    universum_loss: str | None
    is_kernel_open: bool
    is_table: bool  # whether the rows are numbers and categories alone, whose scales the search may choose
    _scales: Memo = field(default_factory=Memo)

    @classmethod
    def of(cls, search: SearchSettings, is_table: bool) -> Self:
        loss, universum_loss = search.loss, search.universum_loss
        kernel = "rbf" if search.kernel == "auto" else search.kernel
        given = {
            axis: tuple(
                value.item() if isinstance(value, np.generic) else value for value in getattr(search, name)
            )
            for name, axis in AXES.items()
            if getattr(search, name) is not None
        }
        if "epsilon" in given or search.multi_class == "joint" or search.search != "auto":
            universum_loss = universum_loss or ("squared" if loss == "logistic" else "epsilon_insensitive")
            loss = loss or "hinge"
        # Least squares needs both losses to be squared, and a kernel that is always positive semi-definite.
        is_definite = kernel in ("rbf", "adaptive", "linear") or (kernel == "poly" and search.coef0 >= 0)
        if universum_loss == "epsilon_insensitive" or not is_definite:
            loss = loss or "hinge"
        is_kernel_open = search.kernel == "auto" and "gamma" not in given
        return cls(kernel, given, loss, universum_loss, is_kernel_open, is_table)

    def fixed(self, kernel: Any) -> dict[str, tuple[Any, ...]]:
        """Return the user's values by axis, with (None,) for the axes that this kernel does not use."""
        return self.given | {
            axis: (None,) for axis in ("gamma", "degree") if axis not in parameters_of(kernel)
        }

    def spread(self, start: Choice, **values: tuple[Any, ...]) -> list[Choice]:
        """Return `start` with each combination of `values`. The user's values replace those on their axes."""
        fixed = self.fixed(start.kernel)
        axes = {axis: fixed.get(axis, own) for axis, own in values.items()}
        if "epsilon" in axes and start.universum_loss == "squared":
            axes["epsilon"] = (0.0,)
        return [start._replace(**dict(zip(axes, point, strict=True))) for point in product(*axes.values())]

    def start(self, scaling: int, loss: str = "squared") -> Choice:
        """Return a plain choice with the user's loss, or else `loss`. C and gamma are set later."""
        loss = self.loss or loss
        of_universum = self.universum_loss or ("epsilon_insensitive" if loss == "hinge" else "squared")
        return Choice(1.0, self.kernel, loss=loss, scaling=scaling, universum_loss=of_universum)

    def scales(self, kernel: Any, encoding: Encoding) -> tuple[float, float]:
        """Return the scales of C and gamma, from the kernel's typical value and the typical distance."""
        if kernel == "adaptive" or callable(kernel):
            return 1.0, 1.0
        return self._scales.get((kernel, encoding), lambda: _scales(kernel, encoding.labelled))


def _scales(kernel: str, labelled: Examples) -> tuple[float, float]:
    distance = spread(labelled.X, labelled.weights) or 1.0
    if kernel == "rbf":
        distance = min(distance, _WILD * median_distance(labelled.typical().X))
        return 1.0, 2.0 ** (round(2 * np.log2(1 / distance)) / 2)
    C = nearest_power(1 / distance, 10) if kernel == "linear" else 1.0
    length = float(np.average(squared_norms(labelled.X), weights=labelled.weights))
    return C, nearest_power(1 / length, 2) if length > 1e-200 else 1.0


def nearest_power(value: float, base: float) -> float:
    """Round to a power of `base`, so that similar samples get the same grid."""
    return float(base) ** int(np.round(np.log(value) / np.log(base)))
