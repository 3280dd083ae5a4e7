"""scikit-learn's scalers as stored data. They are arrays with an entry for each column."""

from typing import Any

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from usvm._state import State

SCALERS = {
    one.__name__: one for one in (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, Normalizer)
}
_ARRAYS = "center", "data_max", "data_min", "data_range", "max_abs", "mean", "min", "scale", "var"


def state_of(scaler: Any) -> State:
    check_is_fitted(scaler, "n_features_in_")
    about = {
        "parameters": {name: np.asarray(value).tolist() for name, value in scaler.get_params().items()},
        "n_features": scaler.n_features_in_,
        "feature_names": list(getattr(scaler, "feature_names_in_", [])) or None,
    }
    arrays = {name: getattr(scaler, f"{name}_", None) for name in _ARRAYS}
    return State(about, {name: array for name, array in arrays.items() if array is not None}, version=3)


def restored(state: State) -> Any:
    known, width = SCALERS[state.kind]().get_params(), state.about["n_features"]
    parameters = {name: value for name, value in state.about["parameters"].items() if name in known}
    scaler = SCALERS[state.kind](
        **{name: tuple(one) if isinstance(one, list) else one for name, one in parameters.items()}
    )
    # A fit to any rows checks the parameters, and shows which arrays they call for.
    scaler.fit([[0.0], [1.0]]).n_features_in_ = width
    for name in _ARRAYS:
        if getattr(scaler, f"{name}_", None) is not None:
            setattr(scaler, f"{name}_", state.floats(name, width))
    if state.about["feature_names"] is not None:
        scaler.feature_names_in_ = np.array(state.about["feature_names"], dtype=object).reshape(width)
    return scaler
