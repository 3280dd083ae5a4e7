"""The real networks on a small sample, against their libraries called directly."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.pipeline import make_pipeline

from usvm import UniversumSVC, load, save
from usvm._cli import main
from usvm._features.minilm import MiniLM
from usvm._runtime.errors import InputError
from usvm.encoders import ImageEncoder, TextEncoder

pytestmark = pytest.mark.slow

MINILM, DINO = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
DEEPER = "sentence-transformers/all-MiniLM-L12-v2"  # which, unlike the default, runs in PyTorch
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


def test_the_default_matches_the_library_and_no_vector_depends_on_its_batch():
    from sentence_transformers import SentenceTransformer

    texts = [*TEXTS, "", "Größe: 42 €, 今日 บัตร 😀", "a [SEP] b\0", "word " * 200, "a long text " * 120]
    texts += [f"order {number} is {'very ' * (number % 3)}late" for number in range(300)]
    with pytest.warns(UserWarning, match="1 of 309 texts is longer than the 256 tokens"):
        assert_allclose(
            TextEncoder(MINILM).fit_transform(texts), SentenceTransformer(MINILM).encode(texts), atol=1e-5
        )
    network = MiniLM()
    assert_array_equal(network(texts), np.vstack([network([text]) for text in texts]))


def test_the_default_is_downloaded_once_and_needs_no_pytorch(tmp_path):
    code = f"""
import sys, usvm
usvm.save(usvm.UniversumSVCCV(preprocessor="auto").fit({TEXTS * 2}, {LABELS * 2}), "model.usvm")
print("torch" in sys.modules)
"""
    hub = str(tmp_path / "hub")
    first = python("-c", code, HF_HUB_CACHE=hub)
    assert (first.stdout, first.stderr.count("Downloading the text encoder")) == ("False\n", 1)
    new = ["forecast for the weekend", "block the debit account"]
    code = f"""
import sys, usvm
print(*usvm.load("model.usvm").predict({new}))
print(*{{"torch", "onnxruntime", "huggingface_hub"}} & set(sys.modules))
"""
    words = python("-c", code, HF_HUB_CACHE=hub, HF_HUB_OFFLINE="1").stdout.split()
    assert (words[:2], set(words[2:])) == (["weather", "bank"], {"onnxruntime", "huggingface_hub"})
    assert python("-c", code, HF_HUB_CACHE=hub).stdout.split() == ["weather", "bank"]  # all from the cache


@pytest.mark.parametrize("text", ["บัตรของฉันหาย", "😀 🎉"])
def test_the_default_counts_texts_of_unknown_tokens(text):
    with pytest.warns(UserWarning, match="1 of 3 texts is mostly in characters"):
        TextEncoder("pretrained").fit_transform([text, "naïve café", "a fine day 😀"])


def test_another_model_matches_the_library_and_a_second_run_needs_no_pytorch():
    from sentence_transformers import SentenceTransformer

    new = ["forecast for the weekend", "block the debit account"]
    model = make_pipeline(TextEncoder(DEEPER), UniversumSVC()).fit(TEXTS, LABELS)
    assert_allclose(model[0].transform(TEXTS), SentenceTransformer(DEEPER).encode(TEXTS), atol=1e-5)
    assert pickle.loads(pickle.dumps(model)).predict(new).tolist() == ["weather", "bank"]
    save(model, "model.usvm")
    code = f"import sys, usvm; print(*usvm.load('model.usvm').predict({new}), 'torch' in sys.modules)"
    assert python("-c", code, HF_HUB_OFFLINE="1").stdout.split() == ["weather", "bank", "False"]


def test_photographs_get_the_pretrained_encoder():
    images = [Image.new("RGB", (32, 32), colour) for colour in ("red", "blue")]
    assert_array_equal(ImageEncoder("auto").fit_transform(images), ImageEncoder(DINO).fit_transform(images))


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
    with pytest.raises(InputError, match="different vectors"):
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


def test_an_encoder_with_no_pooling_files_works_offline_after_one_download(tmp_path):
    code = "from usvm._features.hub import snapshot; snapshot('distilbert/distilbert-base-uncased', None)"
    assert not python("-c", code, HF_HUB_CACHE=str(tmp_path / "hub")).returncode
    code = "import usvm.encoders as e; e.TextEncoder('distilbert/distilbert-base-uncased').fit(['text'])"
    assert not python("-c", code, HF_HUB_CACHE=str(tmp_path / "hub"), HF_HUB_OFFLINE="1").returncode


def test_a_part_that_transformers_has_fetched_is_completed(tmp_path):
    code = f"""
import numpy as np, transformers, usvm.encoders
transformers.AutoModel.from_pretrained({DEEPER!r}), transformers.AutoTokenizer.from_pretrained({DEEPER!r})
np.save("vectors.npy", usvm.encoders.TextEncoder({DEEPER!r}).fit_transform(["a long text " * 120]))
"""
    assert not python("-c", code, HF_HUB_CACHE=str(tmp_path / "hub"), USVM_CACHE="other").returncode
    with pytest.warns(UserWarning, match="1 of 1 text is longer than the 128 tokens"):
        expected = TextEncoder(DEEPER).fit_transform(["a long text " * 120])
    assert_allclose(np.load("vectors.npy"), expected, atol=1e-5)


def test_the_command_counts_the_texts_that_are_cut(write, capsys):
    write(
        "a.csv",
        "text,label\n" + "".join(f"{text * 70 ** (n % 2)},{n // 2}\n" for n, text in enumerate(TEXTS)),
    )
    for line in "train a.csv --encoder pretrained -C 1 -o model", "predict model a.csv":
        assert main(line.split()) == 0
        assert capsys.readouterr().err.count("2 of 4 texts are longer") == 1


def test_e5_gets_its_prefix_in_a_stored_model_too():
    from sentence_transformers import SentenceTransformer

    network = SentenceTransformer(MINILM)
    network.save("e5-small-test")  # only its name says that a network wants the prefix
    save(make_pipeline(TextEncoder("e5-small-test"), UniversumSVC()).fit(TEXTS, LABELS), "model.usvm")
    expected = network.encode([f"query: {text}" for text in TEXTS])
    assert_allclose(load("model.usvm")[0].transform(TEXTS), expected, atol=1e-5)


def test_vision_models_whose_vectors_would_mean_nothing_are_refused():
    import transformers

    small = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    networks = {
        "neither a class token": transformers.PoolFormerConfig(depths=[1] * 4, hidden_sizes=[8] * 4),
        "hides a random part": transformers.ViTMAEConfig(**small),
    }
    for message, config in networks.items():
        transformers.AutoModel.from_config(config).save_pretrained(config.model_type)
        transformers.ViTImageProcessorPil().save_pretrained(config.model_type)
        for _ in range(2):  # the first try leaves no vectors that would let the second pass
            with pytest.raises(InputError, match=message):
                ImageEncoder(config.model_type).fit([Image.new("RGB", (9, 9))])
