"""`prepare`: the work that is done once on a task's rows, whichever models are then trained on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from usvm._learn.encoding import Encoding, is_own
from usvm._learn.settings import check_parameters
from usvm._learn.task.candidates import Candidates
from usvm._learn.task.examples import Examples, with_weight
from usvm._learn.task.task import Task
from usvm._model.model import Exemplars, Model, Svm
from usvm._runtime.errors import InputError, listed
from usvm._runtime.memo import Memo
from usvm._runtime.rows import features_of

if TYPE_CHECKING:
    from usvm._learn.pile.sorting import Sorter
    from usvm._learn.screening import Suspect

PILE_ROWS = 50_000  # the most distinct rows of a pile that are used
_POOL_ROWS = 5000  # rows sampled from each Universum pool, to look for their copies in the pile
_STANDING_IN = 200  # pile rows that stand in for labelled rows when there are none
_SORTING_ROWS = 500  # Universum rows that help to sort the pile, over all pools


def prepare(
    task: Task,
    preprocessor: Any = None,
    class_weight: Any = None,
    *,
    class_names: bool | Mapping[Any, str] = True,
    finds_copies: bool = True,
    tests_strangers: bool = False,
    pile_rows: int = PILE_ROWS,
    seed: int = 0,
) -> "Prepared":
    """Decide the columns' roles, remove duplicates from the pile, and group the other duplicate rows.

    Only a caller that holds rows out needs `finds_copies`, which also drops the validation and test rows that
    leak from other sets. `tests_strangers` means that the caller holds out Universum rows too. A pile of more
    than `pile_rows` rows is sampled with `seed`.
    """
    check_parameters({"preprocessor": preprocessor, "class_weight": class_weight, "class_names": class_names})
    given_pile = task.pile
    task, preprocessor, scalings = _with_roles(task, preprocessor)
    held_pile = task.pile and task.pile.where(np.isin(task.pile.groups, task.validation_groups))
    if task.validation is not None:
        task = task.without_groups(task.validation_groups)
    if task.pile is not None:
        from usvm._learn.pile.repeats import sample_of  # late, as above

        task = replace(task, pile=sample_of(task.pile, task.labelled, scalings[-1], pile_rows, seed) or None)
    prepared = Prepared(
        task, preprocessor, scalings, class_weight, class_names, given_pile, held_pile or None
    )
    prepared._check_descriptions()
    prepared._require_columns(has_views=False)
    if task.pile is None and not finds_copies:
        prepared._require_columns(has_views=True)
        return prepared
    from usvm._learn.task import copies  # late: a plain fit needs none of its libraries

    shared = prepared._of_all_columns() if prepared.has_items else None
    reader = copies.ContentReader.of(scalings[-1], shared, task)
    pile_copies: dict[Any, float] = {}
    if finds_copies:
        task = copies.with_copies_grouped(task, reader, tests_strangers or bool(task.validation_strangers))
        task = task.with_validation_marked().without_seen_rows()
    if task.pile is not None:
        # Look in the pile for copies of every row that may be tested on. For other pools, a sample will do.
        may_be_tested = tests_strangers and task.strangers is None
        pools = [pool if may_be_tested else pool.sample(_POOL_ROWS, seed=0) for pool in task.pools]
        of_no_class = [*pools, *task.of_no_class[len(pools) :]]
        pile, pile_copies = copies.distinct_pile(task.pile, task.of_classes, of_no_class, reader)
        task = replace(task, pile=pile or None)
    prepared = replace(prepared.for_task(task), pile_copies=pile_copies)
    if shared is not None:  # the texts or images that were searched for copies are not encoded again
        key = len(scalings) - 1, task.pile is not None
        prepared._encodings.get(key, lambda: shared.for_rows(prepared.labelled, task.pile))
    prepared._require_columns(has_views=True)
    return prepared


def prepare_pile_alone(pile: Examples, preprocessor: Any, pile_rows: int, seed: int) -> "Prepared":
    """Prepare a pile that has no labels. A sample of its rows stands in for labelled rows, as one class."""
    from usvm._learn.pile.repeats import sample_of  # late: it loads the readers

    check_parameters({"preprocessor": preprocessor})
    task, preprocessor, scalings = _with_roles(
        Task.of(replace(pile, y=np.zeros(len(pile), int))), preprocessor
    )
    rows = sample_of(task.labelled, task.labelled, scalings[-1], pile_rows, seed)
    few = task.labelled.sample(_STANDING_IN, seed)
    return Prepared(
        Task(few, pile=rows or None), preprocessor, scalings, None, False, pile, None, is_pile_alone=True
    )


def _with_roles(task: Task, preprocessor: Any) -> tuple[Task, Any, list[Any]]:
    """Assign the columns' roles. Return the task, the preprocessor, and the scalings to choose among."""
    if preprocessor is None:
        return task, None, [None]
    from usvm._features.table import TablePreprocessor, scalings_of  # late: it loads the readers
    from usvm._learn.task.frames import with_roles

    task, preprocessor = with_roles(
        task, TablePreprocessor() if isinstance(preprocessor, str) else preprocessor
    )
    return task, preprocessor, scalings_of(preprocessor, task.labelled.X)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A task whose groups are final. Its rows are encoded, and its pile's graph is built, on first use."""

    task: Task
    preprocessor: Any  # unfitted, or None
    scalings: list[Any]  # the preprocessor's variants. If there are two, the first does not standardise
    class_weight: Any
    class_names: bool | Mapping[Any, str]
    given_pile: Examples | None  # the pile before sampling and the removal of duplicates
    held_pile: Examples | None  # the pile's rows in the validation rows' groups; never trained on
    # How many pile rows were dropped as copies of other rows, by class. The key None counts the strangers.
    pile_copies: dict[Any, float] = field(default_factory=dict)
    is_pile_alone: bool = False  # whether the labelled rows are stand-ins, from `prepare_pile_alone`
    _encodings: Memo = field(default_factory=lambda: Memo(travels=True))

    def for_task(self, task: Task) -> Self:
        """Return a copy for a part of the task, such as one draw of a comparison. Nothing fitted is kept."""
        return replace(self, task=task, _encodings=Memo(travels=True))

    def without_universum(self) -> Self:
        """Return a copy with no Universum, which shares the encodings."""
        return replace(self, task=replace(self.task, candidates=Candidates()))

    def without_pile(self) -> Self:
        """Return a copy with no pile. Texts and images keep the encoding that was fitted with the pile."""
        other = replace(self, task=replace(self.task, pile=None))
        if self.has_items:
            self._encodings.get((len(self.scalings) - 1, False), self._of_all_columns)
        return other

    @cached_property
    def labelled(self) -> Examples:
        """The labelled rows whose weight is not zero."""
        return with_weight(self.task.labelled, self.class_weight)

    @property
    def has_items(self) -> bool:
        """Whether the preprocessor is one of usvm's, and encodes texts or images."""
        return bool(self._kinds_of_items)

    @property
    def has_texts_alone(self) -> bool:
        """Whether the preprocessor is one of usvm's, and encodes texts but no images."""
        return self._kinds_of_items == {"text"}

    @cached_property
    def _kinds_of_items(self) -> set[str]:
        if not is_own(self.scalings[-1]):
            return set()
        from usvm._features.table import encoders_of  # late, as above

        return {encoder.kind for encoder in encoders_of(self.scalings[-1]).values()}

    @property
    def is_table(self) -> bool:
        """Whether the rows hold only numbers and categories, and their scaling is still to be chosen."""
        return getattr(self.preprocessor, "scale", None) == "auto" and not self.has_items

    def encoding(self, scaling: int = -1, on_pile: bool = False) -> Encoding:
        """Return the encoding for a model. With texts or images, it has only the chosen views."""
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
        """Return a note if the choice of views left some columns out of the model, or else an empty list."""
        if not self.has_items or (encoding := self.encoding()) is (whole := self._of_all_columns()):
            return []
        given, chosen = whole.preprocessor.columns_.parser, encoding.preprocessor.columns_.parser
        unused = [given.name(j) for j in given.used if j not in chosen.used]
        if not unused:
            return []
        they, them = ("it", "it") if len(unused) == 1 else ("they", "them")
        return [
            f"The model does not use {listed(unused)}, since {they} did not improve accuracy. New rows may "
            f"omit {them}."
        ]

    def _check_descriptions(self) -> None:
        if not isinstance(self.class_names, Mapping):
            return
        if not self.has_texts_alone:
            raise InputError(
                "class_names describes classes in words, so it needs raw texts, and no images.", "class_names"
            )
        classes = self.task.labelled.classes.tolist()
        if unknown := [label for label in self.class_names if label not in classes]:
            raise InputError(
                f"class_names has {listed(unknown)}, but the classes are {listed(classes)}.", "class_names"
            )

    def _require_columns(self, has_views: bool) -> None:
        """Raise an error if one of the caller's data frames lacks a column that the model uses.

        With texts or images, the columns used depend on the choice of views. Before that choice (`has_views`
        is false), only the image columns are required, because they are certain to be read.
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
        """Return the encoding by `scalings[scaling]`, fitted to the labelled rows and optionally the pile.

        Texts and images are expensive to encode, so they are always fitted with the pile. A table has both
        encodings, so that a pile that the search does not use has no effect on the model's scales.
        """
        scaling %= len(self.scalings)
        preprocessor, pile = self.scalings[scaling], self.task.pile
        on_pile = pile is not None and is_own(preprocessor) and (on_pile or self.has_items)

        def fit() -> Encoding:
            typical = self.labelled.typical() if is_own(preprocessor) else self.labelled
            encoding = Encoding.fit(preprocessor, typical, pile, on_pile)
            return encoding if typical is self.labelled else encoding.for_rows(self.labelled, pile)

        return self._encodings.get((scaling, on_pile), fit)

    @property
    def names(self) -> Examples | None:
        """In a text task, one training row for each class, which holds the class's name or description."""
        if self.class_names is False or not self.has_texts_alone:
            return None
        from usvm._learn.class_names import names_for  # late, as above

        return self._encodings.get(
            "names", lambda: names_for(self.encoding(), self.scalings[-1], self.class_names)
        )

    @property
    def suspects(self) -> dict[str, "Suspect"]:
        """The Universum pools that seem to contain rows of the classes, by pool name."""
        from usvm._learn.screening import suspects_among  # late: it needs SciPy's statistics

        pools = self.task.pools
        return self._encodings.get(("suspects", *pools), lambda: suspects_among(pools, self.encoding))

    def without_suspects(self, pool: Examples) -> Examples:
        """The rows of a pool that do not seem to be of a class."""
        suspect = self.suspects.get(pool.origin.name)
        return pool if suspect is None else pool.where(np.isin(pool.numbers, suspect.clean))

    def sorter(self, encoding: Encoding) -> "Sorter":
        """Return the sorter that classification and rejection share.

        It uses the scales that were fitted to the pile, even if the model's were not. But an encoding that
        rejection has made blind to dates gets a sorter of its own.
        """
        pools = self.task.pools
        for scaling in range(len(self.scalings)):
            if self._encodings.holds((scaling, False), encoding):
                encoding = self.encoding(scaling, on_pile=True)

        def strangers() -> list[Examples]:
            size = _SORTING_ROWS // max(len(pools), 1) + 1
            return list(filter(None, (self.without_suspects(pool).sample(size, seed=0) for pool in pools)))

        return encoding.sorter(self.names, self._encodings.get(("strangers", *pools), strangers))

    def model(self, encoding: Encoding, svm: Svm | None = None) -> Model:
        """Return a `Model` that takes the task's raw rows through this encoding. It has no rule yet."""
        width, names = features_of(self.task.labelled.X)
        model = Model(self.labelled.classes, width, names, encoding.steps)
        if svm is None:
            return model
        if encoding.preprocessor is None:
            svm = replace(svm, feature_names=names)
        codes = self.labelled.codes[np.searchsorted(self.labelled.numbers, svm.support)]
        return replace(model, svm=svm, exemplars=Exemplars(None, codes, len(self.task.labelled)))

    def pile_share(self, encoding: Encoding) -> float | None:
        """Estimate the share of the pile's rows, copies included, that belong to a class. None if unknown."""
        if self.task.pile is None or not self.sorter(encoding).knows_share:
            return None
        total, weights = sum(self.pile_copies.values()), self.task.pile.weights
        known = total - self.pile_copies.get(None, 0)
        return float((known + weights @ self.sorter(encoding).look_known()) / (total + weights.sum()))
