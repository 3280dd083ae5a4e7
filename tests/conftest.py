import os
import tempfile
import warnings
from pathlib import Path

import matplotlib
import pytest
from huggingface_hub import constants
from hypothesis import settings

from tests import tiny
from usvm._features import hub, minilm

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

_NO_HUB = pytest.StashKey[pytest.MonkeyPatch]()
_EMPTY = tempfile.TemporaryDirectory(prefix="usvm-tests-")


def pytest_configure(config):
    config.stash[_NO_HUB] = pytest.MonkeyPatch()
    config.add_cleanup(_EMPTY.cleanup)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """A quick test, with its fixtures and subprocesses, sees no hub and empty caches: "auto" is TF-IDF."""
    patch = item.config.stash[_NO_HUB]
    patch.undo()
    minilm.is_available.cache_clear()
    if not item.get_closest_marker("slow"):
        _use_caches_in(Path(_EMPTY.name), patch)
        with warnings.catch_warnings(action="ignore"):
            minilm.is_available()  # it warns once, and no test's output should depend on the tests' order


def _use_caches_in(folder, patch):
    patch.setenv("USVM_CACHE", str(folder / "vectors"))
    patch.setenv("HF_HUB_CACHE", str(folder / "hub"))
    patch.setenv("HF_HUB_OFFLINE", "1")
    patch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))  # the client has read the variables already
    patch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def tiny_encoder(monkeypatch, tmp_path_factory):
    """A tiny graph and tokenizer stand in for the default text model, in this process. Gives their folder."""
    _use_caches_in(tmp_path_factory.mktemp("caches"), monkeypatch)
    folder = hub.cached_folder(minilm.REPOSITORY, minilm.REVISION)
    monkeypatch.setattr(minilm, "SHA256", tiny.write_encoder(folder))
    minilm.is_available.cache_clear()
    return folder


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets. Tests that need it are skipped unless USVM_DATA names it."""
    if not os.environ.get("USVM_DATA"):
        pytest.skip("USVM_DATA is not set")
    return Path(os.environ["USVM_DATA"])


@pytest.fixture
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_pieces(monkeypatch):
    """Have text read a line or two at a time."""
    monkeypatch.setattr("usvm._files.text.PIECE_CHARACTERS", 10)
    monkeypatch.setattr("usvm._files.text.PIECE_LINES", 0)


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file of the given name, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
