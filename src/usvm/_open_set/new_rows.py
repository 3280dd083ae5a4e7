"""The scores that new rows of the classes can expect: held-out scores, with two corrections."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from usvm._errors import InputError
from usvm._estimators.classifier import steps_of
from usvm._evaluation.encoding import Encoding
from usvm._evaluation.splits import folds
from usvm._evaluation.threshold import KnownScores
from usvm._examples import Examples
from usvm._model.rejector import Rejector
from usvm._open_set.fitting import Formula, RejectorFit
from usvm._open_set.lifts import lifted
from usvm._open_set.with_pile import PileFit
from usvm._sampling import places_in_class
from usvm._task.task import Task
from usvm._types import Array

_FEW_ROWS = 500  # a row's part in the columns' scales matters up to here, and up to two rows for each column
_ROUNDING = 1e-6  # of a score, at most
_PAIRED_ROWS = 500  # scores that estimate what one more unit is worth, from several pairings if need be


class Fitted(NamedTuple):
    rejector: Rejector
    known: KnownScores  # that new rows of the classes can expect
    pile_share: float | None


def fit_rejector(task: Task, encoding: Encoding, formula: Formula) -> Fitted:
    """The task must be thinned."""
    fit, units = _fit(task, encoding, formula), task.labelled.units
    counts = units_of_class(fit.scored)
    judged = counts > 1  # without its class's only unit, a row would stand for a stranger
    if not judged.any():
        unit = "groups" if fit.scored.groups is not None else "different rows"
        raise InputError(
            f"The threshold comes from held-out rows, so a class needs at least two {unit}; "
            "every class has 1 sample only."
        )
    lifts, scores = lifted(lambda lifts: fit.held_out(units, lifts), fit.scored, judged)
    fit.rejector, scored = replace(fit.rejector, lifts=lifts), fit.scored.where(judged)
    scores += _worth_of_a_unit(fit, task.labelled, scores, counts)
    if _learns_from_rows(encoding.preprocessor, len(units) + len(task.pile or ())):
        scores -= _owed_to_preprocessor(fit, task, encoding.preprocessor, formula)
    # No correction may lift a row past its own fitted score, which all its copies among new rows will get.
    scores = np.minimum(scores, fit.rejector.scores(fit.scored.X) - _ROUNDING)
    known = KnownScores(scores[judged], scored.weights, scored.units, scored.y)
    share = task.pile_share(fit.sorter.look_known()) if isinstance(fit, PileFit) else None
    return Fitted(fit.rejector, known, share)


def _fit(task: Task, encoding: Encoding, formula: Formula) -> RejectorFit | PileFit:
    return (RejectorFit if task.pile is None else PileFit)(task, encoding, formula)


def units_of_class(rows: Examples) -> Array:
    """For each row, how many units its class has."""
    return np.asarray(np.bincount(np.unique([rows.codes, rows.units], axis=1)[0])[rows.codes])


def separation(task: Task, encoding: Encoding) -> float:
    """How far apart from the Universum the encoding sets the labelled rows, as an AUC."""
    rejector, known, _ = fit_rejector(Task(task.labelled), encoding, Formula())
    scores = np.concatenate([known.scores, *(rejector.scores(encoding(pool).X) for pool in task.pools)])
    return float(roc_auc_score(np.arange(len(scores)) < len(known.scores), scores))


def _worth_of_a_unit(fit: RejectorFit | PileFit, labelled: Examples, scores: Array, counts: Array) -> float:
    """How much higher the low scores are with the whole class than with one unit held out.

    This is the jackknife: hold out a second unit of the class, and see how far they fall. A score grows about
    as the logarithm of the class's k units, so the step to k is (k − 2)/(k − 1) of the step before it.
    """
    units = pd.factorize(labelled.units)[0]
    codes = labelled.codes[np.unique(units, return_index=True)[1]]  # of each unit
    judged, random, gains = counts > 1, np.random.default_rng(0), []
    for _ in range(int(np.clip(_PAIRED_ROWS // judged.sum(), 1, 5))):
        pairs = codes * len(codes) + places_in_class(codes, random) // 2
        pairs, sizes = np.unique(pairs, return_inverse=True, return_counts=True)[1:]
        lower = fit.held_out(pairs[units], fit.rejector.lifts)
        is_low = scores + lower <= np.quantile((scores + lower)[judged], 0.25)
        used = judged & is_low & (sizes[pairs[units]] == 2)[labelled.weights > 0]
        gains += list((scores - lower)[used] * (counts[used] - 2) / (counts[used] - 1))
    return float(np.mean(gains)) if gains else 0.0


def _learns_from_rows(preprocessor: Any, n_rows: int) -> bool:
    """Whether one row may change it enough to matter to that row's score."""
    return preprocessor is not None and any(
        not getattr(step, "ignores_labels", False)
        or (getattr(step, "scale", False) and n_rows <= min(_FEW_ROWS, 2 * step.n_features_in_))
        for step in steps_of(preprocessor)
    )


def _owed_to_preprocessor(
    fit: RejectorFit | PileFit, task: Task, preprocessor: Any, formula: Formula
) -> Array:
    """How much each held-out score owes to the preprocessor's having been fitted on that row."""
    blocks, refitted = np.zeros(len(task.labelled), int), np.zeros(len(task.labelled))
    for block, (held, fold) in enumerate(folds(task)):
        encoding = Encoding.fit(preprocessor, fold.labelled, fold.pile)
        lifts = fit.rejector.lifts[np.isin(task.labelled.classes, fold.labelled.classes)]
        rejector = replace(_fit(fold, encoding, formula).rejector, lifts=lifts)
        blocks[held], refitted[held] = block, rejector.scores(encoding(task.labelled.take(held)).X)
    return np.asarray(fit.held_out(blocks, fit.rejector.lifts) - refitted[task.labelled.weights > 0])
