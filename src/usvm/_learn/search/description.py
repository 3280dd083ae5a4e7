"""What a search chose: in sentences, and in the form of scikit-learn's searches."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from usvm._learn.model_notes import Sensitivity
from usvm._learn.search.evaluation import Evaluation
from usvm._learn.search.grids import Choice
from usvm._learn.search.search import Search
from usvm._learn.settings import SvmSettings
from usvm._learn.task.notes import on_pile

# The settings that a search passes on to every model, and that affect the result.
_FIXED = "coef0", "fit_intercept", "class_weight", "multi_class"


def describe(search: Search, with_share: bool = True) -> str:
    """Describe what the search chose and, if `with_share`, how much of the pile looks like the classes."""
    evaluation, rows, chosen, choice = (
        search.evaluation,
        search.trials.rows,
        search.chosen,
        search.chosen.choice,
    )
    prepared = evaluation.prepared
    unused = {"universum", "epsilon"} if choice.universum_loss == "squared" else {"universum"}
    unused |= set() if choice.ratio else {"universum_loss"}
    values = ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in evaluation.params(choice).items()
        if name not in unused and not callable(value)
    )
    if not search.is_tuned:
        used = f" The pile was {'' if choice.pile else 'not '}used." if prepared.given_pile else ""
        return f"Nothing was tuned ({values}): no class has enough rows for cross-validation.{used}"
    if choice.pile:
        beside = f" and the Universum {choice.universum!r}" if choice.ratio else ""
        sentences = [f"Chose the model that also learns from the pile{beside} ({values})."]
    elif choice.ratio:
        sentences = [f"Chose the Universum {choice.universum!r} ({values})."]
        if evaluation.is_auto and rows.scorer is None and chosen.score <= search.plain.score:
            sentences.append(
                "With so few rows, the Universum is kept unless the plain SVM is clearly better."
            )
    elif len(evaluation.candidates) and not any(tried.universum for tried in search.trials.done):
        sentences = [f"Kept the plain SVM ({values}): a generated Universum seldom helps with these data."]
    elif len(evaluation.candidates):
        sentences = [
            f"Kept the plain SVM ({values}): none of the Universums tried improved the held-out score."
        ]
    else:
        sentences = [f"Kept the plain SVM ({values}): there was no Universum."]
    for pool in evaluation.candidates[choice.universum].pools:
        if len(pool) < (size := len(prepared.task.candidates.pools[pool.origin.name])):
            sentences.append(f"Used {len(pool):,} of the {size:,} rows of {pool.origin.name!r}.")
    has_news = search.pile_share is not None or not search.tries_pile
    if prepared.given_pile is not None and with_share and has_news:
        sentences.append(on_pile(prepared.given_pile, search.pile_share))
    if search.tries_pile and not choice.pile:
        sentences.append("The pile did not improve held-out accuracy, so it is not used to classify.")
    if prepared.names is not None:
        sentences.append("Each class's name or description was used as an extra training text.")
    if sensitivity := Sensitivity.of(search.final(chosen).held_out):
        sentences.append(str(sensitivity))
    elif chosen.shift is not None:
        sentences.append("The decision threshold was moved to improve the score.")
    if len(prepared.scalings) > 1 and choice.kernel != "adaptive":
        is_scaled = prepared.scalings[choice.scaling].scale
        sentences.append(
            "The features were standardised." if is_scaled else "The features were left in their own units."
        )
    searched, labelled = len(evaluation.searched), len(prepared.labelled)
    if searched < labelled:
        sentences.append(
            f"The search used {searched:,} of the {labelled:,} rows, and the final model was trained on all "
            "of them."
        )
    return " ".join(sentences)


def best_params(search: Search) -> dict[str, Any]:
    """Return the parameters with which a `UniversumSVC` refits the chosen model."""
    choice = search.chosen.choice
    params = _all_params(search.evaluation, choice)
    if choice.pile:
        params["unlabelled_share"] = search.evaluation.prepared.sorter(
            search.evaluation.encoding(choice)
        ).share
    return params


def cv_results(search: Search) -> dict[str, Any]:
    evaluation, trials = search.evaluation, list(search.trials.done.values())
    params = [evaluation.params(trial.choice) for trial in trials]
    names = dict.fromkeys([*(name for own in params for name in own if name != "universum"), "epsilon"])
    scores = np.array([trial.fold_scores for trial in trials])
    is_scaled = [bool(getattr(scaling, "scale", False)) for scaling in evaluation.prepared.scalings]
    unset = {"multi_class": evaluation.fixed.multi_class}
    columns = {
        "step": [trial.choice.step for trial in trials],
        "universum": [trial.choice.universum for trial in trials],
        "ratio": [trial.choice.ratio for trial in trials],
        "scaled": [is_scaled[trial.choice.scaling] for trial in trials],
        **{f"param_{name}": [(unset | own).get(name, np.nan) for own in params] for name in names},
        **{f"split{fold}_test_score": of_fold for fold, of_fold in enumerate(scores.T)},
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": rankdata(-scores.mean(axis=1).round(12), method="min").astype(int),
        "mean_test_error": [trial.reported_error for trial in trials],
    }
    all_params = [_all_params(evaluation, trial.choice) for trial in trials]
    return {"params": all_params} | {name: np.asarray(column) for name, column in columns.items()}


def _all_params(evaluation: Evaluation, choice: Choice) -> dict[str, Any]:
    """Return the choice's parameters, the user's non-default settings, and the seed of any generators."""
    fixed = {name: getattr(evaluation.fixed, name) for name in _FIXED}
    params = {name: value for name, value in fixed.items() if value != getattr(SvmSettings, name)}
    params |= evaluation.params(choice)
    if "universum" in params:
        params["random_state"] = evaluation.fixed.random_state
    return params
