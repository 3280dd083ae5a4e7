"""Real data sets: bundled, read from a folder of ``.npz`` files, or downloaded by scikit-learn."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.datasets import fetch_20newsgroups, fetch_openml, fetch_rcv1
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils import Bunch

from usvm._runtime.errors import InputError

Folder: TypeAlias = str | os.PathLike[str] | None

# How scipy.sparse.save_npz stores a CSR matrix.
_CSR_KEYS = ("data", "indices", "indptr", "shape")


def load_mnist_sample() -> Bunch:
    """Load the bundled sample of MNIST: 5 against 8, with the other digits as Universum.

    The digits are by Yann LeCun, Corinna Cortes and Christopher Burges. Their credit and terms are in
    ``mnist_sample.txt``, beside the data in this package.

    Returns
    -------
    Bunch
        ``X_train``, ``y_train``: 5s and 8s drawn at random from MNIST's training part. ``X_universum``,
        ``y_universum``: other digits, drawn likewise. ``X_test``, ``y_test``: all 1,866 test 5s and 8s.
        Rows are 784 pixels from 0 to 255, and all arrays are uint8.

    Examples
    --------
    >>> from usvm.datasets import load_mnist_sample
    >>> data = load_mnist_sample()
    >>> data.X_train.shape, data.X_universum.shape, data.X_test.shape
    ((2400, 784), (2400, 784), (1866, 784))
    """
    with resources.files("usvm.datasets").joinpath("mnist_sample.npz").open("rb") as file:
        return Bunch(**np.load(file))


def load_mnist(data_dir: Folder = None) -> Bunch:
    """Load the MNIST handwritten digits of LeCun, Cortes and Burges.

    Parameters
    ----------
    data_dir : path or None, default=None
        The folder with ``mnist.npz``; by default the environment variable ``USVM_DATA``. Without the file,
        scikit-learn downloads the data from OpenML.

    Returns
    -------
    Bunch
        ``X_train`` (60000, 784), ``y_train``, ``X_test`` (10000, 784) and ``y_test``, all uint8.

    Examples
    --------
    >>> from usvm.datasets import load_mnist
    >>> load_mnist().X_train.shape
    (60000, 784)
    """
    return _MNIST.load(data_dir)


def load_rcv1(data_dir: Folder = None) -> Bunch:
    """Load Reuters news stories from RCV1-v2, by Lewis, Yang, Rose and Li (2004).

    Parameters
    ----------
    data_dir : path or None, default=None
        The folder with ``rcv1.npz``; by default the environment variable ``USVM_DATA``. Without the file,
        scikit-learn downloads the corpus, and its training part of 23,149 stories is returned.

    Returns
    -------
    Bunch
        ``X``: CSR log TF-IDF rows of unit length. ``Y``: 0 or 1 for each story and topic. ``topics``: the
        codes of Y's columns, such as ``"C15"``.

    Examples
    --------
    >>> from usvm.datasets import load_rcv1
    >>> load_rcv1().X.shape[1]
    47236
    """
    return _RCV1.load(data_dir)


def load_newsgroups(data_dir: Folder = None) -> Bunch:
    """Load Ken Lang's 20 Newsgroups as word counts.

    Parameters
    ----------
    data_dir : path or None, default=None
        The folder with ``newsgroups20.npz``; by default the environment variable ``USVM_DATA``. Without the
        file, scikit-learn downloads the posts, and the words found in at least 5 of their bodies are counted.

    Returns
    -------
    Bunch
        ``X``: CSR counts. ``y``: an index into ``groups``, the groups' names. ``vocabulary``: the words of
        X's columns.

    Examples
    --------
    >>> from usvm.datasets import load_newsgroups
    >>> load_newsgroups().groups.shape
    (20,)
    """
    return _NEWSGROUPS.load(data_dir)


def load_winmac(data_dir: Folder = None) -> Bunch:
    """Load WinMac: two of Ken Lang's 20 Newsgroups, as prepared by Szummer and Jaakkola (2001).

    Parameters
    ----------
    data_dir : path or None, default=None
        The folder with ``winmac.npz``; by default the environment variable ``USVM_DATA``. There is no
        download.

    Returns
    -------
    Bunch
        ``X``: CSR rows of unit length, in blocks by class. ``y``: +1 for Windows and −1 for Mac.

    Examples
    --------
    >>> from usvm.datasets import load_winmac
    >>> load_winmac().X.shape
    (1946, 7511)
    """
    return _WINMAC.load(data_dir)


def load_emnist(data_dir: Folder = None) -> Bunch:
    """Load the handwritten characters of EMNIST ByClass, by Cohen, Afshar, Tapson and van Schaik (2017).

    Parameters
    ----------
    data_dir : path or None, default=None
        The folder with ``emnist.npz``; by default the environment variable ``USVM_DATA``. There is no
        download.

    Returns
    -------
    Bunch
        ``X``: upright images of 784 uint8 pixels. ``y``: an index into ``classes``, the 62 characters.

    Examples
    --------
    >>> from usvm.datasets import load_emnist
    >>> load_emnist().classes.shape
    (62,)
    """
    return _EMNIST.load(data_dir)


@dataclass(frozen=True)
class _Source:
    """A data set's file, and what to do or say when it is missing."""

    file: str
    keys: tuple[str, ...]
    layout: str
    origin: str
    sparse_X: bool = False
    fetch: Callable[[], Bunch] | None = None

    def load(self, data_dir: Folder) -> Bunch:
        folder = data_dir or os.environ.get("USVM_DATA")
        if folder:
            path = Path(folder).expanduser() / self.file
            if path.exists():
                return self._read(path)
            if not path.parent.is_dir():
                raise FileNotFoundError(self._explain(f"There is no folder {folder}."))
        missing = f"{self.file} is not in {folder}." if folder else "No data folder is set."
        if self.fetch is None:
            raise FileNotFoundError(self._explain(missing))
        try:
            return self.fetch()
        except OSError as error:
            raise FileNotFoundError(self._explain(f"{missing} The download failed: {error}.")) from error

    def _read(self, path: Path) -> Bunch:
        with np.load(path) as arrays:
            needed = (*_CSR_KEYS, *self.keys) if self.sparse_X else self.keys
            if absent := [key for key in needed if key not in arrays]:
                raise InputError(self._explain(f"{path} lacks the arrays {', '.join(absent)}."))
            bunch = Bunch(**{key: arrays[key] for key in self.keys})
            if self.sparse_X:
                *parts, shape = (arrays[key] for key in _CSR_KEYS)
                bunch.X = sparse.csr_matrix(tuple(parts), shape=tuple(shape))
        return bunch

    def _explain(self, problem: str) -> str:
        matrix = f"the CSR matrix X as the arrays {', '.join(_CSR_KEYS)}; " if self.sparse_X else ""
        return (
            f"{problem} Put {self.file} in a folder, and give that folder as data_dir or USVM_DATA. The "
            f"file is written by numpy.savez and holds {matrix}{self.layout}. Source: {self.origin}."
        )


def _fetch_mnist() -> Bunch:
    X, y = (a.astype(np.uint8) for a in fetch_openml("mnist_784", version=1, as_frame=False, return_X_y=True))
    return Bunch(X_train=X[:60000], y_train=y[:60000], X_test=X[60000:], y_test=y[60000:])


def _fetch_rcv1() -> Bunch:
    rcv1 = fetch_rcv1(subset="train")
    return Bunch(X=rcv1.data, Y=rcv1.target.toarray(), topics=np.array(rcv1.target_names, dtype=str))


def _fetch_newsgroups() -> Bunch:
    # Headers can name the group, which would give the label away.
    posts = fetch_20newsgroups(subset="all", remove=("headers",), shuffle=False)
    counter = CountVectorizer(token_pattern=r"\b[a-z]{2,20}\b", min_df=5, dtype=np.int32)
    return Bunch(
        X=counter.fit_transform(posts.data),
        y=posts.target.astype(np.uint8),
        groups=np.array(posts.target_names),
        vocabulary=counter.get_feature_names_out().astype(str),
    )


_MNIST = _Source(
    "mnist.npz",
    ("X_train", "y_train", "X_test", "y_test"),
    "X_train (60000, 784), y_train, X_test (10000, 784) and y_test, all uint8",
    "the data set mnist_784 on OpenML",
    fetch=_fetch_mnist,
)
_RCV1 = _Source(
    "rcv1.npz",
    ("Y", "topics"),
    "Y (0 or 1 for each story and topic) and topics (the codes of Y's columns)",
    "sklearn.datasets.fetch_rcv1",
    sparse_X=True,
    fetch=_fetch_rcv1,
)
_NEWSGROUPS = _Source(
    "newsgroups20.npz",
    ("y", "groups", "vocabulary"),
    "y (an index into groups), groups (their names) and vocabulary (the words that X counts)",
    "sklearn.datasets.fetch_20newsgroups",
    sparse_X=True,
    fetch=_fetch_newsgroups,
)
_WINMAC = _Source(
    "winmac.npz",
    ("y",),
    "y (+1 for Windows, -1 for Mac), for 1946 posts by 7511 words",
    "data/text1_uni.mat in https://github.com/hyzhang98/AdaGAE",
    sparse_X=True,
)
_EMNIST = _Source(
    "emnist.npz",
    ("X", "y", "classes"),
    "X (upright images of 784 uint8 pixels), y (an index into classes) and classes (0-9, A-Z, a-z)",
    "the test part of EMNIST ByClass, https://www.nist.gov/itl/products-and-services/emnist-dataset",
)
