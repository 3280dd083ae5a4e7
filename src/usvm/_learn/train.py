"""`train`: the single path from prepared rows and settings to a model, its held-out outputs and its notes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from usvm._learn.encoding import Encoding
from usvm._learn.prepare import Prepared
from usvm._learn.settings import RejectionSettings, SearchSettings, SvmSettings, as_seed, check_settings
from usvm._learn.svm import SvmProblem, check_precomputed, check_two_classes
from usvm._learn.task.task import Task
from usvm._model.model import Model
from usvm._model.rule import unknown_label
from usvm._runtime.errors import InputError
from usvm._runtime.types import Array
from usvm._solver.engine.reporting import warn_of

# The search and rejection are imported where they run, so that a single SVM does not load their libraries.
if TYPE_CHECKING:
    import pandas as pd

    from usvm._learn.search.search import Search
    from usvm._learn.traffic import Traffic

_FEWEST = 3  # the rate "auto" without a pile needs this many known validation rows, and strangers


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    encoding: Encoding  # encodes rows as the model's transformers do
    notes: list[Warning] = field(default_factory=list)  # for the caller to show
    suspicions: list[str] = field(
        default_factory=list
    )  # notes on each Universum that seems to contain rows of the classes
    search: "Search | None" = None  # holds the held-out outputs of every trial
    traffic: "Traffic | None" = None  # the estimates that set the rejection threshold
    solutions: Sequence[Array] = ()  # a single SVM's dual solutions, for a warm start

    def trade_off(self) -> "pd.DataFrame | None":
        rejection = self.model.rule.rejection
        if self.traffic is None or rejection is None:
            return None
        return self.traffic.trade_off(rejection.rate, rejection.threshold)


def train(
    prepared: Prepared,
    classifier: SearchSettings | SvmSettings | Model | None,
    rejection: RejectionSettings | None = None,
    *,
    fold_seed: int | None = None,
    starts: Sequence[Array] = (),
) -> Trained:
    """Fit the classifier, and then the rejector if there is one.

    `classifier` may also be a fitted model, or None for rejection with one class. `fold_seed` shuffles a
    search's folds, and `starts` are the `solutions` of an earlier SVM, for a warm start.
    """
    if rejection is not None:
        check_settings(rejection)
        check_auto_rate(rejection.reject_rate, prepared.task)
        unknown_label(
            prepared.labelled.classes, rejection.unknown
        )  # so that an invalid label fails before anything is fitted
    if isinstance(classifier, SearchSettings | SvmSettings):
        check_settings(classifier)
        check_two_classes(prepared.labelled)
        if classifier.kernel == "precomputed" and prepared.task.pile is not None:
            raise InputError(
                "Learning from X_unlabelled needs features, so it cannot be used with a precomputed kernel."
            )
    if isinstance(classifier, SearchSettings):
        trained = _searched(prepared, classifier, fold_seed)
    elif isinstance(classifier, SvmSettings):
        trained = _one_svm(prepared, classifier, starts)
    elif classifier is not None:
        from usvm._features.steps import preprocessor_of

        encoding = Encoding(preprocessor_of(classifier.transformers), prepared.labelled, prepared.task.pile)
        trained = Trained(classifier, encoding)
    else:
        trained = _one_class(prepared)
    return trained if rejection is None else _with_rejection(trained, prepared, rejection)


def check_auto_rate(rate: float | str | None, task: Task) -> None:
    if rate == "auto" and task.pile is None and min(task.n_validation, task.n_validation_strangers) < _FEWEST:
        raise InputError(
            "reject_rate 'auto' needs to estimate the share of strangers in real traffic. Give a pile, or "
            f"validation rows with at least {_FEWEST} strangers and {_FEWEST} rows of the classes. "
            "Otherwise give a rate, such as 0.1.",
            "reject_rate",
        )


def pile_counts(trained: Trained, prepared: Prepared) -> "pd.DataFrame | None":
    """Return the estimated number of pile rows and its interval, for each class and then for the strangers.

    Return None unless validation rows allow an estimate. A rejector is fitted now if the model has none.
    """
    task, traffic, classes = prepared.task, trained.traffic, trained.model.classes
    if task.pile is None or not task.n_validation or len(classes) < len(task.labelled.classes):
        return None
    import pandas as pd

    from usvm._learn.decision import traffic_of
    from usvm._learn.rejection import RejectorScores

    if traffic is None and (task.validation or task.labelled.groups_of_class.max() > 1):
        traffic = traffic_of(RejectorScores(prepared, trained.encoding, seed=0))
    if traffic is None or traffic.counts is None:
        return None
    rejection = trained.model.rule.rejection
    unknown = unknown_label(classes, None) if rejection is None else rejection.unknown
    return pd.DataFrame(traffic.counts, [*classes.tolist(), unknown], ["estimate", "low", "high"])


def _searched(prepared: Prepared, settings: SearchSettings, fold_seed: int | None) -> Trained:
    from usvm._learn.search.search import Search

    search = Search(prepared, settings, fold_seed)
    model, encoding = search.model(search.chosen), search.evaluation.encoding(search.chosen.choice)
    warn_of(search.trials.failures)
    suspicions = [suspect.note for suspect in search.evaluation.suspects.values()]
    return Trained(model, encoding, search.notes(), suspicions, search)


def _one_svm(prepared: Prepared, settings: SvmSettings, starts: Sequence[Array]) -> Trained:
    """Fit one SVM, with all of the task's real Universum rows and any rows from `settings.universum`."""
    has_pile = prepared.task.pile is not None and bool(settings.C_unlabelled)
    encoding = prepared.encoding(on_pile=has_pile)
    universum = prepared.task.candidates.real_with(settings.universum).mapped(encoding)
    if settings.kernel == "precomputed":
        check_precomputed(encoding.labelled, universum)
    pile = None
    if has_pile:
        pile = prepared.sorter(encoding).sort(encoding.labelled.numbers, settings.unlabelled_share)
    names = prepared.names and encoding(prepared.names)
    seed, is_used = as_seed(settings.random_state), bool(settings.C_universum)
    problem = SvmProblem(
        settings, encoding.labelled, universum, seed, names=names, pile=pile, uses_universum=is_used
    )
    fit = problem.engine.fit(problem.setting(settings), starts)
    warn_of(fit.failures)
    model = prepared.model(encoding, problem.svm(fit, settings))
    return Trained(model, encoding, solutions=[solution.beta for solution in fit.solutions])


def _one_class(prepared: Prepared) -> Trained:
    """Return a model with no classifier. With one class, only the scaling is chosen."""
    from usvm._learn.rejection import best_encoding

    encoding = best_encoding(prepared)
    return Trained(prepared.model(encoding), encoding)


def _with_rejection(trained: Trained, prepared: Prepared, settings: RejectionSettings) -> Trained:
    from usvm._learn.model_notes import on_rejection
    from usvm._learn.rejection import with_rejection

    model, traffic = with_rejection(trained.model, trained.encoding, prepared, settings)
    assert model.rule.rejection is not None
    is_asked = settings.reject_rate != "auto"
    notes = trained.notes + on_rejection(
        model.rule.rejection, traffic.known, prepared.task.labelled, is_asked
    )
    suspicions = [suspect.note for suspect in prepared.suspects.values()]
    return replace(trained, model=model, notes=notes, suspicions=suspicions, traffic=traffic)
