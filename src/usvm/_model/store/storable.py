"""Converting a model to plain data. A model that holds code is refused, with an error that names the code."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from usvm._model.model import Model
from usvm._runtime.errors import InputError

_NO_CODE = "cannot be stored in a model file, which holds no code"
_JOBLIB = "Store the whole model with joblib.dump instead."


@dataclass(frozen=True)
class StoredGenerator:
    """The stored form of a generator from `usvm.universum`, among an SVM's parameters."""

    name: str
    parameters: dict[str, Any]


def storable(model: Model) -> Model:
    if model.foreign is not None:
        raise InputError(
            f"{type(model.foreign).__name__} {_NO_CODE}: only usvm's own classifiers can. {_JOBLIB}"
        )
    svm, rejector = model.svm, model.rejector
    if svm is not None:
        if callable(kernel := svm.expansion.kernel.kind):
            name = getattr(kernel, "__name__", type(kernel).__name__)
            raise InputError(f"The callable kernel {name} {_NO_CODE}. Use kernel='precomputed'.")
        svm = replace(svm, parameters=_plain_parameter(svm.parameters))
    if rejector is not None:
        rejector = replace(rejector, parameters=_plain_parameter(rejector.parameters))
    steps = list(map(_plain_steps, model.transformers))
    return replace(
        model,
        transformers=tuple(step for inner in steps for step in inner),
        n_outer_transformers=sum(map(len, steps[: model.n_outer_transformers])),
        svm=svm,
        rejector=rejector,
    )


def live_parameter(value: Any) -> Any:
    """Return a stored parameter as an estimator takes it, with each `StoredGenerator` instantiated."""
    if isinstance(value, list):
        return list(map(live_parameter, value))
    if not isinstance(value, StoredGenerator):
        return value
    generator = _generators()[value.name]()
    known = generator.get_params().keys() & value.parameters.keys()
    return generator.set_params(**{name: value.parameters[name] for name in known})


def _plain_parameter(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | np.generic | StoredGenerator):
        return value
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # its state has moved on since the fit
    if isinstance(value, list | tuple):
        return list(map(_plain_parameter, value))
    if isinstance(value, dict):
        return {key: _plain_parameter(member) for key, member in value.items()}
    if type(value) not in _generators().values():
        raise InputError(f"{type(value).__name__} {_NO_CODE}. {_JOBLIB}")
    return StoredGenerator(type(value).__name__, _plain_parameter(value.get_params()))


def _plain_steps(transformer: Any) -> list[Any]:
    # Imported late, as in `_generators`: these load scikit-learn, which reading a model file does not need.
    from sklearn import preprocessing

    from usvm._features.columns import Columns
    from usvm._features.items import Items
    from usvm._features.scalers import SCALERS, Scaler
    from usvm._features.steps import plain_of, steps_of

    steps = []
    for step in map(plain_of, steps_of(transformer)):
        if isinstance(step, Columns | Items | Scaler):
            steps.append(step)
        elif type(step) in [getattr(preprocessing, name) for name in SCALERS]:
            steps.append(Scaler.of(step))
        else:
            raise InputError(
                f"The transformer {type(step).__name__} {_NO_CODE}: only usvm's own and "
                f"{', '.join(SCALERS)} can. {_JOBLIB}"
            )
    return steps


def _generators() -> dict[str, Any]:
    module = import_module("usvm.universum")
    return {name: getattr(module, name) for name in module.__all__}
