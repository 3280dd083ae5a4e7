"""What a user can say about their files."""

from collections.abc import Sequence
from dataclasses import dataclass

from usvm._errors import InputError


@dataclass(frozen=True)
class Options:
    """How to read the files of a task. Messages name each field as its flag, such as ``--universum-label``.

    Attributes
    ----------
    label : str, optional
        The label column: a name, or a position from 1 (from the end if negative).
    universum_label : str, optional
        The label of Universum rows; by default -2 in LIBSVM and MATLAB files.
    classes : sequence of str
        The labels to tell apart. Training rows with any other label are the Universum.
    drop, categorical : sequence of str
        Columns, by name or position, to leave out and to treat as text.
    groups : str, optional
        The column that says which rows belong together. It is not a feature.
    decimal : {".", ","}, optional
        The decimal mark in tables.
    examples_in : {"rows", "columns"}, optional
        How a MATLAB matrix lies.
    match_case : bool
        Whether "a" and "A" are different labels and categories.
    """

    label: str | None = None
    universum_label: str | None = None
    classes: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    groups: str | None = None
    decimal: str | None = None
    examples_in: str | None = None
    match_case: bool = False
    rejecting: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.examples_in not in (None, "rows", "columns"):
            raise InputError(f"--examples-in must be 'rows' or 'columns', not {self.examples_in!r}.")
