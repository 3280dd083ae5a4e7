"""Compiled code comes from the cache if that is sound, and is compiled anew if it is not."""

import errno
import os
import runpy

import numba
import numpy as np
import pytest

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
SOURCE = """
from usvm._runtime.jit import compiled

@compiled
def first_doubled(values):
    return 2 * values[0]
"""


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Defines the function afresh, as a new process would, checks it, and says whether it was cached."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    (tmp_path / "module.py").write_text(SOURCE)

    def call(dtype=np.float64):
        function = runpy.run_path(str(tmp_path / "module.py"), run_name="<dynamic>")["first_doubled"]
        assert function(np.array([21], dtype)) == 42
        return bool(function.stats.cache_hits)

    return call


DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "garbage": lambda content: content[::-1],
    "zeros inside": lambda content: (
        content[:150] + bytes(len(content) // 4) + content[150 + len(content) // 4 :]
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_rebuilt(call, tmp_path, pattern, damage):
    assert not call()
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [call(), call()] == [False, True]


@pytest.mark.parametrize("unwritable", [(".nbi", ".nbc"), ".nbc"])
def test_a_full_disk_stops_nothing_and_leaves_no_wrong_code(call, tmp_path, monkeypatch, unwritable):
    call(np.int64)
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")  # the code for integers stays behind
    replace = os.replace

    def full(source, target):
        if target.endswith(unwritable):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", full)
    assert [call(), call()] == [False, False]
