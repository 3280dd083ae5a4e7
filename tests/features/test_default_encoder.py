"""The encoder "auto", with a tiny graph in place of the default model, and a local server for the hub."""

import os
import shutil
import subprocess
import sys
import threading
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import constants
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from tests import tiny
from usvm import UniversumSVC, UniversumSVCCV, load, save
from usvm._cli import main
from usvm._features import hub, minilm, pretrained
from usvm._features.encoder import encoder_holding
from usvm._features.items import Items
from usvm._features.table import preprocessor_holding, scalings_of
from usvm._runtime.errors import CutTextsWarning, InputError
from usvm.encoders import ImageEncoder, NoEncoderWarning, TablePreprocessor, TextEncoder

pytestmark = pytest.mark.usefixtures("_empty_folder")

CARDS = ["my card is lost", "i lost the card", "the card was stolen", "block my card now", "send a new card"]
MONEY = [
    "what is my balance",
    "show the balance",
    "my balance please",
    "tell me my balance",
    "is it a low balance",
]
TEXTS, LABELS = CARDS + MONEY, ["card"] * 5 + ["money"] * 5
UNREAD = ["go " * 127 + "on", "go " * 127, "บัตรของฉันหาย ok?", "😀", "a fine day 😀", ""]


def tiny_vectors(texts):
    """Of texts in lower-case words."""
    rows = []
    for text in texts:
        tokens = [f"##{letter}" if j else letter for word in text.split() for j, letter in enumerate(word)]
        tokens = ["[CLS]", *tokens[:254], "[SEP]"]
        rows.append(tiny.EMBEDDINGS[list(map(tiny.TOKENS.index, tokens))].mean(axis=0))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def both_views(texts, share):
    tfidf = TextEncoder("tfidf").fit(TEXTS).transform(texts).toarray()
    return np.hstack([share**0.5 * tiny_vectors(texts), (1 - share) ** 0.5 * tfidf])


def forget_vectors():
    pretrained._shared_network.cache_clear()
    shutil.rmtree(pretrained.cache_folder(), ignore_errors=True)


@pytest.mark.usefixtures("tiny_encoder")
@pytest.mark.parametrize(
    "encoder", [TextEncoder("auto"), TablePreprocessor(), TablePreprocessor(encoder=None)]
)
def test_a_text_has_both_views(encoder):
    texts = [*TEXTS, "some new words", "go " * 100 + "up " * 100, ""]
    rows = clone(encoder).fit(TEXTS).transform(texts)
    assert rows.format == "csr"
    assert_allclose(rows.toarray(), both_views(texts, 2 / 3), atol=1e-6)


@pytest.mark.usefixtures("tiny_encoder")
def test_clones_keep_the_views_and_shares_of_each_column():
    table = pd.DataFrame(dict.fromkeys("abc", TEXTS))
    columns = TablePreprocessor(text=list("abc")).fit(table).columns_
    changed = columns.with_shares({0: (0.8, 0.2), 1: (0, 1)})
    width = TextEncoder().fit(TEXTS).n_features_out_
    assert_allclose(changed.encoders[0].views, [(tiny.WIDTH, 0.8**0.5), (width, 0.2**0.5)])
    assert changed.encoders[1].views == ((width, 1),)
    blocks = both_views(TEXTS, 0.8), both_views(TEXTS, 0)[:, tiny.WIDTH :], both_views(TEXTS, 2 / 3)
    expected = np.hstack([weight * block for weight, block in zip(columns.weights, blocks, strict=True)])
    held = preprocessor_holding(changed)
    for preprocessor in held, clone(held).fit(table), clone(scalings_of(held, table)[0]).fit(table):
        assert_allclose(preprocessor.transform(table).toarray(), expected, atol=1e-6)
    refitted = clone(encoder_holding(changed.encoders[0])).fit_transform(TEXTS)
    assert_allclose(refitted.toarray(), blocks[0], atol=1e-6)
    assert clone(held).set_params(encoder="tfidf").fit(table).n_features_out_ == 3 * width


def test_a_stored_model_needs_the_encoder_only_if_it_has_that_view(tiny_encoder):
    items, expected = Items.fit("text", "auto", TEXTS), {}
    for name, shares in {"both": (0.25, 0.75), "tfidf": (0, 1)}.items():
        model = make_pipeline(clone(encoder_holding(items.with_shares(shares))), UniversumSVC()).fit(
            TEXTS, LABELS
        )
        save(model, name)
        expected[name] = model.decision_function(["my new card"])
        assert_array_equal(load(name).decision_function(["my new card"]), expected[name])
    shutil.rmtree(tiny_encoder)
    pretrained._shared_network.cache_clear()
    assert_array_equal(load("both").decision_function(["my new card"]), expected["both"])  # from the cache
    forget_vectors()
    assert_array_equal(load("tfidf").decision_function(["my new card"]), expected["tfidf"])
    with pytest.raises(
        InputError, match=r"could not be downloaded \(HF_HUB_OFFLINE is set\). This model needs it"
    ):
        load("both").predict(TEXTS)


@pytest.mark.usefixtures("tiny_encoder")
def test_the_command_has_both_views_by_default(capsys):
    pd.DataFrame({"text": TEXTS, "label": LABELS}).to_csv("a.csv", index=False)
    pd.DataFrame({"text": UNREAD[:-1]}).to_csv("new.csv", index=False)
    assert main(["train", "a.csv", "-C", "1", "-o", "model"]) == main(["predict", "model", "new.csv"]) == 0
    said = capsys.readouterr().err
    assert f"with {minilm.NAME} (16 features) and with TF-IDF" in said
    assert "the encoder" not in said
    assert load("model").predict(pd.DataFrame({"text": TEXTS})).tolist() == LABELS
    assert main(["train", "a.csv", "-C", "1", "-o", "alone", "--encoder", "pretrained"]) == 0
    assert main(["predict", "alone", "new.csv"]) == 0
    assert capsys.readouterr().err.count("2 of 5 texts are mostly in characters") == 1


@pytest.mark.usefixtures("tiny_encoder")
def test_alone_the_encoder_counts_what_it_cannot_read():
    encoder = TextEncoder("pretrained").fit(TEXTS)
    with pytest.warns(CutTextsWarning) as caught:
        encoder.transform(UNREAD)
    cut, unknown = (str(warning.message) for warning in caught)
    assert cut.startswith("1 of 6 texts is longer than the 256 tokens")
    assert unknown.startswith("2 of 6 texts are mostly in characters that the encoder does not know")
    with warnings.catch_warnings(action="error"):
        TextEncoder("auto").fit_transform(UNREAD)


def test_auto_needs_no_text_but_a_named_encoder_does():
    table = pd.DataFrame({"size": [1.0, 2.5]})
    assert TablePreprocessor(encoder="auto").fit(table).n_features_out_ == 1
    with pytest.raises(InputError, match="encoder applies only to free text"):
        TablePreprocessor(encoder="tfidf").fit(table)


@pytest.fixture
def served(tiny_encoder, monkeypatch):
    """A hub with the tiny files, which the cache lacks. Gives the files, and its "status" to change."""
    state = {name: (tiny_encoder / name).read_bytes() for name in minilm.SHA256} | {"status": 200}
    shutil.rmtree(tiny_encoder)
    ended = threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            if state["status"] == "hangs":
                ended.wait()
                return
            name = self.path.partition(f"/{minilm.REVISION}/")[2]
            content = state.get(name, b"")
            self.send_response(state["status"] if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", minilm.SHA256.get(name, ""))
            self.send_header("X-Repo-Commit", minilm.REVISION)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        def do_HEAD(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield state
        ended.set()
        server.shutdown()


def test_the_download_is_announced_once_and_a_damaged_file_is_replaced(served, tiny_encoder, capsys):
    for _ in range(2):
        assert_allclose(
            TextEncoder("auto").fit_transform(TEXTS).toarray(), both_views(TEXTS, 2 / 3), atol=1e-6
        )
    assert capsys.readouterr().err.count("Downloading the text encoder") == 1
    (tiny_encoder / minilm.GRAPH).write_bytes(b"cut short")
    forget_vectors()
    assert_allclose(TextEncoder("pretrained").fit_transform(TEXTS), tiny_vectors(TEXTS), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"status": 403}, "HTTP status 403"),
        ({"status": "hangs"}, "no answer in 0.2 s"),
        ({minilm.GRAPH: b"<html>Please log in</html>"}, "wrong SHA-256"),
    ],
)
def test_without_the_download_tfidf_serves_with_one_warning(served, monkeypatch, change, reason):
    served.update(change)
    if change == {"status": "hangs"}:
        monkeypatch.setattr(minilm, "_SHORT_WAIT", 0.2)
    with pytest.warns(NoEncoderWarning, match=reason) as caught:
        encoders = [TextEncoder("auto").fit(TEXTS), TablePreprocessor().fit(TEXTS)]
    assert len(caught) == 1
    for encoder in encoders:
        assert_array_equal(encoder.transform(TEXTS).toarray(), TextEncoder().fit_transform(TEXTS).toarray())


def test_a_users_own_preprocessor_downloads_nothing(served, tiny_encoder):
    preprocessor = make_column_transformer((CountVectorizer(), "text"))
    UniversumSVCCV(preprocessor=preprocessor, random_state=0).fit(pd.DataFrame({"text": TEXTS}), LABELS)
    assert not tiny_encoder.exists()


@pytest.mark.slow
def test_offline_the_command_warns_once_whatever_its_workers(tmp_path):
    pd.DataFrame({"text": TEXTS, "label": LABELS}).to_csv("a.csv", index=False)
    command = [sys.executable, "-m", "usvm", "compare", "a.csv", "--jobs", "2"]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True, check=True)
    assert done.stderr.count("TF-IDF alone") == 1


def pictures(*shapes):
    random = np.random.default_rng(0)
    return [Image.fromarray(random.integers(256, size=shape, dtype=np.uint8)) for shape in shapes]


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_small_grey_images_of_one_size_keep_their_pixels(mode):
    images = [image.convert(mode) for image in pictures((28, 28), (28, 28))]
    assert_array_equal(ImageEncoder("auto").fit_transform(images), ImageEncoder().fit_transform(images))


@pytest.mark.parametrize("shapes", [[(32, 32, 3)] * 2, [(28, 28), (28, 20)], [(65, 65)] * 2])
def test_other_images_never_get_pixels_by_default(shapes, monkeypatch):
    monkeypatch.setattr(hub, "_LIBRARIES", ["a-library-that-is-not-installed"])
    hub._versions.cache_clear()
    with pytest.raises(InputError, match=r"^[^\n]*pip install '\.\[pretrained\]'.*--encoder pixels"):
        ImageEncoder("auto").fit(pictures(*shapes))
