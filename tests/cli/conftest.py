import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from usvm._cli import main


@pytest.fixture
def usvm(capsys):
    """Run a command line, check its exit status, and return what it printed."""

    def usvm(line, status=0):
        code = main(shlex.split(line))
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return usvm


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """Work in an empty folder with LIBSVM files (train, test, u) and a table, and return their numbers."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    y = np.tile([-1, 1], 20)
    X, X_test = (random.normal(size=(2, 40, 3)) + 0.7 * y[:, None]).round(3)
    U = random.normal(size=(12, 3)).round(3)
    for name, features, labels in ("train", X, y), ("test", X_test, y), ("u", U, [-2] * 12):
        dump_svmlight_file(features, labels, name, zero_based=False)
    table = pd.DataFrame(
        {
            "id": range(40),
            "size": np.r_[np.nan, 100 * X[1:, 0]],
            "colour": np.where(X[:, 1] > 0, "Red", "Blue"),
            "site": np.arange(40) // 4,
            "label": np.where(y > 0, "[bold]yes", "=no"),
        }
    )
    table.to_csv("table.csv", index=False)
    return SimpleNamespace(X=X, y=y, X_test=X_test, U=U, table=table)
