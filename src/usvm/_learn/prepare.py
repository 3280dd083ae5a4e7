"""`prepare`: all that is done to a task's rows once, whatever is then trained on them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from usvm._learn.encoding import Encoding, is_own
from usvm._learn.settings import check_parameters
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import Examples, with_weight
from usvm._learn.task.task import Task
from usvm._model.model import Model, Svm
from usvm._runtime.errors import listed
from usvm._runtime.memo import Memo
from usvm._runtime.rows import features_of
from usvm._runtime.types import Array

if TYPE_CHECKING:
    from usvm._learn.screening import Suspect

PILE_ROWS = 5000  # that are used, at most


def prepare(
    task: Task,
    preprocessor: Any = None,
    class_weight: Any = None,
    *,
    finds_copies: bool = True,
    tests_strangers: bool = False,
    seed: int = 0,
) -> "Prepared":
    """Settle the columns' roles, sample the pile and take each of its rows once, and group the other copies.

    Only a caller that holds rows out needs `finds_copies`, which also leaves out the validation and test rows
    that are not new. One that `tests_strangers` holds out Universum rows too. The `seed` draws the sample of
    a large pile.
    """
    check_parameters({"preprocessor": preprocessor, "class_weight": class_weight})
    given_pile = task.pile
    scalings = [preprocessor]
    if preprocessor is not None:
        from usvm._features.table import TablePreprocessor, scalings_of  # late: it loads the readers
        from usvm._learn.task.frames import with_roles

        preprocessor = TablePreprocessor() if isinstance(preprocessor, str) else preprocessor
        task, preprocessor = with_roles(task, preprocessor)
        scalings = scalings_of(preprocessor, task.labelled.X)
    if task.validation is not None:
        task = task.without_groups(task.validation.groups)
    task = replace(task, pile=task.pile and task.pile.sample(PILE_ROWS, seed))
    prepared = Prepared(task, preprocessor, scalings, class_weight, given_pile)
    prepared._require_columns(has_views=False)
    if task.pile is None and not finds_copies:
        prepared._require_columns(has_views=True)
        return prepared
    from usvm._learn.task import copies  # late: a plain fit needs none of its libraries

    shared = prepared._of_all_columns() if prepared.has_items else None
    reader = copies.ContentReader.of(scalings[-1], shared, task)
    pile_copies = 0.0, 0.0
    if finds_copies:
        task = copies.with_copies_grouped(task, reader, tests_strangers).without_seen_rows()
    if task.pile is not None:
        # Any row that may be tested on must be missed by none; of the others a sample will do.
        pools = [pool.sample(PILE_ROWS, seed=0) for pool in task.pools]
        if tests_strangers:
            pools = [*pools, task.strangers] if task.strangers else task.pools
        pile, pile_copies = copies.distinct_pile(task.pile, task.of_classes, pools, reader)
        task = replace(task, pile=pile or None)
    prepared = Prepared(task, preprocessor, scalings, class_weight, given_pile, pile_copies)
    if shared is not None:  # the texts or images that were searched for copies are not encoded again
        key = len(scalings) - 1, task.pile is not None
        prepared._encodings.get(key, lambda: shared.for_rows(prepared.labelled, task.pile))
    prepared._require_columns(has_views=True)
    return prepared


@dataclass(frozen=True, eq=False)
class Prepared:
    """A task whose groups are settled. Its rows are encoded, and its pile's graph is built, on first use."""

    task: Task
    preprocessor: Any  # unfitted, or None
    scalings: list[Any]  # the forms of it to choose among. Of two, the first leaves a table in its own units
    class_weight: Any
    given_pile: Examples | None  # before it was sampled and its copies were left out
    pile_copies: tuple[float, float] = (0, 0)  # left out of it: copies of a class's rows, and of any rows
    _encodings: Memo = field(default_factory=lambda: Memo(travels=True))

    def for_task(self, task: Task) -> Self:
        """For a part of the task, such as one draw of a comparison. Nothing that was fitted carries over."""
        return replace(self, task=task, _encodings=Memo(travels=True))

    def without_universum(self) -> Self:
        """The same labelled rows and pile, with their encodings."""
        return replace(self, task=replace(self.task, candidates=Candidates()))

    @cached_property
    def labelled(self) -> Examples:
        """The labelled rows that have any weight."""
        return with_weight(self.task.labelled, self.class_weight)

    @cached_property
    def has_items(self) -> bool:
        """Whether the preprocessor is one of usvm's, and encodes texts or images."""
        if not is_own(self.scalings[-1]):
            return False
        from usvm._features.table import encoders_of  # late, as above

        return bool(encoders_of(self.scalings[-1]))

    @property
    def is_table(self) -> bool:
        """Whether the rows are numbers and categories alone, whose scales are left open."""
        return getattr(self.preprocessor, "scale", None) == "auto" and not self.has_items

    def encoding(self, scaling: int = -1, on_pile: bool = False) -> Encoding:
        """That of a model: beside a text or an image, of the views that the labelled rows have chosen."""
        whole = self._of_all_columns(scaling, on_pile)
        if not self.has_items:
            return whole
        from usvm._features.table import has_open_views  # late, as above

        if not has_open_views(self.scalings[-1]):
            return whole
        from usvm._learn.views import with_chosen_views

        return self._encodings.get(
            "views", lambda: with_chosen_views(whole, self.labelled, self.class_weight)
        )

    def on_unused_columns(self) -> list[str]:
        """A sentence, if the model does without some columns beside a text or an image."""
        if not self.has_items or (encoding := self.encoding()) is (whole := self._of_all_columns()):
            return []
        given, chosen = whole.preprocessor.columns_.parser, encoding.preprocessor.columns_.parser
        unused = [given.name(j) for j in given.used if j not in chosen.used]
        if not unused:
            return []
        they, them = ("it", "it") if len(unused) == 1 else ("they", "them")
        return [
            f"The model does not use {listed(unused)}, as {they} showed no gain, so new rows may lack {them}."
        ]

    def _require_columns(self, has_views: bool) -> None:
        """Refuse a caller's frame that lacks one which the model uses.

        Until it `has_views`, only the images among a text's or an image's columns are sure to be read.
        """
        if not any(rows.absent for rows in self.task.sets):
            return
        from usvm._features.table import parser_in  # late, as above

        if (parser := parser_in(self.scalings[-1])) is None:
            self.task.require_columns()
            return
        used = parser.used
        if self.has_items and has_views:
            used = self.encoding().preprocessor.columns_.parser.used
        elif self.has_items:
            used = [j for j, kind in parser.encoded.items() if kind == "image"]
        self.task.require_columns([parser.name(j) for j in used])

    def _of_all_columns(self, scaling: int = -1, on_pile: bool = False) -> Encoding:
        """By the scaling at this place, fitted to the labelled rows, and with `on_pile` to the pile too.

        Texts and images are dear to encode, so they have the second encoding alone. A table has both, so that
        a pile that is declined leaves no trace in its scales.
        """
        scaling %= len(self.scalings)
        preprocessor, pile = self.scalings[scaling], self.task.pile
        on_pile = pile is not None and is_own(preprocessor) and (on_pile or self.has_items)

        def fit() -> Encoding:
            typical = self.labelled.typical() if is_own(preprocessor) else self.labelled
            encoding = Encoding.fit(preprocessor, typical, pile, on_pile)
            return encoding if typical is self.labelled else encoding.for_rows(self.labelled, pile)

        return self._encodings.get((scaling, on_pile), fit)

    @cached_property
    def suspects(self) -> dict[str, "Suspect"]:
        """The pools of the Universum that seem to hold rows of the classes, by their names."""
        from usvm._learn.screening import suspects_among  # late: it needs SciPy's statistics

        return suspects_among(self.task.pools, self.encoding)

    def model(self, encoding: Encoding, svm: Svm | None = None) -> Model:
        """The model that takes rows like these, through this encoding. It has no decision rule yet."""
        width, names = features_of(self.task.labelled.X)
        if svm is not None and encoding.preprocessor is None:
            svm = replace(svm, feature_names=names)
        return Model(self.labelled.classes, width, names, encoding.steps, svm)

    def pile_share(self, is_known: Array) -> float:
        """Of all rows of the pile that are of the classes, given which of its distinct rows are."""
        assert self.task.pile is not None
        (known, total), weights = self.pile_copies, self.task.pile.weights
        return float((known + weights @ is_known) / (total + weights.sum()))
