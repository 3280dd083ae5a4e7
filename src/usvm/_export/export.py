"""`export_onnx`."""

from importlib.util import find_spec
from typing import Any

from usvm._errors import InputError
from usvm._files.errors import FilePath
from usvm._types import RawRows


def export_onnx(model: Any, folder: FilePath, *, X: RawRows = None) -> None:
    """Write a model as an ONNX graph, which runs without usvm.

    The folder gets ``model.onnx``, a ``predict.py`` that runs it, and for text ``tokenizer.json``. The graph
    is run first, and nothing is written unless it answers as the model does.

    Parameters
    ----------
    model : classifier
        A fitted one that `save` can store, or what `load` returned.
    folder : path-like
        It is made if need be. An earlier export in it is replaced, and no other file.
    X : rows, default=None
        To check the graph on, in the form that ``model.predict`` takes. At most 500 are used. By default
        some are made up.

    Raises
    ------
    ValueError
        If a part of the model cannot be exported, such as TF-IDF, or the graph disagrees with it.

    Examples
    --------
    >>> import onnxruntime
    >>> import usvm
    >>> usvm.export_onnx(usvm.UniversumSVC().fit([[0], [1]], ["no", "yes"]), "shipped")
    >>> onnxruntime.InferenceSession("shipped/model.onnx").run(["label"], {"X": [[0.9]]})[0].tolist()
    ['yes']
    """
    require_extra()
    from usvm._export import check
    from usvm._export.folder import write_folder
    from usvm._rows import count, indexable, subset
    from usvm._store.model import as_stored

    try:
        stored = as_stored(model)
    except InputError as error:
        raise InputError(f"Only what a model file can hold can be exported. {error}") from error
    if X is not None and (isinstance(X, str) or not count(X)):
        raise InputError("X must be a list, an array or a data frame of one row or more.")
    given = None if X is None else check.of_rows(stored, subset(indexable(X), check.spread(count(X))))
    write_folder(stored, folder, given)


def require_extra() -> None:
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise InputError("An export needs the extra usvm[onnx]. In a checkout: pip install '.[onnx]'")
