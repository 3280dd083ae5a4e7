"""The Universum: a name, real rows and generators. `Candidates` reads a caller's arguments, once."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from usvm._errors import InputError
from usvm._rows import aligned, as_rows_like, count, indexable, subset, unwrap
from usvm._types import Array, RawRows, Rows, is_sparse
from usvm.universum import FeatureResampling, RandomAveraging

SUPPLIED = "supplied rows"
_ROWS_FOR_A_FEATURE = 4
_RESAMPLED_ENTRIES = 320_000  # in all, for a few labelled rows
_DEAR_ENTRIES = 2000  # in a row


class Generator(Protocol):
    def generate(self, X: Any, y: Any, random_state: Any = None) -> Any: ...


@dataclass(frozen=True, eq=False)
class Pool:
    """A named set of real rows."""

    name: str
    rows: RawRows
    numbers: Array  # of each row, in what the caller gave
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def title(self) -> str:
        """As messages call it."""
        return "X_universum" if self.name == SUPPLIED else f"The Universum {self.name!r}"

    def take(self, positions: Array) -> "Pool":
        groups = None if self.groups is None else self.groups[positions]
        return Pool(self.name, subset(self.rows, positions), self.numbers[positions], groups)

    def sample(self, size: int, seed: int) -> "Pool":
        """At most `size` rows, drawn at random."""
        if len(self) <= size:
            return self
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:size]))

    def without(self, groups: Array | None) -> "Pool":
        leaving = self.in_groups(groups)
        return self.take(np.flatnonzero(~leaving)) if leaving.any() else self

    def in_groups(self, groups: Array | None) -> Array:
        """Whether each row belongs to one of these groups."""
        if self.groups is None or groups is None or not len(groups) or not len(self):
            return np.zeros(len(self), bool)
        if isinstance(self.groups[0], str) != isinstance(groups[0], str):
            raise InputError(
                "One of groups and groups_universum is text and the other is not: none can match."
            )
        wanted = set(groups.tolist())
        return np.array([group in wanted for group in self.groups.tolist()])


@dataclass(frozen=True, eq=False)
class Universum:
    """Real rows, generators, or both. With no name it is empty, and stands for the plain SVM."""

    name: str = ""
    pools: tuple[Pool, ...] = ()
    generators: tuple[Generator, ...] = ()

    @classmethod
    def generated_by(cls, generators: tuple[Generator, ...]) -> Self:
        return cls(" + ".join(type(generator).__name__ for generator in generators), (), generators)

    def __add__(self, other: "Universum") -> "Universum":
        name = " + ".join(name for name in (self.name, other.name) if name)
        return Universum(name, self.pools + other.pools, self.generators + other.generators)

    @property
    def size(self) -> int:
        """Its rows, of which a generator that does not say is taken to make a thousand."""
        generated = sum(getattr(generator, "n_samples", None) or 1000 for generator in self.generators)
        return int(sum(map(len, self.pools)) + generated)

    def extends(self, other: "Universum") -> bool:
        """Whether it holds all of another Universum, and more."""
        own, others = ({*map(id, one.pools), *map(id, one.generators)} for one in (self, other))
        return others < own

    def mapped(self, change: Callable[[Pool], Pool]) -> "Universum":
        return replace(self, pools=tuple(map(change, self.pools)))

    def without(self, groups: Array | None) -> "Universum":
        """Without the real rows of these held-out groups."""
        return self.mapped(lambda pool: pool.without(groups))

    def real(self) -> list[Rows]:
        return [pool.rows for pool in self.pools if len(pool)]

    def generated(self, X: Rows, y: Array, seed: int) -> list[Rows]:
        """Each generator's rows for these training rows. One class alone, as in a small fold, gives none."""
        if len(np.unique(y)) < 2:
            return []
        return [
            as_rows_like(
                generator.generate(X, y, random_state=(seed + place) % 2**32),
                X.shape[1],
                None,
                f"The Universum from {type(generator).__name__}",
            )
            for place, generator in enumerate(self.generators)
        ]

    def rows(self, X: Rows, y: Array, seed: int) -> list[Rows]:
        """All its rows for one fit: the real ones, then the generated ones."""
        return [*self.real(), *self.generated(X, y, seed)]


@dataclass(frozen=True, eq=False)
class Candidates:
    """Alternative Universums, which may share pools. Iterate over it, or look one up by its name."""

    members: tuple[Universum, ...] = ()
    automatic: str | None = None  # the name of the generated one that "auto" added

    @classmethod
    def of(cls, X_universum: Any, universum: Any = None, groups: Any = None) -> "Candidates":
        """Read the arguments `X_universum`, `universum` and `groups_universum`.

        The entries of a dict are alternatives; what is given outside a dict joins every one of them.
        `X_universum` may also be the `Candidates` of an earlier reading of that argument alone. The
        generators of "auto" have default sizes here: a search sizes its own, once it knows its features.
        """
        X_universum, groups = _unwrap_dict(X_universum), _unwrap_dict(groups)
        automatic = isinstance(universum, str) and universum == "auto"
        _check_groups(X_universum, groups)
        alternatives: list[Universum] = []
        always = Universum()
        if isinstance(X_universum, Candidates):
            only_supplied = [one.name for one in X_universum] == [SUPPLIED]
            alternatives, always = ([], X_universum[SUPPLIED]) if only_supplied else ([*X_universum], always)
        elif isinstance(X_universum, Mapping):
            alternatives = [_entry(str(k), value, (groups or {}).get(k)) for k, value in X_universum.items()]
        elif is_generator(X_universum):
            always = Universum.generated_by(as_generators(X_universum))
        else:
            always = _entry(SUPPLIED, X_universum, groups)
        if isinstance(universum, Mapping):
            alternatives += [_entry(str(name), value, None) for name, value in universum.items()]
        elif not automatic:
            always += Universum.generated_by(as_generators(universum))
        names = [one.name for one in alternatives if one.name]
        if len(set(names)) < len(names):
            raise InputError("Two candidate Universums have the same name.")
        candidates = cls(tuple(one for one in [one + always for one in alternatives] or [always] if one.name))
        return (
            candidates.with_generated((RandomAveraging(), FeatureResampling())) if automatic else candidates
        )

    def with_generated(self, generators: tuple[Generator, ...]) -> "Candidates":
        """These candidates, the generators alone, and each candidate of real rows with the generators."""
        generated = Universum.generated_by(generators)
        unions = [one + generated for one in self if not one.generators]
        return Candidates((*self, generated, *unions), generated.name)

    def __iter__(self) -> Iterator[Universum]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, name: str) -> Universum:
        return {"": Universum(), **{one.name: one for one in self}}[name]

    @property
    def pools(self) -> dict[str, Pool]:
        return {pool.name: pool for one in self for pool in one.pools}

    def mapped(self, change: Callable[[Pool], Pool]) -> "Candidates":
        """With each pool changed, once, however many candidates share it."""
        pools = {name: change(pool) for name, pool in self.pools.items()}
        return replace(self, members=tuple(one.mapped(lambda pool: pools[pool.name]) for one in self))

    def without(self, groups: Array | None) -> "Candidates":
        """Without the real rows of these held-out groups."""
        return self.mapped(lambda pool: pool.without(groups))

    def transformed(self, preprocessor: Any, names: Any = None) -> "Candidates":
        """The real rows in the training rows' column order, `names`, and through a fitted preprocessor."""

        def transform(pool: Pool) -> Pool:
            rows = aligned(pool.rows, names, pool.title)
            return replace(
                pool, rows=rows if preprocessor is None or not len(pool) else preprocessor.transform(rows)
            )

        return self.mapped(transform)

    def checked(self, width: int, names: Any = None) -> "Candidates":
        """The real rows as the engine takes them."""
        return self.mapped(lambda pool: replace(pool, rows=as_rows_like(pool.rows, width, names, pool.title)))


def automatic_generators(X: Rows, classes: int) -> tuple[Generator, ...]:
    """What `universum="auto"` adds to these labelled rows. Together they help more often than either alone.

    Few features need few rows to span them, very wide rows are dear, and many classes seldom gain.
    """
    n, width = X.shape
    entries = X.nnz / n if is_sparse(X) else width
    most = min(_ROWS_FOR_A_FEATURE * width, 2000 if classes == 2 else 200)
    if entries > _DEAR_ENTRIES:
        most = min(most, n)
    resampled = min(max(2 * n, int(_RESAMPLED_ENTRIES / max(entries, 1))), 1000)
    return RandomAveraging(min(2 * n, most)), FeatureResampling(min(resampled, most))


def is_generator(value: Any) -> bool:
    """Whether this is a generator or a list of them."""
    members = value if isinstance(value, list | tuple) else [value]
    return bool(members) and all(callable(getattr(member, "generate", None)) for member in members)


def as_generators(universum: Any) -> tuple[Generator, ...]:
    if universum is None or (isinstance(universum, list | tuple) and not universum):
        return ()
    if not is_generator(universum):
        got = repr(universum) if isinstance(universum, str) else f"a {type(universum).__name__}"
        raise InputError(
            f"universum must be a generator (an object with a generate method) or a list of them; got {got}. "
            "Real rows go to fit(X, y, X_universum=...), and 'auto' or a dict to UniversumSVCCV."
        )
    return tuple(universum) if isinstance(universum, list | tuple) else (universum,)


def _unwrap_dict(value: Any) -> Any:
    wrapped = isinstance(value, tuple) and len(value) == 1 and isinstance(value[0], Mapping | Candidates)
    return value[0] if wrapped else value


def _check_groups(X_universum: Any, groups: Any) -> None:
    if groups is None:
        return
    if X_universum is None:
        raise InputError("groups_universum names the groups of the rows of X_universum, which is not given.")
    if isinstance(groups, Mapping) != isinstance(X_universum, Mapping):
        raise InputError("groups_universum must be a dict if X_universum is one, and only then.")
    if isinstance(groups, Mapping) and (unknown := groups.keys() - X_universum.keys()):
        raise InputError(f"groups_universum has names that X_universum lacks: {sorted(map(str, unknown))}.")


def _entry(name: str, value: Any, groups: Any) -> Universum:
    if is_generator(value):
        return Universum(name, generators=as_generators(value))
    if isinstance(value, str):
        raise InputError(f"The Universum {name!r} must be rows or a generator; got {value!r}.")
    if (rows := unwrap(value)) is None:
        return Universum()
    size = count(rows)
    if groups is not None:
        groups = np.asarray(unwrap(groups)).ravel()
        if len(groups) != size:
            raise InputError(
                f"groups_universum has {len(groups):,} entries for the {size:,} rows of {name!r}."
            )
    return Universum(name, (Pool(name, indexable(rows), np.arange(size), groups),))
