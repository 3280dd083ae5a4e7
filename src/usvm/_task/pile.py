"""The rows of a pile that are worth sorting."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from usvm._examples import Examples
from usvm._task.content import Content
from usvm._task.near import far_closer

PILE_ROWS = 5000  # that are used, at most


def distinct_rows(pile: Examples, others: Sequence[Examples], preprocessor: Any) -> Examples:
    """A sample of the pile, with each row once and its number of copies as its weight.

    Copies of the `others`, exact or near, are left out: any of those may be held out.
    """
    pile, first = pile.sample(PILE_ROWS, seed=0), sum(map(len, others))
    content = Content.of([rows.X for rows in (*others, pile) if len(rows)], preprocessor)
    originals = content.originals()
    times = np.bincount(originals, minlength=len(originals))
    distinct = np.flatnonzero(times)
    is_own = distinct >= first
    kept = distinct[is_own][~far_closer(content.points()[distinct], is_own)]
    return replace(pile.take(kept - first), weights=times[kept].astype(float))
