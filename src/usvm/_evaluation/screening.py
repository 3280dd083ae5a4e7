"""A Universum may hold rows of the classes. They are found before anything learns from it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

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
from usvm._sampling import within_cap
from usvm._task.task import Task
from usvm._types import Array

_ROWS = 1000  # of the labelled rows, and of a pool, that the test rests on
_SCREENED = 20_000  # of a pool that holds rows of a class, at most
_DOUBT = 0.05  # that a class's median lies above the row that is taken to bound it
_FEWEST, _LEAST_SHARE = 6, 0.015  # of a pool, that must surely be of one class
_MOST_SHARE = 0.15  # that is surely of the classes, above which the pool is a pile
_MARGIN = 2  # rows to leave out for each that is of a class


def screened(task: Task, preprocessor: Any) -> Task:
    """Without the Universum rows that look like a class, and with a note on each pool that had some."""
    if task.screening is not None:
        return task
    notes: list[str] = []
    if not task.pools:
        return replace(task, screening=notes)
    encoding = Encoding.fit(preprocessor, task.labelled)

    def screen(pool: Examples) -> Examples:
        if len(pool) < _FEWEST:
            return pool
        test = _Test(encoding.labelled, encoding(pool.sample(_ROWS, seed=0)))
        is_pile, found = test.least.sum() > _MOST_SHARE, test.least >= max(_LEAST_SHARE, _FEWEST / test.size)
        if not (is_pile or found.any()):
            return pool
        found |= is_pile & (test.likely > 0)
        kept = pool.take(np.arange(0))
        if not is_pile:
            kept = pool.sample(_SCREENED, seed=0)
            outputs = test.outputs(encoding(kept))[:, found]
            ranks = (-outputs).argsort(axis=0).argsort(axis=0)
            kept = kept.where((ranks >= _MARGIN * test.likely[found] * len(kept)).all(axis=1))
        names = [task.labelled.classes[code] for code in np.argsort(-test.likely) if found[code]]
        notes.append(_note(pool, kept, min(test.likely[found].sum(), 1), names))
        return kept

    return replace(task, candidates=task.candidates.mapped(screen), screening=notes)


class _Test:
    """Least squares tells each class from the pool. Left out, a class's rows score alike on either side.

    So twice the pool's rows above a class's median are that class's. `likely` is that share of the pool for
    each class, and `least` a lower bound.
    """

    def __init__(self, labelled: Examples, pool: Examples) -> None:
        labelled = labelled.where(within_cap(labelled.codes, _ROWS))
        rows, codes = stack([labelled.X, pool.X]), np.append(labelled.codes, np.full(len(pool), -1))
        targets = 1.0 * (codes[:, None] == np.arange(codes.max() + 1))
        kernel = Kernel("rbf", 2 / median_distance(labelled.X))
        training = Training(rows, targets, np.ones(len(codes)), intercept=False)
        system = Engine(training, Limits()).system(Setting(kernel, 5.0, loss="squared"))
        coefficients = coefficients_of(system.solve(Limits.tol))[0].T
        self._model = Expansion(kernel, rows, coefficients, np.zeros(len(coefficients)))
        own, self._held_out = np.split(
            system.leave_out(pd.factorize(np.append(labelled.units, pool.units))[0]), [len(labelled)]
        )
        self._numbers, self.size = pool.numbers, len(pool)
        self.least, self.likely = np.zeros((2, targets.shape[1]))
        for code, others in enumerate(self._held_out.T):
            members = labelled.codes == code
            scores = pd.Series(own[members, code]).groupby(labelled.units[members]).mean().to_numpy()
            if rank := int(binom.ppf(_DOUBT, len(scores), 0.5)):
                self.least[code] = 2 * np.mean(others > np.sort(scores)[-rank])
                self.likely[code] = 2 * np.mean(others > np.median(scores))

    def outputs(self, pool: Examples) -> Array:
        """For each row and class, from a fit without that row."""
        outputs, places = self._model.decision(pool.X), pd.Index(self._numbers).get_indexer(pool.numbers)
        outputs[places >= 0] = self._held_out[places[places >= 0]]
        return outputs


def _note(pool: Examples, kept: Examples, share: float, names: list[Any]) -> str:
    left_out = min(len(pool), _SCREENED) - len(kept)
    done = f"the {left_out:,} likeliest rows were left out" if len(kept) else "it was not used"
    return (
        f"About {share:.0%} of the Universum {pool.origin.name!r} looks like the "
        f"class{'es' * (len(names) > 1)} {listed(names)}, so {done}. If nobody has sorted its rows, give it "
        "as the pile: --unlabelled, or X_unlabelled."
    )
