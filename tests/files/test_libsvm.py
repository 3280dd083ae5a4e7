import bz2
import gzip
import lzma
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file

from usvm._files import limits
from usvm._files.errors import FileError
from usvm._files.libsvm import read_libsvm
from usvm._learn.task.files import read_task

CLEAN = "1 1:0.5 3:2\n-1 2:-1e-3\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.t", CLEAN),
        ("a", "\ufeff# comment\r\n+1  3:2\t1:+.5 \r\n\r\n-1.0 2:7 2:-1E-3 # é"),
        ("a.txt", CLEAN.replace("\n", "\r")),
        ("a.txt", CLEAN.encode("utf-16")),
        ("a.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("a.bz2", bz2.compress(CLEAN.encode())),
        ("a.t.xz", lzma.compress(CLEAN.encode())),
    ],
)
def test_spellings_of_one_file(write, name, content):
    labels, X = read_libsvm(write(name, content))
    assert labels.tolist() == [1, -1]
    assert X.toarray().tolist() == [[0, 0.5, 0, 2], [0, 0, -0.001, 0]]
    assert read_task(write(name, content)).train.X.toarray().tolist() == [[0.5, 0, 2], [0, -0.001, 0]]


@pytest.mark.parametrize(
    "token", ["4294967296:1", "2:abc", "1:nan", "1:1e999", "-1:2", "qid:3", "7", "1:2:3"]
)
def test_errors_give_file_line_and_token(write, token):
    with pytest.raises(FileError, match=f"bad, line 3: '{token}'"):
        read_task(write("bad", f"1 1:1\n\n-1 1:1 {token}\n"))


def test_refusals(write, tmp_path, monkeypatch, pieces):
    for path, message in [
        (write("empty", ""), "no rows"),
        (write("word", "cat 1:1"), "line 1: the label 'cat'"),
        (write("cut.gz", gzip.compress(CLEAN.encode())[:-9]), "cannot be read"),
        (write("zeros.gz", gzip.compress(bytes(5000))), "NUL bytes"),
        (tmp_path / "absent", "No such file"),
    ]:
        with pytest.raises(FileError, match=message):
            read_libsvm(path)
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    big = write("big.gz", gzip.compress(CLEAN.encode() * 100))
    with pytest.raises(FileError, match="limit"):
        read_task(big)
    assert len(pieces(big, read_task(write("a", CLEAN)))[0][1]) == 200


@given(
    st.lists(
        st.dictionaries(st.integers(0, 30), st.floats(allow_nan=False, allow_infinity=False)), min_size=1
    )
)
def test_values_are_exact(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "exact"
    path.write_text("".join("1 " + " ".join(f"{j}:{x!r}" for j, x in row.items()) + "\n" for row in rows))
    X = read_libsvm(path)[1]
    assert X.toarray().tolist() == [[row.get(j, 0) for j in range(X.shape[1])] for row in rows]


@given(st.lists(st.sampled_from([*"01 :\n#-+.e,\t\0é\x85", " 1:2", "\n1", "99999999999"])).map("".join))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.libsvm"
    path.write_bytes(text.encode())
    try:
        labels, X = read_libsvm(path)
    except FileError:
        return
    X.check_format(full_check=True)
    assert len(labels) == X.shape[0]


def test_an_index_is_the_same_column_in_every_file(write, pieces):
    task = read_task(write("a", "1 2:7\n-1 1:1\n"), test=write("b", "1 0:5 2:7 3:1\n"))
    assert task.train.X.toarray().tolist() == [[0, 0, 7, 0], [0, 1, 0, 0]]
    assert task.test.X.toarray().tolist() == [[5, 0, 7, 1]]
    assert pieces(write("c", "2:7"), task)[0][0].toarray().tolist() == [[0, 0, 7, 0]]


@pytest.mark.parametrize("rule", ["scale", "auto"])
def test_other_files_do_not_change_gamma(write, rule):
    train = write("a", "1 1:1 2:3\n-1 2:1\n1 1:4\n")
    task = read_task(train, test=write("b", "1 0:1 9:1\n"))
    expected = {"auto": 1 / 2, "scale": 1 / (2 * np.var([1, 3, 0, 1, 4, 0]))}[rule]
    assert task.gamma(rule, task.train.X) == pytest.approx(expected)
    assert task.gamma(0.3, task.train.X) == 0.3


def test_batches_equal_the_whole(write, small_pieces, pieces):
    path = write("a", "".join(f"{i % 2} {i + 1}:{i + 1}\n" for i in range(9)))
    task = read_task(path)
    batches = pieces(path, task)
    assert len(batches) == 5
    assert_array_equal(task.train.X.toarray(), np.diag(range(1, 10)))
    assert_array_equal(np.vstack([X.toarray() for X, _ in batches]), np.diag(range(1, 10)))


@pytest.mark.parametrize("name", ["heart_scale", "svmguide1", "a1a"])
def test_real_files_equal_scikit_learns_reading(data_dir, name):
    X, y = load_svmlight_file(data_dir / name, zero_based=False)
    task = read_task(data_dir / name)
    assert_array_equal(task.train.X.toarray(), X.toarray())
    assert_array_equal(task.train.y, y)


def test_memory_follows_the_values_and_not_the_indices(write):
    path = write("a", "".join(f"{row % 2} 1:1 {90_000_000 + row}:2\n" for row in range(30)))
    tracemalloc.start()
    task = read_task(path, test=path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (task.train.X.shape, task.train.X.nnz) == ((30, 90_000_029), 60)
    assert peak < 20e6
