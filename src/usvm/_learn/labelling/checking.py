"""`check_labels`: labelled rows that look mislabelled, and Universum rows that look like a class."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from usvm._learn.held_out import HeldOut
from usvm._learn.prepare import Prepared, prepare
from usvm._learn.screening import likeness_to_classes
from usvm._learn.search.search import Search
from usvm._learn.settings import SearchSettings, check_settings
from usvm._learn.svm import check_two_classes
from usvm._learn.task.candidates import real_candidates
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task
from usvm._model.calibration import by_class, log_softmax
from usvm._runtime.errors import InputError, counted, warn
from usvm._runtime.types import Array, RawRows

STANDS_OUT = 0.8  # a label with a higher doubt than this is reported as looking wrong
_WRONG = np.geomspace(1e-4, 0.3, 50)  # the shares of wrong labels that are considered
_PRIOR_WRONG, _PRIOR_RIGHT = 2, 40  # pseudo-counts of the prior, which keep that share low but above 0
_SHARPNESSES = np.geomspace(1, 8, 16)  # factors on the calibrated logits, which wrong labels have flattened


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
    """Rank the rows by how likely their labels are to be wrong.

    Each row is scored by a model that was not trained on it.

    Parameters
    ----------
    X, y : rows and labels
        The labelled rows: numbers, a table, texts or images.
    X_universum : rows, default=None
        Rows that are supposed to belong to no class.
    groups : array, default=None
        Rows of the same group are held out together. Without groups, duplicate rows are.
    groups_universum : array, default=None
        The groups of the Universum's rows.
    preprocessor : transformer, "auto" or None, default="auto"
        Turns the rows into numbers. "auto" preprocesses them as the ``usvm`` command does.
    random_state : int, RandomState or None, default=None
        Seeds the sampling of a large data set.

    Returns
    -------
    pandas.DataFrame
        All rows, the most doubtful first. The columns are ``source`` ("labelled" or "universum"), ``row``
        (the position in that source, from 0), ``label`` (None for a Universum row), ``guess`` (the most
        probable class) and ``doubt`` (from 0 to 1).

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
    task = Task.of(labelled, real_candidates(X_universum, groups_universum))
    parts = doubts_in(prepare(task, preprocessor), random_state)
    return most_doubtful_first(list(parts.values())).reset_index(drop=True)


def doubts_in(prepared: Prepared, random_state: Any) -> dict[Examples, pd.DataFrame]:
    """Return the table of `check_labels` for the labelled rows and for each pool, each in row order."""
    task = prepared.task
    settings = SearchSettings(random_state=random_state)
    check_settings(settings)
    check_two_classes(prepared.labelled)
    task.check_groups()  # the search does not check the Universum's groups
    # The sample of a large task only picks the hyperparameters: the doubts come from folds of all rows.
    search = Search(prepared.without_universum(), settings, is_rough=True)
    if not search.is_tuned:
        raise InputError(
            "Labels cannot be checked: a label is compared with other rows of its class, and no class has "
            "two independent rows."
        )
    for note in search.notes():
        warn(note)
    held_out = search.on_all_rows(search.chosen).held_out
    encoding = search.evaluation.encoding(search.chosen.choice)
    order, classes = np.argsort(held_out.rows.positions), held_out.rows.classes
    found = {task.labelled: [values[order] for values in doubts_of(held_out)]}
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
    """Join the parts and sort by doubt. The index is each row's position in the joined parts."""
    table = pd.concat(parts, ignore_index=True)
    return table.sort_values("doubt", ascending=False, kind="stable")


class Doubts(NamedTuple):
    """For each held-out row, the probability that its label is wrong, and its most probable class."""

    chances: Array
    guesses: Array  # class indices


def doubts_of(held_out: HeldOut) -> Doubts:
    """Return the posterior probability that each held-out row's label is wrong.

    All labels share one error rate, and a wrong label is equally likely to be any other class. The result is
    averaged over that rate and over the sharpness of the probabilities, weighted by how well they fit.
    """
    codes, calibration = held_out.rows.codes, held_out.calibration
    logits = calibration.slope * by_class(held_out.values) + calibration.offsets
    rows, others = np.arange(len(logits)), logits.shape[1] - 1
    prior = _PRIOR_WRONG * np.log(_WRONG) + _PRIOR_RIGHT * np.log(1 - _WRONG)
    fits, chances = [], []
    for sharpness in _SHARPNESSES:
        own = np.exp(log_softmax(sharpness * logits)[rows, codes])[:, None]
        if_right, if_wrong = (1 - _WRONG) * own, _WRONG * (1 - own) / others
        fit = prior + np.log(if_right + if_wrong).sum(axis=0)
        fits.append(logsumexp(fit))
        chances.append(if_wrong / (if_right + if_wrong) @ softmax(fit))
    return Doubts(np.minimum(softmax(fits) @ chances, 1), logits.argmax(axis=1))


def standing_out(held_out: HeldOut) -> list[str]:
    """Return the locations of the rows whose labels look wrong, the most doubtful first."""
    rows, chances = held_out.rows, doubts_of(held_out).chances
    found = np.argsort(-chances, kind="stable")[: np.sum(chances > STANDS_OUT)]
    return list(dict.fromkeys(map(rows.examples.place, rows.positions[found])))


def on_doubts(places: list[str]) -> str:
    """Return a sentence about the doubtful labels at these locations, or "" if there are none."""
    if not places:
        return ""
    start = f"The label on {places[0]} looks"
    if len(places) > 1:
        start = f"The labels on {places[0]} and on {counted(len(places) - 1, 'other row')} look"
    return f"{start} wrong. To list the doubtful labels, run 'usvm check', or check_labels in Python."
