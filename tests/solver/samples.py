"""Small seeded data sets for the tests of the solver and of everything built on it."""

import numpy as np


def blobs(n=40, m=15, width=3, classes=2, seed=0, apart=1.5):
    """Overlapping Gaussian classes with labels in rotation, and a Universum around their middle."""
    random = np.random.default_rng(seed)
    centres, y = apart * np.eye(classes, width) + 0.2, np.arange(n) % classes
    X = centres[y] + random.normal(size=(n, width))
    return X, y, centres.mean(axis=0) + 0.7 * random.normal(size=(m, width))


class Recorder:
    """A generator that notes the rows and labels it is shown, in a list that its clones share."""

    def __init__(self):
        self.seen = []

    def __deepcopy__(self, memo):
        return self

    def generate(self, X, y, random_state=None):
        self.seen.append((X.copy(), y.copy()))
        return (X[:4] + X[-4:]) / 2
