"""Reading the training tables: which one sets the columns, and what sheets, corrections and names add."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from usvm._features.schema import Schema
from usvm._files.errors import FileError, FilePath
from usvm._files.formats import read_table, read_tables
from usvm._files.items import items_table
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, word
from usvm._files.table import LABELS, Table, strings
from usvm._learn.labelling import sheet
from usvm._learn.labelling.corrections import CORRECTED, has_corrections, read_corrections
from usvm._learn.task.examples import NAME, RANDOM
from usvm._learn.task.named_classes import NamedClasses
from usvm._runtime.errors import listed, quoted

_MISTYPED = 0.85  # a class name at least this similar to a label is treated as a misspelling


def leading_table(
    train: list[str], piles: Sequence[FilePath], has_names: bool, options: Options
) -> tuple[str | None, Table]:
    """Return the name and table of the file that determines the columns' roles.

    That is the first training file that is certainly not a sheet; failing that, a sheet, or the pile (with
    the name None). A fastText file has no column names, so a two-column table is preferred to it.
    """
    if not train:
        return None, _without_labels(piles[0], options)
    tables = ((name, read_table(name, options)) for name in train)
    name, first = next(tables)
    if has_corrections(first):
        raise FileError(name, "corrects the labels of other files. List it after those files.")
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
    """Read the pile as a training table whose labels are all blank."""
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
    """Read a pile with no training file to show its format. Lines of words are read as texts."""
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


def training_tables(
    train: list[str],
    lead: str | None,
    first: Table,
    options: Options,
    schema: Schema,
    tables: dict[str, Table],
) -> tuple[dict[str, Table], list[Table]]:
    """Return the training tables, with their labels corrected, and the tables of corrections.

    Rows of the Universum `tables` that are corrected to a class move to a new training table.
    """
    corrections = {name: found for name in train if name != lead and (found := read_corrections(name))}
    training = {
        name: first if name == lead else _further_table(name, options, schema)
        for name in train
        if name not in corrections
    }
    is_moved = [np.zeros(len(table), bool) for table in tables.values()]
    for own in corrections.values():
        changed = own.apply([*training.values(), *tables.values()], schema)[len(training) :]
        is_moved = list(map(np.logical_or, is_moved, changed))
    for (name, table), moved in zip(list(tables.items()), is_moved, strict=True):
        if moved.any():
            training[name + CORRECTED] = table.take(np.flatnonzero(moved))
            tables[name] = replace(table.take(np.flatnonzero(~moved)), notes=table.notes)
    return training, [own.table for own in corrections.values()]


def add_named_classes(
    source: FilePath,
    training: dict[str, Table],
    options: Options,
    schema: Schema,
    is_alone: bool,
    has_pile: bool,
) -> dict[str, str]:
    """Return the class descriptions, and add a training table for the named classes that have no rows.

    `is_alone` means that only sheets have labels. Every class then gets its name as a training row.
    """
    labels = {
        label for table in training.values() for label in table.distinct(label_column(table, schema))[0]
    }
    has_pile, labels = has_pile or "" in labels, labels - {""}
    named = NamedClasses(source, options.encoding, sorted(labels), schema)
    new = [label for label in named.descriptions if is_alone or label not in labels]
    for name in () if is_alone else new:
        if close := get_close_matches(name, sorted(labels - set(named.descriptions)), 1, _MISTYPED):
            raise FileError(
                source,
                f"names {quoted(name)}, which looks like a misspelling of {quoted(close[0])}. If they are "
                "different classes, list both.",
            )
    if new and not has_pile:
        problem = f"names {listed(new)}, but the classes are {listed(sorted(labels))}."
        raise FileError(source, f"{problem} To learn a class from its name alone, give a pile too.")
    if new:
        training[str(source)] = named.table(new, schema)
    return named.descriptions


def is_of_names(table: Table) -> bool:
    return table.picked is not None and NAME in table.picked


def _further_table(name: FilePath, options: Options, schema: Schema) -> Table:
    return sheet.read_sheet(name, options, schema) or schema.read(name, options)


def validation_table(name: FilePath, options: Options, schema: Schema) -> Table:
    table = _further_table(name, options, schema)
    if table.picked is None:
        return table
    if not len(rows := np.flatnonzero(table.picked == RANDOM)):
        raise FileError(
            name,
            "is a labelling sheet with no random rows, so it cannot be used for validation. Give it as a "
            "training file, after TRAIN.",
        )
    table = table.take(rows)
    table.note(
        f"only its {len(rows):,} random rows are used for validation. To train on all its rows too, give it "
        "as a training file, after TRAIN."
    )
    return table


def label_column(table: Table, schema: Schema) -> int:
    if (column := schema.locate(table)[1]) is None:
        lacking = f"column {quoted(schema.label)}" if schema.label else "labels"
        raise FileError(table.path, f"has no {lacking}. Give rows that have no labels with --unlabelled.")
    return column
