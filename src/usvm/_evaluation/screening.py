"""A Universum may hold rows of the classes. They are found before anything learns from it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from usvm._engine.block import coefficients_of
from usvm._engine.engine import Engine
from usvm._engine.settings import Limits, Setting, Training
from usvm._evaluation.encoding import Encoding
from usvm._examples import Examples
from usvm._files.errors import listed
from usvm._kernels.distances import median_distance
from usvm._kernels.expansion import Expansion
from usvm._kernels.features import stack
from usvm._kernels.kernel import Kernel
from usvm._pile.sorting import Sorter
from usvm._sampling import within_cap
from usvm._task.task import Task
from usvm._types import Array

_ROWS = 1000  # of the labelled rows, and of a pool, that the test rests on
_SCREENED = 20_000  # of a pool that holds rows of a class, at most
_FEWEST_UNITS, _FEWEST_ROWS, _LEAST_SHARE = 8, 4, 0.015  # to name a class: of it, and of the pool
_SUSPECT, _PILE = 0.1, 1 / 3  # shares of all classes, by this test and by sorting, that make a pool a pile
_REACH = 0.7  # of that estimate: less than for a pile, since a Universum lies close to the classes
_MARGIN = 2  # rows to leave out for each that is of a class


def screened(task: Task, preprocessor: Any) -> Task:
    """Without the Universum rows that look like a class, and with a note on each pool that had some."""
    if task.screening is not None:
        return task
    if not task.pools:
        return replace(task, screening=[])
    encoding, notes = Encoding.fit(preprocessor, task.labelled), []
    labelled = encoding.labelled.where(within_cap(task.labelled.codes, _ROWS))

    def screen(pool: Examples) -> Examples:
        if len(pool) < _FEWEST_ROWS:
            return pool
        sample = encoding(pool.sample(_ROWS, seed=0))
        test = _Test(labelled, sample)
        if test.least.sum() > _SUSPECT and (sorter := Sorter(labelled, sample)).estimate(_REACH) > _PILE:
            kept, found, share, done = (
                pool.take(np.arange(0)),
                test.likely > 0,
                sorter.share,
                "it was not used",
            )
        elif (found := test.is_clear).any():
            rows, share = pool.sample(_SCREENED, seed=0), test.likely[found].sum()
            ranks = (-test.outputs(encoding(rows))[:, found]).argsort(axis=0).argsort(axis=0)
            kept = rows.where((ranks >= _MARGIN * test.likely[found] * len(rows)).all(axis=1))
            done = f"the {len(rows) - len(kept):,} likeliest rows were left out"
        else:
            return pool
        names = [labelled.classes[code] for code in np.argsort(-test.likely) if found[code]]
        notes.append(
            f"About {min(share, 1):.0%} of the Universum {pool.origin.name!r} looks like the "
            f"class{'es' * (len(names) > 1)} {listed(names)}, so {done}. If nobody has sorted its rows, "
            "give it as the pile: --unlabelled, or X_unlabelled."
        )
        return kept

    return replace(task, candidates=task.candidates.mapped(screen), screening=notes)


class _Test:
    """Least squares tells each class from the pool. Left out, a class's rows score alike on either side.

    Few strangers outscore the best quarter of a class, so the pool's rows that do are a quarter of those of
    that class. `likely` is that share of the pool for each class, and `least` its 95% lower bound.
    """

    def __init__(self, labelled: Examples, pool: Examples) -> None:
        rows, codes = stack([labelled.X, pool.X]), np.append(labelled.codes, np.full(len(pool), -1))
        targets = 1.0 * (codes[:, None] == np.arange(len(labelled.classes)))
        kernel = Kernel("rbf", 2 / median_distance(labelled.X))
        training = Training(rows, targets, np.ones(len(codes)), intercept=False)
        system = Engine(training, Limits()).system(Setting(kernel, 5.0, loss="squared"))
        coefficients = coefficients_of(system.solve(Limits.tol))[0].T
        self._model = Expansion(kernel, rows, coefficients, np.zeros(len(coefficients)))
        units, self._numbers = pd.factorize(np.append(labelled.units, pool.units))[0], pool.numbers
        own, self._held_out = np.split(system.leave_out(units), [len(labelled)])
        self.least, self.likely = np.zeros((2, targets.shape[1]))
        self.is_clear = np.zeros(targets.shape[1], bool)
        for code, others in enumerate(self._held_out.T):
            members = labelled.codes == code
            scores = pd.Series(own[members, code]).groupby(labelled.units[members]).mean().to_numpy()
            if (count := len(scores)) > 1:
                rank = max(2, count // 4)
                above = np.sum(others > np.sort(scores)[-rank])
                self.least[code] = above / len(pool) / betaincinv(rank, count + 1 - rank, 0.95)
                self.likely[code] = above / len(pool) * (count + 1) / rank
                self.is_clear[code] = count >= _FEWEST_UNITS and above >= _FEWEST_ROWS
        self.is_clear &= self.least >= _LEAST_SHARE

    def outputs(self, pool: Examples) -> Array:
        """For each row and class, from a fit without that row."""
        outputs, places = self._model.decision(pool.X), pd.Index(self._numbers).get_indexer(pool.numbers)
        outputs[places >= 0] = self._held_out[places[places >= 0]]
        return outputs
