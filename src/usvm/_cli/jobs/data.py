"""From a command's arguments to its rows, its preprocessing and its candidate Universums."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._cli import terminal
from usvm._cli.flags import Model, Reading, Search, Sources
from usvm._cli.jobs import generators
from usvm._errors import InputError
from usvm._features.table import TablePreprocessor
from usvm._files.atomic import check_writable
from usvm._files.errors import FileError, counted
from usvm._files.formats import locate
from usvm._files.task import Examples, Task, read_task
from usvm._types import Array, Rows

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

    def encoded(self, rows: Rows) -> Rows:
        return rows if self.preprocessor is None else self.preprocessor.transform(rows)


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace another file in use."""
    paths, read = [one for one in outputs if one is not None], [locate(one)[0] for one in inputs if one]
    for path in paths:
        if os.path.isfile(path) and any(one.exists() and one.samefile(path) for one in read):
            raise FileError(path, "is one of the inputs. Write to another file.")
        check_writable(path)
    for first, second in combinations(paths, 2):
        if os.path.realpath(first) == os.path.realpath(second):
            raise FileError(first, "is named for two outputs.")


def read_data(
    train: str,
    sources: Sources,
    reading: Reading,
    tuning: Search,
    *,
    model: Model | None = None,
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
    files = [name for name in named if locate(name)[0].exists() and not os.path.isdir(name)]
    made = {name: generators.parse(name) for name in named if name not in files}
    for name, generator in made.items():
        if generator is None:
            raise FileError(name, f"is neither a file nor a generator ({generators.KNOWN}).")
    check_outputs(outputs, [train, tuning.validation, test, *files])
    with terminal.progress("Reading"):
        options = replace(reading.options(tuning.groups), rejecting=rejecting)
        task = read_task(train, validation=tuning.validation, test=test, universum=files, options=options)

    notes, real = list(task.notes), dict(task.universum_files)
    if task.universum is not None and plain:
        notes.append(f"{train}: left out its Universum rows, as --universum is 'none'.")
    elif task.universum is not None:
        real = {f"rows in {os.path.basename(train)}": task.universum, **real}
    rows = {name: examples.X for name, examples in real.items()}
    sizes = counted(len(task.y), "labelled row"), counted(task.schema.width, "feature")
    notes.append(f"{train}: {', '.join(sizes)}, {len(task.schema.classes)} classes.")
    # Categories become 0 or 1, which numbers in their own units would drown.
    scale: Any = 0 < len(task.schema.text) < task.schema.width if reading.scale is None else reading.scale
    if reading.scale is None and model is not None and _search_chooses_scale(model, tuning):
        scale = "auto"
    preprocessor = TablePreprocessor(scale=scale) if scale or isinstance(task.X, pd.DataFrame) else None
    if preprocessor is not None:
        notes += preprocessor.fit(task.X).describe()
        tables = [(train, task.X), (tuning.validation, task.X_val), (test, task.X_test), *rows.items()]
        notes += [f"{file}: {gap}" for file, rows in tables for gap in preprocessor.describe_gaps(rows)]
    automatic = auto or not (plain or made or sources.no_generated)
    data = Data(task, preprocessor, rows | made, automatic, notes, real)
    if reading.scale is None and not scale and _is_uneven(data.encoded(task.X)):
        notes.append("The features' ranges differ widely, so --scale may do better.")
    terminal.note(*notes)
    return data


def _search_chooses_scale(model: Model, tuning: Search) -> bool:
    costs_open = model.cost is None and model.c_universum is None
    return model.gamma is None and (tuning.search == "auto" or (tuning.search is None and costs_open))


def _is_uneven(X: Rows) -> bool:
    ranges = (X.max(axis=0) - X.min(axis=0)).tocsr().data if sparse.issparse(X) else np.ptp(X, axis=0)
    return bool(ranges.any() and ranges.max() > _UNEVEN * np.median(ranges[ranges > 0]))
