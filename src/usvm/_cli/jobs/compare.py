"""``usvm compare`` and ``usvm demo``."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize

from usvm._cli import terminal
from usvm._cli.flags import ModelFlags, Reading, Rejecting, SearchFlags, Sources
from usvm._cli.jobs.data import read_inputs
from usvm._cli.jobs.fitting import positive_class, running, searcher
from usvm._cli.jobs.outputs import check_outputs
from usvm._cli.lines import TrainLine
from usvm._comparison.compare import compare, compare_task
from usvm._comparison.result import Comparison
from usvm._errors import InputError
from usvm._examples import Origin
from usvm._experiment.draws import Plan
from usvm._files.atomic import atomic_write
from usvm._files.errors import FileError, quoted
from usvm._files.formats import BINARY
from usvm._files.writers import write_table
from usvm._model.labels import unknown_label
from usvm._plotting.text import MISSING_GLYPHS, undrawable
from usvm._report.about import About
from usvm._report.text import as_text
from usvm.datasets import load_mnist_sample

DEMO_ROWS, DEMO_DRAWS, DEMO_REJECT_RATE = 500, 10, 0.05
_CREDIT = (
    "The digits are a sample of MNIST, by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, "
    "offered under CC BY-SA 3.0."
)


@dataclass(frozen=True)
class Destinations:
    report: str | None
    plot: str | None
    as_json: bool
    command: str
    predictions: str | None = None
    train_line: TrainLine | None = None


def run(
    train: str,
    test: str | None,
    sources: Sources,
    reading: Reading,
    tuning: SearchFlags,
    model: ModelFlags,
    sizes: tuple[float | None, float | None],
    repeats: int | None,
    rejecting: Rejecting,
    outputs: Destinations,
) -> None:
    if outputs.plot is not None and Path(outputs.plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise FileError(outputs.plot, "must end in .png, .svg or .pdf.")
    if outputs.predictions is not None and Path(outputs.predictions).suffix.lower() in BINARY:
        raise FileError(outputs.predictions, "must be a text file, such as .csv or .tsv.")
    train_size, val_size = (int(size) if size is not None and size.is_integer() else size for size in sizes)
    if tuning.validation is not None and val_size is not None:
        raise InputError("Give --validation or --val-size, not both.")
    paths = [outputs.report, outputs.plot, outputs.predictions]
    if rejecting.unknown is not None and rejecting.reject_rate is None:
        raise InputError("--unknown needs --reject-rate.")
    rejects = rejecting.reject_rate is not None
    tuning = replace(tuning, search=tuning.search or "auto")  # even where a cost is given
    data = read_inputs(
        train, sources, reading, tuning, model=model, test=test, rejecting=rejects, outputs=paths
    )
    task, search = data.task, searcher(data, model, tuning)
    unknown_label(
        np.unique(task.labelled.y), rejecting.unknown
    )  # changes no figure, but goes into the train line
    positive = positive_class(data, tuning)
    with running("Comparing", tuning.scheduler):
        plan = Plan(train_size, val_size, repeats, tuning.seed)
        result = compare_task(task, search, plan, positive, rejecting.reject_rate, search.n_jobs)
    line = None if outputs.train_line is None else outputs.train_line.text(result.recommended == "usvm")
    _present(
        result, About(Path(train).name, outputs.command, line, data.notes, data.files.schema.columns), outputs
    )


def demo(seed: int, outputs: Destinations) -> None:
    check_outputs([outputs.report, outputs.plot], [])
    digits = load_mnist_sample()
    notes = [
        f"Telling 5 from 8, with other digits and generated rows as candidate Universums: {DEMO_DRAWS} "
        f"draws of {DEMO_ROWS:,} training and {DEMO_ROWS:,} validation images of unit length, tested on "
        f"{len(digits.y_test):,}.",
        _CREDIT,
    ]
    terminal.note(*notes)
    with running("Comparing"):
        result = compare(
            normalize(digits.X_train),
            digits.y_train,
            X_universum={"other digits": normalize(digits.X_universum)},
            X_test=normalize(digits.X_test),
            y_test=digits.y_test,
            reject_rate=DEMO_REJECT_RATE,
            y_universum={"other digits": digits.y_universum},
            train_size=DEMO_ROWS,
            val_size=DEMO_ROWS,
            repeats=DEMO_DRAWS,
            random_state=seed,
        )
    _present(result, About("MNIST, 5 against 8", outputs.command, None, notes), outputs)


def _present(result: Comparison, about: About, outputs: Destinations) -> None:
    try:
        terminal.note(*result.notes)
        if outputs.as_json:
            notes = [*about.notes, *result.notes]
            terminal.say_json(result.to_dict() | {"notes": notes, "train_command": about.train_command})
        else:
            for line in as_text(result, about.train_command).split("\n"):
                terminal.say(line)
    finally:  # neither a closed pipe nor a full disk may cost the other forms of the result
        if outputs.predictions is not None:
            _write_predictions(result, result.evidence.experiment.tested.origin, outputs.predictions)
        if outputs.report is not None:
            _write_report(result, about, outputs.report)
        if outputs.plot is not None:
            _write_plot(result, outputs.plot)


def _write_predictions(result: Comparison, tested: Origin, path: str) -> None:
    table = result.predictions()
    rows = table["row"].to_numpy()
    table["row"] = rows + 1
    for place, (name, ids) in enumerate(tested.ids.items(), 1):
        table.insert(place, f"id {name}" if name in table else name, ids[rows])
    write_table(path, table)
    terminal.note(f"Wrote {path}.")


def _write_report(result: Comparison, about: About, path: str) -> None:
    from usvm._report.page import render  # late: Matplotlib takes a while

    render(result, path, about)
    terminal.note(f"Wrote {path}.")


def _write_plot(result: Comparison, path: str) -> None:
    from matplotlib.text import Text

    from usvm._report.histograms import joined

    figure = joined(result)
    with atomic_write(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPHS)
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)
    terminal.note(f"Wrote {path}.")
    missing = undrawable("".join(text.get_text() for text in figure.findobj(Text)))
    if missing:
        terminal.note(
            f"No installed font has {quoted(missing)}, so {path} shows boxes for them. Install one, "
            "such as Noto, or use --report, whose text the browser draws."
        )
