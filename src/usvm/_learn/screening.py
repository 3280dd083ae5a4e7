"""Finding any rows of the classes in a Universum, before a model learns from that Universum."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from usvm._learn.encoding import Encoding
from usvm._learn.pile.sorting import Sorter
from usvm._learn.task.examples import Examples
from usvm._runtime.errors import Advice, listed
from usvm._runtime.sampling import within_cap
from usvm._runtime.types import Array
from usvm._solver.engine.engine import Engine
from usvm._solver.engine.settings import Limits, Setting, TrainingSet
from usvm._solver.kernels.distances import median_distance
from usvm._solver.kernels.expansion import Expansion
from usvm._solver.kernels.features import stack
from usvm._solver.kernels.kernel import Kernel
from usvm._solver.optimisers.solution import coefficients_of

_ROWS = 1000  # the test samples this many labelled rows, and this many rows of a pool
_SCREENED = 20_000  # the most rows that are screened in a pool that contains rows of a class
_FEWEST_ROWS = 50  # a smaller pool is not tested
# To be reported, a class needs this many groups, and this many pool rows that score in its top quarter.
_FEWEST_GROUPS, _FEWEST_ABOVE = 8, 4
_LEAST_SHARE = 0.015  # the share of the pool that must belong to a reported class
# A pool is really a pile if the classes' share of it exceeds `_MIXED` by `_Test`, and `_PILE` by sorting.
_MIXED, _PILE = 0.12, 0.4
_REACH = 0.7  # for `cautious_share`: less than for a pile, since a Universum lies close to the classes
_MARGIN = 2  # rows to leave out for each row that is estimated to belong to a class


class UniversumWarning(Advice, UserWarning):
    """A Universum seems to hold rows of the classes."""


class Suspect(NamedTuple):
    """What was found in a pool that seems to hold rows of the classes."""

    clean: Array  # the numbers of the pool's rows that are not suspect
    note: str


def suspects_among(pools: list[Examples], encoding: Callable[[], Encoding]) -> dict[str, Suspect]:
    """Return the suspect pools by name. `encoding` is called only if a pool is large enough to test."""
    found = {pool.origin.name: _suspect(pool, encoding()) for pool in pools if len(pool) >= _FEWEST_ROWS}
    return {name: suspect for name, suspect in found.items() if suspect is not None}


def likeness_to_classes(pool: Examples, encoding: Encoding) -> tuple[Array, Array]:
    """Return how strongly each row of the pool resembles a class, and the index of that class.

    The strength is a quantile: the share of labelled rows that resemble their own class less strongly.
    """
    labelled, sample = _samples(pool, encoding)
    test, codes = _Test(labelled, sample), labelled.codes
    own, outputs = test.own[np.arange(len(codes)), codes], test.outputs(encoding(pool))
    # A small class has low outputs, so each class gets its own scale, shrunk towards the common scale.
    common = np.abs(own).mean() + 1e-12
    units = (np.bincount(codes, np.abs(own)) + common) / (np.bincount(codes) + 1)
    ascending, outputs = np.sort(own / units[codes]), outputs / units
    levels = np.linspace(0, 1, len(ascending) + 2)
    ends = np.r_[
        min(ascending[0], outputs.max(axis=1).min()) - 1, ascending, max(ascending[-1], outputs.max()) + 1
    ]
    return np.interp(outputs.max(axis=1), ends, levels), outputs.argmax(axis=1)


def _samples(pool: Examples, encoding: Encoding) -> tuple[Examples, Examples]:
    labelled = encoding.labelled.typical()
    return labelled.where(within_cap(labelled.codes, _ROWS)), encoding(pool.sample(_ROWS, seed=0))


def _suspect(pool: Examples, encoding: Encoding) -> Suspect | None:
    labelled, sample = _samples(pool, encoding)
    test = _Test(labelled, sample)
    if test.is_mixed and (sorter := Sorter(labelled, sample)).cautious_share(_REACH) > _PILE:
        clean, found, share, rows = pool.numbers[:0], test.likely > 0, sorter.share, "any of it"
    elif (found := test.is_clear).any():
        sample, share = pool.sample(_SCREENED, seed=0), test.likely[found].sum()
        ranks = (-test.outputs(encoding(sample))[:, found]).argsort(axis=0).argsort(axis=0)
        clean = sample.numbers[(ranks >= _MARGIN * test.likely[found] * len(sample)).all(axis=1)]
        rows = f"the {len(sample) - len(clean):,} most suspect rows"
    else:
        return None
    names = [labelled.classes[code] for code in np.argsort(-test.likely) if found[code]]
    noun = "classes" if len(names) > 1 else "class"
    note = (
        f"About {min(share, 1):.0%} of the Universum {pool.origin.name!r} looks like the {noun} "
        f"{listed(names)}. A search uses this Universum only if it clearly helps, and rejection does not "
        f"use {rows}. 'usvm check' lists the suspect rows. If nobody has checked that these rows belong to "
        "no class, give them as the pile instead: --unlabelled, or X_unlabelled in Python."
    )
    return Suspect(clean, note)


class _Test:
    """Estimates each class's share of a pool, with a least-squares fit that separates the classes from it.

    When held out, a class's rows score alike whether they are labelled or in the pool. Few strangers score in
    a class's top quarter, so the pool rows that do are a quarter of that class's rows in the pool. `likely`
    is the resulting share for each class. `is_mixed` and `is_clear` use its 95% lower bound.
    """

    def __init__(self, labelled: Examples, pool: Examples) -> None:
        rows, codes = stack([labelled.X, pool.X]), np.append(labelled.codes, np.full(len(pool), -1))
        targets = 1.0 * (codes[:, None] == np.arange(len(labelled.classes)))
        kernel = Kernel("rbf", 2 / median_distance(labelled.X))
        training = TrainingSet(rows, targets, np.ones(len(codes)), intercept=False)
        system = Engine(training, Limits()).system(Setting(kernel, 5.0, loss="squared"))
        coefficients = coefficients_of(system.solve(Limits.tol))[0].T
        self._model = Expansion(kernel, rows, coefficients, np.zeros(len(coefficients)))
        groups, self._numbers = pd.factorize(np.append(labelled.groups, pool.groups))[0], pool.numbers
        self.own, self._held_out = np.split(system.leave_out(groups), [len(labelled)])
        counts, ranks, above = np.ones((3, targets.shape[1]))
        for code, others in enumerate(self._held_out.T):
            members = labelled.codes == code
            scores = pd.Series(self.own[members, code]).groupby(labelled.groups[members]).mean().to_numpy()
            counts[code], ranks[code] = len(scores), (rank := max(2, len(scores) // 4))
            above[code] = np.sum(others > np.sort(scores)[-rank]) if len(scores) >= 2 * rank else 0
        self.likely = above / len(pool) * (counts + 1) / ranks
        least = above / len(pool) / betaincinv(ranks, np.maximum(counts + 1 - ranks, 1), 0.95)
        self.is_mixed = least.sum() > _MIXED and above.sum() >= 3 * _FEWEST_ABOVE
        # For a large class, a few such rows are ordinary overlap with the Universum, and do little harm.
        self.is_clear = self.is_mixed | (least * len(pool) >= counts / 3)
        self.is_clear &= (least >= _LEAST_SHARE) & (counts >= _FEWEST_GROUPS) & (above >= _FEWEST_ABOVE)

    def outputs(self, pool: Examples) -> Array:
        """Return each pool row's output for each class, from a fit without that row."""
        outputs, places = self._model.decision(pool.X), pd.Index(self._numbers).get_indexer(pool.numbers)
        outputs[places >= 0] = self._held_out[places[places >= 0]]
        return outputs
