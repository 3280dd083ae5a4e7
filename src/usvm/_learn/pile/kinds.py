"""Clustering a pile into *kinds*: the communities of its graph. See docs/methods/labelling.md."""

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from usvm._learn.pile.graph import edge_weights
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.distances import centred

_STEPS, _COLUMNS = 16, 128  # steps of the random walk that embeds each row, and the embedding's width
_PARTS, _PARTS_OF_A_KIND, _ROWS_OF_A_PART = 100, 3, 4  # set the number of k-means parts before merging
_RESOLUTION = 3  # two parts are merged if they share this many times the edges expected by chance
_FLATTENING = 0.25  # edge weights are raised to this power for merging, so a few strong edges cannot decide
_LARGEST = 0.06  # caps a part's share of the edges in that test, or a large cluster would stay in pieces
USUAL_KINDS = 10  # if fewer clusters are wanted, the cap falls in proportion, giving broader clusters


def communities(rows: Rows, n_wanted: int, seed: int) -> tuple[Array, Array]:
    """Return each row's community number, and how typical of its community the row is, from 0 to 1."""
    weights = edge_weights(centred(rows))
    walk = normalize(weights, "l1")
    n_parts = min(max(_PARTS, _PARTS_OF_A_KIND * n_wanted), max(rows.shape[0] // _ROWS_OF_A_PART, 1))
    places = np.random.default_rng(seed).standard_normal((rows.shape[0], _COLUMNS), np.float32)
    for _ in range(_STEPS):
        places = walk @ places
    parts = KMeans(n_parts, n_init=1, random_state=seed).fit_predict(normalize(places))
    members = _members(parts)
    between = (members.T @ weights.power(_FLATTENING) @ members).toarray()
    found = _merged(between, _LARGEST * min(n_wanted / USUAL_KINDS, 1))[parts]
    members = _members(found)
    returning = np.asarray((walk @ (walk @ members)).multiply(members).sum(axis=1)).ravel()
    strength = np.asarray(weights.sum(axis=1)).ravel()
    return found, returning * (0.5 + 0.5 * strength / strength.max())


def _members(codes: Array) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def _merged(between: Array, largest: float) -> Array:
    """Given the total edge weight between each pair of parts, return the part that each is merged into."""
    between, into = between / between.sum(), np.arange(len(between))
    while True:
        totals = between.sum(axis=1)
        larger = np.minimum(np.maximum.outer(totals, totals), largest)
        ratios = np.triu(between / (np.minimum.outer(totals, totals) * larger + 1e-30), 1)
        kept, gone = np.unravel_index(ratios.argmax(), ratios.shape)
        if ratios[kept, gone] < _RESOLUTION:
            return into
        between[kept] += between[gone]
        between[:, kept] += between[:, gone]
        between[gone] = between[:, gone] = 0
        into[into == gone] = kept
