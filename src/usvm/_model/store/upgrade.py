"""Reading model formats 1, 2 and 3 into the current `Model`. No other code knows those formats.

Formats 2 and 3 are a tree of objects. Each object has its class name in "estimator", its own keys, and named
"parts", whose arrays are in folders with those names. A key that a later release added is absent from earlier
files. Format 1 has the same objects, merged into one.
"""

from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from usvm._features.columns import Columns, Numbers
from usvm._features.parser import Parser
from usvm._features.scalers import Scaler
from usvm._features.schema import Schema
from usvm._model.calibration import Calibration
from usvm._model.model import Exemplars, Model, Svm
from usvm._model.rejector import Rejector
from usvm._model.rule import DecisionRule, Rejection
from usvm._model.store.document import Archive, sparse_rows
from usvm._model.store.storable import StoredGenerator
from usvm._runtime.checks import require
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.expansion import Expansion
from usvm._solver.kernels.kernel import Kernel
from usvm._solver.kernels.metric import Metric


class _Object(NamedTuple):
    kind: str
    keys: dict[str, Any]
    arrays: dict[str, Array]
    parts: dict[str, "_Object"]

    def rows(self, name: str, count: int, width: int) -> Rows:
        if name in self.arrays:
            require(self.arrays[name].shape == (count, width), name)
            return self.arrays[name]
        data, indices, indptr = (self.arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
        return sparse_rows(data, indices, indptr, (count, width))


def upgrade(archive: Archive) -> Model:
    """Return the model in an archive of an earlier format, without validating it."""
    document, arrays = archive
    return _model(
        _tree_of_format_1(document, arrays) if document["version"] == 1 else _tree(document, arrays)
    )


def _tree(keys: dict[str, Any], arrays: dict[str, Array]) -> _Object:
    def in_folder(folder: str) -> dict[str, Array]:
        return {name.removeprefix(folder): array for name, array in arrays.items() if name.startswith(folder)}

    parts = {name: _tree(part, in_folder(f"{name}/")) for name, part in keys["parts"].items()}
    return _Object(keys["estimator"], keys, arrays, parts)


def _tree_of_format_1(keys: dict[str, Any], arrays: dict[str, Array]) -> _Object:
    tree = _Object(keys["estimator"], keys, arrays, {})
    if "preprocessing" in keys:
        table = _Object("TablePreprocessor", keys["preprocessing"], arrays, {})
        tree = _Object("Pipeline", {}, {}, {"preprocessor": table, "svc": tree})
    return _Object("FileClassifier", keys, {}, {"model": tree}) if "input" in keys else tree


def _model(stored: _Object) -> Model:
    if stored.kind == "FileClassifier":
        return _with_input(_model(stored.parts["model"]), stored.keys["input"])
    if stored.kind == "Pipeline":
        *front, last = stored.parts.values()
        steps, model = [step for part in front for step in _steps(part)], _model(last)
        return replace(
            model,
            n_features=steps[0].n_features_in_,
            feature_names=getattr(steps[0], "names", None),
            transformers=(*steps, *model.transformers),
            n_outer_transformers=len(steps) if model.rejector else 0,
        )
    keys = stored.keys
    classes = (
        stored.arrays["classes"] if "classes" in stored.arrays else np.array(keys["classes"], dtype=object)
    )
    model = Model(classes, keys["n_features"], keys["feature_names"])
    if stored.kind == "OpenSetClassifier":
        return _open_set(model, stored)
    calibration = None
    if about := keys.get("calibration"):
        calibration = Calibration(about["slope"], np.array(about["offsets"], np.float64), about["agrees"])
    return replace(model, svm=_svm(stored), rule=DecisionRule(calibration=calibration))


def _svm(stored: _Object) -> Svm:
    """Read an SVM. These formats include any shift of the thresholds in the intercept."""
    keys, arrays = stored.keys, stored.arrays
    about, width, metric = keys["kernel"], keys["n_features"], None
    if about["name"] == "adaptive":
        metric = Metric(**{field.name: arrays[f"metric_{field.name}"] for field in fields(Metric)})
    (functions, size), columns = arrays["dual_coef"].shape, arrays.get("support_columns")
    expansion = Expansion(
        Kernel(about["name"], about["gamma"], about["degree"], about["coef0"], metric),
        stored.rows("support_vectors", size, width) if columns is None else np.empty((0, 0)),
        arrays["dual_coef"],
        arrays["intercept"],
        stored.rows("coef", functions, width) if about["name"] == "linear" else None,
        columns,
    )
    return Svm(
        expansion,
        width,
        keys["feature_names"],
        stored.kind,
        _parameters(keys),
        support=arrays["support"],
        n_support=arrays["n_support"],
        universum_support=arrays["universum_support"],
        n_universum=arrays["n_universum"].item(),
        n_iter=arrays["n_iter"],
        duality_gap=arrays["duality_gap"].item(),
        unlabelled_support=arrays.get("unlabelled_support"),
        objective_history=arrays.get("objective_history"),
    )


def _open_set(outline: Model, stored: _Object) -> Model:
    """Read an `OpenSetClassifier`. `outline` supplies the classes and the input features."""
    keys, arrays, parts, parameters = stored.keys, stored.arrays, stored.parts, _parameters(stored.keys)
    rejector = Rejector(
        stored.rows("rows", len(arrays["codes"]), keys["width"]),
        arrays["codes"],
        arrays["system"],
        keys["gamma"],
        arrays["dual_coef"],
        keys["centre"],
        keys.get("unlabelled_share"),
        parameters,
    )
    rejection = Rejection(
        parameters["reject_rate"],
        keys["threshold"],
        tuple(keys["reject_interval"]),
        arrays.get("thresholds"),
        arrays.get("lifts", np.zeros(len(outline.classes))),
        keys["unknown"],
    )
    if "model" in parts:
        model = _model(parts["model"])
    else:
        model = replace(outline, transformers=tuple(step for part in parts.values() for step in _steps(part)))
    if model.schema is None:  # a frozen model from `usvm train` keeps its own input features
        model = replace(model, n_features=outline.n_features, feature_names=outline.feature_names)
    return replace(model, rejector=rejector, rule=replace(model.rule, rejection=rejection))


def _with_input(model: Model, keys: dict[str, Any]) -> Model:
    """Add the schema of a model from `usvm train`. `read_model` fills in its classes after validation."""
    given = {field.name: keys[field.name] for field in fields(Schema) if field.name in keys}
    schema = Schema(**given, classes=[], verbatim=list(keys["text"]), in_ticks=True)
    units = {schema.columns.index(name): unit for name, unit in keys.get("units", {}).items()}
    first, *rest = model.transformers or [None]
    if units and first is None:  # the units need a `Columns` step, so add one that changes no number
        width = schema.width
        numbers = Numbers(width, np.zeros(width), np.zeros(width), np.ones(width))
        first = Columns(Parser(width), numbers, True, {}, np.ones(0), scaled=False)
    if isinstance(first, Columns):
        reading: dict[str, Any] = {"units": units, "decimal": schema.decimal, "match_case": schema.match_case}
        parser = replace(first.parser, names=schema.columns or None, exact=False, **reading)
        model = replace(model, transformers=(replace(first, parser=parser), *rest))
    exemplars = None
    if about := keys.get("exemplars"):
        exemplars = Exemplars(about["names"], np.array(about["classes"], dtype=int), about["n_labelled"])
    return replace(model, schema=schema, exemplars=exemplars)


def _steps(stored: _Object) -> list[Any]:
    if stored.kind == "Pipeline":
        return [step for part in stored.parts.values() for step in _steps(part)]
    if stored.kind == "TablePreprocessor":
        return [_columns(stored)]
    if stored.kind in ("TextEncoder", "ImageEncoder"):
        return [_items(stored)]
    keys, arrays = stored.keys, {name: array.astype(np.float64) for name, array in stored.arrays.items()}
    return [Scaler(stored.kind, keys["parameters"], keys["n_features"], keys["feature_names"], arrays)]


def _columns(stored: _Object) -> Columns:
    keys, arrays = stored.keys, stored.arrays
    numbers = Numbers(
        keys.get("n_numbers", len(arrays["fill"])),
        arrays["fill"],
        arrays["offset"],
        arrays["scale"],
        arrays.get("listed"),
        arrays.get("flagged", np.arange(0)),
        tuple(keys.get("ticked", ())),
    )
    categories = dict(keys["categories"])
    encoders = {int(j): _items(part) for j, part in stored.parts.items()}
    parser = Parser(
        width=numbers.width + len(categories) + len(encoders),
        names=keys.get("feature_names"),
        categories=categories,
        encoded={j: items.kind for j, items in encoders.items()},
        units=dict(keys.get("units", ())),
        match_case=bool(categories),
        exact=True,
    )
    weights = arrays.get("weights", np.ones(0))
    return Columns(parser, numbers, not keys.get("sparse"), encoders, weights, keys["scaled"])


def _items(stored: _Object) -> Any:
    # Imported late: a model of a plain table does not need their libraries.
    from usvm._features.items import Items
    from usvm._features.pictures import Pixels, Tones
    from usvm._features.pretrained import Pretrained
    from usvm._features.tfidf import Tfidf, Vocabulary

    keys, arrays = stored.keys, stored.arrays
    kind = {"TextEncoder": "text", "ImageEncoder": "image"}[stored.kind]
    method: Tfidf | Pixels | Pretrained
    if "probe" in arrays:
        method = Pretrained(
            kind, keys["name"], keys["revision"], keys["folder"], arrays["probe"], keys.get("prefix", "")
        )
    elif kind == "text":
        names = "word", "character"
        method = Tfidf({name: Vocabulary(arrays[f"{name}_terms"], arrays[f"{name}_idf"]) for name in names})
    else:
        method = Pixels(tuple(keys["size"]), keys["grey"])
    tones = Tones()
    if about := keys.get("tones"):
        tones = Tones(tuple(about["whole"]), about["real"] and tuple(about["real"]), about["background"])
    return Items(kind, keys["model"], method, tones)


def _parameters(keys: dict[str, Any]) -> dict[str, Any]:
    def decoded(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(decoded, value))
        if isinstance(value, dict):
            return (
                dict(value["pairs"])
                if "pairs" in value
                else StoredGenerator(value["generator"], _parameters(value))
            )
        return value

    return {name: decoded(value) for name, value in keys["parameters"].items()}
