"""The cache and the stored check, with a stand-in for the network, whose weights file holds a seed."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from usvm import UniversumSVC, load, save
from usvm._features import hub as hub
from usvm._features import pretrained as pretrained
from usvm._features.media import MEDIA
from usvm._runtime.errors import InputError
from usvm._runtime.progress import listening
from usvm.encoders import TextEncoder

TEXTS, LABELS = ["aaa", "aab", "aa", "aaa", "zzy", "zz", "yzz", "zzzz"], [0] * 4 + [1] * 4


def vectors(texts, seed):
    letters = np.random.default_rng(seed).normal(size=(256, 8))
    return np.array([letters[list(text.encode())].sum(axis=0) for text in texts])


@pytest.fixture
def asked(monkeypatch, tmp_path):
    """Every text that reaches the network."""
    texts = []

    def network(folder):
        seed = int((folder / "model.safetensors").read_text())
        return lambda batch: texts.extend(batch) or vectors(batch, seed)

    monkeypatch.setitem(MEDIA, "text", replace(MEDIA["text"], load=network, batch=3))
    monkeypatch.setattr(hub, "_versions", lambda: "")
    monkeypatch.setenv("USVM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return texts


@pytest.fixture
def folder(asked, tmp_path):
    folder = tmp_path / "project" / "network"
    folder.mkdir(parents=True)
    (folder / "model.safetensors").write_text("1")
    return folder


def start_anew():
    pretrained._shared_network.cache_clear()


def test_each_text_is_encoded_once_across_clones_and_runs(folder, asked):
    cross_val_score(make_pipeline(TextEncoder(folder), UniversumSVC()), TEXTS, LABELS, cv=4)
    start_anew()
    rows = TextEncoder(folder).fit_transform(TEXTS)
    assert sorted(asked) == sorted({*TEXTS, *MEDIA["text"].probes()})
    expected = vectors(TEXTS, 1)
    assert_allclose(rows, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-7)


def test_a_changed_encoder_is_refused_even_for_cached_texts(folder):
    model = make_pipeline(TextEncoder(folder), UniversumSVC()).fit(TEXTS, LABELS)
    save(model, "model.usvm")
    assert_array_equal(load("model.usvm").decision_function(TEXTS), model.decision_function(TEXTS))
    (folder / "model.safetensors").write_text("22")
    with pytest.raises(InputError, match="different vectors"):
        load("model.usvm").predict(TEXTS)
    shutil.rmtree(folder)
    with pytest.raises(InputError, match="needs its encoder's folder"):
        load("model.usvm").predict(TEXTS)


def test_a_project_can_move(folder, monkeypatch, tmp_path):
    monkeypatch.chdir(folder.parent)
    save(make_pipeline(TextEncoder("network"), UniversumSVC()).fit(TEXTS, LABELS), "model.usvm")
    monkeypatch.chdir(tmp_path)
    assert load("project/model.usvm").predict(TEXTS).tolist() == LABELS
    monkeypatch.chdir(folder.parent.rename(tmp_path / "moved"))
    assert load("model.usvm").predict(TEXTS).tolist() == LABELS


def test_a_damaged_cache_changes_no_vector(folder, tmp_path):
    expected = TextEncoder(folder).fit_transform(TEXTS)
    (file,) = (tmp_path / "cache").iterdir()
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE vectors SET vector = zeroblob(length(vector))")
    start_anew()
    assert_array_equal(TextEncoder(folder).fit_transform(TEXTS), expected)
    file.write_bytes(b"damaged" * 100)
    start_anew()
    with pytest.warns(UserWarning, match="USVM_CACHE"):
        assert_array_equal(TextEncoder(folder).fit_transform(TEXTS), expected)


def test_without_a_cache_folder_memory_serves(folder, asked, write):
    write("cache", "a file in its place")
    with pytest.warns(UserWarning, match="not cached for later runs"):
        TextEncoder(folder).fit_transform(TEXTS)
    TextEncoder(folder).fit_transform(TEXTS)
    assert len(asked) == len(set(asked))


def test_progress_counts_new_batches(folder):
    encoder, told = TextEncoder(folder).fit(TEXTS), []
    with listening(lambda *step: told.append(step)):
        encoder.transform(TEXTS)
    assert told == [("Encoding texts", done, 3) for done in range(4)]


def test_pickled_weights_are_refused(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="no safetensors"):
        TextEncoder(folder).fit(TEXTS)


def test_a_missing_extra_gets_one_line(monkeypatch):
    monkeypatch.setattr(hub, "_LIBRARIES", ["a-library-that-is-not-installed"])
    hub._versions.cache_clear()
    with pytest.raises(InputError, match=r"^[^\n]*pip install '\.\[pretrained\]'$"):
        TextEncoder("intfloat/e5-small-v2").fit(TEXTS)
