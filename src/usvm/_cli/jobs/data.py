"""From a command's arguments to its rows, its preprocessing and its candidate Universums."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from usvm._cli import terminal
from usvm._cli.flags import Learning, split
from usvm._cli.jobs import generators
from usvm._cli.jobs.outputs import check_outputs
from usvm._features.schema import Schema
from usvm._features.table import TablePreprocessor, with_parser
from usvm._files.errors import FileError
from usvm._files.formats import locate
from usvm._files.spelling import meant
from usvm._learn.prepare import Prepared, prepare, prepare_pile_alone
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import NAME, RANDOM
from usvm._learn.task.files import TaskFiles, read_task
from usvm._learn.task.task import Task, check_held_out_rows
from usvm._runtime.errors import InputError, abridged, counted, listed, quoted
from usvm._runtime.types import RawRows, is_sparse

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
_UNEVEN = 100  # advise scaling if the widest feature's range exceeds the median range by this factor


@dataclass(frozen=True)
class Inputs:
    """What a command learns from."""

    flags: Learning
    files: TaskFiles
    prepared: Prepared
    automatic: bool  # whether the search is to try generated rows too
    notes: list[str]  # what the user has been told

    def tell(self, *notes: str) -> None:
        terminal.note(*notes)
        self.notes.extend(notes)

    def warn(self, *warnings: Warning | str) -> None:
        for warning in warnings:
            terminal.show_warning(warning)
            self.notes.append(terminal.with_flags(warning))

    def refuse_generators(self) -> None:
        """Raise if --universum names a generator. Commands that need real rows call this."""
        if self.prepared.task.candidates.union.generators:
            raise InputError("For this command, --universum must be a file or folder, not a generator.")


def read_inputs(
    flags: Learning,
    outputs: Sequence[str | None],
    *,
    test: str | None = None,
    piles: Sequence[str] | None = None,
    rejecting: bool = False,
    fits: bool = True,
    needs_classes: bool = True,
    **preparing: Any,
) -> Inputs:
    """Check the outputs, read and `prepare` the files, and tell the user what was dropped or assumed.

    With `rejecting`, one class is enough, and the test file may have strangers.
    """
    sources = _UniversumSources.of(flags.universum)
    of_names = None if flags.class_names == "none" else flags.class_names
    if not flags.train and not (piles and (of_names or not needs_classes)):
        instead = "both --class-names and --unlabelled" if needs_classes else "--unlabelled"
        raise InputError(f"Give either TRAIN (the labelled rows) or {instead}.")
    check_outputs(outputs, [*flags.train, flags.validation, test, of_names, *sources.paths, *(piles or ())])
    with terminal.progress("Reading"):
        files = read_task(
            *flags.train,
            validation=flags.validation,
            test=test,
            universum=sources.paths,
            unlabelled=piles,
            class_names=of_names,
            options=replace(flags.options(flags.groups), rejecting=rejecting),
        )
    task, notes = _task_of(files, flags, sources)
    terminal.note(*notes)
    _check_thresholds(task, flags, piles)
    chooses = fits and flags.is_tuned and flags.search in (None, "auto") and flags.gamma is None
    preprocessor = _preprocessor(files, flags, chooses)
    class_weight = _class_weight(flags.class_weight, files.schema)
    class_names = flags.class_names is None if of_names is None else _descriptions(files)
    with terminal.progress("Preparing the rows"):
        if task.pile is not None and not len(task.labelled):
            prepared = prepare_pile_alone(task.pile, preprocessor, **preparing)
        else:
            prepared = prepare(task, preprocessor, class_weight, class_names=class_names, **preparing)
        _check_needed_columns(prepared, files)
        remarks = [] if preprocessor is None else _on_encoding(prepared, files.schema)
    may_scale = preprocessor is not None and prepared.scalings[-1].scale
    if flags.scale is None and not may_scale and _is_uneven(prepared.task.labelled.X):
        remarks.append("The features' ranges differ widely, so --scale may improve accuracy.")
    terminal.note(*remarks)
    automatic = sources.is_auto or not (sources.is_none or sources.generators or flags.no_generated)
    return Inputs(flags, files, prepared, automatic, notes + remarks)


class _UniversumSources(NamedTuple):
    """What the --universum flags name."""

    paths: list[str]
    generators: dict[str, Any]
    is_auto: bool
    is_none: bool

    @classmethod
    def of(cls, values: list[str] | None) -> Self:
        given = dict.fromkeys(values or [])
        names = [name for name in given if name not in ("auto", "none")]
        if "none" in given and len(given) > 1:
            raise InputError("--universum none cannot be combined with another --universum.")
        parsed = {name: generators.parse(name) for name in names if not locate(name)[0].is_file()}
        made = {name: generator for name, generator in parsed.items() if generator is not None}
        paths = [name for name in names if name not in made]
        for name in paths:
            if not locate(name)[0].exists():
                raise FileError(name, f"is neither a file nor a generator ({generators.KNOWN}).")
        return cls(paths, made, "auto" in given, "none" in given)


def _task_of(files: TaskFiles, flags: Learning, sources: _UniversumSources) -> tuple[Task, list[str]]:
    """Return the task that the files define, and the notes on what was read."""
    train = " + ".join(dict.fromkeys(flags.train)) or str(flags.class_names)
    notes, real = [*_account(train, files), *files.notes], dict(files.universum_files)
    strangers = files.validation_strangers
    if files.universum is not None and sources.is_none:
        strangers = strangers or files.universum.where(files.universum.picked == RANDOM) or None
        notes.append(f"{train}: left out its Universum rows, as --universum is 'none'.")
    elif files.universum is not None:
        real = {f"rows in {flags.title}": files.universum, **real}
    task = Task.of(
        files.train,
        Candidates.of(real | sources.generators),
        validation=files.validation,
        test=files.test,
        strangers=files.strangers,
        validation_strangers=strangers,
        pile=files.pile,
    )
    for name, pool in task.candidates.pools.items():
        if task.validation and (left_out := len(pool) - len(pool.without(task.validation_groups))):
            notes.append(
                f"{name}: left out {counted(left_out, 'Universum row')} from groups that are also in the "
                "validation file."
            )
    return task, notes


def _check_needed_columns(prepared: Prepared, files: TaskFiles) -> None:
    """Check that every file has the columns that the model uses in addition to a text or an image."""
    if prepared.has_items:
        schema, parser = files.schema, prepared.encoding().preprocessor.columns_.parser
        for table in files.tables.values():
            schema.require(table, schema.locate(table)[0], map(parser.name, parser.used))


def _on_encoding(prepared: Prepared, schema: Schema) -> list[str]:
    """Fit the encoding that training will use, and describe it and the missing values that it fills."""
    encoding, task = prepared.encoding(0, on_pile=True), prepared.task
    unused = prepared.on_unused_columns() if (prepared.labelled.picked != NAME).any() else []
    notes: list[str] = [*([] if prepared.is_pile_alone else unused), *encoding.preprocessor.describe()]
    for rows in filter(None, [*task.of_classes, *task.pools]):
        notes += abridged(
            f"{rows.origin.name}: {gap}" for gap in encoding.preprocessor.columns_.describe_gaps(rows.X)
        )
        if "image" in schema.encoded.values():
            encoding(rows)  # finds a damaged image before the search does
    return notes


def _account(train: str, files: TaskFiles) -> list[str]:
    """Say what was read: the rows, the classes with their sizes, and the columns of each role."""
    rows = files.train.where(files.train.picked != NAME)
    roles = [
        f"  {title}: {listed(names)}"
        for role, title in _ROLES.items()
        if (names := [name for name, own in files.roles.items() if own == role])
        and (len(rows) or role != "label")
    ]
    if not len(rows):
        named = f" The classes are {listed(files.schema.classes)}." if len(files.train) else ""
        return [f"There are no labelled rows of any class.{named}", *roles]
    classes, sizes = np.unique(rows.y, return_counts=True)
    each = ", ".join(
        f"{size:,} of {quoted(name)}" for name, size in zip(classes.tolist(), sizes, strict=True)
    )
    if len(classes) > _LISTED_CLASSES:
        each = " to ".join(f"{size:,}" for size in np.unique([sizes.min(), sizes.max()])) + " rows each"
    counts = [counted(len(rows), "labelled row")]
    if not files.parser.encoded:  # or else the encoder reports its features
        counts.append(counted(files.schema.width, "feature"))
    n_classes = "1 class" if len(classes) == 1 else f"{len(classes)} classes"
    return [f"{train}: {', '.join(counts)}, {n_classes} ({each}).", *roles]


def _preprocessor(files: TaskFiles, flags: Learning, search_chooses: bool) -> TablePreprocessor | None:
    """Return the preprocessor, if one is needed, with the column roles found in the training file.

    Its constructor arguments are set so that they would give a data frame the same roles.
    """
    if flags.encoder != "auto" and not files.parser.encoded:
        raise InputError("--encoder needs free text or images. Name a column of free text with --text.")
    scale: Any = "auto" if flags.scale is None and search_chooses else flags.scale
    if not (scale or isinstance(files.train.X, pd.DataFrame)):
        return None
    options = flags.options(flags.groups)
    preprocessor = TablePreprocessor(
        **files.named_columns,
        encoder=flags.encoder,
        scale=scale,
        decimal=options.decimal,
        date_format=options.date_format,
        match_case=options.match_case,
    )
    return with_parser(preprocessor, files.parser)


def _is_uneven(X: RawRows) -> bool:
    if is_sparse(X):  # use only the stored values, since there may be very many columns
        present = pd.Series(X.data).groupby(X.indices).agg(["min", "max", "size"])
        bounds = present[["min", "max"]].to_numpy()
        ranges = np.ptp(np.c_[bounds, bounds[:, 0] * (present["size"] == X.shape[0])], axis=1)
    else:
        numbers = pd.DataFrame(X).select_dtypes("number")
        ranges = (numbers.max() - numbers.min()).fillna(0).to_numpy()
    return bool(ranges.any() and ranges.max() > _UNEVEN * np.median(ranges[ranges > 0]))


def _descriptions(files: TaskFiles) -> dict[Any, str]:
    """Each class's description. Descriptions of the Universum's labels are ignored."""
    schema, descriptions = files.schema, files.descriptions or {}
    meant_by = {label: meant(label, schema.spellings, schema.match_case) for label in descriptions}
    return {
        schema.classes[schema.spellings.index(found)]: descriptions[label]
        for label, found in meant_by.items()
        if found is not None
    }


def _check_thresholds(task: Task, flags: Learning, piles: Sequence[str] | None) -> None:
    """Check, before anything is encoded, that there are enough rows to set a threshold."""
    given = [*flags.train, *(["--class-names", flags.class_names] if flags.class_names else [])]
    given += [word for pile in piles or () for word in ("--unlabelled", pile)]
    line = shlex.join(["usvm", "suggest", *given, "-n", "60", "-o", "next.html"])
    advice = f"Label some rows with this command, then give its sheet as TRAIN: {line}" if piles else ""
    for parameter in "reject_rate", "sensitivity":
        if getattr(flags, parameter, None) is not None:
            check_held_out_rows(task, parameter, advice)


def _class_weight(text: str | None, schema: Schema) -> Any:
    if text is None or text == "balanced":
        return text
    weights = {}
    for item in split([text]):
        label, _, weight = item.rpartition("=")
        name = schema.find_class(label, f"--class-weight {quoted(item)}")
        weights[name] = generators.value(weight)
    return weights
