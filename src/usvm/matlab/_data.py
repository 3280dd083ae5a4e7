"""The data sets of the MATLAB package's examples, as structs."""

import os
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from usvm._learn.settings import as_seed
from usvm._runtime.errors import InputError
from usvm._runtime.types import Array
from usvm.datasets import load_mnist, make_hypercube
from usvm.matlab._structs import Axis, labelled, layout_of, numbers, whole
from usvm.universum import RandomAveraging


def generateHypercubedata(
    n_samples: int, n_features: int, n_informative: int, *, random_state: Any = None
) -> Bunch:
    """Draw rows uniformly from the unit cube, with y = sign(x₁ + … + xₖ − k/2).

    Parameters
    ----------
    n_samples, n_features, n_informative : int
        The number of rows, of features, and k.
    random_state : int, RandomState, Generator or None, default=None
        Share one ``Generator`` between calls: the same integer would draw the same rows.

    Returns
    -------
    struct
        ``X`` with an example in each row, and ``y``. Class +1 comes first.

    Examples
    --------
    >>> from usvm.matlab import generateHypercubedata
    >>> generateHypercubedata(100, 20, 5, random_state=0).X.shape
    (100, 20)
    """
    X, y = make_hypercube(
        whole(n_samples, "n_samples"),
        whole(n_features, "n_features"),
        whole(n_informative, "n_informative"),
        random_state=random_state,
    )
    order = np.argsort(-y, kind="stable")
    return Bunch(X=X[order], y=y[order])


def generateUnivSamp(
    trndata: Any,
    n_samples: int,
    weight: float = 0.5,
    *,
    random_state: Any = None,
    examples_in: Axis | None = None,
) -> Bunch:
    """Make a Universum by random averaging.

    Parameters
    ----------
    trndata : struct
        ``X``, and ``y`` of ±1.
    n_samples : int
        The number of Universum examples.
    weight : float, default=0.5
        The weight of the example from class +1 in each average.
    random_state : int, RandomState, Generator or None, default=None
        The source of randomness.
    examples_in : {"rows", "columns"} or None, default=None
        Whether the examples of a square X are its rows or its columns. By default, its rows.

    Returns
    -------
    struct
        ``X``, oriented like ``trndata.X``, and ``y``, which is −2 throughout.

    Examples
    --------
    >>> from usvm.matlab import generateUnivSamp
    >>> trndata = {"X": [[0, 0, 0], [2, 4, 6]], "y": [1, -1]}
    >>> generateUnivSamp(trndata, 1).X.tolist()
    [[1.0, 2.0, 3.0]]
    """
    layout = layout_of(trndata, given=examples_in)
    generator = RandomAveraging(whole(n_samples, "n_samples"), weight=np.asarray(weight).item())
    U = generator.generate(*labelled(trndata, "trndata", layout), random_state=random_state)
    return Bunch(X=U.T if layout == "columns" else U, y=np.full(U.shape[0], -2))


def mnistdata(
    digit1: int,
    digit2: int,
    universum_digits: Any,
    n_train: int,
    n_val: int,
    n_test: Any,
    n_universum: int,
    *,
    random_state: Any = None,
    data_dir: str | os.PathLike[str] | None = None,
) -> tuple[Bunch, Bunch, Bunch, Bunch]:
    """Draw a two-digit problem and its Universum from MNIST, with pixels from 0 to 1.

    Parameters
    ----------
    digit1, digit2 : int
        The classes +1 and −1.
    universum_digits : int or list of int
        Other digits, from which the Universum is drawn. They do not affect which labelled rows are drawn.
    n_train, n_val : int
        Rows of each class, from MNIST's training part. The two sets do not overlap.
    n_test : int, [] or None
        Rows of each class from MNIST's test part. Empty takes them all.
    n_universum : int
        Universum rows in all, from the training part.
    random_state : int, RandomState, Generator or None, default=None
        The source of randomness.
    data_dir : path or None, default=None
        As in `usvm.datasets.load_mnist`.

    Returns
    -------
    trndata, valdata, tstdata : struct
        ``X`` with an example in each row, and ``y``. Class +1 comes first.
    univdata : struct
        The same, with the label −2.

    Examples
    --------
    >>> from usvm.matlab import mnistdata
    >>> trndata, valdata, tstdata, univdata = mnistdata(5, 8, [3, 6], 50, 50, [], 200, random_state=0)
    >>> trndata.X.shape, tstdata.X.shape, univdata.X.shape
    ((100, 784), (1866, 784), (200, 784))
    """
    pair = [whole(digit1, "digit1"), whole(digit2, "digit2")]
    others = numbers(universum_digits)
    if len({*pair, *others} & set(range(10))) != 2 + len(others):
        raise InputError("digit1, digit2 and universum_digits must be different digits from 0 to 9.")
    n_train, n_val = whole(n_train, "n_train"), whole(n_val, "n_val")
    mnist = load_mnist(data_dir)
    rng = np.random.default_rng(as_seed(random_state))

    def draw(labels: Array, digits: Any, count: int | None) -> Array:
        rows = np.flatnonzero(np.isin(labels, digits))
        if count is not None and count > len(rows):
            raise InputError(
                f"{count:,} rows of {digits} are needed, but MNIST has {len(rows):,} to draw from."
            )
        return rows if count is None else rng.choice(rows, count, replace=False)

    def struct(X: Array, parts: list[Array], labels: tuple[int, ...] = (1, -1)) -> Bunch:
        return Bunch(X=X[np.concatenate(parts)] / 255, y=np.repeat(labels, list(map(len, parts))))

    drawn = [draw(mnist.y_train, digit, n_train + n_val) for digit in pair]
    tested = [
        draw(mnist.y_test, digit, whole(n_test, "n_test") if numbers(n_test) else None) for digit in pair
    ]
    universum = draw(mnist.y_train, list(map(int, others)), whole(n_universum, "n_universum"))
    return (
        struct(mnist.X_train, [rows[:n_train] for rows in drawn]),
        struct(mnist.X_train, [rows[n_train:] for rows in drawn]),
        struct(mnist.X_test, tested),
        struct(mnist.X_train, [universum], (-2,)),
    )
