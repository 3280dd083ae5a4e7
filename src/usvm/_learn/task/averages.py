"""Detecting Universum or pile rows that are averages of labelled rows, as `usvm generate` writes them.

A model trained to give f = 0 halfway between a training row and a held-out row of another class learns the
held-out row's label. Generators that do not pair rows never see a label, so they leak none.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._features.table import encoders_of, parser_in
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task
from usvm._runtime.errors import InputError
from usvm._runtime.rows import as_rows
from usvm._runtime.types import Array, Rows, is_sparse
from usvm._solver.kernels.features import narrowed, stack

_TRIED = 48  # rows sampled from each set
_FEWEST = 5  # sampled rows that must be mixtures of two labelled rows (their "parents")
_FEWEST_CROSSED = 20  # or that must combine two rows' categories, as real rows of related columns often do
_OVER_CHANCE = 8  # extra mixtures required for each control row that looks like a mixture
_NEARLY_ALL = 46  # sampled rows; so many mixtures suffice if the controls have at most a third as many
_DIMENSIONS = 32  # of the random projection in which lines are looked for
_EXACT_DIMENSIONS = 4  # projected dimensions that suffice to find unrounded averages
_STRAIGHT = 1e-5  # radians
_FEWEST_ROUNDED = 10  # sampled rows that must look like rounded averages, which are weaker evidence
_NEAREST = 16  # nearest parents tried as one end of a line that rounding has bent
_LEAST_LEAD = 0.3  # the least `_lead` of a rounded average
_OVER_CONTROLS = 1.25  # its lead must also exceed this multiple of the largest lead in the controls
_EVENED = 0.02  # whitening floors each variance at this share of the total, or rounding errors would grow
_COARSER = 3  # ignore a column with this many times fewer values than in the parents and in most columns
_PARENTS = 5  # parents tried for a row of categories: those that agree with it most


def refuse_averages(task: Task, preprocessor: Any) -> None:
    """Raise an InputError if a pool or the pile has averages of labelled rows, which will be held out."""
    sets = [rows for rows in (*task.pools, task.pile) if rows]
    if not sets or encoders_of(preprocessor):
        return
    for rows in sets:
        try:
            parts = [_cells(part, preprocessor) for part in (task.labelled, rows.sample(_TRIED, seed=0))]
        except (InputError, TypeError):  # the rows need the user's preprocessor, or are rejected later
            return
        numbers, words = zip(*parts, strict=True)
        size = len(task.labelled)
        points = _projected(stack(numbers), size)
        if (
            _are_mixed(points[:, :_EXACT_DIMENSIONS], size, _lies_between, _FEWEST)
            or _are_rounded_averages(_evened(points, size), size)
            or _are_mixed(_coded(np.vstack(words)), size, _is_crossed, _FEWEST_CROSSED)
        ):
            raise InputError(
                f"{rows.origin.title} holds averages of the labelled rows, which leak the labels of "
                "held-out rows. Generate the averages inside each fold instead: replace these rows with "
                "--universum random-averaging, or in Python universum=RandomAveraging()."
            )


def _are_mixed(rows: Array, size: int, is_mixture: Callable[[Array, Array], bool], fewest: int) -> bool:
    """Whether the rows after the first `size` mix the first rows far more often than by chance."""
    if rows.shape[1] < 2:
        return False
    parents, tried = _distinct(rows[:size]), _distinct(rows[size:])
    if (found := sum(is_mixture(row, parents) for row in tried)) < fewest:
        return False
    by_chance = max(sum(is_mixture(row, parents) for row in control) for control in _controls(parents, tried))
    return found >= _FEWEST + _OVER_CHANCE * by_chance or found >= max(_NEARLY_ALL, 3 * by_chance)


def _are_rounded_averages(rows: Array, size: int) -> bool:
    """Whether the rows after the first `size` are rounded averages of the first rows, compared with controls.

    No fixed angle would do: any angle occurs by chance in a few columns, or between two distant clusters.
    """
    if rows.shape[1] < 2:
        return False
    parents, tried = _distinct(rows[:size]), _distinct(rows[size:])
    if min(len(parents), len(tried)) < _FEWEST_ROUNDED:
        return False
    lead = sorted(_lead(row, parents) for row in tried)[-_FEWEST_ROUNDED]
    by_chance = (_lead(row, parents) for control in _controls(parents, tried) for row in control)
    return lead > _LEAST_LEAD and all(lead > _OVER_CONTROLS * other for other in by_chance)


def _controls(parents: Array, tried: Array) -> list[Array]:
    """Return three control sets that are not mixtures, since in a few coarse columns any row looks like one.

    They are labelled rows; the `tried` rows with each column shuffled; and the `tried` rows mirrored about
    their most central row, which preserves their grid of values and the relations between their columns.
    """
    random = np.random.default_rng(0)
    centre = np.argmin(np.abs(tried - tried.mean(axis=0)).sum(axis=1))
    mirrored = 2 * tried[centre] - np.delete(tried, centre, axis=0)
    return [random.permutation(parents)[:_TRIED], random.permuted(tried, axis=0), mirrored]


def _lies_between(row: Array, parents: Array) -> bool:
    """Whether two parents lie in opposite directions from the row."""
    offsets = parents - row
    lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    directions = offsets / np.where(lengths > 1e-9, lengths, np.nan)[:, None]
    keys = np.abs(_keys(directions))  # opposite directions have the same key
    order = np.argsort(keys)
    close = np.flatnonzero(np.diff(keys[order]) < _STRAIGHT)
    sums = directions[order[close]] + directions[order[close + 1]]
    return bool((np.abs(sums).max(axis=1) < _STRAIGHT).any())


def _lead(row: Array, parents: Array) -> float:
    """Return how much straighter the best path parent–row–parent is than the second best, as a log ratio.

    One parent must be among the row's nearest, since a parent that is hidden among other rows leaks no label.
    """
    offsets = parents - row
    lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    lengths[lengths < 1e-9] = np.inf
    nearest = np.argpartition(lengths, min(_NEAREST, len(parents) - 1))[:_NEAREST]
    offsets /= lengths[:, None]
    cosines = offsets[nearest] @ offsets.T
    cosines[:, nearest] = np.triu(cosines[:, nearest])  # each pair once
    best = cosines.min()
    cosines.flat[cosines.argmin()] = 0
    bends = np.maximum([1 + best, 1 + cosines.min()], _STRAIGHT**2)  # half the squares of the angles
    return float(np.log(bends[1] / bends[0]))


def _distinct(rows: Array) -> Array:
    """Remove duplicates: they add no evidence, and a repeated parent gives two equally straight paths."""
    return rows[np.sort(np.unique(_keys(rows), return_index=True)[1])]


def _keys(rows: Array) -> Array:
    """Return a number for each row that serves as its hash."""
    return np.asarray(np.einsum("ij,j->i", rows, np.log(np.arange(rows.shape[1]) + np.pi)))


def _evened(points: Array, size: int) -> Array:
    """Partly whiten the points, so that distant classes do not hide a parent behind nearer rows."""
    centred = points - points[:size].mean(axis=0)
    squares, axes = np.linalg.eigh(centred[:size].T @ centred[:size])
    return np.asarray(centred @ (axes / np.sqrt(np.maximum(squares, _EVENED * squares.sum() + 1e-300))))


def _is_crossed(row: Array, parents: Array) -> bool:
    """Whether each of the row's categories comes from one of two parents, neither of which equals the row."""
    differs = parents != row
    differs = differs[differs.any(axis=1)]
    closest = differs[np.argsort(differs.sum(axis=1))[:_PARENTS]]
    return any(not differs[:, columns].any(axis=1).all() for columns in closest)


def _cells(rows: Examples, preprocessor: Any) -> tuple[Rows, Array]:
    """Return the numeric columns, with NaN for missing values, and the categorical columns."""
    if (parser := parser_in(preprocessor)) is None:
        return as_rows(rows.X), np.empty((len(rows), 0))
    numbers, others = parser.read(rows.X, rows.origin.title)
    return numbers, np.column_stack([np.empty((len(rows), 0)), *others.values()])


def _coded(words: Array) -> Array:
    return np.asarray(pd.factorize(words.ravel())[0].reshape(words.shape))


def _projected(numbers: Rows, size: int) -> Array:
    """Project to a few dimensions, keeping lines straight. Missing values are filled as for a generator."""
    if not numbers.shape[1]:
        return np.empty(numbers.shape)
    if is_sparse(numbers):
        numbers = narrowed(sparse.csr_matrix(numbers))[1]
        spreads = np.ones(numbers.shape[1])
    else:
        if np.isnan(numbers).any():
            frame = pd.DataFrame(numbers)
            numbers = frame.fillna(frame[:size].median()).fillna(0).to_numpy()
        parents, tried = np.asarray(numbers[:size]), np.asarray(numbers[size:])
        n_values = _n_values(tried)
        is_wiped_out = _COARSER * n_values < np.minimum(_n_values(parents[: len(tried)]), np.median(n_values))
        spreads = np.where(is_wiped_out, 0, np.ptp(parents, axis=0))
    weights = 1 / np.where(spreads > 0, spreads, np.inf)
    directions = np.random.default_rng(0).normal(size=(len(weights), _DIMENSIONS))
    if len(weights) <= _DIMENSIONS:  # a rotation, which keeps the angles too
        directions = np.linalg.qr(directions[:, : len(weights)])[0]
    directions *= weights[:, None]
    return np.asarray(numbers @ directions)


def _n_values(rows: Array) -> Array:
    """Count the distinct values in each column."""
    return np.asarray(1 + np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0))
