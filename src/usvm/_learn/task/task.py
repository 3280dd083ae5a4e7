"""All the rows of a task, and their groups: the rows that stay on one side of every split."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._learn.task.candidates import Candidates, for_each_row
from usvm._learn.task.examples import RANDOM, USEFUL, Examples, Origin
from usvm._runtime.errors import InputError, listed
from usvm._runtime.rows import aligned, concatenated, count, unwrap
from usvm._runtime.types import Array, RawRows

_NAMED_SETS = "labelled", "validation", "test", "strangers", "validation_strangers", "pile"
_SLIPS = 0.1  # groups determine the label if they leave at most this share of the errors of guessing
_TO_SCORE_GROUPS = (
    " To score new rows of known groups, name the group column in --drop instead of --groups. In Python, "
    "use TablePreprocessor(drop=...) and leave out groups_test."
)


@dataclass(frozen=True, eq=False)
class Task:
    labelled: Examples
    candidates: Candidates = field(default_factory=Candidates)  # the Universums
    validation: Examples | None = None
    test: Examples | None = None
    strangers: Examples | None = None  # test rows of no class
    validation_strangers: Examples | None = None
    pile: Examples | None = None
    n_seen: dict[str, int] = field(default_factory=dict)  # rows left out of "validation" and "test"

    @classmethod
    def of(cls, labelled: Examples, candidates: Candidates | None = None, **sets: Any) -> Self:
        """Align every set with the labelled columns, and number the groups. Duplicates are found later."""
        task = cls(labelled, candidates or Candidates(), **sets)
        task = task.mapped(lambda rows: _in_columns_of(labelled, rows))
        return task.with_copies(np.arange(sum(map(len, task.sets))))

    @property
    def pools(self) -> list[Examples]:
        """The sets of real Universum rows."""
        return list(self.candidates.pools.values())

    @property
    def of_classes(self) -> list[Examples]:
        """The sets whose rows have a class."""
        return self._given("labelled", "validation", "test")

    @property
    def of_no_class(self) -> list[Examples]:
        return [*self.pools, *self._given("strangers", "validation_strangers")]

    @property
    def sets(self) -> list[Examples]:
        return [*self.of_classes, *self.of_no_class, *self._given("pile")]

    @property
    def validation_groups(self) -> Array:
        """The groups of the validation rows. No row in these groups may be trained on."""
        return joined(self._given("validation", "validation_strangers"), "groups")

    @property
    def n_validation(self) -> int:
        """The number of rows with a class that were drawn at random from the traffic, held out or not."""
        return len(self.validation or ()) + int(np.sum(self.labelled.picked == RANDOM))

    @property
    def n_validation_strangers(self) -> int:
        return len(self.validation_strangers or ()) + int(np.sum(joined(self.pools, "picked") == RANDOM))

    def check_groups(self) -> None:
        """Raise an InputError if the group names cannot be used to make splits."""
        names = self.labelled.group_names
        if names is not None and names.dtype == object and pd.isna(names).any():
            raise InputError("groups has missing values: name every row's group.")
        own = _are_groups_text(self.of_classes)
        for name, sets in ("groups_universum", self.pools), ("groups_unlabelled", self._given("pile")):
            if (others := _are_groups_text(sets)) and not own:
                raise InputError(f"{name} also needs groups, which gives the groups of the labelled rows.")
            if others - own:
                raise InputError(
                    "Some group names are strings and others are not, so they cannot be matched. Use one "
                    "type for all."
                )

    def require_columns(self, names: Collection[str] | None = None) -> None:
        """Raise an InputError if a set of rows lacks one of these columns (by default, any column)."""
        for rows in self.sets:
            if absent := [name for name in rows.absent if names is None or name in names]:
                raise InputError(
                    f"{rows.origin.title} lacks {listed(absent)}, which the model uses. Add the missing "
                    "columns, or drop them from X."
                )

    def mapped(self, change: Callable[[Examples], Examples]) -> Self:
        """Return the task with `change` applied to each set of rows."""
        sets = {name: getattr(self, name) for name in _NAMED_SETS}
        changed: dict[str, Any] = {name: change(rows) for name, rows in sets.items() if rows is not None}
        return replace(self, candidates=self.candidates.mapped(change), **changed)

    def with_copies(self, copies: Array) -> Self:
        """Return the task with its duplicates and groups numbered.

        `copies` has a number for each row of `sets`; duplicates have the same number. A row with no named
        group is grouped with its duplicates, and with the rows that share its id (`cases`).
        """
        named, sets = _named_groups(self.sets), self.sets
        groups = np.where(named < 0, named.max() + 1 + _with_cases(copies, sets), named)
        ends = dict(zip(sets, np.cumsum(list(map(len, sets))).tolist(), strict=True))

        def numbered(rows: Examples) -> Examples:
            own = slice(ends[rows] - len(rows), ends[rows])
            return replace(rows, copies=copies[own], groups=groups[own])

        return self.mapped(numbered)

    def without_groups(self, groups: Array) -> Self:
        """Remove these groups' rows from the Universum and the pile. An empty pile becomes None."""
        pile = self.pile and self.pile.without(groups)
        return replace(
            self, candidates=self.candidates.mapped(lambda pool: pool.without(groups)), pile=pile or None
        )

    def with_validation_marked(self) -> Self:
        """Mark as RANDOM the training rows that are also validation rows, like a sheet's random rows.

        If the validation set has other rows too, `without_seen_rows` then removes the shared rows from it.
        """

        def marked(rows: Examples, validation: Examples) -> Examples:
            is_random = np.isin(rows.copies, validation.copies) & (rows.picked != USEFUL)
            return replace(rows, picked=np.where(is_random, RANDOM, rows.picked))

        task, known, strangers = self, self.validation, self.validation_strangers
        if known and not set(self.labelled.copies) <= set(known.copies):
            has_others = not set(known.copies) <= set(self.labelled.copies)
            task = replace(
                task, labelled=marked(self.labelled, known), validation=known if has_others else None
            )
        if strangers and (is_seen := np.isin(strangers.copies, joined(self.pools, "copies"))).any():
            candidates = self.candidates.mapped(lambda pool: marked(pool, strangers))
            unseen = strangers.where(~is_seen) or None
            task = replace(task, candidates=candidates, validation_strangers=unseen)
        return task

    def without_seen_rows(self) -> Self:
        """Remove the validation and test rows whose label is leaked by a duplicate or by their group."""
        task, seen = self, [self.labelled]
        for role in "validation", "test":
            if (held := getattr(self, role)) is None:
                continue
            is_seen = np.any([_is_among(held, rows) for rows in seen], axis=0)
            if is_seen.all():
                raise InputError(
                    f"All rows of {held.origin.title} are {self.how_seen(role)}, so none is left to score. "
                    f"Give other rows, or no {role} set.{_TO_SCORE_GROUPS if held.has_groups else ''}"
                )
            kept = {role: held.where(~is_seen)}
            task = replace(task, n_seen=task.n_seen | {role: int(is_seen.sum())}, **kept)
            seen.append(kept[role])
        return task

    def how_seen(self, role: str) -> str:
        """Describe the rows that `without_seen_rows` removes from the "validation" or "test" set."""
        others = "training or validation" if role == "test" else "training"
        return (
            f"duplicates of {others} rows{', or in their groups' if getattr(self, role).has_groups else ''}"
        )

    def part(self, train: Array, validation: Examples | None = None, test: Examples | None = None) -> Self:
        """Return the task that trains on the labelled rows at `train`, and holds out the given sets."""
        task = replace(self, labelled=self.labelled.take(train), validation=validation, test=test)
        return task.without_groups(joined(task._given("validation", "test"), "groups"))

    def _given(self, *names: str) -> list[Examples]:
        return [rows for name in names if (rows := getattr(self, name)) is not None]


def check_held_out_rows(task: Task, parameter: str, advice: str = "") -> None:
    """Raise an InputError if no rows can be held out to set the threshold that `parameter` asks for."""
    if task.validation is None and task.labelled.groups_of_class.max() < 2:
        needed = "groups" if task.labelled.group_names is not None else "distinct rows"
        advice = advice or "Label more rows, such as those that 'usvm suggest' picks."
        raise InputError(
            f"{parameter} sets a threshold from held-out rows, so some class needs at least two {needed}, "
            f"but every class has 1 sample only. {advice}",
            parameter,
        )


def held_out_rows(
    role: str, X: RawRows, y: Any, groups: Any = None, has_strangers: bool = False
) -> Examples | None:
    """Check and wrap the caller's "val" or "test" rows, if any. A stranger may have any label, or none."""
    if (X is None) != (y is None):
        raise InputError(f"Give both X_{role} and y_{role}, or neither.")
    if X is None and groups is not None:
        raise InputError(f"groups_{role} names the groups of the rows of X_{role}, which is not given.")
    if X is None:
        return None
    if not has_strangers:
        return Examples.labelled(f"X_{role}", X, y, groups=groups)
    origin = Origin(f"X_{role}", f"X_{role}", range(count(X)))
    return Examples.of(origin, X, for_each_row(origin, np.array(y, object), f"y_{role}"))


def validation_sets(validation: Examples | None, classes: Array) -> dict[str, Examples | None]:
    """Split the validation rows into rows of these classes and strangers, keyed by their `Task` fields."""
    if validation is None:
        return {}
    if not (is_known := pd.Index(validation.y, dtype=object).isin(classes.tolist())).any():
        raise InputError(f"y_val has none of the labels of y, which are {classes.tolist()}.")
    known = validation.where(is_known)
    return {
        "validation": replace(known, y=np.array(known.y.tolist(), classes.dtype)),
        "validation_strangers": validation.where(~is_known) or None,
    }


def pile_of(X: RawRows, groups: Any = None) -> Examples | None:
    """Check the caller's `X_unlabelled` and `groups_unlabelled`, and return them as the pile, or None."""
    if X is None and groups is not None:
        raise InputError(
            "groups_unlabelled names the groups of the rows of X_unlabelled, which is not given."
        )
    if isinstance(X, str | Mapping):
        raise InputError(f"X_unlabelled takes rows in the form of X; got a {type(X).__name__}.")
    if (rows := unwrap(X)) is None:
        return None
    origin = Origin("X_unlabelled", "X_unlabelled", range(count(rows)))
    return Examples.of(origin, rows, group_names=for_each_row(origin, groups, "groups_unlabelled"))


def labelled_and_pile(
    X: RawRows,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    pile: Examples | None = None,
    fewest_classes: int = 2,
) -> tuple[Examples, Examples | None]:
    """Return the labelled rows and the pile. Among text labels, -1 moves a row to the start of the pile."""
    labelled, marked = Examples.divided("X", X, y, sample_weight, groups, fewest_classes)
    if marked is None or not marked.weights.any():
        return labelled, pile
    sets = [_in_columns_of(labelled, rows) for rows in (marked.where(marked.weights > 0), pile) if rows]
    names = None
    if any(rows.group_names is not None for rows in sets):
        names = np.concatenate([np.full(len(rows), rows.group_names, object) for rows in sets])
    origin = Origin(sets[-1].origin.name, "the pile", range(sum(map(len, sets))))
    pile = Examples.of(origin, concatenated([rows.X for rows in sets]), group_names=names)
    return labelled, replace(pile, absent=sets[-1].absent)


def joined(sets: Sequence[Examples], column: str) -> Array:
    """Concatenate a per-row attribute, such as "groups", over the sets."""
    return np.concatenate([getattr(rows, column) for rows in sets] or [np.zeros(0, int)])


def folds_of_groups(groups: Array, folds: Array, others: Array) -> Array:
    """Given some rows' `groups` and `folds`, return the fold of each group in `others`; −1 if it is new."""
    found = np.full(max(groups.max(), others.max(initial=0)) + 1, -1)
    found[groups] = folds
    return np.asarray(found[others])


def _in_columns_of(labelled: Examples, rows: Examples) -> Examples:
    """Align `rows` with the labelled columns. Absent columns are recorded, for `prepare` to check later."""
    if isinstance(rows.X, pd.DataFrame) and isinstance(labelled.X, pd.DataFrame):
        names, own = list(labelled.X.columns), list(rows.X.columns)
        if (
            set(own) < set(names)
            and len(set(own)) == len(own)
            and all(isinstance(name, str) for name in names)
        ):
            absent = tuple(name for name in names if name not in own)
            return replace(rows, X=rows.X.reindex(columns=names), absent=absent)
    return replace(rows, X=aligned(rows.X, labelled.X, rows.origin.title))


def _is_among(held: Examples, others: Examples) -> Array:
    """Return a mask of the `held` rows whose label is leaked by a duplicate or a group in `others`.

    Equal rows that the user has put in different groups are not duplicates. A shared group counts only if the
    groups determine the label; otherwise new rows of a known group are a fair test.
    """
    is_copy = np.isin(held.copies, others.copies)
    shares_group = np.isin(held.groups, others.groups)
    if others.group_names is not None:
        is_copy &= shares_group | (_named_groups([held]) < 0)
    if shares_group.any() and _groups_give_label([held, others]):
        return np.asarray(is_copy | shares_group)
    return is_copy


def _groups_give_label(sets: Sequence[Examples]) -> bool:
    """Whether nearly every row has the most common label of its group."""
    labels = pd.factorize(np.concatenate([rows.y.astype(object) for rows in sets]))[0]
    groups = pd.factorize(joined(sets, "groups"))[0]
    counts = sparse.csr_matrix((np.ones(len(labels)), (groups, labels)))
    guessing = 1 - np.bincount(labels).max() / len(labels)
    n_repeats = len(labels) - counts.shape[0]
    return bool(len(labels) - counts.max(axis=1).sum() <= _SLIPS * guessing * n_repeats)


def _with_cases(copies: Array, sets: Sequence[Examples]) -> Array:
    """Return the index of the first row that each row is linked to, through duplicates or a shared id."""
    if all(rows.cases is None for rows in sets):
        return copies
    cases = pd.factorize(np.concatenate([np.full(len(rows), rows.cases, object) for rows in sets]))[0]
    rows, firsts = np.flatnonzero(cases >= 0), np.unique(cases[cases >= 0], return_index=True)[1]
    originals = copies.copy()
    originals[rows] = rows[firsts[cases[rows]]]
    return first_linked(len(copies), np.array([np.arange(len(copies)), originals]))


def first_linked(size: int, links: Array) -> Array:
    """Return the first row of each row's connected component. Each column of `links` is a pair of rows."""
    from scipy.sparse.csgraph import connected_components  # imported late: a plain fit does not need it

    components = connected_components(sparse.coo_matrix((np.ones(links.shape[1]), links), (size, size)))[1]
    return np.asarray(np.unique(components, return_index=True)[1][components])


def _named_groups(sets: Sequence[Examples]) -> Array:
    """Return each row's group number, in sorted order of the names, or −1 if it has no named group."""
    if all(rows.group_names is None for rows in sets):
        return np.full(sum(map(len, sets)), -1)
    names = np.concatenate([np.full(len(rows), rows.group_names, object) for rows in sets])
    names[pd.isna(names)] = ""
    names[names == ""] = None
    return np.asarray(pd.factorize(names, sort=True)[0])


def _are_groups_text(sets: Sequence[Examples]) -> set[bool]:
    names = (name for rows in sets if rows.group_names is not None for name in pd.unique(rows.group_names))
    return {isinstance(name, str) for name in names if not pd.isna(name) and name != ""}
