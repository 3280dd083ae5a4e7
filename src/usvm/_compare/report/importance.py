"""Permutation importance: which columns of a table a model relies on, measured on held-out rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from usvm._compare.report.sentences import classifying_model
from usvm._compare.result import Comparison
from usvm._learn.estimators.classifier import model_of
from usvm._learn.task.examples import Examples
from usvm._model.model import Model
from usvm._runtime.rows import subset
from usvm._runtime.types import Array, RawRows

MOST_COLUMNS = 100  # a wider table has only this many shuffled: those whose class means differ most
_PREDICTIONS = 2000  # predictions for each column, over all models and shuffles
_CELLS = 2e7  # the most cells in all shuffled tables together, unless `_FEWEST_ROWS` requires more
_FEWEST_ROWS = 20
_SHOWN = 15


def ranked_columns(result: Comparison, names: Sequence[str]) -> tuple[list[tuple[str, float]], int]:
    """Return the recommended model's most important columns (none unless X is a table), and X's width."""
    labelled = result.experiment.task.labelled
    if not isinstance(labelled.X, pd.DataFrame | np.ndarray) or labelled.X.ndim != 2:
        return [], 0
    width = labelled.X.shape[1]
    if labelled.columns is not None:
        names = [str(name) for name in labelled.columns]
    # Many columns without names are pixels, a spectrum or an embedding.
    if width < 2 or (not names and width > MOST_COLUMNS) or result.search.kernel == "precomputed":
        return [], width
    found = _importances(result, _columns_to_try(labelled), width)
    return [(names[j] if names else f"column {j + 1}", fall) for j, fall in found.items()][:_SHOWN], width


def _importances(result: Comparison, columns: list[int], width: int) -> dict[int, float]:
    """Map each column's index to the fall in the true class's mean probability, the largest fall first."""
    random = np.random.default_rng(0)
    n_predictions = int(min(_PREDICTIONS, _CELLS / (len(columns) * width)))
    size = max(n_predictions // len(result.evidence), _FEWEST_ROWS)
    falls = []
    for measurement in result.evidence:
        model = model_of(measurement.search, plain=classifying_model(result) == "svm")
        test = result.experiment.tested.take(measurement.partition.test).of_classes(model.classes)
        if len(test) > 1:
            rows = test.take(np.resize(random.permutation(len(test)), size))
            donors = random.permutation(size)
            before = _credit(model, rows.X, rows.y)
            falls.append([before - _credit(model, _shuffled(rows.X, j, donors), rows.y) for j in columns])
    means = np.mean(falls, axis=0) if falls else np.zeros(0)
    return {columns[place]: float(means[place]) for place in np.argsort(-means, kind="stable")}


def _columns_to_try(labelled: Examples) -> list[int]:
    table = pd.DataFrame(labelled.X).set_axis(range(labelled.X.shape[1]), axis=1)
    if table.shape[1] <= MOST_COLUMNS:
        return list(table.columns)
    numbers = table.select_dtypes("number")
    contrast = (numbers.groupby(labelled.y).mean().std() / numbers.std()).fillna(0)
    return sorted(contrast.reindex(table.columns, fill_value=np.inf).nlargest(MOST_COLUMNS).index)


def _shuffled(X: RawRows, column: int, donors: Array) -> RawRows:
    shuffled = X.copy()
    if isinstance(X, pd.DataFrame):
        shuffled.isetitem(column, subset(X.iloc[:, column], donors).array)
    else:
        shuffled[:, column] = X[donors, column]
    return shuffled


def _credit(model: Model, X: RawRows, y: Array) -> float:
    return float(model.answer(X).probabilities[np.arange(len(y)), np.searchsorted(model.classes, y)].mean())
