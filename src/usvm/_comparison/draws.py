"""Which rows each draw of a comparison trains, validates and tests on."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from usvm._comparison.sample import Sample
from usvm._errors import InputError
from usvm._evaluation.splits import split_rows
from usvm._types import Array

OUTER_FOLDS = 5
_REPEATS = 10  # by default, where rows are drawn
_NOTHING = np.zeros(0, int)


@dataclass(frozen=True)
class Split:
    """Row numbers in X. `val` and `test` are empty where those rows were given, or are not used."""

    train: Array
    val: Array
    test: Array
    seed: int


def plan(
    labelled: Sample, train_size: Any, val_size: Any, repeats: int | None, has_test: bool, seed: int
) -> list[Split]:
    y, units = labelled.y, labelled.units
    n_train, n_val = _rows("train_size", train_size, len(y)), _rows("val_size", val_size, len(y))
    outer = not has_test and not n_train
    if repeats is None:
        repeats = _REPEATS if (n_train or n_val) and not outer else 1
    splits = []
    for random in np.random.default_rng(seed).spawn(repeats):
        folds = [(np.arange(len(y)), _NOTHING)]
        if outer:
            folds = split_rows(OUTER_FOLDS, labelled.X, y, labelled.groups, int(random.integers(2**31)))
        for pool, test in folds:
            wanted = n_train or len(pool) - n_val
            if wanted < 2 or wanted + n_val + (not has_test and not outer) > len(pool):
                rest = "" if has_test else ", and leave some to test on"
                raise InputError(
                    f"There are {len(y):,} labelled rows: too few to draw {max(wanted, 2):,} for training "
                    f"(train_size) and {n_val:,} for validation (val_size){rest}.",
                    "train_size",
                    "val_size",
                )
            train, val, rest_rows = _draw(pool, y[pool], units[pool], wanted, n_val, random)
            test = test if outer or has_test else rest_rows
            if len(np.unique(y[train])) < 2 or (n_val and not len(val)) or not (has_test or len(test)):
                raise InputError("Too few rows or groups of each class to train on some and test on others.")
            splits.append(Split(train, val, test, int(random.integers(2**31))))
    return splits


def _rows(name: str, size: Any, total: int) -> int:
    if size is None:
        return 0
    if isinstance(size, Integral) and int(size) > 0:
        return int(size)
    if isinstance(size, Real) and 0 < float(size) < 1:
        return max(round(float(size) * total), 1)
    raise InputError(f"{name} must be a number of rows or a fraction between 0 and 1; got {size!r}.", name)


def _draw(
    pool: Array, y: Array, units: Array, n_train: int, n_val: int, random: np.random.Generator
) -> list[Array]:
    """Cut the pool into training, validation and other rows, by whole units, keeping class shares."""
    units = np.unique(units, return_inverse=True)[1]
    codes = np.zeros(units.max() + 1, int)
    codes[units] = np.unique(y, return_inverse=True)[1]
    # Spread each class evenly along one order, which starts with one unit of every class.
    position = np.zeros(len(codes))
    for code in np.unique(codes):
        ranks = random.permutation(np.count_nonzero(codes == code))
        position[codes == code] = np.where(ranks, (ranks + 0.5) / len(ranks), 0)
    order = np.lexsort((random.random(len(codes)), position))
    sizes = np.bincount(units)[order]
    before = np.cumsum(sizes) - sizes
    trained = sizes[before < n_train].sum()
    part = np.empty(len(codes), int)
    part[order] = np.searchsorted([trained, trained + n_val], before, side="right")
    return [pool[part[units] == which] for which in range(3)]
