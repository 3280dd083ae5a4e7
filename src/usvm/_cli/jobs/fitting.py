"""Turn a command's flags into training settings, and run the fit locally or on a Dask scheduler."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import joblib

from usvm._cli import terminal
from usvm._cli.flags import Learning, Training
from usvm._cli.jobs import generators
from usvm._cli.jobs.data import Inputs
from usvm._features.schema import Schema
from usvm._learn.decision import positive_class
from usvm._learn.scorers import OF_ONE_CLASS
from usvm._learn.settings import RejectionSettings, SearchSettings, SvmSettings, check_parameters
from usvm._runtime.errors import InputError, quoted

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
    """Resolve "scale" or "auto". The adaptive kernel's gamma does not depend on the number of columns."""
    return (
        name
        if data.flags.kernel == "adaptive"
        else data.files.gamma(name, data.prepared.encoding().labelled.X)
    )


def search_settings(data: Inputs, sensitivity: float | None = None) -> SearchSettings:
    """Return the settings of a search over every parameter that the user did not fix."""
    flags, given = data.flags, fixed_parameters(data)
    grids: dict[str, Any] = {axis: [given[name]] for name, axis in _AXES.items() if name in given}
    if "C_universum" in given:
        if "C" not in given:
            raise InputError("The search tunes the ratio of --c-universum to -C, so give both or neither.")
        grids["ratios"] = [given["C_universum"] / given["C"]]
    return SearchSettings(
        search=flags.search or "auto",
        universum="auto" if data.automatic else None,
        preprocessor=data.prepared.preprocessor,
        class_names=data.prepared.class_names,
        sensitivity=sensitivity,
        cv=flags.cv,
        scoring=flags.scoring,
        **grids,
        **_shared(data),
    )


def named_positive(data: Inputs) -> Any:
    """The class that --positive names, if it is given."""
    label = data.flags.positive
    return None if label is None else data.files.schema.find_class(label, "--positive")


def classifier_settings(data: Inputs, sensitivity: float | None = None) -> SearchSettings | SvmSettings:
    """Return the settings of a search, or of one untuned SVM if a cost is given without --search."""
    flags, task = data.flags, data.prepared.task
    positive = positive_class(named_positive(data), task.labelled, sensitivity)
    if flags.is_tuned:
        if positive is not None and flags.scoring in OF_ONE_CLASS:
            terminal.note(f"--scoring {flags.scoring} refers to the class {quoted(positive)}.")
        return replace(search_settings(data, sensitivity), positive=positive)
    if sensitivity is not None:
        raise InputError(
            "--sensitivity needs a search, which -C and --c-universum turn off. Add --search auto."
        )
    for name in _OF_THE_SEARCH:
        if getattr(flags, name) != getattr(Learning, name):
            data.tell(
                f"--{name} has no effect, since -C or --c-universum turns tuning off. Add --search auto."
            )
    if task.pile is not None:
        data.tell(
            "The unlabelled rows are used without checking that they help, since -C or --c-universum turns "
            "tuning off. Add --search auto to check."
        )
    if flags.c_universum and not task.candidates:
        raise InputError("--c-universum needs a Universum: name one with --universum.")
    given: dict[str, Any] = {"gamma": _named_gamma("scale", data)} | fixed_parameters(data) | _shared(data)
    given["kernel"] = "rbf" if flags.kernel == "auto" else flags.kernel
    return SvmSettings(universum=list(task.candidates.union.generators) or None, **given)


def rejection_settings(flags: Training, schema: Schema) -> RejectionSettings | None:
    if flags.reject_rate is None:
        return None
    unknown = None if flags.unknown is None else _unknown_label(flags.unknown, schema)
    return RejectionSettings(flags.reject_rate, unknown, flags.seed)


def fitting(flags: Learning) -> AbstractContextManager[None]:
    """Return the `running` context for a fit with these flags. Only a search uses the scheduler."""
    return running("Tuning", flags.scheduler) if flags.is_tuned else running("Fitting")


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
        "class_weight": data.prepared.class_weight,
        "n_jobs": -1 if flags.scheduler else flags.jobs,
        "random_state": flags.seed,
    }


def _unknown_label(text: str, schema: Schema) -> Any:
    """The label in --unknown: an integer if the classes are numbers and it prints back unchanged."""
    if not text.strip():
        raise InputError("--unknown cannot be blank: in the predictions it would look like a missing label.")
    try:
        same = schema.find_class(text, "--unknown")
    except InputError:
        is_whole = text.removeprefix("-").isdecimal() and str(int(text)) == text
        return int(text) if is_whole and not isinstance(schema.classes[0], str) else text
    raise InputError(
        f"--unknown is {quoted(text)}, which is also a class, {quoted(same)}: choose another label."
    )
