"""A whole search: its folds, its three steps (plain SVM, Universum, pile), and the resulting models."""

from dataclasses import replace
from functools import cached_property
from numbers import Integral

import numpy as np

from usvm._learn.decision import class_rule, positive_class, usual_rule
from usvm._learn.held_out import HeldOut
from usvm._learn.model_notes import on_guessing, on_sensitivity
from usvm._learn.prepare import Prepared
from usvm._learn.scorers import takes_weights
from usvm._learn.search import sizes
from usvm._learn.search.auto import auto, first_step, try_universum
from usvm._learn.search.evaluation import Evaluation
from usvm._learn.search.grids import Grids
from usvm._learn.search.pile_step import tune_pile
from usvm._learn.search.published import grid, published
from usvm._learn.search.trials import Trial, Trials, best
from usvm._learn.settings import SearchSettings, SvmSettings, as_seed
from usvm._learn.svm import check_precomputed
from usvm._learn.task.candidates import Candidates, automatic_generators, is_automatic
from usvm._learn.task.examples import Examples
from usvm._learn.task.splits import FOLDS, Split, split_rows
from usvm._learn.task.task import Task
from usvm._model.model import Model
from usvm._runtime.errors import InputError
from usvm._runtime.sampling import class_sample
from usvm._runtime.types import Array

_RULES = {"auto": auto, "published": published, "grid": grid}
# How many validation rows are enough without cross-validation:
_ENOUGH_TO_TUNE, _ENOUGH_TO_DECIDE = 10, 300  # for the search, and for the thresholds and probabilities
_PASSED_ON = "coef0", "class_weight", "multi_class", "tol", "cache_size", "max_iter", "max_time"


class Search:
    """The constructor runs the search. The task's candidates must include those of `settings.universum`."""

    def __init__(
        self,
        prepared: Prepared,
        settings: SearchSettings,
        fold_seed: int | None = None,
        is_rough: bool = False,
    ) -> None:
        """A `fold_seed` shuffles the folds. A search that `is_rough` takes a smaller sample of many rows."""
        prepared.task.check_groups()
        positive_class(settings.positive, prepared.labelled, settings.sensitivity)
        self.evaluation = _evaluation(prepared, settings, fold_seed, is_rough)
        self.trials, self._grids = Trials(self.evaluation), Grids.of(settings, prepared.is_table)
        self._models: dict[Trial, Model] = {}
        self._on_all_rows: dict[Trial, Trial] = {}
        self._finals: dict[Trial, Trial] = {}
        self.is_tuned = bool(self.trials.rows.is_learnt.any())  # False if no class has a row to hold out
        # The tuned plain SVM, the choice with any Universum, and the choice with the pile too.
        self.plain, self.without_pile = _RULES[settings.search](self.trials, self._grids)
        # If nothing can be held out, the pile is used untested for texts and images, where it usually helps.
        self.tries_pile = prepared.task.pile is not None and (self.is_tuned or prepared.has_items)
        self.chosen = (
            tune_pile(self.trials, self._grids, self.without_pile) if self.tries_pile else self.without_pile
        )

    @property
    def universum(self) -> str | None:
        """The name of the chosen Universum, or None."""
        return self.chosen.choice.universum if self.chosen.choice.ratio else None

    @cached_property
    def pile_share(self) -> float | None:
        """The estimated share of the pile that belongs to the classes, whether or not the pile was used."""
        if not self.tries_pile:
            return None
        prepared = self.evaluation.prepared
        return prepared.pile_share(prepared.encoding(self.chosen.choice.scaling, on_pile=True))

    def best_with(self, name: str) -> Trial:
        """Return a candidate's best trial with the plain SVM's loss. A skipped candidate is tried now."""
        if name == self.without_pile.choice.universum:
            return self.without_pile
        wanted = 2, name, self.plain.choice.loss
        own = [
            trial
            for choice, trial in self.trials.done.items()
            if (choice.step, choice.universum, choice.loss) == wanted
        ]
        if own:
            return best(own)
        return try_universum(self.trials, self._grids, self.evaluation.candidates[name], self.plain.choice)

    def on_all_rows(self, trial: Trial) -> Trial:
        """Return the trial of the same choice on all rows and folds, even if the search used only some."""
        if trial not in self._on_all_rows:
            evaluation = self.evaluation.on_all_rows()
            is_whole = evaluation is self.evaluation
            self._on_all_rows[trial] = trial if is_whole else Trials(evaluation).run([trial.choice])[0]
        return self._on_all_rows[trial]

    def final(self, trial: Trial) -> Trial:
        """Return the trial whose held-out outputs set the decision rule for this trial's model.

        The threshold for a sensitivity does not carry over from a sample, so it needs all rows. A small
        validation set is combined with the cross-validated labelled rows.
        """
        if trial not in self._finals:
            final = trial if trial.rows.aim.sensitivity is None else self.on_all_rows(trial)
            if self._other_trials is not None:
                others = self._other_trials.run([trial.choice])[0].held_out
                held_out = HeldOut(final.rows, final.held_out.outputs, others)
                final = Trial(trial.choice, held_out, final.is_smooth)
            self._finals[trial] = final
        return self._finals[trial]

    @cached_property
    def _other_trials(self) -> Trials | None:
        """Trials on whichever of validation rows and folds the search did not use, if both are needed."""
        evaluation = self.evaluation
        task, labelled = evaluation.prepared.task, evaluation.prepared.labelled
        if not _has_few_validation_rows(evaluation.prepared, evaluation.search, _ENOUGH_TO_DECIDE):
            return None
        validation, splits = None, split_rows(FOLDS, labelled, seed=0)
        if evaluation.validation is None:
            assert task.validation is not None
            validation = _of_classes(task.validation, task.labelled, labelled.classes)
            splits = [(evaluation.searched, evaluation.searched[:0])]
        return Trials(replace(evaluation, validation=validation, splits=splits, all_splits=splits))

    def notes(self) -> list[Warning]:
        """Return warnings if the chosen model is no better than guessing or its sensitivity is uncertain."""
        evaluation, final = self.evaluation, self.final(self.chosen)
        notes = on_sensitivity(final.held_out)
        if final.rows.aim.is_few_errors:
            rows, class_weight = (
                evaluation.validation or evaluation.prepared.labelled,
                evaluation.search.class_weight,
            )
            notes += on_guessing(rows, final.reported_error, class_weight, is_held_out=True)
        return notes

    def model(self, trial: Trial) -> Model:
        """Return the trial's model, fitted to all labelled rows on first use."""
        if trial not in self._models:
            model, failures = self.evaluation.fit(trial.choice)
            is_untested = trial.choice.pile and not self.is_tuned
            rule = usual_rule(model.classes) if is_untested else class_rule(self.final(trial).held_out)
            self._models[trial] = replace(model, rule=rule)
            self.trials.failures += failures
        return self._models[trial]


def best_scaling(prepared: Prepared, seed: int) -> int:
    """Return the index of the scaling that the search would choose; with one class, −1 (standardised)."""
    if len(prepared.scalings) == 1 or len(prepared.labelled.classes) == 1:
        return -1
    settings = SearchSettings(kernel="rbf", loss="squared", random_state=seed)
    evaluation = _evaluation(prepared.for_task(Task(prepared.labelled)), settings, None)
    return first_step(Trials(evaluation), Grids.of(settings, prepared.is_table)).choice.scaling


def _evaluation(
    prepared: Prepared, search: SearchSettings, fold_seed: int | None, is_rough: bool = False
) -> Evaluation:
    task, labelled, seed = prepared.task, prepared.labelled, as_seed(search.random_state)
    is_auto, is_precomputed = search.search == "auto", search.kernel == "precomputed"
    if is_precomputed and task.validation is None:
        raise InputError(
            "Cross-validation cannot split the columns of a precomputed kernel: give X_val, or use a "
            "callable kernel."
        )
    searched = every = np.arange(len(labelled))
    if is_auto and len(labelled) > sizes.SEARCHED_ROWS and not (is_precomputed or sizes.is_crowded(labelled)):
        random, size = np.random.default_rng(seed), sizes.SEARCHED_ROWS // (2 if is_rough else 1)
        searched = class_sample(labelled.codes, size, random, takes_weights(search.scoring))
    if task.validation is not None and not _has_few_validation_rows(prepared, search, _ENOUGH_TO_TUNE):
        validation = _of_classes(task.validation, task.labelled, labelled.classes)
        splits, all_splits = [(searched, every[:0])], [(every, every[:0])]
    else:
        # Shuffle, as rows are often sorted. With `scoring`, keep scikit-learn's folds, for comparable scores.
        fold_seed = 0 if fold_seed is None and is_auto and search.scoring is None else fold_seed
        validation, of_given = None, split_rows(search.cv, task.labelled, fold_seed)
        splits, all_splits = (
            _cut_down(of_given, task.labelled, labelled, rows) for rows in (searched, every)
        )
        if is_auto and isinstance(search.cv, Integral) and len(searched) > sizes.MANY_ROWS:
            train, held = splits[0]  # each fold would cost as much as the final fit
            splits = [(train, np.sort(np.random.default_rng(0).permutation(held)[: sizes.SEARCHED_ROWS]))]
    fixed = SvmSettings(
        **{name: getattr(search, name) for name in _PASSED_ON},
        fit_intercept=search.fit_intercept and search.multi_class != "joint",
        random_state=seed,
    )
    return Evaluation(
        prepared, search, fixed, _candidates(prepared, search), validation, searched, splits, all_splits
    )


def _has_few_validation_rows(prepared: Prepared, search: SearchSettings, enough: int) -> bool:
    """Whether there are under `enough` validation rows, and the auto search can cheaply cross-validate."""
    validation, labelled = prepared.task.validation, prepared.labelled
    if validation is None or search.search != "auto" or search.kernel == "precomputed":
        return False
    can_fold = len(labelled) <= sizes.SEARCHED_ROWS and labelled.groups_of_class.min() > 1
    return bool(can_fold and len(validation) < enough)


def _candidates(prepared: Prepared, search: SearchSettings) -> Candidates:
    """Return the task's candidates, plus the generated candidates of `universum="auto"`."""
    candidates, encoded = prepared.task.candidates, prepared.encoding(0).labelled
    if search.kernel == "precomputed":
        if len(candidates.pools) > 1:
            raise InputError(
                "With a precomputed kernel, give only one set of Universum rows, and no generators."
            )
        check_precomputed(encoded, candidates.union)
        return candidates
    # With this many rows a generated Universum adds little, and each trial fits all classes on each fold.
    is_too_large = len(encoded.classes) > 2 and len(encoded) > sizes.MANY_ROWS
    if not is_automatic(search.universum) or is_too_large:
        return candidates
    return candidates.with_generated(automatic_generators(encoded.X, len(encoded.classes)))


def _of_classes(validation: Examples, given: Examples, classes: Array) -> Examples:
    """Return the validation rows of the classes that have non-zero weight."""
    if unknown := set(validation.y.tolist()) - set(given.y.tolist()):
        raise InputError(f"y_val has labels that are not in y: {sorted(unknown)[:5]}.")
    if not len(validation := validation.of_classes(classes)):
        raise InputError("y_val has no row of a class with non-zero weight.")
    return validation


def _cut_down(splits: list[Split], given: Examples, labelled: Examples, searched: Array) -> list[Split]:
    """Restrict splits of the `given` rows to the `searched` rows, as positions in `labelled`."""
    position = np.full(len(given.origin.places), -1)
    position[labelled.numbers[searched]] = searched
    position = position[given.numbers]
    splits = [(position[train], position[held]) for train, held in splits]
    splits = [(train[train >= 0], held[held >= 0]) for train, held in splits]
    splits = [(train, held) for train, held in splits if len(train) and len(held)]
    if not splits:
        raise InputError("cv gives no split that has both training rows and held-out rows.")
    if not any(np.ptp(labelled.codes[train]) for train, _ in splits) and len(searched) > 2:
        raise InputError(
            "Every split would train on only one class, so nothing can be tuned: each class needs rows in "
            "more than one group."
        )
    return splits
