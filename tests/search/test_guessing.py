"""A model that has learnt nothing says so."""

import warnings

import numpy as np
import pytest

from tests.solver.samples import blobs
from usvm import OpenSetClassifier, UniversumSVCCV


@pytest.mark.parametrize("kind", [UniversumSVCCV, OpenSetClassifier])
def test_noise_gets_a_warning_and_signal_none(kind):
    X, y, _ = blobs(120)
    with pytest.warns(UserWarning, match="no better than always predicting the largest class, .well"):
        kind(random_state=0).fit(X, np.where(np.arange(120) < 30, "ill", "well"))
    with warnings.catch_warnings(action="error"):
        kind(random_state=0).fit(X, y)


def test_a_rare_class_that_is_found_gets_no_warning():
    y = np.arange(400) < 30
    X = np.random.default_rng(0).normal(size=(400, 2)) + y[:, None]
    with warnings.catch_warnings(action="error"):
        UniversumSVCCV(scoring="roc_auc").fit(X, y)
        UniversumSVCCV().fit(X[27:127] + 20 * y[27:127, None], y[27:127])
