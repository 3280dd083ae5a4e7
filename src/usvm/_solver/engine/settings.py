"""The engine's inputs. They do not refer to labels, folds or scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.kernel import Kernel


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training set of a fit: rows, targets and costs. Rows are numbered in the order of these fields."""

    X: Rows
    targets: Array  # rows of X × functions
    costs: Array  # of each row of X, in units of C
    universum: tuple[Rows, ...] = ()  # rows that all functions share
    own_universums: tuple[tuple[Rows, ...], ...] = ()  # extra rows for each function; empty if there are none
    unlabelled: tuple[Rows, ...] = ()
    intercept: bool = True
    joint: bool = False  # whether the functions are one Crammer-Singer model
    columns: Array | None = None  # with a precomputed kernel: each row's own column
    light: Array = field(default_factory=lambda: np.zeros(0, int))  # rows of X with negligible weight

    @property
    def parts(self) -> list[Rows]:
        """Every set of rows, in order."""
        own = [rows for parts in self.own_universums for rows in parts]
        return [self.X, *self.universum, *own, *self.unlabelled]


@dataclass(frozen=True)
class Ramp:
    """Loss caps and the terms for unlabelled rows. `RampUniversumSVC` documents the first seven fields."""

    universum_cap: float | None
    labelled_cap: float | None
    unlabelled_cap: float
    C_unlabelled: float | None
    balance: tuple[float, ...] | None  # for each function
    start: str
    max_rounds: int
    balance_bound: float = np.inf  # on the multiplier of the balancing constraint
    ridge: bool = False  # whether to add 1/cost to each row's diagonal entry, as UniverSVM's -I does


@dataclass(frozen=True)
class Setting:
    """The hyperparameters of a fit. A *path* is a list of settings that are solved on the same rows."""

    kernel: Kernel
    C: float
    C_universum: float = 0.0
    epsilon: float = 0.0
    loss: str = "hinge"
    universum_loss: str = "epsilon_insensitive"
    ramp: Ramp | None = None
    landmarks: int | None = None  # the most rows that get coefficients, with both losses squared
    stacked: bool = False  # whether a fitted linear map is applied to the functions' outputs


@dataclass(frozen=True)
class Limits:
    """The tolerance and resource limits of a solve. `UniversumSVC` documents them."""

    tol: float = 1e-3
    cache_size: float = 2000
    max_iter: int = -1
    max_time: float | None = None
    verbose: bool = False
    threads: int | None = None

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        """Build the limits from an estimator's parameters, ignoring any other parameters."""
        names = {limit.name for limit in fields(cls)}
        return cls(**{name: value for name, value in parameters.items() if name in names})
