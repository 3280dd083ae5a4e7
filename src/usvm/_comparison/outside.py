"""Which rows of no class a draw tests rejection on, and which it may train on."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from usvm._errors import InputError
from usvm._evaluation.copies import copies, row_keys
from usvm._open_set.threshold import check_rate
from usvm._rows import count, indexable, unwrap
from usvm._types import Array, RawRows
from usvm._universum import SUPPLIED, Candidates, Pool

# Whether rows of an outside row's kind are in the Universum that is trained on.
SEEN, UNSEEN, UNTOLD = range(3)
_SHARE = 3  # one in this many kinds, and of the other kinds' rows, is held out
_TESTED = 3000  # rows of one pool in one draw


@dataclass(frozen=True, eq=False)
class Part:
    """One draw's Universum to train on, and its outside rows, each pool of them with its rows' statuses."""

    reject_rate: float
    seed: int
    X_universum: Candidates
    outside: list[tuple[Pool, Array]]


@dataclass(frozen=True, eq=False)
class Plan:
    """The Universum, and any outside rows of the test set. The arrays run over all their rows, in order."""

    reject_rate: float
    candidates: Candidates
    test: Pool | None
    kinds: Array  # a number for each label; negative without one
    keys: Array  # a number that only the copies of a row share
    units: Array  # the same for the rows of a group too

    @classmethod
    def of(
        cls,
        reject_rate: Any,
        X_universum: Any,
        y_universum: Any,
        groups: Any,
        X_outside: RawRows,
        y_outside: Any,
    ) -> Self:
        rate, candidates = check_rate(reject_rate), Candidates.of(X_universum, None, groups)
        pools, labels = list(candidates.pools.values()), _labels(candidates, y_universum)
        test = None
        if count(X_outside):
            test = Pool("the test set", indexable(X_outside), np.arange(count(X_outside)))
            pools.append(test)
            labels += np.asarray(y_outside).tolist()
        elif sum(map(len, pools)) < 2:
            raise InputError(
                "reject_rate is measured on rows of no class, and there are none: give a Universum of real "
                "rows, or test rows whose label is no class.",
                "reject_rate",
            )
        kinds = np.where([label is None or label != label for label in labels], -1, _numbered(labels))
        keys = _numbered([key for pool in pools for key in _keys(pool)])
        named = [
            group for pool in pools for group in ([""] * len(pool) if pool.groups is None else pool.groups)
        ]
        units = _numbered([(key,) if group == "" else group for key, group in zip(keys, named, strict=True)])
        return cls(rate, candidates, test, kinds, keys, units)

    def split(self, seed: int, train_groups: Array | None, test_groups: Array | None) -> Part:
        """With outside rows in the test set, only those are tested. A row of a training group never is."""
        random = np.random.default_rng(seed)
        pools = list(self.candidates.pools.values())
        n = sum(map(len, pools))
        withheld = np.isin(self.kinds[:n], self._kinds_to_withhold(n, random)) | _in_groups(
            pools, test_groups
        )
        tested = np.arange(len(self.kinds)) >= n
        if self.test is None:
            free = ~_in_groups(pools, train_groups)
            if train_groups is None or not _in_groups(pools, test_groups).any():
                withheld |= np.isin(self.units, _share_of(self.units[free & ~withheld], random))
            tested = withheld & free
        trained = ~withheld & ~np.isin(self.keys[:n], self.keys[tested])
        status = np.where(np.isin(self.kinds, self.kinds[:n][trained]), SEEN, UNSEEN)
        if self.test is not None and (self.kinds[:n][trained] < 0).any():
            status[status == UNSEEN] = UNTOLD
        training, outside, start = {}, [], 0
        for pool in [*pools, self.test] if self.test else pools:
            own = slice(start, start + len(pool))
            start = own.stop
            if pool is not self.test:
                training[pool.name] = pool.take(np.flatnonzero(trained[own]))
            positions = np.flatnonzero(tested[own])
            if pool is not self.test:
                positions = np.sort(random.permutation(positions)[:_TESTED])
            if len(positions):
                outside.append((pool.take(positions), status[own][positions]))
        return Part(self.reject_rate, seed, self.candidates.mapped(lambda pool: training[pool.name]), outside)

    def _kinds_to_withhold(self, n: int, random: np.random.Generator) -> Array:
        """None if the test set brings kinds of its own."""
        kinds, tested = self.kinds[:n], self.kinds[n:]
        if self.test is not None:
            kinds = tested if np.isin(tested, kinds).all() else tested[:0]
        return _share_of(kinds[kinds >= 0], random)


def _share_of(numbers: Array, random: np.random.Generator) -> Array:
    """Some of the distinct numbers, but never all."""
    distinct = np.unique(numbers)
    return random.permutation(distinct)[: (len(distinct) + 1) // _SHARE]


def _in_groups(pools: list[Pool], groups: Array | None) -> Array:
    return np.concatenate([np.zeros(0, bool), *(pool.in_groups(groups) for pool in pools)])


def _labels(candidates: Candidates, y_universum: Any) -> list[Any]:
    """The label of each row of each pool, or None."""
    pools = candidates.pools
    given = y_universum if isinstance(y_universum, Mapping) else {SUPPLIED: y_universum}
    given = {str(name): labels for name, labels in given.items() if unwrap(labels) is not None}
    if given.keys() - pools.keys():
        raise InputError(
            "y_universum labels the rows of X_universum: an array, or a dict with the same names."
        )
    labels = []
    for name, pool in pools.items():
        own = np.asarray(given.get(name, [None] * len(pool)), dtype=object).ravel().tolist()
        if len(own) != len(pool):
            raise InputError(f"y_universum has {len(own):,} labels for the {len(pool):,} rows of {name!r}.")
        labels += own
    return labels


def _keys(pool: Pool) -> list[Hashable]:
    """Equal for copies, in any pool. Equal rows in a few coarse columns are coincidences, not copies."""
    keys = row_keys(pool.rows)
    if len(set(keys)) < len(keys) and copies(pool.rows) is None:
        return [(pool.name, number) for number in range(len(keys))]
    return keys


def _numbered(values: list[Any]) -> Array:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=int)
