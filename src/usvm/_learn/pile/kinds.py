"""The kinds of rows in a pile: the communities of its graph. docs/methods/labelling.md has the method."""

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from usvm._learn.pile.graph import edge_weights
from usvm._runtime.types import Array, Rows
from usvm._solver.kernels.distances import centred

_STEPS, _COLUMNS = 16, 128  # of the random walk that places each row, and of those places
_PARTS, _PARTS_OF_A_KIND, _ROWS_OF_A_PART = 100, 3, 4  # that the pile is first cut into
_RESOLUTION = 3  # two parts are merged if they share so many times the edges that chance would give them
_FLATTENING = 0.25  # the power of the edges' weights there, or a few strong edges would make a kind
_LARGEST = 0.06  # a part's share of all edges, as chance counts it, or a large kind would stay in pieces
USUAL_KINDS = 10  # with fewer wanted, that share is lower in proportion, and the kinds are broader


def communities(rows: Rows, n_wanted: int, seed: int) -> tuple[Array, Array]:
    """A number for each row's community, and how typical of it the row is, from 0 to 1."""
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
    """From the weight of the edges between each two parts, the part that each is merged into."""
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
