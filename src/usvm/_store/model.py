"""Fitted classifiers to and from the model file. docs/formats.md defines every name that is written here."""

from dataclasses import replace
from importlib import import_module
from itertools import pairwise
from typing import Any

from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from usvm._errors import InputError
from usvm._estimators.classifier import model_of, steps_of
from usvm._estimators.state import width_after
from usvm._files.errors import FileError, FilePath
from usvm._state import State, require
from usvm._store import scalers
from usvm._store.archive import read_archive, write_archive
from usvm._store.layout import gather, lay_out

# The only classes that a file can name, with the modules that give them. Each is imported when it is needed.
_HOMES = {
    "FileClassifier": "usvm._store.classifier",
    "ImageEncoder": "usvm._features.images",
    "OpenSetClassifier": "usvm",
    "RampUniversumSVC": "usvm",
    "TablePreprocessor": "usvm._features.table",
    "TextEncoder": "usvm._features.text",
    "UniversumSVC": "usvm",
}
# What the restoring of a damaged state raises.
_DAMAGE = ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError


def save(model: Any, path: FilePath) -> None:
    """Write a fitted classifier to one versioned file, with no pickle.

    The file replaces any old one only when it is complete.

    Parameters
    ----------
    model : classifier
        A `UniversumSVC`, a `RampUniversumSVC`, an `OpenSetClassifier`, what `load` returned, or a pipeline
        in which encoders or scikit-learn's scalers come before one of them. Of a `UniversumSVCCV` or a
        `WithUniversum`, the model that it predicts with is stored.
    path : path-like
        The file to write.

    Raises
    ------
    ValueError
        If the model is not fitted, the file cannot be written, or the model holds code: a callable kernel,
        another transformer, or a generator of your own.

    Examples
    --------
    >>> import usvm
    >>> usvm.save(usvm.UniversumSVC().fit([[0], [1]], ["no", "yes"]), "model.usvm")
    """
    if not is_classifier(model):
        raise InputError(f"{type(model).__name__} cannot be stored as a model: it is no classifier.")
    model_of(model)  # refuses one that is not fitted
    write_archive(path, lay_out(_tree(model)))


def load(path: FilePath) -> Any:
    """Read a file that `save` or ``usvm train`` wrote. No code in it is ever run.

    Parameters
    ----------
    path : path-like
        The file to read.

    Returns
    -------
    classifier
        Fitted, with the same predictions to the last bit. One from ``usvm train`` takes a data frame of the
        user's file, and holds its `UniversumSVC`, behind any preprocessing, as ``estimator_``.

    Raises
    ------
    ValueError
        If the file is missing, damaged, not a model, or of a newer format.

    Examples
    --------
    >>> import usvm
    >>> usvm.save(usvm.UniversumSVC().fit([[0], [1]], ["no", "yes"]), "model.usvm")
    >>> usvm.load("model.usvm").predict([[0.9]]).tolist()
    ['yes']
    """
    flat = read_archive(path)
    try:
        model = _restore(gather(flat))
        require(is_classifier(model), "estimator")
    except KeyError as error:
        raise FileError(path, f"is a damaged model file: {error} is missing or unknown.") from error
    except _DAMAGE as error:
        raise FileError(path, f"is a damaged model file: {error}") from error
    return model


def _tree(model: Any) -> State:
    """The model's state, in which the parts are states too."""
    *front, last = steps_of(model)
    last = last.estimator if isinstance(last, FrozenEstimator) else last
    kind = "Pipeline" if front else type(last).__name__
    if front:
        names = ["preprocessor", *(f"preprocessor_{place + 1}" for place in range(1, len(front))), "svc"]
        state = State(parts=dict(zip(names, [*front, last], strict=True)))
    elif type(last) is scalers.SCALERS.get(kind):
        state = scalers.state_of(last)
    elif kind in _HOMES and type(last) is _class(kind):
        state = last.__usvm_state__()
    else:
        what = f"The transformer {kind}" if hasattr(last, "transform") else kind
        raise InputError(
            f"{what} cannot be stored in a model file, which holds no code: only usvm's own classes and "
            f"{', '.join(scalers.SCALERS)} can. Store the whole of this model with joblib.dump."
        )
    parts = {name: _tree(part) for name, part in state.parts.items()}
    version = max([state.version, *(part.version for part in parts.values())])
    return replace(state, parts=parts, version=version, kind=kind)


def _restore(tree: State) -> Any:
    parts = {name: _restore(part) for name, part in tree.parts.items()}
    if tree.kind in scalers.SCALERS:
        return scalers.restored(tree)
    if tree.kind != "Pipeline":
        return _class(tree.kind).__usvm_restore__(replace(tree, parts=parts))
    require(len(parts) > 1, "parts")
    for before, after in pairwise(parts.values()):
        require(width_after(before) == after.n_features_in_, "n_features")
    return Pipeline(list(parts.items()))


def _class(kind: str) -> Any:
    return getattr(import_module(_HOMES[kind]), kind)
