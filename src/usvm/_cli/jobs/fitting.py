"""From a command's flags to its estimator, and the place where that runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import joblib
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from usvm._cli import terminal
from usvm._cli.flags import Learning, split
from usvm._cli.jobs import generators
from usvm._cli.jobs.data import Inputs
from usvm._errors import InputError
from usvm._estimators.parameters import check_parameters
from usvm._estimators.svc import UniversumSVC
from usvm._evaluation.scoring import OF_ONE_CLASS
from usvm._files.errors import quoted
from usvm._files.schema import Schema
from usvm._kernels.features import stack
from usvm._search.estimator import UniversumSVCCV, tune
from usvm._search.sensitivity import positive_class
from usvm._search.trials import Trials
from usvm._universum import Universum

CONNECT_SECONDS = 10.0
_PASSED_ON = "kernel", "coef0", "multi_class", "tol", "max_time", "cache_size"
_OF_THE_SEARCH = "scoring", "cv", "positive", "scheduler"
_AXES = {"C": "Cs", "gamma": "gammas", "degree": "degrees", "epsilon": "epsilons"}


def fixed_parameters(data: Inputs) -> dict[str, Any]:
    """The parameters that a search would tune, but that the user gave."""
    flags = data.flags
    gamma = None if flags.gamma is None else generators.value(flags.gamma)
    if isinstance(gamma, str):
        gamma = _named_gamma(gamma, data)
    values = flags.cost, gamma, flags.degree, flags.c_universum, flags.epsilon
    names = "C", "gamma", "degree", "C_universum", "epsilon"
    given = {name: value for name, value in zip(names, values, strict=True) if value is not None}
    check_parameters(given)
    if flags.degree is not None and flags.kernel != "poly":
        raise InputError("--degree needs --kernel poly.")
    return given


def _named_gamma(name: str, data: Inputs) -> float | str:
    """The adaptive kernel's does not depend on the number of columns."""
    return name if data.flags.kernel == "adaptive" else data.files.gamma(name, data.encoding.labelled.X)


def searcher(data: Inputs) -> UniversumSVCCV:
    """The search over all that the user left open."""
    flags, given = data.flags, fixed_parameters(data)
    grids: dict[str, Any] = {axis: [given[name]] for name, axis in _AXES.items() if name in given}
    if "C_universum" in given:
        if "C" not in given:
            raise InputError("A search tunes the ratio of --c-universum to -C: give both, or neither.")
        grids["ratios"] = [given["C_universum"] / given["C"]]
    return UniversumSVCCV(
        search=flags.search or "auto",
        universum="auto" if data.automatic else None,
        preprocessor=clone(data.preprocessor) if data.preprocessor else None,
        cv=flags.cv,
        scoring=flags.scoring,
        **grids,
        **_shared(data),
    )


def named_positive(data: Inputs) -> Any:
    """The class that --positive names, if it is given."""
    label = data.flags.positive
    return None if label is None else data.files.schema.find_class(label, "--positive")


def fit(data: Inputs, sensitivity: float | None = None) -> tuple[Any, Trials | None]:
    """A fitted search and its trials; or, if a cost is given and no search asked for, one model as it is."""
    flags, task = data.flags, data.task
    positive = positive_class(named_positive(data), task.labelled, sensitivity)
    if flags.is_tuned:
        search = searcher(data).set_params(sensitivity=sensitivity, positive=positive)
        if positive is not None and search.scoring in OF_ONE_CLASS:
            terminal.note(f"--scoring {search.scoring} refers to the class {quoted(positive)}.")
        with running("Tuning", flags.scheduler):
            return search, tune(search, task)
    if sensitivity is not None:
        raise InputError("--sensitivity needs the held-out rows of a search: add --search auto.")
    for name in _OF_THE_SEARCH:
        if getattr(flags, name) != getattr(Learning, name):
            data.tell(f"--{name} has no effect, as a cost was given and nothing is tuned. Add --search auto.")
    if task.pile is not None:
        data.tell("Nothing checks that the pile helps, as a cost was given. --search auto would.")
    if flags.c_universum and not task.candidates:
        raise InputError("--c-universum needs a Universum: name one with --universum.")
    X, union = data.encoding.labelled.X, sum(task.candidates.mapped(data.encoding), Universum())
    given: dict[str, Any] = {"gamma": _named_gamma("scale", data)} | fixed_parameters(data) | _shared(data)
    given["kernel"] = "rbf" if flags.kernel == "auto" else flags.kernel
    svc = UniversumSVC(universum=list(union.generators) or None, **given)
    with running("Fitting"):
        real, pile = stack(union.real()) if union.real() else None, task.pile and data.encoding(task.pile).X
        svc.fit(X, task.labelled.y, X_universum=real, X_unlabelled=pile)
    steps = [("preprocessor", data.preprocessor), ("svc", svc)]
    return svc if data.preprocessor is None else Pipeline(steps), None


@contextmanager
def running(title: str, scheduler: str | None = None) -> Iterator[None]:
    """Show the progress of the block's tasks, and send them to a Dask scheduler if there is one."""
    with ExitStack() as contexts:
        if scheduler is not None:
            client = contexts.enter_context(_connect(scheduler))
            if not client.nthreads():
                terminal.note(f"Waiting for a worker. Start one with 'dask worker {scheduler}'.")
                client.wait_for_workers(1)
            contexts.enter_context(joblib.parallel_config("dask"))
        contexts.enter_context(terminal.progress(title))
        yield


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'.") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {quoted(address)}. Start one with 'dask scheduler', "
            "and give the address that it prints."
        ) from error


def _shared(data: Inputs) -> dict[str, Any]:
    """The parameters that the search and the single model both take."""
    flags = data.flags
    losses = {"loss": flags.loss, "universum_loss": flags.universum_loss}
    return {
        **{name: getattr(flags, name) for name in _PASSED_ON},
        **{name: loss.replace("-", "_") for name, loss in losses.items() if loss},
        "fit_intercept": not flags.no_intercept and flags.multi_class != "joint",
        "class_weight": _class_weight(flags.class_weight, data.files.schema),
        "n_jobs": -1 if flags.scheduler else flags.jobs,
        "random_state": flags.seed,
    }


def _class_weight(text: str | None, schema: Schema) -> Any:
    if text is None or text == "balanced":
        return text
    weights = {}
    for item in split([text]):
        label, _, weight = item.rpartition("=")
        name = schema.find_class(label, f"--class-weight {quoted(item)}")
        weights[name] = generators.value(weight)
    return weights
