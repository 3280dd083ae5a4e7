"""From a command's arguments to its rows, its preprocessing and its candidate Universums."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from usvm._cli import terminal
from usvm._cli.flags import ModelFlags, Reading, SearchFlags, Sources
from usvm._cli.jobs import generators
from usvm._cli.jobs.outputs import check_outputs
from usvm._errors import InputError
from usvm._features.table import TablePreprocessor
from usvm._files.errors import FileError, abridged, counted, listed, quoted
from usvm._files.formats import locate
from usvm._files.task import Examples, Task, read_task
from usvm._types import Array, RawRows, Rows, is_sparse

_ROLES = {
    "label": "Label",
    "feature": "Numbers",
    "category": "Categories",
    "text": "Free text",
    "image": "Images",
    "group": "Groups",
    "id": "Ids",
    "dropped": "Left out",
}
_LISTED_CLASSES = 10
_UNEVEN = 100  # the widest feature's range over the median range, from which scaling is advised


@dataclass(frozen=True)
class Data:
    """What a command learns from.

    Attributes
    ----------
    task : Task
    preprocessor : TablePreprocessor or None
        Fitted on all labelled rows. A search refits a clone of it on each split.
    candidates : dict
        Rows and generators, by name.
    automatic : bool
        Whether the search is to try generated rows too.
    notes : list of str
        What the user has been told.
    real : dict
        The candidates that are rows of a file, with their groups, labels and ids.
    """

    task: Task
    preprocessor: TablePreprocessor | None
    candidates: dict[str, Any]
    automatic: bool
    notes: list[str]
    real: dict[str, Examples]

    @property
    def groups_universum(self) -> dict[str, Array] | None:
        """The groups of each candidate that has them."""
        groups = {name: rows.groups for name, rows in self.real.items() if rows.groups is not None}
        return {name: groups[name] for name in self.candidates if name in groups} or None

    @property
    def y_universum(self) -> dict[str, Array] | None:
        """The own labels, as text, of each candidate in which every row has one."""
        labels = {name: rows.y for name, rows in self.real.items() if pd.notna(rows.y).all()}
        return {name: labels[name].astype(str) for name in self.candidates if name in labels} or None

    def encoded(self, rows: RawRows) -> Rows:
        numbers: Rows = rows if self.preprocessor is None else self.preprocessor.transform(rows)
        return numbers


def read_data(
    train: str,
    sources: Sources,
    reading: Reading,
    tuning: SearchFlags,
    *,
    model: ModelFlags | None = None,
    test: str | None = None,
    rejecting: bool = False,
    outputs: Sequence[str | None] = (),
) -> Data:
    """Check the outputs, read the files, and tell the user all that is dropped, filled or assumed.

    `model` shows whether the auto search will run, and choose the scaling. With `rejecting`, one class is
    enough, and the test file may have rows of no class.
    """
    given = dict.fromkeys(sources.universum or [])
    auto, plain = "auto" in given, "none" in given
    named = [name for name in given if name not in ("auto", "none")]
    if plain and (named or auto):
        raise InputError("--universum none cannot go with another --universum.")
    parsed = {name: generators.parse(name) for name in named if not locate(name)[0].is_file()}
    made = {name: generator for name, generator in parsed.items() if generator is not None}
    files = [name for name in named if name not in made]
    for name in files:
        if not locate(name)[0].exists():
            raise FileError(name, f"is neither a file nor a generator ({generators.KNOWN}).")
    check_outputs(outputs, [train, tuning.validation, test, *files])
    with terminal.progress("Reading"):
        options = replace(reading.options(tuning.groups), rejecting=rejecting)
        task = read_task(train, validation=tuning.validation, test=test, universum=files, options=options)

    notes, real = [*_account(train, task), *task.notes], dict(task.universum_files)
    if task.universum is not None and plain:
        notes.append(f"{train}: left out its Universum rows, as --universum is 'none'.")
    elif task.universum is not None:
        real = {f"rows in {Path(train).name}": task.universum, **real}
    real, left_out = _without_validation_groups(real, task)
    notes += left_out
    terminal.note(*notes)

    rows = {name: examples.X for name, examples in real.items()}
    chooses = model is not None and _search_chooses_scale(model, tuning)
    preprocessor, remarks = _preprocessor(task, reading, chooses), []
    if preprocessor is not None:
        remarks += preprocessor.fit(task.X).describe()
        tables = [(train, task.X), (tuning.validation, task.X_val), (test, task.X_test), *rows.items()]
        for file, X in tables:
            remarks += abridged(f"{file}: {gap}" for gap in preprocessor.describe_gaps(X))
            if X is not None and "image" in task.schema.encoded.values():
                preprocessor.transform(X)  # finds a damaged image before the search does
    if reading.scale is None and not (preprocessor and preprocessor.scale) and _is_uneven(task.X):
        remarks.append("The features' ranges differ widely, so --scale may do better.")
    terminal.note(*remarks)
    automatic = auto or not (plain or made or sources.no_generated)
    return Data(task, preprocessor, rows | made, automatic, notes + remarks, real)


def _without_validation_groups(
    real: dict[str, Examples], task: Task
) -> tuple[dict[str, Examples], list[str]]:
    """Universum rows leave with a group that only the validation file has. Return the others, and notes."""
    if task.validation is None or task.validation.groups is None:
        return real, []
    held_out = np.setdiff1d(task.validation.groups, [*task.groups, ""])
    kept, notes = {}, []
    for name, rows in real.items():
        leaving = np.zeros(len(rows.y), bool) if rows.groups is None else np.isin(rows.groups, held_out)
        if leaving.any():
            count = counted(int(leaving.sum()), "Universum row")
            notes.append(f"{name}: left out {count} of the validation file's groups.")
        if not leaving.all():
            kept[name] = rows.take(~leaving)
    return kept, notes


def _account(train: str, task: Task) -> list[str]:
    """Say what was read: the rows, the classes with their sizes, and the columns of each role."""
    classes, sizes = np.unique(task.y, return_counts=True)
    each = ", ".join(
        f"{size:,} of {quoted(name)}" for name, size in zip(classes.tolist(), sizes, strict=True)
    )
    if len(classes) > _LISTED_CLASSES:
        each = " to ".join(f"{size:,}" for size in np.unique([sizes.min(), sizes.max()])) + " rows each"
    counts = counted(len(task.y), "labelled row"), counted(task.schema.width, "feature")
    lines = [f"{train}: {', '.join(counts)}, {len(classes)} class{'es' * (len(classes) > 1)} ({each})."]
    for role, title in _ROLES.items():
        if names := [name for name, own in task.roles.items() if own == role]:
            lines.append(f"  {title}: {listed(names)}")
    return lines


def _preprocessor(task: Task, reading: Reading, search_chooses: bool) -> TablePreprocessor | None:
    schema, encoders = task.schema, {}
    if reading.encoder is not None and not schema.encoded:
        raise InputError("--encoder needs free text or images. Name a column of free text with --text.")
    for name, kind in schema.encoded.items():
        from usvm.encoders import ImageEncoder, TextEncoder

        encoder = TextEncoder if kind == "text" else ImageEncoder
        encoders[schema.columns.index(name)] = (
            encoder() if reading.encoder is None else encoder(reading.encoder)
        )
    others = len(schema.categories) + len(schema.encoded)
    scale: bool | Literal["auto"] = 0 < others < schema.width  # numbers in their own units would drown these
    if reading.scale is not None:
        scale = reading.scale
    elif search_chooses and others < schema.width:
        scale = "auto"
    if scale or isinstance(task.X, pd.DataFrame):
        return TablePreprocessor(scale=scale, encoders=encoders or None)
    return None


def _search_chooses_scale(model: ModelFlags, tuning: SearchFlags) -> bool:
    costs_open = model.cost is None and model.c_universum is None
    return model.gamma is None and (tuning.search == "auto" or (tuning.search is None and costs_open))


def _is_uneven(X: RawRows) -> bool:
    if is_sparse(X):  # by the values that are present, however wide the rows
        present = pd.Series(X.data).groupby(X.indices).agg(["min", "max", "size"])
        bounds = present[["min", "max"]].to_numpy()
        ranges = np.ptp(np.c_[bounds, bounds[:, 0] * (present["size"] == X.shape[0])], axis=1)
    else:
        numbers = pd.DataFrame(X).select_dtypes("number")
        ranges = (numbers.max() - numbers.min()).fillna(0).to_numpy()
    return bool(ranges.any() and ranges.max() > _UNEVEN * np.median(ranges[ranges > 0]))
