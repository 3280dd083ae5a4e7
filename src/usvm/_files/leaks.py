"""Notes on features that may name a row, a group or the label instead of measuring something."""

import numpy as np

from usvm._files.errors import listed
from usvm._files.table import Role, Table
from usvm._types import Array

MIN_ROWS = 20  # in fewer, a column looks like anything by chance
MAX_CELLS = 2**20  # of a larger table, the first rows are searched


def note_leaks(table: Table, roles: dict[int, Role], classes: Array) -> None:
    """Search these columns. `classes` numbers each row's class from 0."""
    if len(table) < MIN_ROWS or not roles:
        return
    numeric = np.array([j for j, role in roles.items() if role == "feature"], dtype=int)
    start = table.matrix[:MIN_ROWS].T[numeric]
    numeric = numeric[_whole(start) | _in_order(start)]
    categories = [j for j, role in roles.items() if role == "category"]
    columns = np.array([*numeric, *categories], dtype=int)
    n = min(len(table), max(1000, MAX_CELLS // max(1, len(columns))))
    values = np.vstack([table.matrix[:n].T[numeric], *(table.distinct(j)[1][:n] for j in categories)])

    order = values.argsort(axis=1)
    ranked = np.take_along_axis(values, order, axis=1)
    repeats = ranked[:, 1:] == ranked[:, :-1]
    distinct = (~np.isnan(values)).sum(axis=1) - repeats.sum(axis=1)
    serial = _whole(values) & ((columns == 0) | (ranked[:, -1] - ranked[:, 0] < 1.2 * n))
    is_id = (distinct > 0.9 * n) & (serial | _in_order(values))
    mixed = (repeats & (np.diff(classes[order], axis=1) != 0)).any(axis=1)
    telling = ~mixed & (repeats.sum(axis=1) >= n / 3) & (np.ptp(classes[:n]) > 0)
    few = distinct < 2 * (classes.max() + 2)
    for suspects, doubt in [
        (is_id, "may only number the rows. If so, name it in --id."),
        (telling & ~few, "looks like groups, with one label for each value. If so, name it in --groups."),
        (telling & few, "gives the label exactly. If it would not be known beforehand, name it in --drop."),
    ]:
        if suspects.any():
            table.note(f"kept {listed(table.names[j] for j in columns[suspects])}, but it {doubt}")


def _whole(columns: Array) -> Array:
    return np.asarray(((columns == columns.round()) | np.isnan(columns)).all(axis=1))


def _in_order(columns: Array) -> Array:
    steps = np.diff(columns, axis=1)
    return np.asarray((steps > 0).all(axis=1) | (steps < 0).all(axis=1))
