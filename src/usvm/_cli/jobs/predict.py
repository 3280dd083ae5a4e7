"""``usvm predict``."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from usvm._cli import terminal
from usvm._cli.flags import Predicting
from usvm._cli.jobs.outputs import check_outputs, table_writer
from usvm._compare.report.text_table import TextTable, aligned
from usvm._features.parser import Cells
from usvm._features.schema import Schema
from usvm._files.atomic import names_folder
from usvm._files.errors import FileError
from usvm._files.options import Options
from usvm._files.sorting import SortedFiles
from usvm._files.spelling import word
from usvm._files.table import Table
from usvm._files.writers import is_page
from usvm._model.explaining import Explainer
from usvm._model.inputs import answer_cells, encoders_in, parser_of, schema_of, table_step
from usvm._model.model import Answers, Model
from usvm._model.store.file import read_model
from usvm._runtime.errors import InputError, abridged, counted, listed
from usvm._runtime.types import Array

NamedColumns: TypeAlias = list[tuple[str, Array]]


def run(flags: Predicting) -> None:
    folder = flags.output if flags.output and names_folder(flags.output) else None
    file = None if folder else flags.output
    if is_page(file):
        raise FileError(file or "", "predictions cannot be written as HTML. Use the extension .csv or .tsv.")
    check_outputs([file], [flags.model, flags.data])
    model, columns_for = answering(read_model(flags.model), flags)
    sorted_files = None if folder is None else SortedFiles(Path(folder), Path(flags.data), model.answers)
    schema, parser, options = schema_of(model), parser_of(model), flags.options()
    streaming = flags.output is None and not flags.as_json
    tally, said = Tally(model), set()
    with (
        table_writer(file) if streaming or file else nullcontext() as writer,
        nullcontext() if streaming else terminal.progress("Predicting"),
    ):
        for table in schema.read_pieces(flags.data, options):
            table = _with_text_names(table, schema, options)
            found, label = schema.locate(table, table.find_label(options.label))
            cells, unseen = schema.features(table, found, parser)
            place = f"{table.path}, from row {tally.rows + 1:,}" if tally.rows else table.path
            table.notes += [f"{place}: {note}" for note in _on_gaps(model, cells)]
            answers = answer_cells(model, cells, unseen)
            tally.add(answers, *_truth(table, label, schema, rejects=model.rejector is not None))
            columns = columns_for(answers)
            columns += _copied(table, schema, found, label, flags, taken={word(name) for name, _ in columns})
            notes = abridged(table.notes)
            terminal.note(*(note for note in notes if note not in said))
            said.update(notes)
            if writer is not None:
                writer.write(columns)
            if sorted_files is not None:
                sorted_files.copy(table.typed(0), answers.labels)
    if flags.as_json:
        terminal.say_json(tally.to_dict())
    else:
        (terminal.note if streaming or flags.output == "/dev/stdout" else terminal.say)(*tally.lines())
    if file is not None:
        terminal.note(f"Wrote {counted(tally.rows, 'prediction')} to {file}.")
    if sorted_files is not None:
        terminal.note(sorted_files.summary())


def _truth(table: Table, label: int | None, schema: Schema, rejects: bool) -> tuple[Array, Array]:
    """Return the index of each row's true class, or −1, and whether the row is scored."""
    labels, truth = schema.labels(table, label)
    scored = np.asarray(pd.notna(labels))
    are_labels = table.unit != "file" or (truth >= 0).any()  # or else the subfolders are, say, months
    if not (rejects and are_labels) and (scored & (truth < 0)).any():
        table.note(f"rows with labels other than {listed(schema.classes)} are predicted but not scored.")
        scored = scored & (truth >= 0)
    return truth, scored


def _on_gaps(model: Model, cells: Cells) -> list[str]:
    """Notes on the missing values that the model fills in these rows, and on the texts that it cuts."""
    if columns := table_step(model):
        return columns.describe_gaps(cells)
    return [cut for j, items in encoders_in(model).items() for cut in items.describe_cuts(cells.others[j])]


def _with_text_names(table: Table, schema: Schema, options: Options) -> Table:
    """Give the columns in ``--text`` the names that the model's texts had in training."""
    names = dict(zip(map(table.find, options.text), schema.encoded, strict=False))
    if not (table.named and names) or set(map(word, schema.encoded)) <= table.positions.keys():
        return table
    return replace(table, header=[names.get(j, name) for j, name in enumerate(table.header)])


def _copied(
    table: Table, schema: Schema, found: dict[str, int], label: int | None, flags: Predicting, taken: set[str]
) -> NamedColumns:
    """Return the input columns to copy: ids and, with ``--top``, other non-features and then texts."""
    ids = schema.id_columns(table, found, schema.ids)
    if absent := [name for name in schema.ids if name not in ids]:
        table.note(f"has no id column {listed(absent)}, so it is not copied to the predictions.")
    ids |= {table.names[j]: j for j in map(table.find, flags.options().id) if j not in ids.values()}
    if flags.top and schema.columns:
        features = {found[name] for name in schema.columns if name in found}
        others = [j for j in range(len(table.names)) if j not in features and j != label]
        others += [found[name] for name in schema.encoded if table.unit != "file"]
        names = {j: table.names[j] for j in others if j not in ids.values()}
        ids |= {f"input {name}" if word(name) in taken else name: j for j, name in names.items()}
    return [(name, table.typed(j)) for name, j in ids.items()]


def answering(model: Model, flags: Predicting) -> tuple[Model, Callable[[Answers], NamedColumns]]:
    """Return the model at the requested reject rate, and a function from its answers to output columns."""
    if (flags.probabilities or flags.top) and model.rule.calibration is None:
        raise InputError(
            f"{flags.model} has no probabilities, since only a tuned model of two or more classes has them. "
            "Train it again without -C and --c-universum, or with --search auto."
        )
    if flags.reject_rate is not None:
        model = model.at_reject_rate(flags.reject_rate)
    explainer = Explainer(model) if flags.explain else None
    terminal.note(*(explainer.notes if explainer else []))

    def columns_for(answers: Answers) -> NamedColumns:
        classes, columns = model.classes, [("label", answers.labels)]
        if flags.top:
            columns += _ranked(answers, classes, flags.top)
        elif len(classes) > 1:
            names = ["decision"] if len(classes) == 2 else [f"decision {name}" for name in classes]
            columns += zip(names, np.atleast_2d(answers.decisions.T), strict=True)
        if model.rejector is not None:
            columns.append(("score", answers.scores))
        if flags.probabilities:
            columns += zip([f"probability {name}" for name in classes], answers.probabilities.T, strict=True)
        if explainer is not None:
            columns += explainer.reasons(answers).items()
        return columns

    return model, columns_for


def _ranked(answers: Answers, classes: Array, count: int) -> NamedColumns:
    """Return the top classes and their probabilities.

    The predicted class comes first, even if a shifted threshold or class weights make another more probable.
    """
    probabilities, rows = answers.probabilities, np.arange(len(answers.best))
    is_best = np.arange(len(classes)) == answers.best[:, None]
    columns = []
    for place, codes in enumerate(np.argsort(-probabilities - 2 * is_best, kind="stable").T[:count], 1):
        columns += [(f"label {place}", classes[codes]), (f"confidence {place}", probabilities[rows, codes])]
    return [("best", columns[0][1]), ("confidence", columns[1][1]), *columns[2:]]


class Tally:
    def __init__(self, model: Model) -> None:
        self._classes, self._rejects = model.classes.tolist(), model.rejector is not None
        self.rows = self._rejected = self._routed = 0
        self._counts = Counter[str](dict.fromkeys(map(str, model.answers), 0))
        # Counts of scored rows by class, with strangers last: true, predicted, and correctly predicted.
        self._true, self._said, self._right = np.zeros((3, len(self._classes) + 1), int)

    def add(self, answers: Answers, truth: Array, scored: Array) -> None:
        """Count a batch of predictions. `truth` has the index of each row's class, or −1 if it has none."""
        self.rows += len(truth)
        self._counts.update(map(str, answers.labels.tolist()))
        self._rejected += int(answers.rejected.sum())
        self._routed += int(np.sum(answers.best == truth))
        stranger = len(self._classes)
        true = np.where(truth < 0, stranger, truth)[scored]
        said = np.where(answers.rejected, stranger, answers.best)[scored]
        for counts, codes in (self._true, true), (self._said, said), (self._right, true[said == true]):
            counts += np.bincount(codes, minlength=stranger + 1)

    def to_dict(self) -> dict[str, Any]:
        scored, right = int(self._true.sum()), int(self._right.sum())
        found: dict[str, Any] = {
            "n_rows": self.rows,
            "n_scored": scored,
            "n_correct": right,
            "error": _share(scored - right, scored),
            "counts": {answer: {"n_rows": count} for answer, count in self._counts.items()},
        }
        found["classes"] = self._by_class() if scored else None
        if self._rejects:
            known, strangers = int(self._true[:-1].sum()), int(self._true[-1])
            lost = self._said[-1] - self._right[-1]
            found["n_rejected"] = self._rejected
            found["routing"] = {
                "accuracy": _share(self._routed, known),
                "accuracy_of_kept": _share(self._right[:-1].sum(), known - lost),
            }
            found["rejection"] = {
                "n_known": known,
                "kept": _share(known - lost, known),
                "n_strangers": strangers,
                "let_through": _share(strangers - self._right[-1], strangers),
            }
        return found

    def lines(self) -> list[str]:
        found, lines = self.to_dict(), []
        if scored := found["n_scored"]:
            right = found["n_correct"]
            lines.append(f"Accuracy {right / scored:.3%} ({right:,} of {counted(scored, 'labelled row')}).")
        if self._rejects:
            lines.append(f"Rejected {self._rejected:,} of {counted(self.rows, 'row')}.")
            lines += self._apart(found["routing"], found["rejection"])
        rows = [
            (name, f"{counts['n_rows']:,}", _written(counts["precision"]), _written(counts["recall"]))
            for name, counts in (found["classes"] or {}).items()
            if counts["n_rows"] or counts["precision"] is not None
        ]
        return lines + (
            ["", *aligned(TextTable(("Class", "Rows", "Precision", "Recall"), rows)).split("\n")]
            if rows
            else []
        )

    def _apart(self, routing: dict[str, Any], rejection: dict[str, Any]) -> list[str]:
        lines, known, strangers = [], rejection["n_known"], rejection["n_strangers"]
        if known and len(self._classes) > 1:
            lines.append(
                f"Classification: the top class was correct for {routing['accuracy']:.1%} of the "
                f"{counted(known, 'row')} of your classes, and for {_written(routing['accuracy_of_kept'])} "
                "of those that were accepted."
            )
        parts = [f"rejected {1 - rejection['kept']:.1%} of the rows of your classes"] if known else []
        if strangers:
            parts.append(f"accepted {rejection['let_through']:.1%} of the {counted(strangers, 'stranger')}")
        if parts:
            lines.append(f"Rejection: the model {', and '.join(parts)}.")
        return lines

    def _by_class(self) -> dict[str, dict[str, Any]]:
        counts = zip(self._classes, self._true.tolist(), self._said, self._right, strict=False)
        return {
            str(name): {"n_rows": true, "precision": _share(right, said), "recall": _share(right, true)}
            for name, true, said, right in counts
        }


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None


def _written(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"
