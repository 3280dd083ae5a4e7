"""The layout and labels of a task's training files, by which later files are read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from usvm._features.parser import Cells, Parser
from usvm._files.errors import FileError, FilePath
from usvm._files.formats import read_table, read_tables
from usvm._files.labels import set_one_hot_labels
from usvm._files.options import Options
from usvm._files.spelling import LABEL_NAMES, meant, respellings, spelling, word
from usvm._files.table import LABELS, Table
from usvm._runtime.checks import require
from usvm._runtime.errors import InputError, counted, listed, quoted
from usvm._runtime.types import Array, RawRows, Rows


@dataclass(frozen=True)
class Schema:
    """Where a file has the features and the labels. A `Parser` says what the features' cells mean."""

    width: int  # the number of features, before any is encoded
    classes: list[Any]
    columns: list[str]  # the features' names; none for sparse data
    layout: list[str]  # all columns of the training table, by which a table with no header is matched
    label: str | None = None
    verbatim: list[str] = field(default_factory=list)  # the features whose spelling a reader must keep
    # The features that a folder or a file of lines can supply: "text" or "image", by column name.
    encoded: dict[str, str] = field(default_factory=dict)
    ids: list[str] = field(default_factory=list)  # the columns that are copied to predictions
    named: bool = False  # whether the training table had a header
    gaps: bool = False  # whether missing numbers are let through, for a preprocessor to fill
    indexed: bool = False  # whether training was on LIBSVM text, so that later files may have more features
    index_base: int = 1  # the LIBSVM index of the first feature
    match_case: bool = False  # of labels and groups
    label_columns: list[str] = field(default_factory=list)  # the one-hot label columns, if any
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    headerless: bool = False  # whether the training table was text with no header
    in_ticks: bool = False  # set before format 4, when Parquet durations were read as ticks, not seconds

    @cached_property
    def positions(self) -> dict[str, int]:
        return {word(name): j for j, name in enumerate(self.layout)}

    @cached_property
    def spellings(self) -> list[str]:
        return [spelling(name, None, self.match_case) for name in self.classes]

    @property
    def takes_gaps(self) -> bool:
        return bool(self.gaps or self.verbatim or self.encoded)

    def read(self, source: FilePath, options: Options) -> Table:
        """Read the whole of a later file, in the way that the training data was read."""
        return read_table(source, self._settling(options))

    def read_pieces(self, source: FilePath, options: Options) -> Iterator[Table]:
        """Read a file to predict. A text file is read a piece at a time."""
        return read_tables(source, replace(self._settling(options), predicting=True))

    def _settling(self, options: Options) -> Options:
        """Return the options for a later file, with everything that is known from training filled in."""
        return replace(
            options,
            label=options.label or self.label,
            categorical=[*self.verbatim, *self.ids],
            encoding=options.encoding or self.encoding,
            known=self.positions if self.named else (),
            takes_gaps=self.takes_gaps,
            width=len(self.layout),
            n_features=self.width,
            texts=[name for name, kind in self.encoded.items() if kind == "text"],
            usual_encoding=self.encoding,
            usual_decimal=self.decimal,
            usual_delimiter=self.delimiter,
            headerless=self.headerless,
            numbered_classes=any(isinstance(name, int) for name in self.classes),
        )

    def class_meant(self, label: str) -> Any:
        """Return the class that this spelling of a label stands for, or None."""
        found = meant(label, self.spellings, self.match_case)
        return None if found is None else self.classes[self.spellings.index(found)]

    def find_class(self, label: str, flag: str) -> Any:
        """Return the class that a user means by a label given to this flag."""
        if (found := self.class_meant(label)) is None:
            raise InputError(f"{flag} names {quoted(label)}, but the classes are {listed(self.classes)}.")
        return found

    def labels(self, table: Table, column: int | None, outside: Sequence[str] = ()) -> tuple[Array, Array]:
        """Return each row's label as written, or None, and its position among the classes, or -1."""
        if column is None:
            return np.full(len(table), None), np.full(len(table), -1)
        known = [*self.spellings, *outside]
        cells, codes = table.distinct(column)
        words = table.spell(cells, self.match_case, table.missing(column, known))
        # If the file also has 007 itself, 07 is a different label, not another spelling of it.
        changes = {new: old for new, old in respellings(words, known).items() if old not in words}
        labels = table.respell(words, changes)
        positions = {label: position for position, label in enumerate(self.spellings)}
        written = dict(zip(words, table.spell(cells, True, set()), strict=True))
        shown = np.array([label and written.get(label, label) for label in labels], dtype=object)
        return shown[codes], np.array([positions.get(label, -1) for label in labels])[codes]

    def locate(self, table: Table, label: int | None = None) -> tuple[dict[str, int], int | None]:
        """Return each training column's position in `table`, and the label column (`label`, if given)."""
        if label is None and self.label is None and LABELS not in table.cells:
            if self.label_columns and table.positions.keys() >= set(map(word, self.label_columns)):
                set_one_hot_labels(table, list(map(table.find, self.label_columns)))
            elif self.named:  # but the training table had no column of labels
                names = (name for name in LABEL_NAMES if name not in self.positions)
                label = next((table.positions[name] for name in names if name in table.positions), None)
        label = LABELS if label is None and LABELS in table.cells else label
        others = [j for j in range(len(table.names)) if j != label]
        items = {role: j for j, role in table.declared.items() if role in ("text", "image")}
        is_renamed = (
            self.encoded and len(others) == 1 and word(table.names[others[0]]) not in map(word, self.columns)
        )
        if not table.names:
            found = {}
        elif items:
            if list(items) != list(self.encoded.values()):
                needs = listed(self.columns) or "numbers"
                raise FileError(table.path, f"holds only {next(iter(items))}s, but the features are {needs}.")
            found = dict(zip(self.encoded, items.values(), strict=True))
        elif is_renamed and self.width > 1 == len(self.encoded):
            found = dict(zip(self.encoded, others, strict=True))
        elif table.names == self.layout:
            found = dict(zip(self.layout, range(len(self.layout)), strict=True))
        elif self.named and table.named and not is_renamed:
            found = self._by_name(table, others)
        else:
            found, label = self._by_position(table, others, label)
        return found, found.get(self.label or "") if label is None else label

    def id_columns(self, table: Table, found: dict[str, int], names: Iterable[str]) -> dict[str, int]:
        """Return a folder's column of file names, and those of the named columns that the table has."""
        files = {"file": 0} if table.unit == "file" else {}
        return files | {name: found[name] for name in names if name in found}

    def require(self, table: Table, found: dict[str, int], names: Iterable[str]) -> None:
        """Refuse a table that lacks any of these columns."""
        if absent := [name for name in names if name not in found]:
            advice = f"Add or rename the missing columns, or train with --drop {quoted(absent[0])}"
            raise FileError(
                table.path, f"lacks {listed(absent)}. Its columns are {listed(table.names)}. {advice}."
            )

    def features(
        self, table: Table, found: dict[str, int], parser: Parser, may_lack: bool = False
    ) -> tuple[Cells, Array]:
        """Return the parsed rows, and each row's sum of squares over LIBSVM features unseen in training.

        With `may_lack`, a table that has its text or image may lack other columns, which count as missing.
        """
        if not table.names:
            if parser.others:
                names = listed(map(parser.name, parser.others))
                raise FileError(table.path, f"holds only numbers, but {names} must be text.")
            rows, unseen = self._sparse_features(table)
            return Cells(rows, {}), unseen
        if self.in_ticks:
            for j, ticks in table.durations.items():
                table.matrix[:, j] = np.round(table.matrix[:, j] * ticks)
        if not self.columns:
            return Cells(sparse.csr_matrix(table.numbers(list(found.values()))), {}), np.zeros(len(table))
        # A model of an earlier format needed every column, but also accepted texts or images on their own.
        if self.in_ticks and {"text", "image"} & set(table.declared.values()) and self.width > 1:
            table.note(f"has only {listed(self.encoded)}, so the other features count as missing.")
        elif not may_lack:
            self.require(table, found, self.columns)
        places = {j: found[name] for j, name in zip(parser.used, self.columns, strict=True) if name in found}
        cells = parser.parse(table, places)
        if not self.takes_gaps and (gaps := np.isnan(np.asarray(cells.numbers))).any():
            row, column = np.argwhere(gaps)[0]
            name = quoted(table.names[found[self.columns[column]]])
            problem = f"column {name} is empty, and the training data had no missing values."
            raise table.error(row, f"{problem} Fill it in, or remove the row.")
        return cells, np.zeros(len(table))

    def rows(self, cells: Cells, parser: Parser) -> RawRows:
        """Return rows as a task holds them: a data frame if a preprocessor is needed, or else numbers."""
        return parser.frame(cells) if self.columns and (self.takes_gaps or parser.units) else cells.numbers

    def check(self) -> None:
        require({*self.verbatim, *self.encoded} <= set(self.columns) <= set(self.layout), "columns")
        require(len(self.columns) in (0, self.width) and self.index_base in (0, 1), "width")
        require(self.decimal in (None, ".", ","), "decimal")

    def _by_name(self, table: Table, columns: list[int]) -> dict[str, int]:
        shared = self.positions.keys() & table.positions.keys()
        found = {self.layout[self.positions[key]]: table.positions[key] for key in shared}
        if not self.encoded.keys() & found.keys():  # otherwise `features` checks for absent columns
            self.require(table, found, self.encoded or self.columns)
        if extra := [table.names[j] for j in sorted(set(columns) - set(found.values()))]:
            table.note(f"left out {listed(extra)}, which the training data does not have.")
        return found

    def _by_position(
        self, table: Table, columns: list[int], label: int | None
    ) -> tuple[dict[str, int], int | None]:
        """The table may hold all training columns, all but the label, or the features with or without it."""
        if self.named or table.named:
            table.note("matched its columns to the training data by position.")
        unlabelled = [name for name in self.layout if name != self.label]
        for names in [self.layout, unlabelled] if label is None else [unlabelled]:
            if len(names) == len(columns):
                return dict(zip(names, columns, strict=True)), label
        if label is None and len(columns) == self.width + 1:
            label = next((j for j in columns if word(table.names[j]) in LABEL_NAMES), columns[-1])
            table.note(f"took the labels from {quoted(table.names[label])}.")
            columns.remove(label)
        if len(columns) != self.width:
            raise self._wrong_width(table)
        return dict(zip(self.columns or map(str, columns), columns, strict=True)), label

    def _sparse_features(self, table: Table) -> tuple[Rows, Array]:
        X, base = table.matrix, self.index_base if table.indexed else 0
        if not table.indexed and X.shape[1] != self.width:
            raise self._wrong_width(table)
        rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        known = (X.indices >= base) & (X.indices < base + self.width)
        if not known.all():
            span = f"outside the training data's {base} to {base + self.width - 1}"
            if not self.indexed:
                raise table.error(rows[known.argmin()], f"index {X.indices[known.argmin()]} is {span}.")
            table.note(f"has indices {span}. They count as features that were zero in training.")
        indptr = np.searchsorted(rows[known], np.arange(X.shape[0] + 1))
        seen = sparse.csr_matrix((X.data[known], X.indices[known] - base, indptr), (X.shape[0], self.width))
        unseen = np.bincount(rows[~known], X.data[~known] ** 2, X.shape[0]).astype(np.float64)
        return seen.toarray() if self.columns else seen, unseen

    def _wrong_width(self, table: Table) -> FileError:
        has, needs = counted(table.matrix.shape[1], "column"), counted(self.width, "feature")
        return FileError(table.path, f"has {has}, but the training data has {needs}.")
