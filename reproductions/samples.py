"""The rows of each experiment. A sampler is a frozen description; called with a seed, it makes one draw.

The labelled rows of a draw never depend on the Universum, so methods can be compared draw by draw.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from sklearn.preprocessing import normalize

from usvm import datasets
from usvm.universum import RandomAveraging

OTHER_DIGITS = (0, 1, 2, 3, 4, 6, 7, 9)

_load_mnist, _load_rcv1, _load_winmac, _load_emnist = map(
    cache, (datasets.load_mnist, datasets.load_rcv1, datasets.load_winmac, datasets.load_emnist)
)


class Part(NamedTuple):
    X: Any
    y: Any


class Sample(NamedTuple):
    train: Part
    val: Part
    test: Part
    universum: Any = None


def _parts(X: Any, y: Any, *numbers: Any) -> list[Part]:
    return [Part(X[rows], y[rows]) for rows in numbers]


def _interleaved(y: Any, rows: Any, rng: Generator) -> Any:
    """The rows in random order, with the classes in turn while both last: a short prefix is balanced."""
    rows = rng.permutation(rows)
    first = y[rows] == y[rows[0]]
    return rows[np.argsort(np.where(first, first.cumsum(), (~first).cumsum()), kind="stable")]


@dataclass(frozen=True)
class Mnist:
    """5 against 8. `n_train=None` takes all that validation leaves, and `n_universum=None` every row."""

    n_train: int | None
    digits: tuple[int, ...] = ()
    n_universum: int | None = None
    n_val: int = 1000
    unit_length: bool = True

    def __call__(self, seed: int) -> Sample:
        data, rng = _load_mnist(), np.random.default_rng(seed)
        rows = _interleaved(data.y_train, np.flatnonzero(np.isin(data.y_train, (5, 8))), rng)
        parts = _parts(data.X_train, data.y_train, rows[self.n_val :][: self.n_train], rows[: self.n_val])
        parts += _parts(data.X_test, data.y_test, np.isin(data.y_test, (5, 8)))
        others = rng.permutation(np.flatnonzero(np.isin(data.y_train, self.digits)))[: self.n_universum]
        universum = self._scaled(data.X_train[others]) if self.digits else None
        train, val, test = (Part(self._scaled(X), y) for X, y in parts)
        return Sample(train, val, test, universum)

    def _scaled(self, pixels: Any) -> Any:
        return normalize(pixels) if self.unit_length else pixels / 255


@dataclass(frozen=True)
class Reuters:
    """C15 against the rest of CCAT. The split into pool, validation and test rows is that of seed 0."""

    n_train: int
    topic: str | None = None

    def __call__(self, seed: int) -> Sample:
        data = _load_rcv1()
        has = dict(zip(data.topics, data.Y.T == 1, strict=True))
        rows = np.random.default_rng(0).permutation(np.flatnonzero(has["CCAT"]))
        pool, val, test = np.split(rows, np.array([6000, 8000]) * len(rows) // 13310)
        train = np.random.default_rng(seed).permutation(pool)[: self.n_train]
        universum = data.X[has[self.topic] & ~has["CCAT"]] if self.topic else None
        return Sample(*_parts(data.X, has["C15"], train, val, test))._replace(universum=universum)


@dataclass(frozen=True)
class WinMac:
    """Training rows come from a pool of 1000. The Universum is 1000 averages of its first `n_averaged`."""

    n_train: int
    n_averaged: int
    unit_length: bool = False  # whether the averages are scaled back to the length of a post

    def __call__(self, seed: int) -> Sample:
        data, rng = _load_winmac(), np.random.default_rng(seed)
        pool, val, test = np.split(rng.permutation(len(data.y)), [1000, 1300])
        averaged, *parts = _parts(data.X, data.y, pool[: self.n_averaged], pool[: self.n_train], val, test)
        averages = RandomAveraging(1000).generate(*averaged, rng)
        return Sample(*parts)._replace(universum=normalize(averages) if self.unit_length else averages)


@dataclass(frozen=True)
class Letters:
    """EMNIST's "a" against "b", 700 of each, with 1500 images of other characters as Universum."""

    n_train: int
    characters: str

    def __call__(self, seed: int) -> Sample:
        data, rng = _load_emnist(), np.random.default_rng(seed)
        y = data.classes[data.y]
        rows = rng.permutation(_interleaved(y, np.flatnonzero(np.isin(y, ["a", "b"])), rng)[:1400])
        parts = _parts(data.X, y, rows[1200:][: self.n_train], rows[:200], rows[200:1200])
        others = rng.permutation(np.flatnonzero(np.isin(y, list(self.characters))))[:1500]
        train, val, test = (Part(normalize(X), labels) for X, labels in parts)
        return Sample(train, val, test, normalize(data.X[others]))


@dataclass(frozen=True)
class Toy:
    """Features uniform in [−1, 1], of which two count. "sum" labels by the sign of their sum."""

    problem: str  # "AND", "XOR" or "sum"

    def __call__(self, seed: int) -> Sample:
        if self.problem == "sum":
            X, y = datasets.make_hypercube(1250, 20, 2, random_state=seed)
            X = 2 * X - 1
        else:
            X, y = {"AND": datasets.make_and, "XOR": datasets.make_xor}[self.problem](1250, random_state=seed)
        return Sample(*_parts(X, y, np.s_[:50], np.s_[50:250], np.s_[250:]))


@dataclass(frozen=True)
class Hypercube:
    """As many validation rows as training rows, and five times as many test rows."""

    n_train: int

    def __call__(self, seed: int) -> Sample:
        rng = np.random.default_rng(seed)
        return Sample(
            *(Part(*datasets.make_hypercube(k * self.n_train, random_state=rng)) for k in (1, 1, 5))
        )
