import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from usvm._evaluation.copies import copies
from usvm._evaluation.splits import split_rows

NOISE = np.tile(np.random.default_rng(0).normal(size=(50, 4)), (4, 1))


@pytest.mark.parametrize(
    "X",
    [
        NOISE,
        NOISE.tolist(),
        sp.csr_matrix(NOISE),
        pd.DataFrame(NOISE).assign(kind="a"),
        list(map(str, NOISE)),
    ],
    ids=["array", "list", "sparse", "frame", "texts"],
)
def test_copies_stay_on_one_side(X):
    assert (copies(X) == np.arange(200) % 50).all()
    splits = split_rows(5, X, np.arange(200) % 2, None, seed=0)
    assert [len(held) for _, held in splits] == [40] * 5
    assert not any(set(train % 50) & set(held % 50) for train, held in splits)


@pytest.mark.parametrize("width", [1, 2, 4])
def test_rows_of_a_few_coarse_columns_coincide_and_are_no_copies(width):
    assert copies(np.random.default_rng(0).integers(3, size=(200, width))) is None
