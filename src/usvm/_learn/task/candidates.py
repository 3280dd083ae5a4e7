"""A Universum (a name, real rows and generators), and `Candidates`, which parses the caller's arguments."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from usvm._learn.task.examples import Examples, Origin
from usvm._runtime.errors import InputError
from usvm._runtime.rows import as_rows_like, count, unwrap
from usvm._runtime.types import Array, Rows, is_sparse
from usvm.universum import FeatureResampling, RandomAveraging

SUPPLIED = "supplied rows"
_ROWS_FOR_A_FEATURE = 4
_RESAMPLED_ENTRIES = 320_000  # with few labelled rows, this many entries in all may still be resampled
_DEAR_ENTRIES = 2000  # a row with more entries than this is expensive
_MOST_DEAR_ENTRIES = 2e6  # the limit on the total entries of one generator's expensive rows
_ROWS_IN_A_FIT = 3000  # labelled and generated together
_LEAST_ROOM = 1000  # generated rows that are allowed however many rows are labelled


class Generator(Protocol):
    def generate(self, X: Any, y: Any, random_state: Any = None) -> Any: ...


@dataclass(frozen=True, eq=False)
class Universum:
    """Real rows, generators, or both. With no name it is empty, and stands for the plain SVM."""

    name: str = ""
    pools: tuple[Examples, ...] = ()  # the sets of real rows
    generators: tuple[Generator, ...] = ()

    @classmethod
    def generated_by(cls, generators: tuple[Generator, ...]) -> Self:
        return cls(" + ".join(type(generator).__name__ for generator in generators), (), generators)

    def __add__(self, other: "Universum") -> "Universum":
        name = " + ".join(name for name in (self.name, other.name) if name)
        return Universum(name, self.pools + other.pools, self.generators + other.generators)

    @property
    def size(self) -> int:
        """The number of rows. A generator without `n_samples` is assumed to make 1,000."""
        generated = sum(getattr(generator, "n_samples", None) or 1000 for generator in self.generators)
        return int(sum(map(len, self.pools)) + generated)

    def extends(self, other: "Universum") -> bool:
        """Whether it holds all of another Universum, and more."""
        return {*map(id, other.pools + other.generators)} < {*map(id, self.pools + self.generators)}

    def mapped(self, change: Callable[[Examples], Examples]) -> "Universum":
        return replace(self, pools=tuple(map(change, self.pools)))

    def real(self) -> list[Rows]:
        return [pool.X for pool in self.pools if len(pool)]

    def generated(self, X: Rows, y: Array, seed: int) -> list[Rows]:
        """Return each generator's rows; nothing if `y` has only one class, as in a small fold."""
        if len(np.unique(y)) < 2:
            return []
        return [
            as_rows_like(
                generator.generate(X, y, random_state=(seed + place) % 2**32),
                X,
                f"The Universum from {type(generator).__name__}",
            )
            for place, generator in enumerate(self.generators)
        ]


@dataclass(frozen=True, eq=False)
class Candidates:
    """Alternative Universums, which may share pools. Iterate over it, or look one up by its name."""

    members: tuple[Universum, ...] = ()
    automatic: str | None = None  # the name of the generated candidate that "auto" added

    @classmethod
    def of(cls, X_universum: Any, universum: Any = None, groups: Any = None, y: Any = None) -> "Candidates":
        """Read the arguments `X_universum`, `universum`, `groups_universum` and `y_universum`.

        The entries of a dict are alternatives. Anything given outside a dict is added to every alternative.
        The generators of "auto" are added later by the search, which sizes them from the encoded features.
        """
        X_universum = _unwrap_dict(X_universum)
        groups, y = _by_name(X_universum, groups, "groups_universum"), _by_name(X_universum, y, "y_universum")
        alternatives: list[Universum] = []
        always = Universum()
        if isinstance(X_universum, Mapping):
            alternatives = [
                _entry(str(name), rows, groups.get(name), y.get(name)) for name, rows in X_universum.items()
            ]
        elif is_generator(X_universum):
            always = Universum.generated_by(as_generators(X_universum))
        else:
            always = _entry(SUPPLIED, X_universum, groups.get(SUPPLIED), y.get(SUPPLIED))
        if isinstance(universum, Mapping):
            alternatives += [_entry(str(name), value) for name, value in universum.items()]
        elif not is_automatic(universum):
            always += Universum.generated_by(as_generators(universum))
        names = [universum.name for universum in alternatives if universum.name]
        if len(set(names)) < len(names):
            raise InputError("Two candidate Universums have the same name.")
        members = [alternative + always for alternative in alternatives] or [always]
        return cls(tuple(universum for universum in members if universum.name))

    def with_generated(self, generators: tuple[Generator, ...]) -> "Candidates":
        """Add the generators as a new candidate, and in combination with each candidate of only real rows."""
        generated = Universum.generated_by(generators)
        unions = [universum + generated for universum in self if not universum.generators]
        return Candidates((*self, generated, *unions), generated.name)

    def has_automatic(self, universum: Universum) -> bool:
        """Whether the Universum's generators are those that "auto" added."""
        return self.automatic is not None and universum.generators == self[self.automatic].generators

    def __iter__(self) -> Iterator[Universum]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, name: str) -> Universum:
        return {"": Universum(), **{universum.name: universum for universum in self}}[name]

    @property
    def pools(self) -> dict[str, Examples]:
        return {pool.origin.name: pool for universum in self for pool in universum.pools}

    @property
    def union(self) -> Universum:
        """One Universum that holds every pool and every generator once."""
        generators = {id(generator): generator for universum in self for generator in universum.generators}
        name = " + ".join(universum.name for universum in self)
        return Universum(name, tuple(self.pools.values()), tuple(generators.values()))

    def real_with(self, generators: Any) -> Universum:
        """Return a Universum of every pool, with the generators from an SVM's `universum` parameter."""
        return replace(self.union, generators=as_generators(generators))

    def mapped(self, change: Callable[[Examples], Examples]) -> "Candidates":
        """Apply `change` to each pool once, however many candidates share the pool."""
        pools = {name: change(pool) for name, pool in self.pools.items()}
        return replace(
            self, members=tuple(universum.mapped(lambda pool: pools[pool.origin.name]) for universum in self)
        )


def real_candidates(X_universum: Any, groups_universum: Any = None) -> Candidates:
    """Parse `X_universum` for a function that accepts only real rows."""
    if isinstance(X_universum, Mapping) or is_generator(X_universum):
        raise InputError("Here X_universum must be rows in the same form as X, not a dict or a generator.")
    return Candidates.of(X_universum, groups=groups_universum)


def is_automatic(universum: Any) -> bool:
    return isinstance(universum, str) and universum == "auto"


def automatic_generators(X: Rows, classes: int) -> tuple[Generator, ...]:
    """Return the two generators of `universum="auto"`. Together they help more often than either alone.

    Their sizes are limited because few features need few rows to span them, very wide rows are expensive, and
    tasks with many classes or many labelled rows seldom gain.
    """
    n, width = X.shape
    entries = X.nnz / n if is_sparse(X) else width
    most = min(_ROWS_FOR_A_FEATURE * width, 2000 if classes == 2 else 200)
    if entries > _DEAR_ENTRIES:
        most = min(most, n, int(_MOST_DEAR_ENTRIES / entries) + 1)
    resampled = min(max(2 * n, int(_RESAMPLED_ENTRIES / max(entries, 1))), 1000)
    sizes = np.array([min(2 * n, most), min(resampled, most)])
    if sizes.sum() > (room := max(_ROWS_IN_A_FIT - n, _LEAST_ROOM)):
        sizes = sizes * room // sizes.sum()
    return RandomAveraging(int(sizes[0])), FeatureResampling(int(sizes[1]))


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
            "universum must be a generator (an object with a generate method) or a list of them; got "
            f"{got}. Pass real rows to fit(X, y, X_universum=...). Only UniversumSVCCV takes 'auto' or a "
            "dict."
        )
    return tuple(universum) if isinstance(universum, list | tuple) else (universum,)


def _unwrap_dict(value: Any) -> Any:
    wrapped = isinstance(value, tuple) and len(value) == 1 and isinstance(value[0], Mapping)
    return value[0] if wrapped else value


def _by_name(X_universum: Any, values: Any, argument: str) -> Mapping[Any, Any]:
    """Return an argument that describes the rows of `X_universum` as a dict, keyed by each set's name."""
    if values is None:
        return {}
    if X_universum is None:
        raise InputError(f"{argument} describes the rows of X_universum, which is not given.")
    if isinstance(values := _unwrap_dict(values), Mapping) != isinstance(X_universum, Mapping):
        raise InputError(
            f"{argument} must be a dict if and only if X_universum is a dict, and must use the same keys."
        )
    if not isinstance(values, Mapping):
        return {SUPPLIED: values}
    if unknown := values.keys() - X_universum.keys():
        raise InputError(f"{argument} has names that are not in X_universum: {sorted(map(str, unknown))}.")
    return values


def _entry(name: str, value: Any, groups: Any = None, y: Any = None) -> Universum:
    if is_generator(value):
        return Universum(name, generators=as_generators(value))
    if isinstance(value, Examples):
        return Universum(name, (replace(value, origin=replace(value.origin, name=name)),))
    if isinstance(value, str):
        raise InputError(f"The Universum {name!r} must be rows or a generator; got {value!r}.")
    if (rows := unwrap(value)) is None:
        return Universum()
    origin = Origin(
        name, "X_universum" if name == SUPPLIED else f"The Universum {name!r}", range(count(rows))
    )
    groups, y = for_each_row(origin, groups, "groups_universum"), for_each_row(origin, y, "y_universum")
    return Universum(name, (Examples.of(origin, rows, y, groups),))


def for_each_row(origin: Origin, values: Any, argument: str) -> Array | None:
    """Return an optional per-row argument as an object array, after checking its length."""
    if (values := unwrap(values)) is None:
        return None
    entries, size = np.asarray(values, dtype=object).ravel(), len(origin.places)
    if len(entries) != size:
        raise InputError(f"{argument} has {len(entries):,} entries for the {size:,} rows of {origin.name!r}.")
    return entries
