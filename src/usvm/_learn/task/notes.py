"""What the user should know of the pile, and of rows that were given more than once."""

import numpy as np
import pandas as pd

from usvm._learn.prepare import PILE_ROWS
from usvm._learn.task.examples import USEFUL, Examples
from usvm._learn.task.task import Task
from usvm._runtime.errors import counted, quoted

_SHOWN = 3  # sets of copies that have several labels, and labels of one


def notes_on(task: Task) -> list[str]:
    """Of a task that has been through `prepare`."""
    notes = _on_copies(task.labelled) + _on_labels(task.labelled)
    if task.test is None and (task.labelled.is_testable & (task.labelled.picked == USEFUL)).any():
        notes.append(
            "Some classes have few rows but those that were picked for a sheet. Those are no random sample, "
            "so the error on held-out rows is rough."
        )
    for role, held in ("validation", task.validation), ("test", task.test):
        if held is not None and (shared := np.isin(held.groups, task.labelled.groups).sum()):
            notes.append(
                f"{shared:,} of the {len(held):,} {role} rows are in groups that have training rows too, "
                f"so the {role} error is for new rows of known groups."
            )
    return notes + on_seen_rows(task)


def on_seen_rows(task: Task) -> list[str]:
    return [
        f"Left out {count:,} of the {count + len(getattr(task, role)):,} {role} rows, as "
        f"{task.how_seen(role)}."
        for role, count in task.n_seen.items()
        if count
    ]


def on_pile(pile: Examples, share: float | None) -> str:
    """What was found in the pile. It has no share if none of its rows was left to sort."""
    size = len(pile.origin.places)
    if share is None:
        return f"The pile was not used: its {size:,} rows are blank, copies of others, or in held-out groups."
    about = round(share * size, min(2 - len(str(size)), 0))
    sample = f", to judge by a sample of at most {PILE_ROWS:,} distinct rows" if size > PILE_ROWS else ""
    return (
        f"About {min(about, size):,.0f} of the pile's {counted(size, 'row')} look like your classes{sample}."
    )


def _on_copies(rows: Examples) -> list[str]:
    firsts, sets = np.unique(rows.copies, return_index=True, return_inverse=True)[1:]
    originals = firsts[sets]
    found = np.flatnonzero(originals != np.arange(len(rows)))
    ending = (
        ". Copies, exact or near, stay on one side of every split and count as one case. "
        "If these are separate cases, give each row a group of its own."
    )
    if rows.group_names is not None:
        found = np.flatnonzero(rows.groups != rows.groups[originals])
        ending = " from another group, so a split can part them."
    if not len(found):
        return []
    verb = "is a copy" if len(found) == 1 else "are copies"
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
    start = f"Copies of {counted(len(clashes), 'row')} have different labels"
    return [f"{start}: {'; '.join(shown)}."] if clashes else []
