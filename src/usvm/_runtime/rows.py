"""Counting, slicing and validating the caller's rows, and converting them to the engine's one form."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.validation import validate_data

from usvm._runtime.errors import InputError, checking_input
from usvm._runtime.types import Array, RawRows, Rows, canonical, from_arrow, is_sparse

ROW_FORM: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}


def count(rows: RawRows) -> int:
    if rows is None or isinstance(rows, list | tuple):
        return len(rows or ())
    return int(rows.shape[0] if hasattr(rows, "shape") else len(np.asarray(rows)))


def indexable(X: RawRows) -> RawRows:
    """Return X in an indexable form, unvalidated: a preprocessor may accept text and missing values."""
    if sp.issparse(X):
        return X.tocsr()
    return from_arrow(X) if hasattr(X, "shape") or isinstance(X, list) else np.asarray(X)


def subset(X: RawRows, rows: Array) -> RawRows:
    return X[rows] if isinstance(X, np.ndarray) else _safe_indexing(X, rows)


def concatenated(parts: Sequence[RawRows]) -> RawRows:
    """Concatenate sets of unvalidated rows into the form of the first set, or into CSR if any is sparse."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if any(map(sp.issparse, parts)):
        return sp.vstack(list(map(sp.csr_matrix, parts)), format="csr")
    if hasattr(first, "iloc") and first.ndim == 2:
        import pandas as pd

        frames = [pd.DataFrame(part).set_axis(first.columns, axis=1) for part in parts]
        together = pd.concat(frames, ignore_index=True).infer_objects()
        for j, (name, column) in enumerate(first.items()):  # the first set decides what a column holds
            if isinstance(column.dtype, pd.CategoricalDtype):
                together.isetitem(j, together.iloc[:, j].astype("category"))
            elif column.dtype.kind in "iuf" and column.notna().any():
                try:
                    together.isetitem(j, pd.to_numeric(together.iloc[:, j]))
                except ValueError as error:
                    raise InputError(
                        f"Column {name!r} holds numbers in X, but not in the other rows: {error}"
                    ) from error
        return together
    if getattr(first, "ndim", 0) > 1:
        return np.concatenate(parts)
    return [row for part in parts for row in part]


def features_of(X: RawRows) -> tuple[int | None, list[str] | None]:
    """Return the number of features in X and their names. Each is None if scikit-learn cannot find it."""
    if isinstance(X, list | tuple | np.ndarray) and len(X) and getattr(X[0], "ndim", 0) > 1:
        return None, None  # images as arrays, whose height scikit-learn would take for that number
    found = _Features()
    with checking_input():
        validate_data(found, X, skip_check_array=True)
    return getattr(found, "n_features_in_", None), list(getattr(found, "feature_names_in_", [])) or None


class _Features(BaseEstimator):  # type: ignore[misc]
    """A dummy estimator on which `validate_data` records the number and names of the features."""


def as_rows(X: RawRows, name: str = "X") -> Rows:
    """Validate X and return finite float64 rows, as an array or canonical CSR matrix. X is not modified."""
    with checking_input():
        return canonical(check_array(X, input_name=name, **ROW_FORM))


def unwrap(U: RawRows) -> RawRows:
    """The rows of `U` or `(U,)`; None if there are none."""
    if isinstance(U, tuple) and len(U) == 1 and not isinstance(U[0], str):
        U = U[0]
    return U if count(U) else None


def aligned(U: RawRows, like: RawRows, title: str) -> RawRows:
    """Check that U has the columns of the training rows `like`, and put named columns in the same order."""
    if _has_named_columns(U) and _has_named_columns(like):
        names = list(like.columns)
        if differing := set(names) ^ set(U.columns):
            raise InputError(
                f"{title} and X have different feature names (columns): {sorted(differing)[:5]}."
            )
        return U if list(U.columns) == names else U[names]
    if getattr(U, "ndim", 0) == getattr(like, "ndim", 0) == 2 and U.shape[1] != like.shape[1]:
        raise InputError(f"{title} has {U.shape[1]} features, but X has {like.shape[1]} features.")
    if getattr(U, "ndim", 0) == 1 and getattr(like, "ndim", 0) == 2 and like.shape[1] > 1 and len(U):
        raise InputError(f"{title} has one dimension, but X has rows of {like.shape[1]} features.")
    return U


def _has_named_columns(rows: RawRows) -> bool:
    return hasattr(rows, "columns") and all(isinstance(name, str) for name in rows.columns)


def as_rows_like(U: RawRows, like: RawRows, title: str) -> Rows:
    """Validate U as `as_rows` does, and align it with the training rows `like`. An empty U gives no rows."""
    if (U := unwrap(U)) is None:
        return np.empty((0, like.shape[1]))
    rows: Rows = aligned(as_rows(aligned(U, like, title), title), like, title)
    return rows


def row_hashes(X: Rows) -> list[int]:
    """Return a hash of each row. Hashes are comparable only within one process."""
    if is_sparse(X):
        return [hash((X.indices[a:b].tobytes(), X.data[a:b].tobytes())) for a, b in pairwise(X.indptr)]
    return [hash((row + 0.0).tobytes()) for row in X]  # −0.0 becomes 0.0
