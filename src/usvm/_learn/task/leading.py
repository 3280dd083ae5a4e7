"""The table that gives the columns of a task's files their roles."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from usvm._files.errors import FileError, FilePath
from usvm._files.formats import read_table, read_tables
from usvm._files.items import items_table
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, word
from usvm._files.table import LABELS, Table, strings
from usvm._learn.labelling import sheet
from usvm._learn.labelling.corrections import has_corrections


def leading_table(
    train: list[str], piles: Sequence[FilePath], has_names: bool, options: Options
) -> tuple[str | None, Table]:
    """The first training file that is surely no sheet, with its name; or else a sheet, or the pile with None.

    fastText has no names for its text and its label, so a table of those two columns comes before it.
    """
    if not train:
        return None, _without_labels(piles[0], options)
    tables = ((name, read_table(name, options)) for name in train)
    name, first = next(tables)
    if has_corrections(first):
        raise FileError(name, "corrects the labels of other files. Give it after those.")
    if sheet.GUESS in first.positions:
        if other := next((other for other in tables if sheet.GUESS not in other[1].positions), None):
            return other
        if piles and sheet.is_sheet(first, options) and (has_names or not sheet.has_piles_form(first)):
            return None, _without_labels(piles[0], options)
        return name, sheet.as_leading(first, options)
    if first.declared == {0: "text"} and first.unit == "line":
        return next((other for other in tables if len(other[1].names) == 2), (name, first))
    return name, first


def _without_labels(pile: FilePath, options: Options) -> Table:
    """As a training table whose labels are all blank."""
    table = _pile_table(pile, options)
    blanks = strings([""] * len(table))
    if LABELS in table.cells or not table.named:
        table.cells[LABELS] = blanks
        return table
    names = [name for name in LABEL_NAMES if name != "y"] if options.label is None else [word(options.label)]
    label = next((table.positions[name] for name in names if name in table.positions), len(table.names))
    if label == len(table.names):
        matrix = np.column_stack([table.matrix, np.full(len(table), np.nan)])
        table = replace(table, header=[*table.header, options.label or "label"], matrix=matrix)
    table.cells[label], table.declared[label] = blanks, "label"
    return table


def _pile_table(pile: FilePath, options: Options) -> Table:
    """With no training file to go by, lines of words are texts."""
    as_texts = replace(options, texts=["text"], n_features=1)
    table = read_table(pile, as_texts)
    if table.declared != {0: "text"} or LABELS in table.cells:
        return table
    texts = table.typed(0)
    if 2 * sum(re.search(r"[^\W\d_]{2}", text) is not None for text in texts) < len(texts):
        return read_table(pile, options)
    first = next(read_tables(pile, replace(as_texts, header=False)))
    header = first.typed(0)[:1].tolist() if first.lines[0] < table.lines[0] else ["text"]
    return replace(items_table(table.path, texts.tolist(), "text", list(table.lines)), header=header)
