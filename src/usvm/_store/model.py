"""Fitted classifiers to and from the model file. docs/formats.md defines every name that is written here."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from usvm._errors import InputError
from usvm._estimators.ramp import RampUniversumSVC
from usvm._estimators.svc import UniversumSVC
from usvm._estimators.wrapper import Delegating
from usvm._features.table import TablePreprocessor
from usvm._files.errors import FileError, FilePath
from usvm._files.schema import Schema
from usvm._state import State, require
from usvm._store.archive import read_archive, write_archive
from usvm._store.classifier import FileClassifier
from usvm._types import Array

_ESTIMATORS = {"UniversumSVC": UniversumSVC, "RampUniversumSVC": RampUniversumSVC}
_SCALING = "fill", "offset", "scale"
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
    state = svc.__usvm_state__()
    about, arrays = {"estimator": type(svc).__name__, **state.about}, state.arrays
    for step in front:
        about["preprocessing"] = {"scaled": bool(step.scale), "categories": list(step.categories_.items())}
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
        model = svc = _ESTIMATORS[about["estimator"]].__usvm_restore__(State(about, arrays))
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


def _unstorable(what: str, advice: str) -> InputError:
    return InputError(f"{what} cannot be stored in a model file, which holds no code. {advice}")


def _preprocessor(about: dict[str, Any], arrays: dict[str, Array], width: int) -> TablePreprocessor:
    front = TablePreprocessor(scale=about["scaled"])
    front.categories_ = dict(about["categories"])
    numeric = width - sum(map(len, front.categories_.values()))
    front.fill_, front.offset_, front.scale_ = (
        State(about, arrays).floats(name, numeric) for name in _SCALING
    )
    front.n_features_in_ = numeric + len(front.categories_)
    require((front.scale_ > 0).all(), "scale")
    for j, known in front.categories_.items():
        require(j in range(front.n_features_in_) and known == sorted(set(map(str, known))), "categories")
    return front


def _schema(about: dict[str, Any], model: Any) -> Schema:
    for name, kind in _SCHEMA.items():
        require(isinstance(about[name], kind), name)
    schema = Schema(classes=model.classes_.tolist(), **{name: about[name] for name in _SCHEMA})
    require(schema.width == model.n_features_in_ and len(schema.columns) in (0, schema.width), "width")
    require(set(schema.text) <= set(schema.columns) <= set(schema.layout), "columns")
    require(all(isinstance(name, str) for name in schema.layout), "layout")
    require(schema.index_base in (0, 1), "index_base")
    return schema
