"""The commands and their help. Each imports its job only when it runs, so that help comes at once."""

from typing import Annotated

import typer

import usvm
from usvm._cli import flags
from usvm._cli.flags import (
    Comparing,
    Json,
    Learning,
    Predicting,
    Reading,
    Seed,
    Train,
    Training,
    flag,
    takes_flags,
)
from usvm._cli.lines import TrainLine

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"usvm {usvm.__version__}")
        raise typer.Exit


@app.callback()
def _usvm(
    version: Annotated[
        bool, flag("Show the version and exit.", "--version", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Tune an SVM and a Universum SVM, compare them, and see why the Universum helped or did not."""


@app.command()
def demo(context: typer.Context, as_json: Json = False, seed: Seed = 0) -> None:
    """Compare SVM and U-SVM on the bundled handwritten digits, and write usvm-demo.html and .png."""
    from usvm._cli.jobs import compare as job

    job.demo(
        Comparing(train=[], seed=seed, as_json=as_json, report="usvm-demo.html", plot="usvm-demo.png"),
        context.obj,
    )


@app.command()
@takes_flags
def compare(context: typer.Context, given: Comparing) -> None:
    """Tune an SVM and a U-SVM by the same rule, compare them, and explain the result."""
    from usvm._cli.jobs import compare as job

    job.run(given, context.obj, TrainLine.of(context))


@app.command()
@takes_flags
def train(
    output: Annotated[str, flag("The model file to write.", "--output", "-o", metavar="MODEL")],
    given: Training,
) -> None:
    """Fit a model and store it. It is tuned, unless -C or --c-universum is given without --search."""
    from usvm._cli.jobs.train import run

    run(given, output)


@app.command()
@takes_flags
def predict(given: Predicting) -> None:
    """Write each row's label and decision value, and score them if the file has labels."""
    from usvm._cli.jobs.predict import run

    run(given)


@app.command()
@takes_flags
def suggest(
    train: flags.OptionalTrain,
    reading: Reading,
    unlabelled: flags.Unlabelled = None,
    class_names: flags.ClassNames = None,
    n: Annotated[int, flag("How many rows to choose.", "-n", metavar="N", min=1)] = 20,
    random_share: Annotated[
        float,
        flag(
            "The share of them to draw at random, for validation.",
            metavar="SHARE",
            min=0,
            max=1,
            show_default="1/3",
        ),
    ] = 1 / 3,
    output: flags.Sheet = None,
    universum: flags.Strangers = None,
    groups: flags.Groups = None,
    seed: Seed = 0,
) -> None:
    """Choose the rows of a pile that are most worth labelling, as a sheet to fill in and train on."""
    from usvm._cli.jobs.suggest import run

    given = Learning(
        train=train, class_names=class_names, universum=universum, groups=groups, seed=seed, **vars(reading)
    )
    run(given, flags.piles_in(unlabelled), n, random_share, output)


@app.command()
@takes_flags
def discover(
    train: flags.OptionalTrain,
    reading: Reading,
    unlabelled: flags.Unlabelled = None,
    class_names: flags.ClassNames = None,
    n: Annotated[int, flag("The most kinds to show.", "-n", metavar="N", min=1)] = 10,
    output: flags.Sheet = None,
    universum: flags.Strangers = None,
    groups: flags.Groups = None,
    seed: Seed = 0,
) -> None:
    """Show the kinds of strangers in a pile; with no labels, the kinds of all its rows."""
    from usvm._cli.jobs.discover import run

    given = Learning(
        train=train, class_names=class_names, universum=universum, groups=groups, seed=seed, **vars(reading)
    )
    run(given, flags.piles_in(unlabelled), n, output)


@app.command()
@takes_flags
def check(
    train: Train,
    reading: Reading,
    output: Annotated[
        str | None,
        flag(
            "Write all rows here, the most doubtful first: CSV, TSV, or NAME.html for a page.",
            "--output",
            "-o",
            metavar="FILE",
        ),
    ] = None,
    universum: flags.Strangers = None,
    groups: flags.Groups = None,
    seed: Seed = 0,
) -> None:
    """Find labelled rows that look mislabelled, and Universum rows that look like a class."""
    from usvm._cli.jobs.check import run

    run(Learning(train=train, universum=universum, groups=groups, seed=seed, **vars(reading)), output)


@app.command()
def export(
    model: flags.Model,
    output: Annotated[str, flag("The folder to write.", "--output", "-o", metavar="FOLDER")],
    check: Annotated[
        str | None, flag("Try the graph on these rows, not on made-up ones.", metavar="DATA")
    ] = None,
    header: flags.Header = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
) -> None:
    """Write a model as an ONNX graph, with a script that runs it without usvm."""
    from usvm._cli.jobs.export import run

    run(model, output, check, Reading(header=header, decimal=decimal, encoding=encoding).options(None))


@app.command()
@takes_flags
def diagnose(given: Learning) -> None:
    """Say from a plain SVM alone whether a Universum is likely to help, and rank several."""
    from usvm._cli.jobs.diagnose import run

    run(given)


@app.command()
@takes_flags
def generate(
    train: Train,
    output: Annotated[
        str,
        flag("The file to write: .csv, .tsv, .npy, .npz or LIBSVM text.", "--output", "-o", metavar="FILE"),
    ],
    reading: Reading,
    universum: Annotated[
        list[str] | None,
        flag(
            "random-averaging (the default), mean-of-closest, feature-resampling, uniform-noise or "
            "unit-vectors, as in random-averaging:500. Repeat it for their union.",
            metavar="GENERATOR",
        ),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Make an artificial Universum from the labelled rows, and write it to a file."""
    from usvm._cli.jobs.generate import run

    run(Learning(train=train, seed=seed, **vars(reading)), output, universum or ["random-averaging"])
