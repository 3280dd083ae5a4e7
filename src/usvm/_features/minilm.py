"""The default encoder of texts, all-MiniLM-L6-v2: its pinned files, and its graph in ONNX Runtime."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from usvm._features import hub
from usvm._runtime.errors import InputError, NoEncoderWarning, warn
from usvm._runtime.threads import chunks, in_threads
from usvm._runtime.types import Array

NAME = "sentence-transformers/all-MiniLM-L6-v2"
REPOSITORY = "Xenova/all-MiniLM-L6-v2"  # which has the same weights as an ONNX graph
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
GRAPH, TOKENIZER = "onnx/model.onnx", "tokenizer.json"
SHA256 = {
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    GRAPH: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
}
LIMIT = 256  # the most tokens read from a text, including the start and end tokens

_BATCH_TOKENS = 512  # smaller batches spend their time loading weights; larger ones overflow a core's cache
_SHORT_WAIT, _LONG_WAIT = 4, 60  # seconds to wait for the hub, with and without TF-IDF as a fallback


class MiniLM:
    """A text's vector is the mean of the graph's output over its tokens."""

    def __init__(self) -> None:
        folder = fetch()
        self.graph = folder / GRAPH
        self.tokenizer = folder / TOKENIZER  # its own truncation and padding are not the model's
        self.limit = LIMIT

    def __call__(self, texts: Sequence[str]) -> Array:
        """Encode texts in batches of equal length. Nothing is padded, so no vector depends on its batch."""
        session = self._session
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        rows_by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            rows_by_length[len(ids)].append(row)
        batches = [
            rows[part]
            for length, rows in rows_by_length.items()
            for part in chunks(len(rows), length, _BATCH_TOKENS)
        ]
        batches.sort(key=lambda rows: -len(rows) * len(tokens[rows[0]]))  # so that the cores finish together

        def mean_output(rows: list[int]) -> Any:
            ids = np.array([tokens[row] for row in rows], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            return session.run(None, inputs)[0].mean(axis=1)

        vectors: Array = np.concatenate(in_threads(mean_output, batches))
        return vectors[np.argsort(np.concatenate(batches))]

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = hub.read_tokenizer(self.tokenizer)
        tokenizer.enable_truncation(self.limit)
        return tokenizer

    @cached_property
    def _session(self) -> Any:
        """A single-threaded session: one batch on each core is faster than all cores on one batch."""
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(str(self.graph), options, providers=["CPUExecutionProvider"])


def fingerprint() -> str:
    """Return a digest of everything that determines the vectors. It reads no file."""
    return hashlib.sha256(repr((SHA256, LIMIT)).encode()).hexdigest()[:32]


@cache
def is_available() -> bool:
    """Whether the files are cached or the hub supplies them promptly. Memoised, so that all fits agree."""
    if failure := _complete(_SHORT_WAIT):
        warn(
            NoEncoderWarning(
                f"{failure} Texts are encoded by TF-IDF alone, which is less accurate for English. To use "
                "TF-IDF without this warning, choose the encoder 'tfidf'."
            )
        )
    return not failure


def fetch() -> Path:
    """Return the folder of the verified files in Hugging Face's cache, downloading them if necessary."""
    folder = hub.cached_folder(REPOSITORY, REVISION)
    if failure := _complete(_LONG_WAIT):
        advice = (
            f"Run once with a network connection, or copy {folder.parents[1]} from a machine that has it."
        )
        raise InputError(f"{failure} This model needs it. {advice}")
    return folder


def _complete(wait: float) -> str | None:
    """Download each file that is absent or damaged. If that fails, return a sentence that says why."""
    folder = hub.cached_folder(REPOSITORY, REVISION)

    def lacking() -> list[str]:
        return [name for name, digest in SHA256.items() if not hub.has_digest(folder / name, digest)]

    try:
        if names := lacking():
            hub.require_answer(REPOSITORY, REVISION, names[-1], wait)
            hub.announce(f"the text encoder {REPOSITORY} (91 MB)")
            for name in names:
                hub.download(REPOSITORY, REVISION, name)
            if lacking():
                raise OSError("the downloaded file has the wrong SHA-256")
    except Exception as error:  # the hub lets its HTTP client's errors through
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        return f"The text encoder {REPOSITORY} could not be downloaded ({reason})."
    return None
