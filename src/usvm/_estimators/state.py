"""An estimator's parameters, classes and feature names as stored data. docs/model-file.md defines them."""

from typing import Any

import numpy as np

from usvm import universum
from usvm._errors import InputError
from usvm._state import State

_GENERATORS = {name: getattr(universum, name) for name in universum.__all__}


def put_estimator(state: State, estimator: Any, parameters: dict[str, Any]) -> None:
    state.about["parameters"] = {name: _encode(value) for name, value in parameters.items()}
    state.about["n_features"] = getattr(estimator, "n_features_in_", None)  # texts and images have none
    state.about["feature_names"] = list(getattr(estimator, "feature_names_in_", [])) or None
    if estimator.classes_.dtype == object:
        state.about["classes"] = _encode(estimator.classes_.tolist())
    else:
        state.arrays["classes"] = estimator.classes_


def take_estimator(state: State, kind: Any) -> Any:
    """An estimator of this class with what `put_estimator` stored."""
    estimator, stored = _make(kind, state.about), state.plain
    estimator.classes_ = stored.model.classes
    if stored.width is not None:
        estimator.n_features_in_ = stored.width
    if stored.names is not None:
        estimator.feature_names_in_ = np.array(stored.names, dtype=object)
    return estimator


def _encode(value: Any) -> Any:
    """A parameter as JSON, in which an object is either a mapping or a generator."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # its state has moved on since the fit
    if isinstance(value, list | tuple):
        return list(map(_encode, value))
    if isinstance(value, dict):
        return {"pairs": _encode(list(value.items()))}
    if type(value) not in _GENERATORS.values():
        raise InputError(
            f"{type(value).__name__} cannot be stored in a model file, which holds no code. "
            "Prediction does not need it: set that parameter to None."
        )
    parameters = {name: _encode(one) for name, one in value.get_params().items()}
    return {"generator": type(value).__name__, "parameters": parameters}


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decode, value))
    if isinstance(value, dict):
        return dict(value["pairs"]) if "pairs" in value else _make(_GENERATORS[value["generator"]], value)
    return value


def _make(kind: Any, about: dict[str, Any]) -> Any:
    """Parameters only matter to a refit, so one that this release does not know is passed over."""
    known = kind().get_params()
    return kind(**{name: _decode(value) for name, value in about["parameters"].items() if name in known})
