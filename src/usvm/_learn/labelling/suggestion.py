"""`suggest`: the rows of a pile that are most worth labelling. docs/methods/labelling.md has the method."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from usvm._learn.pile.sorting import SortedPile
from usvm._learn.prepare import Prepared, prepare
from usvm._learn.search.search import best_scaling
from usvm._learn.settings import as_seed, check_parameters
from usvm._learn.task.candidates import real_candidates
from usvm._learn.task.examples import RANDOM, USEFUL, Examples
from usvm._learn.task.task import Task, pile_of
from usvm._runtime.errors import InputError, counted, warn
from usvm._runtime.sampling import within_cap
from usvm._runtime.types import Array, RawRows, Rows
from usvm._solver.kernels.distances import centred, median_distance
from usvm._solver.kernels.features import stack
from usvm._solver.kernels.kernel import Kernel
from usvm._solver.optimisers.cholesky import Cholesky

_LABELLED_ROWS, _UNIVERSUM_ROWS = 1500, 500  # the most rows that count as observed
OFFERED_ROWS = 5000  # the most pile rows to choose among
_STRANGER, _SURE = 0.15, 0.1  # the weight left to a stranger, and to a row whose class is certain
_MINORITY = 0.45  # if the classes' share of the pile is lower, the picks favour rows of the classes
MEMBERS = 0.65  # the least share of the useful rows that should then belong to the classes
# Used while the classes' share of the pile cannot be estimated:
_UNKNOWN_SHARE, _RARE = 0.25, 0.1  # the assumed share, and the part of the pile that stays probable
NOISE = 0.1  # the noise variance of a label; the prior variance is 1


def suggest(
    X: RawRows,
    y: Any,
    X_unlabelled: RawRows,
    *,
    X_universum: RawRows = None,
    groups_unlabelled: Any = None,
    n: int = 20,
    random_share: float = 1 / 3,
    preprocessor: Any = "auto",
    random_state: Any = None,
) -> pd.DataFrame:
    """Choose the rows of a pile whose labels would improve a model most.

    Most of the chosen rows are marked *useful*: each is typical of many rows that are far from any labelled
    row, or whose class is uncertain. Some will be strangers, or belong to a class that has no labelled row
    yet. The others are picked at *random*. Train on all of them, and also pass the random ones as ``X_val``,
    so that they set the thresholds and calibrate the probabilities.

    Parameters
    ----------
    X, y : rows and labels
        The labelled rows, of one class or more: numbers, a table, texts or images.
    X_unlabelled : rows
        The pile of unlabelled rows. Duplicates of labelled and Universum rows are never chosen, so you can
        pass the same pile in every round.
    X_universum : rows, default=None
        Known strangers, such as those found in earlier rounds.
    groups_unlabelled : array, default=None
        The groups of the pile's rows. Every group gets one useful row before any group gets a second.
    n : int, default=20
        How many rows to choose. If the pile is too small, fewer are returned, with a warning.
    random_share : float, default=1/3
        The share of the chosen rows that are picked at random, from 0 to 1.
    preprocessor : transformer, "auto" or None, default="auto"
        Turns the rows into numbers. "auto" preprocesses them as the ``usvm`` command does.
    random_state : int, RandomState or None, default=None
        Seeds the random picks, and the sampling of a large pile.

    Returns
    -------
    pandas.DataFrame
        The chosen rows: the most useful first, and the random ones last. The columns are ``row`` (the
        position in ``X_unlabelled``, from 0), ``guess`` (the most similar class) and ``picked`` ("useful" or
        "random").

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from usvm import suggest
    >>> X, y = load_iris(return_X_y=True)
    >>> few = [0, 1, 2, 50, 51, 52]  # of two of the three species
    >>> chosen = suggest(X[few], y[few], X, n=5)
    >>> list(chosen), 2 in y[chosen["row"]]
    (['row', 'guess', 'picked'], True)
    """
    labelled = Examples.labelled("X", X, y)
    if (pile := pile_of(X_unlabelled, groups_unlabelled)) is None:
        raise InputError("X_unlabelled has no rows to choose from.")
    task = Task.of(labelled, real_candidates(X_universum), pile=pile)
    check_parameters({"n": n, "random_share": random_share})
    seed = as_seed(random_state)
    prepared = prepare(task, preprocessor, pile_rows=OFFERED_ROWS, seed=seed)
    rows, guesses = suggested(prepared, n, random_share, seed)
    return pd.DataFrame({"row": rows.numbers, "guess": guesses, "picked": rows.picked})


def suggested(prepared: Prepared, n: int, random_share: float, seed: int) -> tuple[Examples, Array]:
    """Return the suggested rows of the pile, and the most probable class of each."""
    task = prepared.task
    if task.pile is None:
        raise InputError(
            "There is nothing left to label: every row of the pile is a duplicate of a labelled or "
            "Universum row."
        )
    if n > len(task.pile):
        left = counted(len(task.pile), "distinct row")
        warn(
            UserWarning(
                f"Only {left} can be suggested, not {n:,}. At most {OFFERED_ROWS:,} rows of the pile are "
                "considered at a time."
            )
        )
    encoding = prepared.encoding(best_scaling(prepared, seed), on_pile=True)
    labelled = encoding.labelled.where(within_cap(encoding.labelled.codes, _LABELLED_ROWS))
    pools = [encoding(pool.sample(_UNIVERSUM_ROWS // len(task.pools) + 1, seed)).X for pool in task.pools]
    sorter = prepared.sorter(encoding)
    pile = sorter.whole if sorter.knows_share else _with_rare_classes(sorter.whole_at(_UNKNOWN_SHARE))
    n = min(n, len(task.pile))
    drawn = _random_picks(task.pile, round(n * random_share), seed)
    picks = np.append(_useful_picks([labelled.X, *pools], pile, n - len(drawn), drawn), drawn)
    rows = replace(task.pile.take(picks), picked=np.repeat([USEFUL, RANDOM], [n - len(drawn), len(drawn)]))
    return rows, labelled.classes[pile.probabilities[picks].argmax(axis=1)]


def _with_rare_classes(pile: SortedPile) -> SortedPile:
    """Lower the membership probability of all but each class's top rows, so that every class gets picks."""
    places = pd.Series(pile.chances).groupby(pile.probabilities.argmax(axis=1)).rank(ascending=False)
    few = max(_RARE * len(places) / pile.probabilities.shape[1], 1)
    return pile._replace(chances=pile.chances / (1 + (places.to_numpy() / few) ** 2))


def _random_picks(pile: Examples, count: int, seed: int) -> Array:
    """Draw positions in the pile at random, each in proportion to the row's number of duplicates."""
    return np.argsort(np.random.default_rng(seed).exponential(size=len(pile)) / pile.weights)[:count]


def _useful_picks(known: list[Rows], pile: SortedPile, count: int, drawn: Array) -> Array:
    """Pick useful rows outside `drawn`. Avoiding their neighbours too would make `drawn` a biased test."""
    rows = stack([*known, pile.rows.X])
    features = centred(rows)
    kernel = Kernel("rbf", 1 / median_distance(rows)).transform(features.all_products(), features, features)
    worth = (pile.chances + _STRANGER) * (pile.doubts + _SURE)
    chances = pile.chances if pile.chances.mean() < _MINORITY else np.ones(len(worth))
    return most_telling(kernel, worth, chances, pile.rows.groups, count, drawn)


def most_telling(
    kernel: Array, worth: Array, chances: Array, groups: Array, count: int, taken: Array
) -> Array:
    """Greedily pick the rows whose labels most reduce a Gaussian process's variance on the unlabelled rows.

    The unlabelled rows come last in `kernel`, and the result holds positions among them. A label at x reduces
    their weighted variance by Σⱼ worthⱼ cov(j, x)² / (var(x) + NOISE). While the picks' membership
    probabilities (`chances`) are too low, each row's gain is multiplied by the square of its own probability.
    Rows in `taken` are never picked. `kernel` is overwritten.
    """
    known = len(kernel) - len(worth)
    explained = kernel[known:, :known] @ Cholesky(kernel[:known, :known], NOISE).inverse_root()
    covariance = kernel[known:, known:]
    covariance -= explained @ explained.T
    variances, reach = covariance.diagonal().copy(), np.einsum("ij,ij,j->i", covariance, covariance, worth)
    # The picks subtract stepsᵀ steps from the covariance; the updated matrix is never formed.
    steps, picks = np.zeros((count, len(worth))), np.zeros(count, int)
    turn = np.zeros(len(worth))
    turn[taken] = np.inf
    for place in range(count):
        lacks_members = chances[picks[:place]].sum() < MEMBERS * (place - 1)
        gains = reach / (variances + NOISE) * (chances**2 if lacks_members else 1)
        gains[turn > turn.min()] = -np.inf
        pick, before = int(gains.argmax()), steps[:place]
        step = (covariance[pick] - before[:, pick] @ before) / np.sqrt(variances[pick] + NOISE)
        pulled = covariance @ (worth * step) - (before @ (worth * step)) @ before
        reach += step * (step * (worth @ step**2) - 2 * pulled)
        variances -= step**2
        steps[place], picks[place] = step, pick
        turn[groups == groups[pick]] += 1
        turn[pick] = np.inf
    return picks
