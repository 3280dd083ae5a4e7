"""Each row of a pile once, before any is encoded: an export is often flooded with a few messages."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from usvm._features.table import encoders_of, parser_in
from usvm._features.tfidf import words_of
from usvm._learn.encoding import is_own, parsed
from usvm._learn.task.examples import Examples
from usvm._runtime.rows import row_hashes
from usvm._runtime.types import Array, canonical, is_sparse

_RARE = 3  # distinct texts, at most, that have a word which fills a template's slot
_FEWEST_FILLINGS, _FEWEST_FIXED = 10, 2  # of a template: its distinct texts, and the words that they share
_FEWEST_TEXTS = 50  # that are left of a pile which holds little but templates
_CHARACTERS = 20_000_000  # of all its texts, at most


def sample_of(pile: Examples, labelled: Examples, preprocessor: Any, size: int, seed: int) -> Examples:
    """At most `size` distinct rows. Each one's weight is the number of rows that it stands for.

    Rows are the same if their texts are, where those tell rows apart. A row with nothing in it is left out.
    """
    X = parsed(preprocessor, pile) if is_own(preprocessor) else pile.X
    texts = _texts(X, preprocessor)
    is_only_text = bool(texts) and len(texts) == (X.shape[1] if isinstance(X, pd.DataFrame) else 1)
    if texts and not is_only_text and not _texts_tell_rows_apart(labelled, preprocessor):
        texts = []
    keys, lengths = np.zeros(len(pile), int), np.zeros(len(pile))
    for column in texts:
        keys = pd.factorize(keys * len(pile) + _templates(column))[0]
        lengths += list(map(len, column))
    if not lengths.all():
        keys = np.where(lengths > 0, keys, len(pile) + pd.factorize(_contents(X, len(pile)))[0])
    firsts, counts = np.unique(keys, return_index=True, return_counts=True)[1:]
    order = np.random.default_rng(seed).permutation(
        np.flatnonzero((lengths[firsts] > 0) | (not is_only_text))
    )
    drawn = order[:size][np.cumsum(lengths[firsts[order[:size]]]) <= _CHARACTERS]
    drawn = drawn[np.argsort(firsts[drawn])]
    weights = counts[drawn] * counts[order].sum() / max(counts[drawn].sum(), 1)
    return replace(pile.take(firsts[drawn]), weights=weights)


def texts_in(rows: Examples, preprocessor: Any) -> list[list[str]]:
    """Those of each column that one of usvm's preprocessors encodes as text."""
    return _texts(parsed(preprocessor, rows), preprocessor) if is_own(preprocessor) else []


def _texts(X: Any, preprocessor: Any) -> list[list[str]]:
    encoders = encoders_of(preprocessor) if is_own(preprocessor) else {}
    parser = parser_in(preprocessor)
    places = [parser.used.index(j) if parser else j for j in encoders if encoders[j].kind == "text"]
    return [
        ["" if pd.isna(cell) is True else str(cell).strip() for cell in pd.DataFrame(X).iloc[:, place]]
        for place in places
    ]


def _texts_tell_rows_apart(labelled: Examples, preprocessor: Any) -> bool:
    """An image's caption does not, and nor does a note that recurs but for its numbers."""
    if any(encoder.kind == "image" for encoder in encoders_of(preprocessor).values()):
        return False
    rows = zip(*texts_in(labelled, preprocessor), strict=True)
    wordings = [re.sub(r"\d", "", " ".join(row)) for row in rows if any(row)]
    return 2 * len(set(wordings)) >= len(wordings)


def _templates(texts: list[str]) -> Array:
    """A number that equal texts share, and many that differ only in numbers, names and other rare words."""
    of_text, distinct = pd.factorize(np.array(texts, object))
    of_distinct, phrases = pd.factorize(np.array(list(map(words_of, distinct)), object))
    sentences = [phrase.split() for phrase in phrases]
    counts = Counter(word for words in sentences for word in set(words))
    fixed = {word for word, count in counts.items() if count > _RARE and not any(map(str.isdigit, word))}
    kept = [[word for word in words if word in fixed] for words in sentences]
    of_phrase = pd.factorize(np.array(list(map(" ".join, kept)), object))[0]
    n_kept, n_words = (np.array(list(map(len, lists))) for lists in (kept, sentences))
    is_template = (n_kept >= _FEWEST_FIXED) & (2 * n_kept >= n_words)
    is_template &= np.bincount(of_phrase, is_template)[of_phrase] >= _FEWEST_FILLINGS
    is_template &= np.cumsum(is_template) > _FEWEST_TEXTS - np.sum(~is_template)
    keys = np.where(is_template, of_phrase, len(phrases) + np.arange(len(phrases)))
    return np.asarray(pd.factorize(keys)[0][of_distinct[of_text]])


def _contents(X: Any, size: int) -> Array:
    """Equal for equal rows of a table. Rows of any other form are only compared once they are encoded."""
    if is_sparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"):
        return np.array(row_hashes(canonical(X) if is_sparse(X) else X))
    if isinstance(X, pd.DataFrame) and all(map(pd.api.types.is_scalar, X.iloc[0])):
        return np.asarray(pd.util.hash_pandas_object(X, index=False))
    return np.arange(size)
