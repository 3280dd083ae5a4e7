"""Callers' rows: counted, cut, and checked into the one form that the engine takes."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing, check_array

from usvm._errors import InputError, checking_input
from usvm._types import Array, RawRows, Rows

ROW_FORM: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}


def count(rows: RawRows) -> int:
    if rows is None or isinstance(rows, list | tuple):
        return len(rows or ())
    return int(rows.shape[0] if hasattr(rows, "shape") else len(np.asarray(rows)))


def indexable(X: RawRows) -> RawRows:
    """Rows that can be indexed by number, not yet checked: a preprocessor may take text and gaps."""
    if sp.issparse(X):
        return X.tocsr()
    return X if hasattr(X, "shape") or isinstance(X, list) else np.asarray(X)


def subset(X: RawRows, rows: Array) -> RawRows:
    return X[rows] if isinstance(X, np.ndarray) else _safe_indexing(X, rows)


def as_rows(X: RawRows, name: str = "X") -> Rows:
    """Finite float64 rows, as an array or a CSR matrix without repeated entries. `X` is never written to."""
    with checking_input():
        return canonical(check_array(X, input_name=name, **ROW_FORM))


def canonical(X: RawRows) -> Rows:
    if sp.issparse(X):
        X = sp.csr_matrix(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    rows: Rows = X
    return rows


def unwrap(U: RawRows) -> RawRows:
    """The rows of `U` or `(U,)`; None if there are none."""
    if isinstance(U, tuple) and len(U) == 1 and not isinstance(U[0], str):
        U = U[0]
    return U if count(U) else None


def aligned(U: RawRows, names: Any, name: str) -> RawRows:
    """A data frame's columns in the order of the training columns, `names`."""
    if names is None or not hasattr(U, "columns") or not all(isinstance(column, str) for column in U.columns):
        return U
    if differing := set(names) ^ set(U.columns):
        raise InputError(
            f"{name} and X have different feature names (columns): {sorted(differing, key=str)[:5]}."
        )
    return U[list(names)]


def as_rows_like(U: RawRows, width: int, names: Any, name: str) -> Rows:
    """Other rows, checked against the training rows' width and column names; zero rows if there are none."""
    if (U := unwrap(U)) is None:
        return np.empty((0, width))
    rows = as_rows(aligned(U, names, name), name)
    if rows.shape[1] != width:
        raise InputError(f"{name} has {rows.shape[1]} features, but X has {width} features.")
    return rows
