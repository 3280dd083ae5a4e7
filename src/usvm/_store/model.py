"""Fitted classifiers to and from the model file. docs/model-file.md defines the names."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from usvm._errors import InputError
from usvm._estimators.classifier import model_of, steps_of
from usvm._files.errors import FilePath
from usvm._state import State
from usvm._store import scalers
from usvm._store.archive import read_archive, write_archive
from usvm._store.layout import gather, lay_out
from usvm._store.plain import Stored, refusing_damage, with_plain

# The only classes that a file can name, with the modules that give them. Each is imported when it is needed.
_HOMES = {
    "FileClassifier": "usvm._store.classifier",
    "ImageEncoder": "usvm.encoders",
    "OpenSetClassifier": "usvm",
    "RampUniversumSVC": "usvm",
    "TablePreprocessor": "usvm._features.table",
    "TextEncoder": "usvm.encoders",
    "UniversumSVC": "usvm",
}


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
    write_archive(path, lay_out(_checked_tree(model)))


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
    with refusing_damage(path):
        return _restore(with_plain(gather(flat)))


def as_stored(model: Any) -> Stored:
    """A fitted classifier as plain data, as if it had been saved and read."""
    stored: Stored = with_plain(_checked_tree(model)).plain
    return stored


def _checked_tree(model: Any) -> State:
    if not is_classifier(model):
        raise InputError(f"{type(model).__name__} cannot be stored as a model: it is no classifier.")
    model_of(model)  # refuses one that is not fitted
    return _tree(model)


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
        return tree.plain
    if tree.kind == "Pipeline":
        return Pipeline(list(parts.items()))
    return _class(tree.kind).__usvm_restore__(replace(tree, parts=parts))


def _class(kind: str) -> Any:
    return getattr(import_module(_HOMES[kind]), kind)
