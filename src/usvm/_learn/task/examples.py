"""The one type for a set of rows: labelled, held out, or of the Universum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from usvm._files.spelling import has_unlabelled_mark
from usvm._runtime.errors import InputError, checking_input, counted
from usvm._runtime.rows import count, indexable, subset
from usvm._runtime.sampling import weight_sample
from usvm._runtime.types import Array, RawRows

_OF_EACH_ROW = "y", "numbers", "weights", "copies", "groups", "group_names", "cases", "picked"
RANDOM, USEFUL = "random", "useful"  # values of `picked`: how `suggest` picked a row
NAME = "name"  # the value of `picked` for a row that holds only its class's name


@dataclass(frozen=True, eq=False)
class Origin:
    """The argument or the file that some rows came from."""

    name: str
    title: str  # the name used in messages
    places: Sequence[Any] | Array  # each row's location: a number, or a file name
    noun: str = "row"  # what messages call a location
    ids: dict[str, Array] = field(default_factory=dict)  # the id columns, by name
    sources: Sequence[tuple["Origin", int]] = ()  # in a merged origin: each row's origin and number

    def source(self, number: int) -> tuple["Origin", int]:
        """Return the original file or argument of a row, and the row's number there."""
        return self.sources[number] if self.sources else (self, number)


@dataclass(frozen=True, eq=False)
class Examples:
    """A set of rows from one origin. A `Task` numbers `copies` and `groups` across all of its sets."""

    origin: Origin
    X: RawRows
    y: Array  # the labels; a row of no class has its own label, or None
    numbers: Array  # the position of each row in its origin
    weights: Array
    copies: Array  # a number shared by a row and its duplicates
    groups: Array  # a number shared by a named group, or else by rows with one id and their duplicates
    picked: Array  # RANDOM or USEFUL for a row of a sheet, NAME for a class's name, and otherwise None
    group_names: Array | None = None  # as the user gave them; a blank name means no group
    kept_classes: Array | None = None  # the classes of a larger set; some may have no rows here
    cases: Array | None = None  # the values of a repeated id column, with None for a blank
    absent: tuple[str, ...] = ()  # labelled columns that the caller's frame lacked; filled with NaN here
    telling: dict[int, str] = field(default_factory=dict)  # columns of X that nearly determine the label

    @classmethod
    def of(cls, origin: Origin, X: RawRows, y: Array | None = None, group_names: Array | None = None) -> Self:
        """Wrap all rows of the origin, with unit weights. Duplicates and groups are not yet numbered."""
        size = len(origin.places)
        y, unknown = np.full(size, None) if y is None else y, np.full(size, -1)
        numbers, picked = np.arange(size), np.full(size, None)
        return cls(origin, indexable(X), y, numbers, np.ones(size), unknown, unknown, picked, group_names)

    @classmethod
    def labelled(cls, name: str, X: RawRows, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Check and wrap the caller's arguments, but not the values in X. `name` is X's argument name."""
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
        """Return the labelled rows, and separately any rows marked as unlabelled by -1 among text labels."""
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
        """The column names if X is a data frame, or else None."""
        return getattr(self.X, "columns", None)

    @property
    def has_groups(self) -> bool:
        """Whether the rows have groups, either named by the user or from a repeated id."""
        return self.group_names is not None or self.cases is not None

    @cached_property
    def classes(self) -> Array:
        return np.unique(self.y) if self.kept_classes is None else self.kept_classes

    @cached_property
    def codes(self) -> Array:
        """The index of each row's class in `classes`."""
        return np.searchsorted(self.classes, self.y)

    @cached_property
    def is_testable(self) -> Array:
        """A mask of the rows that may count towards an error rate. Class names never do.

        Rows picked as useful are harder than most, so they count only if their class has fewer than two other
        rows.
        """
        is_real = self.picked != NAME
        is_fair = is_real & (self.picked != USEFUL)
        return np.asarray(is_fair | is_real & (np.bincount(self.codes, is_fair) < 2)[self.codes])

    @cached_property
    def groups_of_class(self) -> Array:
        """For each row, the number of groups in its class."""
        return np.asarray(np.bincount(np.unique([self.codes, self.groups], axis=1)[0])[self.codes])

    def typical(self) -> Self:
        """Drop most rows of very low weight, for code that ignores weights, such as a median or a scaler."""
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
        """Return a row's location for a message, such as "line 7"."""
        return f"{self.origin.noun} {self.origin.places[self.numbers[position]]}"


def costs_of(y: Array, weights: Array, class_weight: Any) -> Array:
    """Return each row's weight times its class weight. "balanced" uses the weighted class sizes."""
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
    """Keep only the rows with non-zero cost, and only the classes of those rows."""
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
    if hasattr(getattr(y, "dtype", None), "numpy_dtype") and y.dtype.kind in "biu" and not y.isna().any():
        y = np.asarray(y.tolist())  # scikit-learn would turn pandas's nullable types into floats
    with checking_input():
        labels: Array = column_or_1d(y, warn=True)
        if labels.dtype.kind in "OU":  # among strings, NumPy turns a list's NaN into "nan"
            import pandas as pd  # late: a fit with numeric labels does not need it

            if n_missing := int(pd.isna(np.asarray(y, object)).sum()):
                raise InputError(
                    f"The labels have {counted(n_missing, 'missing value')} (None or NaN). Leave those rows "
                    "out, or give them as X_unlabelled."
                )
        return np.asarray(check_array(labels, ensure_2d=False, dtype=None, input_name="y"))


def _as_weights(sample_weight: Any, size: int) -> Array:
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    if weights.ndim and weights.shape != (size,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {size} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise InputError("Every sample_weight is zero: at least one row needs a non-zero weight.")
    return np.full(size, weights)
