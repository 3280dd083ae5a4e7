"""The terms of texts, and their TF-IDF weights. Only NumPy is used, since exports copy this code.

A term is identified by its hash: its column in scikit-learn's `HashingVectorizer` of 2³¹ − 1 columns.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer]
Floats = NDArray[np.floating]

SPARE_COLUMNS = 2**12  # for the unknown terms of each kind
LONGEST_RUN = 5  # of characters
CHARACTERS_AT_ONCE = 2**18
PUNCTUATION = r"!-/:-@\[-`{-¿،؛؟।॥\u2000-\u206f\u3000-\u303f"
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Chinese
# In a script without spaces each character stands for a word. \w would break words at Indic vowel signs.
WORD = rf"[{UNSPACED}]|[^\s{PUNCTUATION}{UNSPACED}]+"


def folded(text: str) -> str:
    # The placeholder gives an empty text a term, since a row of zeros would lie near every class.
    return unicodedata.normalize("NFKC", text).casefold() or "\0"


def folded_batches(texts: list[str]) -> Iterator[list[str]]:
    """Yield the folded texts in batches small enough that their terms take little memory."""
    batches = np.cumsum([len(text) + 1 for text in texts]) // CHARACTERS_AT_ONCE
    for start, end in pairwise([0, *np.flatnonzero(batches[1:] != batches[:-1]) + 1, len(texts)]):
        yield list(map(folded, texts[start:end]))


def hashes_of(content: bytes, starts: Integers, ends: Integers) -> Integers:
    """Return the absolute value of the 32-bit MurmurHash3, with seed 0, of each ``content[start:end]``."""

    def rotated(values: Integers, bits: int) -> Integers:
        return values << bits | values >> 32 - bits

    def scrambled(blocks: Integers) -> Integers:
        return rotated(blocks * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)

    # The 4-byte block that starts at each byte.
    blocks = np.ndarray(len(content) + 1, "<u4", content + bytes(4), strides=1).copy()
    mixed, lengths = scrambled(blocks), (ends - starts).astype(np.uint32)
    hashes: Integers = np.zeros(len(starts), np.uint32)
    unfinished = np.arange(len(starts))
    for offset in range(0, int(lengths.max(initial=0)) - 3, 4):
        unfinished = unfinished[lengths[unfinished] >= offset + 4]
        state = hashes[unfinished] ^ mixed[offset:][starts[unfinished]]
        hashes[unfinished] = rotated(state, 13) * 5 + np.uint32(0xE6546B64)
    left = lengths & 3
    hashes ^= scrambled(blocks[ends - left] & (1 << 8 * left) - 1) ^ lengths
    hashes = (hashes ^ hashes >> 16) * np.uint32(0x85EBCA6B)
    hashes = (hashes ^ hashes >> 13) * np.uint32(0xC2B2AE35)
    signed = (hashes ^ hashes >> 16).view(np.int32)
    return (np.abs(signed.astype(np.int64)) % (2**31 - 1)).astype(np.int32)


def word_terms(texts: list[str]) -> tuple[Integers, Integers, Integers]:
    """Extract the words and pairs of adjacent words. `TERMS` describes the result."""
    words = list(map(re.compile(WORD).findall, texts))
    rows = np.repeat(np.arange(len(texts)), list(map(len, words)))
    content = " ".join(chain(*words, [""])).encode()
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord(" "))
    starts = np.append(0, ends + 1)[:-1]
    paired = np.flatnonzero(rows[:-1] == rows[1:])
    hashes = hashes_of(content, np.append(starts, starts[paired]), np.append(ends, ends[paired + 1]))
    distinct, terms = np.unique(hashes, return_inverse=True)
    return distinct, np.append(rows, rows[paired]), terms


def character_terms(texts: list[str]) -> tuple[Integers, Integers, Integers]:
    """Extract the character n-grams of each word, padded with a space at each end. See `TERMS`."""
    words, numbers = [text.split() for text in texts], dict[str, int]()
    met = np.array([numbers.setdefault(word, len(numbers)) for word in chain(*words)], int)
    # Each distinct word is hashed once.
    content = "".join([f" {word} " for word in numbers]).encode()
    first_bytes = np.flatnonzero(np.frombuffer(content + b" ", np.uint8) >> 6 != 0b10)  # of characters
    owners = np.repeat(np.arange(len(numbers)), np.array([len(word) + 2 for word in numbers], int))
    room = np.cumsum(np.bincount(owners))[owners] - np.arange(len(owners))  # up to the end of the word
    firsts, further = np.nonzero(room[:, None] > np.arange(LONGEST_RUN))
    hashes = hashes_of(content, first_bytes[firsts], first_bytes[firsts + further + 1])
    distinct, terms = np.unique(hashes, return_inverse=True)
    # Repeat each word's n-grams for every occurrence of the word.
    sizes = np.bincount(owners[firsts])
    runs = np.repeat(np.cumsum(sizes)[met] - np.cumsum(sizes[met]), sizes[met])
    runs += np.arange(len(runs))
    rows = np.repeat(np.arange(len(texts)), list(map(len, words)))
    return distinct, np.repeat(rows, sizes[met]), terms[runs]


# Each function takes folded texts. It returns the sorted distinct hashes of their terms and, for each
# occurrence of a term, the index of its text and the index of its hash.
TERMS = {"word": word_terms, "character": character_terms}


def counted(rows: Integers, terms: Integers) -> tuple[Integers, Integers, Integers]:
    """Return the rows and terms of the distinct (row, term) pairs, sorted, and each pair's count."""
    pairs, counts = np.unique(rows.astype(np.int64, copy=False) << 32 | terms, return_counts=True)
    return pairs >> 32, pairs & 2**32 - 1, counts


def of_unit_length(rows: Integers, values: Floats) -> Floats:
    lengths = np.sqrt(np.bincount(rows, values * values))
    return values / np.where(lengths > 0, lengths, 1)[rows]


def weighed(texts: list[str], kind: str, known: Integers, idf: Floats) -> tuple[Integers, Integers, Floats]:
    """Return the rows, columns and values of the TF-IDF entries for one kind of term."""
    hashes, rows, terms = TERMS[kind](texts)
    places = np.searchsorted(known, hashes)
    is_known = known.take(places, mode="clip") == hashes if len(known) else np.zeros(len(hashes), bool)
    signs = 1 - 2 * (hashes // SPARE_COLUMNS % 2)  # so that collisions cancel on average
    weights = np.where(is_known, idf[places], signs * idf[-1])
    columns = np.where(is_known, places, len(known) + hashes % SPARE_COLUMNS)
    # Number the terms in column order, so that terms that share a column come out next to each other.
    order = np.argsort(columns, kind="stable")
    rows, terms, counts = counted(rows, np.argsort(order)[terms])
    columns, values = columns[order][terms], (1 + np.log(counts)) * weights[order][terms]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1])
    rows, values = rows[is_first], np.add.reduceat(values, np.flatnonzero(is_first))
    return rows, columns[is_first], of_unit_length(rows, values)


def tfidf_entries(
    texts: list[str], vocabularies: Mapping[str, tuple[Integers, Floats]]
) -> tuple[Integers, Integers, Floats]:
    """Return the number of entries in each text's row, and the entries' columns and values, row by row.

    For each kind of term, `vocabularies` has the sorted hashes of the known terms, and their idf values
    followed by the idf of an unknown term.
    """
    sizes, all_columns, all_values = [], [], []
    for batch in folded_batches(texts):
        parts, width = [], 0
        for kind, (known, idf) in vocabularies.items():
            rows, columns, values = weighed(batch, kind, known, idf)
            parts.append((rows, columns + width, values))
            width += len(known) + SPARE_COLUMNS
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(rows, kind="stable")
        sizes.append(np.bincount(rows, minlength=len(batch)))
        all_columns.append(columns[order].astype(np.int32))
        all_values.append(of_unit_length(rows, values)[order])
    return np.concatenate(sizes), np.concatenate(all_columns), np.concatenate(all_values)
