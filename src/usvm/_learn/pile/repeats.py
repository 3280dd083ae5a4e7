"""Removing a pile's duplicates before it is encoded: an export is often flooded with a few messages."""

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

_RARE = 3  # a word in at most this many distinct texts may be filling a template's slot
_FEWEST_FILLINGS, _FEWEST_FIXED = 10, 2  # a template's fewest distinct texts, and fewest shared words
_FEWEST_TEXTS = 50  # texts that are kept even if the pile is nearly all templates
_CHARACTERS = 20_000_000  # the limit on the total length of the sampled texts


def sample_of(pile: Examples, labelled: Examples, preprocessor: Any, size: int, seed: int) -> Examples:
    """Return at most `size` distinct rows, each weighted by the number of rows that it stands for.

    Rows with the same texts are duplicates, if the texts are enough to identify a row. In a pile of only
    texts, empty rows are left out.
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
    """Return the texts of each column that one of usvm's preprocessors encodes as text."""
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
    """Whether the texts identify a row. Image captions do not, nor do notes that differ only in numbers."""
    if any(encoder.kind == "image" for encoder in encoders_of(preprocessor).values()):
        return False
    rows = zip(*texts_in(labelled, preprocessor), strict=True)
    wordings = [re.sub(r"\d", "", " ".join(row)) for row in rows if any(row)]
    return 2 * len(set(wordings)) >= len(wordings)


def _templates(texts: list[str]) -> Array:
    """Return a code for each text, shared by equal texts and by texts from one template.

    A template is many texts that differ only in numbers, names and other rare words.
    """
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
    """Return a hash of each row of a table. Other rows get distinct values, and are compared once encoded."""
    if is_sparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"):
        return np.array(row_hashes(canonical(X) if is_sparse(X) else X))
    if isinstance(X, pd.DataFrame) and all(map(pd.api.types.is_scalar, X.iloc[0])):
        return np.asarray(pd.util.hash_pandas_object(X, index=False))
    return np.arange(size)
