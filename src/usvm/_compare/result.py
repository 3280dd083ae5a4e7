"""The result of a comparison. The report loads late, since Matplotlib takes a while."""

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
    """One candidate Universum's own best model, against the plain SVM on the same test rows."""

    origin: str  # "supplied", "generated" or "both"
    test_error: float
    difference: float
    interval: list[float]
    helped: bool
    n_chosen: int  # the draws in which the search preferred it to all else


class PileEffect(TypedDict):
    """The chosen model against that of the same search without the pile, on the same test rows."""

    share: float
    difference: float
    interval: list[float]
    helped: bool
    n_rows: int
    n_chosen: int  # the draws in which the search did not decline it


class RivalEffect(TypedDict):
    """A rival's loss less that of the recommended model, on the same test rows."""

    test_error: float
    difference: float
    interval: list[float]
    sensitivity: NotRequired[float | None]  # these two, where one was asked for
    specificity: NotRequired[float | None]


class TellingColumns(TypedDict):
    """The plain SVM without the columns that all but give the label, on the same test rows."""

    names: list[str]
    test_error: float
    interval: list[float]


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison:
    """What `compare` found. Print it for a summary; a notebook shows the report. Errors are fractions.

    Attributes
    ----------
    svm, usvm : Outcome
        Each model's errors, as means over the draws, its ``metrics``, and its ``params`` in the first draw.
        With no Universum, ``usvm`` repeats ``svm``.
    metric : str
        The error that they are compared by: the cost-weighted one if the classes have unequal costs.
    difference : float
        The U-SVM's error minus the SVM's: negative where the Universum helped.
    interval : tuple of float
        Its confidence interval. It covers the noise of both the training and the test rows.
    settings : dict
        The sizes, the seed, the positive class and the search: what is needed to repeat the run.
    diagnosis : Diagnosis
        Where the first draw's plain SVM puts each Universum, to explain what was measured.
    draws : list of Draw
        Both models in each draw. The first is one whose search made the commonest choice.
    search : UniversumSVCCV
        The fitted search of the first draw.
    level : float
        The confidence of every interval.
    chance_error : float
        The test error of always answering the largest class.
    universums : dict
        For each candidate by name, its own best model against the plain SVM: ``origin`` ("supplied",
        "generated" or "both"), ``test_error``, ``difference``, ``interval``, ``helped``, and ``n_chosen``,
        the number of draws that chose it.
    rejection : object or None
        With ``reject_rate``, how well strangers were turned away: ``with_universum``,
        ``without_universum`` and ``other_class`` each have ``kept``, ``accuracy`` and ``let_through``.
    notes : list of str
        What was found in the data that bears on the result, such as copies of rows.
    unlabelled : dict or None
        With a pile: the ``share`` of its ``n_rows`` that look like the classes; ``difference``, ``interval``
        and ``helped``, against the same search without it; and ``n_chosen``, the draws that used it. Then
        ``svm`` has the labelled rows alone, and ``usvm`` everything.
    rivals : dict or None
        For each rival by name, its ``test_error``, and the ``difference`` and ``interval`` of its error less
        the recommended model's: negative where the rival is better.
    without_columns : dict or None
        If some columns all but give the label: their ``names``, and the plain SVM's ``test_error`` without
        them, with its ``interval``.
    evidence, experiment, pooled : object
        What the report is drawn from. Their contents are private.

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
    evidence: list[Measurement] = field(compare=False)  # of the first few draws
    experiment: Experiment = field(compare=False)
    pooled: Predictions = field(compare=False)

    @property
    def helped(self) -> bool:
        """Whether the whole interval favours the U-SVM."""
        return self.interval[1] < 0

    @property
    def recommended(self) -> str:
        """The model to use: "usvm" if it helped or lets fewer strangers through, and else "svm"."""
        if self.helped:
            return "usvm"
        if self.rejection is None:
            return "svm"
        gain, is_clear = self.rejection.gain()
        # With no strangers to test on, a pile is taken to help in turning them away, as it mostly does.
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
            With the columns ``row`` (its position in ``X_test`` or else in X, from 0), ``draw`` (from 1),
            ``label``, ``svm_label``, ``usvm_label`` and, with two classes, ``svm_probability`` and
            ``usvm_probability`` of the positive one. With ``reject_rate`` the strangers have rows too, a row
            that is turned away has the answer for that, and there are also ``svm_score``, ``usvm_score``
            and ``source``, the argument that ``row`` counts in.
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
            It is made if need be. Files of the same names are replaced.
        """
        from usvm._compare.report.paper import write_for_paper

        write_for_paper(self, folder, lambda remark: warn(UserWarning(remark)))

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Make the report, one self-contained page.

        Parameters
        ----------
        path : path-like, default=None
            Where to write it too.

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
