"""The texts and images behind a result, and the columns of a table, made ready for the page."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from usvm._comparison.importance import MOST_COLUMNS, importances
from usvm._comparison.result import Comparison
from usvm._features.pictures import open_image
from usvm._features.table import encoders_of
from usvm._types import RawRows

_ITEMS = {"text": 12, "image": 24}  # in one list
_COLUMNS = 15
_CHARACTERS = 280
_SIDE = 128  # of a thumbnail, in pixels


@dataclass(frozen=True)
class Item:
    text: str  # of an image, its folder's and its file's name
    image: str | None  # a data URL
    answer: str
    truth: str | None = None
    probability: float | None = None


def medium(result: Comparison) -> str | None:
    """Whether the rows have an "image", or else a "text", to show."""
    kinds = set(_kinds(result).values())
    return min(kinds, default=None)


def mistakes(result: Comparison) -> tuple[list[Item], int]:
    """The recommended model's most confident ones, and how many rows it got wrong."""
    found = result.evidence.mistakes(result.recommended, _ITEMS[str(medium(result))])
    details = zip(_contents(result, found.X), found.answers, found.truth, found.probabilities, strict=True)
    return [
        Item(*content, str(answer), str(truth), float(p)) for content, answer, truth, p in details
    ], found.total


def weightiest(result: Comparison) -> tuple[list[Item], str, bool]:
    """Universum items, the name of their set, and whether the U-SVM was trained on them."""
    found = result.evidence.weightiest(_ITEMS[str(medium(result))])
    if found is None:
        return [], "", False
    details = zip(_contents(result, found.pool.rows), found.answers, strict=True)
    return [Item(*content, str(answer)) for content, answer in details], found.pool.name, found.trained_on


def ranked_columns(result: Comparison, names: Sequence[str]) -> tuple[list[tuple[str, float]], int]:
    """The columns that the recommended model relies on most, and how many X has. None but for a table."""
    labelled = result.evidence.experiment.labelled
    if not isinstance(labelled.X, pd.DataFrame | np.ndarray) or labelled.X.ndim != 2:
        return [], 0
    width = labelled.X.shape[1]
    if labelled.columns is not None:
        names = [str(name) for name in labelled.columns]
    # Many columns without names are pixels, a spectrum or an embedding.
    if width < 2 or (not names and width > MOST_COLUMNS) or result.search.kernel == "precomputed":
        return [], width
    found = importances(result.evidence.tested_models(result.recommended), labelled)
    return [(names[j] if names else f"column {j + 1}", fall) for j, fall in found.items()][:_COLUMNS], width


def _kinds(result: Comparison) -> dict[int, str]:
    """What each encoded column holds, by its position."""
    model = result.search.svm_
    preprocessor = model[0] if hasattr(model, "steps") else None
    return {column: encoder.kind for column, encoder in encoders_of(preprocessor).items()}


def _contents(result: Comparison, rows: RawRows) -> list[tuple[str, str | None]]:
    """Each row's text, and a thumbnail of its first image."""
    kinds = _kinds(result)
    texts = [_cells(rows, column) for column, kind in kinds.items() if kind == "text"]
    images = [_cells(rows, column) for column, kind in kinds.items() if kind == "image"]
    contents = []
    for row in range(len(rows)):
        words = [str(cells[row]) for cells in texts if pd.notna(cells[row])]
        image = images[0][row] if images else None
        if isinstance(image, str | PathLike) and not words:
            words = ["/".join(PurePath(image).parts[-2:])]
        contents.append((_shortened(" · ".join(words)), None if image is None else _thumbnail(image)))
    return contents


def _cells(rows: RawRows, column: int) -> list[Any]:
    if isinstance(rows, pd.DataFrame):
        return list(rows.iloc[:, column])
    is_table = isinstance(rows, np.ndarray) and rows.ndim == 2
    return list(rows[:, column] if is_table else rows)


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + "…"


def _thumbnail(item: Any) -> str:
    image, file = open_image(item, _SIDE).copy(), io.BytesIO()
    image.thumbnail((_SIDE, _SIDE))
    image.save(file, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
