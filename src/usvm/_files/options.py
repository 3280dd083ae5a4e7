"""What a user can say about their files."""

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
    rejecting: bool = False  # one class is enough, and test rows may have no class
    known: Collection[str] = ()  # the training table's names, by which a header is recognised
