"""The sheet of rows to label: building it from the pile's files, and reading it back as a training file.

docs/formats.md describes its columns.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._features.schema import Schema
from usvm._files.errors import FileError, FilePath
from usvm._files.items import files_table
from usvm._files.libsvm import libsvm_tables, pairs_of
from usvm._files.options import Options
from usvm._files.spelling import word
from usvm._files.table import LABELS, Table
from usvm._files.writers import without_apostrophe
from usvm._learn.task.examples import RANDOM, USEFUL, Examples
from usvm._runtime.errors import quoted
from usvm._runtime.types import Array

if TYPE_CHECKING:
    from usvm._learn.task.files import TaskFiles

GUESS, _PICKED, _FILE, _EXCERPT, _ROW, _PAIRS = "guess", "picked", "file", "excerpt", "row", "features"
_KIND, _TYPICAL = "kind", "typical"  # a column, and a `picked` value, in a sheet from `discover`
_EXCERPT_CHARACTERS = 500


def sheet_of(
    rows: Examples,
    guesses: Array,
    files: "TaskFiles",
    folder: Path,
    kinds: Array | None = None,
) -> pd.DataFrame:
    """Return the sheet for these pile rows, with any cluster numbers. Paths are relative to `folder`."""
    schema, sheet = files.schema, cells_of(rows, files, folder)
    group = next((name for name, role in files.roles.items() if role == "group"), None)
    if group is not None and schema.named and group not in sheet:  # a training file needs groups
        sheet[group] = ""
    added: dict[str, Any] = {}
    if not all(files.tables[rows.origin.source(number)[0].title].named for number in rows.numbers):
        added[_ROW] = [rows.origin.places[number] for number in rows.numbers]
    added |= {_PICKED: rows.picked} if kinds is None else {_KIND: kinds, _PICKED: _TYPICAL}
    label = _free_name(_label_name(schema), sheet)
    for name, values in (added | {GUESS: guesses}).items():
        sheet[_free_name(name, [*sheet, label])] = values
    sheet[label] = ""
    return sheet.fillna("")


def cells_of(rows: Examples, files: "TaskFiles", folder: Path) -> pd.DataFrame:
    """Return the rows' cells as they appear in their files, without the labels."""
    tables, schema = files.tables, files.schema
    origins, numbers = zip(*map(rows.origin.source, rows.numbers), strict=True)
    titles = np.array([origin.title for origin in origins])
    are_files = all(tables[title].unit == "file" for title in titles)
    parts, headings = [], dict[str, str]()
    for title in dict.fromkeys(titles):
        own = np.flatnonzero(titles == title)
        table = tables[title].take(np.array(numbers)[own])
        if not (table.names and schema.columns):
            cells = _sparse_cells(rows.take(own), schema)
        elif are_files:
            cells = _file_cells(table, folder)
        else:
            cells = _own_cells(table, schema, folder)
            found = schema.locate(table)[0] if table.named and not schema.named else {}
            headings |= {name: table.names[j] for name, j in found.items()}
        parts.append(pd.DataFrame(cells, index=own))
    sheet = pd.concat(parts).sort_index()
    if not are_files:
        sheet = sheet.reindex(columns=list(dict.fromkeys([*sheet, *schema.columns])))
    if not schema.named:  # the sheet's columns will be matched by position
        sheet = sheet[[name for name in schema.layout if name in sheet] or [_PAIRS]].rename(columns=headings)
    return sheet


def items_in(cells: pd.DataFrame, schema: Schema) -> dict[str, str]:
    """Map each column that holds texts or images to "text" or "image"."""
    if list(cells) in ([_FILE], [_FILE, _EXCERPT]) and _FILE not in schema.encoded:
        return {_EXCERPT: "text"} if _EXCERPT in cells else {_FILE: "image"}
    return schema.encoded


def _free_name(name: str, taken: Iterable[str]) -> str:
    words = set(map(word, taken))
    while word(name) in words:
        name += "_"
    return name


def _own_cells(table: Table, schema: Schema, folder: Path) -> dict[str, Array]:
    """Return the columns under their training names, without the label or an earlier sheet's additions."""
    found, label = schema.locate(table)
    names = {j: name for name, j in found.items()}
    cells = {
        names.get(j, name): table.typed(j)
        for j, name in enumerate(table.names)
        if j != label
        and (j in names or j not in added_columns(table))
        and name not in schema.label_columns
        and (j in names or word(name) != word(_label_name(schema)))
    }
    for name in (name for name, role in schema.encoded.items() if role == "image"):
        cells[name] = _from(folder, table.paths(found[name]))
    return cells


def _file_cells(table: Table, folder: Path) -> dict[str, Array]:
    root = table.path if table.path.is_dir() else table.path.parent
    cells = {_FILE: _from(folder, [root / name for name in table.typed(0)])}
    if table.declared[1] == "text":
        cells[_EXCERPT] = np.array([" ".join(text.split())[:_EXCERPT_CHARACTERS] for text in table.typed(1)])
    return cells


def _sparse_cells(rows: Examples, schema: Schema) -> dict[str, Array]:
    if schema.columns:
        return dict(zip(schema.columns, np.asarray(rows.X).T, strict=True))
    return {_PAIRS: np.array([pairs_of(row, schema.index_base) for row in sparse.csr_matrix(rows.X)])}


def _from(folder: Path, paths: list[Path]) -> Array:
    start = folder.resolve()
    return np.array(
        [Path(os.path.relpath(path.parent.resolve() / path.name, start)).as_posix() for path in paths]
    )


def _label_name(schema: Schema) -> str:
    return schema.label if schema.named and schema.label else "label"


def is_sheet(table: Table, options: Options) -> bool:
    """Whether a table with a `guess` column is a sheet: it has `picked`, or its guesses match its labels."""
    guess, count = table.positions[GUESS], len(table.names)
    guesses = set(table.words(guess, False)) - {None}
    labels = (set(table.words(j, False)) - {None} for j in range(guess + 1, min(guess + 2, count)))
    are_labels = any(2 * len(guesses & own) >= min(len(guesses), len(own)) for own in labels)
    return (are_labels or len(added_columns(table)) > 1) and guess not in map(table.find, options.keep)


def has_piles_form(sheet: Table) -> bool:
    """Whether the sheet's columns show the format in which the pile must be read."""
    return word(sheet.names[added_columns(sheet)[0] - 1]) not in (_ROW, _EXCERPT)


def as_leading(table: Table, options: Options) -> Table:
    """Prepare a table with a `guess` column to determine the roles, when all training files have one."""
    if not is_sheet(table, options):
        return table
    if not has_piles_form(table):
        problem = (
            "is a labelling sheet, which does not show the format of the training data. Give the original "
            "training file too."
        )
        raise FileError(table.path, problem)
    sheet = _as_typed(table, list(range(len(table.names))))
    sheet.declared |= dict.fromkeys(added_columns(table), "dropped")
    sheet.picked, sheet.marks_strangers = _picked(table), True
    sheet.note(
        f"looks like a labelling sheet, so {quoted(GUESS)} is not used as a feature. To use it, name it in "
        "--keep."
    )
    return sheet


def read_sheet(source: FilePath, options: Options, schema: Schema) -> Table | None:
    """Read a sheet as a table in the training data's format. Return None if the file is not a sheet."""
    head = None
    for encoding in "utf-8", options.encoding:  # as usvm wrote it, or as the user's spreadsheet saved it
        own = replace(options, header=True, examples_in=None, encoding=encoding)
        with suppress(FileError):  # the file may still be readable with the user's options
            head = next(schema.read_pieces(source, own))
            break
    if head is None or GUESS not in head.positions or GUESS in map(word, schema.columns):
        return None
    sheet = schema.read(source, own)
    label = sheet.find_label(_label_name(schema))
    added = {label, *added_columns(sheet)}
    added.add(None if _ROW in schema.positions else sheet.positions.get(_ROW))
    kept = [j for j in range(len(sheet.names)) if j not in added]
    if not schema.named:  # columns are matched by position, so drop any that the user added after the guess
        kept = [j for j in kept if j < sheet.positions[GUESS]]
    table = _as_typed(sheet, kept)
    if not schema.columns:
        pairs = table.typed(table.find(_PAIRS))
        table = replace(
            next(libsvm_tables(sheet.path, ["\n".join(f"0 {row}" for row in pairs)])), lines=sheet.lines
        )
    elif (
        len(schema.encoded) == 1
        and _FILE in table.positions
        and word(next(iter(schema.encoded))) not in table.positions
    ):
        names = [Path(name) for name in table.typed(table.positions[_FILE])]
        table = files_table(
            sheet.path, sheet.path.parent, names, next(iter(schema.encoded.values())), options.encoding
        )
        table.lines, table.unit = sheet.lines, sheet.unit
    table.cells[LABELS], table.picked = sheet.text(label or 0), _picked(sheet)
    table.marks_strangers = True
    return table


def added_columns(table: Table) -> list[int]:
    """Return the positions of the columns that a sheet adds: any `kind` and `picked`, then `guess`."""
    if (guess := table.positions.get(GUESS)) is None:
        return []
    if (picked := _picked_column(table)) is None:
        return [guess]
    kinds = _called(_KIND, table) if _TYPICAL in table.words(picked, False) else []
    # The label column may also be called "kind", so prefer the one just before `picked`.
    return [*sorted(kinds, key=lambda j: j != picked - 1)[:1], picked, guess]


def _called(name: str, table: Table) -> list[int]:
    return [j for j, own in enumerate(table.names) if word(own).rstrip("_") == name]


def _picked_column(table: Table) -> int | None:
    """Find the sheet's `picked` column by its values, since the user's data may have one of that name."""
    ways = {RANDOM, USEFUL, _TYPICAL}
    return next((j for j in _called(_PICKED, table)[::-1] if ways & set(table.words(j, False))), None)


def _picked(sheet: Table) -> Array:
    """Return how each row was picked. A row that is not marked as random counts as useful."""
    j = _picked_column(sheet)
    is_random = np.zeros(len(sheet), bool) if j is None else sheet.words(j, False) == RANDOM
    return np.where(is_random, RANDOM, USEFUL)


def _as_typed(table: Table, columns: list[int]) -> Table:
    """Return these columns, without the apostrophes that stop a spreadsheet from evaluating formulas."""
    header = [table.header[j] for j in columns]
    bare = Table(table.path, table.lines, header, unit=table.unit, decimal=table.decimal, notes=table.notes)
    return bare.fill(enumerate(list(map(without_apostrophe, table.typed(j))) for j in columns))
