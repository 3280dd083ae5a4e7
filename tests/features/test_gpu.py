"""Tiny random networks on CUDA, against the same networks with CUDA hidden."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.features.test_real_encoders import python
from usvm.encoders import ImageEncoder, TextEncoder

pytestmark = pytest.mark.slow

LABELS = np.arange(100) % 2
SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
SCRIPT = """
import pickle, sys, numpy, torch, usvm
from pathlib import Path
from sklearn.pipeline import make_pipeline

step, devices = sys.argv[1], set()
torch.nn.modules.module.register_module_forward_pre_hook(
    lambda module, _: devices.update(weights.device.type for weights in module.parameters())
)
encoder, items, labels = pickle.loads(Path("task.pickle").read_bytes())
if step == "train":
    model = make_pipeline(encoder, usvm.UniversumSVC()).fit(items[:40], labels[:40])
    usvm.save(model, "model.usvm")
else:
    model = usvm.load("model.usvm")
numpy.savez(step, labels=model.predict(items), vectors=model[0].transform(items), devices=sorted(devices))
"""


@pytest.fixture(autouse=True)
def _cuda(monkeypatch, tmp_path):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA device")
    pytest.importorskip("sentence_transformers")
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


def bert():
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcdefgh"]
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained("bert")
    BertModel(BertConfig(vocab_size=len(words), intermediate_size=256, **SIZES)).save_pretrained("bert")
    SentenceTransformer("./bert", device="cpu").save("network", create_model_card=False)
    random, topics = np.random.default_rng(0), [list("abcd"), list("efgh")]
    texts = [" ".join(random.choice(topics[label], random.integers(5, 40))) for label in LABELS]
    return TextEncoder("network"), texts


def dinov2():
    from transformers import BitImageProcessorPil, Dinov2Config, Dinov2Model

    BitImageProcessorPil().save_pretrained("network")
    Dinov2Model(Dinov2Config(**SIZES)).save_pretrained("network")
    return pictures()


def resnet():
    from transformers import BitImageProcessorPil, ResNetConfig, ResNetModel

    BitImageProcessorPil().save_pretrained("network")
    ResNetModel(ResNetConfig(hidden_sizes=[64, 128], depths=[2, 2])).save_pretrained("network")
    return pictures()


def pictures():
    random = np.random.default_rng(0)
    return ImageEncoder("network"), [random.random((30, 40, 3)) * 0.6 + 0.4 * label for label in LABELS]


def run(step, device):
    """A new process with an empty cache, so that every vector comes from its own device."""
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}
    done = python("-c", SCRIPT, step, USVM_CACHE=f"cache-{step}", HF_HUB_OFFLINE="1", **hidden)
    assert done.returncode == 0, done.stderr
    with np.load(f"{step}.npz") as result:
        assert result["devices"].tolist() == [device]
        return result["vectors"], result["labels"]


@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
@pytest.mark.parametrize("build", [bert, dinov2, resnet])
def test_a_model_moves_between_devices(build, first, second):
    Path("task.pickle").write_bytes(pickle.dumps((*build(), LABELS)))
    vectors, labels = run("train", first)
    moved_vectors, moved_labels = run("predict", second)
    distance = np.linalg.norm(vectors - moved_vectors, axis=1).max()
    print(f"Largest distance: {distance:.1e}")
    assert distance < 5e-3  # what a stored model allows
    assert_array_equal(labels, LABELS)
    assert_array_equal(moved_labels, labels)
