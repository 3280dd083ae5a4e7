"""Generators that make an artificial Universum from the labelled rows.

A generator is any object with ``generate(X, y, random_state=None) -> rows``. Those here are the five of
Weston et al. (2006), "Inference with the Universum". They are scikit-learn estimators, so a search can tune
them as ``universum__n_samples``.
"""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Literal

import numpy as np
from numpy.random import Generator, RandomState
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar, check_X_y
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from usvm._runtime.errors import InputError, checking_input
from usvm._runtime.types import Array, RawRows, Rows, SparseRows, canonical, is_sparse
from usvm._solver.kernels.features import narrowed, widened

__all__ = ["FeatureResampling", "MeanOfClosest", "RandomAveraging", "UniformNoise", "UnitVectors"]

_MAX_DEFAULT_AVERAGES = 1000
_MAX_GIB = 4


class _BaseGenerator(BaseEstimator, ABC):  # type: ignore[misc]
    """Validates the input once, so that subclasses get float64 rows, class indices and a random generator."""

    _fills_empty_columns = False

    def generate(
        self, X: RawRows, y: ArrayLike, random_state: int | RandomState | Generator | None = None
    ) -> Rows:
        """Make Universum rows.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The labelled training rows. They are not modified.
        y : array-like of shape (n_rows,)
            Their labels, numbers or text.
        random_state : int, RandomState, Generator or None, default=None
            The source of randomness. ``None`` takes fresh entropy, not NumPy's global state.

        Returns
        -------
        ndarray or CSR matrix of shape (n_universum, n_features)
            Rows of float64. Sparse ``X`` gives sparse rows, except from `UniformNoise`.

        Raises
        ------
        ValueError
            If a parameter is out of range, or the rows would take more than 4 GiB.
        """
        with checking_input():
            X, y = check_X_y(X, y, accept_sparse="csr", dtype=np.float64, estimator=self)
        if isinstance(random_state, RandomState):
            random_state = Generator(np.random.PCG64(random_state.randint(2**32, size=4, dtype=np.uint32)))
        rows = canonical(X)
        codes = np.unique(y, return_inverse=True)[1]
        rng = np.random.default_rng(random_state)
        if not is_sparse(rows) or self._fills_empty_columns or not rows.nnz:
            return self._generate(rows, codes, rng)
        columns, narrow = narrowed(rows)  # so the cost depends on the stored values, not on the width
        return widened(self._generate(narrow, codes, rng), columns, rows.shape[1])

    @abstractmethod
    def _generate(self, X: Rows, codes: Array, rng: Generator) -> Rows:
        """Make the rows from checked input; ``codes`` numbers the classes from 0 in sorted order."""


@dataclass(eq=False, repr=False)
class RandomAveraging(_BaseGenerator):
    """Averages of two random rows of different classes: the paper's U_Mean.

    Every such pair is equally likely, and none is repeated while unused pairs remain.

    Parameters
    ----------
    n_samples : int or None, default=None
        Number of rows. ``None`` takes a quarter of the pairs (n₁·n₂/4 for two classes), at least 1 and at
        most 1000.
    weight : float, default=0.5
        The weight, from 0 to 1, of the row whose label sorts last: the positive class when there are two.

    Examples
    --------
    >>> from usvm.universum import RandomAveraging
    >>> RandomAveraging().generate([[0, 0], [2, 4]], ["no", "yes"])
    array([[1., 2.]])
    """

    n_samples: int | None = None
    _: KW_ONLY
    weight: float = 0.5

    def _generate(self, X: Rows, codes: Array, rng: Generator) -> Rows:
        if not (isinstance(self.weight, Real) and 0 <= self.weight <= 1):
            raise InputError(f"weight must be a number from 0 to 1, not {self.weight!r}.")
        n_samples = self.n_samples
        if n_samples is None:
            n_pairs = (len(codes) ** 2 - (np.bincount(codes) ** 2).sum()) // 2
            n_samples = int(np.clip(n_pairs // 4, 1, _MAX_DEFAULT_AVERAGES))
        _check_n_samples(n_samples, _bytes_per_row(X, n_mixed=2))
        return _mix(X, _draw_pairs(codes, n_samples, rng), self.weight)


@dataclass(eq=False, repr=False)
class MeanOfClosest(_BaseGenerator):
    """Averages of close rows of different classes: the paper's U_MoC.

    For each new row, ``n_candidates`` distinct rows are drawn from each of two classes, and the closest pair
    across them, by Euclidean distance, is averaged. Among many classes, two are drawn in proportion to the
    product of their sizes.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows. The closest pairs are chosen repeatedly, so rows repeat when the classes are small.
    n_candidates : int, default=10
        Rows drawn from each class. All rows of a smaller class are used.

    Examples
    --------
    >>> from usvm.universum import MeanOfClosest
    >>> MeanOfClosest(1).generate([[0], [4], [6], [20]], ["no", "no", "yes", "yes"])
    array([[5.]])
    """

    n_samples: int = 1000
    _: KW_ONLY
    n_candidates: int = 10

    def _generate(self, X: Rows, codes: Array, rng: Generator) -> Rows:
        _check_n_samples(self.n_samples, _bytes_per_row(X, n_mixed=2))
        with checking_input():
            check_scalar(self.n_candidates, "n_candidates", Integral, min_val=1)
        width = min(self.n_candidates, int(np.bincount(codes).max()))
        classes = codes[_draw_pairs(codes, self.n_samples, rng)]
        left, right = (_draw_members(codes, side, width, rng) for side in classes.T)
        # Distances come from dot products, which lose precision if the data has a large offset.
        centred = X if is_sparse(X) else X - X.mean(axis=0)
        # If the draws overlap heavily, they share one large matrix product. Otherwise use small blocks.
        overlap = np.unique(left).size * np.unique(right).size <= 16 * left.size * width
        step = max(1, 2**22 // width**2 if overlap else 128 // width)
        blocks = (slice(start, start + step) for start in range(0, self.n_samples, step))
        return _mix(X, np.vstack([_closest_pairs(centred, left[b], right[b]) for b in blocks]), 0.5)


@dataclass(eq=False, repr=False)
class FeatureResampling(_BaseGenerator):
    """Rows whose features are drawn one by one from their training values: the paper's U_Gen.

    Each feature keeps its distribution, but becomes independent of the other features and of the labels.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows.

    Examples
    --------
    >>> from usvm.universum import FeatureResampling
    >>> rows = FeatureResampling(100).generate([[0, 0], [1, 1]], ["no", "yes"], random_state=0)
    >>> sorted(set(map(tuple, rows.tolist())))
    [(0.0, 0.0), (0.0, 1.0), (1.0, 0.0), (1.0, 1.0)]
    """

    n_samples: int = 1000

    def _generate(self, X: Rows, codes: Array, rng: Generator) -> Rows:
        _check_n_samples(self.n_samples, _bytes_per_row(X))
        if is_sparse(X):
            return _resample_sparse_columns(sparse.csc_matrix(X), self.n_samples, rng)
        # One flat index per entry gathers three times as fast as a row and a column index.
        n_rows, n_features = X.shape
        entries = rng.integers(n_rows, size=(self.n_samples, n_features)) * n_features + np.arange(n_features)
        return np.asarray(X.take(entries))


@dataclass(eq=False, repr=False)
class UniformNoise(_BaseGenerator):
    """Rows uniform between each feature's least and greatest training value: the paper's U_Noise.

    This is the control, a Universum that is not expected to help. Its rows are always dense.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows.

    Examples
    --------
    >>> from usvm.universum import UniformNoise
    >>> UniformNoise(5).generate([[0, 0], [2, 4]], ["no", "yes"], random_state=0).shape
    (5, 2)
    """

    _fills_empty_columns = True

    n_samples: int = 1000

    def _generate(self, X: Rows, codes: Array, rng: Generator) -> Rows:
        advice = "Noise is dense: lower n_samples, or use FeatureResampling, which keeps sparse rows sparse."
        _check_n_samples(self.n_samples, 8 * X.shape[1], advice)
        if is_sparse(X):
            matrix = sparse.csr_matrix(X)
            low, high = matrix.min(axis=0).toarray(), matrix.max(axis=0).toarray()
        else:
            low, high = X.min(axis=0), X.max(axis=0)
        rows = rng.random((self.n_samples, X.shape[1]))
        rows *= high - low
        rows += low
        return rows


@dataclass(eq=False, repr=False)
class UnitVectors(_BaseGenerator):
    """One row along each feature's axis, which penalises the use of that feature: the paper's U_L1.

    For a linear model f(s·eₖ) = s·wₖ + b, so without an intercept the Universum loss at ε = 0 is the L1 norm
    of w. With an intercept, the pair ±s·eₖ costs 2·max(s·abs(wₖ), abs(b)). That still pulls wₖ towards zero
    rather than towards −b/s, and it approaches the L1 norm as the vectors get longer. This is why the
    defaults are long vectors of both signs.

    Parameters
    ----------
    scale : float or "auto", default="auto"
        Length s of the vectors. ``"auto"`` is twice the root-mean-square length of the training rows. That is
        a compromise: a linear model that needs its intercept does better with longer vectors, while an RBF
        kernel, which barely responds to rows far from the data, does better with half that length. The paper
        uses 1.
    both_signs : bool, default=True
        Whether the vectors are followed by their negatives. The paper has the positive ones only.

    Examples
    --------
    >>> from usvm.universum import UnitVectors
    >>> UnitVectors(scale=1, both_signs=False).generate([[0, 0], [2, 4]], ["no", "yes"])
    array([[1., 0.],
           [0., 1.]])
    """

    _fills_empty_columns = True

    _: KW_ONLY
    scale: float | Literal["auto"] = "auto"
    both_signs: bool = True

    def _generate(self, X: Rows, codes: Array, rng: Generator) -> Rows:
        if self.both_signs not in (True, False):
            raise InputError(f"both_signs must be True or False, not {self.both_signs!r}.")
        if self.scale == "auto":
            scale = 2 * float(np.sqrt(row_norms(X, squared=True).mean())) or 1.0
        elif isinstance(self.scale, Real) and 0 < self.scale < np.inf:
            scale = float(self.scale)
        else:
            raise InputError(f'scale must be "auto" or a finite positive number, not {self.scale!r}.')
        signs = [[1.0], [-1.0]] if self.both_signs else [[1.0]]
        rows: SparseRows = sparse.kron(signs, scale * sparse.identity(X.shape[1]), format="csr")
        if is_sparse(X):
            return rows
        _check_n_samples(
            rows.shape[0], 8 * X.shape[1], "Pass X as a sparse matrix to get sparse unit vectors."
        )
        return rows.toarray()


def _bytes_per_row(X: Rows, n_mixed: int = 1) -> float:
    """Estimate the size of a row mixed from rows of X; a sparse entry is a value and a column number."""
    return float(12 * n_mixed * X.nnz / X.shape[0] + 4 if is_sparse(X) else 8 * X.shape[1])


def _check_n_samples(n_samples: int, bytes_per_row: float, advice: str = "Lower n_samples.") -> None:
    """Refuse a number of rows that is not positive or is too large, before anything is allocated."""
    with checking_input():
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
    gib = n_samples * bytes_per_row / 2**30
    if gib > _MAX_GIB:
        raise InputError(
            f"{n_samples:,} Universum rows would take {gib:,.1f} GiB of memory; the limit is {_MAX_GIB} GiB. "
            + advice
        )


def _draw_pairs(codes: Array, n_pairs: int, rng: Generator) -> Array:
    """Draw pairs of rows (lower class, higher class), using every pair before any is used again."""
    order = np.argsort(codes, kind="stable")
    # In class order, a row's partners are all the rows after its class. So the pairs can be numbered
    # without listing them: row i's pairs have the numbers from ends[i − 1] to ends[i] − 1.
    ends = np.cumsum(len(codes) - np.cumsum(np.bincount(codes))[codes[order]])
    total = int(ends[-1])
    if total == 0:
        raise InputError("Averaging needs rows of two different classes, but y has only one class.")
    rounds, rest = divmod(n_pairs, total)
    numbers = np.concatenate([np.arange(rounds * total) % total, rng.choice(total, rest, replace=False)])
    rng.shuffle(numbers)
    first = np.searchsorted(ends, numbers, side="right")
    pairs: Array = order[np.column_stack([first, len(codes) - (ends[first] - numbers)])]
    return pairs


def _draw_members(codes: Array, classes: Array, width: int, rng: Generator) -> Array:
    """Draw ``width`` distinct rows of each listed class; a smaller class gives all its rows, some twice."""
    counts = np.bincount(codes)
    sizes, starts = counts[classes, None], (np.cumsum(counts) - counts)[classes, None]
    # Floyd's sampling without replacement, for all the draws at once.
    limits = np.maximum(sizes, width) - width + np.arange(width)
    picks = rng.integers(limits + 1)
    for k in range(1, width):
        taken = (picks[:, :k] == picks[:, [k]]).any(axis=1)
        picks[taken, k] = limits[taken, k]
    members: Array = np.argsort(codes, kind="stable")[starts + picks % sizes]
    return members


def _closest_pairs(X: Rows, left: Array, right: Array) -> Array:
    """For each i, find the closest pair between the rows ``left[i]`` and the rows ``right[i]``."""
    (a, in_a), (b, in_b) = (np.unique(side, return_inverse=True) for side in (left, right))
    A, B = X[a], X[b]
    distances = -2 * safe_sparse_dot(A, B.T, dense_output=True)
    distances += row_norms(A, squared=True)[:, None]
    distances += row_norms(B, squared=True)
    n, width = left.shape
    candidates = distances[in_a.reshape(n, width, 1), in_b.reshape(n, 1, width)]
    i, j = np.divmod(candidates.reshape(n, -1).argmin(axis=1), width)
    return np.column_stack([left[np.arange(n), i], right[np.arange(n), j]])


def _mix(X: Rows, pairs: Array, weight: float) -> Rows:
    """Return (1 − weight)·first + weight·second for each pair of rows, dense or sparse as X is."""
    n = len(pairs)
    shares = np.tile([1.0 - weight, weight], n)
    mixed: Rows = sparse.csr_matrix((shares, pairs.ravel(), 2 * np.arange(n + 1)), shape=(n, X.shape[0])) @ X
    return mixed


def _resample_sparse_columns(X: SparseRows, n_samples: int, rng: Generator) -> Rows:
    """Resample each column of a CSC matrix, visiting only the non-zero entries of the result."""
    stored = np.diff(X.indptr)
    # A column's entries are non-zero with equal probability, so the steps between non-zeros are geometric.
    columns = np.flatnonzero(stored)
    rows = np.full(len(columns), -1)
    found = [np.empty((2, 0), dtype=np.int64)]
    while len(columns):
        rows = rows + rng.geometric(stored[columns] / X.shape[0])
        inside = rows < n_samples
        rows, columns = rows[inside], columns[inside]
        found.append(np.array([rows, columns]))
    rows, columns = np.hstack(found)
    values = X.data[X.indptr[columns] + rng.integers(stored[columns])]
    resampled: Rows = sparse.csr_matrix((values, (rows, columns)), shape=(n_samples, X.shape[1]))
    return resampled
