"""What ``--reject-rate`` adds to ``usvm train``."""

from typing import Any

from usvm._cli import terminal
from usvm._cli.flags import Rejecting
from usvm._cli.jobs.data import Inputs
from usvm._errors import InputError
from usvm._estimators.parameters import check_parameters
from usvm._evaluation.encoding import alternatives
from usvm._files.errors import counted, quoted
from usvm._files.schema import Schema
from usvm._open_set.estimator import OpenSetClassifier, fit_rejection
from usvm._open_set.thinning import thinned

_LOSING = 3  # classes that are named


def unfitted(flags: Rejecting, data: Inputs) -> OpenSetClassifier | None:
    """The model that the flags ask for, if any. Their mistakes show before anything is tuned."""
    if flags.reject_rate is None:
        return None
    check_parameters({"reject_rate": flags.reject_rate})
    unknown = None if flags.unknown is None else _label(flags.unknown, data.files.schema)
    return OpenSetClassifier(reject_rate=flags.reject_rate, unknown=unknown, random_state=flags.seed)


def fit(model: OpenSetClassifier, data: Inputs, classifier: Any) -> dict[str, Any]:
    """Fit it around a fitted classifier, or None if there is one class. Return the JSON's ``rejection``."""
    model.set_params(estimator=classifier, preprocessor=data.preprocessor if classifier is None else None)
    with terminal.progress("Setting the threshold"):
        preprocessors = alternatives(data.preprocessor, data.task.labelled)[::-1]
        known = fit_rejection(model, data.task, classifier, preprocessors, model.random_state)
    return {
        "reject_rate": model.reject_rate,
        "interval": list(model.reject_interval_),
        "threshold": model.threshold_,
        "unknown": model.unknown_,
        "n_universum": sum(map(len, thinned(data.task, model.random_state).pools)),
        "class_rates": known.lost_by_class(model.reject_rate),
    }


def sentences(summary: dict[str, Any], has_pile: bool) -> list[str]:
    (low, high), count, rates = summary["interval"], summary["n_universum"], summary["class_rates"]
    sources = ["the pile"] * has_pile + [counted(count, "Universum row")] * bool(count)
    learnt = f"It learnt what to turn away from {' and '.join(sources)}."
    if not sources:
        learnt = (
            "Sure strangers (--universum) or unsorted rows (--unlabelled) would help it to turn more away."
        )
    lines = [
        f"A row that scores below {summary['threshold']:.4g} is answered {quoted(summary['unknown'])}. That "
        f"aims at {100 * summary['reject_rate']:g}% of new rows of the classes; the real share is "
        f"{low:.1%} to {high:.1%} (95% interval). {learnt}"
    ]
    most = [f"{quoted(name)} {rate:.0%}" for name, rate in rates.items() if rate > summary["reject_rate"]]
    if most and len(rates) > 1:
        lines.append(f"The classes that lose most of their held-out rows: {', '.join(most[:_LOSING])}.")
    return lines


def _label(text: str, schema: Schema) -> Any:
    """The typed label, which is a number only beside numbers, and only if it is written back as typed."""
    if not text.strip():
        raise InputError("--unknown is blank, which a file of predictions would show as a missing label.")
    try:
        same = schema.find_class(text, "--unknown")
    except InputError:
        is_whole = text.removeprefix("-").isdecimal() and str(int(text)) == text
        return int(text) if is_whole and not isinstance(schema.classes[0], str) else text
    raise InputError(
        f"--unknown is {quoted(text)}, which is also a class, {quoted(same)}: choose another label."
    )
