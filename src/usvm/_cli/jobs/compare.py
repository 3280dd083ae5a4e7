"""``usvm compare`` and ``usvm demo``."""

from dataclasses import dataclass
from pathlib import Path

from sklearn.preprocessing import normalize

from usvm._cli import terminal
from usvm._cli.flags import Model, Reading, Search, Sources
from usvm._cli.jobs.data import read_data
from usvm._cli.jobs.fitting import running, searcher
from usvm._cli.jobs.outputs import check_outputs
from usvm._comparison.compare import Comparison, compare
from usvm._errors import InputError
from usvm._files.atomic import atomic_write
from usvm._files.errors import FileError
from usvm._report import table
from usvm.datasets import load_mnist_sample

DEMO_ROWS, DEMO_DRAWS = 500, 10
_CREDIT = (
    "The digits are a sample of MNIST, by Yann LeCun, Corinna Cortes and Christopher J. C. Burges, "
    "offered under CC BY-SA 3.0."
)


@dataclass(frozen=True)
class Draws:
    train_size: float | None
    val_size: float | None
    repeats: int | None


@dataclass(frozen=True)
class Outputs:
    report: str | None
    plot: str | None
    as_json: bool
    command: str


def run(
    train: str,
    test: str | None,
    sources: Sources,
    reading: Reading,
    tuning: Search,
    model: Model,
    draws: Draws,
    outputs: Outputs,
) -> None:
    if outputs.plot is not None and Path(outputs.plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise FileError(outputs.plot, "must end in .png, .svg or .pdf.")
    if tuning.validation is not None and draws.val_size is not None:
        raise InputError("Give --validation or --val-size, not both.")
    data = read_data(train, sources, reading, tuning, test=test, outputs=[outputs.report, outputs.plot])
    if not (data.candidates or data.automatic):
        raise InputError("There is no Universum to compare: name a file or a generator with --universum.")
    task, search = data.task, searcher(data, model, tuning)
    with running("Comparing", tuning.scheduler):
        result = compare(
            task.X,
            task.y,
            X_universum=data.candidates or None,
            estimator=search,
            X_val=task.X_val,
            y_val=task.y_val,
            X_test=task.X_test,
            y_test=task.y_test,
            groups=task.groups,
            train_size=_size(draws.train_size),
            val_size=_size(draws.val_size),
            repeats=draws.repeats,
            n_jobs=search.n_jobs,
            random_state=tuning.seed,
        )
    _present(result, Path(train).name, data.notes, outputs)


def demo(seed: int, outputs: Outputs) -> None:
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
            train_size=DEMO_ROWS,
            val_size=DEMO_ROWS,
            repeats=DEMO_DRAWS,
            random_state=seed,
        )
    _present(result, "MNIST, 5 against 8", notes, outputs)


def _size(size: float | None) -> float | None:
    return int(size) if size is not None and size.is_integer() else size


def _present(result: Comparison, title: str, notes: list[str], outputs: Outputs) -> None:
    try:
        if outputs.as_json:
            terminal.say_json(result.to_dict() | {"notes": notes})
        else:
            terminal.say_table(["", "SVM", "U-SVM"], table.rows(result))
            terminal.say("")
            terminal.say(result.verdict)
            terminal.say(f"Diagnosis from the SVM alone: {result.diagnosis.verdict}")
    finally:  # neither a closed pipe nor a full disk may cost the other form of the result
        _write(result, title, notes, outputs)


def _write(result: Comparison, title: str, notes: list[str], outputs: Outputs) -> None:
    if outputs.report is not None:
        from usvm._report.page import render  # late: Matplotlib takes a while

        render(result, outputs.report, title=title, command=outputs.command, notes=notes)
        terminal.note(f"Wrote {outputs.report}.")
    if outputs.plot is not None:
        from usvm._report.figures import histograms

        with atomic_write(outputs.plot) as file:
            histograms(result).savefig(file, format=Path(outputs.plot).suffix[1:].lower(), dpi=150)
        terminal.note(f"Wrote {outputs.plot}.")
