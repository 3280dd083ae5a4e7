"""``usvm train``."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from usvm._cli import terminal
from usvm._cli.flags import Rejecting, piles_in
from usvm._cli.jobs import rejection
from usvm._cli.jobs.data import Inputs, read_inputs
from usvm._cli.jobs.fitting import fit, fixed_parameters
from usvm._estimators.classifier import model_of
from usvm._estimators.describe import describe_params
from usvm._evaluation.doubts import on_doubts, standing_out
from usvm._files.roles import ID_NAME
from usvm._model.exemplars import Exemplars
from usvm._report.cells import Cells, aligned
from usvm._search.estimator import UniversumSVCCV
from usvm._search.guessing import no_better_than_guessing
from usvm._search.sensitivity import catch_of, on_missed_class, sensitivity_warning
from usvm._search.trials import Trials
from usvm._store.classifier import FileClassifier
from usvm._store.model import save
from usvm._task.notes import on_pile
from usvm._task.task import Task

_UNTUNED = "Nothing was tuned, as a cost was given. --search auto tunes the rest."
_BOTH = (
    "The sensitivity holds before any row is turned away. Positive rows that are turned away are not "
    "caught, and those of a rare class often are: have someone look at them."
)
# With one class nothing names a class, and the keys that describe that model do not apply.
_ONE_CLASS = dict.fromkeys(("params", "origins", "scaled", "train_error", "n_support", "n_universum_support"))


def run(flags: Rejecting, output: str) -> None:
    data = read_inputs(
        flags, [output], piles=piles_in(flags.unlabelled), rejecting=flags.reject_rate is not None
    )
    schema, open_set = data.files.schema, rejection.unfitted(flags, data)
    if flags.is_tuned or flags.reject_rate or flags.validation:
        data = data.with_copies()
    if flags.reject_rate or (flags.is_tuned and flags.search in (None, "auto")):
        data = data.with_suspects()
    pile = data.task.pile
    with terminal.progress("Reading the pile") if pile else nullcontext():
        data = replace(data, task=data.task.with_distinct_pile(data.preprocessor))
    fitted = trials = exemplars = None
    if len(schema.classes) > 1 or flags.sensitivity is not None:
        fitted, trials = fit(data, flags.sensitivity)
        exemplars = _exemplars(fitted, data)
    if flags.sensitivity is not None and open_set is not None:
        terminal.show_warning(_BOTH)
        data.notes.append(_BOTH)
    best = getattr(fitted, "best_estimator_", fitted)
    summary = None if open_set is None else rejection.fit(open_set, data, best)
    stored: Any = best if open_set is None else open_set
    save(FileClassifier.of(stored, schema, exemplars), output)

    result = {"model": output, "classes": stored.classes_.tolist()}
    result |= _ONE_CLASS | {"notes": data.notes} if fitted is None else _describe(fitted, trials, data)
    share = getattr(fitted, "unlabelled_share_", getattr(open_set, "unlabelled_share_", None))
    result["rejection"], result["unlabelled"] = summary, pile and {"share": share, "n_rows": len(pile)}
    doubtful = standing_out(trials.chosen.score) if trials else []
    result |= {
        "n_doubtful": len(doubtful) if trials else None,
        "sensitivity": _sensitivity(trials) if trials else None,
    }
    if flags.as_json:
        terminal.say_json(result)
    else:
        if fitted is None:
            terminal.say("There is one class, so the model only decides whether a row belongs to it.")
        else:
            _show(result, getattr(fitted, "choice_", _UNTUNED))
        is_told = isinstance(fitted, UniversumSVCCV) and data.task.pile is not None
        if pile and not is_told and (share is not None or data.task.pile is None):
            terminal.say(on_pile(pile, share))
        if summary is not None:
            terminal.say(*rejection.sentences(summary, has_pile=data.task.pile is not None))
        terminal.say(*filter(None, [_on_missed(trials) if trials else "", on_doubts(doubtful)]))
    terminal.note(f"Wrote {output}.")


def _exemplars(fitted: Any, data: Inputs) -> Exemplars:
    """Named by the user's id if there is one. A column that only looks like ids may hold people's names."""
    rows, support = data.task.labelled, model_of(fitted).classifier.support_
    kept = rows.take(np.searchsorted(rows.numbers, support) if data.flags.is_tuned else support)
    ids, places = rows.origin.ids, rows.origin.places
    column = next(iter([*data.files.schema.ids, *filter(ID_NAME.fullmatch, ids)]), None)
    names = [str((column and ids[column][number]) or places[number]) for number in kept.numbers]
    return Exemplars(names, np.searchsorted(fitted.classes_, kept.y), len(rows))


def _sensitivity(trials: Trials) -> dict[str, Any] | None:
    return (
        None if trials.scorer.sensitivity is None else catch_of(trials.final_score(trials.chosen))._asdict()
    )


def _on_missed(trials: Trials) -> str:
    scorer = trials.scorer
    if scorer.sensitivity is not None or (scorer.class_weight and len(scorer.classes) > 2):
        return ""
    names, sizes = list(map(str, scorer.classes)), np.bincount(scorer.rows.codes).tolist()
    missed = {
        names[code]: trials.chosen.score.missed[scorer.codes == code].mean()
        for code in np.unique(scorer.codes)
    }
    return on_missed_class(dict(zip(names, sizes, strict=False)), missed)


def _describe(fitted: Any, trials: Trials | None, data: Inputs) -> dict[str, Any]:
    """The parameters and errors of the model that names the class."""
    task, is_search, best = data.task, isinstance(fitted, UniversumSVCCV), model_of(fitted)
    tuned = is_search and not np.isnan(fitted.best_score_)
    given, svc = fixed_parameters(data), best.classifier
    universum = (
        fitted.best_universum_ if is_search else " + ".join(one.name for one in task.candidates) or None
    )
    params = describe_params(best, universum)
    searched = {"C", "gamma", "degree", "C_universum", "C_unlabelled", "epsilon"} if tuned else set()
    searched |= {"loss", "universum_loss", "multi_class"} if tuned and fitted.search == "auto" else set()
    fixed = {*given, *(name for name in ("loss", "universum_loss") if getattr(data.flags, name))}
    fixed |= {"multi_class"} if data.flags.multi_class != "ovr" else set()
    origins: dict[str, str | None] = {
        name: "fixed" if name in fixed else "tuned" if name in searched else "default"
        for name in params
        if name not in ("kernel", "coef0", "universum")
    }
    if params["epsilon"] is None:
        origins["epsilon"] = None
    if universum is None:
        origins["C_universum"] = origins["universum_loss"] = None
    errors = {"train_error": 1 - fitted.score(task.labelled.X, task.labelled.y)}
    if task.validation is not None:
        errors["validation_error"] = 1 - fitted.score(task.validation.X, task.validation.y)
    elif trials and tuned:
        errors["cv_error"] = trials.final_score(trials.chosen).reported_error
    warnings = []
    if trials is None or trials.scorer.aim.is_few_errors:
        warnings = _against_chance(task, errors, svc.class_weight)
    elif of_threshold := sensitivity_warning(trials.final_score(trials.chosen)):
        warnings = [str(of_threshold)]
    for warning in warnings:
        terminal.show_warning(warning)
    return {
        "params": params,
        "origins": origins,
        "scaled": any(step.scale for step in best.transformers),
        **({"cv_error": None} if is_search and not tuned else {}) | errors,
        "n_support": len(svc.support_),
        "n_universum_support": len(svc.universum_support_),
        "notes": data.notes + warnings,
    }


def _against_chance(task: Task, errors: dict[str, float], class_weight: Any) -> list[str]:
    """A warning, if the last error is no better than guessing."""
    costs = class_weight if "cv_error" in errors else None  # only that error is weighted by them
    rows, error = task.validation or task.labelled, list(errors.values())[-1]
    return list(filter(None, [no_better_than_guessing(rows, error, costs, is_held_out=len(errors) > 1)]))


def _show(result: dict[str, Any], choice: str) -> None:
    params = result["params"]
    errors = {"train_error": "Training", "validation_error": "Validation", "cv_error": "Cross-validation"}
    rows = [
        ("Kernel", params["kernel"], ""),
        *(
            (name, f"{params[name]:.4g}" if isinstance(params[name], float) else str(params[name]), origin)
            for name, origin in result["origins"].items()
            if origin
        ),
        ("Universum", params["universum"] or "none", ""),
        (
            "Labelled support vectors" if "C_unlabelled" in params else "Support vectors",
            f"{result['n_support']:,}",
            "",
        ),
        ("Universum support vectors", f"{result['n_universum_support']:,}", ""),
        *(
            (f"{name} error", f"{result[key]:.2%}", "")
            for key, name in errors.items()
            if result.get(key) is not None
        ),
    ]
    terminal.say(*aligned(Cells(["", "Model", ""], rows)).split("\n"), "", choice)
