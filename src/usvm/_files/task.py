"""A learning task from several files, and the rows of a file to predict."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._files.block import Block
from usvm._files.cells import spelling, to_words
from usvm._files.columns import feature_columns, find_column, label_column
from usvm._files.errors import FileError, FilePath, counted, listed, quoted
from usvm._files.formats import read_block, read_blocks
from usvm._files.options import Options
from usvm._files.schema import Schema
from usvm._types import Array, RawRows, Rows

DEFAULTS = Options()


@dataclass(frozen=True)
class Examples:
    """Some rows of one file."""

    X: RawRows
    y: Array  # the classes; for rows of no class their own labels, or None
    groups: Array | None
    positions: Array  # among the file's rows of data, from 1
    ids: dict[str, Array]  # the columns that name each row

    def take(self, keep: Array) -> "Examples":
        groups = None if self.groups is None else self.groups[keep]
        ids = {name: column[keep] for name, column in self.ids.items()}
        return Examples(_take(self.X, keep), self.y[keep], groups, self.positions[keep], ids)


@dataclass(frozen=True)
class Task:
    """The rows of all files, in the same columns and of the same type."""

    train: Examples
    validation: Examples | None
    test: Examples | None
    outside: Examples | None  # the test file's rows of no class
    universum: Examples | None  # the training file's
    universum_files: dict[str, Examples]
    schema: Schema
    own_width: int  # the number of features that the training file would have alone
    notes: list[str]  # a sentence for everything that was dropped or assumed

    X = property(lambda self: self.train.X)
    y = property(lambda self: self.train.y)
    groups = property(lambda self: self.train.groups)
    X_val = property(lambda self: self.validation and self.validation.X)
    y_val = property(lambda self: self.validation and self.validation.y)
    X_test = property(lambda self: self.test and self.test.X)
    y_test = property(lambda self: self.test and self.test.y)

    def gamma(self, gamma: float | str, X: Rows) -> float | str:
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


@dataclass(frozen=True)
class Batch:
    """Some rows of a file to predict.

    Attributes
    ----------
    X : rows in the schema's columns
    y : ndarray of object
        Each row's class, or None if it has no label or one that is not a class.
    unseen : ndarray
        Each row's sum of squares over LIBSVM features that the model has no column for.
    notes : list of str
        The notes that no earlier batch had.
    """

    X: Rows
    y: Array
    unseen: Array
    notes: list[str]


def read_task(
    train: FilePath,
    *,
    validation: FilePath | None = None,
    test: FilePath | None = None,
    universum: Sequence[FilePath] = (),
    options: Options = DEFAULTS,
) -> Task:
    """Read the files of a task.

    Raises
    ------
    FileError
    """
    first = read_block(train, options)
    schema = _own_schema(first, options)
    own_width = schema.width
    others = {
        str(p): read_block(p, options, own_width) for p in (validation, test, *universum) if p is not None
    }
    blocks = [first, *others.values()]
    if first.indexed:
        spans = [_span(block) for block in blocks if block.indexed]
        base = min(low for low, _ in spans)
        schema = replace(schema, index_base=base, width=max(high for _, high in spans) + 1 - base)
        if base == 0:
            first.note("index 0 is in use, so it is the first feature in every file.")
    schema = schema.allowing_gaps(blocks)

    def examples(block: Block) -> Examples:
        X, labels, _ = schema.match(block)
        return Examples(X, labels, _groups(block, options), np.arange(1, len(labels) + 1), {})

    rows = examples(first)
    classes, outside = _divide_labels(first, rows.y, schema, options)
    schema = replace(schema, classes=classes)
    is_universum = np.array([label in outside for label in rows.y])
    labelled = _labelled(first, rows, schema)
    if labelled.groups is not None and (labelled.groups == "").any():
        row = labelled.positions[(labelled.groups == "").argmax()] - 1
        raise first.error(row, f"the group in column {quoted(options.groups)} is missing. Fill it in.")
    if is_universum.any():
        marks = listed(sorted(set(rows.y[is_universum])))
        first.note(f"the Universum has the {counted(is_universum.sum(), 'row')} labelled {marks}.")

    def held_out(path: FilePath | None) -> tuple[Examples | None, Examples | None]:
        if path is None:
            return None, None
        block = others[str(path)]
        rows = examples(block)
        other = pd.isna(schema.class_of(rows.y)) & pd.notna(rows.y)
        if not (options.classes or options.rejecting) and (unknown := set(rows.y[other]) - outside):
            row = next(row for row, label in enumerate(rows.y) if label in unknown)
            raise block.error(
                row, f"the label {quoted(rows.y[row])} is not among the classes {listed(classes)}."
            )
        if other.any() and not (options.rejecting and path == test):
            block.note(
                f"left out {counted(other.sum(), 'row')} labelled {listed(sorted(set(rows.y[other])))}."
            )
        return _labelled(block, rows, schema), rows.take(other) if other.any() else None

    files = {name: examples(others[name]) for name in map(str, universum)}
    for name, members in files.items():
        if count := pd.notna(schema.class_of(members.y)).sum():
            others[name].note(f"all rows are Universum, also the {count:,} with the label of a class.")
    held = held_out(validation)[0], *held_out(test)
    notes = list(dict.fromkeys(note for block in blocks for note in block.notes))
    U = rows.take(is_universum) if is_universum.any() else None
    return Task(labelled, *held, U, files, schema, own_width, notes)


def read_batches(path: FilePath, schema: Schema, options: Options = DEFAULTS) -> Iterator[Batch]:
    """Yield every row of a file to predict, in order. Text is streamed, and may be of any size.

    Of the `options`, `label`, `decimal` and `examples_in` apply; the schema decides the rest.
    """
    said: set[str] = set()
    for block in read_blocks(path, options, schema.width, whole=False):
        _check_label(block, options)
        if options.label is not None:
            name = find_column(block, options.label)
            block.labels, block.values = block.values[name], block.values.drop_columns(name)
        X, labels, unseen = schema.match(block)
        y = schema.class_of(labels)
        if (pd.isna(y) & pd.notna(labels)).any():
            block.note(f"rows with labels other than {listed(schema.classes)} are predicted but not scored.")
        yield Batch(X, y, unseen, [note for note in block.notes if note not in said])
        said.update(block.notes)


def _span(block: Block) -> tuple[int, int]:
    """Return the first index of a LIBSVM file, 0 or 1, and its highest."""
    return int(block.values.indices.min(initial=1)), block.values.shape[1] - 1


def _check_label(block: Block, options: Options) -> None:
    if options.label is not None and (block.labels is not None or sparse.issparse(block.values)):
        raise FileError(
            block.path, "has no label column for --label to choose: its format sets the labels apart."
        )


def _own_schema(block: Block, options: Options) -> Schema:
    """Describe the training file alone, but for its classes."""
    _check_label(block, options)
    label, base = None, 1
    if options.groups is not None:
        options = replace(options, drop=[*options.drop, options.groups])
    if sparse.issparse(block.values):
        if options.drop or options.categorical:
            raise FileError(
                block.path, "is sparse, and --drop, --categorical and --groups apply to tables only."
            )
        base = _span(block)[0] if block.indexed else 1
        width = block.values.shape[1] - base * block.indexed
        if not width:
            raise FileError(block.path, "has no features.")
        columns: list[str] = []
        text: list[str] = []
        layout: list[str] = []
    else:
        label = label_column(block, options) if block.labels is None else None
        columns, text = feature_columns(block, label, options)
        width, layout = len(columns), block.values.column_names
    return Schema(
        width, [], columns, text, layout, label, block.named, False, base, block.indexed, options.match_case
    )


def _divide_labels(
    block: Block, labels: Array, schema: Schema, options: Options
) -> tuple[list[int] | list[str], set[str]]:
    """Return the classes, and the labels that mark the Universum."""
    present = sorted(set(labels) - {None})
    if not present:
        raise FileError(block.path, "has no labels.")

    def find(label: str) -> str:
        if (found := spelling(label, None, options.match_case)) not in present:
            raise FileError(
                block.path, f"has no row labelled {quoted(label)}. Its labels are {listed(present)}."
            )
        return found

    outside = set() if options.universum_label is None else {find(options.universum_label)}
    if options.classes:
        outside |= set(present) - set(map(find, options.classes))
    elif not outside and (block.indexed or block.path.suffix.lower() == ".mat"):
        if "-2" in present and len(present) == 2:
            block.note("took -2 for a class, not for the Universum, as there is only one other label.")
        else:
            outside = {"-2"}
    classes = [label for label in present if label not in outside]
    if len(classes) < (1 if options.rejecting else 2):
        raise FileError(block.path, f"needs at least two classes, but has {listed(classes) or 'none'}.")
    if lone := [label for label, count in Counter(labels).items() if count == 1 and label in classes]:
        block.note(f"only one row each has the label {listed(lone)}. Is it mistyped?")
    if all(re.fullmatch(r"-?[0-9]{1,18}", label) for label in classes):
        return sorted(map(int, classes)), outside

    # A class of text is shown as the file most often writes it.
    column = block.values[schema.label] if schema.label else block.labels
    written: dict[str, list[str]] = {label: [] for label in present}
    for (label, text), _ in Counter(
        zip(labels, to_words(column, block.decimal, True), strict=True)
    ).most_common():
        written.get(label, []).append(text)
    for spellings in written.values():
        if len(spellings) > 1:
            block.note(f"took {listed(spellings)} for one label. Keep them apart with --match-case.")
    return sorted(written[label][0] for label in classes), outside


def _labelled(block: Block, rows: Examples, schema: Schema) -> Examples:
    """Keep the rows that have a class."""
    y = schema.class_of(rows.y)
    keep, blank = pd.notna(y), np.flatnonzero(pd.isna(rows.y))
    if not keep.any():
        raise FileError(block.path, f"has no row labelled {listed(schema.classes)}.")
    if blank.size:
        place = f"{block.unit} {block.numbers[blank[0]]}"
        block.note(f"left out {counted(blank.size, 'row')} with no label, the first on {place}.")
    return replace(rows.take(keep), y=np.array(y[keep].tolist()))


def _groups(block: Block, options: Options) -> Array | None:
    if options.groups is None or sparse.issparse(block.values):
        return None
    try:
        name = find_column(block, options.groups)
    except FileError:
        return None
    groups = to_words(block.values[name], block.decimal, options.match_case)
    return np.where(pd.isna(groups), "", groups).astype(str)


def _take(X: Rows, keep: Array) -> Rows:
    return X[keep].reset_index(drop=True) if isinstance(X, pd.DataFrame) else X[keep]
