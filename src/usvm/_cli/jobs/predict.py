"""``usvm predict``."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from sklearn.pipeline import Pipeline

from usvm._cli import terminal
from usvm._cli.jobs.data import check_outputs
from usvm._estimators.base import labels_for
from usvm._files.errors import counted
from usvm._files.options import Options
from usvm._files.task import read_batches
from usvm._files.text import extension
from usvm._files.writers import atomic_text, prediction_writer
from usvm._store.classifier import FileClassifier
from usvm._store.model import load
from usvm._types import Array


def run(path: str, data: str, output: str | None, options: Options, as_json: bool) -> None:
    check_outputs([output], [path, data])
    model = load(path)
    model = model if isinstance(model, FileClassifier) else FileClassifier.of(model)
    streaming = output is None and not as_json
    with ExitStack() as contexts:
        write: Callable[[Array, Array], None] | None = None
        if output is not None:
            write = prediction_writer(
                contexts.enter_context(atomic_text(output)), model.classes_, extension(Path(output))
            )
        if streaming:
            write = prediction_writer(sys.stdout, model.classes_)
        else:
            contexts.enter_context(terminal.progress("Predicting"))
        rows, scored, right = _predict(model, data, options, write)
    sys.stdout.flush()
    if as_json:
        error = (scored - right) / scored if scored else None
        terminal.say_json({"n_rows": rows, "n_scored": scored, "n_correct": right, "error": error})
    elif scored:
        score = f"Accuracy {right / scored:.3%} ({right:,} of {counted(scored, 'labelled row')})."
        (terminal.note if streaming else terminal.say)(score)
    if output is not None:
        terminal.note(f"Wrote {counted(rows, 'prediction')} to {output}.")


def _predict(
    model: FileClassifier, data: str, options: Options, write: Callable[[Array, Array], None] | None
) -> tuple[int, int, int]:
    """Count all rows, those with the label of a class, and those of them that are predicted right."""
    rows = scored = right = 0
    for batch in read_batches(data, model.schema, options):
        terminal.note(*batch.notes)
        if isinstance(model.estimator_, Pipeline):
            place = f"{data}, from row {rows + 1:,}" if rows else data
            terminal.note(*(f"{place}: {gap}" for gap in model.estimator_[0].describe_gaps(batch.X)))
        decisions = model._decide(batch.X, batch.unseen)
        labels = labels_for(decisions, model.classes_)
        if write is not None:
            write(labels, decisions)
        rows += len(labels)
        scored += int(pd.notna(batch.y).sum())
        right += int((batch.y == labels.astype(object)).sum())
    return rows, scored, right
