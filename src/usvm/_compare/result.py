"""The result of a comparison. The report is imported lazily, since Matplotlib is slow to import."""

import os
from dataclasses import asdict, dataclass, field
from typing import Any, NotRequired, TypedDict

import pandas as pd

from usvm._compare.diagnosis import Diagnosis
from usvm._compare.experiment import Experiment
from usvm._compare.interval import LEVEL
from usvm._compare.measurement import Measurement
from usvm._compare.metrics import Predictions
from usvm._compare.outcome import MODELS, Draw, Outcome
from usvm._compare.rejection import Rejection
from usvm._model.rule import unknown_label
from usvm._runtime.errors import warn


class UniversumEffect(TypedDict):
    """The best model with one candidate Universum, compared with the plain SVM on the same test rows."""

    origin: str  # "supplied", "generated" or "both"
    test_error: float
    difference: float
    interval: list[float]
    helped: bool
    n_chosen: int  # the number of draws in which the search chose this Universum


class PileEffect(TypedDict):
    """The chosen model, compared on the same test rows with the model chosen without the pile."""

    share: float
    difference: float
    interval: list[float]
    helped: bool
    n_rows: int
    n_chosen: int  # the number of draws in which the search used the pile


class RivalEffect(TypedDict):
    """A baseline (a *rival*), compared with the recommended model on the same test rows."""

    test_error: float
    difference: float
    interval: list[float]
    sensitivity: NotRequired[float | None]  # these two keys exist only with a target sensitivity
    specificity: NotRequired[float | None]


class TellingColumns(TypedDict):
    """The plain SVM without the columns that almost determine the label, on the same test rows."""

    names: list[str]
    test_error: float
    interval: list[float]


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison:
    """The result of `compare`. Print it for a summary; a notebook shows the report. Errors are fractions.

    Attributes
    ----------
    svm, usvm : Outcome
        Each model's errors, averaged over the train/test splits, its ``metrics``, and its ``params`` in the
        first split. With no Universum, ``usvm`` is the same as ``svm``.
    metric : str
        The error by which the models are compared. It is cost-weighted if the classes have unequal costs.
    difference : float
        The U-SVM's error minus the SVM's. It is negative if the Universum helped.
    interval : tuple of float
        The confidence interval of ``difference``. It allows for the sampling of both training and test rows.
    settings : dict
        What is needed to repeat the run: the sizes, the seed, the positive class and the search.
    diagnosis : Diagnosis
        An explanation of each Universum's effect, from the decision values of the first split's plain SVM.
    draws : list of Draw
        Both models' results in each split. The list starts with a split in which the search made its most
        common choice.
    search : UniversumSVCCV
        The fitted search of the first split.
    level : float
        The confidence level of every interval.
    chance_error : float
        The test error of always predicting the largest class.
    universums : dict
        For each candidate Universum by name, the best model with it, compared with the plain SVM: ``origin``
        ("supplied", "generated" or "both"), ``test_error``, ``difference``, ``interval``, ``helped``, and
        ``n_chosen``, the number of splits in which the search chose it.
    rejection : object or None
        With ``reject_rate``, how well strangers were rejected. ``with_universum``, ``without_universum`` and
        ``other_class`` each have ``kept`` (the share of known rows accepted), ``accuracy`` (the share
        accepted and classified correctly) and ``let_through`` (the share of strangers accepted).
    notes : list of str
        Findings about the data that affect the result, such as duplicate rows.
    unlabelled : dict or None
        With unlabelled rows: their number, ``n_rows``; the ``share`` of them that look like the classes;
        ``difference``, ``interval`` and ``helped``, compared with the same search without them; and
        ``n_chosen``, the number of splits that used them. ``svm`` is then trained on the labelled rows only,
        and ``usvm`` may use all the data.
    rivals : dict or None
        For each baseline by name, its ``test_error``, and the ``difference`` and ``interval`` of its error
        minus the recommended model's. The difference is negative if the baseline is better.
    without_columns : dict or None
        If some columns almost determine the label: their ``names``, and the plain SVM's ``test_error``
        without them, with its ``interval``.
    evidence, experiment, pooled : object
        The data behind the report. Their contents are private.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from usvm import compare
    >>> result = compare(*load_iris(return_X_y=True), random_state=0)
    >>> result.recommended, round(result.chance_error, 2)
    ('svm', 0.67)
    """

    svm: Outcome
    usvm: Outcome
    metric: str
    difference: float
    interval: tuple[float, float]
    settings: dict[str, Any]
    diagnosis: Diagnosis
    draws: list[Draw]
    search: Any = field(compare=False)
    level: float = LEVEL
    chance_error: float | None = None
    universums: dict[str, UniversumEffect]
    rejection: Rejection | None = None
    notes: list[str]
    unlabelled: PileEffect | None = None
    rivals: dict[str, RivalEffect] | None = None
    without_columns: TellingColumns | None = None
    evidence: list[Measurement] = field(compare=False)  # the first few draws only
    experiment: Experiment = field(compare=False)
    pooled: Predictions = field(compare=False)

    @property
    def helped(self) -> bool:
        """Whether the whole confidence interval of ``difference`` favours the U-SVM."""
        return self.interval[1] < 0

    @property
    def recommended(self) -> str:
        """The model to use: "usvm" if it lowered the error or accepts fewer strangers, otherwise "svm"."""
        if self.helped:
            return "usvm"
        if self.rejection is None:
            return "svm"
        gain, is_clear = self.rejection.gain()
        # With no strangers to test on, assume that a pile helps to reject them, as it usually does.
        is_untested = self.unlabelled is not None and not self.rejection.n_outside
        return "usvm" if (gain > 0 or is_untested) and (is_clear or self.interval[0] <= 0) else "svm"

    @property
    def verdict(self) -> str:
        """The answer in plain words: which model to use, how good it is, and how sure that is."""
        from usvm._compare.report.sentences import verdict

        return " ".join(verdict(self))

    def predictions(self) -> Any:
        """Give every test prediction.

        Returns
        -------
        pandas.DataFrame
            With the columns ``row`` (its position in ``X_test`` or else in X, from 0), ``draw`` (the split,
            from 1), ``label``, ``svm_label``, ``usvm_label`` and, with two classes, ``svm_probability`` and
            ``usvm_probability`` of the positive class. With ``reject_rate`` the strangers are included, a
            rejected row has the "unknown" label, and there are also ``svm_score``, ``usvm_score`` and
            ``source``, the name of the argument that ``row`` is a position in.
        """
        pooled = self.pooled
        columns = {
            "row": self.experiment.tested.numbers[pooled.design.rows],
            "draw": pooled.design.draws + 1,
            "label": pooled.labels[pooled.truth],
        }
        for model in MODELS:
            columns[f"{model}_label"] = pooled.labels[pooled.codes[model]]
        if pooled.positive is not None:
            for model in MODELS:
                columns[f"{model}_probability"] = pooled.probabilities[model][:, pooled.positive]
        table = pd.DataFrame(columns)
        if self.rejection is None:
            return table.sort_values(["row", "draw"], ignore_index=True)
        table["source"] = self.experiment.tested.origin.name
        table = self.rejection.added_to(table, unknown_label(pooled.labels, self.experiment.unknown))
        return table.sort_values(["source", "row", "draw"], ignore_index=True)

    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        plain = "metric", "difference", "level", "helped", "recommended", "verdict", "chance_error"
        nested = "universums", "settings", "notes", "unlabelled", "rivals", "without_columns"
        return {
            "svm": asdict(self.svm),
            "usvm": asdict(self.usvm),
            "interval": list(self.interval),
            **{name: getattr(self, name) for name in plain + nested},
            "rejection": None if self.rejection is None else self.rejection.to_dict(),
            "diagnosis": self.diagnosis.to_dict(),
            "draws": [asdict(draw) for draw in self.draws],
        }

    def plot(self) -> Any:
        """Draw the histograms of projections: SVM beside U-SVM, and held-out rows above training rows.

        Returns
        -------
        matplotlib.figure.Figure
            A new pyplot figure.
        """
        from usvm._compare.report.figures import histogram_grid

        return histogram_grid(self, pyplot=True)

    def save_figures(self, folder: str | os.PathLike[str]) -> None:
        """Write the curves as PDF and the main table as CSV, for a paper.

        Parameters
        ----------
        folder : path-like
            The folder to write to, which is created if needed. Files with the same names are replaced.
        """
        from usvm._compare.report.paper import write_for_paper

        write_for_paper(self, folder, lambda remark: warn(UserWarning(remark)))

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Make the report, one self-contained page.

        Parameters
        ----------
        path : path-like, default=None
            If given, the page is also written to this file.

        Returns
        -------
        str
            The page.
        """
        from usvm._compare.report.page import render

        return render(self, path)

    def __str__(self) -> str:
        from usvm._compare.report.text import as_text

        return "\n".join([as_text(self), *(f"Note: {note}" for note in self.notes)])

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"

    def _repr_html_(self) -> str:
        from usvm._compare.report.page import embedded

        return embedded(self)
