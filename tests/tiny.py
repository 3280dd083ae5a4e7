"""A text encoder with MiniLM's files, inputs and output. It reads ASCII, a letter at a time."""

import hashlib
import string

import numpy as np

WIDTH = 16
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *string.punctuation]
TOKENS += [start + letter for start in ("", "##") for letter in string.ascii_lowercase + string.digits]
EMBEDDINGS = np.random.default_rng(0).normal(size=(len(TOKENS), WIDTH)).astype(np.float32)


def write_encoder(folder):
    """Return each file's SHA-256."""
    files = {
        "tokenizer.json": _tokenizer().to_str().encode(),
        "onnx/model.onnx": _graph().SerializeToString(),
    }
    (folder / "onnx").mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def _tokenizer():
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    tokenizer = Tokenizer(models.WordPiece({token: j for j, token in enumerate(TOKENS)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.enable_truncation(128)  # as in the real file, whose settings are not the model's
    tokenizer.enable_padding(length=128)
    return tokenizer


def _graph():
    """Each token's output is its embedding."""
    from onnx import TensorProto, helper, numpy_helper

    shape = ["batch_size", "sequence_length"]
    names = "input_ids", "attention_mask", "token_type_ids"
    graph = helper.make_graph(
        [helper.make_node("Gather", ["embeddings", "input_ids"], ["last_hidden_state"])],
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name in names],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, [*shape, WIDTH])],
        [numpy_helper.from_array(EMBEDDINGS, "embeddings")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)
