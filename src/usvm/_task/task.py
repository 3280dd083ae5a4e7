"""All the rows of a task, and their units: the rows that stay on one side of every split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from usvm._errors import InputError
from usvm._examples import Examples
from usvm._rows import aligned
from usvm._task.content import Content
from usvm._task.copies import find_copies
from usvm._types import Array, RawRows
from usvm._universum import Candidates

_HELD_OUT = "validation", "test", "strangers"


@dataclass(frozen=True, eq=False)
class Task:
    labelled: Examples
    candidates: Candidates = field(default_factory=Candidates)  # the Universums
    validation: Examples | None = None
    test: Examples | None = None
    strangers: Examples | None = None  # test rows of no class
    knows_copies: bool = False

    @classmethod
    def of(cls, labelled: Examples, candidates: Candidates, *held_out: Examples | None) -> Self:
        """Put all rows in the labelled rows' columns, and make a unit of each group and of each other row."""
        task = cls(labelled, candidates, **dict(zip(_HELD_OUT, held_out, strict=False)), knows_copies=False)
        task = task.mapped(lambda rows: replace(rows, X=aligned(rows.X, labelled.X, rows.origin.title)))
        return task._numbered(np.arange(sum(map(len, task._sets))))

    @property
    def pools(self) -> list[Examples]:
        """The sets of real Universum rows."""
        return list(self.candidates.pools.values())

    def check_groups(self) -> None:
        """That splits can be made by them."""
        groups = self.labelled.groups
        if groups is not None and groups.dtype == object and pd.isna(groups).any():
            raise InputError("groups has missing values: name every row's group.")
        own, others = map(_are_groups_text, (self._of_classes, self.pools))
        if others and not own:
            raise InputError("groups_universum needs groups, the groups of the labelled rows.")
        if others - own:
            raise InputError("Some groups are named by text and others are not, so none can match.")

    def mapped(self, change: Callable[[Examples], Examples]) -> Self:
        """With each set of rows changed."""
        sets = {name: getattr(self, name) for name in ("labelled", *_HELD_OUT)}
        changed: dict[str, Any] = {name: change(rows) for name, rows in sets.items() if rows is not None}
        return replace(self, candidates=self.candidates.mapped(change), **changed)

    def part(self, train: Array, validation: Examples | None = None, test: Examples | None = None) -> Self:
        """These labelled rows, and the Universum but for the units of the rows that are held out."""
        held = joined([rows for rows in (validation, test) if rows is not None], "units")
        candidates = self.candidates.mapped(lambda pool: pool.without(held))
        labelled = self.labelled.take(train)
        return replace(self, labelled=labelled, candidates=candidates, validation=validation, test=test)

    def with_copies(self, preprocessor: Any, among_strangers: bool = False) -> Self:
        """Look for copies, unless that has been done. The preprocessor tells which cells are texts or images.

        The labelled rows are searched alone, so that no other row bears on how they are split.
        """
        if self.knows_copies:
            return self
        size, copies = len(self.labelled), joined(self._sets, "copies")
        copies[:size] = _copies([self.labelled], preprocessor)
        end = sum(map(len, self._of_classes))
        if end > size:
            copies[size:end] = copies[_copies(self._of_classes, preprocessor, size)[size:]]
        if among_strangers and end < len(copies):
            copies[end:] = end + _copies(self._sets[len(self._of_classes) :], preprocessor)
        return replace(self._numbered(copies), knows_copies=True)

    @property
    def _of_classes(self) -> list[Examples]:
        return [rows for rows in (self.labelled, self.validation, self.test) if rows is not None]

    @property
    def _sets(self) -> list[Examples]:
        return [*self._of_classes, *self.pools, *([] if self.strangers is None else [self.strangers])]

    def _numbered(self, copies: Array) -> Self:
        """`copies` runs over all rows, in the order of `_sets`."""
        groups, sets = _group_numbers(self._sets), self._sets
        units = np.where(groups < 0, groups.max() + 1 + copies, groups)
        ends = dict(zip(sets, np.cumsum(list(map(len, sets))).tolist(), strict=True))

        def number(rows: Examples) -> Examples:
            own = slice(ends[rows] - len(rows), ends[rows])
            return replace(rows, copies=copies[own], units=units[own])

        return self.mapped(number)


def held_out_rows(role: str, X: RawRows, y: Any, groups: Any = None) -> Examples | None:
    """A caller's "val" or "test" rows, if there are any."""
    if (X is None) != (y is None):
        raise InputError(f"X_{role} and y_{role} go together: give both or neither.")
    if X is None and groups is not None:
        raise InputError(f"groups_{role} names the groups of the rows of X_{role}, which is not given.")
    return None if X is None else Examples.labelled(f"X_{role}", X, y, groups=groups)


def joined(sets: Sequence[Examples], column: str) -> Array:
    """Something that each row has, such as its unit, for one set after another."""
    return np.concatenate([getattr(rows, column) for rows in sets] or [np.zeros(0, int)])


def leaving_with(units: Array, blocks: Array, others: Array) -> Array:
    """Given the unit and the block of some rows, the block of each of the other units; −1 for a new one."""
    found = np.full(max(units.max(), others.max(initial=0)) + 1, -1)
    found[units] = blocks
    return np.asarray(found[others])


def _copies(sets: Sequence[Examples], preprocessor: Any, first: int = 0) -> Array:
    classes = pd.factorize(np.concatenate([rows.y.astype(object) for rows in sets]), use_na_sentinel=False)[0]
    return find_copies(Content.of([rows.X for rows in sets if len(rows)], preprocessor), classes, first)


def _group_numbers(sets: Sequence[Examples]) -> Array:
    """In the order of the groups' names, and −1 for a row with none."""
    if all(rows.groups is None for rows in sets):
        return np.full(sum(map(len, sets)), -1)
    names = np.concatenate([np.full(len(rows), rows.groups, object) for rows in sets])
    names[pd.isna(names)] = ""
    names[names == ""] = None
    return np.asarray(pd.factorize(names, sort=True)[0])


def _are_groups_text(sets: Sequence[Examples]) -> set[bool]:
    names = (name for rows in sets if rows.groups is not None for name in pd.unique(rows.groups))
    return {isinstance(name, str) for name in names if not pd.isna(name) and name != ""}
