"""Rows on which an export is tried, and whether it answers them as the model does."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from usvm._errors import InputError
from usvm._export import predict
from usvm._export.answers import labels_of
from usvm._export.features import takes_array
from usvm._export.kernels import dense
from usvm._features.cells import as_table, in_numbers, names_of
from usvm._features.columns import Columns
from usvm._features.media import MEDIA
from usvm._files.errors import listed
from usvm._files.table import Table
from usvm._model.calibration import by_class
from usvm._model.model import Answers
from usvm._store.plain import Stored
from usvm._store.rows import features_for, located
from usvm._types import Array, RawRows, is_sparse

TOLERANCE = 1e-4
_CHECKED_ROWS = 500  # of those that are given, at most
_MADE_UP_ROWS = 24


class Check(NamedTuple):
    rows: Any  # as predict.py takes them
    expected: Answers


def spread(count: int) -> Array:
    """The places of the rows that are tried, among so many."""
    return np.linspace(0, count - 1, min(count, _CHECKED_ROWS)).astype(int)


def of_table(stored: Stored, table: Table, found: dict[str, int]) -> Check:
    """The script gets each category, date and amount as it was typed."""
    schema = stored.schema
    features, unseen = features_for(stored.model, schema, table, found)
    if takes_array(stored) and unseen.any():
        raise InputError(
            f"{table.path} has features past the model's {schema.width:,}, which the graph does not take."
        )
    worded = [name for name in (*schema.categories, *schema.units) if found.get(name) in table.cells]
    typed = {name: table.typed(found[name]) for name in worded}
    return Check(_script_rows(stored, features, typed), Answers(stored.model, features, unseen))


def of_rows(stored: Stored, X: RawRows) -> Check:
    """From rows in the form that the model's `predict` takes."""
    if stored.own_schema is not None:
        return of_table(stored, *located(X, stored.own_schema))
    return _of_features(stored, X)


def _of_features(stored: Stored, X: RawRows) -> Check:
    if stored.encoders and stored.columns is None:
        items = list(X.iloc[:, 0] if isinstance(X, pd.DataFrame) else X)
        rows = [MEDIA["image"].checked(one) if isinstance(one, np.ndarray) else one for one in items]
        return Check(rows, stored.model.answer(items))
    table = as_table(X)
    if stored.names and (given := names_of(table)):
        if missing := [name for name in stored.names if name not in given]:
            raise InputError(f"X lacks {listed(missing)}.")
        table = table[stored.names]
    if table.shape[1] != stored.schema.width:
        raise InputError(f"X has {table.shape[1]} features, but the model takes {stored.schema.width}.")
    named = pd.DataFrame(table).set_axis(stored.names, axis=1) if stored.names else table
    cells = in_numbers(table, stored.units) if takes_array(stored) else table
    return Check(_script_rows(stored, cells, {}), stored.model.answer(named))


def _script_rows(stored: Stored, features: Any, typed: dict[str, Array]) -> Any:
    if takes_array(stored):
        return dense(features) if is_sparse(features) else np.asarray(features, dtype=float)
    cells = pd.DataFrame(features).set_axis(stored.schema.columns, axis=1)
    for name, column in typed.items():
        cells[name] = column
    return cells.to_numpy(object)


def made_up(stored: Stored, scratch: Path) -> Check:
    """Mixtures of the model's own rows, with gaps, new categories, and texts and images of no meaning."""
    model, schema, random = stored.model, stored.schema, np.random.default_rng(0)
    own = stored.rows
    numbers = random.normal(size=(_MADE_UP_ROWS, schema.width))
    if own.shape[0]:
        one, other = (dense(own[random.integers(own.shape[0], size=_MADE_UP_ROWS)]) for _ in range(2))
        numbers = one + random.random((_MADE_UP_ROWS, 1)) ** 3 * (other - one)
        for step in model.transformers[::-1]:
            numbers = _undone(step, numbers)
    if takes_array(stored):
        return _of_features(stored, numbers)
    if stored.columns is not None:
        numbers[random.random(numbers.shape) < 0.05 * schema.gaps] = np.nan
    columns, of_numbers = {}, iter(numbers.T)
    for j, name in enumerate(schema.columns):
        if j in stored.encoders:
            choices: list[Any] = _items(stored.encoders[j].kind, scratch)
        elif j in stored.categories:
            choices = [*stored.categories[j], None, "a new category"]
        else:
            columns[name] = next(of_numbers)
            continue
        columns[name] = np.fromiter(
            (choices[at] for at in random.integers(len(choices), size=len(numbers))), object
        )
    return _of_features(stored, pd.DataFrame(columns))


def _items(kind: str, scratch: Path) -> list[str]:
    probes = MEDIA[kind].probes()
    if kind == "text":
        return [*probes, "", "  One more, in MIXED case  "]
    paths = [scratch / "wide.png", scratch / "tall.jpg"]
    probes[0].save(paths[0])
    probes[1].resize((1100, 1500)).save(paths[1])
    return list(map(str, paths))


def verify(folder: Path, stored: Stored, check: Check) -> float:
    """Run the folder's own script, and return the largest difference of a probability or a score."""
    model, expected = stored.model, check.expected
    try:
        found = pd.DataFrame(predict.Model(folder).predict(check.rows))
    except ValueError as error:
        raise InputError(f"Nothing was written: predict.py cannot read these rows. {error}") from error
    differences, is_tied = np.zeros(len(found)), np.zeros(len(found), bool)
    if model.expansion is not None:
        is_tied |= np.diff(np.sort(by_class(expected.decisions))[:, -2:]).ravel() < TOLERANCE
    if model.calibration is not None:
        probabilities = np.array([list(one.values()) for one in found["probabilities"]])
        differences = np.abs(probabilities - expected.probabilities).max(axis=1)
    if model.rejector is not None:
        differences = np.maximum(differences, np.abs(found["score"].to_numpy() - expected.scores))
        is_tied |= np.abs(expected.scores - model.threshold) < TOLERANCE
    labels = labels_of(model)[np.where(expected.rejected, -1, expected.best)]
    other = (found["label"].to_numpy() != labels) & ~is_tied
    if (wrong := other | ~(differences <= TOLERANCE)).any():
        raise InputError(
            f"Nothing was written: the graph disagrees with the model on {wrong.sum():,} of {len(wrong):,} "
            f"rows, first on row {wrong.argmax() + 1:,}. It gives {other.sum():,} other labels, and numbers "
            f"that differ by up to {differences.max():.2g}. Serve this model with usvm.load."
        )
    return float(differences.max())


def _undone(step: Any, rows: Array) -> Array:
    """Rows that a transformer would turn into these: of a table its numeric columns, and of items none."""
    if isinstance(step, Columns):
        return dense(step.numbers.undo(rows[:, : step.numbers.n_features_out]))
    return np.asarray(step.inverse_transform(rows)) if hasattr(step, "inverse_transform") else rows
