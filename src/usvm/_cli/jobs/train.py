"""``usvm train``."""

from typing import Any

from usvm._cli import terminal
from usvm._cli.flags import Model, Reading, Search, Sources
from usvm._cli.jobs.data import read_data
from usvm._cli.jobs.fitting import fit, fixed_parameters
from usvm._comparison.diagnosis import last_step
from usvm._search.estimator import UniversumSVCCV
from usvm._store.classifier import FileClassifier
from usvm._store.model import save

_KERNEL_PARAMETERS = {"linear": [], "rbf": ["gamma"], "sigmoid": ["gamma"], "poly": ["gamma", "degree"]}


def run(
    train: str, output: str, sources: Sources, reading: Reading, tuning: Search, model: Model, as_json: bool
) -> None:
    data = read_data(train, sources, reading, tuning, outputs=[output])
    task, fitted = data.task, fit(data, model, tuning)
    tuned = isinstance(fitted, UniversumSVCCV)
    best = fitted.best_estimator_ if tuned else fitted
    save(FileClassifier.of(best, task.schema), output)

    svc, given = last_step(best), fixed_parameters(data, model)
    universum = fitted.best_universum_ if tuned else " + ".join(data.candidates) or None
    params = {
        "C": svc.C,
        **{name: getattr(svc.expansion_.kernel, name) for name in _KERNEL_PARAMETERS[model.kernel]},
    }
    if universum:
        params["C_universum"] = svc.C_universum
    if universum and svc.universum_loss != "squared":
        params["epsilon"] = svc.epsilon
    origins = {name: "fixed" if name in given else "tuned" if tuned else "default" for name in params}
    errors = {"train_error": 1 - best.score(task.X, task.y)}
    if task.X_val is not None:
        errors["validation_error"] = 1 - best.score(task.X_val, task.y_val)
    elif tuned:
        errors["cv_error"] = float(fitted.cv_results_["mean_test_error"][fitted.best_index_])
    result = {
        "model": output,
        "classes": best.classes_.tolist(),
        "params": {"kernel": model.kernel, **params, "universum": universum},
        "origins": origins,
        **errors,
        "n_support": len(svc.support_),
        "n_universum_support": len(svc.universum_support_),
        "notes": data.notes,
    }
    if as_json:
        terminal.say_json(result)
    else:
        _show(
            result,
            fitted.choice_
            if tuned
            else "Nothing was tuned, as a cost was given. --search auto tunes the rest.",
        )
    terminal.note(f"Wrote {output}.")


def _show(result: dict[str, Any], choice: str) -> None:
    params = result["params"]
    errors = {"train_error": "Training", "validation_error": "Validation", "cv_error": "Cross-validation"}
    rows = [
        ("Kernel", params["kernel"], ""),
        *((name, f"{params[name]:.4g}", origin) for name, origin in result["origins"].items()),
        ("Universum", params["universum"] or "none", ""),
        ("Support vectors", f"{result['n_support']:,}", ""),
        ("Universum support vectors", f"{result['n_universum_support']:,}", ""),
        *((f"{name} error", f"{result[key]:.2%}", "") for key, name in errors.items() if key in result),
    ]
    terminal.say_table(["", "Model", ""], rows)
    terminal.say("")
    terminal.say(choice)
