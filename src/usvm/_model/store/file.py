"""Write a model to its file, and read one back. Reading needs no scikit-learn."""

from collections.abc import Iterator
from contextlib import contextmanager

from usvm._files.errors import FileError, FilePath
from usvm._model.inputs import parser_of, with_schema
from usvm._model.model import Model
from usvm._model.store.document import (
    VERSION,
    check_types,
    from_archive,
    read_archive,
    to_archive,
    write_archive,
)
from usvm._model.store.storable import storable
from usvm._model.store.upgrade import upgrade
from usvm._runtime.checks import require

# The exceptions caused by a file whose checksums are right, but whose entries are invalid.
_DAMAGE = ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError


def write_model(model: Model, path: FilePath) -> None:
    write_archive(path, to_archive(storable(model)))


def read_model(path: FilePath) -> Model:
    archive = read_archive(path)
    with refusing_damage(path):
        model: Model = from_archive(archive) if archive.document["version"] == VERSION else upgrade(archive)
        check_types(model, Model, "model")
        model.check()
        if (schema := model.schema) is None:
            return model
        schema.check()
        parser = parser_of(model)
        require(schema.width == parser.width and not parser.left_out, "width")
        require(schema.encoded == {schema.columns[j]: kind for j, kind in parser.encoded.items()}, "encoded")
        require(set(schema.verbatim) == {schema.columns[j] for j in parser.categories}, "categories")
        return with_schema(model, schema)


@contextmanager
def refusing_damage(path: FilePath) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise FileError(path, f"is a damaged model file: {error} is missing or unknown.") from error
    except _DAMAGE as error:
        raise FileError(path, f"is a damaged model file: {error}") from error
