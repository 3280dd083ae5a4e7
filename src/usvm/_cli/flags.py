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


def flag(text: str, *names: str, metavar: str | None = None, panel: str | None = None, **more: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **more)


def _share_or_auto(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError as error:
        raise typer.BadParameter(f"{text!r} is neither a share, such as 0.1, nor auto.") from error


_file = functools.partial(flag, panel="Reading files")
_universum = functools.partial(flag, panel="Universum")
_model = functools.partial(flag, panel="Model")
_search = functools.partial(flag, panel="Search")

Train = Annotated[list[str], typer.Argument(metavar="TRAIN...", help="The labelled rows: files or folders.")]
OptionalTrain = Annotated[
    list[str],
    typer.Argument(
        metavar="[TRAIN]...",
        help="The labelled rows: files or folders. With a pile, --class-names may stand in for them.",
        default_factory=list,
        show_default=False,
    ),
]
Sheet = Annotated[
    str | None,
    flag(
        "Write the sheet here: CSV or TSV, or NAME.html for a page to label on.",
        "--output",
        "-o",
        metavar="FILE",
    ),
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A file from 'usvm train' or usvm.save.")]
Json = Annotated[bool, flag("Print the result as JSON.", "--json")]
Seed = Annotated[int, flag("Seeds the splits, the search and generated rows.", metavar="N", min=0)]
Label = Annotated[str | None, _file("The label column, by name or position.", metavar="COLUMN")]
Decimal = Annotated[Literal[".", ","] | None, _file("The decimal mark in tables.")]
ExamplesIn = Annotated[Literal["rows", "columns"] | None, _file("How a table or matrix lies.")]
Encoding = Annotated[str | None, _file("The text files' encoding, such as shift_jis.", metavar="NAME")]
Header = Annotated[bool | None, _file("Whether a table's first row holds names.", "--header/--no-header")]
Ids = Annotated[
    list[str] | None, _file("Columns that name the rows; copied to predictions.", "--id", metavar="COLUMNS")
]
Text = Annotated[list[str] | None, _file("Columns of free text.", metavar="COLUMNS")]
Groups = Annotated[str | None, _search("Rows that agree in this column stay together.", metavar="COLUMN")]
Strangers = Annotated[
    list[str] | None, _universum("A file or folder of rows of no class. Repeat it for more.", metavar="FILE")
]
ClassNames = Annotated[
    str | None,
    _file(
        "Beside texts: a table of the classes' names and descriptions; 'none' ignores the names.",
        metavar="FILE",
    ),
]
Unlabelled = Annotated[
    list[str] | None,
    _universum(
        "The pile: a file or folder of rows that may or may not be of the classes. Repeat it for more. "
        "Rows of TRAIN with a blank label join it, unless it is 'none'.",
        metavar="FILE",
    ),
]


@dataclass(frozen=True, kw_only=True)
class Reading:
    label: Label = None
    universum_label: Annotated[
        str | None, _file("The label of Universum rows; -2 in LIBSVM and MATLAB files.", metavar="LABEL")
    ] = None
    classes: Annotated[
        list[str] | None, _file("The labels to tell apart. All others are the Universum.", metavar="A,B")
    ] = None
    drop: Annotated[list[str] | None, _file("Columns to leave out.", metavar="COLUMNS")] = None
    categorical: Annotated[
        list[str] | None, _file("Columns of numbers to treat as categories.", metavar="COLUMNS")
    ] = None
    id: Ids = None
    keep: Annotated[
        list[str] | None, _file("Columns that are features, whatever they look like.", metavar="COLUMNS")
    ] = None
    text: Text = None
    encoder: Annotated[
        str,
        _file(
            "For texts or images: auto, tfidf, pixels, pretrained, a model's name or a folder.",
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
    match_case: Annotated[bool | None, _file("Keep 'a' and 'A' apart.", "--match-case/--no-match-case")] = (
        None
    )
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
    """What every command that fits a model takes."""

    train: Train
    class_names: ClassNames = None
    universum: Annotated[
        list[str] | None,
        _universum(
            "A file, folder, 'none' or generator: random-averaging, mean-of-closest, "
            "feature-resampling, uniform-noise or unit-vectors, as in random-averaging:500. "
            "Repeat it to choose among several.",
            metavar="SOURCE",
        ),
    ] = None
    no_generated: Annotated[
        bool, _universum("Do not try generated rows beside the Universum's real rows.", "--no-generated")
    ] = False

    search: Annotated[
        Literal["auto", "published", "grid"] | None,
        _search("auto (the default), published or grid.", metavar="NAME"),
    ] = None
    validation: Annotated[
        str | None,
        _search(
            "Labelled rows drawn at random from your traffic. They take the place of cross-validation, and "
            "set the thresholds and probabilities.",
            metavar="FILE",
        ),
    ] = None
    cv: Annotated[int, _search("Folds of cross-validation.", metavar="N", min=2)] = 5
    groups: Groups = None
    scoring: Annotated[
        str | None, _search("A scikit-learn scorer, such as balanced_accuracy.", metavar="NAME")
    ] = None
    positive: Annotated[
        str | None, _search("Of two classes, the one that sensitivity and F1 refer to.", metavar="LABEL")
    ] = None
    jobs: Annotated[int | None, _search("Processes to use; -1 is one for each core.", metavar="N")] = None
    scheduler: Annotated[str | None, _search("Run on this Dask scheduler.", metavar="ADDRESS")] = None
    seed: Seed = 0

    kernel: Annotated[
        Literal["auto", "rbf", "adaptive", "linear", "poly", "sigmoid"],
        _model("rbf, adaptive, linear, poly or sigmoid; auto chooses.", metavar="NAME"),
    ] = "auto"
    cost: Annotated[float | None, _model("Fix the cost of a labelled row.", "-C", "--C", metavar="X")] = None
    gamma: Annotated[str | None, _model("Fix gamma: a number, 'scale' or 'auto'.", metavar="X")] = None
    degree: Annotated[int | None, _model("Fix the degree of the polynomial kernel.", metavar="N")] = None
    c_universum: Annotated[float | None, _model("Fix the cost of a Universum row.", metavar="X")] = None
    epsilon: Annotated[float | None, _model("Fix the Universum's free zone.", metavar="X")] = None
    coef0: Annotated[float, _model("The offset in the poly and sigmoid kernels.", metavar="X")] = 0.0
    loss: Annotated[
        Literal["hinge", "squared", "logistic"] | None,
        _model("hinge, squared or logistic; auto chooses.", metavar="NAME"),
    ] = None
    universum_loss: Annotated[
        Literal["epsilon-insensitive", "squared"] | None,
        _model("epsilon-insensitive or squared.", metavar="LOSS"),
    ] = None
    no_intercept: Annotated[bool, _model("Fit no intercept.", "--no-intercept")] = False
    class_weight: Annotated[
        str | None, _model("'balanced', or costs such as sick=5,well=1.", metavar="COSTS")
    ] = None
    multi_class: Annotated[
        Literal["ovr", "joint", "stacked"],
        _model("ovr (one against the rest), joint or stacked.", metavar="NAME"),
    ] = "ovr"
    tol: Annotated[float, _model("The solver's tolerance.", metavar="X")] = 1e-3
    max_time: Annotated[float | None, _model("A limit on each single fit.", metavar="SECONDS")] = None
    cache_size: Annotated[float, _model("The most memory for kernel rows.", metavar="MB")] = 2000

    as_json: Json = False

    @property
    def title(self) -> str:
        return " + ".join(Path(path).name for path in dict.fromkeys(self.train))

    @property
    def is_tuned(self) -> bool:
        return bool(self.search) or (self.cost is None and self.c_universum is None)


@dataclass(frozen=True, kw_only=True)
class Training(Learning):
    """What `train` takes, and `compare` too."""

    train: OptionalTrain
    sensitivity: Annotated[
        float | None, _search("Set the threshold to catch this share of the positive class.", metavar="SHARE")
    ] = None
    unlabelled: Unlabelled = None
    reject_rate: Annotated[
        Any,
        _universum(
            'Answer "none of these", and lose this share of known rows. auto makes the fewest mistakes.',
            metavar="SHARE",
            parser=_share_or_auto,
        ),
    ] = None
    unknown: Annotated[str | None, _universum("The label of a row turned away.", metavar="LABEL")] = None

    def __post_init__(self) -> None:
        if self.unknown is not None and self.reject_rate is None:
            raise InputError("--unknown needs --reject-rate.")


@dataclass(frozen=True, kw_only=True)
class Comparing(Training):
    train: Train
    test: Annotated[str | None, flag("Test on this file, not by cross-validation.", metavar="FILE")] = None
    train_size: Annotated[
        float | None, flag("Draw this many rows, or this fraction, to train on.", metavar="N")
    ] = None
    val_size: Annotated[float | None, flag("Draw as many to validate on.", metavar="N")] = None
    repeats: Annotated[
        int | None, flag("Random splits (10), or rounds of cross-validation (1).", metavar="N", min=1)
    ] = None
    report: Annotated[str | None, flag("Write the report, one HTML page.", metavar="FILE")] = None
    plot: Annotated[str | None, flag("Write the histograms as .png, .svg or .pdf.", metavar="FILE")] = None
    predictions: Annotated[str | None, flag("Write every test prediction as CSV.", metavar="FILE")] = None
    figures: Annotated[
        str | None, flag("Write the curves as PDF, and the main table as CSV, for a paper.", metavar="FOLDER")
    ] = None
    no_rivals: Annotated[
        bool, flag("Do not test logistic regression and a random forest too.", "--no-rivals")
    ] = False


@dataclass(frozen=True, kw_only=True)
class Predicting:
    model: Model
    data: Annotated[str, typer.Argument(metavar="DATA", help="The file or folder to predict.")]
    output: Annotated[
        str | None,
        flag(
            "Write CSV or TSV here. With FOLDER/, copy a folder's files into a subfolder for each answer.",
            "--output",
            "-o",
            metavar="FILE",
        ),
    ] = None
    as_json: Annotated[bool, flag("Print the score as JSON; predictions go to -o only.", "--json")] = False
    probabilities: Annotated[bool, flag("Add each class's probability.", "--probabilities")] = False
    top: Annotated[
        int | None,
        flag("Give the N best classes and their confidences, with ids and text.", metavar="N", min=1),
    ] = None
    explain: Annotated[
        bool, flag("Add the nearest labelled row, and the columns that count most.", "--explain")
    ] = False
    reject_rate: Annotated[
        float | None, flag("Turn away this share of known rows, not the one of training.", metavar="SHARE")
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
    """The files of the pile; None if there is to be none at all."""
    names = list(dict.fromkeys(unlabelled or ()))
    if "none" in names and len(names) > 1:
        raise InputError("--unlabelled none cannot go with another --unlabelled.")
    return None if "none" in names else names


def split(values: list[str] | None) -> list[str]:
    """The items of a flag that is repeated or has commas. An item with a comma goes in double quotes."""
    rows = csv.reader(values or [], skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def takes_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as flags, and hand the command the dataclass."""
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
