"""A learning task from several files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from usvm._examples import Examples, Origin
from usvm._files.errors import FileError, FilePath, abridged, counted, listed, quoted
from usvm._files.formats import read_table
from usvm._files.labels import divide_labels, note_unlabelled
from usvm._files.leaks import note_leaks
from usvm._files.options import Options
from usvm._files.roles import FEATURES, assign_roles, known_categories
from usvm._files.schema import Schema
from usvm._files.spelling import spelling
from usvm._files.table import LABELS, Role, Table
from usvm._rows import concatenated
from usvm._types import Array, RawRows

DEFAULTS = Options()


@dataclass(frozen=True)
class TaskFiles:
    """The rows of all files, in the same columns and of the same type."""

    train: Examples
    validation: Examples | None
    test: Examples | None
    strangers: Examples | None  # the test file's rows of no class
    universum: Examples | None  # the training file's
    universum_files: dict[str, Examples]
    pile: Examples | None
    schema: Schema
    roles: dict[str, Role]  # of the training table's columns
    own_width: int  # the number of features that the training file would have alone
    notes: list[str]  # a sentence for everything that was dropped or assumed

    def gamma(self, gamma: float | str, X: RawRows) -> float | str:
        """Keep "scale" and "auto" from counting the empty columns that other files added.

        `X` is the training rows as the estimator gets them, after any preprocessor.
        """
        if gamma not in ("scale", "auto") or self.own_width == self.schema.width:
            return gamma
        size = X.shape[0] * self.own_width
        mean = X.sum() / size
        variance = (((X.data - mean) ** 2).sum() + (size - X.nnz) * mean**2) / size
        if gamma == "auto":
            return 1 / self.own_width
        return float(1 / (self.own_width * variance)) if variance else 1.0


def read_task(
    train: FilePath,
    *,
    validation: FilePath | None = None,
    test: FilePath | None = None,
    universum: Sequence[FilePath] = (),
    unlabelled: Sequence[FilePath] | None = None,
    options: Options = DEFAULTS,
) -> TaskFiles:
    """Read the files of a task, or raise a FileError. With `unlabelled` None, there is no pile at all."""
    first = read_table(train, options)
    positions = assign_roles(first, options)
    own, markers = _own_schema(first, positions, options)
    paths = validation, test, *universum, *(unlabelled or ())
    tables = {str(path): read_table(path, options, own) for path in paths if path}
    schema = _shared_schema(own, [first, *tables.values()])
    roles = {first.names[j]: role for j, role in positions.items()}
    sorter = _Sorter(schema, roles, markers, options)

    rows, classes = sorter.examples(first)
    kept = set(map(first.find, options.keep))
    note_leaks(first, {j: role for j, role in positions.items() if j not in kept}, classes)
    if rows.groups is not None and (ungrouped := (rows.groups == "") & (classes >= 0)).any():
        problem = f"the group in column {quoted(options.groups)} is missing. Fill it in."
        raise first.error(int(ungrouped.argmax()), problem)
    labelled, inner = sorter.divided(first, rows, classes, piling=unlabelled is not None)
    if inner:
        first.note(f"the Universum has the {_summary(inner)}.")
    files = {name: sorter.universum(tables[name]) for name in map(str, universum)}
    piles = [] if unlabelled is None else [rows.where(pd.isna(rows.y))]
    pile = _together([*piles, *(sorter.pile(tables[str(path)]) for path in unlabelled or ())])
    held = sorter.held_out(tables[str(validation)], is_test=False)[0] if validation else None
    tested, strangers = sorter.held_out(tables[str(test)], is_test=True) if test else (None, None)
    notes = abridged(note for table in (first, *tables.values()) for note in table.notes)
    return TaskFiles(labelled, held, tested, strangers, inner, files, pile, schema, roles, own.width, notes)


@dataclass(frozen=True)
class _Sorter:
    """Sorts the rows of each file by their labels."""

    schema: Schema
    roles: dict[str, Role]
    markers: list[str]  # the labels that mark the training file's Universum
    options: Options

    def examples(self, table: Table) -> tuple[Examples, Array]:
        """Return all rows with their labels, and the position of each label among the classes."""
        schema, groups = self.schema, None
        found, label = schema.locate(table)
        labels, classes = schema.labels(table, label, self.markers)
        names = [name for name, role in self.roles.items() if role == "id" or name in schema.ids]
        ids = {name: table.typed(j) for name, j in schema.id_columns(table, found, names).items()}
        for name, role in self.roles.items():
            if role == "group" and name in found:
                groups = np.array([group or "" for group in table.words(found[name], schema.match_case)])
        X = schema.frame(schema.features(table, found)[0])
        places = table.typed(0) if table.unit == "file" else table.lines
        origin = Origin(str(table.path), str(table.path), places, table.unit, ids)
        return Examples.of(origin, X, labels, groups), classes

    def divided(
        self, table: Table, rows: Examples, classes: Array, piling: bool = False
    ) -> tuple[Examples, Examples | None]:
        """Return the rows of a class, and those with another label."""
        if classes.max() < 0:
            raise FileError(table.path, f"has no row labelled {listed(self.schema.classes)}.")
        other = classes < 0
        other[other] = pd.notna(rows.y[other])
        if (blank := np.flatnonzero((classes < 0) & ~other)).size:
            note_unlabelled(table, self.schema.locate(table)[1] or 0, blank, piling)
        labelled = replace(rows, y=np.array(self.schema.classes)[classes]).where(classes >= 0)
        return labelled, rows.where(other) if other.any() else None

    def held_out(self, table: Table, is_test: bool) -> tuple[Examples, Examples | None]:
        labelled, other = self.divided(table, *self.examples(table))
        if other and not (is_test and self.options.rejecting):
            for label, number in zip(other.y, other.numbers, strict=True):
                is_universum = spelling(label, None, self.schema.match_case) in self.markers
                if not (self.options.classes or self.options.rejecting or is_universum):
                    problem = (
                        f"the label {quoted(label)} is not among the classes {listed(self.schema.classes)}."
                    )
                    raise table.error(number, problem + " To test on strangers, add --reject-rate." * is_test)
            table.note(f"left out {_summary(other)}.")
            other = None
        return labelled, other

    def universum(self, table: Table) -> Examples:
        return self._whole(table, "are Universum")

    def pile(self, table: Table) -> Examples:
        return self._whole(table, "join the pile")

    def _whole(self, table: Table, fate: str) -> Examples:
        rows, classes = self.examples(table)
        if count := (classes >= 0).sum():
            table.note(f"all rows {fate}, also the {count:,} with the label of a class.")
        if self.options.groups is not None and rows.groups is None:
            table.note(f"has no column {quoted(self.options.groups)}, so its rows are in no group.")
        return rows


def _together(sets: list[Examples]) -> Examples | None:
    """One set of the rows of several files, which does not keep their labels."""
    if not (sets := [rows for rows in sets if len(rows)]):
        return None
    name, noun = " + ".join(rows.origin.name for rows in sets), sets[0].origin.noun
    places = [
        f"{rows.origin.places[number]}{f' of {rows.origin.name}' * (len(sets) > 1)}"
        for rows in sets
        for number in rows.numbers
    ]
    groups = None
    if any(rows.groups is not None for rows in sets):
        groups = np.concatenate([np.full(len(rows), rows.groups, object) for rows in sets])
    return Examples.of(
        Origin(name, name, places, noun), concatenated([rows.X for rows in sets]), groups=groups
    )


def _summary(rows: Examples) -> str:
    return f"{counted(len(rows), 'row')} labelled {listed(sorted(set(rows.y)))}"


def _own_schema(table: Table, roles: dict[int, Role], options: Options) -> tuple[Schema, list[str]]:
    """Describe the training file alone, and return the labels that mark its Universum."""
    label = next((j for j, role in roles.items() if role == "label"), LABELS)
    classes, markers = divide_labels(table, label, options)
    columns = [table.names[j] for j, role in roles.items() if role in FEATURES]
    base = int(table.matrix.indices.min(initial=1)) if table.indexed else 1
    schema = Schema(
        width=len(columns) or table.matrix.shape[1] - base * table.indexed,
        classes=classes,
        columns=columns,
        layout=table.names,
        label=None if label == LABELS else table.names[label],
        categories={
            table.names[j]: known_categories(table, j, options.match_case)
            for j, role in roles.items()
            if role == "category"
        },
        encoded={table.names[j]: role for j, role in roles.items() if role in ("text", "image")},
        ids=[table.names[table.find(name)] for name in options.id],
        named=table.named,
        indexed=table.indexed,
        index_base=base,
        match_case=options.match_case,
    )
    if not schema.width:
        raise FileError(table.path, "has no features.")
    return schema, markers


def _shared_schema(schema: Schema, tables: list[Table]) -> Schema:
    """Widen the schema to every LIBSVM index in the files, or let it take gaps if any of them has one."""
    if schema.indexed:
        matrices = [table.matrix for table in tables if table.indexed]
        base = min(int(X.indices.min(initial=1)) for X in matrices)
        if base == 0:
            tables[0].note("index 0 is in use, so it is the first feature in every file.")
        return replace(schema, index_base=base, width=max(X.shape[1] for X in matrices) - base)

    def has_gaps(table: Table) -> bool:
        found, gappy = schema.locate(table)[0], np.isnan(table.matrix).any(axis=0)
        return any(gappy[found[name]] for name in schema.columns if name in found)

    return replace(schema, gaps=any(has_gaps(table) for table in tables if table.names))
