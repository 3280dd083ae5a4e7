"""The flags that several commands share, in groups."""

import csv
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from usvm._files.options import Options
from usvm._runtime.errors import InputError


def flag(text: str, *names: str, metavar: str = "", panel: str | None = None, **more: Any) -> Any:
    """Declare a Typer option. `metavar` names its value in the help, and is empty for a switch."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **more)


def _share_or_auto(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError as error:
        raise typer.BadParameter(
            f"{text!r} is not a valid rate. Give a fraction, such as 0.1, or 'auto'."
        ) from error


_file = functools.partial(flag, panel="Reading files")
_universum = functools.partial(flag, panel="Universum")
_model = functools.partial(flag, panel="Model")
_search = functools.partial(flag, panel="Search")

Train = Annotated[list[str], typer.Argument(metavar="TRAIN", help="The labelled rows: files or folders.")]
OptionalTrain = Annotated[
    list[str],
    typer.Argument(
        metavar="TRAIN",
        help="The labelled rows: files or folders. Optional with --class-names and --unlabelled.",
        default_factory=list,
        show_default=False,
    ),
]
Sheet = Annotated[
    str | None,
    flag(
        "Write the sheet to this file: CSV, TSV, or an HTML page for labelling in a browser.",
        "--output",
        "-o",
        metavar="FILE",
    ),
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model saved by 'usvm train' or usvm.save.")]
Json = Annotated[bool, flag("Print the result as JSON.", "--json")]
Seed = Annotated[int, flag("The random seed for splits, the search and generated rows.", metavar="N", min=0)]
Label = Annotated[str | None, _file("The label column, by name or position.", metavar="COLUMN")]
Decimal = Annotated[
    Literal[".", ","] | None, _file("The decimal mark in tables: a point or a comma.", metavar=".|,")
]
ExamplesIn = Annotated[
    Literal["rows", "columns"] | None,
    _file("Whether each example is a row or a column of the table or matrix.", metavar="rows|columns"),
]
Encoding = Annotated[str | None, _file("The encoding of text files, such as shift_jis.", metavar="NAME")]
Header = Annotated[
    bool | None, _file("Whether a table's first row has the column names.", "--header/--no-header")
]
Ids = Annotated[
    list[str] | None,
    _file("Columns that identify the rows. They are copied to the predictions.", "--id", metavar="COLUMNS"),
]
Text = Annotated[list[str] | None, _file("Columns of free text.", metavar="COLUMNS")]
Groups = Annotated[
    str | None,
    _search(
        "Keep rows with the same value in this column on the same side of every split.", metavar="COLUMN"
    ),
]
Strangers = Annotated[
    list[str] | None,
    _universum(
        "A file or folder of rows that belong to none of the classes. Can be repeated.", metavar="FILE"
    ),
]
ClassNames = Annotated[
    str | None,
    _file(
        "For texts: a file of class names and optional descriptions, used as extra training texts. By "
        "default the labels serve as the names; 'none' turns that off.",
        metavar="FILE",
    ),
]
Unlabelled = Annotated[
    list[str] | None,
    _universum(
        "The pile: a file or folder of unlabelled rows, which may include rows of no class. Can be repeated. "
        "Rows of TRAIN with a blank label are added to the pile; 'none' leaves them out.",
        metavar="FILE",
    ),
]


@dataclass(frozen=True, kw_only=True)
class Reading:
    label: Label = None
    universum_label: Annotated[
        str | None,
        _file("The label that marks Universum rows. In LIBSVM and MATLAB files it is -2.", metavar="LABEL"),
    ] = None
    classes: Annotated[
        list[str] | None,
        _file("The labels to use as classes. Rows with any other label become the Universum.", metavar="A,B"),
    ] = None
    drop: Annotated[list[str] | None, _file("Columns to leave out.", metavar="COLUMNS")] = None
    categorical: Annotated[
        list[str] | None, _file("Columns of numbers to treat as categories.", metavar="COLUMNS")
    ] = None
    id: Ids = None
    keep: Annotated[
        list[str] | None,
        _file("Columns to keep as features, even if usvm would leave them out.", metavar="COLUMNS"),
    ] = None
    text: Text = None
    encoder: Annotated[
        str,
        _file(
            "How to turn texts or images into vectors: auto, tfidf, pixels, pretrained, or the name or "
            "folder of a model.",
            metavar="NAME",
        ),
    ] = "auto"
    header: Header = None
    decimal: Decimal = None
    examples_in: ExamplesIn = None
    encoding: Encoding = None
    date_format: Annotated[
        str | None, _file("How dates are written, such as %d/%m/%Y.", metavar="FORMAT")
    ] = None
    match_case: Annotated[
        bool | None,
        _file(
            "Treat labels and categories that differ only in case as different.",
            "--match-case/--no-match-case",
        ),
    ] = None
    scale: Annotated[bool | None, _file("Scale numeric features. By default the auto search chooses.")] = None

    def options(self, groups: str | None) -> Options:
        lists: dict[str, Any] = {
            name: split(getattr(self, name))
            for name in ("classes", "drop", "categorical", "id", "keep", "text")
        }
        return Options(
            label=self.label,
            universum_label=self.universum_label,
            groups=groups,
            header=self.header,
            decimal=self.decimal,
            examples_in=self.examples_in,
            match_case=bool(self.match_case),
            merge_case=self.match_case is False,
            date_format=self.date_format,
            encoding=self.encoding,
            **lists,
        )


@dataclass(frozen=True, kw_only=True)
class Learning(Reading):
    """The flags of every command that fits a model."""

    train: Train
    class_names: ClassNames = None
    universum: Annotated[
        list[str] | None,
        _universum(
            "Rows that belong to none of the classes: a file, a folder, 'none' or a generator. The "
            "generators are random-averaging, mean-of-closest, feature-resampling, uniform-noise and "
            "unit-vectors; a number sets the size, as in random-averaging:500. Repeat the flag to give "
            "several candidates to choose from.",
            metavar="SOURCE",
        ),
    ] = None
    no_generated: Annotated[
        bool,
        _universum("Use only the Universum that you give; do not also try generated rows.", "--no-generated"),
    ] = False

    search: Annotated[
        Literal["auto", "published", "grid"] | None,
        _search(
            "How to tune: auto (the default), published (Cherkassky and Dhar's two-step search) or grid "
            "(every combination).",
            metavar="NAME",
        ),
    ] = None
    validation: Annotated[
        str | None,
        _search(
            "Labelled rows sampled at random from the data that the model will see in use. They replace "
            "cross-validation, and are used to set thresholds and calibrate probabilities.",
            metavar="FILE",
        ),
    ] = None
    cv: Annotated[int, _search("The number of cross-validation folds.", metavar="N", min=2)] = 5
    groups: Groups = None
    scoring: Annotated[
        str | None, _search("The scikit-learn scorer to tune for, such as balanced_accuracy.", metavar="NAME")
    ] = None
    positive: Annotated[
        str | None, _search("With two classes, the positive class for sensitivity and F1.", metavar="LABEL")
    ] = None
    jobs: Annotated[int | None, _search("The number of processes; -1 uses every core.", metavar="N")] = None
    scheduler: Annotated[str | None, _search("Run on this Dask scheduler.", metavar="ADDRESS")] = None
    seed: Seed = 0

    kernel: Annotated[
        Literal["auto", "rbf", "adaptive", "linear", "poly", "sigmoid"],
        _model("rbf, adaptive, linear, poly or sigmoid. With auto, the search chooses.", metavar="NAME"),
    ] = "auto"
    cost: Annotated[
        float | None, _model("Fix C, the cost of an error on a labelled row.", "-C", "--C", metavar="X")
    ] = None
    gamma: Annotated[
        str | None, _model("Fix the kernel's gamma: a number, 'scale' or 'auto'.", metavar="X")
    ] = None
    degree: Annotated[int | None, _model("Fix the degree of the polynomial kernel.", metavar="N")] = None
    c_universum: Annotated[
        float | None, _model("Fix C*, the cost of an error on a Universum row.", metavar="X")
    ] = None
    epsilon: Annotated[
        float | None,
        _model(
            "Fix epsilon. A Universum row costs nothing if its decision value is within ±epsilon.",
            metavar="X",
        ),
    ] = None
    coef0: Annotated[float, _model("The offset in the poly and sigmoid kernels.", metavar="X")] = 0.0
    loss: Annotated[
        Literal["hinge", "squared", "logistic"] | None,
        _model(
            "The loss on labelled rows: hinge (as in Weston et al.), squared (least squares) or logistic. By "
            "default the auto search chooses, and starts from squared.",
            metavar="NAME",
        ),
    ] = None
    universum_loss: Annotated[
        Literal["epsilon-insensitive", "squared"] | None,
        _model("The loss on Universum rows: epsilon-insensitive or squared.", metavar="LOSS"),
    ] = None
    no_intercept: Annotated[bool, _model("Fit no intercept.", "--no-intercept")] = False
    class_weight: Annotated[
        str | None, _model("'balanced', or a weight for each class, such as sick=5,well=1.", metavar="COSTS")
    ] = None
    multi_class: Annotated[
        Literal["ovr", "joint", "stacked"],
        _model("With more than two classes: ovr (one-vs-rest), joint or stacked.", metavar="NAME"),
    ] = "ovr"
    tol: Annotated[float, _model("The solver's tolerance.", metavar="X")] = 1e-3
    max_time: Annotated[
        float | None, _model("The time limit for each fit, not for the whole search.", metavar="SECONDS")
    ] = None
    cache_size: Annotated[float, _model("The maximum size of the kernel cache.", metavar="MB")] = 2000

    as_json: Json = False

    @property
    def title(self) -> str:
        return " + ".join(Path(path).name for path in dict.fromkeys(self.train))

    @property
    def is_tuned(self) -> bool:
        return bool(self.search) or (self.cost is None and self.c_universum is None)


@dataclass(frozen=True, kw_only=True)
class Training(Learning):
    """The flags of `train`, which `compare` also takes."""

    train: OptionalTrain
    sensitivity: Annotated[
        float | None,
        _search(
            "Set the decision threshold to reach this sensitivity (recall of the positive class).",
            metavar="SHARE",
        ),
    ] = None
    unlabelled: Unlabelled = None
    reject_rate: Annotated[
        Any,
        _universum(
            'Let the model answer "none of these". The threshold is set to reject this share of the rows of '
            "your classes, such as 0.1; 'auto' chooses the share that gives the fewest mistakes.",
            metavar="SHARE",
            parser=_share_or_auto,
        ),
    ] = None
    unknown: Annotated[str | None, _universum("The label to give a rejected row.", metavar="LABEL")] = None

    def __post_init__(self) -> None:
        if self.unknown is not None and self.reject_rate is None:
            raise InputError("--unknown needs --reject-rate.")


@dataclass(frozen=True, kw_only=True)
class Comparing(Training):
    train: Train
    test: Annotated[str | None, flag("Test on this file instead of cross-validating.", metavar="FILE")] = None
    train_size: Annotated[
        float | None, flag("Train on a random sample of this many rows, or this fraction.", metavar="N")
    ] = None
    val_size: Annotated[
        float | None, flag("Validate on a random sample of this many rows, or this fraction.", metavar="N")
    ] = None
    repeats: Annotated[
        int | None,
        flag(
            "The number of random splits (default 10), or of rounds of cross-validation (default 1).",
            metavar="N",
            min=1,
        ),
    ] = None
    report: Annotated[str | None, flag("Write a report as a single HTML page.", metavar="FILE")] = None
    plot: Annotated[
        str | None, flag("Write histograms of the decision values as .png, .svg or .pdf.", metavar="FILE")
    ] = None
    predictions: Annotated[str | None, flag("Write every test prediction as CSV.", metavar="FILE")] = None
    figures: Annotated[
        str | None,
        flag(
            "For a paper: write the ROC and other curves as PDF, and the main table as CSV.", metavar="FOLDER"
        ),
    ] = None
    no_rivals: Annotated[
        bool, flag("Skip the baselines (logistic regression and a random forest).", "--no-rivals")
    ] = False


@dataclass(frozen=True, kw_only=True)
class Predicting:
    model: Model
    data: Annotated[str, typer.Argument(metavar="DATA", help="The file or folder to predict.")]
    output: Annotated[
        str | None,
        flag(
            "Write the predictions to this CSV or TSV file. If DATA is a folder, -o FOLDER/ copies its files "
            "into a subfolder for each predicted label.",
            "--output",
            "-o",
            metavar="FILE",
        ),
    ] = None
    as_json: Annotated[
        bool, flag("Print the scores as JSON. Predictions are then written only with -o.", "--json")
    ] = False
    probabilities: Annotated[bool, flag("Add each class's probability.", "--probabilities")] = False
    top: Annotated[
        int | None,
        flag(
            "Write the N most likely classes and their confidences, with the input's ids and text.",
            metavar="N",
            min=1,
        ),
    ] = None
    explain: Annotated[
        bool,
        flag(
            "Add the nearest labelled row, and the columns that most influence each prediction.", "--explain"
        ),
    ] = False
    reject_rate: Annotated[
        float | None,
        flag(
            "Reject this share of the rows of your classes, instead of the share set in training.",
            metavar="SHARE",
        ),
    ] = None
    label: Label = None
    id: Ids = None
    text: Text = None
    header: Header = None
    decimal: Decimal = None
    examples_in: ExamplesIn = None
    encoding: Encoding = None

    def options(self) -> Options:
        shared = vars(self).keys() & {field.name for field in fields(Reading)}
        return Reading(**{name: getattr(self, name) for name in shared}).options(None)


def piles_in(unlabelled: list[str] | None) -> list[str] | None:
    """The files of the pile, or None for ``--unlabelled none``."""
    names = list(dict.fromkeys(unlabelled or ()))
    if "none" in names and len(names) > 1:
        raise InputError("--unlabelled none cannot be combined with another --unlabelled.")
    return None if "none" in names else names


def split(values: list[str] | None) -> list[str]:
    """Split a repeated or comma-separated flag into items. An item with a comma goes in double quotes."""
    rows = csv.reader(values or [], skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def takes_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Expose the fields of each dataclass parameter to Typer as flags, and pass the command the dataclass."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        parameter.name: parameter.annotation for parameter in parameters if is_dataclass(parameter.annotation)
    }

    @functools.wraps(command)
    def run(**values: Any) -> None:
        made = {
            name: group(**{field.name: values.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**values, **made)

    flat = [parameter for parameter in parameters if parameter.name not in groups]
    flat += [
        parameter for group in groups.values() for parameter in inspect.signature(group).parameters.values()
    ]
    vars(run)["__signature__"] = inspect.Signature(
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    )
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
