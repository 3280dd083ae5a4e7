"""Fitted estimators to and from the model file, and to ONNX."""

from typing import Any

from sklearn.base import is_classifier

from usvm._files.errors import FilePath
from usvm._learn.estimators.classifier import model_of
from usvm._learn.estimators.holding import estimator_holding
from usvm._model.export import require_extra
from usvm._model.model import Model
from usvm._model.store.file import read_model, refusing_damage, write_model
from usvm._model.store.storable import storable
from usvm._runtime.errors import InputError
from usvm._runtime.rows import count, indexable, subset
from usvm._runtime.types import RawRows


def save(model: Any, path: FilePath) -> None:
    """Write a fitted classifier to one versioned file, with no pickle.

    An existing file is replaced only when the new one is complete. The file holds the support vectors, from
    which those training rows can be recovered, so protect it as you protect the data.

    Parameters
    ----------
    model : classifier
        A `UniversumSVC`, a `RampUniversumSVC`, an `OpenSetClassifier`, a model from `load`, or a pipeline in
        which encoders or scikit-learn's scalers come before one of those. For a `UniversumSVCCV` or a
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
    write_model(_model_in(model), path)


def load(path: FilePath) -> Any:
    """Read a file that `save` or ``usvm train`` wrote. No code in it is ever run.

    Parameters
    ----------
    path : path-like
        The file to read.

    Returns
    -------
    classifier
        The fitted model, whose predictions are bit-for-bit the same. A model from ``usvm train`` takes a data
        frame with the training file's columns. Its ``estimator_`` is the `UniversumSVC`, with any
        preprocessing.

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
    model = read_model(path)
    with refusing_damage(path):  # the stored parameters are first used here
        return estimator_holding(model)


def export_onnx(model: Any, folder: FilePath, *, X: RawRows = None) -> None:
    """Write a model as an ONNX graph, which runs without usvm.

    The folder gets ``model.onnx``, a ``predict.py`` that runs it, and for text ``tokenizer.json``,
    ``tfidf.npz`` or both. The graph is tested first, and nothing is written unless its predictions match the
    model's. The graph holds the support vectors, from which those training rows can be recovered.

    Parameters
    ----------
    model : classifier
        A fitted classifier that `save` can store, or a model from `load`.
    folder : path-like
        Created if it does not exist. An earlier export in it is replaced, unless its ``predict.py`` was
        edited.
    X : rows, default=None
        Rows to test the graph on, in the form that ``model.predict`` takes. At most 500 are used. By default,
        synthetic rows are used.

    Raises
    ------
    ValueError
        If a part of the model cannot be exported, such as a callable kernel, or the graph disagrees with it.

    Examples
    --------
    >>> import onnxruntime
    >>> import usvm
    >>> usvm.export_onnx(usvm.UniversumSVC().fit([[0], [1]], ["no", "yes"]), "shipped")
    >>> onnxruntime.InferenceSession("shipped/model.onnx").run(["label"], {"X": [[0.9]]})[0].tolist()
    ['yes']
    """
    require_extra()
    from usvm._model.export import check
    from usvm._model.export.folder import write_folder

    try:
        plain = storable(_model_in(model))
    except InputError as error:
        raise InputError(
            f"This model cannot be exported, because it cannot be saved as a model file. {error}"
        ) from error
    if X is not None and (isinstance(X, str) or not count(X)):
        raise InputError("X must be a list, an array or a data frame of one row or more.")
    given = None if X is None else check.of_rows(plain, subset(indexable(X), check.spread(count(X))))
    write_folder(plain, folder, given)


def _model_in(estimator: Any) -> Model:
    if not is_classifier(estimator):
        raise InputError(f"{type(estimator).__name__} cannot be stored as a model: it is not a classifier.")
    return model_of(estimator)
