"""Terms and their weights, against scikit-learn's, whose hashes the stored models hold."""

import subprocess
import sys
import unicodedata
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from tests.features.test_text import LABELS, TEXTS
from usvm._cli import main
from usvm._features import terms
from usvm._features.tfidf import Tfidf

SETTINGS = {
    "word": {"token_pattern": terms.WORD, "ngram_range": (1, 2)},
    "character": {"analyzer": "char_wb", "ngram_range": (1, 5)},
}
ANY_TEXTS = st.lists(
    st.text(st.characters(codec="utf-8")) | st.text("abß.\0 \t\n\x1c\x85\u3000é木ก🙂"), min_size=1, max_size=6
)
# Its runs of characters are too many for the spare columns, so they share them.
MANY_TERMS = "".join(np.random.default_rng(0).choice(list("abcdefghijkéя木🙂"), 3000))


def counts_of(kind, texts):
    return HashingVectorizer(
        preprocessor=lambda text: unicodedata.normalize("NFKC", text).casefold() or "\0",
        n_features=2**31 - 1,
        norm=None,
        alternate_sign=False,
        **SETTINGS[kind],
    ).transform(texts)


def weighed(counts, known, idf):
    rows, places = np.zeros((counts.shape[0], len(known) + 4096)), {term: j for j, term in enumerate(known)}
    for row, term, count in zip(*sparse.find(counts), strict=True):
        if term in places:
            rows[row, places[term]] = (1 + np.log(count)) * idf[places[term]]
        else:
            rows[row, len(known) + term % 4096] += (1 + np.log(count)) * idf[-1] * (-1) ** (term // 4096)
    return normalize(rows)


@settings(derandomize=True, deadline=None)
@given(ANY_TEXTS, ANY_TEXTS, st.sampled_from([10, 2**18]))
@example(["", " ", "?!"], ["", " ", "a"], 10)
@example([" "], ["?"], 10)
@example(["x" * 5001 + " and " + "я" * 999, "a b a b", "a b a b"], [MANY_TERMS, "x" * 5001], 2**18)
def test_terms_and_rows_are_those_of_scikit_learns_hashes(train, new, characters_at_once):
    with mock.patch.object(terms, "CHARACTERS_AT_ONCE", characters_at_once):
        fitted = Tfidf.fit(train)
        rows = fitted.encode(train + new)
    parts, distinct = [], list(set(train))
    for kind, vocabulary in fitted.vocabularies.items():
        known, texts_with = np.unique(counts_of(kind, distinct).indices, return_counts=True)
        idf = 1 + np.log((1 + len(distinct)) / (1 + np.append(texts_with, 1)))
        assert_array_equal(vocabulary.terms, known, strict=True)
        assert_allclose(vocabulary.idf, idf)
        parts.append(weighed(counts_of(kind, train + new), known.tolist(), idf))
    assert rows.has_canonical_format
    assert_allclose(rows.toarray(), normalize(np.hstack(parts)), atol=1e-14)


@pytest.mark.usefixtures("_empty_folder")
def test_the_command_predicts_without_scikit_learn():
    pd.DataFrame({"text": TEXTS, "label": LABELS}).to_csv("train.csv", index=False)
    assert main(["train", "train.csv", "--encoder", "tfidf", "--reject-rate", "0.1", "-o", "model"]) == 0
    arguments = ["predict", "model", "train.csv", "-o", "answers.csv"]
    code = f"import sys; from usvm._cli import main; assert main({arguments}) == 0; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert not {"sklearn", "numba"} & set(modules.split())
