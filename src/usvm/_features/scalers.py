"""scikit-learn's scalers as plain data, so that a model file can hold them."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, Self

import numpy as np
import pandas as pd

from usvm._runtime.checks import require
from usvm._runtime.types import Array, RawRows, is_sparse

SCALERS = "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer"
_ARRAYS = "center", "data_max", "data_min", "data_range", "max_abs", "mean", "min", "scale", "var"


@dataclass(frozen=True, eq=False)
class Scaler:
    name: str  # the scaler's class name
    parameters: dict[str, Any]
    n_features_in_: int
    names: list[str] | None  # the names of the input features
    arrays: dict[str, Array]  # the fitted attributes, named without the trailing underscore

    @classmethod
    def of(cls, scaler: Any) -> Self:
        parameters = {name: np.asarray(value).tolist() for name, value in scaler.get_params().items()}
        names = list(getattr(scaler, "feature_names_in_", [])) or None
        return cls(type(scaler).__name__, parameters, scaler.n_features_in_, names, _arrays_of(scaler))

    @property
    def n_features_out_(self) -> int:
        return self.n_features_in_

    @cached_property
    def fitted(self) -> Any:
        """The fitted scikit-learn scaler, rebuilt from the stored data."""
        scaler = getattr(import_module("sklearn.preprocessing"), self.name)()
        for name in scaler.get_params().keys() & self.parameters.keys():
            value = self.parameters[name]
            scaler.set_params(**{name: tuple(value) if isinstance(value, list) else value})
        # Fitting on dummy rows validates the parameters, and shows which fitted arrays they need.
        scaler.fit([[0.0], [1.0]]).n_features_in_ = self.n_features_in_
        for name in _arrays_of(scaler):
            setattr(scaler, f"{name}_", self.arrays[name])
        if self.names is not None:
            scaler.feature_names_in_ = np.array(self.names, dtype=object)
        return scaler

    def transform(self, X: RawRows) -> Any:
        if self.names is not None and not is_sparse(X):  # scikit-learn warns if the names are absent
            X = pd.DataFrame(X, columns=self.names)
        return self.fitted.transform(X)

    def check(self) -> None:
        require(self.name in SCALERS, self.name)
        require(self.names is None or len(self.names) == self.n_features_in_, "names")
        for name, array in _arrays_of(self.fitted).items():
            # An empty column has NaN here, and a scaler of float32 rows keeps float32.
            require(array.dtype.kind == "f" and array.shape == (self.n_features_in_,), name)


def _arrays_of(scaler: Any) -> dict[str, Array]:
    arrays = {name: getattr(scaler, f"{name}_", None) for name in _ARRAYS}
    return {name: np.asarray(array) for name, array in arrays.items() if array is not None}
