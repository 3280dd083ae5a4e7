"""Notes for the user on the pile and on duplicate rows."""

import numpy as np
import pandas as pd

from usvm._learn.prepare import PILE_ROWS
from usvm._learn.task.examples import USEFUL, Examples
from usvm._learn.task.task import Task
from usvm._runtime.errors import counted, quoted

_SHOWN = 3  # the most sets of conflicting duplicates that a note lists, and the most labels of each


def notes_on(task: Task) -> list[str]:
    """The notes on a task that has been through `prepare`."""
    notes = _on_copies(task.labelled) + _on_labels(task.labelled)
    if task.test is None and (task.labelled.is_testable & (task.labelled.picked == USEFUL)).any():
        notes.append(
            "Most rows of some classes were picked by 'usvm suggest' or 'usvm discover'. They are not a "
            "random sample, so the cross-validated error rate is only a rough estimate."
        )
    for role, held in ("validation", task.validation), ("test", task.test):
        if held is not None and (shared := np.isin(held.groups, task.labelled.groups).sum()):
            notes.append(
                f"{shared:,} of the {len(held):,} {role} rows are in groups that also have training rows, "
                f"so the {role} error rate is for new rows of known groups, not for new groups."
            )
    return notes + on_seen_rows(task)


def on_seen_rows(task: Task) -> list[str]:
    return [
        f"Left out {count:,} of the {count + len(getattr(task, role)):,} {role} rows, because they are "
        f"{task.how_seen(role)}."
        for role, count in task.n_seen.items()
        if count
    ]


def on_pile(pile: Examples, share: float | None) -> str:
    """Say how much of the pile looks like the classes. `share` is None if no row was usable."""
    size = len(pile.origin.places)
    if share is None:
        return (
            f"The pile was not used: its {size:,} rows are all blank, duplicates of other rows, or in "
            "held-out groups."
        )
    about = round(share * size, min(2 - len(str(size)), 0))
    sample = f", estimated from a sample of at most {PILE_ROWS:,} distinct rows" if size > PILE_ROWS else ""
    return (
        f"About {min(about, size):,.0f} of the pile's {counted(size, 'row')} look like your classes{sample}."
    )


def _on_copies(rows: Examples) -> list[str]:
    firsts, sets = np.unique(rows.copies, return_index=True, return_inverse=True)[1:]
    originals = firsts[sets]
    found = np.flatnonzero(originals != np.arange(len(rows)))
    ending = (
        ". Duplicates and near-duplicates are kept on the same side of every split, and count as one case. "
        "If they are really separate cases, give each row its own group."
    )
    if rows.group_names is not None:
        found = np.flatnonzero(rows.groups != rows.groups[originals])
        ending = (
            ". Each repeats a row of another group, so a split can put one in training and hold the other "
            "out."
        )
    if not len(found):
        return []
    verb = "is a duplicate" if len(found) == 1 else "are duplicates"
    example = f"{rows.place(found[0])} repeats {rows.place(originals[found[0]])}"
    return [f"{len(found):,} of the {len(rows):,} labelled rows {verb} ({example}){ending}"]


def _on_labels(rows: Examples) -> list[str]:
    labels = pd.DataFrame({"copies": rows.copies, "y": rows.y}).drop_duplicates()
    clashes = labels[labels.duplicated("copies", keep=False)].groupby("copies").groups
    shown = [
        " but ".join(f"{quoted(rows.y[row])} in {rows.place(row)}" for row in clash[:_SHOWN])
        for clash in list(clashes.values())[:_SHOWN]
    ]
    if len(clashes) > _SHOWN:
        shown.append(f"and {len(clashes) - _SHOWN:,} more")
    start = f"Duplicates of {counted(len(clashes), 'row')} have different labels"
    return [f"{start}: {'; '.join(shown)}."] if clashes else []
