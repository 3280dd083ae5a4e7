"""Tables whose cells have types: workbooks, Parquet and Stata."""

import json
import re
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from usvm._files import limits
from usvm._files.errors import FileError, reading
from usvm._files.layout import grid_table
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, is_number, word
from usvm._files.table import Table, strings, text_of
from usvm._runtime.errors import listed, quoted

_SHOWN = 200  # characters kept of a record or of bytes, when the cell is used as an id


def read_workbook(path: Path, sheet: str | None, options: Options) -> Table:
    """Read the named sheet, or else the visible one with the most cells."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with reading(path, "a workbook"), path.open("rb") as file:
        limits.check_archive(path)
        book = CalamineWorkbook.from_filelike(file)
        sheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        names = [about.name for about in sheets if about.visible == SheetVisibleEnum.Visible]
        if sheet is not None:
            names = [about.name for about in sheets if word(about.name) == word(sheet)]
        if not names:
            raise FileError(path, f"has no sheet {quoted(sheet)}, only {listed(book.sheet_names)}.")
        chosen = max(map(book.get_sheet_by_name, names), key=lambda cells: cells.height * cells.width)
        rows = [[text_of(value, options.decimal) for value in row] for row in chosen.to_python(False)]
        for (top, left), (bottom, _) in chosen.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        percentages = _percent_cells(path, chosen.name) if options.width else []
    table = grid_table(path, list(enumerate(rows, 1)), "row", options)
    if percentages:  # a model may have been trained on 0.9 or on 90%
        rows = [list(row) for row in rows]
        for i, j, share in percentages:
            rows[i][j] = text_of(round(100 * share, 12), options.decimal) + "%"
        table.shown = grid_table(path, list(enumerate(rows, 1)), "row", options).cells
    if len(names) > 1:
        table.note(f"read the largest sheet, {quoted(chosen.name)}. Choose another as {path.name}:SHEET.")
    return table


def _percent_cells(path: Path, sheet: str) -> list[tuple[int, int, float]]:
    """Return (row, column, value) for each cell formatted as a percentage. Calamine reads no formats."""
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:

        def elements(member: str, pattern: str) -> list[ElementTree.Element]:
            is_there = member in archive.namelist()
            return ElementTree.fromstring(archive.read(member)).findall(pattern) if is_there else []

        formats = {"9", "10"} | {  # Excel's built-in percentage formats
            own.get("numFmtId")
            for own in elements("xl/styles.xml", "{*}numFmts/*")
            if "%" in re.sub(r'"[^"]*"|\\.', "", own.get("formatCode", ""))
        }
        styles = elements("xl/styles.xml", "{*}cellXfs/*")
        wanted = {str(number) for number, style in enumerate(styles) if style.get("numFmtId") in formats}
        if not wanted:
            return []
        about = next(own for own in elements("xl/workbook.xml", "{*}sheets/*") if own.get("name") == sheet)
        link = next(value for key, value in about.items() if key.endswith("}id"))
        targets = {
            own.get("Id"): own.get("Target", "") for own in elements("xl/_rels/workbook.xml.rels", "*")
        }
        cells = elements("xl/" + targets[link].removeprefix("/xl/"), "{*}sheetData/*/{*}c[@s][@r]")
    found = []
    for cell in cells:
        if cell.get("s") in wanted and cell.get("t", "n") == "n" and (value := cell.findtext("{*}v")):
            letters = cell.attrib["r"].rstrip("0123456789")
            column = sum(26**place * (ord(letter) - 64) for place, letter in enumerate(reversed(letters)))
            found.append((int(cell.attrib["r"].removeprefix(letters)) - 1, column - 1, float(value)))
    return found


def read_parquet(path: Path, options: Options) -> Table:
    """Read a Parquet file, including the column metadata that pandas and Hugging Face store in it."""
    from pyarrow import parquet

    with reading(path, "Parquet"), parquet.ParquetFile(path) as file:
        about = file.metadata
        groups = list(map(about.row_group, range(about.num_row_groups)))
        values = sum(group.column(j).num_values for group in groups for j in range(about.num_columns))
        limits.check_size(path, max(sum(group.total_byte_size for group in groups), 8 * values))
        content = file.read()
        pandas = content.schema.pandas_metadata or {}
        table = _of_arrow(path, _with_class_names(content, options), options)
        categories = [
            column["field_name"]
            for column in pandas.get("columns", [])
            if column["pandas_type"] == "categorical"
        ]
        for j, name in enumerate(table.header):
            if name in categories:
                table.declared[j] = "category"
            is_index = name in pandas.get("index_columns", [])
            if is_index and (name.startswith("__index_level_") or len(table.text(j).unique()) == len(table)):
                table.declared[j] = "id"
    return table


def read_stata(path: Path, options: Options) -> Table:
    """Read a Stata file. Value labels replace a column's numbers if all have one, or if it is categorical."""
    with reading(path, "a Stata file"), warnings.catch_warnings(action="ignore"):
        numbers = pd.read_stata(path, convert_categoricals=False)
        frame = _with_value_labels(path, list(numbers))
        labelled = [name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
        worded = set(map(word, options.categorical))
        if options.label and not options.numbered_classes:
            worded.add(word(options.label))
        named = [
            name
            for name in labelled
            if word(name) in worded
            or (not options.known and all(isinstance(label, str) for label in frame[name].cat.categories))
        ]
        words = {
            name: frame[name].cat.rename_categories(lambda label: text_of(label, None)) for name in named
        }
        table = _of_arrow(path, pa.table(numbers.assign(**words)), options)
    table.declared |= {table.find(name): "category" for name in named}
    if unclear := [name for name in numbers if name not in frame]:
        table.note(
            f"read {listed(unclear)} as numbers, since two values share a value label. If a column holds "
            "category codes, name it in --categorical."
        )
    return table


def _with_value_labels(path: Path, names: list[str]) -> pd.DataFrame:
    """Read columns with their value labels, skipping any that pandas refuses for a repeated label."""
    try:
        return pd.read_stata(path, columns=names)
    except ValueError:
        half = len(names) // 2
        parts = [_with_value_labels(path, some) for some in (names[:half], names[half:]) if half]
        return pd.concat(parts, axis=1) if parts else pd.DataFrame()


def _with_class_names(content: Any, options: Options) -> Any:
    """Turn Hugging Face's class numbers (−1 for none) into names, unless flags or the model use numbers."""
    features = (
        json.loads((content.schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features")
    )
    if options.numbered_classes or any(
        is_number(label or "") for label in [*options.classes, options.universum_label]
    ):
        return content
    for name, feature in (features or {}).items():
        if (
            isinstance(feature, dict)
            and feature.get("_type") == "ClassLabel"
            and name in content.column_names
        ):
            names = pa.array(feature["names"]).take(
                pc.if_else(pc.less(content[name], 0), None, content[name])
            )
            content = content.set_column(content.column_names.index(name), name, names)
    return content


def _of_arrow(path: Path, content: Any, options: Options) -> Table:
    """Convert an Arrow table. Equally long lists give a column per position; other structures are ids."""
    whole = set(map(word, [*options.drop, *options.id, *options.categorical]))
    names, columns, structured = [], [], []
    for name, column in zip(content.column_names, content.columns, strict=True):
        if word(name) not in whole and (length := _common_length(column)):
            names += [f"{name} {j + 1}" for j in range(length)]
            columns += [pc.list_element(column, j) for j in range(length)]
            continue
        if not _has_text_form(column):
            structured.append(len(names))
            column = strings(["" if cell is None else str(cell)[:_SHOWN] for cell in column.to_pylist()])
        names.append(name)
        columns.append(column)
    table = Table(path, range(1, len(content) + 1), names).fill(enumerate(columns))
    table.literal = {j for j, column in enumerate(columns) if not pa.types.is_primitive(column.type)}
    for j in (j for j in structured if word(names[j]) not in LABEL_NAMES):
        table.declared[j] = "id"
        if word(names[j]) not in whole:
            table.note(
                f"left out {quoted(names[j])}, which holds records, bytes or lists of different lengths."
            )
    return table


def _common_length(column: Any) -> int:
    """Return the length that a column's lists of plain values share, or 0 if there is none."""
    if not (pa.types.is_nested(column.type) and hasattr(column.type, "value_type")):
        return 0
    lengths = pc.unique(pc.list_value_length(column)).drop_null()
    return (
        int(lengths[0].as_py()) if len(lengths) == 1 and not pa.types.is_nested(column.type.value_type) else 0
    )


def _has_text_form(column: Any) -> bool:
    if pa.types.is_primitive(column.type):
        return True
    try:
        strings(column)
    except pa.ArrowException:
        return False
    return not isinstance(column.type, pa.BaseExtensionType)


def turn(table: Table, options: Options) -> Table:
    """Transpose a table so that each column becomes an example. Any ids become the header."""
    order = sorted(range(len(table.names)), key=lambda j: table.declared.get(j) != "id")
    rows = [[table.names[j], *table.typed(j)] for j in order]
    return grid_table(table.path, list(enumerate(rows, 1)), "column", replace(options, examples_in=None))
