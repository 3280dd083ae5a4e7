"""Samples of rows: class by class, or by weight."""

import numpy as np

from usvm._runtime.types import Array

_FEWEST_SAMPLED = 3  # rows of a class
_LIGHT = 0.1  # of the usual weight


def places_in_class(codes: Array, random: np.random.Generator) -> Array:
    """For each member of each class, its place from 0 in a random order of that class."""
    sizes = np.bincount(codes)
    order = np.lexsort((random.random(len(codes)), codes))
    return np.asarray(np.argsort(order) - (np.cumsum(sizes) - sizes)[codes])


def class_sample(codes: Array, total: int, random: np.random.Generator, favours_rare: bool = True) -> Array:
    """The ascending positions of about `total` rows: each class's share, or many or all of a rare class."""
    sizes = np.bincount(codes)
    fewest = max(total // (4 * len(sizes)) if favours_rare else 0, _FEWEST_SAMPLED)
    taken = np.maximum(sizes * total // len(codes), fewest)
    return np.flatnonzero(places_in_class(codes, random) < taken[codes])


def weight_sample(codes: Array, weights: Array) -> Array:
    """Picks the rows for whatever cannot weigh them, such as a rank, a median or a generator.

    All rows of an ordinary weight are picked, and a lighter one with a chance in proportion to its weight,
    so that a weight near 0 acts as 0 does. The ordinary weight is the mean of the row's class, so no class is
    lost; but at most 1, so that a few very heavy rows do not make the others light.
    """
    usual = np.minimum(np.bincount(codes, weights) / np.maximum(np.bincount(codes), 1), 1)
    chances = weights / np.maximum(_LIGHT * usual[codes], 1e-300)
    return np.random.default_rng(0).random(len(weights)) < chances if chances.min() < 1 else chances > 0


def capped(sizes: Array, total: int) -> Array:
    """The sizes, with the largest cut to one level so that they sum to at most `total`; but none below 2."""
    ascending = np.sort(sizes)
    levels = (total - (np.cumsum(ascending) - ascending)) // np.arange(len(sizes), 0, -1)
    return np.minimum(sizes, levels.max(initial=2)) if sizes.sum() > total else sizes


def within_cap(codes: Array, total: int) -> Array:
    """Picks about `total` rows, at the cost of the largest classes."""
    places = places_in_class(codes, np.random.default_rng(0))
    return np.asarray(places < capped(np.bincount(codes), total)[codes])


def turns(codes: Array, blocks: Array, count: int) -> Array:
    """For each row, one of `count` turns to be held out in. In each, every class gives up a few blocks."""
    firsts, blocks = np.unique(blocks, return_index=True, return_inverse=True)[1:]
    return np.asarray(places_in_class(codes[firsts], np.random.default_rng(0))[blocks] % count)


def by_content(blocks: Array, keys: Array) -> Array:
    """The blocks, numbered by their rows' keys. What is drawn by those numbers ignores the rows' order."""
    blocks = np.unique(blocks, return_inverse=True)[1]
    return np.asarray(np.argsort(np.argsort(np.bincount(blocks, keys), kind="stable"))[blocks])
