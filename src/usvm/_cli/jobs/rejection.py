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
from usvm._model.rejector import UNIVERSUM
from usvm._open_set.estimator import OpenSetClassifier, fit_rejection


def unfitted(flags: Rejecting, data: Inputs) -> OpenSetClassifier | None:
    """The model that the flags ask for, if any. Their mistakes show before anything is tuned."""
    if flags.reject_rate is None:
        return None
    check_parameters({"reject_rate": flags.reject_rate})
    unknown = None if flags.unknown is None else _label(flags.unknown, data.files.schema)
    return OpenSetClassifier(reject_rate=flags.reject_rate, unknown=unknown, random_state=flags.seed)


def fit(model: OpenSetClassifier, data: Inputs, classifier: Any) -> OpenSetClassifier:
    """Fit it around a fitted classifier, or None if there is one class."""
    model.set_params(estimator=classifier, preprocessor=data.preprocessor if classifier is None else None)
    with terminal.progress("Setting the threshold"):
        preprocessors = alternatives(data.preprocessor, data.task.labelled)[::-1]
        fit_rejection(model, data.task, classifier, preprocessors, model.random_state)
    return model


def summary(model: OpenSetClassifier) -> dict[str, Any]:
    """The ``rejection`` of the command's JSON."""
    return {
        "reject_rate": model.reject_rate,
        "interval": list(model.reject_interval_),
        "threshold": model.threshold_,
        "unknown": model.unknown_,
        "n_universum": int((model.rejector_.codes == UNIVERSUM).sum()),
    }


def sentences(summary: dict[str, Any]) -> str:
    low, high = summary["interval"]
    learnt = f"It learnt what to turn away from {counted(summary['n_universum'], 'Universum row')}."
    if not summary["n_universum"]:
        learnt = "Real strangers, given with --universum, would help it to turn away their like."
    return (
        f"A row that scores below {summary['threshold']:.4g} is answered {quoted(summary['unknown'])}. That "
        f"aims at {100 * summary['reject_rate']:g}% of new rows of the classes; the real share is "
        f"{low:.1%} to {high:.1%} (95% interval). {learnt}"
    )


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
