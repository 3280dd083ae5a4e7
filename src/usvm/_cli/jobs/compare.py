"""``usvm compare`` and ``usvm demo``."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize

from usvm._cli import terminal
from usvm._cli.flags import Comparing, piles_in
from usvm._cli.jobs.data import read_inputs
from usvm._cli.jobs.fitting import named_positive, rejection_settings, running, search_settings
from usvm._cli.jobs.outputs import check_outputs, files_in
from usvm._cli.lines import TrainLine
from usvm._compare.compare import compare, run_experiment
from usvm._compare.experiment import Experiment
from usvm._compare.report import tables
from usvm._compare.report.text import as_text
from usvm._compare.result import Comparison
from usvm._files.errors import FileError
from usvm._files.writers import check_text, write_table
from usvm._learn.estimators.search import UniversumSVCCV
from usvm._runtime.errors import InputError
from usvm.datasets import load_mnist_sample

DEMO_ROWS, DEMO_DRAWS = 60, 10
_DEMO_PILE, _DEMO_OTHERS = 600, 200  # 5s and 8s in the pile; other digits in each of pile and Universum
_CREDIT = (
    "The digits are a sample of MNIST, by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, "
    "offered under CC BY-SA 3.0."
)


def run(flags: Comparing, command: str, train_line: TrainLine) -> None:
    if flags.plot is not None and Path(flags.plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise FileError(flags.plot, "must end in .png, .svg or .pdf.")
    check_text(flags.predictions)
    if flags.validation is not None and flags.val_size is not None:
        raise InputError("Give --validation or --val-size, not both.")
    flags = replace(flags, search=flags.search or "auto")  # even where a cost is given
    outputs = [flags.report, flags.plot, flags.predictions]
    if flags.figures is not None:
        outputs += files_in(flags.figures, tables.PAPER_FILES)
    data = read_inputs(
        flags,
        outputs,
        test=flags.test,
        piles=piles_in(flags.unlabelled),
        rejecting=flags.reject_rate is not None,
        tests_strangers=flags.reject_rate is not None,
    )
    rejection = rejection_settings(flags, data.files.schema)
    search = UniversumSVCCV(**vars(search_settings(data, flags.sensitivity)))
    experiment = Experiment(
        data.prepared,
        search,
        seed=flags.seed,
        train_size=_size(flags.train_size),
        val_size=_size(flags.val_size),
        repeats=flags.repeats,
        positive=named_positive(data),
        reject_rate=flags.reject_rate,
        unknown=None if rejection is None else rejection.unknown,
        rivals=not flags.no_rivals,
        n_jobs=search.n_jobs,
    )
    with running("Comparing", flags.scheduler):
        result = run_experiment(experiment)
    rate = None if result.rejection is None else result.rejection.reject_rate
    line = train_line.text(result.recommended == "usvm", data.prepared.given_pile is not None, rate)
    _present(result, flags, flags.title, command, data.notes, line, data.files.schema.columns)


def _size(value: float | None) -> float | None:
    """Convert a whole number to an int, which means a count of rows. Any other value is a fraction."""
    return int(value) if value and value.is_integer() else value


def demo(flags: Comparing, command: str) -> None:
    check_outputs([flags.report, flags.plot], [])
    digits = load_mnist_sample()
    piled, X = np.split(normalize(digits.X_train), [_DEMO_PILE])
    U, strangers = np.split(normalize(digits.X_universum[: 2 * _DEMO_OTHERS]), 2)
    notes = [
        f"Classifying handwritten 5s and 8s. Each of {DEMO_DRAWS} repetitions trains on {DEMO_ROWS} random "
        f"labelled images and tests on {len(digits.y_test):,}. The Universum is {len(U)} images of other "
        f"digits. The pile (the unlabelled images) has {len(piled)} 5s and 8s and {len(strangers)} other "
        "digits.",
        _CREDIT,
    ]
    terminal.note(*notes)
    with running("Comparing"):
        result = compare(
            X,
            digits.y_train[_DEMO_PILE:],
            X_universum={"other digits": U},
            X_unlabelled=np.vstack([piled, strangers]),
            X_test=normalize(digits.X_test),
            y_test=digits.y_test,
            estimator=UniversumSVCCV(),
            train_size=DEMO_ROWS,
            repeats=DEMO_DRAWS,
            random_state=flags.seed,
        )
    _present(result, flags, "MNIST, 5 against 8", command, notes)


def _present(
    result: Comparison,
    flags: Comparing,
    title: str,
    command: str,
    notes: list[str],
    train_command: str | None = None,
    columns: Sequence[str] = (),
) -> None:
    """Print the result, and write the files that the flags ask for. `notes` describe the input."""
    try:
        terminal.note(*result.notes)
        if flags.as_json:
            terminal.say_json(
                result.to_dict() | {"notes": notes + result.notes, "train_command": train_command}
            )
        else:
            terminal.say(*as_text(result, train_command).split("\n"))
    finally:  # write the files even if printing fails, as on a closed pipe or a full disk
        if flags.predictions is not None:
            _write_predictions(result, flags.predictions)
        if flags.report is not None:
            from usvm._compare.report.page import render  # imported here: Matplotlib is slow to import

            render(
                result,
                flags.report,
                title=title,
                command=command,
                train_command=train_command,
                notes=notes,
                columns=columns,
            )
            terminal.note(f"Wrote {flags.report}.")
        if flags.plot is not None:
            from usvm._compare.report.figures import histogram_grid
            from usvm._compare.report.paper import write_figure

            write_figure(histogram_grid(result), flags.plot, terminal.note)
            terminal.note(f"Wrote {flags.plot}.")
        if flags.figures is not None:
            from usvm._compare.report.paper import write_for_paper

            terminal.note(
                *(f"Wrote {path}." for path in write_for_paper(result, flags.figures, terminal.note))
            )


def _write_predictions(result: Comparison, path: str) -> None:
    """Write the test predictions, with rows numbered from 1 and with their id columns."""
    table = result.predictions()
    rows = table["row"].to_numpy()
    table["row"] = rows + 1
    tested = result.experiment.tested.origin
    sources = table.get("source", tested.name)
    origins = [tested, *(pool.origin for pool in result.experiment.task.pools)]
    for place, name in enumerate(tested.ids, 1):
        ids = np.full(len(table), None)
        for origin in origins:
            if name in origin.ids:
                own = np.full(len(table), sources == origin.name)
                ids[own] = origin.ids[name][rows[own]]
        table.insert(place, f"id {name}" if name in table else name, ids)
    write_table(path, table)
    terminal.note(f"Wrote {path}.")
