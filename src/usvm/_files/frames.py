"""Converting a Python caller's rows into the same `Table` that a file gives."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from usvm._files.dialect import decimal_mark
from usvm._files.layout import HEAD_ROWS
from usvm._files.table import Table, text_of
from usvm._runtime.errors import InputError, quoted
from usvm._runtime.types import RawRows, from_arrow, is_sparse

CALLER = Path("X")  # stands for the file in messages


def as_table(X: RawRows, takes_items: bool) -> Any:
    """Return X as a data frame, sparse matrix or 2-D array. With `takes_items`, a list is one column."""
    if isinstance(X, str | os.PathLike):
        raise InputError(f"X is one {type(X).__name__}. Pass a list, such as [{quoted(X)}], or a data frame.")
    if isinstance(X := from_arrow(X), pd.Series):
        return X.to_frame()
    if isinstance(X, pd.DataFrame) or is_sparse(X):
        rows: Any = X
    elif takes_items and is_list_of_items(X):
        rows = np.fromiter(X, object)[:, None]
    else:
        try:
            rows = np.asarray(X)
        except ValueError as error:
            raise InputError("The rows of X differ in length.") from error
        if rows.dtype.kind not in "biufcmM":
            rows = np.asarray(X, dtype=object)
    if rows.ndim != 2:
        raise InputError(
            f"X must have two dimensions, a row for each example; got {rows.ndim}. Reshape your data."
        )
    return rows


def is_list_of_items(X: RawRows) -> bool:
    """Whether X is one-dimensional and holds only texts, paths and missing values."""
    if not isinstance(X, list | tuple) and getattr(X, "ndim", 0) != 1:
        return False
    are_given = [isinstance(item, str | os.PathLike) for item in X]
    return all(is_given or pd.isna(item) is True for item, is_given in zip(X, are_given, strict=True))


def names_of(rows: Any) -> list[str] | None:
    if not isinstance(rows, pd.DataFrame):
        return None
    names: list[Any] = rows.columns.tolist()
    return names if all(isinstance(name, str) for name in names) else None


def holds_numbers_only(rows: Any) -> bool:
    """Whether all dtypes are numeric or boolean. No cell is inspected."""
    return _kinds_in(rows) <= set("biuf")


def _kinds_in(rows: Any) -> set[str]:
    dtypes = set(rows.dtypes.tolist()) if isinstance(rows, pd.DataFrame) else {rows.dtype}
    return {dtype.kind for dtype in dtypes}


def frame_table(rows: Any, decimal: str | None = None, as_given: Collection[int] = ()) -> Table:
    """Make a `Table` from a data frame or an array. The `as_given` columns are not parsed as numbers."""
    header = names_of(rows) or [""] * rows.shape[1]
    table = Table(CALLER, range(1, len(rows) + 1), header, decimal=decimal, is_callers=True)
    if not as_given and _kinds_in(rows) <= set("iuf"):  # faster than inspecting each column
        table.matrix[:] = rows.to_numpy(float, na_value=np.nan) if isinstance(rows, pd.DataFrame) else rows
        return table
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows, dtype=rows.dtype, copy=False)
    kinds = np.array([dtype.kind for dtype in frame.dtypes.array])
    kinds[list(as_given)] = "-"
    if "O" in kinds:
        frame = frame.infer_objects()
        kinds = np.where(kinds == "O", [dtype.kind for dtype in frame.dtypes.array], kinds)
    if "c" in kinds:
        raise InputError("Complex data not supported: X holds complex numbers.")

    def columns_of(wanted: str) -> list[int]:
        return [j for j, kind in enumerate(kinds.tolist()) if kind in wanted]

    if numeric := columns_of("iuf"):
        table.matrix[:, numeric] = frame.take(numeric, axis=1).to_numpy(float, na_value=np.nan)
    for j in columns_of("m"):
        table.fill([(j, pa.chunked_array([pa.array(frame.iloc[:, j])]))])
    for j in columns_of("M"):
        table.fill([(j, pa.array(pd.to_datetime(frame.iloc[:, j], utc=True).dt.tz_localize(None)))])
    if others := columns_of("-bOSUV"):
        table.objects = dict(zip(others, frame.take(others, axis=1).astype(object).to_numpy().T, strict=True))
    return table.fill((j, table.texts_of_objects(j)) for j in others if kinds[j] != "-")


def decimal_of(rows: Any) -> str | None:
    """Detect the decimal mark from text cells in the first rows, or else "." if those rows have fractions."""
    head = pd.DataFrame(rows[:HEAD_ROWS])
    texts = head.select_dtypes(exclude=["number", "bool"]).to_numpy(object)
    records = [[text_of(cell, None) for cell in row if isinstance(cell, str)] for row in texts]
    has_fractions = (head.select_dtypes("floating").astype(float) % 1 > 0).any(axis=None)
    return decimal_mark(CALLER, list(enumerate(records, 1)), ",", "." if has_fractions else None)
