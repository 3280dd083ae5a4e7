"""The auto search: start from a good default, and change it only where the held-out rows show a gain.

docs/methods/search.md states the rule in words.
"""

from dataclasses import dataclass

import numpy as np

from usvm._learn.search import sizes
from usvm._learn.search.evaluation import Evaluation
from usvm._learn.search.grids import Choice, Grids
from usvm._learn.search.trials import (
    ANY,
    CLEAR,
    SOME,
    Margin,
    Move,
    Trial,
    Trials,
    beats,
    best,
    challenged,
    climb,
    rounded,
)
from usvm._learn.task.candidates import Universum
from usvm._learn.task.examples import Examples
from usvm._model.model import Answers
from usvm._runtime.types import Rows, is_sparse
from usvm._solver.engine.logistic import logistic_megabytes

_FEW_ROWS, _WIDE = 300, 100  # with fewer held-out rows and this many features, the rules are stricter
_LARGEST_C = 1e4  # as a multiple of the scale of C
_LEAST_PULL = 3  # the least rows × C × gamma, with C and gamma as multiples of their scales
_TO_KEEP = Margin(gain=0.01, standard_errors=0.0)  # by which a Universum must beat the plain SVM

# Settings are C and gamma, as multiples of their scales.
_START, _LOGISTIC = (10.0, 1.0), (300, 1 / 8)
_WIDER, _NARROWER = [(1.0, 1 / 4), (100.0, 1 / 8)], [(10.0, 8.0)]
# A wider kernel is flatter, and needs a higher C to fit as closely.
_PLAIN_MOVES: list[Move] = [{"gamma": 2}, {"C": 10}, {"gamma": 0.5, "C": 10}]
_TABLE_COLUMNS = 500  # the most encoded columns for the adaptive kernel
_REFITS = 30  # the most splits for a model that needs a separate fit on each
_LOGISTIC_WORK = 1e9  # the limit on rows² × classes for the logistic loss
_STACKED_CLASSES = 200
_LARGE_POOL = 2000  # rows; a pool up to this size is used whole
_KEPT_OF_A_POOL = 1500  # rows kept from a larger pool
_SCREENED = 20_000  # the kept rows are chosen from a random sample of at most this size


def auto(trials: Trials, grids: Grids) -> tuple[Trial, Trial]:
    """Run the auto search. Return the plain SVM's trial and the chosen trial."""
    search = _Search(trials, grids)
    separate = search.tune_plain()
    svm = search.join_classes(separate)
    return svm, search.tune_universum(svm, separate) if len(trials.evaluation.candidates) else svm


def first_step(trials: Trials, grids: Grids) -> Trial:
    """Return the default model's trial with its best scaling. The rest of the search keeps that scaling."""
    return _Search(trials, grids).start()


def try_universum(trials: Trials, grids: Grids, universum: Universum, svm: Choice) -> Trial:
    """Return the best trial of a candidate Universum, at the plain SVM's C and kernel."""
    is_binary = len(trials.rows.classes) == 2
    ratios: tuple[float, ...] = (0.01, 0.03, 0.1, 0.3) if is_binary else (0.03,)
    if svm.loss != "hinge":
        # Once the labelled rows are fitted closely, the best cost of a Universum row hardly depends on C.
        C_scale, _ = grids.scales(svm.kernel, trials.evaluation.encoding(svm))
        ratio = rounded(min(1, C_scale / svm.C))
        ratios = (ratio, rounded(ratio / 10)) if is_binary and not universum.generators else (ratio,)
    epsilons = (0.02, 0.1) if is_binary else (0.1,)
    return best(
        trials.run(grids.spread(svm._replace(universum=universum.name), ratio=ratios, epsilon=epsilons))
    )


class _Search:
    def __init__(self, trials: Trials, grids: Grids) -> None:
        self._trials, self._grids, self._evaluation = trials, grids, trials.evaluation
        self._kinds = ModelKinds(self._evaluation, grids)
        self._rows, width = self._evaluation.prepared.encoding(0).labelled.X.shape
        self._is_binary = len(trials.rows.classes) == 2
        self._are_few = self._is_binary and width >= _WIDE and trials.rows.counts.sum() < _FEW_ROWS
        self._margin = CLEAR if self._are_few else SOME

    def start(self) -> Trial:
        first, *others = map(self._first, self._kinds.starts())
        return challenged(first, others, ANY)

    def tune_plain(self) -> Trial:
        kinds, leader = self._kinds, self.start()
        if not kinds.may_climb:
            return challenged(leader, list(map(self._first, kinds.discriminant(leader.choice))), ANY)
        # A start that learns nothing gives no slope to climb, so distant settings are tried first.
        looks = _WIDER + _NARROWER if leader.choice.kernel in ("rbf", "adaptive") else _WIDER
        leader = self._climb(challenged(leader, self._at(leader.choice, looks), self._margin))
        if kinds.may_adapt:
            rival = self._first(leader.choice._replace(kernel="adaptive"))
            if not beats(leader, rival, CLEAR):
                leader = challenged(self._climb(rival), [leader], SOME)
        return leader

    def join_classes(self, separate: Trial) -> Trial:
        """Try the models that couple the classes: the logistic loss and stacking."""
        kinds, leader = self._kinds, separate
        if kinds.may_be_logistic:
            leader = challenged(leader, self._at(leader.choice._replace(loss="logistic"), [_LOGISTIC]), SOME)
        if kinds.may_stack:
            (rival,) = self._trials.run([separate.choice._replace(stacked=True)])
            if beats(rival, separate, SOME) and not beats(leader, rival, CLEAR):
                leader = challenged(leader, [self._climb(rival)], SOME)
        return leader

    def tune_universum(self, svm: Trial, separate: Trial) -> Trial:
        """Try each candidate, tune the best if it shows a clear gain, and keep it if it beats `svm`.

        The logistic loss is expensive. If `svm` uses it, a candidate must first improve `separate`, the
        one-vs-rest model that `svm` beat.
        """
        thin_pools(self._trials, svm.choice)
        candidates, suspects = self._evaluation.candidates, self._evaluation.suspects
        tried: dict[Universum, Trial] = {}
        for place, universum in enumerate(candidates):
            if candidates.has_automatic(universum) and self._has_texts_of_many_classes:
                continue
            parts = [tried.get(part, svm) for part in list(candidates)[:place] if universum.extends(part)]
            if parts and not any(beats(part, svm, _TO_KEEP if self._is_binary else CLEAR) for part in parts):
                continue
            if svm.choice.loss != separate.choice.loss:
                on_separate = try_universum(self._trials, self._grids, universum, separate.choice)
                if not beats(on_separate, separate, _TO_KEEP):
                    continue
            tried[universum] = try_universum(self._trials, self._grids, universum, svm.choice)
        tried = {
            universum: trial
            for universum, trial in tried.items()
            if beats(trial, svm, CLEAR) or not any(pool.origin.name in suspects for pool in universum.pools)
        }
        leader = best(list(tried.values()) or [svm])
        if self._are_few and candidates.automatic is not None and self._trials.rows.scorer is None:
            # So few rows can hardly rank the candidates, and generated rows usually help wide data.
            generated = tried[candidates[candidates.automatic]]
            return challenged(challenged(generated, [leader], SOME), [svm], CLEAR)
        if beats(leader, svm, CLEAR):
            leader = self._climb(leader, [{"ratio": 3 if leader.choice.loss == "hinge" else 10}], SOME)
        return leader if beats(leader, svm, _TO_KEEP) else svm

    @property
    def _has_texts_of_many_classes(self) -> bool:
        """On such tasks a generated Universum almost never helps, and costs more than all other trials."""
        return not self._is_binary and self._evaluation.prepared.has_texts_alone

    def _scales(self, choice: Choice) -> tuple[float, float]:
        return self._grids.scales(choice.kernel, self._evaluation.encoding(choice))

    def _at(self, start: Choice, settings: list[tuple[float, float]]) -> list[Trial]:
        """Run trials of `start` at these (C, gamma) multiples, or at the user's values where given."""
        C_scale, gamma_scale = self._scales(start)
        return self._trials.run(
            choice
            for C, gamma in settings
            for choice in self._grids.spread(
                start, C=(rounded(C_scale * C),), gamma=(gamma_scale * gamma,), degree=(2, 3, 4)
            )
        )

    def _first(self, start: Choice) -> Trial:
        """Return the trial of `start` at the default C and gamma, or at the best of the user's values."""
        first, *others = self._at(start, [_START])
        return challenged(first, others, ANY)

    def _climb(self, leader: Trial, moves: list[Move] = _PLAIN_MOVES, margin: Margin | None = None) -> Trial:
        free = [move for move in moves if not move.keys() & self._grids.fixed(leader.choice.kernel).keys()]
        scale, gamma = self._scales(leader.choice)
        rows = max(self._rows, self._evaluation.prepared.labelled.weights.sum())

        def is_sound(choice: Choice) -> bool:
            """Whether a plain SVM's C is not too large, and its outputs vary enough.

            The log loss ignores scale, but a shift of the intercept swamps outputs that hardly vary.
            """
            width = choice.gamma / gamma if isinstance(choice.gamma, float) else 1
            varies = rows * choice.C / scale * width >= _LEAST_PULL
            return bool(choice.universum or (varies and max(_LARGEST_C * scale, leader.choice.C) >= choice.C))

        return climb(self._trials, leader, free, margin or self._margin, is_sound)


@dataclass(frozen=True)
class ModelKinds:
    evaluation: Evaluation
    grids: Grids

    def starts(self) -> list[Choice]:
        """Return a starting choice for each scaling. C and gamma are set later."""
        kernel = "linear" if self._is_linear else self.grids.kernel
        loss = "hinge" if self._is_large and kernel == "linear" else "squared"
        places = range(len(self.evaluation.prepared.scalings))
        return [self.grids.start(place, loss)._replace(kernel=kernel) for place in places]

    @property
    def may_climb(self) -> bool:
        """Whether to hill-climb. That is too slow if each trial must use all rows."""
        return not sizes.is_crowded(self.evaluation.prepared.labelled)

    def discriminant(self, start: Choice) -> list[Choice]:
        """Return the stacked linear model (LDA), if allowed. It suits very many small classes."""
        is_allowed = self.grids.is_kernel_open and self._may_map and start.loss == "squared"
        return [start._replace(kernel="linear", stacked=True)] if is_allowed else []

    @property
    def may_adapt(self) -> bool:
        """Whether to try the adaptive kernel, which is for tables and ignores their columns' scales."""
        is_table = self.grids.is_table and self._rows.shape[1] <= _TABLE_COLUMNS
        return self.grids.is_kernel_open and is_table and self._may_refit

    @property
    def may_be_logistic(self) -> bool:
        rows, evaluation = len(self.evaluation.prepared.labelled), self.evaluation
        is_small = rows == len(evaluation.searched) and rows**2 * self._classes <= _LOGISTIC_WORK
        most = rows + max(map(thinned_size, evaluation.candidates), default=0)
        has_room = logistic_megabytes(most) <= evaluation.fixed.cache_size
        return self._may_join_classes and is_small and has_room

    @property
    def may_stack(self) -> bool:
        return self._may_map and self._classes <= _STACKED_CLASSES

    @property
    def _may_map(self) -> bool:
        """Whether stacking is allowed. It adds offsets, so the model must have an intercept."""
        return self._may_join_classes and bool(self.evaluation.fixed.fit_intercept)

    @property
    def _may_join_classes(self) -> bool:
        """Whether to try the models that couple the classes."""
        is_open = self.grids.loss is None and self.evaluation.fixed.multi_class == "ovr"
        return is_open and self._classes > 2 and self._may_refit

    @property
    def _may_refit(self) -> bool:
        return len(self.evaluation.splits) <= _REFITS

    @property
    def _classes(self) -> int:
        return len(self.evaluation.prepared.labelled.classes)

    @property
    def _is_linear(self) -> bool:
        """Whether to start linear: landmarks cannot span so many sparse columns, and a linear SVM is fast."""
        is_wide = is_sparse(self._rows) and self._rows.shape[1] > sizes.MOST_LANDMARKS
        return self._is_large and self.grids.is_kernel_open and is_wide

    @property
    def _is_large(self) -> bool:
        return len(self.evaluation.prepared.labelled) > sizes.MANY_ROWS

    @property
    def _rows(self) -> Rows:
        rows: Rows = self.evaluation.prepared.encoding(0).labelled.X
        return rows


def thinned_size(universum: Universum) -> int:
    """Return the number of rows that the Universum has after `thin_pools`."""
    return universum.size - sum(
        len(pool) - _KEPT_OF_A_POOL for pool in universum.pools if len(pool) > _LARGE_POOL
    )


def thin_pools(trials: Trials, svm: Choice) -> None:
    """Subsample each large pool, favouring rows whose decision value is far from the pool's median.

    A row's probability is proportional to that distance. Rows that are unrelated to the task all get much the
    same value, so few of them are drawn. Taking the most extreme rows outright, or those nearest the boundary
    or the classes, does worse than drawing at random.
    """
    evaluation = trials.evaluation
    candidates, seed = evaluation.candidates, evaluation.fixed.random_state
    if all(len(pool) <= _LARGE_POOL for pool in candidates.pools.values()):
        return
    (model, _), encoding = evaluation.fit(svm), evaluation.encoding(svm)

    def thin(pool: Examples) -> Examples:
        if len(pool) <= _LARGE_POOL:
            return pool
        pool = pool.sample(_SCREENED, seed)
        values = Answers(model, encoding(pool).X).decisions.reshape(len(pool), -1)
        odds = np.linalg.norm(values - np.median(values, axis=0), axis=1) + 1e-12
        drawn = np.random.default_rng(seed).choice(
            len(pool), _KEPT_OF_A_POOL, replace=False, p=odds / odds.sum()
        )
        return pool.take(np.sort(drawn))

    trials.use(candidates.mapped(thin))
