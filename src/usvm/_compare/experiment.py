"""A comparison's settings, and the training, validation and test rows of each of its draws."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from usvm._learn.decision import positive_class
from usvm._learn.estimators.search import UniversumSVCCV
from usvm._learn.prepare import Prepared
from usvm._learn.settings import check_parameters
from usvm._learn.svm import check_two_classes
from usvm._learn.task.averages import refuse_averages
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import Examples, costs_of
from usvm._learn.task.splits import FOLDS, Split, split_rows
from usvm._learn.task.task import Task
from usvm._learn.train import check_auto_rate
from usvm._runtime.errors import InputError
from usvm._runtime.types import Array

_REPEATS = 10  # the default number of draws when rows are sampled at random


class Partition(NamedTuple):
    """One draw's indices into the labelled rows. `test` indexes the test set, if any. `val` may be empty."""

    train: Array
    val: Array
    test: Array
    seed: int


@dataclass(frozen=True, eq=False)
class Experiment:
    """The prepared rows, and the other arguments of `compare`."""

    prepared: Prepared
    estimator: UniversumSVCCV
    _: KW_ONLY
    seed: int
    train_size: float | None = None
    val_size: float | None = None
    repeats: int | None = None
    positive: Any = None
    reject_rate: float | Literal["auto"] | None = None
    unknown: Any = None  # the label of a rejected row
    rivals: bool | Mapping[str, Any] = False
    n_jobs: int | None = None

    @property
    def task(self) -> Task:
        return self.prepared.task

    @property
    def tested(self) -> Examples:
        """The source of every draw's test rows: the test set, or else the labelled rows."""
        return self.task.test or self.task.labelled

    @cached_property
    def labels(self) -> Array:
        """The sorted labels of the labelled rows and the test rows. A label's *code* is its index here."""
        return np.union1d(self.task.labelled.y, self.tested.y)

    @property
    def is_cross_validated(self) -> bool:
        """Whether the draws are the folds of an outer cross-validation."""
        return self.task.test is None and self.train_size is None

    @property
    def class_weight(self) -> object:
        """The class weights for the test error: those that the models are trained or selected for."""
        is_balanced = self.estimator.scoring == "balanced_accuracy" or self.estimator.sensitivity is not None
        return self.estimator.class_weight or ("balanced" if is_balanced else None)

    def costs(self, partition: Partition) -> Array:
        """Return the cost of a mistake on each of the draw's test rows, scaled to a mean of 1."""
        costs = costs_of(self.tested.y[partition.test], np.ones(len(partition.test)), self.class_weight)
        return np.asarray(costs / costs.mean())

    def checked(self) -> Self:
        """Return a copy with the positive class filled in, or raise if the experiment cannot be run."""
        task, estimator = self.task, self.estimator
        arguments = {name: getattr(self, name) for name in ("repeats", "reject_rate", "n_jobs", "rivals")}
        check_parameters({name: value for name, value in arguments.items() if value is not None})
        check_parameters({"sensitivity": estimator.sensitivity})
        if self.rivals and estimator.kernel == "precomputed":
            raise InputError("rivals cannot be used with a precomputed kernel: the baselines need features.")
        has_strangers = task.strangers is not None or sum(map(len, task.pools)) > 1
        if self.reject_rate is not None and not has_strangers and self.prepared.given_pile is None:
            raise InputError(
                "reject_rate needs strangers (rows of no class) to test on, and there are none. Give a "
                "Universum of real rows, or test rows whose label is not one of the classes.",
                "reject_rate",
            )
        check_auto_rate(self.reject_rate, task)
        check_two_classes(self.prepared.labelled)
        # Given a validation set, `prepare` skips this check, since it expects no labelled row to be held out.
        if task.validation is not None and task.test is None:
            refuse_averages(task, self.prepared.scalings[-1])
        positive = estimator.positive if self.positive is None else self.positive
        if estimator.positive not in (None, positive):
            raise InputError(f"positive is {positive!r}, but the estimator's is {estimator.positive!r}.")
        return replace(self, positive=positive_class(positive, self.prepared.labelled, estimator.sensitivity))

    def without_telling_columns(self) -> Self:
        """Return an experiment on the plain SVM alone, with the label-determining columns made constant."""
        labelled = self.task.labelled

        def levelled(rows: Examples) -> Examples:
            table = pd.DataFrame(rows.X).copy()
            for j in labelled.telling:
                first = pd.DataFrame(labelled.X).iloc[:, j].dropna().iloc[0]
                table.isetitem(j, [first] * len(table))
            return replace(rows, X=table if isinstance(rows.X, pd.DataFrame) else table.to_numpy())

        task = replace(self.task, candidates=Candidates(), strangers=None, pile=None).mapped(levelled)
        estimator = clone(self.estimator).set_params(universum=None)
        prepared = self.prepared.for_task(task)
        return replace(self, prepared=prepared, estimator=estimator, reject_rate=None, rivals=False)

    def partitions(self) -> list[Partition]:
        """Return the partition of the rows for each draw."""
        rows, test_set = self.task.labelled, self.task.test
        n_train = _n_rows("train_size", self.train_size, len(rows))
        n_val = _n_rows("val_size", self.val_size, len(rows))
        tests_the_rest = test_set is None and not self.is_cross_validated
        repeats = self.repeats or (_REPEATS if (n_train or n_val) and not self.is_cross_validated else 1)
        partitions = []
        for random in np.random.default_rng(self.seed).spawn(repeats):
            folds = [(np.arange(len(rows)), np.arange(len(test_set or ())))]
            if self.is_cross_validated:
                folds = _outer_folds(rows, int(random.integers(2**31)))
            for free, test in folds:
                wanted = n_train or len(free) - n_val
                if wanted < 2 or wanted + n_val + tests_the_rest > len(free):
                    ending = ", and leave some to test on" if test_set is None else ""
                    raise InputError(
                        f"There are {len(rows):,} labelled rows: too few to take {max(wanted, 2):,} for "
                        f"training (train_size) and {n_val:,} for validation (val_size){ending}.",
                        "train_size",
                        "val_size",
                    )
                train, val, rest = _draw(rows, free, wanted, n_val, random)
                test = rest[rows.is_testable[rest]] if tests_the_rest else test
                partitions.append(Partition(train, val, test, int(random.integers(2**31))))
                _check(self.task, partitions[-1], n_val)
        return partitions

    def task_of(self, partition: Partition) -> Task:
        labelled, validation = self.task.labelled, self.task.validation
        if len(partition.val):  # all rows of a rare class may have been drawn for validation
            validation = labelled.take(partition.val).of_classes(np.unique(labelled.y[partition.train]))
        return self.task.part(partition.train, validation, self.tested.take(partition.test))


def _n_rows(name: str, size: Any, total: int) -> int:
    if size is None:
        return 0
    if isinstance(size, Integral) and int(size) > 0:
        return int(size)
    if isinstance(size, Real) and 0 < float(size) < 1:
        return max(round(float(size) * total), 1)
    raise InputError(f"{name} must be a number of rows or a fraction between 0 and 1; got {size!r}.", name)


def _outer_folds(rows: Examples, seed: int) -> list[Split]:
    """Split the testable rows into folds. Other rows train in each fold that does not test their group."""
    testable = np.flatnonzero(rows.is_testable)
    tests = [testable[held] for _, held in split_rows(FOLDS, rows.where(rows.is_testable), seed)]
    return [(np.flatnonzero(~np.isin(rows.groups, rows.groups[test])), test) for test in tests]


def _draw(rows: Examples, free: Array, n_train: int, n_val: int, random: np.random.Generator) -> list[Array]:
    """Split the `free` indices into training, validation and other rows, stratified and by whole groups."""
    groups = np.unique(rows.groups[free], return_inverse=True)[1]
    codes = np.zeros(groups.max() + 1, int)
    codes[groups] = rows.codes[free]
    # Spread each class evenly along one order, which starts with one group of every class.
    position = np.zeros(len(codes))
    for code in np.unique(codes):
        ranks = random.permutation(np.count_nonzero(codes == code))
        position[codes == code] = np.where(ranks, (ranks + 0.5) / len(ranks), 0)
    order = np.lexsort((random.random(len(codes)), position))
    sizes = np.bincount(groups)[order]
    before = np.cumsum(sizes) - sizes
    trained = sizes[before < n_train].sum()
    part = np.empty(len(codes), int)
    part[order] = np.searchsorted([trained, trained + n_val], before, side="right")
    return [free[part[groups] == which] for which in range(3)]


def _check(task: Task, drawn: Partition, n_val: int) -> None:
    rows = task.labelled
    if len(np.unique(rows.y[drawn.train])) < 2 or (n_val and not len(drawn.val)) or not len(drawn.test):
        raise InputError(
            "There are too few rows or groups of each class to split into training and test sets."
        )
    if task.validation is None and not n_val and not np.ptp(rows.groups[drawn.train]):
        raise InputError(
            f"Of the {len(np.unique(rows.groups)):,} groups only one is left to train on, and the search "
            "needs two to cross-validate. Give more groups, or a validation set."
        )
