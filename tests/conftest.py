import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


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
