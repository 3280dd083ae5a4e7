"""Beside texts, a class's name is one more training row of that class, which is never held out."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from usvm._features.parser import Cells
from usvm._features.table import parser_in
from usvm._learn.encoding import Encoding
from usvm._learn.task.examples import Examples, Origin
from usvm._runtime.sampling import within_cap
from usvm._solver.kernels.distances import centred, squared_distances
from usvm._solver.kernels.features import stack

_ROWS = 1000  # labelled ones that the names are tried on, at most
_STANDARD_ERRORS = 1.5  # by which names must beat chance


def names_for(
    encoding: Encoding, preprocessor: Any, class_names: bool | Mapping[Any, str]
) -> Examples | None:
    """As the `preprocessor` of all columns takes them. Without a dict, they must seem to mean something."""
    classes = encoding.labelled.classes
    described = class_names if isinstance(class_names, Mapping) else {}
    texts = {label: described.get(label) or words_in(label) for label in classes.tolist()}
    is_named = np.array(list(map(bool, texts.values())))
    if not is_named.any():
        return None
    origin = Origin("class_names", "class_names", classes[is_named], "name")
    rows = _as_rows(list(filter(None, texts.values())), preprocessor)
    names = replace(Examples.of(origin, rows, classes[is_named]), kept_classes=classes)
    return names if described or _beat_chance(encoding(names), encoding.labelled) else None


def words_in(label: Any) -> str:
    """As in "lost card" for lost_card or LostCard. A label without letters has none."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[-_./:|]+", " ", str(label))
    is_worded = isinstance(label, str) and any(map(str.isalpha, label))
    return " ".join(spaced.lower().split()) if is_worded else ""


def _as_rows(texts: list[str], preprocessor: Any) -> Any:
    """In a table, each fills the columns of text and leaves the others blank."""
    if (parser := parser_in(preprocessor)) is None:
        return texts
    cells = {
        j: np.array(texts if j in parser.encoded else [None] * len(texts), object) for j in parser.others
    }
    return parser.frame(Cells(np.full((len(texts), parser.n_numbers), np.nan), cells))


def _beat_chance(names: Examples, labelled: Examples) -> bool:
    """Whether labelled rows lie nearer to their own class's name than to the other names."""
    rows = labelled.where(np.isin(labelled.codes, names.codes))
    rows = rows.where(within_cap(rows.codes, _ROWS))
    features = centred(stack([names.X, rows.X]))
    distances = squared_distances(features[len(names) :], features[: len(names)])
    distances -= distances.mean(axis=0)  # or else a bland name would be everyone's nearest
    ranks = pd.DataFrame(distances).rank(axis=1).to_numpy()
    own = ranks[np.arange(len(rows)), np.searchsorted(names.codes, rows.codes)]
    gain, variance = (len(names) + 1) / 2 - own.mean(), (len(names) ** 2 - 1) / 12
    return bool(gain > _STANDARD_ERRORS * np.sqrt(variance / len(rows)))
