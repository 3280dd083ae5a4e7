"""From a command's arguments to its rows, its preprocessing and its candidate Universums."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from usvm._cli import terminal
from usvm._cli.flags import Learning
from usvm._cli.jobs import generators
from usvm._cli.jobs.outputs import check_outputs
from usvm._errors import InputError
from usvm._evaluation.encoding import Encoding, alternatives
from usvm._evaluation.screening import screened
from usvm._features.table import TablePreprocessor
from usvm._files.errors import FileError, abridged, counted, listed, quoted
from usvm._files.formats import locate
from usvm._files.task import TaskFiles, read_task
from usvm._files.units import is_date
from usvm._rows import concatenated
from usvm._task.notes import notes_on
from usvm._task.pile import PILE_ROWS
from usvm._task.task import Task
from usvm._types import RawRows, is_sparse
from usvm._universum import Candidates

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
class Inputs:
    """What a command learns from."""

    flags: Learning
    task: Task
    files: TaskFiles
    preprocessor: TablePreprocessor | None  # fitted on the labelled rows and the pile; a search clones it
    automatic: bool  # whether the search is to try generated rows too
    notes: list[str]  # what the user has been told

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding(self.preprocessor, self.task.labelled)

    def tell(self, *notes: str) -> None:
        terminal.note(*notes)
        self.notes.extend(notes)

    def with_copies(self) -> Self:
        """Look for copies, and tell the user of them."""
        task = self.task.with_copies(self.preprocessor)
        self.tell(*notes_on(task))
        return replace(self, task=task)

    def without_generators(self) -> Self:
        """For a command that has no use for them."""
        if any(universum.generators for universum in self.task.candidates):
            raise InputError("--universum takes files of real rows here, and no generator.")
        return self

    def with_suspects(self) -> Self:
        """Look for rows of the classes in the Universum, and warn of them."""
        task = screened(self.task, alternatives(self.preprocessor, self.task.labelled)[-1])
        for note in task.suspicions:
            terminal.show_warning(note)
            self.notes.append(note)
        return replace(self, task=task)


def read_inputs(
    flags: Learning,
    outputs: Sequence[str | None],
    *,
    test: str | None = None,
    piles: Sequence[str] | None = None,
    rejecting: bool = False,
    fits: bool = True,
) -> Inputs:
    """Check the outputs, read the files, and tell the user all that is dropped, filled or assumed.

    With `rejecting`, one class is enough, and the test file may have strangers.
    """
    train = " + ".join(dict.fromkeys(flags.train))
    given = dict.fromkeys(flags.universum or [])
    auto, plain = "auto" in given, "none" in given
    named = [name for name in given if name not in ("auto", "none")]
    if plain and (named or auto):
        raise InputError("--universum none cannot go with another --universum.")
    parsed = {name: generators.parse(name) for name in named if not locate(name)[0].is_file()}
    made = {name: generator for name, generator in parsed.items() if generator is not None}
    paths = [name for name in named if name not in made]
    for name in paths:
        if not locate(name)[0].exists():
            raise FileError(name, f"is neither a file nor a generator ({generators.KNOWN}).")
    check_outputs(outputs, [*flags.train, flags.validation, test, *paths, *(piles or ())])
    with terminal.progress("Reading"):
        options = replace(flags.options(flags.groups), rejecting=rejecting)
        files = read_task(
            *flags.train,
            validation=flags.validation,
            test=test,
            universum=paths,
            unlabelled=piles,
            options=options,
        )

    notes, real = [*_account(train, files), *files.notes], dict(files.universum_files)
    if files.universum is not None and plain:
        notes.append(f"{train}: left out its Universum rows, as --universum is 'none'.")
    elif files.universum is not None:
        real = {f"rows in {flags.title}": files.universum, **real}
    task = Task.of(
        files.train,
        Candidates.of(real | made),
        files.validation,
        files.test,
        files.strangers,
        pile=files.pile,
    )
    if (validation := task.validation) is not None:
        for name, pool in task.candidates.pools.items():
            if leaving := len(pool) - len(pool.without(validation.units)):
                notes.append(
                    f"{name}: left out {counted(leaving, 'Universum row')} of the validation file's groups."
                )
        task = replace(task, candidates=task.candidates.mapped(lambda pool: pool.without(validation.units)))
    terminal.note(*notes)

    chooses = fits and flags.is_tuned and flags.search in (None, "auto") and flags.gamma is None
    preprocessor, remarks = _preprocessor(files, flags, chooses), []
    if preprocessor is not None:
        seen = [task.labelled, *([task.pile.sample(PILE_ROWS, seed=0)] if task.pile else [])]
        remarks += preprocessor.fit(concatenated([rows.X for rows in seen])).describe()
        for rows in filter(None, [task.labelled, task.validation, task.test, *task.pools]):
            remarks += abridged(
                f"{rows.origin.name}: {gap}" for gap in preprocessor.columns_.describe_gaps(rows.X)
            )
            if "image" in files.schema.encoded.values():
                preprocessor.transform(rows.X)  # finds a damaged image before the search does
    if flags.scale is None and not (preprocessor and preprocessor.scale) and _is_uneven(files.train.X):
        remarks.append("The features' ranges differ widely, so --scale may do better.")
    terminal.note(*remarks)
    automatic = auto or not (plain or made or flags.no_generated)
    return Inputs(flags, task, files, preprocessor, automatic, notes + remarks)


def _account(train: str, files: TaskFiles) -> list[str]:
    """Say what was read: the rows, the classes with their sizes, and the columns of each role."""
    classes, sizes = np.unique(files.train.y, return_counts=True)
    each = ", ".join(
        f"{size:,} of {quoted(name)}" for name, size in zip(classes.tolist(), sizes, strict=True)
    )
    if len(classes) > _LISTED_CLASSES:
        each = " to ".join(f"{size:,}" for size in np.unique([sizes.min(), sizes.max()])) + " rows each"
    counts = counted(len(files.train), "labelled row"), counted(files.schema.width, "feature")
    lines = [f"{train}: {', '.join(counts)}, {len(classes)} class{'es' * (len(classes) > 1)} ({each})."]
    for role, title in _ROLES.items():
        if names := [name for name, own in files.roles.items() if own == role]:
            lines.append(f"  {title}: {listed(names)}")
    return lines


def _preprocessor(files: TaskFiles, flags: Learning, search_chooses: bool) -> TablePreprocessor | None:
    schema, encoders = files.schema, {}
    if flags.encoder is not None and not schema.encoded:
        raise InputError("--encoder needs free text or images. Name a column of free text with --text.")
    for name, kind in schema.encoded.items():
        from usvm.encoders import ImageEncoder, TextEncoder

        encoder = TextEncoder if kind == "text" else ImageEncoder
        encoders[schema.columns.index(name)] = encoder() if flags.encoder is None else encoder(flags.encoder)
    others = len(schema.categories) + len(schema.encoded)
    scale: bool | Literal["auto"] = 0 < others < schema.width  # numbers in their own units would drown these
    scale = scale or any(map(is_date, schema.units.values()))  # and seconds would drown anything
    if flags.scale is not None:
        scale = flags.scale
    elif search_chooses and others < schema.width:
        scale = "auto"
    if scale or isinstance(files.train.X, pd.DataFrame):
        return TablePreprocessor(scale, encoders or None, tuple(map(schema.columns.index, schema.categories)))
    return None


def _is_uneven(X: RawRows) -> bool:
    if is_sparse(X):  # by the values that are present, however wide the rows
        present = pd.Series(X.data).groupby(X.indices).agg(["min", "max", "size"])
        bounds = present[["min", "max"]].to_numpy()
        ranges = np.ptp(np.c_[bounds, bounds[:, 0] * (present["size"] == X.shape[0])], axis=1)
    else:
        numbers = pd.DataFrame(X).select_dtypes("number")
        ranges = (numbers.max() - numbers.min()).fillna(0).to_numpy()
    return bool(ranges.any() and ranges.max() > _UNEVEN * np.median(ranges[ranges > 0]))
