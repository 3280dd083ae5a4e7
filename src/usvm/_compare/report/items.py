"""The example texts and images that the report shows."""

from dataclasses import dataclass
from os import PathLike
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from usvm._compare.diagnosis import relative
from usvm._compare.report.sentences import classifying_model
from usvm._compare.result import Comparison
from usvm._features.pictures import thumbnail
from usvm._features.steps import preprocessor_of
from usvm._features.table import encoders_of
from usvm._learn.estimators.classifier import model_of
from usvm._learn.task.examples import Examples
from usvm._runtime.errors import shortened
from usvm._runtime.types import Array, RawRows

_ITEMS = {"text": 12, "image": 24}  # the most items in one list
_CHARACTERS = 280
_SIDE = 128  # the size of a thumbnail, in pixels


@dataclass(frozen=True)
class Item:
    text: str  # for an image without text, the names of its folder and file
    image: str | None  # a data URL
    answer: str | None  # the predicted class; None for a row that the model considers a stranger
    truth: str | None
    probability: float | None


def medium(result: Comparison) -> str | None:
    """Return "image" if the rows have images, else "text" if they have texts, else None."""
    return min(_kinds(result).values(), default=None)


def mistakes(result: Comparison) -> tuple[list[Item], int]:
    """Return the recommended model's most confident mistakes, each row once, and the count of wrong rows."""
    pooled, model = result.pooled, classifying_model(result)
    codes = pooled.codes[model]
    confidence = pooled.probabilities[model][np.arange(len(codes)), codes]
    wrong = np.flatnonzero(codes != pooled.truth)
    wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]
    wrong = wrong[np.sort(np.unique(pooled.design.rows[wrong], return_index=True)[1])]
    rows = result.experiment.tested.take(pooled.design.rows[wrong])
    return _items(result, rows, pooled.labels[codes[wrong]], rows.y, confidence[wrong]), len(rows)


def rejection_mistakes(result: Comparison) -> dict[str, list[Item]]:
    """Return titled lists of the recommended model's rejection mistakes in the first draw, worst first."""
    first = result.evidence[0]
    assert first.rejection is not None
    found = first.rejection.of_model(result.recommended)
    test = result.experiment.tested.take(first.partition.test)
    sets = first.rejection.strangers.sets
    known, *of_sets = np.split(np.arange(len(found.scores)), np.cumsum([len(test), *map(len, sets)])[:-1])
    lost = test.take(np.argsort(found.scores[known])[: np.sum(~found.is_kept[known])])
    let_through = []
    for strangers, places in zip(sets, of_sets, strict=True):
        order = np.argsort(-found.scores[places])[: np.sum(found.is_kept[places])]
        let_through += _items(result, strangers.take(order), found.labels[places[order]])
    return {
        "Known rows that were rejected": _items(result, lost, None, lost.y),
        "Strangers that were accepted": let_through,
    }


def pile_samples(result: Comparison) -> dict[str, list[Item]]:
    """Return titled samples of the pile: rows that look like the classes, and rows that do not."""
    pile = result.evidence[0].pile
    assert pile is not None
    order = np.random.default_rng(0).permutation(len(pile.rows))
    known, strangers = order[pile.is_known[order]], order[~pile.is_known[order]]
    return {
        "Rows that look like your classes": _items(result, pile.rows.take(known), pile.labels[known]),
        "Rows that look like strangers": _items(result, pile.rows.take(strangers), None),
    }


def strongest_pulls(result: Comparison) -> tuple[list[Item], str, bool]:
    """Return the first draw's real Universum items that have the largest decision values in magnitude.

    Also return the name of their pool, and whether the model is a U-SVM trained on them (else the plain SVM).
    """
    first = result.evidence[0]
    trained_on = first.candidates[first.shown].pools if first.shown else ()
    pools = [pool for pool in trained_on or first.candidates.pools.values() if len(pool)]
    if not pools:
        return [], "", False
    model = first.shown_model if trained_on and first.shown_model else first.projection.model
    answers = model.answer(pools[0].X)
    sizes = np.linalg.norm(relative(model, answers.decisions).reshape(len(pools[0]), -1), axis=1)
    order = np.argsort(-sizes, kind="stable")
    return _items(result, pools[0].take(order), answers.labels[order]), pools[0].origin.name, bool(trained_on)


def _items(
    result: Comparison,
    examples: Examples,
    answers: Array | None,
    truth: Array | None = None,
    probabilities: Array | None = None,
) -> list[Item]:
    """Return an `Item` for each of the first few rows, with its texts and a thumbnail of its first image."""
    kinds = _kinds(result)
    rows = examples.take(np.arange(len(examples))[: _ITEMS[str(medium(result))]]).X
    texts = [_cells(rows, column) for column, kind in kinds.items() if kind == "text"]
    images = [_cells(rows, column) for column, kind in kinds.items() if kind == "image"]
    items = []
    for row in range(len(rows)):
        words = [str(cells[row]) for cells in texts if pd.notna(cells[row])]
        image = images[0][row] if images else None
        if isinstance(image, str | PathLike) and not words:
            words = ["/".join(PurePath(image).parts[-2:])]
        item = Item(
            text=shortened(" ".join(" · ".join(words).split()), _CHARACTERS),
            image=None if image is None else thumbnail(image, _SIDE),
            answer=None if answers is None else str(answers[row]),
            truth=None if truth is None else str(truth[row]),
            probability=None if probabilities is None else probabilities[row],
        )
        items.append(item)
    return items


def _kinds(result: Comparison) -> dict[int, str]:
    """Map the index of each text or image column to "text" or "image"."""
    preprocessor = preprocessor_of(model_of(result.search).transformers)
    return {column: encoder.kind for column, encoder in encoders_of(preprocessor).items()}


def _cells(rows: RawRows, column: int) -> list[Any]:
    if isinstance(rows, pd.DataFrame):
        return list(rows.iloc[:, column])
    is_table = isinstance(rows, np.ndarray) and rows.ndim == 2
    return list(rows[:, column] if is_table else rows)
