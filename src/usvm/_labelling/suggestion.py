"""`suggest`: the rows of a pile that are most worth labelling. docs/methods/labelling.md has the method."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from usvm._errors import InputError, warn
from usvm._estimators.inputs import as_seed
from usvm._estimators.parameters import check_parameters
from usvm._evaluation.encoding import Encoding, alternatives
from usvm._examples import Examples
from usvm._files.errors import counted
from usvm._kernels.distances import centred, median_distance
from usvm._kernels.features import stack
from usvm._kernels.kernel import Kernel
from usvm._labelling.arguments import preprocessor_for, universum_of
from usvm._labelling.picking import most_telling
from usvm._pile.graph import likeness
from usvm._pile.sorting import Sorter, shares_of
from usvm._sampling import within_cap
from usvm._search.estimator import UniversumSVCCV, tune
from usvm._solver.cholesky import Cholesky
from usvm._task.pile import PILE_ROWS
from usvm._task.task import Task, pile_of
from usvm._types import Array, RawRows, Rows

_LABELLED_ROWS, _UNIVERSUM_ROWS = 1500, 500  # that count as known, at most
_OF_THE_GRAPH = 0.1  # its part in the kernel, beside the RBF
_STRANGER, _SURE = 0.15, 0.1  # what such a row is still worth, against one of a class and in doubt
_RIDGE = 0.05


def suggest(
    X: RawRows,
    y: Any,
    X_unlabelled: RawRows,
    *,
    X_universum: RawRows = None,
    groups_unlabelled: Any = None,
    n: int = 20,
    preprocessor: Any = "auto",
    random_state: Any = None,
) -> pd.DataFrame:
    """Choose the rows of a pile whose labels would teach a model most.

    They are typical of many rows that no label is near, or that are in doubt. Some will be strangers, or of a
    class that has no label yet.

    Parameters
    ----------
    X, y : rows and labels
        The labelled rows, of one class or more: numbers, a table, texts or images.
    X_unlabelled : rows
        The pile. Copies of labelled and Universum rows are never chosen, so it need not be changed between
        rounds.
    X_universum : rows, default=None
        Known strangers, such as those found in earlier rounds.
    groups_unlabelled : array, default=None
        The groups of the pile's rows. No group gives a second row before each has given one.
    n : int, default=20
        How many rows to choose. There are fewer, with a warning, if the pile runs out.
    preprocessor : transformer, "auto" or None, default="auto"
        Turns the rows into numbers. "auto" does what the command would.
    random_state : int, RandomState or None, default=None
        Seeds the sample that is taken of a large pile.

    Returns
    -------
    pandas.DataFrame
        The most useful first: ``row`` (its position in ``X_unlabelled``, from 0) and ``guess``, the class
        that it is most like.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from usvm import suggest
    >>> X, y = load_iris(return_X_y=True)
    >>> few = [0, 1, 2, 50, 51, 52]  # of two of the three species
    >>> chosen = suggest(X[few], y[few], X, n=5)
    >>> list(chosen), 2 in y[chosen["row"]]
    (['row', 'guess'], True)
    """
    labelled = Examples.labelled("X", X, y)
    if (pile := pile_of(X_unlabelled, groups_unlabelled)) is None:
        raise InputError("X_unlabelled has no rows to choose from.")
    task = Task.of(labelled, universum_of(X_universum), pile=pile)
    rows, guesses = suggested(task, preprocessor_for(preprocessor, labelled), n, random_state)
    return pd.DataFrame({"row": rows.numbers, "guess": guesses})


def suggested(task: Task, preprocessor: Any, n: int, random_state: Any) -> tuple[Examples, Array]:
    """Rows of the task's pile, and the class that each is most like."""
    assert task.pile is not None
    check_parameters({"n": n})
    seed = as_seed(random_state)
    preprocessor = _best_scaled(preprocessor, task.labelled, seed)
    task = replace(task, pile=task.pile.sample(PILE_ROWS, seed)).with_distinct_pile(preprocessor)
    if task.pile is None:
        raise InputError("There is nothing left to label: every row of the pile is a copy of a known one.")
    if n > len(task.pile):
        left = counted(len(task.pile), "different row")
        warn(UserWarning(f"The pile offers only {left} (of at most {PILE_ROWS:,} at a time), not {n:,}."))
    encoding = Encoding.fit(preprocessor, task.labelled, task.pile)
    labelled = encoding.labelled.where(within_cap(encoding.labelled.codes, _LABELLED_ROWS))
    pools = [encoding(pool.sample(_UNIVERSUM_ROWS // len(task.pools) + 1, seed)).X for pool in task.pools]
    picks, codes = _picks(labelled, pools, encoding.pile, min(n, len(task.pile)))
    return task.pile.take(picks), labelled.classes[codes]


def _picks(labelled: Examples, universum: list[Rows], pile: Examples, count: int) -> tuple[Array, Array]:
    """Positions in the pile, and the place of the class that each is most like."""
    rows = stack([labelled.X, *universum, pile.X])
    known, graph, features = rows.shape[0] - len(pile), likeness(rows, rows.shape[0]), centred(rows)
    kernel = Kernel("rbf", 1 / median_distance(rows)).transform(features.all_products(), features, features)
    sorted_pile = Sorter(labelled, pile, universum=universum, graph=graph).sort(labelled)
    narrower = kernel[:, :known] ** 2  # twice the gamma, which names the classes better
    probabilities = (sorted_pile.probabilities + _by_ridge(narrower, labelled)) / 2
    second, best = np.sort(np.pad(probabilities, [(0, 0), (1, 0)]), axis=1)[:, -2:].T
    worth = (sorted_pile.chances + _STRANGER) * (1 - (best - second) + _SURE) * pile.weights
    graph -= kernel  # in place, since each is large
    graph *= _OF_THE_GRAPH
    kernel += graph
    del graph
    picks = most_telling(kernel, worth, pile.units, count)
    return picks, probabilities[picks].argmax(axis=1)


def _best_scaled(preprocessor: Any, labelled: Examples, seed: int) -> Any:
    """Where the scaling is open, the search's choice; with one class, standard scores."""
    choices = alternatives(preprocessor, labelled)
    if len(choices) == 1 or len(labelled.classes) == 1:
        return choices[-1]
    search = UniversumSVCCV(kernel="rbf", loss="squared", preprocessor=preprocessor, random_state=seed)
    return choices[tune(search, Task.of(labelled, universum_of(None))).chosen.choice.preprocessor]


def _by_ridge(kernel: Array, labelled: Examples) -> Array:
    """The pile's class probabilities, from the kernel of all rows with the known ones."""
    known, piled = np.split(kernel, [kernel.shape[1]])
    targets = np.zeros((len(known), len(labelled.classes)))  # which stay 0 for the Universum
    targets[np.arange(len(labelled)), labelled.codes] = 1
    return shares_of(piled @ Cholesky(known, _RIDGE).solve(targets))
