"""The Universums that a search chooses among, each made of real rows, generators, or both."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from usvm._errors import InputError
from usvm._estimators import inputs
from usvm._types import Rows
from usvm.universum import FeatureResampling, RandomAveraging

SUPPLIED = "supplied rows"


@dataclass(frozen=True)
class Source:
    name: str
    pools: tuple[str, ...] = ()  # names of sets of real rows
    generators: tuple[Any, ...] = field(default=(), compare=False)  # the name tells them apart

    def __add__(self, other: "Source") -> "Source":
        name = " + ".join(name for name in (self.name, other.name) if name)
        return Source(name, self.pools + other.pools, self.generators + other.generators)


NONE = Source("")


def automatic_generators(n: int) -> list[Any]:
    """What `universum="auto"` adds to `n` labelled rows. Together they help more often than either alone."""
    return [RandomAveraging(min(2 * n, 2000) if n > 500 else None), FeatureResampling()]


def describe(generators: list[Any]) -> str:
    return " + ".join(type(generator).__name__ for generator in generators)


def collect(
    X_universum: Any, universum: Any, precomputed: bool = False, n: int = 0
) -> tuple[dict[str, Rows], list[Source]]:
    """The sets of real rows by name, and the candidates.

    The entries of a dict are alternatives; what is given outside a dict joins every one of them.
    """
    pools: dict[str, Rows] = {}

    def source(name: str, value: Any) -> Source:
        if inputs.is_generator(value):
            return Source(name, generators=tuple(inputs.as_generators(value)))
        if isinstance(value, str):
            raise InputError(f"The Universum {name!r} must be rows or a generator; got {value!r}.")
        if (rows := inputs.unwrap(value)) is None:
            return NONE
        pools[name] = rows
        return Source(name, pools=(name,))

    if isinstance(X_universum, tuple) and len(X_universum) == 1 and isinstance(X_universum[0], Mapping):
        X_universum = X_universum[0]
    named = [
        (str(k), v)
        for given in (X_universum, universum)
        if isinstance(given, Mapping)
        for k, v in given.items()
    ]
    if len(dict(named)) < len(named):
        raise InputError("Two candidate Universums have the same name.")
    automatic, always = isinstance(universum, str) and universum == "auto", NONE
    if not isinstance(X_universum, Mapping):
        always += source(
            describe(inputs.as_generators(X_universum)) if inputs.is_generator(X_universum) else SUPPLIED,
            X_universum,
        )
    if (
        not isinstance(universum, Mapping)
        and not automatic
        and (generators := inputs.as_generators(universum))
    ):
        always += source(describe(generators), generators)
    sources = [one for one in [source(*entry) + always for entry in named] or [always] if one.name]
    if automatic and not precomputed:
        generators = automatic_generators(n)
        generated = Source(describe(generators), generators=tuple(generators))
        sources += [generated, *(one + generated for one in sources if not one.generators)]
    if precomputed and (len(pools) > 1 or any(one.generators for one in sources)):
        raise InputError("A precomputed kernel has columns for one set of Universum rows, and no generators.")
    return pools, sources
