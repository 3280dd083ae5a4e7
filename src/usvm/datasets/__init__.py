"""The synthetic problems and the real data sets of the Universum literature."""

from usvm.datasets._real import (
    load_emnist,
    load_mnist,
    load_mnist_sample,
    load_newsgroups,
    load_rcv1,
    load_winmac,
)
from usvm.datasets._synthetic import make_and, make_hypercube, make_xor

__all__ = [
    "load_emnist",
    "load_mnist",
    "load_mnist_sample",
    "load_newsgroups",
    "load_rcv1",
    "load_winmac",
    "make_and",
    "make_hypercube",
    "make_xor",
]
