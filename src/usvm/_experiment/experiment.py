"""One draw: the search is fitted on its training rows, and every model is tried on its test rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.base import BaseEstimator, clone

from usvm._diagnosis.projection import PROJECTED_ROWS
from usvm._estimators.classifier import model_of
from usvm._estimators.describe import describe_params
from usvm._estimators.inputs import costs_of
from usvm._evaluation.doubts import standing_out
from usvm._evaluation.encoding import alternatives
from usvm._evaluation.screening import screened
from usvm._examples import Examples
from usvm._experiment.draws import DrawnRows, Plan
from usvm._experiment.outcome import Draw, Outcome
from usvm._experiment.passes import Passes, judge
from usvm._experiment.pile import Sides
from usvm._experiment.predictions import ModelPredictions
from usvm._experiment.rivals import answers_of
from usvm._experiment.strangers import hold_out_strangers
from usvm._model.model import Model
from usvm._runtime.tasks import Workers
from usvm._search.estimator import UniversumSVCCV, tune
from usvm._search.sensitivity import sensitivity_warning
from usvm._task.task import Task
from usvm._types import Array
from usvm._universum import Candidates


@dataclass(frozen=True)
class Experiment:
    estimator: UniversumSVCCV
    task: Task
    plan: Plan  # with the positive class filled in

    @cached_property
    def labels(self) -> Array:
        """Of the labelled and the test rows, sorted."""
        return np.union1d(self.task.labelled.y, self.tested.y)

    @property
    def class_weight(self) -> object:
        """What weighs the errors: the costs that the models are trained or chosen for."""
        is_balanced = self.estimator.scoring == "balanced_accuracy" or self.estimator.sensitivity is not None
        return self.estimator.class_weight or ("balanced" if is_balanced else None)

    @property
    def tested(self) -> Examples:
        """The rows that all test rows come from."""
        return self.task.test or self.task.labelled

    def costs(self, rows: DrawnRows) -> Array:
        """Of a mistake on each of a draw's test rows. Their mean is 1."""
        costs = costs_of(self.tested.y[rows.test], np.ones(len(rows.test)), self.class_weight)
        return np.asarray(costs / costs.mean())

    def task_of(self, rows: DrawnRows) -> Task:
        labelled, validation = self.task.labelled, self.task.validation
        if len(rows.val):  # a rare class may have gone to the validation rows alone
            validation = labelled.take(rows.val).of_classes(np.unique(labelled.y[rows.train]))
        return self.task.part(rows.train, validation, self.tested.take(rows.test))


@dataclass(frozen=True)
class Measured:
    """What one draw found. Classes are given by their places among the experiment's labels."""

    rows: DrawnRows
    draw: Draw
    search: UniversumSVCCV
    candidates: Candidates  # as the search took them, with a sample of each large pool
    predictions: dict[str, ModelPredictions]  # of "svm" and "usvm"
    own_classes: dict[str, Array]  # the answers of each candidate's own best model
    shown: tuple[str, Model] | None  # the chosen candidate or else the first, and its own best model
    passes: Passes | None
    sides: Sides | None
    without_pile: Array  # the answers of the model that the search would have chosen with no pile
    rivals: dict[str, Array]  # their answers
    notes: list[str]
    doubtful: list[str]  # where the labels are that look wrong


def written(estimator: UniversumSVCCV) -> str:
    """As Python, whole and on one line."""
    return " ".join(BaseEstimator.__repr__(estimator, N_CHAR_MAX=10**6).split())


def measure_all(experiment: Experiment, draws: list[DrawnRows]) -> list[Measured]:
    """The jobs go to the draws or, if there is only one, to its search."""
    n_jobs, own_jobs = experiment.plan.n_jobs, experiment.estimator.n_jobs
    if len(draws) == 1:
        workers, search_jobs = Workers(experiment, 1), n_jobs or own_jobs
    else:
        workers = Workers(experiment, n_jobs)
        search_jobs = 1 if workers.count > 1 else own_jobs
    return workers.run(_measure, [(rows, search_jobs) for rows in draws], "Splits")


def _measure(experiment: Experiment, rows: DrawnRows, n_jobs: int | None) -> Measured:
    task, plan, labels, strangers = experiment.task_of(rows), experiment.plan, experiment.labels, None
    if plan.reject_rate is not None:
        task, strangers = hold_out_strangers(experiment.task, task, rows.seed)
        task = screened(task, alternatives(experiment.estimator.preprocessor, task.labelled)[-1])
    search = clone(experiment.estimator).set_params(
        random_state=rows.seed, n_jobs=n_jobs, positive=plan.positive
    )
    # Shuffled like the outer splits: in a sorted file, folds in order would be unlike the test rows.
    trials = tune(search, task, fold_seed=rows.seed)

    assert task.test is not None
    test, costs, taken = task.test, experiment.costs(rows), search.best_universum_
    own = {one.name: trials.best_of(one.name) for one in trials.evaluation.candidates}
    plain, chosen = (
        trials.best_of(""),
        trials.chosen if taken or trials.chosen.choice.pile else trials.best_of(""),
    )
    models = {
        one: model_of(trials.fitted(one)) for one in (plain, chosen, trials.without_pile, *own.values())
    }
    predicted = {one: ModelPredictions.of(model, test.X, labels) for one, model in models.items()}
    svm = usvm = _outcome(models[plain], None, task, labels[predicted[plain].classes], costs)
    if chosen is not plain:
        usvm = _outcome(models[chosen], taken, task, labels[predicted[chosen].classes], costs)
    passes = None
    if strangers is not None and plan.reject_rate is not None:
        passes = judge(task, strangers, models[plain], models[chosen], plan.reject_rate, rows.seed)
    rivals = {}
    if plan.rivals:
        encoding = trials.evaluation.whole(plain.choice.preprocessor)
        rivals = answers_of(
            plan.rivals,
            encoding.labelled,
            encoding(test).X,
            experiment.class_weight,
            trials.scorer.aim,
            rows.seed,
        )
    of_threshold = sensitivity_warning(trials.final_score(chosen))
    shown = taken or next(iter(own), None)
    return Measured(
        rows=rows,
        draw=Draw(svm, usvm),
        search=search,
        candidates=trials.evaluation.candidates.mapped(lambda pool: pool.sample(PROJECTED_ROWS, rows.seed)),
        predictions={"svm": predicted[plain], "usvm": predicted[chosen]},
        own_classes={name: predicted[trial].classes for name, trial in own.items()},
        shown=None if shown is None else (shown, models[own[shown]]),
        passes=passes,
        sides=None if search.unlabelled_share_ is None else Sides.of(trials),
        without_pile=predicted[trials.without_pile].classes,
        rivals={name: np.searchsorted(labels, answers) for name, answers in rivals.items()},
        notes=trials.evaluation.task.suspicions + ([str(of_threshold)] if of_threshold else []),
        doubtful=standing_out(plain.score),
    )


def _outcome(model: Model, universum: str | None, task: Task, answers: Array, costs: Array) -> Outcome:
    assert task.test is not None
    truth, wrong = task.test.y.astype(answers.dtype), answers != task.test.y
    return Outcome(
        train_error=float(np.mean(model.answer(task.labelled.X).labels != task.labelled.y)),
        test_error=float(wrong.mean()),
        weighted_error=float(np.mean(wrong * costs)),
        class_errors={str(label): float(wrong[truth == label].mean()) for label in np.unique(truth)},
        n_support=len(model.classifier.support_),
        n_universum_support=len(model.classifier.universum_support_),
        params=describe_params(model, universum),
    )
