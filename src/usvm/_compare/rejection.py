"""How well strangers are rejected: with the Universum, without it, and with an "other" class.

Each draw holds out strangers, and tests those three *methods* on them. `Rejection` pools the draws.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from usvm._compare.interval import Design, share_interval
from usvm._compare.outcome import MODELS
from usvm._learn.decision import rejection_rule
from usvm._learn.prepare import Prepared
from usvm._learn.rejection import RejectorScores, with_rejection
from usvm._learn.rejector_fit import Formula
from usvm._learn.settings import RejectionSettings
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task, joined
from usvm._learn.train import Trained
from usvm._model.model import Answers
from usvm._model.rule import Rejection as Rule
from usvm._model.rule import with_unknown
from usvm._runtime.types import Array

_SHARE = 3  # hold out one in this many kinds of stranger, and one in this many of the remaining groups
_TESTED = 3000  # the most rows of one pool that a draw tests
# A least-squares SVM whose last class is the Universum. The score is the best known class's output.
_OTHER_CLASS = Formula(width=2.0, base=0.0, spans=False)
_CURVE = np.linspace(0, 1, 201)  # the target reject rates at which the curves are evaluated


class Strangers(NamedTuple):
    """The strangers to test on. A stranger's *kind* is its own label. The arrays span all sets, in order."""

    sets: list[Examples]
    seen: Array  # whether the row's kind occurs in the Universum used for training
    unseen: Array  # whether the row's kind is known to be absent from that Universum


def hold_out_strangers(whole: Task, draw: Task, seed: int) -> tuple[Task, Strangers]:
    """Return the draw's task without the held-out Universum rows, and the strangers to test on."""
    random = np.random.default_rng(seed)
    kinds = _kinds_to_withhold(whole, random)
    left = draw.candidates.mapped(lambda pool: pool.where(~_among(pool.y, kinds)))
    if whole.strangers is not None:
        tested = [whole.strangers]
    else:
        # Hold out some Universum rows, unless some already left with a test or validation group.
        if sum(map(len, draw.pools)) == sum(map(len, whole.pools)):
            groups = np.setdiff1d(joined(list(left.pools.values()), "groups"), draw.labelled.groups)
            withheld = _share_of(groups, random)
            left = left.mapped(lambda pool: pool.without(withheld))
        tested = [
            pool.where(~np.isin(pool.numbers, left.pools[name].numbers)).without(draw.labelled.groups)
            for name, pool in whole.candidates.pools.items()
        ]
    copies = joined(tested, "copies")
    draw = replace(draw, candidates=left.mapped(lambda pool: pool.where(~np.isin(pool.copies, copies))))
    if whole.strangers is None:
        tested = [pool.sample(_TESTED, seed) for pool in tested if len(pool)]
    trained = joined(draw.pools, "y")
    seen = _among(joined(tested, "y"), trained)
    # Universum rows without a label may be of any kind, so no test stranger is then known to be unseen.
    is_told = whole.strangers is None or not pd.isna(trained).any()
    return draw, Strangers(tested, seen, ~seen & is_told)


def _kinds_to_withhold(whole: Task, random: np.random.Generator) -> Array:
    """Return the kinds to leave out of training: none if the test strangers already include a new kind."""
    kinds = pd.unique(joined(whole.pools, "y"))
    if whole.strangers is not None:
        kinds = kinds[_among(kinds, whole.strangers.y) & _among(whole.strangers.y, kinds).all()]
    return _share_of(kinds[pd.notna(kinds)], random)


def _share_of(distinct: Array, random: np.random.Generator) -> Array:
    """Return a random sample of about one in `_SHARE` of the values, and never all of them."""
    return random.permutation(distinct)[: (len(distinct) + 1) // _SHARE]


def _among(labels: Array, others: Array) -> Array:
    return np.asarray(pd.Index(labels, dtype=object).isin(others))


class Scores(NamedTuple):
    """One method's results in one draw. `labels` and `scores` cover the test rows, then the strangers."""

    labels: Array  # each row's predicted class, ignoring rejection
    scores: Array
    thresholds: Array  # for the target reject rate, and then for each rate in `_CURVE`

    @property
    def is_kept(self) -> Array:
        return np.asarray(self.scores >= self.thresholds[0])


class RejectionTest(NamedTuple):
    """The results of every rejection method in one draw."""

    truth: Array  # the labels of the test rows
    strangers: Strangers
    methods: dict[str, Scores]
    rate: float  # the target reject rate
    interval: tuple[float, float]  # the confidence interval of the actual reject rate
    is_guessed: bool  # whether the interval rests on a guess at how new rows differ from the labelled rows

    def of_model(self, model: str) -> Scores:
        """Return the scores of "svm" or "usvm"."""
        plain = self.methods["without_universum"]
        return plain if model == "svm" else self.methods.get("with_universum", plain)

    def counted(self, method: str) -> dict[str, Array]:
        """For each field of `Rates`, return the rows × thresholds boolean matrix whose mean is that rate."""
        labels, scores, thresholds = self.methods[method]
        known, strangers = np.split(scores[:, None] >= thresholds, [len(self.truth)])
        return {
            "kept": known,
            "accuracy": known & (labels[: len(known)] == self.truth)[:, None],
            "let_through": strangers,
            "let_through_seen": strangers[self.strangers.seen],
            "let_through_unseen": strangers[self.strangers.unseen],
        }


def try_rejection(
    prepared: Prepared, strangers: Strangers, svm: Trained, usvm: Trained, settings: RejectionSettings
) -> RejectionTest:
    """Test rejection: added to each model as `train` adds it, and with the Universum as an extra class."""
    task = prepared.task
    assert task.test is not None
    tested = [task.test, *strangers.sets]

    def scores_of(trained: Trained, learnt_from: Prepared, rate: Any) -> tuple[Scores, Rule, bool]:
        # The rejector treats a class of weight zero as known, though the classifier never predicts it.
        classifier = replace(trained.model, classes=task.labelled.classes)
        own = replace(settings, reject_rate=rate)
        model, traffic = with_rejection(classifier, trained.encoding, learnt_from, own)
        assert model.rule.rejection is not None
        parts = [trained.encoding(rows).X for rows in tested]
        labels = np.concatenate([Answers(trained.model, X).labels for X in parts])
        scores = np.concatenate([Answers(model, X).scores for X in parts])
        thresholds = np.append(model.rule.rejection.threshold, traffic.known.threshold(_CURVE))
        return Scores(labels, scores, thresholds), model.rule.rejection, traffic.known.basis == "guess"

    # With "auto", the model that uses all the data chooses the reject rate for the other methods.
    has_extra = bool(task.pools or task.pile)
    main, rule, is_guessed = scores_of(usvm if has_extra else svm, prepared, settings.reject_rate)
    methods, without_pile = {"without_universum": main}, prepared.without_pile()
    if has_extra:
        methods["without_universum"] = scores_of(svm, without_pile.without_universum(), rule.rate)[0]
    if task.pools:
        other = RejectorScores(without_pile, svm.encoding, settings.random_state, _OTHER_CLASS)
        own, traffic = rejection_rule(other, rule.rate, None)
        scores = np.concatenate([other.fit.scores(svm.encoding(rows).X, own.lifts) for rows in tested])
        thresholds = traffic.known.threshold(np.append(rule.rate, _CURVE))
        methods["other_class"] = Scores(methods["without_universum"].labels, scores, thresholds)
    if has_extra:
        methods["with_universum"] = main
    return RejectionTest(task.test.y, strangers, methods, rule.rate, rule.interval, is_guessed)


@dataclass(frozen=True)
class Rates:
    """One rejection method's results, as shares of the test rows. docs/rejection.md defines the names."""

    kept: float
    accuracy: float
    let_through: float | None
    let_through_seen: float | None
    let_through_unseen: float | None


@dataclass(frozen=True)
class Rejection:
    """What `compare` measures for ``reject_rate``, over all draws. docs/rejection.md defines the names."""

    reject_rate: float
    interval: tuple[float, float]
    with_universum: Rates | None
    without_universum: Rates
    other_class: Rates | None
    n_known: int
    n_outside: int
    n_seen: int
    n_unseen: int
    intervals: dict[str, dict[str, list[float]]] = field(repr=False)
    # For each method and each field of `Rates`, the value at each target reject rate in `_CURVE`.
    curves: dict[str, dict[str, Array]] = field(repr=False, compare=False)
    draws: list[RejectionTest] = field(repr=False, compare=False)

    @classmethod
    def of(cls, reject_rate: float | str, draws: list[RejectionTest], design: Design) -> Self:
        """Pool the draws. `design` describes the test rows of the known classes, without the strangers."""
        methods = [method for method in draws[0].methods if all(method in draw.methods for draw in draws)]
        rates, curves = {}, {}
        for method in methods:
            by_draw = [draw.counted(method) for draw in draws]
            counted = {name: np.vstack([own[name] for own in by_draw]) for name in by_draw[0]}
            shares = {name: rows.sum(axis=0) / max(len(rows), 1) for name, rows in counted.items()}
            asked: dict[str, Any] = {
                name: float(shares[name][0]) if len(rows) else None for name, rows in counted.items()
            }
            rates[method] = Rates(**asked)
            curves[method] = {name: values[1:] for name, values in shares.items()}
        low, high = np.mean([draw.interval for draw in draws], axis=0).tolist()
        return cls(
            reject_rate=float(
                np.mean([draw.rate for draw in draws]) if reject_rate == "auto" else reject_rate
            ),
            interval=(low, high),
            with_universum=rates.get("with_universum"),
            without_universum=rates["without_universum"],
            other_class=rates.get("other_class"),
            n_known=len(counted["kept"]),
            n_outside=len(counted["let_through"]),
            n_seen=len(counted["let_through_seen"]),
            n_unseen=len(counted["let_through_unseen"]),
            intervals={method: _intervals(draws, method, design) for method in methods},
            curves=curves,
            draws=draws,
        )

    def gain(self, method: str = "with_universum", over: str = "without_universum") -> tuple[float, bool]:
        """Return how much `method` lowers the share of strangers accepted, and whether the change is clear.

        It is compared with `over` at equal reject rates on the known rows. The rates span a band around the
        target rate, since with few rows the curves are step functions.
        """
        if method not in self.curves or not self.n_outside:
            return 0.0, False
        band = self.reject_rate * np.linspace(0.5, 1.5, 21)
        curves = self.curves[method], self.curves[over]
        passing = np.array(
            [np.interp(band, 1 - curve["kept"], curve["let_through"]).mean() for curve in curves]
        )
        gain = float(passing[1] - passing[0])
        n_rows = self.n_outside / len(self.draws)
        return gain, bool(abs(gain) > 2 * np.sqrt(passing @ (1 - passing) / n_rows))

    def added_to(self, predictions: pd.DataFrame, unknown: Any) -> pd.DataFrame:
        """Return `predictions` with the strangers and scores added, and rejected rows labelled `unknown`."""
        parts = []
        for number, draw in enumerate(self.draws, 1):
            strangers = (
                pd.DataFrame(
                    {"row": rows.numbers, "draw": number, "label": rows.y, "source": rows.origin.name}
                )
                for rows in draw.strangers.sets
            )
            part = pd.concat([predictions[predictions["draw"] == number], *strangers])
            for model in MODELS:
                found = draw.of_model(model)
                part[f"{model}_label"] = with_unknown(found.labels, ~found.is_kept, unknown)
                part[f"{model}_score"] = found.scores
            parts.append(part)
        return pd.concat(parts)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        values = asdict(replace(self, curves={}, draws=[])) | {"interval": list(self.interval)}
        del values["curves"], values["draws"]
        return values


def _intervals(draws: list[RejectionTest], method: str, design: Design) -> dict[str, list[float]]:
    parts = [np.split(draw.methods[method].is_kept, [len(draw.truth)]) for draw in draws]
    known, strangers = zip(*parts, strict=True)
    intervals = {"kept": _interval(design, np.concatenate(known))}
    if sizes := [len(part) for part in strangers if len(part)]:
        sets = [rows for draw in draws for rows in draw.strangers.sets]
        design = replace(
            design,
            draws=np.repeat(np.arange(len(sizes)), sizes),
            rows=joined(sets, "copies"),
            groups=joined(sets, "groups"),
            is_crossed=False,
        )
        intervals["let_through"] = _interval(design, np.concatenate(strangers))
    return intervals


def _interval(design: Design, is_kept: Array) -> list[float]:
    share = float(is_kept.mean())
    return list(share_interval(design, share, (is_kept - share) / len(is_kept)))
