"""`check_labels`: labelled rows that look mislabelled, and Universum rows that look like a class."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from usvm._errors import InputError
from usvm._evaluation.doubts import doubts_of
from usvm._evaluation.screening import likeness_to_classes
from usvm._examples import Examples
from usvm._labelling.arguments import preprocessor_for, universum_of
from usvm._search.estimator import UniversumSVCCV, tune
from usvm._search.guessing import warn_if_unreliable
from usvm._task.task import Task
from usvm._types import RawRows
from usvm._universum import Candidates


def check_labels(
    X: RawRows,
    y: Any,
    *,
    X_universum: RawRows = None,
    groups: Any = None,
    groups_universum: Any = None,
    preprocessor: Any = "auto",
    random_state: Any = None,
) -> pd.DataFrame:
    """Rank the rows by how likely their labels are to be wrong, each judged by a model that has not seen it.

    Parameters
    ----------
    X, y : rows and labels
        The labelled rows: numbers, a table, texts or images.
    X_universum : rows, default=None
        Rows that are meant to be of no class.
    groups : array, default=None
        Rows of one group are judged without each other, as the copies of a row otherwise are.
    groups_universum : array, default=None
        The groups of the Universum's rows.
    preprocessor : transformer, "auto" or None, default="auto"
        Turns the rows into numbers. "auto" does what the command would.
    random_state : int, RandomState or None, default=None
        Seeds the sample that is taken of many rows.

    Returns
    -------
    pandas.DataFrame
        All rows, the most doubtful first: ``source`` ("labelled" or "universum"), ``row`` (its position
        there, from 0), ``label`` (None in the Universum), ``guess`` (its likeliest class) and ``doubt``, from
        0 to 1.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from usvm import check_labels
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> check_labels(X, y).loc[0, ["row", "label", "guess"]].to_numpy(int).tolist()
    [7, 2, 0]
    """
    labelled = Examples.labelled("X", X, y, groups=groups)
    task = Task.of(labelled, universum_of(X_universum, groups_universum))
    parts = doubts_in(task, preprocessor_for(preprocessor, labelled), random_state)
    return most_doubtful_first(list(parts.values()))


def doubts_in(task: Task, preprocessor: Any, random_state: Any) -> dict[Examples, pd.DataFrame]:
    """For the labelled rows and for each pool, their part of `check_labels`, in their own order."""
    task.check_groups()
    search = UniversumSVCCV(preprocessor=preprocessor, random_state=random_state)
    trials = tune(search, replace(task, candidates=Candidates(), pile=None))
    score = trials.on_all_rows(trials.chosen)
    if not score.scorer.is_learnt.any():
        raise InputError("A label is checked against the others of its class, and no class has two cases.")
    warn_if_unreliable(trials)
    order, classes = np.argsort(score.scorer.positions), score.scorer.classes
    found = {task.labelled: [values[order] for values in doubts_of(score)]}
    encoding = trials.evaluation.whole(trials.chosen.choice.preprocessor)
    found |= {pool: list(likeness_to_classes(pool, encoding)) for pool in task.pools}
    return {
        rows: pd.DataFrame(
            {
                "source": "labelled" if rows is task.labelled else "universum",
                "row": rows.numbers,
                "label": rows.y,
                "guess": classes[guesses],
                "doubt": doubts,
            }
        )
        for rows, (doubts, guesses) in found.items()
    }


def most_doubtful_first(parts: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    return table.sort_values("doubt", ascending=False, kind="stable", ignore_index=True)
