"""What UniverSVM 1.22 itself wrote for eight problems."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

CASES = sorted((Path(__file__).parent / "cases").glob("0*"))


def recorded(case):
    vectors = re.findall(r"\[(.*)\]", (case / "decision.txt").read_text())
    return np.array([vector.split(",") for vector in vectors], float)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_training_and_both_model_files(universvm, case):
    shutil.copytree(case, ".", dirs_exist_ok=True)
    expected = recorded(case)
    evaluate = "-F model.txt -T test.txt -D decision.txt train.txt"
    assert_allclose(universvm(evaluate).f[0][: expected.shape[1]], expected[-1], atol=1e-5, rtol=0)

    trained = universvm((case / "args.txt").read_text())
    assert_allclose(trained.f, expected, atol=1e-5, rtol=0)
    assert trained.err == ""
    assert np.array_equal(np.array(universvm(evaluate).f)[:, : expected.shape[1]], trained.f)


def test_the_files_have_the_original_layout(universvm):
    shutil.copytree(CASES[3], ".", dirs_exist_ok=True)
    universvm((CASES[3] / "args.txt").read_text())
    for name, inexact in [("model.txt", r"(?m)(^b0 |^)[-.\d]+"), ("decision.txt", r"-?\d\.\d+")]:
        ours, theirs = (re.sub(inexact, "#", (folder / name).read_text()) for folder in (Path(), CASES[3]))
        assert ours == theirs


def test_the_installed_command():
    done = subprocess.run(
        [Path(sys.executable).with_name("universvm"), "-x", "1"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
