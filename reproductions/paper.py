"""Tables 1 to 7 of Weston et al. (2006), "Inference with the Universum", with their published errors."""

from string import ascii_lowercase, ascii_uppercase, digits

from reproductions import claims
from reproductions.cells import Cell
from reproductions.correlations import Correlations
from reproductions.samples import OTHER_DIGITS, Letters, Mnist, Reuters, Toy, WinMac
from reproductions.tables import Line, Table
from usvm.datasets import load_emnist, load_mnist, load_rcv1, load_winmac
from usvm.universum import FeatureResampling, MeanOfClosest, RandomAveraging, UniformNoise, UnitVectors

_MNIST_SEARCH = {
    "search": "published",
    "Cs": [10],
    "gammas": [1, 2, 4],
    "ratios": [0.01, 0.1],
    "epsilons": [0.05],
}


def _mnist(n_train: int, generator: object) -> Cell:
    return Cell(Mnist(n_train), _MNIST_SEARCH | {"universum": generator})


def _table1() -> Table:
    published = {  # SVM, then in the order of the cells
        500: (1.96, 1.95, 1.60, 1.72, 1.68),
        1000: (1.38, 1.37, 1.10, 1.17, 0.99),
        2000: (0.99, 0.99, 0.75, 0.81, 0.73),
        3000: (0.83, 0.82, 0.55, 0.64, 0.57),
    }
    lines = []
    for n, (svm, *errors) in published.items():
        cells = {
            "noise": _mnist(n, UniformNoise(3000)),
            "other digits": Cell(Mnist(n, OTHER_DIGITS, 3000), _MNIST_SEARCH),
            "resampled pixels": _mnist(n, FeatureResampling(3000)),
            "averages": _mnist(n, RandomAveraging(3000)),
        }
        for (name, cell), error in zip(cells.items(), errors, strict=True):
            lines.append(Line(n, name, svm, error, cell))
    protocol = """
        MNIST 5 against 8 with an RBF kernel, tested on all 1,866 test images. The Universums are the
        paper's U_Noise, U_Rest, U_Gen and U_Mean. Our choices: images scaled to unit length, balanced
        training sets, 1000 validation rows, and 3000 Universum rows. The generators work on the scaled
        training rows, and the generated rows are not scaled again."""
    title = "Table 1: four Universums on MNIST"
    return Table("table1", title, protocol, load_mnist, lines, claims.all_but_noise_help, curve=True)


def _table2() -> Table:
    lines = [
        Line(m, "averages", 0.83, error, _mnist(3000, RandomAveraging(m)))
        for m, error in {500: 0.66, 1000: 0.64, 3000: 0.60, 5000: 0.57, 10000: 0.58}.items()
    ]
    title, protocol = "Table 2: the size of the Universum", "As Table 1, with 3000 training rows."
    return Table(
        "table2", title, protocol, load_mnist, lines, claims.more_rows_help, "Universum rows", curve=True
    )


def _table3() -> Table:
    published = {  # all training rows, 1000, 200
        0: (0.27, 0.97, 3.03),
        1: (0.16, 1.01, 2.95),
        2: (0.21, 0.94, 3.21),
        3: (0.05, 0.62, 2.97),
        4: (0.21, 0.93, 3.03),
        6: (0.16, 0.84, 2.40),
        7: (0.16, 1.08, 3.23),
        9: (0.21, 0.89, 2.78),
    }
    search = _MNIST_SEARCH | {"gammas": [2], "ratios": [0.001, 0.01], "epsilons": [0.1]}
    lines = [
        Line(n or "all", f"digit {digit}", svm, row[k], Cell(Mnist(n, (digit,)), search, 10 if n else 1))
        for k, n, svm in [(2, 200, 3.03), (1, 1000, 1.19), (0, None, 0.21)]
        for digit, row in published.items()
    ]

    protocol = """
        As in Table 1, but the Universum is all training images of one digit, about 6000. The paper
        reports "the best test error", which suggests that it chose parameters on the test rows. We choose
        them on validation rows, so compare the ranking of the digits and not the error rates. "All" means
        the 10,272 training rows that are not used for validation, and is run only once; one test image is
        0.05 percentage points. We interpret the paper's ρ as Pearson's correlation between two images,
        averaged over all pairs."""
    title = "Table 3: which digit helps"
    return Table(
        "table3", title, protocol, load_mnist, lines, claims.three_and_six_lead, exhibit=Correlations()
    )


def _table4() -> Table:
    published = {
        50: (21.1, 15.7, 19.4),
        100: (13.1, 12.7, 12.6),
        200: (11.0, 10.2, 10.8),
        500: (8.6, 8.2, 8.6),
        1000: (7.6, 7.6, 7.6),
    }
    search = {
        "search": "grid",
        "Cs": [1, 10, 100],
        "gammas": [1 / 16, 1 / 4, 1],
        "ratios": [0.001, 0.01, 0.1, 1],
        "epsilons": [0.02, 0.1],
    }
    lines = []
    for n, (svm, real, closest) in published.items():
        generated = Cell(Reuters(n), search | {"universum": MeanOfClosest()}, tune_once=True)
        lines.append(Line(n, "M14", svm, real, Cell(Reuters(n, "M14"), search, tune_once=True)))
        lines.append(Line(n, "means of closest", svm, closest, generated))
    protocol = """
        Reuters RCV1-v2 (Lewis, Yang, Rose and Li, 2004): C15 against the rest of CCAT, with an RBF
        kernel. As in the paper, the stories are split once into a training pool, a validation set and a
        test set, in the proportions 6000:2000:5310. The parameters are chosen on the first training set
        sampled from the pool, and are then used for all ten. The standard errors therefore do not include
        the variation due to that one choice. The stories are not the same sample as the paper's. The
        Universum M14 is the stories of topic M14 that are not in CCAT."""
    title = "Table 4: Reuters news"
    return Table("table4", title, protocol, load_rcv1, lines, claims.gain_fades, curve=True)


def _winmac(
    name: str, n_averaged: int | None = None, unit_length: bool = False, **changes: object
) -> list[Line]:
    published = {10: (45.2, 33.0), 25: (31.7, 24.3), 50: (20.3, 15.2), 75: (14.7, 12.3), 100: (11.7, 11.0)}
    search = {
        "search": "published",
        "kernel": "linear",
        "Cs": [1, 10, 100],
        "ratios": [0.001, 0.01, 0.1, 1],
        "epsilons": [0, 0.1],
    }
    return [
        Line(n, name, *errors, Cell(WinMac(n, n_averaged or n, unit_length), search | changes))
        for n, errors in published.items()
    ]


def _table5() -> Table:
    lines = [
        *_winmac("averages that use extra labels", n_averaged=1000),
        *_winmac("plain averages"),
        *_winmac("averages of unit length", unit_length=True),
    ]
    lines.sort(key=lambda line: line.setting)
    protocol = """
        WinMac, two of Ken Lang's 20 Newsgroups, with a linear kernel. Our choices: in each repetition,
        the training rows are sampled from a pool of 1000 posts, and there are 300 validation posts, 646
        test posts and 1000 averages. No validation or test post is used in an average.

        The paper does not say how it made the averages, so the table has three readings of it. "Plain
        averages" are averages of the training rows. "Averages of unit length" are the same, rescaled to
        the length of a post. "Averages that use extra labels" are made from the whole pool. They use
        labels that the plain SVM never sees, so that comparison is not fair."""
    return Table("table5", "Table 5: WinMac", protocol, load_winmac, lines, claims.by_reading, curve=True)


def _table5_control() -> Table:
    protocol = """
        This control experiment is not in the paper. For a linear model, the average of two posts on
        opposite margins already has f = 0, so it adds no constraint. If that average is scaled by s, it
        has f = (1 − s)·b, and so pulls the intercept b towards zero. To test whether this explains the
        gain, both models of Table 5 are fitted here with `fit_intercept=False`."""
    lines = _winmac("averages of unit length", unit_length=True, fit_intercept=False)
    return Table(
        "table5b", "Table 5 without an intercept", protocol, load_winmac, lines, claims.intercept_explains
    )


def _table6() -> Table:
    published = {
        20: (9.93, 8.75, 8.79, 8.37),
        50: (5.71, 5.09, 5.52, 5.56),
        100: (5.16, 4.21, 4.88, 4.26),
        150: (4.53, 3.89, 3.65, 3.97),
        200: (3.85, 3.39, 2.84, 3.49),
    }
    characters = {"lower case": ascii_lowercase[2:], "upper case": ascii_uppercase[2:], "digits": digits}
    search = {
        "search": "published",
        "kernel": "poly",
        "coef0": 1,
        "gammas": [1],
        "degrees": [2, 3, 4, 5],
    }
    lines = [
        Line(n, name, svm, error, Cell(Letters(n, characters[name]), search))
        for n, (svm, *errors) in published.items()
        for name, error in zip(characters, errors, strict=True)
    ]
    protocol = """
        Handwritten "a" against "b", scaled to unit length, with the kernel (x·y + 1)ᵈ, 200 validation
        rows and 1500 Universum rows. We use EMNIST (Cohen, Afshar, Tapson and van Schaik, 2017) in place
        of the paper's ABCDETC data, so compare the gains and not the error rates. EMNIST has no symbols,
        so the last row of the paper's table is not tested. Our choices: 700 images of each letter, split
        at random, and 1000 test rows."""
    title = "Table 6: handwritten letters"
    return Table("table6", title, protocol, load_emnist, lines, claims.each_helps_on_other_data, curve=True)


def _table7() -> Table:
    linear = {"linear": (16.0, 6.2), "poly": (15.6, 6.2), "rbf": (14.4, 6.3)}
    published = {
        "AND": linear,
        "sum": linear,
        "XOR": {"linear": (49.2, 48.5), "poly": (23.0, 12.1), "rbf": (23.8, 19.2)},
    }
    kernels: dict[str, dict[str, object]] = {
        "linear": {},
        "poly": {"coef0": 1, "gammas": [1], "degrees": [1, 2]},
        "rbf": {"gammas": [1 / 64, 1 / 16, 1 / 4]},
    }
    search = {"search": "grid", "Cs": [0.1, 1, 10, 100], "ratios": [0.1, 0.3, 1, 3, 10], "epsilons": [0]}
    generators = {
        "the paper's vectors": UnitVectors(scale=1, both_signs=False),
        "our vectors": UnitVectors(),
    }
    lines = [
        Line(
            f"{problem}, {kernel}",
            name,
            *errors,
            Cell(Toy(problem), search | kernels[kernel] | {"kernel": kernel, "universum": generator}),
        )
        for problem, by_kernel in published.items()
        for kernel, errors in by_kernel.items()
        for name, generator in generators.items()
    ]
    protocol = """
        Only two features are informative, out of 20 (AND) or 6 (XOR). There are 50 training, 200
        validation and 1000 test rows. Our choices: features uniform in [−1, 1], an intercept, and all
        parameters tuned together. The paper's Universum is the unit vectors eₖ. Our vectors,
        `UnitVectors()`, are longer and have both signs (see [Generators](generators.md)).

        The paper's linear problem cannot be the AND of two uniform features that are each cut at the
        midpoint. On that problem no linear classifier has an error rate below 1/12, or 8.3%, yet the
        paper reports 6.2%. The table therefore adds a truly linear problem, "sum", whose label is the
        sign of x₁ + x₂, and compares it with the same published figures."""
    return Table(
        "table7", "Table 7: feature selection", protocol, None, lines, claims.by_problem, "problem, kernel"
    )


TABLES = [_table1(), _table2(), _table3(), _table4(), _table5(), _table5_control(), _table6(), _table7()]
