"""Fitted classifiers to and from the model file. docs/formats.md defines every name that is written here."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from usvm import universum
from usvm._estimators.parameters import check_parameters
from usvm._estimators.ramp import RampUniversumSVC
from usvm._estimators.svc import UniversumSVC
from usvm._estimators.wrapper import Delegating
from usvm._io.archive import read_archive, write_archive
from usvm._io.classifier import FileClassifier
from usvm._io.errors import FileError, FilePath
from usvm._io.preprocessing import TablePreprocessor
from usvm._io.schema import Schema
from usvm._kernels.kernel import Kernel
from usvm._types import Array

_ESTIMATORS = {"UniversumSVC": UniversumSVC, "RampUniversumSVC": RampUniversumSVC}
_GENERATORS = {name: getattr(universum, name) for name in universum.__all__}
_CSR = "data", "indices", "indptr"
_SCALING = "fill", "offset", "scale"
# Fitted attributes, without their underscore, that describe the fit and play no part in prediction.
_ROW_NUMBERS = "support", "universum_support", "unlabelled_support"
_RECORD = *_ROW_NUMBERS, "n_support", "n_universum", "n_iter", "duality_gap", "objective_history"
_SCHEMA: dict[str, Any] = {
    "width": int,
    "columns": list,
    "text": list,
    "layout": list,
    "label": str | None,
    "named": bool,
    "gaps": bool,
    "index_base": int,
    "indexed": bool,
    "match_case": bool,
}


def save(model: Any, path: FilePath) -> None:
    """Write a fitted classifier to one versioned file, with no pickle.

    The file replaces any old one only when it is complete.

    Parameters
    ----------
    model : classifier
        A `UniversumSVC`, a `RampUniversumSVC`, or what `load` returned. Of a `UniversumSVCCV` or a
        `WithUniversum`, the model that it predicts with is stored.
    path : path-like

    Raises
    ------
    ValueError
        If the model is not fitted, the file cannot be written, or the model holds code: a callable kernel,
        a transformer, or a generator of your own.
    """
    *front, svc = _steps(model)
    for step in front:
        if type(step) is not TablePreprocessor or len(front) > 1:
            raise _unstorable(f"The transformer {type(step).__name__}", "Save the classifier alone.")
    if type(svc) not in _ESTIMATORS.values():
        raise _unstorable(type(svc).__name__, "Only the classifiers of usvm can.")
    check_is_fitted(svc)
    kernel = svc._kernel
    if callable(kernel.kind):
        name = getattr(kernel.kind, "__name__", type(kernel.kind).__name__)
        raise _unstorable(f"The callable kernel {name}", "Use kernel='precomputed'.")
    about = {
        "estimator": type(svc).__name__,
        "parameters": {name: _encode(value) for name, value in svc.get_params(deep=False).items()},
        "kernel": {
            "name": kernel.kind,
            "gamma": kernel.gamma,
            "degree": kernel.degree,
            "coef0": kernel.coef0,
        },
        "n_features": svc.n_features_in_,
        "feature_names": list(getattr(svc, "feature_names_in_", [])) or None,
    }
    arrays = {"dual_coef": svc.dual_coef_, "intercept": svc.intercept_}
    arrays |= {name: getattr(svc, f"{name}_") for name in ("coef", *_RECORD) if hasattr(svc, f"{name}_")}
    if svc.classes_.dtype == object:
        about["classes"] = _encode(svc.classes_.tolist())
    else:
        arrays["classes"] = svc.classes_
    if kernel.kind == "precomputed":
        arrays["support_columns"] = svc._support_columns
    elif sparse.issparse(svc.support_vectors_):
        arrays |= {f"support_vectors_{part}": getattr(svc.support_vectors_, part) for part in _CSR}
    else:
        arrays["support_vectors"] = svc.support_vectors_
    for step in front:
        about["preprocessing"] = {"scaled": step.scale, "categories": list(step.categories_.items())}
        arrays |= {name: getattr(step, f"{name}_") for name in _SCALING}
    if isinstance(model, FileClassifier):
        about["input"] = {name: getattr(model.schema, name) for name in _SCHEMA}
    write_archive(path, about, arrays)


def load(path: FilePath) -> Any:
    """Read a file that `save` or ``usvm train`` wrote. No code in it is ever run.

    Parameters
    ----------
    path : path-like

    Returns
    -------
    classifier
        Fitted, with the same predictions to the last bit. One from ``usvm train`` takes a data frame of the
        user's file, and holds its `UniversumSVC`, behind any preprocessing, as ``estimator_``.

    Raises
    ------
    ValueError
        If the file is missing, damaged, not a model, or of a newer format.
    """
    about, arrays = read_archive(path)
    try:
        model = svc = _classifier(about, arrays)
        if "preprocessing" in about:
            front = _preprocessor(about["preprocessing"], arrays, svc.n_features_in_)
            model = Pipeline([("preprocessor", front), ("svc", svc)])
        return FileClassifier.of(model, _schema(about["input"], model)) if "input" in about else model
    except KeyError as error:
        raise FileError(path, f"is a damaged model file: {error} is missing or unknown.") from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise FileError(path, f"is a damaged model file: {error}") from error


def _steps(model: Any) -> list[Any]:
    """The transformers and the classifier that do a model's predicting."""
    if isinstance(model, Pipeline):
        return [
            inner for _, step in model.steps if step not in (None, "passthrough") for inner in _steps(step)
        ]
    if isinstance(model, Delegating):
        check_is_fitted(model)
        return _steps(model._model())
    return [model]


def _unstorable(what: str, advice: str) -> ValueError:
    return ValueError(f"{what} cannot be stored in a model file, which holds no code. {advice}")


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
        raise _unstorable(type(value).__name__, "Prediction does not need it: set that parameter to None.")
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


def _require(condition: Any, name: str) -> None:
    if not condition:
        raise ValueError(f"{name!r} has a wrong type, shape or value.")


def _floats(arrays: dict[str, Array], name: str, *shape: int) -> Array:
    array = arrays[name]
    _require(array.dtype.kind == "f" and array.shape == shape and np.isfinite(array).all(), name)
    return array.astype(np.float64, copy=False)


def _classifier(about: dict[str, Any], arrays: dict[str, Array]) -> Any:
    svc, width = _make(_ESTIMATORS[about["estimator"]], about), about["n_features"]
    _require(isinstance(width, int) and width > 0, "n_features")
    svc.n_features_in_ = width
    if about["feature_names"] is not None:
        svc.feature_names_in_ = np.array(about["feature_names"], dtype=object)
        _require(svc.feature_names_in_.shape == (width,), "feature_names")
    svc.classes_ = arrays["classes"] if "classes" in arrays else np.array(about["classes"], dtype=object)
    _require(svc.classes_.ndim == 1 and len(np.unique(svc.classes_)) == len(svc.classes_) > 1, "classes")
    kind, gamma, degree, coef0 = (about["kernel"][key] for key in ("name", "gamma", "degree", "coef0"))
    check_parameters({"kernel": kind, "gamma": gamma, "degree": degree, "coef0": coef0})
    svc._kernel = Kernel(kind, float(gamma), degree, float(coef0))

    machines = len(svc.classes_) if len(svc.classes_) > 2 else 1
    size = arrays["dual_coef"].size // machines
    svc.dual_coef_ = _floats(arrays, "dual_coef", machines, size)
    svc.intercept_ = _floats(arrays, "intercept", machines)
    if kind == "linear":
        svc.coef_ = _floats(arrays, "coef", machines, width)
    if kind == "precomputed":
        svc.support_vectors_, svc._support_columns = np.empty((0, 0)), (columns := arrays["support_columns"])
        inside = columns.dtype.kind == "i" and ((columns >= 0) & (columns < width)).all()
        _require(inside and columns.shape == (size,), "support_columns")
    elif "support_vectors" in arrays:
        svc.support_vectors_ = _floats(arrays, "support_vectors", size, width)
    else:
        indices, indptr = (arrays[f"support_vectors_{part}"] for part in _CSR[1:])
        _require(indices.dtype.kind == indptr.dtype.kind == "i", "support_vectors_indices")
        _require((np.diff(indptr) >= 0).all(), "support_vectors_indptr")
        data = _floats(arrays, "support_vectors_data", len(indices))
        svc.support_vectors_ = sparse.csr_matrix((data, indices, indptr), shape=(size, width))
        svc.support_vectors_.check_format(full_check=True)  # compiled code trusts these indices
    for name in arrays.keys() & _RECORD:
        setattr(svc, f"{name}_", arrays[name] if arrays[name].ndim else arrays[name].item())
    return svc


def _preprocessor(about: dict[str, Any], arrays: dict[str, Array], width: int) -> TablePreprocessor:
    front = TablePreprocessor(scale=about["scaled"])
    front.categories_ = dict(about["categories"])
    numeric = width - sum(map(len, front.categories_.values()))
    front.fill_, front.offset_, front.scale_ = (_floats(arrays, name, numeric) for name in _SCALING)
    front.n_features_in_ = numeric + len(front.categories_)
    _require((front.scale_ > 0).all(), "scale")
    for j, known in front.categories_.items():
        _require(j in range(front.n_features_in_) and known == sorted(set(map(str, known))), "categories")
    return front


def _schema(about: dict[str, Any], model: Any) -> Schema:
    for name, kind in _SCHEMA.items():
        _require(isinstance(about[name], kind), name)
    schema = Schema(classes=model.classes_.tolist(), **{name: about[name] for name in _SCHEMA})
    _require(schema.width == model.n_features_in_ and len(schema.columns) in (0, schema.width), "width")
    _require(set(schema.text) <= set(schema.columns) <= set(schema.layout), "columns")
    _require(all(isinstance(name, str) for name in schema.layout), "layout")
    _require(schema.index_base in (0, 1), "index_base")
    return schema
