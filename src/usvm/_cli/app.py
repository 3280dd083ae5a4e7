"""The commands and their help. Each imports its job only when it runs, so that help appears quickly."""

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
    """Train a classifier from a few labelled rows, texts or images, and any unlabelled ones.

    usvm tunes a plain SVM and a Universum SVM (U-SVM), compares them, and tells you which to use.

    A stranger is a row that belongs to none of your classes.
    The Universum is a set of known strangers, on which the U-SVM stays undecided.
    The pile is your unlabelled rows, which may include strangers.
    """


@app.command()
def demo(context: typer.Context, as_json: Json = False, seed: Seed = 0) -> None:
    """Compare an SVM and a U-SVM on the bundled MNIST digits. Writes usvm-demo.html and usvm-demo.png."""
    from usvm._cli.jobs import compare as job

    job.demo(
        Comparing(train=[], seed=seed, as_json=as_json, report="usvm-demo.html", plot="usvm-demo.png"),
        context.obj,
    )


@app.command()
@takes_flags
def compare(context: typer.Context, given: Comparing) -> None:
    """Tune an SVM and a U-SVM in the same way, test both, and say which to use."""
    from usvm._cli.jobs import compare as job

    job.run(given, context.obj, TrainLine.of(context))


@app.command()
@takes_flags
def train(
    output: Annotated[str, flag("The model file to write.", "--output", "-o", metavar="MODEL")],
    given: Training,
) -> None:
    """Tune and train a model, and save it. With -C or --c-universum, nothing is tuned without --search."""
    from usvm._cli.jobs.train import run

    run(given, output)


@app.command()
@takes_flags
def predict(given: Predicting) -> None:
    """Predict each row's label with a saved model. If the file has labels, also report the accuracy."""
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
            "The share of those rows to choose at random, to serve as validation rows.",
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
    """Choose the unlabelled rows that are most worth labelling, and write them to a sheet to fill in."""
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
    n: Annotated[int, flag("The maximum number of clusters to show.", "-n", metavar="N", min=1)] = 10,
    output: flags.Sheet = None,
    universum: flags.Strangers = None,
    groups: flags.Groups = None,
    seed: Seed = 0,
) -> None:
    """Cluster the unlabelled rows that belong to none of your classes. Without labels, cluster them all."""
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
            "Write all rows, the most doubtful first, as CSV, TSV or an HTML page to correct them on.",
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
        str | None,
        flag("Check the exported graph on the rows of this file instead of synthetic rows.", metavar="DATA"),
    ] = None,
    header: flags.Header = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
) -> None:
    """Export a model as an ONNX graph, with a script that runs it without usvm."""
    from usvm._cli.jobs.export import run

    run(model, output, check, Reading(header=header, decimal=decimal, encoding=encoding).options(None))


@app.command()
@takes_flags
def diagnose(given: Learning) -> None:
    """Estimate quickly whether a Universum is likely to help, and rank several candidates."""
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
            "unit-vectors. A number sets the size, as in random-averaging:500. Repeat the flag to combine "
            "several generators.",
            metavar="GENERATOR",
        ),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Generate a synthetic Universum from the labelled rows, and write it to a file."""
    from usvm._cli.jobs.generate import run

    run(Learning(train=train, seed=seed, **vars(reading)), output, universum or ["random-averaging"])
