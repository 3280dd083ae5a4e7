"""Downloading a pretrained model's files, and inspecting them without PyTorch."""

import hashlib
import json
import sys
import threading
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from usvm._runtime.errors import InputError

_PATTERNS = ["*.json", "*.txt", "*.model", "*.safetensors"]  # neither code nor pickles
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
_MODULES = "modules.json"
_LIBRARIES = "torch", "transformers", "sentence-transformers", "pillow"
_LIMITS = {
    "sentence_bert_config.json": "max_seq_length",
    "tokenizer_config.json": "model_max_length",
    "config.json": "max_position_embeddings",
}


def missing_extra() -> InputError:
    return InputError(
        "This encoder needs the extra usvm[pretrained]. In a checkout: pip install '.[pretrained]'"
    )


def cached_folder(name: str, revision: str) -> Path:
    """Return a revision's folder in Hugging Face's cache. Asking the client would import the whole client."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots", revision)


def require_answer(name: str, revision: str, file: str, wait: float) -> None:
    """Raise unless a file's download starts within `wait` seconds. The client would retry for minutes."""
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE:
        raise OSError("HF_HUB_OFFLINE is set")
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers

    url = hf_hub_url(name, file, revision=revision)
    status: Future[int] = Future()

    def ask() -> None:
        try:
            with get_session().stream("GET", url, headers=build_hf_headers(), timeout=2 * wait) as response:
                next(response.iter_bytes(), None)
            status.set_result(response.status_code)
        except Exception as error:
            status.set_exception(error)

    thread = threading.Thread(target=ask, daemon=True)  # no timeout covers the look-up of a host's name
    thread.start()
    thread.join(wait)
    if not status.done():
        raise OSError(f"no answer in {wait:g} s")
    if status.result() != 200:
        raise OSError(f"HTTP status {status.result()}")


def announce(what: str) -> None:
    from huggingface_hub import constants

    if not constants.HF_HUB_OFFLINE and sys.stderr is not None:
        print(f"Downloading {what} to {constants.HF_HUB_CACHE}, once.", file=sys.stderr, flush=True)


def download(name: str, revision: str, file: str) -> None:
    """Download a file into the `cached_folder`, replacing any copy that is there."""
    from huggingface_hub import hf_hub_download

    is_damaged = (cached_folder(name, revision) / file).exists()
    hf_hub_download(name, file, revision=revision, force_download=is_damaged)


def snapshot(name: str, revision: str | None, whole: bool = True) -> Path:
    """Return the folder of a Hugging Face model, named for its revision. Only absent files are downloaded.

    If `whole` is false, a partial download is accepted as long as it has the weights.
    """
    _versions()  # if the libraries are missing, fail before downloading
    from huggingface_hub import errors, get_cached_repo_tree, snapshot_download

    def fetch(offline: bool) -> Path:
        patterns = {"allow_patterns": _PATTERNS, "ignore_patterns": _OTHER_RUNTIMES}
        return Path(snapshot_download(name, revision=revision, local_files_only=offline, **patterns))

    def is_whole(folder: Path) -> bool:
        with suppress(errors.CachedRepoTreeNotFoundError):  # if there is a file list, `fetch` checked it
            return bool(get_cached_repo_tree(name, revision=folder.name))
        return _says_how_to_pool(folder)

    try:
        with suppress(FileNotFoundError):
            folder = fetch(offline=True)
            if any(folder.rglob("*.safetensors")) and (not whole or is_whole(folder)):
                return folder
        announce(f"the encoder {name}")
        folder = fetch(offline=False)  # without a network, this returns the same partial folder
        if revision is None and not is_whole(folder):
            raise FileNotFoundError(_MODULES)
        return folder
    except errors.RevisionNotFoundError as error:
        raise InputError(f"The encoder {name!r} no longer has revision {revision}. Train again.") from error
    except (errors.HFValidationError, errors.HfHubHTTPError) as error:
        raise InputError(
            f"The encoder {name!r} is neither a folder nor a model that Hugging Face offers. "
            "Check the name; a private model needs 'hf auth login'."
        ) from error
    except Exception as error:  # the hub lets its HTTP client's errors through
        raise InputError(
            f"The encoder {name!r} is not on this machine and could not be downloaded. "
            "Check its name, the network and HF_HUB_OFFLINE, or give the model's folder."
        ) from error


def _says_how_to_pool(folder: Path) -> bool:
    """Whether any pooling files are present too. transformers alone fetches a text encoder without them."""
    if (folder / _MODULES).is_file():
        modules = [
            module
            for module in json.loads((folder / _MODULES).read_bytes())
            if "Normalize" not in module["type"]
        ]
        return all((folder / module["path"] / "config.json").is_file() for module in modules)
    is_known_absent = (folder.parents[1] / ".no_exist" / folder.name / _MODULES).exists()
    return is_known_absent or (folder / "preprocessor_config.json").is_file()


def fingerprint(folder: Path) -> str:
    """Return a digest of everything that determines a network's vectors: its files and library versions."""
    files = sorted(
        file for pattern in _PATTERNS for depth in ("", "*/") for file in folder.glob(depth + pattern)
    )
    if not any(file.suffix == ".safetensors" for file in files):
        raise InputError(
            f"The encoder in {folder} has no safetensors weights, and usvm loads no other format."
        )
    total = hashlib.sha256(_versions().encode())
    for file in files:
        total.update(file.relative_to(folder).as_posix().encode())
        total.update(_digest(file))
    return total.hexdigest()[:32]


def has_digest(file: Path, sha256: str) -> bool:
    return file.is_file() and _digest(file).hex() == sha256


def _digest(file: Path) -> bytes:
    status = file.stat()
    return _stamped_digest(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _stamped_digest(file: Path, *stamp: int) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()


@lru_cache(maxsize=1)
def _versions() -> str:
    try:
        return " ".join(map(metadata.version, _LIBRARIES))
    except metadata.PackageNotFoundError as error:
        raise missing_extra() from error


def read_tokenizer(file: Path) -> Any:
    """Load a tokenizer with truncation and padding turned off."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


class Unread(NamedTuple):
    """How many texts an encoder cannot read in full."""

    cut: int  # texts with more tokens than the encoder's limit
    unknown: int  # texts whose characters are mostly in unknown tokens


def count_unread(folder: Path, limit: int, texts: list[str]) -> Unread:
    doubtful = Counter(text for text in texts if len(text) > limit // 4 or not text.isascii())
    if not (doubtful and limit and (folder / "tokenizer.json").is_file()):
        return Unread(0, 0)
    tokenizer, unknown_id = _tokenizer(folder / "tokenizer.json")
    cut = unknown = 0
    for text, copies in doubtful.items():
        tokens = tokenizer.encode(text)
        sizes = np.array([end - start for start, end in tokens.offsets])
        if len(tokens) > limit:
            cut += copies
        if 2 * sizes[np.array(tokens.ids) == unknown_id].sum() > sizes.sum():
            unknown += copies
    return Unread(cut, unknown)


@lru_cache(maxsize=4)
def _tokenizer(file: Path) -> tuple[Any, int | None]:
    """Return the tokenizer, and the id of its unknown token if it has one."""
    tokenizer, model = read_tokenizer(file), json.loads(file.read_bytes())["model"]
    return tokenizer, model.get("unk_id", tokenizer.token_to_id(model.get("unk_token") or ""))


def token_limit(folder: Path) -> int:
    """How many tokens of a text the model reads; 0 if its files do not say."""
    files = {name: json.loads((folder / name).read_bytes()) for name in _LIMITS if (folder / name).is_file()}
    limits = [int(about[_LIMITS[name]]) for name, about in files.items() if about.get(_LIMITS[name])]
    is_stated = "max_seq_length" in files.get("sentence_bert_config.json", ())
    return limits[0] if is_stated and limits else min(limits, default=0)
