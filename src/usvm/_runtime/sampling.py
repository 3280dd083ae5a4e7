"""Sampling rows, by class or by weight."""

import numpy as np

from usvm._runtime.types import Array

_FEWEST_SAMPLED = 3  # rows per class
_LIGHT = 0.1  # a row is light below this fraction of the usual weight


def places_in_class(codes: Array, random: np.random.Generator) -> Array:
    """Return each row's index, from 0, in a random ordering of the rows of its class."""
    sizes = np.bincount(codes)
    order = np.lexsort((random.random(len(codes)), codes))
    return np.asarray(np.argsort(order) - (np.cumsum(sizes) - sizes)[codes])


def class_sample(codes: Array, total: int, random: np.random.Generator, favours_rare: bool = True) -> Array:
    """Return the sorted indices of a stratified sample of about `total` rows, with a minimum per class."""
    sizes = np.bincount(codes)
    fewest = max(total // (4 * len(sizes)) if favours_rare else 0, _FEWEST_SAMPLED)
    taken = np.maximum(sizes * total // len(codes), fewest)
    return np.flatnonzero(places_in_class(codes, random) < taken[codes])


def weight_sample(codes: Array, weights: Array) -> Array:
    """Return a mask of the rows to use in steps that cannot take weights, such as a median or a generator.

    A light row is picked with a probability proportional to its weight, so that a weight near 0 acts like 0.
    All other rows are picked. The usual weight is the mean in the row's class, so that no class is lost. It
    is capped at 1, so that a few very heavy rows do not make the others light.
    """
    usual = np.minimum(np.bincount(codes, weights) / np.maximum(np.bincount(codes), 1), 1)
    chances = weights / np.maximum(_LIGHT * usual[codes], 1e-300)
    return np.random.default_rng(0).random(len(weights)) < chances if chances.min() < 1 else chances > 0


def capped(sizes: Array, total: int) -> Array:
    """Cap the sizes at one common level, so that they sum to at most `total`. The cap is never below 2."""
    ascending = np.sort(sizes)
    levels = (total - (np.cumsum(ascending) - ascending)) // np.arange(len(sizes), 0, -1)
    return np.minimum(sizes, levels.max(initial=2)) if sizes.sum() > total else sizes


def within_cap(codes: Array, total: int) -> Array:
    """Return a mask of about `total` rows, chosen by subsampling the largest classes."""
    places = places_in_class(codes, np.random.default_rng(0))
    return np.asarray(places < capped(np.bincount(codes), total)[codes])


def turns(codes: Array, blocks: Array, count: int) -> Array:
    """Assign each row to one of `count` folds, stratified by class. Rows of one block share a fold."""
    firsts, blocks = np.unique(blocks, return_index=True, return_inverse=True)[1:]
    return np.asarray(places_in_class(codes[firsts], np.random.default_rng(0))[blocks] % count)


def by_content(blocks: Array, keys: Array) -> Array:
    """Renumber the blocks by the sum of their rows' keys, so that random draws do not depend on row order."""
    blocks = np.unique(blocks, return_inverse=True)[1]
    return np.asarray(np.argsort(np.argsort(np.bincount(blocks, keys), kind="stable"))[blocks])
