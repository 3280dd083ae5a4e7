"""The experiments of Cherkassky, Dhar and Dai: the manual's examples and histograms, and unequal costs."""

from reproductions import claims
from reproductions.cells import Cell
from reproductions.histograms import Histograms
from reproductions.samples import Hypercube, Mnist
from reproductions.tables import Line, Table
from usvm.datasets import load_mnist
from usvm.universum import RandomAveraging

_SEARCH = {"search": "published"}
_HYPERCUBE = Cell(Hypercube(1000), _SEARCH | {"kernel": "linear", "universum": RandomAveraging(1000)})


def _digit(digit: int, **search: object) -> Cell:
    return Cell(Mnist(1000, (digit,), 1000, unit_length=False), _SEARCH | search)


TABLES = [
    Table(
        "example1",
        "The manual's example 1: the hypercube",
        """
        There are 1000 uniform features, of which 200 are informative. The kernel is linear, and there are
        1000 validation rows, 5000 test rows and 1000 averages. The published errors are from Table III of
        Cherkassky, Dhar and Dai (2011).""",
        None,
        [Line(1000, "averages", 26.63, 26.89, _HYPERCUBE)],
        claims.no_gain,
    ),
    Table(
        "example2",
        "The manual's example 2: one digit as the Universum",
        """
        MNIST 5 against 8 with an RBF kernel; 1000 validation, 1000 Universum and 1,866 test rows. Our
        choice: pixels in [0, 1]. The published errors are from Table VI of Cherkassky, Dhar and Dai
        (2011).""",
        load_mnist,
        [
            Line(1000, f"digit {d}", 1.47, error, _digit(d))
            for d, error in {1: 1.31, 3: 1.01, 6: 1.12}.items()
        ],
        claims.each_helps,
    ),
    Table(
        "histograms",
        "The manual's histograms",
        """
        These are the decision values of a plain RBF SVM, tuned on 100 MNIST images of 5 and 8 that were
        sampled with seed 0. The manual does not say which data its Figure 1 shows, so our Figure 1 uses
        the data of Figure 2.""",
        load_mnist,
        exhibit=Histograms(),
    ),
    Table(
        "costs",
        "Unequal costs",
        """
        This experiment is from Dhar and Cherkassky (2015). Classifying a 5 as an 8 costs r, and the
        opposite mistake costs 1. The costs apply in training, tuning and testing, so the error is (r·FP +
        FN) / (r·n₋ + n₊). Our choice: the same sizes and scaling as in example 2.""",
        load_mnist,
        [
            Line(str(r), "digit 3", *errors, _digit(3, class_weight={5: r, 8: 1}, epsilons=[0]))
            for r, errors in {0.5: (1.31, 0.95), 0.2: (1.45, 0.97), 0.1: (1.13, 0.80)}.items()
        ],
        claims.helps_at_each_cost,
        "r",
    ),
]
