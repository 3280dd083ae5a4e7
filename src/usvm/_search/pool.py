"""The useful part of a large pool of real Universum rows."""

from typing import Any

import numpy as np

from usvm._estimators.svc import UniversumSVC
from usvm._search.folds import Prepared
from usvm._search.sources import Source
from usvm._types import Array, Rows

KEPT = 2000


def universum_parts(
    split: Prepared, template: UniversumSVC, source: Source, guide: dict[str, Any] | None
) -> tuple[list[Rows], dict[str, Array]]:
    """The real rows that `source` trains on, and their numbers in each pool.

    `guide` holds the parameters of the plain SVM that picks them; None takes every row.
    """
    parts, numbers = [], {}
    for name in source.pools:
        pool = split.pools[name]
        if guide is None or pool.shape[0] <= KEPT or template.kernel == "precomputed":
            numbers[name] = np.arange(pool.shape[0])
        else:
            key = name, *guide.items()
            numbers[name], pool = split.once.get(key, lambda: _pick(split, template, guide, pool))  # noqa: B023
        parts.append(pool)
    return parts, numbers


def _pick(split: Prepared, template: UniversumSVC, guide: dict[str, Any], pool: Rows) -> tuple[Array, Rows]:
    rows = np.sort(np.random.default_rng(template.random_state).choice(pool.shape[0], KEPT, replace=False))
    return rows, pool[rows]
