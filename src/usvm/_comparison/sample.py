"""Labelled rows with their groups, and which of them are not independent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from usvm._errors import InputError, checking_input
from usvm._estimators.inputs import as_groups, as_labels
from usvm._evaluation.copies import copies, row_keys
from usvm._rows import aligned, indexable, subset
from usvm._types import Array, RawRows


@dataclass(frozen=True, eq=False)
class Sample:
    X: RawRows
    y: Array
    groups: Array | None
    numbers: Array  # of each row, in what the caller gave

    @classmethod
    def of(cls, X: RawRows, y: Any, groups: Any = None) -> "Sample":
        with checking_input():
            X, y, groups = indexable(X), as_labels(y), as_groups(groups)
            check_consistent_length(X, y, groups)
        return cls(X, y, groups, np.arange(len(y)))

    def beside(self, role: str, X: RawRows, y: Any, groups: Any = None) -> "Sample | None":
        """The caller's "val" or "test" rows, if there are any, with their columns in this sample's order."""
        if (X is None) != (y is None):
            raise InputError(f"X_{role} and y_{role} go together: give both or neither.")
        if X is None and groups is not None:
            raise InputError(f"groups_{role} names the groups of the rows of X_{role}, which is not given.")
        return None if X is None else Sample.of(aligned(X, self.columns, f"X_{role}"), y, groups)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def columns(self) -> Any:
        """A data frame's names for them, or None."""
        return getattr(self.X, "columns", None)

    def take(self, rows: Array) -> "Sample":
        groups = None if self.groups is None else self.groups[rows]
        return Sample(subset(self.X, rows), self.y[rows], groups, self.numbers[rows])

    @cached_property
    def originals(self) -> Array | None:
        """For each row, the number of the first that equals it; None if there are no copies."""
        return copies(self.X)

    @property
    def units(self) -> Array:
        """A number for each row. A group's rows share it or, without groups, the copies of a row."""
        names = self.originals if self.groups is None else self.groups
        return np.arange(len(self)) if names is None else np.unique(names, return_inverse=True)[1]


def overlap_notes(labelled: Sample, validation: Sample | None, test: Sample | None) -> list[str]:
    """What the user should know of rows that were given more than once."""
    notes = [] if labelled.originals is None else _copy_notes(labelled, labelled.originals)
    if test is not None:
        notes += shared_notes("test", test, labelled, validation)
    return notes


def shared_notes(role: str, held: Sample, training: Sample, validation: Sample | None = None) -> list[str]:
    """What the "test" or "validation" rows share with the rows that they should be new to."""
    notes, keys = [], row_keys(held.X)
    for name, other in (("training", training), ("validation", validation)):
        known = set() if other is None else set(row_keys(other.X))
        shared = sum(key in known for key in keys)
        if shared:
            notes.append(
                f"{shared:,} of the {len(held):,} {role} rows are also among the {name} rows. If they are "
                f"copies of the same cases, the {role} error is too low."
            )
    if training.groups is not None and held.groups is not None:
        groups = set(held.groups.tolist())
        shared = len(groups & set(training.groups.tolist()))
        if shared:
            notes.append(
                f"{shared:,} of the {len(groups):,} groups of the {role} rows have training rows too, so the "
                f"{role} error does not hold for new groups."
            )
    return notes


def _copy_notes(labelled: Sample, originals: Array) -> list[str]:
    def start(count: int) -> str:
        verb = "is a copy" if count == 1 else "are copies"
        return f"{count:,} of the {len(labelled):,} labelled rows {verb}"

    if labelled.groups is None:
        count = int(np.count_nonzero(originals != np.arange(len(labelled))))
        return [f"{start(count)}. Copies stay on one side of every split, and count as one case."]
    count = int(np.count_nonzero(labelled.groups != labelled.groups[originals]))
    return [f"{start(count)} from another group, so a split can part them."] if count else []
