"""Choosing which views of a row to use, and their weights. docs/methods/search.md describes the rule.

Each column is a *view*, and a text may have two: its pretrained vector and its TF-IDF. The squared distance
between two rows is a weighted sum of their squared distances in each view. So a trial of some weights is one
small least-squares fit, and encodes nothing.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._features.columns import Columns
from usvm._features.items import USUAL_SHARES
from usvm._features.table import kept_columns, preprocessor_holding
from usvm._learn.encoding import Encoding, FeatureMap
from usvm._learn.held_out import log_losses
from usvm._learn.task.examples import Examples, costs_of
from usvm._learn.task.splits import FOLDS
from usvm._model.calibration import doubt_of
from usvm._runtime.sampling import turns, within_cap
from usvm._runtime.types import Array, Rows
from usvm._solver.engine.least_squares import LeastSquares
from usvm._solver.kernels.distances import centred, squared_distances
from usvm._solver.kernels.features import spread

_WEIGHTS = 1 / 16, 1 / 4, 1.0  # a side view's mean spread, relative to all main views together
_ROWS, _CLASSES = 1000, 200  # the most rows and classes that the trials use
_TRIED_ALONE = 12  # the most side views that are tried one at a time
_RIDGE = 0.05  # the ridge of the search's default model
_LEAST_GAIN, _STANDARD_ERRORS = 0.02, 2.5  # a gain in log loss must exceed both of these


class Weighting(NamedTuple):
    """The views to use, identified by the positions of their columns."""

    main: tuple[int, ...]  # texts and images, with equal weights
    side: tuple[int, ...] = ()
    weight: float = _WEIGHTS[0]

    def factors(self, spreads: Mapping[int, float]) -> dict[int, float]:
        """Return the factor on each view's squared distances. It is 1 for side views, and for a lone view."""
        unit = sum(spreads[j] for j in self.side or self.main) / len(self.side or self.main)
        unit = unit / (self.weight * len(self.main)) if self.side else unit
        return {j: unit / spreads[j] for j in self.main} | dict.fromkeys(self.side, 1.0)


class Shares(NamedTuple):
    """Each view's share of the squared length of an encoded text."""

    pretrained: float
    tfidf: float

    def factors(self, spreads: Mapping[int, float]) -> dict[int, float]:
        return dict(enumerate(self))


_USUAL, _MOSTLY_TFIDF = Shares(*USUAL_SHARES), Shares(1 / 5, 4 / 5)
_PRETRAINED_ALONE, _TFIDF_ALONE = Shares(1, 0), Shares(0, 1)
_FEWEST_TO_DROP = 20  # the labelled rows needed to show that the pretrained encoder is useless
_SHARES_ERRORS = 0.5  # the gain, in standard errors, needed to change the usual shares


def with_chosen_views(whole: Encoding, labelled: Examples, class_weight: Any) -> Encoding:
    """Derive the model's encoding from `whole`, the encoding of all columns. `labelled` are the raw rows."""
    keep = kept_columns(whole.preprocessor)
    for j, items in whole.preprocessor.columns_.encoders.items():
        if len(items.views) > 1:
            whole = _with_chosen_shares(whole, j, class_weight)
    columns: Columns = whole.preprocessor.columns_
    features, used = columns.features_by_column(), columns.parser.used
    if len(used) == 1:
        return whole
    given = dict.fromkeys(used, 1.0) | dict(zip(columns.encoders, columns.weights, strict=True))
    rows = _tried_rows(whole)
    views = {j: rows.X[:, features[j]] / given[j] for j in used}
    trials = _Trials(rows, views, class_weight, turns(rows.codes, rows.groups, FOLDS))
    main = _main_views(columns, labelled)
    kept = tuple(j for j in keep if j not in main)
    chosen = Weighting(main, kept, _WEIGHTS[-1] if kept else _WEIGHTS[0])
    if trials.are_possible:
        others = [j for j in trials.varied if j not in main + kept]
        dates = [j for j in others if columns.parser.role(j) == "date"]
        misleading = [j for j in dates if not _helps_later_rows(j, chosen, rows, views, class_weight)]
        # If the main views are uninformative, a side view cannot drown them out, so less evidence is needed.
        standard_errors = _STANDARD_ERRORS if trials.beats_guessing(chosen) else 0.0
        chosen = _chosen(trials, chosen, [j for j in others if j not in misleading], standard_errors)
    weights = {j: factor**0.5 for j, factor in chosen.factors(trials.spreads).items()}
    narrower = columns.of_views(weights)
    factors = np.zeros(columns.n_features_out_)
    for j, weight in weights.items():
        factors[features[j]] = weight / given[j]
    places = np.flatnonzero(factors)
    return whole.derived(
        preprocessor_holding(narrower), FeatureMap(places, factors[places], narrower.is_dense)
    )


def _with_chosen_shares(whole: Encoding, text: int, class_weight: Any) -> Encoding:
    """Choose the shares of the two views of the text column at position `text`, and return the encoding."""
    columns: Columns = whole.preprocessor.columns_
    first, second = columns.encoders[text].views
    parts = np.split(columns.features_by_column()[text], [first.width])
    rows = _tried_rows(whole)
    views = {0: rows.X[:, parts[0]] / first.factor, 1: rows.X[:, parts[1]] / second.factor}
    trials = _Trials(rows, views, class_weight, turns(rows.codes, rows.groups, FOLDS))
    chosen = _chosen_shares(trials, len(rows)) if trials.are_possible else _USUAL
    factors = np.ones(columns.n_features_out_)
    for part, view, share in zip(parts, (first, second), chosen, strict=True):
        factors[part] = share**0.5 / view.factor
    places = np.flatnonzero(factors)
    preprocessor = preprocessor_holding(columns.with_shares({text: chosen}))
    return whole.derived(preprocessor, FeatureMap(places, factors[places], is_dense=False))


def _chosen_shares(trials: "_Trials", n_rows: int) -> Shares:
    """Choose the shares. The pretrained view is dropped only if its encoder cannot read the texts.

    TF-IDF can look better than it is: a few labelled texts may share words that new texts will not.
    """
    is_unread = n_rows >= _FEWEST_TO_DROP and not trials.beats_guessing(_PRETRAINED_ALONE)
    if is_unread and trials.beats(_TFIDF_ALONE, _PRETRAINED_ALONE, _STANDARD_ERRORS):
        return _TFIDF_ALONE
    return _MOSTLY_TFIDF if trials.beats(_MOSTLY_TFIDF, _USUAL, _SHARES_ERRORS, least=0.0) else _USUAL


def _tried_rows(encoding: Encoding) -> Examples:
    rows = encoding.labelled.typical()
    rows = rows.where(rows.codes < _CLASSES)
    return rows.where(within_cap(rows.codes, _ROWS))


def _main_views(columns: Columns, labelled: Examples) -> tuple[int, ...]:
    """Return the images, and the texts that half of the rows or more have; or else the most filled text."""
    cells = columns.parser.read(labelled.X).others
    filled = {
        j: np.mean([pd.isna(cell) is not True and bool(str(cell).strip()) for cell in cells[j]])
        if items.kind == "text"
        else 1.0
        for j, items in columns.encoders.items()
    }
    return tuple(j for j in filled if filled[j] >= min(0.5, max(filled.values())))


def _helps_later_rows(
    date: int, start: Weighting, rows: Examples, views: dict[int, Rows], class_weight: Any
) -> bool:
    """Whether the date column helps on the later half of the rows, in a model fitted to the earlier half.

    If the classes were collected one after another, a date predicts the class in training, but not for new
    rows. The later half's dates are clipped, as those of new rows will be.
    """
    times = sparse.csr_matrix(views[date][:, :1]).toarray()
    is_later = times[:, 0] > np.median(times)
    if not is_later.any():
        return False
    clipped = np.minimum(times, times[~is_later].max())
    trials = _Trials(rows, views | {date: clipped}, class_weight, np.where(is_later, 0, -1))
    return trials.shows_gain(start._replace(side=(*start.side, date)), start, _STANDARD_ERRORS)


def _chosen(trials: "_Trials", start: Weighting, others: list[int], standard_errors: float) -> Weighting:
    """Drop a main view for any gain in log loss, and add side views, singly or together, for a clear gain."""
    leader = start
    for j in start.main:
        if rest := tuple(other for other in leader.main if other != j):
            leader = min(leader, leader._replace(main=rest), key=trials.loss)

    def at_best_weight(weighting: Weighting) -> Weighting:
        return min((weighting._replace(weight=weight) for weight in _WEIGHTS), key=trials.loss)

    def challenged(leader: Weighting, *added: int) -> Weighting:
        rival = leader._replace(side=tuple(sorted({*leader.side, *added})))
        if rival == leader or trials.loss(rival) >= trials.loss(leader):
            return leader
        return at_best_weight(rival) if trials.shows_gain(rival, leader, standard_errors) else leader

    if leader.side:
        leader = at_best_weight(leader)
    for j in sorted(others, key=trials.contrast, reverse=True)[:_TRIED_ALONE]:
        leader = challenged(leader, j)
    return challenged(leader, *others)


class _Trials:
    """The held-out log losses of least squares with an RBF kernel, on the weighted views of some rows."""

    def __init__(self, rows: Examples, views: dict[int, Rows], class_weight: Any, folds: Array) -> None:
        """A row of fold −1 is never held out."""
        self._views, self._folds = views, folds
        self._codes = np.unique(rows.codes, return_inverse=True)[1]
        costs = costs_of(rows.y, rows.weights, class_weight)
        self._ridges = _RIDGE * costs.mean() / costs
        self._shares = costs[folds >= 0] / costs[folds >= 0].sum()
        self._distances: dict[int, Array] = {}
        self._losses: dict[Weighting | Shares, Array] = {}
        spreads = {j: spread(view) if view.shape[1] else 0 for j, view in views.items()}
        self.varied = [j for j in views if spreads[j]]
        self.spreads = {j: spreads[j] or 1.0 for j in views}
        self.are_possible = bool(self._codes.any() and self._folds.any())

    def loss(self, weighting: Weighting) -> float:
        return float(self._shares @ self._losses_of(weighting))

    def beats_guessing(self, weighting: Weighting | Shares) -> bool:
        """Whether the weighting's loss is clearly below that of predicting the class frequencies."""
        codes = self._codes[self._folds >= 0]
        gains = -np.log(np.bincount(codes, self._shares)[codes]) - self._losses_of(weighting)
        return self._is_clear(gains, _STANDARD_ERRORS, _LEAST_GAIN)

    def shows_gain(self, new: Weighting, old: Weighting, standard_errors: float) -> bool:
        """Whether `new` is better at any of the weights."""
        return any(self.beats(new._replace(weight=weight), old, standard_errors) for weight in _WEIGHTS)

    def beats(
        self,
        new: Weighting | Shares,
        old: Weighting | Shares,
        standard_errors: float,
        least: float = _LEAST_GAIN,
    ) -> bool:
        return self._is_clear(self._losses_of(old) - self._losses_of(new), standard_errors, least)

    def _is_clear(self, gains: Array, standard_errors: float, least: float) -> bool:
        gain = self._shares @ gains
        return bool(gain > max(least, standard_errors * np.linalg.norm(self._shares * (gains - gain))))

    def contrast(self, view: int) -> float:
        """Return the spread of the class means in this view, relative to the spread of the rows."""
        sizes = np.bincount(self._codes)
        members = sparse.csr_matrix((1 / sizes[self._codes], (self._codes, np.arange(len(self._codes)))))
        return spread(members @ self._views[view], sizes) / self.spreads[view]

    def _losses_of(self, weighting: Weighting | Shares) -> Array:
        if weighting not in self._losses:
            factors = weighting.factors(self.spreads)
            distances = np.zeros((len(self._codes), len(self._codes)))
            for j in factors.keys() & self.varied:
                distances += factors[j] * self._distances_in(j)
            width = sum(factors[j] * self.spreads[j] for j in factors.keys() & self.varied) or 1.0
            kernel = np.exp(-distances / width)
            targets = np.eye(self._codes.max() + 1)[self._codes]
            outputs = LeastSquares(kernel, self._ridges, intercept=True).held_out(targets, self._folds)
            held = self._folds >= 0
            self._losses[weighting] = log_losses(
                outputs[held], self._codes[held], self._shares, doubt_of(held.sum())
            )
        return self._losses[weighting]

    def _distances_in(self, view: int) -> Array:
        """Return a view's squared distances. Few are cached, since a table may have hundreds of columns."""
        if view in self._distances:
            return self._distances[view]
        features = centred(self._views[view])
        distances = squared_distances(features, features)
        if len(self._distances) < _TRIED_ALONE:
            self._distances[view] = distances
        return distances
