"""``usvm predict``."""

import io
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from usvm._cli import terminal
from usvm._cli.jobs.outputs import check_outputs
from usvm._errors import InputError
from usvm._estimators.classifier import model_of
from usvm._files.errors import abridged, counted, listed
from usvm._files.formats import read_tables
from usvm._files.options import Options
from usvm._files.schema import Schema
from usvm._files.spelling import word
from usvm._files.table import Table
from usvm._files.text import extension
from usvm._files.writers import TableWriter, atomic_text
from usvm._model.model import Answers, Model
from usvm._store.classifier import FileClassifier
from usvm._store.model import load
from usvm._types import Array


@dataclass
class Tally:
    rows: int = 0
    scored: int = 0  # those with a label that can be right or wrong
    right: int = 0
    rejected: int = 0


def run(
    path: str, data: str, output: str | None, options: Options, probabilities: bool, as_json: bool
) -> None:
    check_outputs([output], [path, data])
    model = load(path)
    model = model if isinstance(model, FileClassifier) else FileClassifier.of(model)
    if probabilities and not hasattr(model, "predict_proba"):
        raise InputError(
            f"{path} has no probabilities: they come from a search over two or more classes. "
            "Train it again without -C and --c-universum, or with --search auto."
        )
    streaming = output is None and not as_json
    tally, said = Tally(), set()
    with ExitStack() as contexts:
        writer = None
        if output is not None:
            writer = TableWriter(contexts.enter_context(atomic_text(output)), extension(Path(output)))
        if streaming:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
            writer = TableWriter(sys.stdout)
        else:
            contexts.enter_context(terminal.progress("Predicting"))
        for table in read_tables(data, options, model.schema, whole=False):
            table = _with_text_names(table, model.schema, options)
            columns = _predict(model, table, options, probabilities, tally)
            notes = abridged(table.notes)
            terminal.note(*(note for note in notes if note not in said))
            said.update(notes)
            if writer is not None:
                writer.write(columns)
    sys.stdout.flush()
    _summarise(tally, hasattr(model, "unknown_"), as_json, results_shown=streaming or output == "/dev/stdout")
    if output is not None:
        terminal.note(f"Wrote {counted(tally.rows, 'prediction')} to {output}.")


def _with_text_names(table: Table, schema: Schema, options: Options) -> Table:
    """Give the columns in ``--text`` the names that the model's texts had in training."""
    names = dict(zip(map(table.find, options.text), schema.encoded, strict=False))
    if not (table.named and names) or set(map(word, schema.encoded)) <= table.positions.keys():
        return table
    return replace(table, header=[names.get(j, name) for j, name in enumerate(table.header)])


def _predict(
    model: FileClassifier, table: Table, options: Options, probabilities: bool, tally: Tally
) -> list[tuple[str, Array]]:
    """Return the output's columns for some rows, and add them to the tally."""
    schema = model.schema
    found, label = schema.locate(table, table.find_label(options.label))
    features, unseen = model.features(table, found)
    if hasattr(model.preprocessor_, "describe_gaps"):
        place = f"{table.path}, from row {tally.rows + 1:,}" if tally.rows else table.path
        table.notes += [
            f"{place}: {gap}" for gap in model.preprocessor_.describe_gaps(schema.frame(features))
        ]
    fitted = model_of(model)
    answers = Answers(fitted, features, unseen)

    labels, truth = schema.labels(table, label)
    predicted = pd.Index(model.classes_).get_indexer(answers.labels)  # -1 for a row that is turned away
    scored = pd.notna(labels)
    if fitted.rejector is None and (scored & (truth < 0)).any():
        table.note(f"rows with labels other than {listed(schema.classes)} are predicted but not scored.")
        scored &= truth >= 0
    tally.rows += len(table)
    tally.scored += int(scored.sum())
    tally.right += int((scored & (predicted == truth)).sum())
    tally.rejected += int((predicted < 0).sum())

    ids = schema.id_columns(table, found, schema.ids)
    if absent := [name for name in schema.ids if name not in ids]:
        table.note(f"lacks {listed(absent)}, so the predictions have no such id.")
    ids |= {table.names[j]: j for j in map(table.find, options.id) if j not in ids.values()}
    return _columns(fitted, answers, probabilities) + [(name, table.typed(j)) for name, j in ids.items()]


def _columns(model: Model, answers: Answers, probabilities: bool) -> list[tuple[str, Array]]:
    classes, columns = model.classes, [("label", answers.labels)]
    if len(classes) > 1:
        names = ["decision"] if len(classes) == 2 else [f"decision {name}" for name in classes]
        columns += zip(names, np.atleast_2d(answers.decisions.T), strict=True)
    if model.rejector is not None:
        columns.append(("score", answers.scores))
    if probabilities:
        columns += zip([f"probability {name}" for name in classes], answers.probabilities.T, strict=True)
    return columns


def _summarise(tally: Tally, rejecting: bool, as_json: bool, results_shown: bool) -> None:
    if as_json:
        error = (tally.scored - tally.right) / tally.scored if tally.scored else None
        counts = {"n_rows": tally.rows, "n_scored": tally.scored, "n_correct": tally.right, "error": error}
        terminal.say_json(counts | ({"n_rejected": tally.rejected} if rejecting else {}))
        return
    say = terminal.note if results_shown else terminal.say
    if tally.scored:
        share = tally.right / tally.scored
        say(f"Accuracy {share:.3%} ({tally.right:,} of {counted(tally.scored, 'labelled row')}).")
    if rejecting:
        say(f"Turned away {tally.rejected:,} of {counted(tally.rows, 'row')}.")
