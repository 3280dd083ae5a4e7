"""Writing the exported folder. The files are first written to a temporary folder, and tested there."""

import hashlib
import json
import re
import tempfile
from pathlib import Path

from usvm._features import terms
from usvm._files.atomic import atomic_write, make_folder, would_lose_work
from usvm._files.errors import FileError, FilePath
from usvm._model.export import check, predict
from usvm._model.export.answers import add_answers, labels_of
from usvm._model.export.features import Encoders, add_features
from usvm._model.export.graph import Graph
from usvm._model.inputs import encoders_in, parser_of, schema_of
from usvm._model.model import Model

# The digest of the one released predict.py that was written without a seal (see `_files/atomic.py`).
_EARLIER_SCRIPT = "9c32393069a9d3e1b739f96176ad1422b683988f4f2aee33115a286834627715"


def write_folder(model: Model, folder: FilePath, given: check.Check | None) -> tuple[list[str], int, float]:
    """Write the export. Return the file names, the number of rows tested, and the largest difference."""
    script, graph = _script(), Graph()
    _refuse_to_replace(Path(folder), script)
    encoders = Encoders(graph, several=len(encoders_in(model)) > 1)
    X, columns = add_features(model, graph, encoders)
    add_answers(model, X)
    about = {"classes": labels_of(model).tolist()[: len(model.classes)], "columns": columns}
    schema, parser = schema_of(model), parser_of(model)
    about |= {"decimal": schema.decimal, "delimiter": schema.delimiter, "gaps": schema.takes_gaps}
    about["units"] = {parser.used.index(j): unit for j, unit in parser.units.items()}
    files = {"predict.py": script, "model.onnx": graph.serialised({"usvm": json.dumps(about)})}
    files |= encoders.files()
    with tempfile.TemporaryDirectory() as draft:
        for name, content in files.items():
            Path(draft, name).write_bytes(content)
        tried = given or check.made_up(model, Path(draft))
        difference = check.verify(Path(draft), model, tried)
    make_folder(folder)
    for name, content in files.items():
        with atomic_write(Path(folder, name)) as file:
            file.write(content)
    return list(files), len(tried.rows), difference


def _script() -> bytes:
    """Return the text of predict.py, with the source of `terms.py` in place of its one import from usvm."""
    before, after = re.split(rb"from usvm\..*", Path(predict.__file__).read_bytes())
    _, _, source = Path(terms.__file__).read_bytes().split(b'"""', 2)  # after its docstring
    return before + b"# The terms of texts, and their TF-IDF weights." + source + b"\n\n# The model." + after


def _refuse_to_replace(folder: Path, script: bytes) -> None:
    """Refuse to overwrite files, unless they are an untouched export or have an unedited predict.py."""
    there = folder / "predict.py"
    content = there.read_bytes() if there.is_file() else b""
    if content == script or hashlib.sha256(content).hexdigest() == _EARLIER_SCRIPT:
        return
    for name in "predict.py", "model.onnx", "tokenizer.json", "tfidf.npz":
        if would_lose_work(folder / name):
            raise FileError(
                folder / name,
                "is not from an export, or was edited after the export, and would be overwritten. Choose "
                "another folder, or move this file away.",
            )
