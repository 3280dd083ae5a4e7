"""Add the rejection of strangers to a classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from usvm._features.steps import date_features, steps_of
from usvm._learn.decision import rejection_rule
from usvm._learn.encoding import Encoding, is_own
from usvm._learn.prepare import Prepared
from usvm._learn.rejector_fit import Formula, RejectorFit, Scored, thinned
from usvm._learn.settings import RejectionSettings, as_seed
from usvm._learn.task.examples import NAME, Examples
from usvm._learn.task.splits import folds_of
from usvm._learn.task.task import Task, check_held_out_rows
from usvm._learn.traffic import Traffic
from usvm._model.model import Model
from usvm._model.rule import unknown_label
from usvm._runtime.errors import InputError
from usvm._runtime.sampling import places_in_class
from usvm._runtime.types import Array

_FEW_ROWS = 500  # one row affects the columns' scales up to this many rows, and two rows per column
_ROUNDING = 1e-6  # a bound on the rounding error of a score
_PAIRED_ROWS = 500  # the jackknife uses up to five random pairings, to get about this many scores
_USUAL = Formula()


def with_rejection(
    model: Model, encoding: Encoding, prepared: Prepared, settings: RejectionSettings
) -> tuple[Model, Traffic]:
    """Return the model with a rejector added, and the estimates of its traffic. `encoding` is the model's."""
    labels = prepared.task.labelled.classes
    if not np.array_equal(model.classes, labels):
        raise InputError(
            f"The estimator's classes are {model.classes.tolist()}, but the labels are {labels.tolist()}. A "
            "frozen estimator needs labels of exactly the classes that it was fitted on. If a class has "
            "weight zero, leave its rows out."
        )
    scores = RejectorScores(prepared, encoding, as_seed(settings.random_state))
    rejection, traffic = rejection_rule(scores, settings.reject_rate, unknown_label(labels, settings.unknown))
    share = prepared.pile_share(_without_dates(encoding))
    if (counts := traffic.counts) is not None:
        share = float(counts[:-1, 0].sum() / counts[:, 0].sum())
    rejector = replace(scores.fit.rejector, pile_share=share, parameters=dict(vars(settings)))
    return replace(model, rejector=rejector, rule=replace(model.rule, rejection=rejection)), traffic


def best_encoding(prepared: Prepared) -> Encoding:
    """Choose a one-class model's scaling: whichever best separates the Universum, or else standardising."""
    if len(prepared.scalings) == 1 or not any(map(len, prepared.task.pools)):
        return prepared.encoding(on_pile=True)
    task = thinned(prepared, seed=0)

    def separation(encoding: Encoding) -> float:
        scores = RejectorScores(prepared.for_task(Task(prepared.task.labelled)), encoding, seed=0)
        rejection, traffic = rejection_rule(scores, 0.5, None)
        known = traffic.known
        of_universum = [
            scores.fit.scores(encoding(pool).X, rejection.lifts) for pool in task.pools if len(pool)
        ]
        together = np.concatenate([known.scores, *of_universum])
        return (
            float(roc_auc_score(np.arange(len(together)) < len(known.scores), together))
            if of_universum
            else 0
        )

    return max((prepared.encoding(scaling, on_pile=True) for scaling in (1, 0)), key=separation)


class RejectorScores:
    """Fits a rejector to the `thinned` task. `rows` are the labelled rows that get a held-out score."""

    def __init__(self, prepared: Prepared, encoding: Encoding, seed: int, formula: Formula = _USUAL) -> None:
        self.prepared, self._task = prepared, thinned(prepared, seed)
        self._preprocessor, self._formula = encoding.preprocessor, formula
        self._encoding = _without_dates(encoding)
        self.fit = self._fit(self._task, encoding)
        self.rows, self.groups, self.universum = self.fit.scored, self.fit.groups, self._task.pools
        # If a class's only group is held out, its rows score like strangers, so they are not judged.
        self.is_judged = (self.rows.groups_of_class > 1) & (self.rows.picked != NAME)
        check_held_out_rows(prepared.task, "reject_rate")

    def held_out(self, lifts: Array) -> Array:
        """Return the score of each of the `rows`, from a rejector fitted without that row's group."""
        return self.fit.held_out(self.groups, lifts).scores

    def of_others(self, sets: Sequence[Examples], lifts: Array) -> Scored:
        """Score rows other than the labelled ones. A row that the rejector trained on is held out first."""
        parts = [self._of_others(rows, lifts) for rows in sets if len(rows)]
        return Scored(*map(np.concatenate, zip((np.zeros(0), np.zeros(0, int)), *parts, strict=True)))

    def _of_others(self, rows: Examples, lifts: Array) -> Scored:
        places, start = np.full(len(rows.origin.places), -1), 0  # each row's index in `fit.others`, or −1
        for others in self.fit.others:
            if others.origin is rows.origin:
                places[others.numbers] = start + np.arange(len(others))
            start += len(others)
        places = places[rows.numbers]
        found, is_new = Scored(np.empty(len(rows)), np.empty(len(rows), int)), places < 0
        if is_new.any():
            found.scores[is_new], found.best[is_new] = self.fit.of_new(
                self._encoding(rows.where(is_new)).X, lifts
            )
        if not is_new.all():
            scores, best = self.fit.others_held_out(rows.groups[~is_new], lifts)
            found.scores[~is_new], found.best[~is_new] = scores[places[~is_new]], best[places[~is_new]]
        return found

    def as_if_new(self, held_out: Array, lifts: Array) -> Array:
        """Correct the held-out scores to estimate what the model fitted to all rows gives new rows."""
        if not self.is_judged.any():
            return held_out
        scores = held_out + self._worth_of_a_group(held_out, lifts)
        if _learns_from_rows(self._preprocessor, len(self._task.labelled) + len(self._task.pile or ())):
            scores -= self._owed_to_preprocessor(lifts)
        # Keep each score below the row's in-sample score, which is what a new copy of that row will get.
        return np.asarray(np.minimum(scores, self.fit.scores(self.rows.X, lifts) - _ROUNDING))

    def _worth_of_a_group(self, scores: Array, lifts: Array) -> float:
        """Estimate how much higher the low scores are with the whole class than with one group held out.

        This is the jackknife: hold out a second group of the class, and measure how far the scores fall. A
        score grows roughly as the logarithm of the class's number of groups k, so the step from k − 1 to k is
        (k − 2)/(k − 1) times the measured step.
        """
        labelled, judged, k = self._task.labelled, self.is_judged, self.rows.groups_of_class
        groups = self.groups
        codes = labelled.codes[np.unique(groups, return_index=True)[1]]  # of each group
        random, gains = np.random.default_rng(0), []
        for _ in range(int(np.clip(_PAIRED_ROWS // judged.sum(), 1, 5))):
            pairs = codes * len(codes) + places_in_class(codes, random) // 2
            pairs, sizes = np.unique(pairs, return_inverse=True, return_counts=True)[1:]
            lower = self.fit.held_out(pairs[groups], lifts).scores
            is_low = scores + lower <= np.quantile((scores + lower)[judged], 0.25)
            used = judged & is_low & (sizes[pairs[groups]] == 2)[labelled.weights > 0]
            gains += list((scores - lower)[used] * (k[used] - 2) / (k[used] - 1))
        return float(np.mean(gains)) if gains else 0.0

    def _owed_to_preprocessor(self, lifts: Array) -> Array:
        """Estimate how much each held-out score is inflated because the preprocessor saw that row."""
        labelled = self._task.labelled
        folds, refitted = np.zeros(len(labelled), int), np.zeros(len(labelled))
        for number, (held, fold) in enumerate(folds_of(self._task)):
            encoding = Encoding.fit(self._preprocessor, fold.labelled, fold.pile)
            own_lifts = lifts[np.isin(labelled.classes, fold.labelled.classes)]
            refitted[held] = self._fit(fold, encoding).scores(encoding(labelled.take(held)).X, own_lifts)
            folds[held] = number
        return np.asarray(self.fit.held_out(folds, lifts).scores - refitted[labelled.weights > 0])

    def _fit(self, task: Task, encoding: Encoding) -> RejectorFit:
        undated = _without_dates(encoding)
        sorter = None if task.pile is None else self.prepared.sorter(undated)
        fit = RejectorFit(task, undated, self._formula, self.prepared.names, sorter)
        fit.rejector = replace(fit.rejector, ignored=date_features(encoding.preprocessor))
        return fit


def _without_dates(encoding: Encoding) -> Encoding:
    """Zero the date features. New rows always have new dates, so a date must not make a row a stranger."""
    return encoding.blind_to(date_features(encoding.preprocessor))


def _learns_from_rows(preprocessor: Any, n_rows: int) -> bool:
    """Whether a single row can change the fitted preprocessor enough to affect that row's own score."""
    return any(
        not is_own(step)
        or (getattr(step, "scale", False) and n_rows <= min(_FEW_ROWS, 2 * step.n_features_in_))
        for step in steps_of(preprocessor)
    )
