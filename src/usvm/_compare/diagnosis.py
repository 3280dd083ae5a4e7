"""A diagnosis: each Universum's measured effect, explained by a plain SVM's decision values on it.

The verdict comes from the measurement. The conditions of Cherkassky, Dhar and Dai (2011) only explain it.
"""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from usvm._learn.encoding import Encoding
from usvm._learn.task.candidates import Candidates
from usvm._model.model import Answers, Model
from usvm._runtime.types import Array, Rows, is_sparse

INSIDE_LIMIT = 0.06  # published
ERROR_LIMIT = 0.2
ASYMMETRY_LIMIT = 2.0
SPREAD_FLOOR = 0.15
_PROJECTED_ROWS = 2000  # decision values are computed for at most this many rows of each pool


@dataclass(frozen=True)
class Assessment:
    """The result for one Universum in a `Diagnosis`: whether it helps, and its decision values.

    Attributes
    ----------
    name : str
        The name of the Universum.
    n_rows : int
        The number of its rows that were examined.
    mean, std : float
        The mean and standard deviation of the plain SVM's decision values, f, on those rows.
    asymmetry : float
        The absolute mean of f in standard deviations. 0 means symmetric about the decision boundary.
    spread : float
        The standard deviation of f, divided by the mean of ``abs(f)`` on held-out labelled rows. In both,
        f is clipped at ±1.
    score : float
        The measured gain, by which the Universums are ranked. Higher is better.
    promising : bool
        Whether the Universum is expected to help; in a comparison, whether it did help.
    verdict : str
        The conclusion in words, with the reasons.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from usvm import UniversumSVC, diagnose
    >>> X, y = load_digits(return_X_y=True)
    >>> two = (y == 5) | (y == 8)
    >>> svm = UniversumSVC(C=10).fit(X[two], y[two])
    >>> diagnose(svm, X[two], y[two], {"threes": X[y == 3]}).universums["threes"].n_rows
    183
    """

    name: str
    n_rows: int
    mean: float
    std: float
    asymmetry: float
    spread: float
    score: float
    promising: bool
    verdict: str


@dataclass(frozen=True)
class Diagnosis:
    """Whether each candidate Universum helps a plain SVM, and why. Print it for a summary.

    Attributes
    ----------
    inside_margin : float or None
        The share of labelled rows whose decision value is between −0.99 and 0.99. None unless the loss is
        the hinge, since other losses have no margin.
    held_out_error : float or None
        The SVM's error rate on rows that it was not trained on; None with a precomputed kernel. With many
        features any labels are separable, so this shows whether the separation generalises.
    universums : dict of Assessment
        By name, the most promising first.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from usvm import UniversumSVC, diagnose
    >>> X, y = load_digits(return_X_y=True)
    >>> two = (y == 5) | (y == 8)
    >>> svm = UniversumSVC(C=10).fit(X[two], y[two])
    >>> diagnose(svm, X[two], y[two], {"threes": X[y == 3]}).separable
    True
    """

    inside_margin: float | None
    held_out_error: float | None
    universums: dict[str, Assessment]

    @property
    def separable(self) -> bool:
        """Whether under 6% of the labelled rows lie inside the margin; with no margin, if errors are few."""
        if self.inside_margin is None:
            return (self.held_out_error or 0.0) <= ERROR_LIMIT
        return self.inside_margin < INSIDE_LIMIT

    @property
    def ranking(self) -> list[str]:
        """The names, the most promising first."""
        return list(self.universums)

    @property
    def promising(self) -> bool:
        """Whether the best Universum is expected to help."""
        return any(assessment.promising for assessment in self.universums.values())

    @property
    def verdict(self) -> str:
        """The verdict on the best Universum, in words."""
        if not self.universums:
            return "There was no Universum."
        first = self.universums[self.ranking[0]]
        return first.verdict if len(self.universums) == 1 else f"{first.name} ranks first. {first.verdict}"

    @property
    def thresholds(self) -> str:
        """The limits used in the conditions, and their sources."""
        text = (
            f"A Universum is more likely to help if the SVM's error rate is at most {ERROR_LIMIT:.0%}, the "
            f"asymmetry is at most {ASYMMETRY_LIMIT:g} and the spread is at least {SPREAD_FLOOR:g}. These "
            "limits are usvm's own."
        )
        if self.inside_margin is None:
            return text
        return (
            f"{text} Cherkassky, Dhar and Dai (2011) also require that under {INSIDE_LIMIT:.0%} of the "
            "labelled rows lie inside the margin."
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the diagnosis as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        names = "separable", "ranking", "promising", "verdict", "thresholds"
        return asdict(self) | {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        facts = []
        if self.inside_margin is not None:
            facts.append(f"{self.inside_margin:.1%} of the labelled rows lie inside the margin.")
        if self.held_out_error is not None:
            facts.append(f"The plain SVM's error rate on held-out rows is {self.held_out_error:.1%}.")
        lines = [" ".join(facts)]
        for place, (name, found) in enumerate(self.universums.items(), 1):
            numbers = f"mean {found.mean:+z.2f}, asymmetry {found.asymmetry:.2f}, spread {found.spread:.2f}"
            lines.append(f"{place}. {name} (decision values: {numbers}). {found.verdict}")
        terms = (
            "Asymmetry is the distance of a Universum's mean decision value from the boundary, in standard "
            "deviations. Spread is how widely its decision values vary, relative to a labelled row's "
            "typical distance from the boundary."
        )
        return "\n".join([*lines, terms, self.thresholds])


class Projection(NamedTuple):
    """One model's decision values."""

    model: Model
    training: Array
    held_out: Array | None  # for labelled rows that the model was not trained on
    universums: dict[str, Array]  # for each candidate: its real rows, followed by its generated rows


def sampled(candidates: Candidates, seed: int) -> Candidates:
    """Return the candidates with each large pool reduced to a random sample."""
    return candidates.mapped(lambda pool: pool.sample(_PROJECTED_ROWS, seed))


def project(model: Model, encoding: Encoding, candidates: Candidates, seed: int) -> dict[str, Array]:
    """Return each candidate's decision values. Generators run on the encoding's labelled rows."""
    labelled = encoding.labelled
    pools = {name: decide(model, encoding(pool).X) for name, pool in candidates.pools.items() if len(pool)}
    empty = np.empty(0 if len(model.classes) == 2 else (0, len(model.classes)))
    generated: dict[tuple[int, ...], list[Array]] = {}  # keyed by the generators, which candidates may share
    universums = {}
    for universum in candidates:
        key = tuple(map(id, universum.generators))
        if key not in generated:
            generated[key] = [decide(model, X) for X in universum.generated(labelled.X, labelled.y, seed)]
        real = [pools[pool.origin.name] for pool in universum.pools if len(pool)]
        universums[universum.name] = np.concatenate([empty, *real, *generated[key]])
    return universums


def decide(model: Model, encoded: Rows) -> Array:
    """Return the decision values. A third-party classifier gets any column names that it was trained with."""
    if (names := getattr(model.foreign, "feature_names_in_", None)) is not None:
        encoded = pd.DataFrame(encoded.toarray() if is_sparse(encoded) else encoded, columns=names)
    return Answers(model, encoded).decisions


def relative(model: Model, decisions: Array) -> Array:
    """Return the values that training pulls towards zero on Universum rows.

    These are the decision values, except in the joint model, where only differences between classes count.
    """
    if decisions.ndim == 1 or model.parameter("multi_class") != "joint":
        return decisions
    return leads(decisions)


def leads(decisions: Array) -> Array:
    """Return each class's decision value minus the highest value among the other classes."""
    top = np.sort(decisions, axis=1)[:, -2:]
    return np.asarray(decisions - np.where(decisions == top[:, 1:], top[:, :1], top[:, 1:]))


class Verdict(NamedTuple):
    """The measured effect of one Universum."""

    score: float
    helps: bool
    sentence: str


def explained(
    verdicts: dict[str, Verdict], projection: Projection, error: float | None, is_shifted: bool = False
) -> Diagnosis:
    """Build a `Diagnosis` from the verdicts, the plain SVM's `projection` and its held-out `error`.

    `is_shifted` means that the threshold was moved to reach a sensitivity. A high error rate then does not
    show that the classes overlap.
    """
    svm = projection.model
    inside = None
    if svm.loss == "hinge":
        inside = float(np.mean(np.abs(relative(svm, projection.training)) < 0.99))
    faults = []
    if inside is not None and inside >= INSIDE_LIMIT:
        faults.append(f"{inside:.0%} of the labelled rows lie inside the margin")
    elif error is not None and error > ERROR_LIMIT and not is_shifted:
        state = "overlap" if inside is None else "are separable only on the training rows"
        faults.append(f"the classes {state} (the SVM's error rate on held-out rows is {error:.0%})")
    # The mean of |f|, clipped at 1, on held-out rows. With very many features, as in text, it is far below 1.
    reach = 1.0
    if projection.held_out is not None:
        reach = max(np.minimum(np.abs(relative(svm, projection.held_out)), 1).mean(), 0.05)
    assessments = [
        _assessed(name, verdict, relative(svm, projection.universums[name]), reach, faults)
        for name, verdict in verdicts.items()
    ]
    assessments.sort(key=lambda assessment: (assessment.promising, assessment.score), reverse=True)
    return Diagnosis(inside, error, {assessment.name: assessment for assessment in assessments})


def _assessed(name: str, verdict: Verdict, values: Array, reach: float, faults: list[str]) -> Assessment:
    """Assess one Universum. The conditions are quoted as reasons only if they agree with the verdict.

    With more than two classes, each statistic is a mean over the classes.
    """
    mean = std = asymmetry = spread = 0.0
    if len(values):  # all its rows may have been held out with their groups
        mean, std = float(values.mean()), float(values.std(axis=0).mean())
        asymmetry = float(np.mean(np.abs(values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-6)))
        spread = float(np.clip(values, -1, 1).std(axis=0).mean() / reach)
    faults = list(faults)
    if asymmetry > ASYMMETRY_LIMIT:
        faults.append("the Universum lies mostly on one side of the decision boundary")
    if spread < SPREAD_FLOOR:
        faults.append("the Universum's decision values hardly vary, so it adds little information")
    sentence = verdict.sentence
    if verdict.helps and not faults:
        sentence += (
            " The classes are separable, and the Universum spreads widely on both sides of the boundary."
        )
    elif faults and not verdict.helps:
        sentence += f" Possible reasons: {'; '.join(faults)}."
    return Assessment(name, len(values), mean, std, asymmetry, spread, verdict.score, verdict.helps, sentence)
