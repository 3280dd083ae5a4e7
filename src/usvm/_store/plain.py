"""A stored classifier as plain data. All checks of a model file are here, and none needs scikit-learn."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from usvm._features.columns import Columns
from usvm._files.errors import FileError, FilePath
from usvm._files.schema import Schema
from usvm._files.spelling import spelling
from usvm._kernels.expansion import Expansion
from usvm._model.calibration import Calibration
from usvm._model.exemplars import Exemplars
from usvm._model.labels import unknown_label
from usvm._model.model import Model
from usvm._state import State, require
from usvm._store.archive import read_archive
from usvm._store.layout import gather
from usvm._types import Rows, is_sparse

# What the restoring of a damaged state raises.
_DAMAGE = ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError


class Stored(NamedTuple):
    model: Model
    width: int | None  # the features that it takes; texts and images may have none
    names: list[str] | None  # of those
    own_schema: Schema | None = None  # of a model from the command

    @property
    def schema(self) -> Schema:
        """A model that was fitted in Python gets the one that its features imply."""
        return self.own_schema or _implied_schema(self)

    @property
    def columns(self) -> Columns | None:
        """Its encoding of a table, if it starts with one."""
        return next((one for one in self.model.transformers[:1] if isinstance(one, Columns)), None)

    @property
    def encoders(self) -> dict[int, Any]:
        """By the position of the column of texts or images that each takes."""
        if self.columns is not None:
            return self.columns.encoders
        return dict(enumerate(one for one in self.model.transformers[:1] if hasattr(one, "kind")))

    @property
    def rows(self) -> Rows:
        """The encoded rows that it holds."""
        expansion, rejector = self.model.expansion, self.model.rejector
        return expansion.support if expansion else rejector.rows if rejector else np.empty((0, 0))

    @property
    def categories(self) -> dict[int, list[str]]:
        return {} if self.columns is None else self.columns.categories.known

    @property
    def units(self) -> dict[int, str]:
        """Those that a preprocessor found. The command's are in its schema."""
        return {} if self.columns is None else self.columns.units


def read_model(path: FilePath) -> Stored:
    flat = read_archive(path)
    with refusing_damage(path):
        stored: Stored = with_plain(gather(flat)).plain
    return stored


@contextmanager
def refusing_damage(path: FilePath) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise FileError(path, f"is a damaged model file: {error} is missing or unknown.") from error
    except _DAMAGE as error:
        raise FileError(path, f"is a damaged model file: {error}") from error


def with_plain(tree: State) -> State:
    """A classifier's state, in which each state has its `plain`."""
    tree = _with_plain(tree)
    require(isinstance(tree.plain, Stored), "estimator")
    return tree


def _with_plain(tree: State) -> State:
    parts = {name: _with_plain(part) for name, part in tree.parts.items()}
    state = replace(tree, parts={name: part.plain for name, part in parts.items()})
    return replace(tree, parts=parts, plain=_READERS.get(tree.kind, _scaler)(state))


def _outline(state: State) -> Stored:
    """What every classifier stores."""
    about, width, names = state.about, state.about["n_features"], state.about["feature_names"]
    classes = (
        state.arrays["classes"] if "classes" in state.arrays else np.array(about["classes"], dtype=object)
    )
    require(classes.ndim == 1 and len(np.unique(classes)) == len(classes) > 0, "classes")
    require(names is None or np.shape(names) == (width,), "feature_names")
    return Stored(Model(classes), width, names)


def _svc(state: State) -> Stored:
    stored, expansion = _outline(state), Expansion.__usvm_restore__(state)
    count = len(stored.model.classes)
    require(count > 1, "classes")
    require(len(expansion.intercept) == (count if count > 2 else 1), "dual_coef")
    calibration = Calibration.take(state, count) if "calibration" in state.about else None
    return stored._replace(model=stored.model._replace(expansion=expansion, calibration=calibration))


def _pipeline(state: State) -> Any:
    """One of transformers alone gives a tuple of them."""
    *front, last = state.parts.values()
    require(front, "parts")
    widths = [
        *(one.n_features_in_ for one in front),
        last.width if isinstance(last, Stored) else last.n_features_in_,
    ]
    require(
        all(_width_after(one) == width for one, width in zip(front, widths[1:], strict=True)), "n_features"
    )
    if not isinstance(last, Stored):
        return (*front, last)
    names = getattr(front[0], "names", None) or list(getattr(front[0], "feature_names_in_", [])) or None
    return Stored(last.model._replace(transformers=(*front, *last.model.transformers)), widths[0], names)


def _open_set(state: State) -> Stored:
    from usvm._model.rejector import Rejector  # late: it needs SciPy's linear algebra

    stored, rejector, about = _outline(state), Rejector.__usvm_restore__(state), state.about
    classes, threshold, thresholds = stored.model.classes, float(about["threshold"]), None
    require(math.isfinite(threshold), "threshold")
    require(len(rejector.spans) == len(classes), "codes")
    if "thresholds" in state.arrays:
        thresholds = state.floats("thresholds", 2, max(state.arrays["thresholds"].shape[-1], 1))
    if len(classes) > 1:
        model = state.parts["model"].model
        require(np.array_equal(model.classes, classes), "classes")
    else:
        front = state.parts.get("preprocessor", ())
        model = Model(classes, transformers=front if isinstance(front, tuple) else (front,))
    steps, unknown = model.transformers, unknown_label(classes, about["unknown"])
    require(about["width"] == (_width_after(steps[-1]) if steps else stored.width), "width")
    model = model._replace(rejector=rejector, threshold=threshold, thresholds=thresholds, unknown=unknown)
    inner = state.parts.get("model")  # one from the command may be frozen inside
    return stored._replace(model=model, own_schema=inner and inner.own_schema)


def _with_schema(state: State) -> Stored:
    stored, about = state.parts["model"], state.about["input"]
    model = stored.model
    learnt = {"classes": model.classes.tolist(), "categories": stored.categories}
    schema = Schema.__usvm_restore__(State(about | learnt))
    require(schema.width == _width_before(stored), "width")
    require(schema.encoded == {schema.columns[j]: one.kind for j, one in stored.encoders.items()}, "encoded")
    if "exemplars" in about:
        n_support = model.expansion.support.shape[0]
        model = model._replace(exemplars=Exemplars.of(about["exemplars"], n_support, len(model.classes)))
    return Stored(model, stored.width, stored.names, schema)


def _items(state: State) -> Any:
    from usvm._features.items import Items  # late: a table needs none of its libraries

    return Items.restore("text" if state.kind == "TextEncoder" else "image", state)


def _scaler(state: State) -> Any:
    from usvm._store import scalers  # late: they are scikit-learn's own

    return scalers.restored(state)


_READERS = {
    "FileClassifier": _with_schema,
    "ImageEncoder": _items,
    "OpenSetClassifier": _open_set,
    "Pipeline": _pipeline,
    "RampUniversumSVC": _svc,
    "TablePreprocessor": Columns.restore,
    "TextEncoder": _items,
    "UniversumSVC": _svc,
}


def _width_before(stored: Stored) -> int:
    return int(next((one.n_features_in_ for one in stored.model.transformers), stored.width or 0))


def _width_after(transformer: Any) -> int:
    """A scaler keeps the features that it takes."""
    return int(getattr(transformer, "n_features_out_", transformer.n_features_in_))


def _implied_schema(stored: Stored) -> Schema:
    model, width, categories = stored.model, _width_before(stored), stored.categories
    classes, kinds = model.classes.tolist(), [encoder.kind for encoder in stored.encoders.values()]
    indexed, is_item = is_sparse(stored.rows) and not (kinds or categories), len(kinds) == width == 1
    columns = stored.names or (
        [] if indexed else kinds if is_item else [f"column {j + 1}" for j in range(width)]
    )
    return Schema(
        width=width,
        classes=classes,
        columns=columns,
        layout=columns,
        categories={columns[j]: known for j, known in categories.items()},
        encoded={columns[j]: encoder.kind for j, encoder in stored.encoders.items()},
        named=bool(stored.names) or is_item,
        gaps=stored.columns is not None or bool(kinds),
        indexed=indexed,
        units={columns[j]: unit for j, unit in stored.units.items()},
        match_case=bool(categories) or len(set(map(spelling, classes))) < len(classes),
    )
