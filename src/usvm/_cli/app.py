"""The commands and their help. Each imports its job only when it runs, so that help comes at once."""

from typing import Annotated

import typer

import usvm
from usvm._cli import flags
from usvm._cli.flags import Comparing, Json, Learning, Reading, Rejecting, Seed, Train, flag, grouped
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
        Comparing(train="", seed=seed, as_json=as_json, report="usvm-demo.html", plot="usvm-demo.png"),
        context.obj,
    )


@app.command()
@grouped
def compare(context: typer.Context, given: Comparing) -> None:
    """Tune an SVM and a U-SVM by the same rule, compare them, and explain the result."""
    from usvm._cli.jobs import compare as job

    job.run(given, context.obj, TrainLine.of(context))


@app.command()
@grouped
def train(
    output: Annotated[str, flag("The model file to write.", "--output", "-o", metavar="MODEL")],
    given: Rejecting,
) -> None:
    """Fit a model and store it. It is tuned, unless -C or --c-universum is given without --search."""
    from usvm._cli.jobs.train import run

    run(given, output)


@app.command()
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file from 'usvm train' or usvm.save.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="The file or folder to predict.")],
    output: Annotated[
        str | None, flag("Write CSV or TSV here, not to standard output.", "--output", "-o", metavar="FILE")
    ] = None,
    as_json: Annotated[bool, flag("Print the score as JSON; predictions go to -o only.", "--json")] = False,
    probabilities: Annotated[bool, flag("Add each class's probability.", "--probabilities")] = False,
    label: flags.Label = None,
    ids: flags.Ids = None,
    text: flags.Text = None,
    header: flags.Header = None,
    decimal: flags.Decimal = None,
    examples_in: flags.ExamplesIn = None,
) -> None:
    """Write each row's label and decision value, and score them if the file has labels."""
    from usvm._cli.jobs.predict import run

    reading = Reading(label=label, id=ids, text=text, header=header, decimal=decimal, examples_in=examples_in)
    run(model, data, output, reading.options(None), probabilities, as_json)


@app.command()
@grouped
def diagnose(given: Learning) -> None:
    """Say from a plain SVM alone whether a Universum is likely to help, and rank several."""
    from usvm._cli.jobs.diagnose import run

    run(given)


@app.command()
@grouped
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
