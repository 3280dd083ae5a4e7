import csv
import errno
import io
import os
import stat

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from usvm._files.atomic import atomic_write
from usvm._files.errors import FileError
from usvm._files.writers import TableWriter, atomic_text, write_rows
from usvm._learn.task.files import read_task


@pytest.mark.parametrize("name", ["u", "u.txt.bz2", "u.csv", "u.tsv", "u.csv.gz", "u.npy", "u.npz"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_rows_read_back_exactly(write, tmp_path, name, container):
    U = np.array([[1 / 3, -1e-300, 0], [0, 0, 0], [1e22, 1.234, 0]])
    train = write("a.csv", "a,=b,c,label\n1,2,3,x\n4,5,6,y\n")
    write_rows(tmp_path / name, container(U), ["a", "=b", "c"])
    (rows,) = read_task(train, universum=[tmp_path / name]).universum_files.values()
    assert_array_equal(rows.X, U)


def test_a_number_is_written_the_same_in_any_batch():
    text = io.StringIO()
    for batch in [1.0, 12345678901.0], [1.0, 12345678901.0, 0.5]:
        TableWriter(text).write([("label", np.array(batch))])
    assert text.getvalue().split() == ['"label"', "1.0", "12345678901.0"] * 2 + ["0.5"]


def test_predictions_cannot_become_formulas(tmp_path):
    with atomic_text(tmp_path / "p.csv") as text:
        writer = TableWriter(text)
        writer.write([("label", np.array(["=1+1", "-1"])), ("decision", np.array([-0.5, 1 / 3]))])
        writer.write([("label", np.array(["@x", " +a"])), ("decision", np.array([1.0, 2.0]))])
    rows = list(csv.reader((tmp_path / "p.csv").read_text().splitlines()))
    assert rows == [
        ["label", "decision"],
        ["'=1+1", "-0.5"],
        ["-1", str(1 / 3)],
        ["'@x", "1.0"],
        ["' +a", "2.0"],
    ]


def test_nothing_shows_until_the_end(write, tmp_path):
    path = write("a", "old")
    path.chmod(0o640)
    with atomic_write(path) as file:
        file.write(b"new")
        assert (os.listdir(tmp_path), path.read_text()) == (["a"], "old")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o640)
    with atomic_write(tmp_path / "fresh"):
        pass
    assert (tmp_path / "fresh").stat().st_mode == write("ordinary", "").stat().st_mode


def test_a_full_disk_leaves_the_old_file(write, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = write("a", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FileError, match="No space"), atomic_write(path) as file:
        file.write(b"new")
    assert (os.listdir(tmp_path), path.read_text()) == (["a"], "old")


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_file_that_the_shell_holds_open_is_added_to(write):
    path = write("log", "old ")
    with path.open("a") as log, atomic_write(f"/dev/fd/{log.fileno()}") as file:
        file.write(b"new")
        file.seek(0)
        file.write(b"N")
    assert path.read_text() == "old New"
