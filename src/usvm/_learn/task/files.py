"""Reading a task's rows from its files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from usvm._features.leaks import repeated_id
from usvm._features.parser import Parser
from usvm._features.roles import CASE_NAME, assign_roles
from usvm._features.schema import Schema
from usvm._files.errors import FileError, FilePath
from usvm._files.labels import divide_labels, note_unlabelled
from usvm._files.options import Options
from usvm._files.spelling import spelling
from usvm._files.table import LABELS, Role, Table
from usvm._learn.task.examples import Examples, Origin
from usvm._learn.task.task import joined
from usvm._learn.task.training_tables import (
    add_named_classes,
    is_of_names,
    label_column,
    leading_table,
    training_tables,
    validation_table,
)
from usvm._runtime.errors import abridged, counted, listed, quoted
from usvm._runtime.rows import concatenated
from usvm._runtime.types import Array, RawRows

DEFAULTS = Options()


@dataclass(frozen=True)
class TaskFiles:
    """The rows of all files, in the same columns and of the same type."""

    train: Examples
    validation: Examples | None
    validation_strangers: Examples | None
    test: Examples | None
    strangers: Examples | None  # the test file's rows of no class
    universum: Examples | None  # the Universum rows in the training files
    universum_files: dict[str, Examples]
    pile: Examples | None
    schema: Schema
    parser: Parser  # of the features
    roles: dict[str, Role]  # of the training table's columns
    named_columns: dict[str, list[str]]  # for each flag, such as "drop", the columns named in it
    descriptions: dict[str, str] | None  # from the file of class names, by label
    own_width: int  # the number of features that the training file would have alone
    notes: list[str]  # a sentence for everything that was dropped or assumed
    tables: dict[str, Table]  # the tables as read, keyed by `Origin.title`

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
    *train: FilePath,
    validation: FilePath | None = None,
    test: FilePath | None = None,
    universum: Sequence[FilePath] = (),
    unlabelled: Sequence[FilePath] | None = None,
    class_names: FilePath | None = None,
    options: Options = DEFAULTS,
) -> TaskFiles:
    """Read the files of a task, or raise a FileError. If `unlabelled` is None, there is no pile at all.

    With a pile, the training files are optional. Without them, the only classes are those in `class_names`.
    """
    names = list(dict.fromkeys(map(str, train)))
    lead, first = leading_table(names, unlabelled or (), class_names is not None, options)
    positions, parser, telling = assign_roles(first, options)
    own = _own_schema(first, positions, parser, options)
    tables = {str(path): own.read(path, options) for path in universum}
    training, corrections = training_tables(names, lead, first, options, own, tables)
    descriptions = None
    if class_names is not None:
        descriptions = add_named_classes(class_names, training, options, own, lead is None, bool(unlabelled))
    columns = [(table, label_column(table, own)) for table in training.values()]
    columns.sort(key=lambda labels: (labels[0] is not first, not (lead is None and is_of_names(labels[0]))))
    classes, markers = divide_labels(columns, options) if columns else ([], [])
    if validation:
        tables[str(validation)] = validation_table(validation, options, own)
    tables |= {str(path): own.read(path, options) for path in (test, *(unlabelled or ())) if path}
    schema = _shared_schema(replace(own, classes=classes), [*training.values(), *tables.values()])
    roles = {first.names[j]: role for j, role in positions.items()}
    if len(training) > 1 and (group := _group_of_all(list(training.values()), schema, roles)):
        roles[group] = "group"
        first.note(f"{quoted(group)} repeats in the training files, so its rows are held out together.")
    if not schema.columns:
        parser = Parser(schema.width)
    sorter = _Sorter(schema, parser, roles, markers, options, tables)

    parts = {name: sorter.examples(name, table) for name, table in training.items()}
    for name, table in training.items():
        sorter.check_training(table, *parts[name], piling=unlabelled is not None and table.picked is None)
    sets = [rows for rows, _ in parts.values()]
    pile = None if unlabelled is None else sorter.pile(sets, unlabelled)
    if parts:
        rows = _together(sets) if len(sets) > 1 else sets[0]
        labelled, inner = sorter.divided(rows, np.concatenate([codes for _, codes in parts.values()]))
    else:
        assert pile is not None
        labelled, inner = pile.take(np.arange(0)), None
    files = {name: sorter.whole(name, "are used as the Universum") for name in map(str, universum)}
    held, held_strangers = sorter.held_out(str(validation), is_test=False) if validation else (None, None)
    tested, strangers = sorter.held_out(str(test), is_test=True) if test else (None, None)
    read = [*([first] if lead is None else []), *training.values(), *corrections, *tables.values()]
    notes = abridged(dict.fromkeys(note for table in read for note in table.notes))
    return TaskFiles(
        train=replace(labelled, telling=telling),
        validation=held,
        validation_strangers=held_strangers,
        test=tested,
        strangers=strangers,
        universum=inner,
        universum_files=files,
        pile=pile,
        schema=schema,
        parser=parser,
        roles=roles,
        named_columns=_named_columns(first, options),
        descriptions=descriptions,
        own_width=own.width,
        notes=notes,
        tables=training | tables,
    )


def _group_of_all(tables: list[Table], schema: Schema, roles: dict[str, Role]) -> str | None:
    """Find a person's id that repeats across the training files. Other ids may restart in each file."""
    names = [name for name, role in roles.items() if role == "id" and CASE_NAME.fullmatch(name)]
    if not names or "group" in roles.values():
        return None
    cells, classes = {name: list[str]() for name in names}, []
    for table in tables:
        found, label = schema.locate(table)
        classes.append(schema.labels(table, label)[1])
        for name, column in cells.items():
            column.extend(table.typed(found[name]) if name in found else [""] * len(table))
    ids = Table(tables[0].path, range(sum(map(len, tables))), names).fill(enumerate(cells.values()))
    group = repeated_id(ids, range(len(names)), (), np.concatenate(classes))
    return None if group is None else names[group]


def _named_columns(table: Table, options: Options) -> dict[str, list[str]]:
    flags = {flag: list(getattr(options, flag)) for flag in ("drop", "categorical", "id", "keep", "text")}
    if options.groups is not None:
        flags["drop"].append(options.groups)
    return {flag: [table.names[table.find(name)] for name in names] for flag, names in flags.items() if names}


@dataclass(frozen=True)
class _Sorter:
    """Divides each file's rows by label into labelled rows, Universum rows, strangers and the pile."""

    schema: Schema
    parser: Parser  # of the features
    roles: dict[str, Role]
    markers: list[str]  # the labels that mark the training files' Universum
    options: Options
    tables: dict[str, Table]  # the tables of the non-training files, by title

    def examples(self, title: str, table: Table) -> tuple[Examples, Array]:
        """Return all rows of a table, and the index of each row's class, or −1 if it has no class."""
        schema = self.schema
        found, label = schema.locate(table)
        labels, classes = schema.labels(table, label, self.markers)
        id_roles = ("id", "group") if self.options.groups is None else ("id",)
        names = [name for name, role in self.roles.items() if role in id_roles or name in schema.ids]
        ids = {name: table.typed(j) for name, j in schema.id_columns(table, found, names).items()}
        groups = cases = None
        for name, role in self.roles.items():
            if role == "group" and name in found and self.options.groups is None:
                cases = table.words(found[name], schema.match_case)
            elif role == "group" and name in found:
                groups = np.array([group or "" for group in table.words(found[name], schema.match_case)])
        # Which columns are needed beside a text or an image is not known until the views are chosen.
        X = schema.rows(schema.features(table, found, self.parser, may_lack=True)[0], self.parser)
        origin = Origin(str(table.path), title, table.places, table.unit, ids)
        picked = np.full(len(table), table.picked, object)
        return replace(Examples.of(origin, X, labels, groups), cases=cases, picked=picked), classes

    def check_training(self, table: Table, rows: Examples, classes: Array, piling: bool) -> None:
        """Raise an error for a labelled row with no group, and note how the rows of no class are used."""
        if (name := self.options.groups) is not None and not is_of_names(table):
            if rows.group_names is None:
                raise FileError(table.path, f"has no column {quoted(name)}. Add each row's group.")
            if (ungrouped := (rows.group_names == "") & (classes >= 0)).any():
                problem = f"the group in column {quoted(name)} is missing. Fill it in."
                raise table.error(int(ungrouped.argmax()), problem)
        self._note_blanks(table, rows, classes, piling)
        if inner := self.divided(rows, classes)[1]:
            table.note(f"the Universum includes the {_summary(inner)}.")

    def divided(self, rows: Examples, classes: Array) -> tuple[Examples, Examples | None]:
        """Return the rows that have a class, and the rows with any other non-blank label."""
        other = classes < 0
        other[other] = pd.notna(rows.y[other])
        labelled = replace(rows, y=np.array(self.schema.classes)[classes]).where(classes >= 0)
        return labelled, rows.where(other) if other.any() else None

    def held_out(self, title: str, is_test: bool) -> tuple[Examples, Examples | None]:
        rows, classes = self.examples(title, table := self.tables[title])
        if classes.max() < 0:
            raise FileError(table.path, f"has no row labelled {listed(self.schema.classes)}.")
        self._note_blanks(table, rows, classes, piling=False)
        labelled, other = self.divided(rows, classes)
        if other and not self.options.rejecting:
            for label, number in zip(other.y, other.numbers, strict=True):
                is_universum = spelling(label, None, self.schema.match_case) in self.markers
                if not (self.options.classes or is_universum):
                    problem = (
                        f"the label {quoted(label)} is not among the classes {listed(self.schema.classes)}."
                    )
                    advice = f"To {'test' if is_test else 'validate'} on strangers, add --reject-rate."
                    raise table.error(number, f"{problem} {advice}")
            if is_test:
                table.note(f"left out {_summary(other)}.")
                return labelled, None
        if other and not is_test:
            table.note(f"the {_summary(other)} count as strangers.")
        return labelled, other

    def whole(self, title: str, fate: str) -> Examples:
        rows, classes = self.examples(title, table := self.tables[title])
        if count := (classes >= 0).sum():
            table.note(f"all rows {fate}, including the {count:,} labelled with a class.")
        if self.options.groups is not None and rows.group_names is None:
            table.note(f"has no column {quoted(self.options.groups)}, so its rows are in no group.")
        return rows

    def pile(self, training: Sequence[Examples], paths: Sequence[FilePath]) -> Examples | None:
        """Return the pile: the training files' unlabelled rows, and all rows of the files in `paths`."""
        parts = [rows.where(pd.isna(rows.y) & pd.isna(rows.picked)) for rows in training]
        parts = [*filter(len, parts), *(self.whole(str(path), "join the pile") for path in paths)]
        return _together([replace(rows, y=np.full(len(rows), None)) for rows in parts]) if parts else None

    def _note_blanks(self, table: Table, rows: Examples, classes: Array, piling: bool) -> None:
        others = np.flatnonzero(classes < 0)
        if (blank := others[pd.isna(rows.y[others])]).size:
            note_unlabelled(table, label_column(table, self.schema), blank, piling)


def _together(sets: Sequence[Examples]) -> Examples:
    """Merge the rows of several files into one set."""
    name, noun = " + ".join(rows.origin.name for rows in sets), sets[0].origin.noun
    sources = [(rows.origin, number) for rows in sets for number in rows.numbers.tolist()]
    places = [str(origin.places[number]) for origin, number in sources]
    if len(sets) > 1:
        places = [f"{place} of {origin.title}" for place, (origin, _) in zip(places, sources, strict=True)]
    ids = {
        column: np.array(
            [origin.ids[column][number] if column in origin.ids else "" for origin, number in sources], object
        )
        for column in dict.fromkeys(column for rows in sets for column in rows.origin.ids)
    }

    def filled(column: str) -> Array | None:
        if all(getattr(rows, column) is None for rows in sets):
            return None
        return np.concatenate([np.full(len(rows), getattr(rows, column), object) for rows in sets])

    X, y = concatenated([rows.X for rows in sets]), np.concatenate([rows.y for rows in sets])
    rows = Examples.of(Origin(name, name, places, noun, ids, sources), X, y, filled("group_names"))
    return replace(rows, cases=filled("cases"), picked=joined(sets, "picked"))


def _summary(rows: Examples) -> str:
    return f"{counted(len(rows), 'row')} labelled {listed(sorted(set(rows.y)))}"


def _own_schema(table: Table, roles: dict[int, Role], parser: Parser, options: Options) -> Schema:
    """Return the schema of one training file. The classes are filled in later."""
    labels = [table.names[j] for j, role in roles.items() if role == "label"]
    columns = parser.names or []
    base = int(table.matrix.indices.min(initial=1)) if table.indexed else 1
    schema = Schema(
        width=len(columns) or table.matrix.shape[1] - (base if table.indexed else 0),
        classes=[],
        columns=columns,
        layout=table.names,
        label=labels[0] if labels and LABELS not in table.cells else None,
        verbatim=[columns[j] for j in parser.categories],
        encoded={columns[j]: kind for j, kind in parser.encoded.items()},
        ids=[table.names[table.find(name)] for name in options.id],
        named=table.named,
        indexed=table.indexed,
        index_base=base,
        match_case=options.match_case,
        label_columns=labels if LABELS in table.cells else [],
        decimal=options.decimal or table.decimal,
        delimiter=table.delimiter,
        encoding=options.encoding,
        headerless=bool(table.names) and not table.named and table.unit == "line",
    )
    if not schema.width:
        raise FileError(table.path, "has no features.")
    return schema


def _shared_schema(schema: Schema, tables: list[Table]) -> Schema:
    """Widen the schema to every LIBSVM index in the files, or allow missing values if any file has one."""
    if schema.indexed:
        matrices = [table.matrix for table in tables if table.indexed]
        base = min(int(X.indices.min(initial=1)) for X in matrices)
        if base == 0:
            tables[0].note("uses index 0, so feature indices start at 0 in every file.")
        return replace(schema, index_base=base, width=max(X.shape[1] for X in matrices) - base)

    def has_gaps(table: Table) -> bool:
        found, gappy = schema.locate(table)[0], np.isnan(table.matrix).any(axis=0)
        return any(gappy[found[name]] for name in schema.columns if name in found)

    return replace(schema, gaps=any(has_gaps(table) for table in tables if table.names))
