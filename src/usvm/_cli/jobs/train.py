"""``usvm train``."""

from dataclasses import replace
from typing import Any

import numpy as np

from usvm._cli import terminal
from usvm._cli.flags import Training, piles_in
from usvm._cli.jobs import traffic
from usvm._cli.jobs.data import Inputs, read_inputs
from usvm._cli.jobs.fitting import classifier_settings, fitting, fixed_parameters, rejection_settings
from usvm._compare.report.text_table import TextTable, aligned
from usvm._learn.labelling.checking import on_doubts, standing_out
from usvm._learn.model_notes import Sensitivity, on_guessing, on_missed_class
from usvm._learn.search.description import describe
from usvm._learn.search.trials import Trial
from usvm._learn.svm import describe_params
from usvm._learn.task.examples import Examples
from usvm._learn.task.notes import notes_on, on_pile
from usvm._learn.train import Trained, train
from usvm._model.inputs import with_schema
from usvm._model.model import Answers, Exemplars, Model
from usvm._model.store.file import write_model

_BOTH = (
    "The sensitivity does not take rejection into account: a positive row that is rejected is missed. Rows "
    "of a rare class are often rejected, so have someone review the rejected rows."
)
_UNTUNED = "Nothing was tuned, since -C or --c-universum was given. Add --search auto to tune the rest."
_UNTESTED = (
    'The model gives every row a class, and its confidences are only rough. To let it answer "none of '
    "these\", label some rows with 'usvm suggest', and train on that sheet with --reject-rate."
)
# With one class there is no classifier, so the keys that describe it do not apply.
_ONE_CLASS = dict.fromkeys(("params", "origins", "scaled", "train_error", "n_support", "n_universum_support"))


def run(flags: Training, output: str) -> None:
    rejects = flags.reject_rate is not None
    holds_out = flags.is_tuned or rejects or flags.validation is not None
    data = read_inputs(
        flags, [output], piles=piles_in(flags.unlabelled), rejecting=rejects, finds_copies=holds_out
    )
    rejection, classifier = rejection_settings(flags, data.files.schema), None
    if holds_out:
        data.tell(*notes_on(data.prepared.task))
    if len(data.files.schema.classes) > 1 or flags.sensitivity is not None:
        classifier = classifier_settings(data, flags.sensitivity)
    with fitting(flags):
        trained = train(data.prepared, classifier, rejection)
    data.warn(*trained.suspicions, *trained.notes)
    if flags.sensitivity is not None and rejects:
        data.warn(_BOTH)
    model = with_schema(trained.model, data.files.schema)
    write_model(replace(model, exemplars=_exemplars(model, data)), output)
    result = {"model": output} | _result_of(trained, data)
    if flags.as_json:
        terminal.say_json(result)
    else:
        terminal.say(*_lines_of(result, trained, data, flags))
    terminal.note(f"Wrote {output}.")


def _exemplars(model: Model, data: Inputs) -> Exemplars | None:
    """Return the model's exemplars, named by the first --id column, or else by their locations in the file.

    No other id is stored, since it may identify a person.
    """
    if model.svm is None or model.exemplars is None:
        return None
    origin, column = data.prepared.task.labelled.origin, next(iter(data.files.schema.ids), None)
    names = [str((column and origin.ids[column][row]) or origin.places[row]) for row in model.svm.support]
    return replace(model.exemplars, names=names)


def _result_of(trained: Trained, data: Inputs) -> dict[str, Any]:
    """Return the JSON output, which docs/command-line.md defines."""
    model, search = trained.model, trained.search
    sensitivity = search and Sensitivity.of(search.final(search.chosen).held_out)
    return {
        "classes": model.classes.tolist(),
        **(_ONE_CLASS if model.svm is None else _of_svm(trained, data)),
        "notes": data.notes,
        "rejection": traffic.of_rejection(trained, data),
        "unlabelled": traffic.of_pile(trained, data),
        "n_doubtful": search and len(standing_out(search.chosen.held_out)),
        "sensitivity": sensitivity and sensitivity._asdict(),
    }


def _lines_of(result: dict[str, Any], trained: Trained, data: Inputs, flags: Training) -> list[str]:
    search, task = trained.search, data.prepared.task
    rejection, pile = result["rejection"], result["unlabelled"]
    counts = traffic.on_counts(pile, rejection and rejection["unknown"], task) if pile else []
    if trained.model.svm is None:
        lines = ["There is one class, so the model only decides whether a row belongs to it."]
    elif search is None:
        lines = [*_table(result), "", _UNTUNED]
    else:
        lines = [*_table(result), "", describe(search, with_share=False)]
    tells_share = pile and pile["share"] is not None and not counts
    if data.prepared.given_pile is not None and (tells_share or task.pile is None):
        lines.append(on_pile(data.prepared.given_pile, pile["share"]))
    if search is not None and search.tries_pile and not search.is_tuned and rejection is None:
        lines.append(_UNTESTED)
    if search is not None:
        lines += filter(None, [_on_missed(search.chosen), on_doubts(standing_out(search.chosen.held_out))])
    if rejection is not None:
        lines += traffic.on_rejection(rejection, flags.reject_rate == "auto", task)
    return lines + counts


def _of_svm(trained: Trained, data: Inputs) -> dict[str, Any]:
    """The parameters and errors of the classifier."""
    model, search, task = trained.model, trained.search, data.prepared.task
    assert model.svm is not None
    params = describe_params(model, search.universum if search else task.candidates.union.name or None)

    def error_on(rows: Examples) -> float:
        return float(np.mean(model.classes[Answers(model, trained.encoding(rows).X).best] != rows.y))

    errors: dict[str, Any] = {"train_error": error_on(task.labelled)}
    if task.validation is not None:
        errors["validation_error"] = error_on(task.validation)
    elif search is not None:
        errors["cv_error"] = search.final(search.chosen).reported_error if search.is_tuned else None
    if search is None or not search.is_tuned:  # a tuning search checks this on its held-out rows
        rows, error = task.validation or task.labelled, errors.get("validation_error", errors["train_error"])
        data.warn(*on_guessing(rows, error, None, is_held_out=task.validation is not None))
    return {
        "params": params,
        "origins": _origins(params, data, is_tuned=search is not None and search.is_tuned),
        "scaled": any(columns.scaled for columns in model.transformers),
        **errors,
        "n_support": len(model.svm.support),
        "n_universum_support": len(model.svm.universum_support),
    }


def _origins(params: dict[str, Any], data: Inputs, is_tuned: bool) -> dict[str, str | None]:
    """Mark each parameter as "fixed" by a flag, "tuned" or "default", or as None if it does not apply."""
    flags, tuned = data.flags, set[str]()
    if is_tuned:
        tuned = {"C", "gamma", "degree", "C_universum", "C_unlabelled", "epsilon"}
    if is_tuned and flags.search in (None, "auto"):
        tuned |= {"loss", "universum_loss", "multi_class"}
    fixed = {*fixed_parameters(data), *(name for name in ("loss", "universum_loss") if getattr(flags, name))}
    if flags.multi_class != "ovr":
        fixed.add("multi_class")
    origins: dict[str, str | None] = {
        name: "fixed" if name in fixed else "tuned" if name in tuned else "default"
        for name in params
        if name not in ("kernel", "coef0", "universum")
    }
    if params["epsilon"] is None:
        origins["epsilon"] = None
    if params["universum"] is None:
        origins["C_universum"] = origins["universum_loss"] = None
    return origins


def _table(result: dict[str, Any]) -> list[str]:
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
    return aligned(TextTable(["", "Model", ""], rows)).split("\n")


def _on_missed(trial: Trial) -> str:
    rows, aim = trial.rows, trial.rows.aim
    if aim.sensitivity is not None or (aim.class_weight and len(rows.classes) > 2):
        return ""
    names, sizes = list(map(str, rows.classes)), np.bincount(rows.examples.codes).tolist()
    missed = {names[code]: trial.missed[rows.codes == code].mean() for code in np.unique(rows.codes)}
    return on_missed_class(dict(zip(names, sizes, strict=False)), missed)
