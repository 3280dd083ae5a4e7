"""Tables whose cells have types: workbooks, Parquet and data frames."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from usvm._files import limits
from usvm._files.errors import FileError, listed, quoted, reading
from usvm._files.layout import grid_table
from usvm._files.options import Options
from usvm._files.spelling import word
from usvm._files.table import Table

FEW_ROWS = 20  # a data frame with no more is quicker to take apart as Python objects


def read_workbook(path: Path, sheet: str | None, options: Options) -> Table:
    """Read the named sheet, or else the visible one with the most cells."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with reading(path, "a workbook"), path.open("rb") as file:
        limits.check_archive(path)
        book = CalamineWorkbook.from_filelike(file)
        sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        names = [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
        if sheet is not None:
            names = [one.name for one in sheets if word(one.name) == word(sheet)]
        if not names:
            raise FileError(path, f"has no sheet {quoted(sheet)}, only {listed(book.sheet_names)}.")
        chosen = max(map(book.get_sheet_by_name, names), key=lambda one: one.height * one.width)
        rows = [[_text(value, options.decimal) for value in row] for row in chosen.to_python(False)]
        for (top, left), (bottom, _) in chosen.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    table = grid_table(path, list(enumerate(rows, 1)), "row", options)
    if len(names) > 1:
        table.note(f"read the largest sheet, {quoted(chosen.name)}. Choose another as {path.name}:SHEET.")
    return table


def read_parquet(path: Path) -> Table:
    """Read a Parquet file. A column of lists becomes a column for each position, and pandas's index an id."""
    from pyarrow import parquet

    with reading(path, "Parquet"), parquet.ParquetFile(path) as file:
        about = file.metadata
        groups = list(map(about.row_group, range(about.num_row_groups)))
        values = sum(group.column(j).num_values for group in groups for j in range(about.num_columns))
        limits.check_size(path, max(sum(group.total_byte_size for group in groups), 8 * values))
        content = file.read()
        named = zip(content.column_names, content.columns, strict=True)
        names, columns = zip(*(pair for one in named for pair in _flat(path, *one)), strict=True)
        table = Table(path, range(1, len(content) + 1), names).fill(enumerate(columns))
        index = (content.schema.pandas_metadata or {}).get("index_columns", [])
    for j, name in enumerate(names):
        if name in index and len(table.text(j).unique()) == len(table):
            table.declared[j] = "id"
    return table


def turn(table: Table, options: Options) -> Table:
    """Make an example of each column, named by the ids if there are any."""
    order = sorted(range(len(table.names)), key=lambda j: table.declared.get(j) != "id")
    rows = [[table.names[j], *table.typed(j)] for j in order]
    return grid_table(table.path, list(enumerate(rows, 1)), "column", replace(options, examples_in=None))


def frame_table(X: Any) -> Table:
    """Take a data frame or an array from a caller in Python."""
    names: list[Any] = X.columns.tolist() if isinstance(X, pd.DataFrame) else [None]
    header = names if set(map(type, names)) <= {str, np.str_} else [""] * X.shape[1]
    if isinstance(X, pd.DataFrame) and len(X) > FEW_ROWS:
        numeric = np.array([dtype.kind in "iuf" for dtype in X.dtypes], dtype=bool)
        numbers = X.loc[:, numeric].to_numpy(float, na_value=np.nan)
        others = X.loc[:, ~numeric].to_numpy(object)
    else:
        X = np.asarray(X)
        kinds = np.frompyfunc(type, 1, 1)(X if X.dtype == object else X[:1])
        numeric = ((kinds == float) | (kinds == int)).all(axis=0)  # noqa: E721
        numbers, others = X[:, numeric], X[:, ~numeric].astype(object)
    texts = [list(map(str, column)) for column in np.where(pd.isna(others), "", others).T]
    cells = dict(zip(np.flatnonzero(~numeric).tolist(), texts, strict=True))
    table = Table(Path("X"), range(1, len(X) + 1), header, cells=cells)
    table.matrix[:, numeric] = numbers
    return table


def _flat(path: Path, name: str, column: Any) -> list[tuple[str, Any]]:
    if not pa.types.is_nested(column.type):
        return [(name, column)]
    lengths = [] if pa.types.is_struct(column.type) else pc.unique(pc.list_value_length(column)).drop_null()
    if len(lengths) != 1:
        raise FileError(path, f"has records, or lists of different lengths, in {quoted(name)}.")
    return [(f"{name} {j + 1}", pc.list_element(column, j)) for j in range(lengths[0].as_py())]


def _text(value: object, decimal: str | None) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal or ".")
    return str(value)
