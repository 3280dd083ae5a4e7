"""``usvm train``."""

from typing import Any

import numpy as np

from usvm._cli import terminal
from usvm._cli.flags import ModelFlags, Reading, Rejecting, SearchFlags, Sources
from usvm._cli.jobs import rejection
from usvm._cli.jobs.data import Data, read_data
from usvm._cli.jobs.fitting import fit, fixed_parameters
from usvm._comparison.sample import Sample, shared_notes
from usvm._estimators.describe import describe_params
from usvm._estimators.inputs import class_costs
from usvm._estimators.wrapper import take_apart
from usvm._evaluation.copies import copies
from usvm._files.errors import counted, quoted
from usvm._search.estimator import UniversumSVCCV
from usvm._store.classifier import FileClassifier
from usvm._store.model import save

_UNTUNED = "Nothing was tuned, as a cost was given. --search auto tunes the rest."
# With one class nothing names a class, and the keys that describe that model do not apply.
_ONE_CLASS = dict.fromkeys(("params", "origins", "scaled", "train_error", "n_support", "n_universum_support"))


def run(
    train: str,
    output: str,
    sources: Sources,
    reading: Reading,
    tuning: SearchFlags,
    model: ModelFlags,
    rejecting: Rejecting,
    as_json: bool,
) -> None:
    rejects = rejecting.reject_rate is not None
    data = read_data(train, sources, reading, tuning, model=model, rejecting=rejects, outputs=[output])
    schema, open_set = data.task.schema, rejection.unfitted(rejecting, data, tuning.seed)
    fitted = fit(data, model, tuning) if len(schema.classes) > 1 else None
    best = getattr(fitted, "best_estimator_", fitted)
    stored: Any = best if open_set is None else rejection.fit(open_set, data, best)
    save(FileClassifier.of(stored, schema), output)

    result = {"model": output, "classes": stored.classes_.tolist()}
    result |= _ONE_CLASS | {"notes": data.notes} if fitted is None else _describe(fitted, data, model)
    result["rejection"] = None if open_set is None else rejection.summary(open_set)
    if as_json:
        terminal.say_json(result)
    else:
        if fitted is None:
            terminal.say("There is one class, so the model only decides whether a row belongs to it.")
        else:
            _show(result, getattr(fitted, "choice_", _UNTUNED))
        if open_set is not None:
            terminal.say(rejection.sentences(result["rejection"]))
    terminal.note(f"Wrote {output}.")


def _describe(fitted: Any, data: Data, model: ModelFlags) -> dict[str, Any]:
    """The parameters and errors of the model that names the class."""
    task, tuned = data.task, isinstance(fitted, UniversumSVCCV)
    best = fitted.best_estimator_ if tuned else fitted
    preprocessor, svc = take_apart(best)
    given = fixed_parameters(data, model)
    universum = fitted.best_universum_ if tuned else " + ".join(data.candidates) or None
    params = describe_params(best, universum)
    searched = {"C", "gamma", "degree", "C_universum", "epsilon"} if tuned else set()
    searched |= {"loss", "universum_loss"} if tuned and fitted.search == "auto" else set()
    fixed = {*given, *(name for name in ("loss", "universum_loss") if getattr(model, name))}
    origins: dict[str, str | None] = {
        name: "fixed" if name in fixed else "tuned" if name in searched else "default"
        for name in params
        if name not in ("kernel", "coef0", "universum")
    }
    if params["epsilon"] is None:
        origins["epsilon"] = None
    if universum is None:
        origins["C_universum"] = origins["universum_loss"] = None
    errors = {"train_error": 1 - best.score(task.X, task.y)}
    if task.X_val is not None:
        errors["validation_error"] = 1 - best.score(task.X_val, task.y_val)
    elif tuned:
        errors["cv_error"] = float(fitted.cv_results_["mean_test_error"][fitted.best_index_])
    notes = _remarks(data, errors, svc.class_weight)
    return {
        "params": params,
        "origins": origins,
        "scaled": preprocessor is not None and bool(preprocessor.scale),
        **errors,
        "n_support": len(svc.support_),
        "n_universum_support": len(svc.universum_support_),
        "notes": data.notes + notes,
    }


def _remarks(data: Data, errors: dict[str, float], class_weight: Any) -> list[str]:
    """Tell the user what qualifies the errors, and return it."""
    task, notes = data.task, []
    if "cv_error" in errors and task.groups is None and (original := copies(task.X)) is not None:
        count = counted(len(original) - len(np.unique(original)), "row")
        notes.append(f"Cross-validation kept copies together: {count} of the file repeat an earlier one.")
    if task.validation is not None:
        held, trained = (Sample.of(rows.X, rows.y, rows.groups) for rows in (task.validation, task.train))
        notes += shared_notes("validation", held, trained)
    terminal.note(*notes)
    labels, codes = np.unique(task.y_val if "validation_error" in errors else task.y, return_inverse=True)
    # Only the error of cross-validation is weighted by the costs.
    costs = class_costs(class_weight if "cv_error" in errors else None, labels, codes, np.ones(len(codes)))
    totals = costs * np.bincount(codes)
    chance, error = 1 - totals.max() / totals.sum(), list(errors.values())[-1]
    noise = 2 * np.sqrt(chance * (1 - chance) / len(codes)) if len(errors) > 1 else 0
    if error >= chance - noise - 1e-12 and chance > 0:
        notes.append(
            "The model is no better than always answering the largest class, "
            f"{quoted(labels[totals.argmax()])}"
            f"{', as far as these rows can tell' if error < chance else ''}: "
            f"it errs on {error:.1%} of the rows, and that on {chance:.1%}."
        )
        terminal.show_warning(notes[-1])
    return notes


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
        ("Support vectors", f"{result['n_support']:,}", ""),
        ("Universum support vectors", f"{result['n_universum_support']:,}", ""),
        *((f"{name} error", f"{result[key]:.2%}", "") for key, name in errors.items() if key in result),
    ]
    terminal.say_table(["", "Model", ""], rows)
    terminal.say("")
    terminal.say(choice)
