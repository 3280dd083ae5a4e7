"""The rows of a pile that are worth sorting."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from usvm._examples import Examples
from usvm._task.content import Content
from usvm._task.near import far_closer
from usvm._types import Array

PILE_ROWS = 5000  # that are used, at most


def distinct_rows(pile: Examples, others: Sequence[Examples], preprocessor: Any) -> tuple[Examples, Array]:
    """A sample of the pile, with each row once and its number of copies as its weight.

    Copies of the `others`, exact or near, are left out, since any of those may be held out. The array counts
    them for each set.
    """
    pile, ends = pile.sample(PILE_ROWS, seed=0), np.cumsum(list(map(len, others)))
    content, first = Content.of([rows.X for rows in (*others, pile) if len(rows)], preprocessor), ends[-1]
    originals = content.originals()
    distinct, original_of = np.unique(originals), np.arange(len(originals))
    own = distinct[distinct >= first]
    near = far_closer(content.points()[distinct], distinct >= first)
    original_of[own[near >= 0]] = distinct[near[near >= 0]]
    rows, times = np.unique(original_of[originals[first:]], return_counts=True)
    is_kept = rows >= first
    left_out = np.bincount(np.searchsorted(ends, rows[~is_kept], side="right"), times[~is_kept], len(others))
    return replace(pile.take(rows[is_kept] - first), weights=times[is_kept].astype(float)), left_out
