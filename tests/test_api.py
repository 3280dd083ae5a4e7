"""Every public name is in the API reference, and has an example that gives what it shows."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

MODULES = ["usvm", "usvm.datasets", "usvm.encoders", "usvm.matlab", "usvm.universum"]
NAMES = [f"{module}.{name}" for module in MODULES for name in import_module(module).__all__]
FULL_DATA_SETS = {"load_emnist", "load_mnist", "load_newsgroups", "load_rcv1", "load_winmac", "mnistdata"}


def test_the_reference_lists_every_public_name():
    page = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
    assert sorted(re.findall(r"^ +~(usvm\S+)$", page, re.MULTILINE)) == sorted(NAMES)


@pytest.mark.parametrize("path", NAMES)
def test_the_examples_give_what_they_show(path, request, tmp_path, monkeypatch):
    module, _, name = path.rpartition(".")
    if name in FULL_DATA_SETS:
        monkeypatch.setenv("USVM_DATA", str(request.getfixturevalue("data_dir").resolve()))
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(verbose=False)
    for test in doctest.DocTestFinder().find(getattr(import_module(module), name), globs={}):
        runner.run(test)
    plt.close("all")
    assert runner.tries > 0
    assert runner.failures == 0
