"""The files in format2 are never written again: every release must read them as they are."""

import io
import json
import os
import signal
import subprocess
import sys
import tracemalloc
import warnings
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from usvm import load, save
from usvm._runtime.errors import InputError

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "format2/expected.json").read_text())
BUILT_IN = [name for name in EXPECTED if not name.startswith("pretrained")]
PRETRAINED = [pytest.param(name, marks=pytest.mark.slow) for name in EXPECTED if name not in BUILT_IN]
FORMS = {
    "list": list,
    "images": np.uint8,
    "frame": pd.DataFrame,
    "wide": lambda parts: sparse.csr_matrix(tuple(parts), (2, 10**6)),
}


def rows_for(path):
    if path.parent.name == "format2":
        return FORMS[EXPECTED[path.stem]["form"]](EXPECTED[path.stem]["rows"])
    if path.stem == "table":
        return pd.read_csv(path.with_suffix(".csv"))
    return np.array(json.loads(path.with_name("expected.json").read_text())[path.stem]["rows"])


@pytest.mark.parametrize("name", BUILT_IN + PRETRAINED)
def test_format_2_stays_readable(name, tmp_path, monkeypatch):
    if name not in BUILT_IN:
        pytest.importorskip("sentence_transformers")
        monkeypatch.setenv("USVM_CACHE", str(tmp_path))
    path = HERE / f"format2/{name}.usvm"
    save(load(path), tmp_path / "again.usvm")
    assert json.loads(np.load(tmp_path / "again.usvm")["model.json"])["version"] == 4
    for model in load(path), load(tmp_path / "again.usvm"):
        score = model.score_samples if name.startswith("open-set") else model.decision_function
        assert model.predict(rows_for(path)).tolist() == EXPECTED[name]["labels"]
        assert_allclose(
            score(rows_for(path)), EXPECTED[name]["values"], atol=1e-10 if name in BUILT_IN else 1e-4
        )


@pytest.mark.slow
def test_loading_imports_only_what_the_file_holds():
    code = f"import sys, usvm; usvm.load({str(HERE / 'format2/pretrained.usvm')!r}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    unused = "numba torch usvm._learn.rejection usvm._learn.search"
    assert not set(unused.split()) & set(modules.split())


@pytest.mark.slow
def test_a_model_of_minilm_in_pytorch_predicts_without_pytorch(tmp_path):
    path = str(HERE / "format2/pretrained.usvm")
    code = f"import sys, usvm; usvm.load({path!r}).predict(['a']); print(*sys.modules)"
    empty_cache = os.environ | {"USVM_CACHE": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", code], env=empty_cache, check=True, capture_output=True, text=True
    )
    assert {"onnxruntime", "torch"} & set(done.stdout.split()) == {"onnxruntime"}


ODD_VALUES = [
    None,
    True,
    0,
    -1,
    2,
    10**9,
    10**30,
    0.5,
    1e308,
    "",
    "x",
    "Pipeline",
    "TextEncoder",
    "Items",
    "array",
    [],
    [[]],
    {},
]
ODD_ARRAYS = [
    lambda array: array.ravel()[:-1],
    lambda array: array.ravel()[:0],
    lambda array: array.ravel()[::-1],
    lambda array: array[None],
    lambda array: array.astype(str),
    lambda array: np.zeros_like(array),
    lambda array: np.full(array.shape, -1),
    lambda array: np.full(array.shape, 2**31 - 1),
    lambda array: np.full(array.shape, 1e308),
    lambda array: np.full(array.shape, np.nan),
    lambda array: np.array(1),
]


def places(value):
    """Each container in a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mutate(members, random):
    """Change one entry or array. The checksums stay right, so that the change reaches the classes."""

    def any_of(options):
        return options[random.integers(len(options))]

    name = any_of(["model.json", any_of(list(members))])
    content = io.BytesIO()
    if name == "model.json":
        about = json.loads(members[name])
        holder, key = any_of(list(places(about)))
        holder[key] = any_of(ODD_VALUES)
        if random.random() < 0.1:
            del holder[key]
        content.write(json.dumps(about).encode())
    elif random.random() < 0.1:
        header = {"descr": any_of(["<f8", "<U0"]), "fortran_order": False, "shape": (10**10,)}
        np.lib.format.write_array_header_1_0(content, header)
    else:
        np.save(content, any_of(ODD_ARRAYS)(np.load(io.BytesIO(members[name]))))
    return members | {name: content.getvalue()}


@contextmanager
def capped(seconds, megabytes):
    """Fail on a runaway. The clock is the processor's, which a busy machine does not advance."""
    previous = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("The file takes too long."))
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
@pytest.mark.parametrize("is_upgraded", [False, True], ids=["as stored", "saved again"])
@pytest.mark.parametrize("trials", [10, pytest.param(150, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "path",
    sorted(HERE.glob("format1/*.usvm")) + [HERE / f"format2/{name}.usvm" for name in BUILT_IN],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_a_changed_file_gives_a_result_or_a_clear_error(path, trials, is_upgraded, tmp_path):
    random, rows, changed = np.random.default_rng(trials), rows_for(path), tmp_path / "changed.usvm"
    if is_upgraded:
        save(load(path), path := tmp_path / "again.usvm")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    count = len(load(path).predict(rows))
    for _ in range(trials):
        with zipfile.ZipFile(changed, "w") as archive:
            for name, content in mutate(members, random).items():
                archive.writestr(name, content)
        with capped(seconds=10, megabytes=100), warnings.catch_warnings(action="ignore"):
            try:
                labels = load(changed).predict(rows)
            except InputError:
                continue
            assert len(labels) == count
