"""Workers on each of joblib's backends, and a command that is told to end."""

import operator
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from joblib import parallel_config
from sklearn import config_context, get_config

from usvm._runtime.progress import listening
from usvm._runtime.tasks import Workers


@pytest.mark.parametrize("backend", ["multiprocessing", "loky", "threading"])
@pytest.mark.slow
def test_every_backend_runs_the_tasks_under_the_callers_settings(backend):
    told = []
    with parallel_config(backend), config_context(working_memory=7), listening(lambda *a: told.append(a)):
        assert Workers(2, 2).run(pow, [(1,), (2,), (3,)], "powers") == [2, 4, 8]
        settings = Workers(get_config, 2).run(operator.call, [()] * 2, "settings")
    assert [one["working_memory"] for one in settings] == [7, 7]
    assert told[:4] == [("powers", done, 3) for done in range(4)]


def descendants(process):
    """The live processes of a session that `process` leads."""
    listing = subprocess.run(
        ["ps", "-o", "stat=,args=", "-s", str(process.pid)], capture_output=True, text=True
    )
    return [line for line in listing.stdout.splitlines() if not line.startswith("Z")]


def wait_until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("It never happened.")


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("ps"), reason="lists a session's processes")
@pytest.mark.slow
def test_sigterm_stops_the_workers_and_leaves_no_files(tmp_path):
    random = np.random.default_rng(0)
    np.savez(tmp_path / "data.npz", X=random.normal(size=(3000, 60)), y=random.integers(2, size=3000))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = ["compare", "data.npz", "--jobs", "2", "--repeats", "200", "--report", "report.html"]
    with subprocess.Popen(
        [sys.executable, "-m", "usvm", *command],
        cwd=tmp_path,
        env=os.environ | {"JOBLIB_TEMP_FOLDER": str(scratch)},
        start_new_session=True,
    ) as process:
        try:
            wait_until(lambda: process.poll() is not None or any(scratch.rglob("*.pkl")))
            assert len(descendants(process)) > 2
            process.terminate()
            assert process.wait(120) == 128 + signal.SIGTERM
            wait_until(lambda: not descendants(process))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["data.npz", "scratch"]
