"""In a text task, each class's name is an extra training row of that class, and is never held out."""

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

_ROWS = 1000  # the most labelled rows that the names are tested on
_STANDARD_ERRORS = 1.5  # the margin by which the names must beat chance


def names_for(
    encoding: Encoding, preprocessor: Any, class_names: bool | Mapping[Any, str]
) -> Examples | None:
    """Return the class names as raw rows for `preprocessor`, which is the one that takes all columns.

    Return None if no class has a name, or if no descriptions are given and the names do not beat chance.
    """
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
    """Return a label's words, such as "lost card" for lost_card or LostCard, or "" if it has no letters."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[-_./:|]+", " ", str(label))
    is_worded = isinstance(label, str) and any(map(str.isalpha, label))
    return " ".join(spaced.lower().split()) if is_worded else ""


def _as_rows(texts: list[str], preprocessor: Any) -> Any:
    """Return one row for each text. In a table, the text fills every text column, and the rest are blank."""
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
    distances -= distances.mean(axis=0)  # or a generic name would be nearest to every row
    ranks = pd.DataFrame(distances).rank(axis=1).to_numpy()
    own = ranks[np.arange(len(rows)), np.searchsorted(names.codes, rows.codes)]
    gain, variance = (len(names) + 1) / 2 - own.mean(), (len(names) ** 2 - 1) / 12
    return bool(gain > _STANDARD_ERRORS * np.sqrt(variance / len(rows)))
