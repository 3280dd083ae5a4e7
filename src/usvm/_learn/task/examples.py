"""The one type for a set of rows: labelled, held out, or of the Universum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from usvm._files.spelling import has_unlabelled_mark
from usvm._runtime.errors import InputError, checking_input
from usvm._runtime.rows import count, indexable, subset
from usvm._runtime.sampling import weight_sample
from usvm._runtime.types import Array, RawRows

_OF_EACH_ROW = "y", "numbers", "weights", "copies", "groups", "group_names", "cases", "picked"
RANDOM, USEFUL = "random", "useful"  # how `suggest` picks a row
NAME = "name"  # in place of those, for a row that only holds its class's name


@dataclass(frozen=True, eq=False)
class Origin:
    """The argument or the file that some rows came from."""

    name: str
    title: str  # as messages call it
    places: Sequence[Any] | Array  # of each of its rows: a number, or a file's name
    noun: str = "row"  # for such a place
    ids: dict[str, Array] = field(default_factory=dict)  # the columns that name each of its rows
    sources: Sequence[tuple["Origin", int]] = ()  # of each of its rows, if it joins those of others

    def source(self, number: int) -> tuple["Origin", int]:
        """The one file or argument that a row came from, and its number there."""
        return self.sources[number] if self.sources else (self, number)


@dataclass(frozen=True, eq=False)
class Examples:
    """Some rows of one origin. A `Task` numbers the copies and the groups, across all of its rows."""

    origin: Origin
    X: RawRows
    y: Array  # the classes; for rows of no class their own labels, or None
    numbers: Array  # the position of each row in its origin
    weights: Array
    copies: Array  # a number that the copies of a row share
    groups: Array  # a number that the rows of a named group share, or else those of a case and their copies
    picked: Array  # RANDOM or USEFUL for a row of a sheet, NAME for a class's name, and otherwise None
    group_names: Array | None = None  # as the user gave them; a blank one is no group
    kept_classes: Array | None = None  # those of a larger set, which these rows need not all have
    cases: Array | None = None  # the cells of an id that repeats, with None for a blank
    absent: tuple[str, ...] = ()  # the labelled rows' columns that a caller's frame lacked: all gaps here
    telling: dict[int, str] = field(default_factory=dict)  # the columns of X that all but give the label

    @classmethod
    def of(cls, origin: Origin, X: RawRows, y: Array | None = None, group_names: Array | None = None) -> Self:
        """All rows of the origin."""
        size = len(origin.places)
        y, unknown = np.full(size, None) if y is None else y, np.full(size, -1)
        numbers, picked = np.arange(size), np.full(size, None)
        return cls(origin, indexable(X), y, numbers, np.ones(size), unknown, unknown, picked, group_names)

    @classmethod
    def labelled(cls, name: str, X: RawRows, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """A caller's arguments, checked but for the values in X. `name` is that of X."""
        rows, marked = cls.divided(name, X, y, sample_weight, groups)
        if marked is not None:
            raise InputError(
                f"The labels of {name} have -1 among text labels, where it marks an unlabelled row. "
                "Unlabelled rows are not allowed here, so leave them out. If -1 is a class, rename it."
            )
        return rows

    @classmethod
    def divided(
        cls, name: str, X: RawRows, y: Any, sample_weight: Any, groups: Any, fewest_classes: int = 2
    ) -> tuple[Self, Self | None]:
        """The same, and apart from them the rows that -1 marks as unlabelled, beside labels in words."""
        X, y = indexable(X), _as_labels(y)
        groups = None if groups is None else np.asarray(groups).ravel()
        with checking_input():
            check_consistent_length(X, y, groups)
        rows = cls.of(Origin(name, name, range(count(X))), X, y, groups)
        rows = replace(rows, weights=_as_weights(sample_weight, len(y)))
        is_marked = np.zeros(len(y), bool)
        if y.dtype.kind in "OU" and has_unlabelled_mark(set(map(str, y.tolist())), fewest_classes):
            is_marked = y.astype(str) == "-1"
        with checking_input():
            check_classification_targets(y[~is_marked])
        return rows.where(~is_marked), rows.where(is_marked) if is_marked.any() else None

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def columns(self) -> Any:
        """A data frame's names for them, or None."""
        return getattr(self.X, "columns", None)

    @property
    def has_groups(self) -> bool:
        """Whether the user, or an id that repeats, names any."""
        return self.group_names is not None or self.cases is not None

    @cached_property
    def classes(self) -> Array:
        return np.unique(self.y) if self.kept_classes is None else self.kept_classes

    @cached_property
    def codes(self) -> Array:
        """Each row's position among the classes."""
        return np.searchsorted(self.classes, self.y)

    @cached_property
    def is_testable(self) -> Array:
        """Rows picked as useful are harder than most. They are tested only where a class has no others."""
        is_real = self.picked != NAME
        is_fair = is_real & (self.picked != USEFUL)
        return np.asarray(is_fair | is_real & (np.bincount(self.codes, is_fair) < 2)[self.codes])

    @cached_property
    def groups_of_class(self) -> Array:
        """For each row, how many groups its class has."""
        return np.asarray(np.bincount(np.unique([self.codes, self.groups], axis=1)[0])[self.codes])

    def typical(self) -> Self:
        """For whatever cannot weigh rows, such as a median or a scaler: a very light row is seldom kept."""
        return self.where(weight_sample(self.codes, self.weights))

    def take(self, positions: Array) -> Self:
        """The rows at these positions."""
        columns = {name: getattr(self, name) for name in _OF_EACH_ROW}
        taken = {name: values[positions] for name, values in columns.items() if values is not None}
        return replace(self, X=subset(self.X, positions), **taken)

    def where(self, kept: Array) -> Self:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def of_classes(self, classes: Array) -> Self:
        return replace(self.where(np.isin(self.y, classes)), kept_classes=classes)

    def without(self, groups: Array) -> Self:
        return self.where(~np.isin(self.groups, groups))

    def sample(self, size: int, seed: int) -> Self:
        """At most `size` rows, drawn at random."""
        if len(self) <= size:
            return self
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:size]))

    def place(self, position: int) -> str:
        """Where the user finds a row, such as "line 7"."""
        return f"{self.origin.noun} {self.origin.places[self.numbers[position]]}"


def costs_of(y: Array, weights: Array, class_weight: Any) -> Array:
    """Each row's weight times its class's. "balanced" counts a row as often as its weight says."""
    if not class_weight:
        return weights
    labels, codes = np.unique(y, return_inverse=True)
    if class_weight == "balanced":
        totals = np.bincount(codes, weights)
        of_class = totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf))
    else:
        of_class = np.array([class_weight.get(label, 1.0) for label in labels.tolist()], dtype=np.float64)
    return np.asarray(weights * of_class[codes])


def with_weight(rows: Examples, class_weight: Any) -> Examples:
    """The rows that have any weight, and their classes."""
    labels = rows.classes.tolist()
    named = set(class_weight) if isinstance(class_weight, Mapping) else set()
    if named - set(labels) and set(labels) - named:
        raise InputError(
            f"class_weight names {sorted(named - set(labels), key=str)}, but the classes are {labels}.",
            "class_weight",
        )
    weighted = rows.where(costs_of(rows.y, rows.weights, class_weight) > 0)
    if len(classes := np.unique(weighted.y)) < min(len(labels), 2):
        raise InputError(
            "A classifier needs two classes, but y, without its rows of weight zero, has only one class: "
            f"{classes.tolist()}."
        )
    return replace(weighted, kept_classes=classes)


def _as_labels(y: Any) -> Array:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    with checking_input():
        labels: Array = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    return labels


def _as_weights(sample_weight: Any, size: int) -> Array:
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    if weights.ndim and weights.shape != (size,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {size} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise InputError("Every sample_weight is zero: at least one row needs a non-zero weight.")
    return np.full(size, weights)
