"""A `Model` to and from its file, a zip archive of a JSON document and arrays. docs/model-file.md defines it.

Each stored class is a dataclass, and is written field by field. So its fields are part of the format:
a change to one needs a new `VERSION`, and a step in `upgrade.py`.
"""

import io
import json
import math
import os
import zipfile
from dataclasses import fields
from functools import cache
from importlib import import_module, metadata
from types import UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from usvm._files.atomic import atomic_write
from usvm._files.errors import FileError, FilePath, reading
from usvm._model.model import Model
from usvm._runtime.checks import require
from usvm._runtime.types import Array, Rows, SparseRows, is_sparse

FORMAT = "usvm model"
VERSION = 4
_ABOUT = "model.json"
# The only classes that a file can name, by module. Each is imported when a file needs it.
_STORED = {
    "_model.model": ["Model", "Svm", "Exemplars"],
    "_model.rule": ["DecisionRule", "Rejection"],
    "_model.calibration": ["Calibration"],
    "_model.rejector": ["Rejector"],
    "_model.store.storable": ["StoredGenerator"],
    "_features.schema": ["Schema"],
    "_features.columns": ["Columns", "Numbers"],
    "_features.parser": ["Parser"],
    "_features.scalers": ["Scaler"],
    "_features.items": ["Items", "TextViews"],
    "_features.tfidf": ["Tfidf", "Vocabulary"],
    "_features.pictures": ["Pixels", "Tones"],
    "_features.pretrained": ["Pretrained"],
    "_solver.kernels.expansion": ["Expansion"],
    "_solver.kernels.kernel": ["Kernel"],
    "_solver.kernels.metric": ["Metric"],
}
_MODULES = {name: module for module, names in _STORED.items() for name in names}
_CSR = "data", "indices", "indptr"


class Archive(NamedTuple):
    document: dict[str, Any]  # its "version" is the model format
    arrays: dict[str, Array]


def write_archive(path: FilePath, archive: Archive) -> None:
    """Write the file. Its members carry no date, so that the same model gives the same bytes."""
    release = f"usvm {metadata.version('usvm')}"
    document = {"format": FORMAT, "version": VERSION, "written_by": release, **archive.document}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as members:
        members.writestr(zipfile.ZipInfo(_ABOUT), json.dumps(document, indent=1, allow_nan=False))
        for name, array in archive.arrays.items():
            with members.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: FilePath) -> Archive:
    """Read the document and the arrays. Each member is read to its end, which verifies its checksum."""
    foreign = FileError(path, "is not a usvm model file. Make one with 'usvm train' or usvm.save.")
    with reading(path, "a model"), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if file.read(2) != b"PK":
            raise foreign
        with reading(path, "a model: it is damaged or cut short"), zipfile.ZipFile(file) as archive:
            if _ABOUT not in archive.namelist():
                raise foreign
            # Stored members that do not overlap cannot unpack to more than the file's own size.
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise FileError(path, "is damaged or was repacked: a model's members are not compressed.")
            require(sum(member.file_size for member in archive.infolist()) <= size, "members")
            about = json.loads(archive.read(_ABOUT))
            if not isinstance(about, dict) or about.get("format") != FORMAT:
                raise foreign
            version = about["version"]
            require(isinstance(version, int) and version > 0, "version")
            if version > VERSION:
                problem = f"has the newer model format {version}, and this release reads up to {VERSION}."
                raise FileError(path, f"{problem} Upgrade usvm.")
            names = {name for name in archive.namelist() if name.endswith(".npy")}
            arrays = {name.removesuffix(".npy"): _array(archive.read(name), name) for name in sorted(names)}
            return Archive(about, arrays)


def _array(content: bytes, name: str) -> Array:
    """Read an array, after checking that its header does not claim more data than the zip member holds."""
    stream = io.BytesIO(content)
    short = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(stream)
    require(math.prod(shape) * max(dtype.itemsize, 1) <= len(content), name)
    return npy.read_array(io.BytesIO(content), allow_pickle=False)


def sparse_rows(data: Array, indices: Array, indptr: Array, shape: Any) -> Rows:
    """A CSR matrix from a file's arrays, checked in full, since compiled code trusts its indices."""
    require(indices.dtype.kind == indptr.dtype.kind == "i" and (np.diff(indptr) >= 0).all(), "indptr")
    matrix = sparse.csr_matrix((data, indices, indptr), tuple(shape))
    matrix.check_format(full_check=True)
    rows: Rows = matrix
    return rows


def to_archive(model: Model) -> Archive:
    """Convert the model, which must have been through `storable`, to a document and its arrays."""
    arrays: dict[str, Array] = {}
    return Archive({"model": _write(model, "model", arrays)}, arrays)


def from_archive(archive: Archive) -> Any:
    """Return the model in an archive of the current format, without validating it."""
    return _read(archive.document["model"], "model", archive.arrays)


def check_types(value: Any, annotation: Any, name: str) -> None:
    """Check recursively that a value has the type that its field declares."""
    require(_has_type(value, annotation), name)
    if type(value).__name__ in _MODULES:
        for field, declared in _fields(type(value).__name__).items():
            check_types(getattr(value, field), declared, field)
    elif isinstance(value, list | tuple | dict):
        for member in value.values() if isinstance(value, dict) else value:
            check_types(member, Any, name)


def _write(value: Any, path: str, arrays: dict[str, Array]) -> Any:
    """Return a value's JSON form. Arrays are added to `arrays`, keyed by their path in the document."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, list):
        return [_write(member, f"{path}/{place}", arrays) for place, member in enumerate(value)]
    if isinstance(value, tuple):
        return {"type": "tuple", "items": _write(list(value), path, arrays)}
    if isinstance(value, dict):
        keys, values = (_write(list(part), path, arrays) for part in (value, value.values()))
        return {"type": "dict", "keys": keys, "values": values}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"type": "objects", "items": _write(value.tolist(), path, arrays)}
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"type": "array"}
    if is_sparse(value):
        arrays |= {f"{path}/{part}": getattr(value, part) for part in _CSR}
        return {"type": "sparse", "shape": list(map(int, value.shape))}
    if type(value).__name__ in _MODULES:
        written = {
            name: _write(getattr(value, name), f"{path}/{name}", arrays)
            for name in _fields(type(value).__name__)
        }
        return {"type": type(value).__name__, **written}
    return value


def _read(entry: Any, path: str, arrays: dict[str, Array]) -> Any:
    if isinstance(entry, list):
        return [_read(member, f"{path}/{place}", arrays) for place, member in enumerate(entry)]
    if not isinstance(entry, dict):
        return entry
    match entry["type"]:
        case "tuple":
            return tuple(_read(entry["items"], path, arrays))
        case "dict":
            return dict(zip(entry["keys"], _read(entry["values"], path, arrays), strict=True))
        case "objects":
            return np.array(entry["items"], dtype=object)
        case "array":
            return arrays[path]
        case "sparse":
            data, indices, indptr = (arrays[f"{path}/{part}"] for part in _CSR)
            return sparse_rows(data, indices, indptr, entry["shape"])
    values = {name: _read(entry[name], f"{path}/{name}", arrays) for name in _fields(entry["type"])}
    return _class_named(entry["type"])(**values)


def _class_named(name: str) -> Any:
    return getattr(import_module(f"usvm.{_MODULES[name]}"), name)


@cache
def _fields(name: str) -> dict[str, Any]:
    """Return the type annotation of each stored field of the named class."""
    stored = _class_named(name)
    annotations = get_type_hints(stored, localns={"Schema": _class_named("Schema")})
    return {field.name: annotations[field.name] for field in fields(stored) if field.init}


def _has_type(value: Any, annotation: Any) -> bool:
    kind, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation is Any:
        return True
    if annotation == Array:
        return isinstance(value, np.ndarray)
    if annotation is SparseRows:
        return is_sparse(value)
    if kind in (Union, UnionType):
        return any(_has_type(value, alternative) for alternative in arguments)
    if kind is dict and isinstance(value, dict):
        return all(_has_type(key, arguments[0]) and _has_type(value[key], arguments[1]) for key in value)
    if kind in (list, tuple) and isinstance(value, kind):
        return all(_has_type(member, arguments[0]) for member in value)
    if kind in (int, float):
        return type(value) in (int, kind)
    return isinstance(value, kind)
