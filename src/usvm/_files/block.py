"""What every reader returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from usvm._files.errors import FileError
from usvm._types import Array


@dataclass
class Block:
    """Rows of one file as they stand there, before they are matched to a schema.

    Attributes
    ----------
    path : Path
    values : pyarrow.Table or CSR matrix
        A table's columns hold numbers or trimmed text, with null for a missing value.
    numbers : ndarray
        Each row's number in the file, counted in `unit`.
    labels : pyarrow.Array, optional
        The labels, where the format keeps them apart from the features.
    unit : {"line", "row"}
    named : bool
        Whether the column names come from the file.
    indexed : bool
        Whether a column is a LIBSVM index as written, so that the file has no width of its own.
    decimal : {".", ","}, optional
        The decimal mark, if it is known.
    notes : list of str
    """

    path: Path
    values: Any
    numbers: Array
    labels: Any = None
    unit: str = "row"
    named: bool = False
    indexed: bool = False
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)

    def error(self, row: int, problem: str) -> FileError:
        """Make an error that points at a row."""
        return FileError(self.path, problem, f"{self.unit} {self.numbers[row]}")

    def note(self, sentence: str) -> None:
        """Record something that was dropped or assumed."""
        self.notes.append(f"{self.path}: {sentence}")
