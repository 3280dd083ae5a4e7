"""From a sample to a rejector, and to the scores that new rows of its classes can expect."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline

from usvm._errors import InputError
from usvm._evaluation.splits import split_rows
from usvm._open_set.rejector import Rejector, Rule, Training
from usvm._open_set.sample import Sample
from usvm._open_set.threshold import KnownScores
from usvm._rows import as_rows, subset
from usvm._types import Array, RawRows, Rows

_FOLDS = 5  # in which a preprocessor is refitted
_FEW_ROWS = 500  # a row's part in the columns' scales matters up to here, and up to two rows for each column
_ROUNDING = 1e-6  # of a score, at most
_PAIRED_ROWS = 500  # scores that estimate what one more unit is worth, from several pairings if need be


def fit_rejector(sample: Sample, preprocessor: Any, rule: Rule) -> tuple[Rejector, KnownScores]:
    """The rejector of the rows that a fitted preprocessor, or None, makes of the sample."""
    # Without its class's only unit, a row would stand for a stranger.
    judged = sample.system & (sample.class_units > 1)
    if not judged.any():
        unit = "groups" if sample.groups is not None else "different rows"
        raise InputError(
            f"The threshold comes from held-out rows, so a class needs at least two {unit}; "
            "every class has 1 sample only."
        )
    training = _train(sample, preprocessor, rule)
    scores = held_out_scores(training, sample)
    scores += _worth_of_a_unit(training, sample, scores, judged)
    if _learns_from_rows(preprocessor, len(sample.y)):
        scores -= _flattery(training, sample, preprocessor, rule)
    # No correction may lift a row past its own fitted score, which all its copies among new rows will get.
    scores[sample.system] = np.minimum(scores[sample.system], training.fitted() - _ROUNDING)
    return training.rejector, KnownScores(scores[judged], sample.weights[judged], sample.units[judged])


def held_out_scores(training: Training, sample: Sample, blocks: Array | None = None) -> Array:
    """Each row's score without its unit, or without all units of the same number in `blocks`."""
    units = np.append(sample.units, sample.universum_units())
    if blocks is not None:
        units = np.where(units < 0, units, blocks[units])
    scores = np.zeros(len(sample.y))
    scores[sample.system] = training.held_out(units)
    return scores


def best_preprocessor(sample: Sample, preprocessors: list[Any]) -> Any:
    """Of fitted preprocessors, the one that sets the Universum furthest apart; without one, the first."""
    if len(preprocessors) == 1 or not any(map(len, sample.universum.pools.values())):
        return preprocessors[0]

    def separation(preprocessor: Any) -> float:
        rejector, known = fit_rejector(sample.without_universum(), preprocessor, Rule())
        outside = map(rejector.scores, sample.universum_rows(preprocessor, rejector.rows.shape[1]))
        scores = np.concatenate([known.scores, *outside])
        return float(roc_auc_score(np.arange(len(scores)) < len(known.scores), scores))

    return max(preprocessors, key=separation)


def transformed(preprocessor: Any, X: RawRows) -> Rows:
    return as_rows(X if preprocessor is None else preprocessor.transform(X))


def _train(sample: Sample, preprocessor: Any, rule: Rule) -> Training:
    X = transformed(preprocessor, sample.X)
    return Training(X, sample.codes, sample.system, sample.universum_rows(preprocessor, X.shape[1]), rule)


def _worth_of_a_unit(training: Training, sample: Sample, scores: Array, judged: Array) -> float:
    """How much higher the low scores are with the whole class than with one unit held out.

    This is the jackknife: hold out a second unit of the class, and see how far they fall. A score grows about
    as the logarithm of the class's k units, so the step to k is (k − 2)/(k − 1) of the step before it.
    """
    classes = np.zeros(sample.units.max() + 1, int)
    classes[sample.units] = sample.codes
    sizes, k = np.bincount(classes), sample.class_units[judged]
    random, gains = np.random.default_rng(0), []
    for _ in range(int(np.clip(_PAIRED_ROWS // len(k), 1, 5))):
        order = np.lexsort((random.random(len(classes)), classes))
        first = (np.cumsum(sizes) - sizes)[classes]
        place = np.argsort(order) - first
        paired = (place // 2 < sizes[classes] // 2)[sample.units][judged]
        lower = held_out_scores(training, sample, first + place // 2)[judged]
        level = scores[judged] + lower
        low = paired & (level <= np.quantile(level, 0.25))
        gains += list(((scores[judged] - lower) * (k - 2) / (k - 1))[low])
    return float(np.mean(gains)) if gains else 0.0


def _learns_from_rows(preprocessor: Any, n_rows: int) -> bool:
    """Whether one row may change it enough to matter to that row's score."""
    if isinstance(preprocessor, Pipeline):
        return any(_learns_from_rows(step, n_rows) for _, step in preprocessor.steps)
    if getattr(preprocessor, "ignores_labels", False):
        return bool(getattr(preprocessor, "scale", False)) and n_rows <= min(
            _FEW_ROWS, 2 * preprocessor.n_features_in_
        )
    return preprocessor is not None


def _flattery(training: Training, sample: Sample, preprocessor: Any, rule: Rule) -> Array:
    """How much each held-out row's score owes to the preprocessor's having been fitted on that row."""
    folds, refitted_scores = np.zeros(sample.units.max() + 1, int), np.zeros(len(sample.y))
    for number, (train, held) in enumerate(split_rows(_FOLDS, sample.X, sample.y, sample.groups, seed=0)):
        folds[sample.units[held]] = number
        part = sample.part(train, held)
        refitted = clone(preprocessor).fit(part.X, part.y)
        rows = transformed(refitted, subset(sample.X, held))
        refitted_scores[held] = _train(part, refitted, rule).rejector.scores(rows)
    return np.asarray(held_out_scores(training, sample, folds) - refitted_scores)
