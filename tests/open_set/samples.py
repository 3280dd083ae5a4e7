"""Small problems with rows of no class."""

import numpy as np


def clusters(classes=3, each=20, others=40, width=5, seed=0):
    """Gaussian classes at 4 along their own axes, and a Universum at 4 along the last."""
    random = np.random.default_rng(seed)
    y = np.tile(np.arange(classes), each)
    centres = 4 * np.eye(width)
    return (
        centres[y] + random.normal(size=(len(y), width)),
        y,
        centres[-1] + random.normal(size=(others, width)),
    )


def strangers(count=200, width=5):
    """Rows of a kind that `clusters` never gives."""
    return np.random.default_rng(99).normal(size=(count, width)) - 4 * np.eye(width)[0]
