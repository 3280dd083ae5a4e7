"""Choosing the rows that an export is tested on, and checking that it predicts them as the model does."""

import runpy
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._features.columns import Columns
from usvm._features.media import MEDIA
from usvm._features.parser import Cells
from usvm._features.pictures import as_picture, with_tones
from usvm._files.frames import names_of
from usvm._files.options import Options
from usvm._files.table import Table
from usvm._model.calibration import by_class
from usvm._model.export import predict
from usvm._model.export.answers import labels_of
from usvm._model.export.blocks import dense
from usvm._model.export.features import takes_array
from usvm._model.inputs import answer_cells, encoders_in, held_rows, located, parser_of, schema_of, table_step
from usvm._model.model import Answers, Model
from usvm._runtime.errors import InputError, listed
from usvm._runtime.types import Array, RawRows, Rows, from_arrow, is_sparse

TOLERANCE = 1e-4
_CHECKED_ROWS = 500  # the most given rows that are tested
_MADE_UP_ROWS = 24
_MOST_ENTRIES = 10**8  # the most entries that sparse test rows may have once they are dense


class Check(NamedTuple):
    rows: Any  # as predict.py takes them
    expected: Answers
    file: str | None = None  # a file from which the script must read the rows itself
    places: Array | None = None  # the rows' indices in that file
    n_rows: int = 0  # the total number of rows in that file


def spread(count: int) -> Array:
    """Return the evenly spaced indices of the rows to test, out of `count` rows."""
    return np.linspace(0, count - 1, min(count, _CHECKED_ROWS)).astype(int)


def of_file(model: Model, path: str, options: Options) -> Check:
    """Build a check from a file's first piece. The script reads a CSV file itself, or else gets the cells."""
    schema = schema_of(model)
    pieces = schema.read_pieces(path, options)
    first = next(pieces)
    places = spread(len(first))
    table = first.take(places)
    check = of_table(model, table, schema.locate(table)[0])
    if not predict.is_csv(path):
        return check
    return check._replace(file=path, places=places, n_rows=len(first) + sum(map(len, pieces)))


def of_table(model: Model, table: Table, found: dict[str, int]) -> Check:
    schema, parser = schema_of(model), parser_of(model)
    cells, unseen = schema.features(table, found, parser)
    if takes_array(model) and unseen.any():
        raise InputError(
            f"{table.path} has more features than the model's {schema.width:,}, and the ONNX graph cannot "
            "take the extra ones."
        )
    typed = {}
    for j in [*parser.categories, *parser.units]:
        if (column := found.get(schema.columns[parser.used.index(j)])) in table.cells:
            typed[j] = table.typed(column)
    return _check(model, cells, typed, unseen)


def of_rows(model: Model, X: RawRows) -> Check:
    """Build a check from rows in the form that the model's `predict` takes."""
    if model.schema is not None:
        return of_table(model, *located(X, model.schema))
    parser = parser_of(model)
    if parser.encoded and table_step(model) is None:
        items = list(X.iloc[:, 0] if isinstance(X, pd.DataFrame) else X)
        tones = encoders_in(model)[0].tones
        rows = [
            with_tones(as_picture(item), tones) if isinstance(item, np.ndarray) else item for item in items
        ]
        return Check(rows, model.answer(items))
    if parser.names and (given := names_of(X := from_arrow(X))):
        wanted = [parser.names[j] for j in parser.used]
        if missing := [name for name in wanted if name not in given]:
            raise InputError(f"X lacks {listed(missing)}.")
        X = X[wanted]
    typed = {}
    for j in [*parser.categories, *parser.units]:
        frame = pd.DataFrame(parser.matched(X))
        column = j if frame.shape[1] == parser.width else parser.used.index(j)
        typed[j] = frame.iloc[:, column].astype(object).to_numpy()
    return _check(model, parser.read(X), typed)


def _check(model: Model, cells: Cells, typed: dict[int, Array], unseen: Array | None = None) -> Check:
    """Build a check. `typed` has the original cells of categories, dates and amounts, for the script."""
    rows, parser = _as_input(cells.numbers), parser_of(model)
    if not takes_array(model):
        columns = dict(zip(parser.numeric, rows.T, strict=True)) | cells.others | typed
        rows = np.column_stack([columns[j].astype(object) for j in parser.used])
    return Check(rows, answer_cells(model, cells, unseen))


def made_up(model: Model, scratch: Path) -> Check:
    """Build a check from mixtures of the model's rows, plus NaN, new categories and dummy texts or images."""
    schema, parser = schema_of(model), parser_of(model)
    own, random = held_rows(model), np.random.default_rng(0)
    if own.shape[0]:
        first, second = (own[random.integers(own.shape[0], size=_MADE_UP_ROWS)] for _ in range(2))
        shares = random.random(_MADE_UP_ROWS) ** 3
        mixtures = sparse.diags(1 - shares) @ first + sparse.diags(shares) @ second
        for step in model.transformers[::-1]:
            mixtures = _undone(step, mixtures)
        numbers = _as_input(mixtures[:, : parser.n_numbers])
    else:
        numbers = random.normal(size=(_MADE_UP_ROWS, parser.n_numbers))
    if table_step(model) is not None and schema.gaps and not takes_array(model):
        numbers[random.random(numbers.shape) < 0.05] = np.nan
    choices: dict[int, list[Any]] = {j: _items(kind, scratch) for j, kind in parser.encoded.items()}
    choices |= {j: [*known, None, "a new category"] for j, known in parser.categories.items()}
    others = {j: random.choice(np.array(cells, dtype=object), _MADE_UP_ROWS) for j, cells in choices.items()}
    return _check(model, Cells(numbers, others), {})


def _items(kind: str, scratch: Path) -> list[str]:
    probes = MEDIA[kind].probes()
    if kind == "text":
        return [*probes, "", "  One more, in MIXED case  "]
    paths = [scratch / "wide.png", scratch / "tall.jpg"]
    probes[0].save(paths[0])
    probes[1].resize((1100, 1500)).save(paths[1])
    return list(map(str, paths))


def verify(folder: Path, model: Model, check: Check) -> float:
    """Run the folder's own script, and return the largest difference of a probability or a score."""
    expected = check.expected
    try:
        script = runpy.run_path(str(folder / "predict.py"))["Model"](folder)
        found = pd.DataFrame(script.predict(_rows_for(script, check)))
    except ValueError as error:
        raise InputError(f"Nothing was written: predict.py cannot read these rows. {error}") from error
    differences, is_tied = np.zeros(len(found)), np.zeros(len(found), bool)
    if model.svm is not None:
        is_tied |= np.diff(np.sort(by_class(expected.decisions))[:, -2:]).ravel() < TOLERANCE
    if model.rule.calibration is not None:
        probabilities = np.array([list(by_label.values()) for by_label in found["probabilities"]])
        differences = np.abs(probabilities - expected.probabilities).max(axis=1)
    if model.rule.rejection is not None:
        differences = np.maximum(differences, np.abs(found["score"].to_numpy() - expected.scores))
        is_tied |= np.abs(expected.scores - model.rule.rejection.threshold) < TOLERANCE
    labels = labels_of(model)[np.where(expected.rejected, -1, expected.best)]
    other = (found["label"].to_numpy() != labels) & ~is_tied
    if (wrong := other | ~(differences <= TOLERANCE)).any():
        raise InputError(
            f"Nothing was written: the graph disagrees with the model on {wrong.sum():,} of {len(wrong):,} "
            f"rows, first on row {wrong.argmax() + 1:,}. The label differs on {other.sum():,} of them, and "
            f"probabilities or scores differ by up to {differences.max():.2g}. Serve this model with "
            "usvm.load."
        )
    return float(differences.max())


def _rows_for(script: predict.Model, check: Check) -> Any:
    if check.file is None:
        return check.rows
    rows = script.read(check.file)
    if len(rows) != check.n_rows:
        raise ValueError(f"It finds {len(rows):,} rows in {check.file}, where usvm finds {check.n_rows:,}.")
    return [rows[place] for place in np.asarray(check.places)]


def _as_input(rows: Rows) -> Array:
    if is_sparse(rows) and rows.shape[0] * rows.shape[1] > _MOST_ENTRIES:
        raise InputError(
            f"The graph takes numbers as dense rows, and {rows.shape[0]:,} rows of {rows.shape[1]:,} "
            "features are too large to test. Check it on fewer rows, or serve the model with usvm.load."
        )
    return dense(rows)


def _undone(step: Any, rows: Rows) -> Rows:
    """Invert a transformer where possible. A table gives only its numeric columns; encoders are skipped."""
    if isinstance(step, Columns):
        return step.numbers.undo(_as_input(rows[:, : step.numbers.n_features_out]))
    scaler = getattr(step, "fitted", None)
    if not hasattr(scaler, "inverse_transform"):
        return rows
    return np.asarray(cast(Any, scaler).inverse_transform(_as_input(rows)))
