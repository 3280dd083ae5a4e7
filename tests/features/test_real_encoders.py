"""The real networks on a small sample, against their libraries called directly."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.pipeline import make_pipeline

from usvm import UniversumSVC, load, save
from usvm._errors import InputError
from usvm.encoders import ImageEncoder, TextEncoder

pytestmark = pytest.mark.slow

MINILM, DINO = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
TEXTS = ["my card is lost", "someone stole my wallet", "will it rain today", "is it sunny outside"]
LABELS = ["bank", "bank", "weather", "weather"]


@pytest.fixture(autouse=True)
def _empty_cache(monkeypatch, tmp_path):
    pytest.importorskip("sentence_transformers")
    monkeypatch.setenv("USVM_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def python(*arguments, **variables):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_texts_match_the_library_and_a_second_run_needs_no_pytorch():
    from sentence_transformers import SentenceTransformer

    new = ["forecast for the weekend", "block the debit account"]
    model = make_pipeline(TextEncoder("pretrained"), UniversumSVC()).fit(TEXTS, LABELS)
    assert_allclose(model[0].transform(TEXTS), SentenceTransformer(MINILM).encode(TEXTS), atol=1e-5)
    assert pickle.loads(pickle.dumps(model)).predict(new).tolist() == ["weather", "bank"]
    save(model, "model.usvm")
    code = f"import sys, usvm; print(*usvm.load('model.usvm').predict({new}), 'torch' in sys.modules)"
    assert python("-c", code, HF_HUB_OFFLINE="1").stdout.split() == ["weather", "bank", "False"]


def test_images_match_the_library():
    import torch
    from transformers import AutoModel, BitImageProcessorPil

    random = np.random.default_rng(0)
    images = [Image.fromarray(random.integers(256, size=(side, 40, 3), dtype=np.uint8)) for side in (3, 300)]
    inputs = BitImageProcessorPil.from_pretrained(DINO)(images, return_tensors="pt")
    with torch.no_grad():
        expected = torch.nn.functional.normalize(AutoModel.from_pretrained(DINO)(**inputs).pooler_output)
    assert_allclose(ImageEncoder("pretrained").fit_transform(images), expected, atol=1e-4)


def test_a_retrained_folder_is_refused():
    from sentence_transformers import SentenceTransformer

    network = SentenceTransformer(MINILM)
    network.save("network")
    save(make_pipeline(TextEncoder("network"), UniversumSVC()).fit(TEXTS, LABELS), "model.usvm")
    assert load("model.usvm").predict(TEXTS).tolist() == LABELS
    for weights in network[0].auto_model.encoder.layer[-1].intermediate.parameters():
        weights.data *= 1.05
    network.save("network")
    with pytest.raises(InputError, match="other vectors"):
        load("model.usvm").predict(TEXTS)


def test_a_folder_cannot_run_its_code(tmp_path):
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "modules.json").write_text('[{"idx": 0, "name": "0", "path": "", "type": "mine.Module"}]')
    with pytest.raises(InputError, match="cannot be read as a text encoder"):
        TextEncoder(tmp_path).fit(TEXTS)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("encoder", "item", "message"),
    [
        (TextEncoder(DINO), "text", "cannot be read as a text encoder"),
        (ImageEncoder(MINILM), np.zeros((9, 9)), "cannot be read as an image encoder"),
        (TextEncoder("./no/such/folder"), "text", "neither a folder nor a model"),
    ],
)
def test_a_wrong_model_gets_one_line(encoder, item, message):
    with pytest.raises(InputError, match=rf"^[^\n]*{message}[^\n]*$"):
        encoder.fit([item])


def test_no_network_gets_one_line(tmp_path):
    code = "from usvm.encoders import TextEncoder; TextEncoder('pretrained').fit(['text'])"
    done = python("-c", code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "hub"))
    assert "could not be downloaded" in done.stderr.splitlines()[-1]
