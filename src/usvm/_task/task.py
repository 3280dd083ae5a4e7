"""All the rows of a task, and their units: the rows that stay on one side of every split."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from usvm._errors import InputError
from usvm._examples import Examples, Origin
from usvm._rows import aligned, count, unwrap
from usvm._task.content import Content
from usvm._task.copies import find_copies
from usvm._task.pile import PILE_ROWS, distinct_rows
from usvm._types import Array, RawRows
from usvm._universum import Candidates, for_each_row

_OPTIONAL = "validation", "test", "strangers", "pile"


class Suspect(NamedTuple):
    """What was found in a pool that seems to hold rows of the classes."""

    clean: Array  # the numbers of the rows that do not
    note: str


@dataclass(frozen=True, eq=False)
class Task:
    labelled: Examples
    candidates: Candidates = field(default_factory=Candidates)  # the Universums
    validation: Examples | None = None
    test: Examples | None = None
    strangers: Examples | None = None  # test rows of no class
    pile: Examples | None = None
    # What has been done already:
    knows_copies: bool = False
    pile_copies: tuple[float, float] | None = None  # that were left out: of rows of a class, and of all rows
    suspects: dict[str, Suspect] | None = None  # by the names of their pools

    @classmethod
    def of(
        cls,
        labelled: Examples,
        candidates: Candidates,
        *held_out: Examples | None,
        pile: Examples | None = None,
    ) -> Self:
        """Put all rows in the labelled rows' columns, and make a unit of each group and of each other row."""
        sets: dict[str, Any] = dict(zip(_OPTIONAL, held_out, strict=False))
        task = cls(labelled, candidates, **sets, pile=pile)
        task = task.mapped(lambda rows: replace(rows, X=aligned(rows.X, labelled.X, rows.origin.title)))
        return task._numbered(np.arange(sum(map(len, task._sets))))

    @property
    def pools(self) -> list[Examples]:
        """The sets of real Universum rows."""
        return list(self.candidates.pools.values())

    @property
    def suspicions(self) -> list[str]:
        return [suspect.note for suspect in (self.suspects or {}).values()]

    def without_suspect_rows(self) -> Self:
        def clean(pool: Examples) -> Examples:
            suspect = (self.suspects or {}).get(pool.origin.name)
            return pool if suspect is None else pool.where(np.isin(pool.numbers, suspect.clean))

        return replace(self, candidates=self.candidates.mapped(clean))

    def check_groups(self) -> None:
        """That splits can be made by them."""
        groups = self.labelled.groups
        if groups is not None and groups.dtype == object and pd.isna(groups).any():
            raise InputError("groups has missing values: name every row's group.")
        own = _are_groups_text(self._of_classes)
        for name, sets in ("groups_universum", self.pools), ("groups_unlabelled", self._given("pile")):
            if (others := _are_groups_text(sets)) and not own:
                raise InputError(f"{name} needs groups, the groups of the labelled rows.")
            if others - own:
                raise InputError("Some groups are named by text and others are not, so none can match.")

    def mapped(self, change: Callable[[Examples], Examples]) -> Self:
        """With each set of rows changed."""
        sets = {name: getattr(self, name) for name in ("labelled", *_OPTIONAL)}
        changed: dict[str, Any] = {name: change(rows) for name, rows in sets.items() if rows is not None}
        return replace(self, candidates=self.candidates.mapped(change), **changed)

    def part(self, train: Array, validation: Examples | None = None, test: Examples | None = None) -> Self:
        """These labelled rows, and the Universum and the pile but for the units that are held out."""
        held = joined([rows for rows in (validation, test) if rows is not None], "units")
        candidates = self.candidates.mapped(lambda pool: pool.without(held))
        labelled, pile = self.labelled.take(train), self.pile and self.pile.without(held)
        task = replace(self, labelled=labelled, candidates=candidates, validation=validation, test=test)
        return replace(task, pile=pile or None)

    def with_distinct_pile(self, preprocessor: Any, among_strangers: bool = False) -> Self:
        """With the pile's `distinct_rows`, unless that has been done. An empty pile is none."""
        if self.pile_copies is not None or self.pile is None:
            return self
        strangers = [pool.sample(PILE_ROWS, seed=0) for pool in self.pools]
        if among_strangers:  # they will be tested on, so none may be missed
            strangers = [*strangers, self.strangers] if self.strangers else self.pools
        pile, copies = distinct_rows(self.pile, [*self._of_classes, *strangers], preprocessor)
        pile = pile.without(joined(self._given("validation"), "units"))
        return replace(
            self, pile=pile or None, pile_copies=(copies[: len(self._of_classes)].sum(), copies.sum())
        )

    def pile_share(self, is_known: Array) -> float:
        """Of all rows of the pile that are of the classes, given which of its distinct rows are."""
        assert self.pile is not None
        known, total = self.pile_copies or (0, 0)
        return float((known + self.pile.weights @ is_known) / (total + self.pile.weights.sum()))

    def with_copies(self, preprocessor: Any, among_strangers: bool = False) -> Self:
        """Look for copies, unless that has been done. The preprocessor tells which cells are texts or images.

        The labelled rows are searched alone, so that no other row bears on how they are split.
        """
        if self.knows_copies:
            return self
        size, copies = len(self.labelled), np.arange(sum(map(len, self._sets)))
        copies[:size] = _copies([self.labelled], preprocessor)
        end = sum(map(len, self._of_classes))
        if end > size:
            copies[size:end] = copies[_copies(self._of_classes, preprocessor, size)[size:]]
        if among_strangers and (strangers := [*self.pools, *self._given("strangers")]):
            found = _copies(strangers, preprocessor)
            copies[end : end + len(found)] = end + found
        return replace(self._numbered(copies), knows_copies=True)

    @property
    def _of_classes(self) -> list[Examples]:
        return self._given("labelled", "validation", "test")

    @property
    def _sets(self) -> list[Examples]:
        return [*self._of_classes, *self.pools, *self._given("strangers", "pile")]

    def _given(self, *names: str) -> list[Examples]:
        return [rows for name in names if (rows := getattr(self, name)) is not None]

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


def pile_of(X: RawRows, groups: Any = None) -> Examples | None:
    """A caller's `X_unlabelled` and `groups_unlabelled`."""
    if X is None and groups is not None:
        raise InputError(
            "groups_unlabelled names the groups of the rows of X_unlabelled, which is not given."
        )
    if isinstance(X, str | Mapping):
        raise InputError(f"X_unlabelled takes rows in the form of X; got a {type(X).__name__}.")
    if (rows := unwrap(X)) is None:
        return None
    origin = Origin("X_unlabelled", "X_unlabelled", range(count(rows)))
    return Examples.of(origin, rows, groups=for_each_row(origin, groups, "groups_unlabelled"))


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
