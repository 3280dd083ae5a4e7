"""A caller's table, checked and split into numbers and other cells."""

import re
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._errors import InputError
from usvm._files.units import iso_seconds
from usvm._types import Array, RawRows, Rows, from_arrow, is_sparse


def as_table(X: RawRows) -> Any:
    """A data frame, a sparse matrix or an array, of two dimensions."""
    if isinstance(X := from_arrow(X), pd.Series):
        return X.to_frame()
    if not is_sparse(X) and not isinstance(X, pd.DataFrame):
        try:
            array = np.asarray(X)
        except ValueError as error:
            raise InputError("The rows of X differ in length.") from error
        X = array if array.dtype.kind in "biufc" else np.asarray(X, dtype=object)
    if X.ndim != 2:
        raise InputError(f"X must have two dimensions, a row for each example; got {X.ndim}.")
    return X


def names_of(table: Any) -> list[str] | None:
    if not isinstance(table, pd.DataFrame):
        return None
    names: list[Any] = table.columns.tolist()
    return names if all(isinstance(name, str) for name in names) else None


def worded_columns(table: Any) -> list[int]:
    """The positions of the columns that hold neither numbers nor dates."""
    if not isinstance(table, pd.DataFrame) and table.dtype != object:
        return []
    frame = pd.DataFrame(table).infer_objects()
    others = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "biufc"]
    return [j for j in others if _seconds(frame.iloc[:, j].to_numpy(object)) is None]


def split(table: Any, others: list[int]) -> tuple[Rows, Array]:
    """The numeric columns in float64, with NaN for a gap, and the `others` as objects."""
    if not others:
        return _numbers(table), np.empty((table.shape[0], 0), dtype=object)
    if is_sparse(table):
        raise InputError("X is a sparse matrix, but some of its columns must hold text.")
    numeric = np.delete(np.arange(table.shape[1]), others)
    if isinstance(table, pd.DataFrame):
        return _numbers(table.iloc[:, numeric]), table.iloc[:, others].astype(object).to_numpy()
    return _numbers(table[:, numeric]), table[:, others].astype(object, copy=False)


def _seconds(cells: Array) -> Array | None:
    """Those of a column of dates or durations; None for any other."""
    is_filled = ~pd.isna(cells)
    first = cells[is_filled.argmax()]
    if isinstance(first, timedelta):
        return np.asarray(pd.to_timedelta(cells).total_seconds())
    if not re.match(r"\d{4}-\d\d-\d\d", str(first)):
        return None
    seconds = iso_seconds(list(map(str, cells)))
    return seconds if np.isfinite(seconds[is_filled]).all() else None


def _numbers(table: Any) -> Rows:
    values = table.to_numpy() if isinstance(table, pd.DataFrame) else table
    if values.dtype.kind in "mM":
        values = pd.DataFrame(values).astype(object).to_numpy()
    if values.dtype.kind == "c":
        raise InputError("X holds complex numbers.")
    numbers: Rows
    if is_sparse(values):
        matrix = sparse.csr_matrix(values, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        if not np.isfinite(matrix.data).all():
            raise InputError("X is sparse and contains NaN or infinity.")
        numbers = matrix
        return numbers
    if values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values)
        for column in values.T if len(values) else ():
            if (seconds := _seconds(column)) is not None:
                column[:] = seconds
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"X has something else in a column of numbers: {error}.") from error
    if np.isinf(numbers).any():
        raise InputError("X contains infinity.")
    return numbers
