"""`discover`: finding clusters (*kinds*) of strangers in a pile. See docs/methods/labelling.md."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from usvm._features.tfidf import words_of
from usvm._learn.pile.kinds import USUAL_KINDS, communities
from usvm._learn.pile.repeats import texts_in
from usvm._learn.prepare import Prepared, prepare, prepare_pile_alone
from usvm._learn.search.search import best_scaling
from usvm._learn.settings import as_seed, check_parameters
from usvm._learn.task.candidates import real_candidates
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task, pile_of
from usvm._runtime.errors import InputError, counted
from usvm._runtime.sampling import within_cap
from usvm._runtime.types import Array, RawRows
from usvm._solver.kernels.features import stack

GROUPED_ROWS = 20_000  # the most pile rows that are clustered
MOST_KINDS = 200
_FEWEST_ROWS, _FEWEST_OF_A_KIND = 10, 3
_KIND_OF_A_CLASS, _ROW_OF_A_CLASS = 0.7, 0.8  # membership probabilities that exclude a cluster, and a row
_SHARE = 0.5  # the assumed share of the classes in the pile; drift and close strangers spoil the estimate
_LABELLED_ROWS = 1000  # the most labelled rows in the graph
_PART_OF_A_CLASS = 0.25  # a cluster with more than this share of a class's labelled rows counts as that class
_TYPICAL = 0.8  # the share of a cluster's rows that count as typical
_WORDS, _WORDS_READ = 5, 300  # words that describe a cluster, and words read from each text


class Kind(NamedTuple):
    rows: Examples  # the cluster's rows in the pile, the most typical first
    nearest: Any  # the most similar class, or None if there are no classes
    words: str | None  # the words that distinguish the cluster's texts


def typical_places(size: int, count: int) -> Array:
    """Return the positions of a cluster's rows to label, spread evenly over all but the least typical."""
    return np.unique(
        np.linspace(0, max(_TYPICAL * size, min(count, size)) - 1, min(count, size)).round().astype(int)
    )


def discover(
    X: RawRows,
    y: Any,
    X_unlabelled: RawRows,
    *,
    X_universum: RawRows = None,
    n: int = 10,
    preprocessor: Any = "auto",
    random_state: Any = None,
) -> pd.DataFrame:
    """Find the largest clusters of strangers in a pile. Without labels, cluster all of its rows.

    Parameters
    ----------
    X, y : rows and labels, or None
        The labelled rows. One row for each class is enough, and for texts it can be the class's name.
    X_unlabelled : rows
        The pile of unlabelled rows: numbers, a table, texts or images.
    X_universum : rows, default=None
        Known strangers. They help to separate the pile's strangers from the classes.
    n : int, default=10
        The maximum number of clusters to return, up to 200.
    preprocessor : transformer, "auto" or None, default="auto"
        Turns the rows into numbers. "auto" preprocesses them as the ``usvm`` command does.
    random_state : int, RandomState or None, default=None
        Seeds the clustering, and the sampling of a pile with over 20,000 distinct rows.

    Returns
    -------
    pandas.DataFrame
        The rows of those clusters: the largest cluster first, and within a cluster the most typical rows
        first. Duplicate rows are listed once. The columns are ``row`` (the position in ``X_unlabelled``, from
        0), ``kind`` (the cluster's number, from 0), ``nearest`` (the class most similar to the cluster, or
        None) and ``words`` (the words that distinguish the cluster's texts, or None).

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from usvm import discover
    >>> X, y = load_digits(return_X_y=True)
    >>> few = [row for row in range(50) if y[row] < 7]
    >>> found = discover(X[few], y[few], X[50:], n=3, random_state=0)
    >>> list(found)
    ['row', 'kind', 'nearest', 'words']
    >>> bool((y[50:][found["row"]] >= 7).mean() > 0.7)
    True
    """
    if (pile := pile_of(X_unlabelled)) is None:
        raise InputError("X_unlabelled has no rows to cluster.")
    if (X is None) != (y is None) or (X is None and X_universum is not None):
        raise InputError("Give both X and y, or None for both. X_universum can only be given with X and y.")
    check_kinds(n)
    seed = as_seed(random_state)
    if X is None:
        prepared = prepare_pile_alone(pile, preprocessor, GROUPED_ROWS, seed)
    else:
        task = Task.of(Examples.labelled("X", X, y), real_candidates(X_universum), pile=pile)
        prepared = prepare(task, preprocessor, pile_rows=GROUPED_ROWS, seed=seed)
    found = [
        (row, number, kind.nearest, kind.words)
        for number, kind in enumerate(kinds_in(prepared, n, seed))
        for row in kind.rows.numbers.tolist()
    ]
    return pd.DataFrame(found, columns=["row", "kind", "nearest", "words"]).astype({"row": int, "kind": int})


def check_kinds(n: int) -> None:
    check_parameters({"n": n})
    if n > MOST_KINDS:
        raise InputError(f"At most {MOST_KINDS} clusters can be requested; got {n:,}.")


def kinds_in(prepared: Prepared, n: int, seed: int) -> list[Kind]:
    """Return up to `n` clusters of the pile, the largest first."""
    pile = prepared.task.pile
    if pile is None or len(pile) < _FEWEST_ROWS:
        left = counted(len(pile or ()), "distinct row")
        raise InputError(f"The pile has {left} without a label: too few to cluster.")
    encoding = prepared.encoding(best_scaling(prepared, seed), on_pile=True)
    sorter = None if prepared.is_pile_alone else prepared.sorter(encoding)
    sorted_pile = None if sorter is None else sorter.whole_at(_SHARE)
    chances = np.zeros(len(pile)) if sorted_pile is None else sorted_pile.chances
    labelled = None if sorter is None else encoding.labelled
    texts, kinds = texts_in(pile, prepared.scalings[-1]), []
    vocabularies = [
        set(words_of(text).split()[:_WORDS_READ]) for text in map(" ".join, zip(*texts, strict=True))
    ]
    in_pile = Counter(word for words in vocabularies for word in words)
    found = _strangest(encoding.pile, labelled, chances, n, seed)
    if not found and n < USUAL_KINDS:  # each broad cluster may contain a class, so try narrower ones
        found = _strangest(encoding.pile, labelled, chances, USUAL_KINDS, seed)[:n]
    for members in found:
        nearest = words = None
        if sorted_pile is not None:
            nearest = encoding.labelled.classes.tolist()[
                sorted_pile.probabilities[members].sum(axis=0).argmax()
            ]
        if texts:
            words = _telling_words([vocabularies[row] for row in members], in_pile, len(pile))
        kinds.append(Kind(pile.take(members), nearest, words))
    return kinds


def _strangest(pile: Examples, labelled: Examples | None, chances: Array, n: int, seed: int) -> list[Array]:
    """Return the row positions of the `n` clusters with most strangers, omitting clear class members."""
    if labelled is None:
        community, typicality = communities(pile.X, n, seed)
    else:
        labelled = labelled.where(within_cap(labelled.codes, _LABELLED_ROWS))
        community, typicality = communities(stack([pile.X, labelled.X]), n, seed)
        shares = pd.crosstab(community[len(pile) :], labelled.codes, normalize="columns")
        community, typicality = community[: len(pile)], typicality[: len(pile)]
        chances = np.where(
            np.isin(community, shares.index[shares.max(axis=1) > _PART_OF_A_CLASS]), 1, chances
        )
    merits = (1 - chances) * typicality
    order = np.argsort(-merits, kind="stable")
    found = [order[community[order] == number] for number in np.unique(community)]
    found = [
        rows[chances[rows] < _ROW_OF_A_CLASS] for rows in found if chances[rows].mean() < _KIND_OF_A_CLASS
    ]
    found = sorted(
        (rows for rows in found if len(rows) >= _FEWEST_OF_A_KIND), key=lambda rows: -merits[rows].sum()
    )
    return sorted(found[:n], key=len, reverse=True)


def _telling_words(texts: list[set[str]], in_pile: Counter[str], n_pile: int) -> str:
    """Return the words that are common in these texts and rare in the rest of the pile."""
    own = Counter(word for words in texts for word in words - ENGLISH_STOP_WORDS if len(word.encode()) > 1)

    def merit(word: str) -> tuple[float, str]:
        return -own[word] * np.log((own[word] / len(texts)) / (in_pile[word] / (n_pile + 1))), word

    return ", ".join(sorted(own, key=merit)[:_WORDS])
