"""TF-IDF in which a term that training never saw keeps its weight.

Dropping such terms and normalising the rest would make "the moon's card" as close to the training texts as
"card", and a model could not reject it. So they are hashed into spare columns, which no training row uses.
"""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from usvm._features.terms import (
    CHARACTERS_AT_ONCE,
    SPARE_COLUMNS,
    TERMS,
    WORD,
    counted,
    folded,
    folded_batches,
    tfidf_entries,
)
from usvm._runtime.checks import require, require_floats, require_positions
from usvm._runtime.threads import chunks, in_threads
from usvm._runtime.types import Array, Rows

_MOST_TERMS = 2**18  # of each kind; the rarest beyond it count as unknown


def words_of(text: str) -> str:
    """The text without its case, spacing and punctuation, unless that is all it has."""
    return " ".join(re.findall(WORD, folded(text))) or text


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The terms of one kind in the training texts."""

    terms: Array  # their hashes, sorted
    idf: Array  # for each term, and then one more value for any unknown term

    @classmethod
    def fit(cls, kind: str, texts: list[str]) -> Self:
        def count(batch: list[str]) -> tuple[Array, Array]:
            distinct, rows, terms = TERMS[kind](batch)
            return distinct, np.bincount(counted(rows, terms)[1])

        hashes, counts = zip(*in_threads(count, folded_batches(texts)), strict=True)
        terms, places = np.unique(np.concatenate(hashes), return_inverse=True)
        texts_with = np.bincount(places, np.concatenate(counts))
        kept = np.sort(np.argsort(-texts_with, kind="stable")[:_MOST_TERMS])
        # An unknown term is weighted like one seen once, so that a new text resembles a held-out one.
        texts_with = np.append(texts_with[kept], 1)
        return cls(terms[kept], 1 + np.log((1 + len(texts)) / (1 + texts_with)))


@dataclass(frozen=True, eq=False)
class Tfidf:
    """The TF-IDF of words and of character n-grams, side by side and with equal weight."""

    name: ClassVar = "tfidf"
    vocabularies: dict[str, Vocabulary]

    @classmethod
    def fit(cls, items: list[str]) -> Self:
        """Learn the vocabularies. A repeated text counts once."""
        return cls({kind: Vocabulary.fit(kind, list(dict.fromkeys(items))) for kind in TERMS})

    @property
    def width(self) -> int:
        return sum(len(vocabulary.terms) + SPARE_COLUMNS for vocabulary in self.vocabularies.values())

    def encode(self, items: list[str]) -> Rows:
        known = {kind: (vocabulary.terms, vocabulary.idf) for kind, vocabulary in self.vocabularies.items()}
        parts = chunks(len(items), sum(map(len, items)) // max(len(items), 1) + 1, CHARACTERS_AT_ONCE // 2)
        entries = in_threads(lambda part: tfidf_entries(items[part], known), parts)
        sizes, columns, values = map(np.concatenate, zip(*entries, strict=True))
        starts = np.append(0, np.cumsum(sizes))
        rows: Rows = sparse.csr_matrix((values, columns, starts), (len(items), self.width))
        return rows

    def describe(self) -> list[str]:
        return [f"Encoded the texts by TF-IDF of words and characters, as {self.width:,} features."]

    def check(self) -> None:
        require(list(self.vocabularies) == list(TERMS), "vocabularies")
        for vocabulary in self.vocabularies.values():
            require_positions(vocabulary.terms, "terms", 2**31)
            require_floats(vocabulary.idf, "idf", len(vocabulary.terms) + 1)
            require(((vocabulary.idf >= 1) & (vocabulary.idf < 100)).all(), "idf")
