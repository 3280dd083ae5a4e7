"""The columns and classes of a task, by which all of its files are read, now and after training."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from usvm._errors import InputError
from usvm._files.block import Block
from usvm._files.cells import spelling, to_numbers, to_words, word
from usvm._files.columns import LABEL_NAMES
from usvm._files.errors import FileError, counted, listed, quoted
from usvm._types import Array, Rows


@dataclass(frozen=True)
class Schema:
    """How the files of a task are read. A stored model keeps it.

    Attributes
    ----------
    width : int
        The number of features, before text is encoded.
    classes : list of int or str
    columns, text : list of str
        The features' names (none for sparse data), and those that hold categories.
    layout : list of str
        All columns of the training table, by which a table with no header is matched.
    label : str or None
        The label column of the training table.
    named : bool
        Whether the training table had a header.
    gaps : bool
        Whether missing values are let through, for a preprocessor to fill.
    index_base : {0, 1}
        The LIBSVM index of the first feature.
    indexed : bool
        Whether training was on LIBSVM text, so that later files may hold further features.
    match_case : bool
    """

    width: int
    classes: list[Any]
    columns: list[str]
    text: list[str]
    layout: list[str]
    label: str | None
    named: bool
    gaps: bool
    index_base: int
    indexed: bool
    match_case: bool

    def class_of(self, labels: Array) -> Array:
        """Return the class that each label spells, or None."""
        known = {spelling(name, None, self.match_case): name for name in self.classes}
        return np.array([known.get(label) for label in labels], dtype=object)

    def find_class(self, label: str, flag: str) -> Any:
        """Return the class that a user means by a label given to this flag."""
        (found,) = self.class_of(np.array([spelling(label, None, self.match_case)], dtype=object))
        if found is None:
            raise InputError(f"{flag} names {quoted(label)}, but the classes are {listed(self.classes)}.")
        return found

    def match(self, block: Block) -> tuple[Rows, Array, Array]:
        """Put a file's rows into this schema's columns.

        Returns
        -------
        X : ndarray, CSR matrix or DataFrame
            A data frame if the task has text or missing values.
        labels : ndarray of object
            The labels in their one spelling, None where there is none.
        unseen : ndarray
            Each row's sum of squares over LIBSVM features that have no column.
        """
        unseen = np.zeros(len(block.numbers))
        labels = block.labels
        if sparse.issparse(block.values):
            X, unseen = self._match_sparse(block)
        else:
            names, label = self._find_columns(block)
            labels = block.values[label] if label else labels
            X = self._convert(block, names)
        if labels is None:
            labels = pa.nulls(len(block.numbers), pa.string())
        return self._container(X), to_words(labels, block.decimal, self.match_case), unseen

    def _container(self, X: Rows) -> Rows:
        if not self.columns:
            return sparse.csr_matrix(X)
        X = X.toarray() if sparse.issparse(X) else X
        return pd.DataFrame(X, columns=self.columns) if self.text or self.gaps else X

    def _match_sparse(self, block: Block) -> tuple[Rows, Array]:
        X, base = block.values, self.index_base if block.indexed else 0
        if self.text:
            raise FileError(block.path, f"holds only numbers, but {listed(self.text)} must be text.")
        if not block.indexed and X.shape[1] != self.width:
            raise self._wrong_width(block)
        rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        known = (X.indices >= base) & (X.indices < base + self.width)
        if not known.all():
            span = f"outside the training data's {base} to {base + self.width - 1}"
            if not self.indexed:
                raise block.error(rows[known.argmin()], f"index {X.indices[known.argmin()]} is {span}.")
            block.note(f"has indices {span}. They count as features that were zero in training.")
        indptr = np.searchsorted(rows[known], np.arange(X.shape[0] + 1))
        seen = sparse.csr_matrix((X.data[known], X.indices[known] - base, indptr), (X.shape[0], self.width))
        return seen, np.bincount(rows[~known], X.data[~known] ** 2, X.shape[0]).astype(np.float64)

    def _find_columns(self, block: Block) -> tuple[list[str], str | None]:
        """Return the file's names for the features and for the label."""
        names = block.values.column_names
        if self.named and block.named:
            found = {word(name): name for name in names}
            if absent := [name for name in self.columns if word(name) not in found]:
                raise FileError(block.path, f"lacks {listed(absent)}. Its columns are {listed(names)}.")
            expected = set(map(word, self.layout))
            if extra := [name for name in names if word(name) not in expected]:
                block.note(f"left out {listed(extra)}, which the training data lacks.")
            return [found[word(name)] for name in self.columns], found.get(word(self.label or ""))
        if self.named or block.named:
            block.note("matched its columns to the training data by position.")
        if block.labels is None:
            for layout in self.layout, [name for name in self.layout if name != self.label]:
                if len(layout) == len(names):
                    found = dict(zip(layout, names, strict=True))
                    return [found[name] for name in self.columns], found.get(self.label or "")
            if len(names) == self.width + 1:
                label = next((name for name in names if word(name) in LABEL_NAMES), names[-1])
                block.note(f"took the labels from {quoted(label)}.")
                return [name for name in names if name != label], label
        if len(names) != self.width:
            raise self._wrong_width(block)
        return names, None

    def _convert(self, block: Block, names: list[str]) -> Rows:
        if self.text:
            return {
                ours: pd.Series(to_words(block.values[name], block.decimal, self.match_case), dtype=object)
                if ours in self.text
                else to_numbers(block, name)
                for ours, name in zip(self.columns, names, strict=True)
            }
        X = np.column_stack([to_numbers(block, name) for name in names])
        if not self.gaps and np.isnan(X).any():
            row, column = np.argwhere(np.isnan(X))[0]
            problem = (
                f"column {quoted(names[column])} is empty, and the training data had no gaps. Fill it in."
            )
            raise block.error(row, problem)
        return X

    def _wrong_width(self, block: Block) -> FileError:
        has, needs = counted(block.values.shape[1], "column"), counted(self.width, "feature")
        return FileError(block.path, f"has {has}, but the training data has {needs}.")

    def allowing_gaps(self, blocks: list[Block]) -> Self:
        """Return a schema that lets missing values through if any of these files has one in a feature."""
        tables = [block for block in blocks if self.columns and not sparse.issparse(block.values)]
        gaps = any(block.values[name].null_count for block in tables for name in self._find_columns(block)[0])
        return replace(self, gaps=gaps)
