"""From rows as they stand in the user's files to what a stored model takes."""

import os
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._errors import InputError
from usvm._files.errors import quoted
from usvm._files.items import items_table
from usvm._files.records import flattened
from usvm._files.schema import Schema
from usvm._files.table import LABELS, Role, Table
from usvm._files.typed import frame_table
from usvm._model.model import Model
from usvm._types import Array, RawRows, from_arrow, is_sparse


def features_for(model: Model, schema: Schema, table: Table, found: dict[str, int]) -> tuple[RawRows, Array]:
    """As `Schema.features`, but with names for a scaler of scikit-learn's, which asks for them."""
    (features, unseen), front = schema.features(table, found), next(iter(model.transformers), None)
    if hasattr(front, "feature_names_in_") and not hasattr(front, "ignores_labels"):
        features = pd.DataFrame(features, columns=schema.columns)
    return features, unseen


def located(X: RawRows, schema: Schema) -> tuple[Table, dict[str, int]]:
    """A caller's rows as a table, and where it has the training table's columns."""
    table = _table_of(from_arrow(X), schema)
    if not len(table):
        raise InputError("X has no rows.")
    label = None if isinstance(X, pd.DataFrame) else LABELS  # an array holds no labels
    return table, schema.locate(table, label)[0]


def _table_of(X: RawRows, schema: Schema) -> Table:
    if is_sparse(X):
        rows = sparse.csr_matrix(X, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        shift, (count, width) = schema.index_base * schema.indexed, rows.shape
        rows = sparse.csr_matrix((rows.data, rows.indices + shift, rows.indptr), (count, width + shift))
        return Table(Path("X"), range(1, count + 1), [], rows, indexed=schema.indexed)
    if isinstance(X, str | os.PathLike):
        raise InputError(f"X is one {type(X).__name__}. Pass a list, such as [{quoted(X)}], or a data frame.")
    if not isinstance(X, pd.DataFrame | np.ndarray):
        X = np.asarray(X, dtype=object)
    if X.ndim == 1 and len(schema.encoded) == 1:
        if not all(isinstance(item, str | os.PathLike) or pd.isna(item) is True for item in X):
            raise InputError("X must be a list of texts or of image paths, or have two dimensions.")
        (role,) = schema.encoded.values()
        return items_table(Path("X"), ["" if pd.isna(item) else str(item) for item in X], cast(Role, role))
    if X.ndim != 2:
        raise InputError(f"X must have two dimensions, a row for each example; got {X.ndim}.")
    return frame_table(
        flattened(X, schema.positions, schema.layout) if isinstance(X, pd.DataFrame) else X, schema.decimal
    )
