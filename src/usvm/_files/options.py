"""The options for reading files: the user's flags, and what is known from the training data."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """The flags of the same names. A column is a name, or a position from 1 (from the end if negative)."""

    label: str | None = None
    universum_label: str | None = None
    classes: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    id: Sequence[str] = ()
    keep: Sequence[str] = ()
    text: Sequence[str] = ()
    groups: str | None = None
    header: bool | None = None
    decimal: str | None = None
    examples_in: str | None = None
    match_case: bool = False
    merge_case: bool = False  # --no-match-case: the user has said that case does not matter
    date_format: str | None = None
    encoding: str | None = None
    rejecting: bool = False  # one class is enough, and test rows may have no class
    # A file to predict may be of any size, and keeps its empty rows, so that the predictions line up with it.
    # If it has the training table's delimiter, it is assumed to have that table's decimal mark too.
    predicting: bool = False
    # What is known from the training data:
    known: Collection[str] = ()  # its column names, by which a header is recognised
    takes_gaps: bool = False
    width: int | None = None  # the number of its columns
    n_features: int | None = None
    texts: Sequence[str] = ()  # its features that are free text
    usual_encoding: str | None = None
    usual_decimal: str | None = None  # used if a file's own numbers do not show the decimal mark
    usual_delimiter: str | None = None
    headerless: bool = False  # whether it was text with no header, so that numbers are never names
    numbered_classes: bool = False
