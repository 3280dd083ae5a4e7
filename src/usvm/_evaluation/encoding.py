"""From rows as the caller gave them to rows of numbers."""

from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone

from usvm._examples import Examples
from usvm._features.table import TablePreprocessor
from usvm._pile.sorting import Sorter
from usvm._rows import as_rows, as_rows_like, concatenated
from usvm._runtime.memo import Memo


def alternatives(preprocessor: Any, labelled: Examples) -> list[Any]:
    """The preprocessors to choose among: a table may be left in its own units, or standardised."""
    if isinstance(preprocessor, str):
        preprocessor = TablePreprocessor(scale="auto")
    if not isinstance(preprocessor, TablePreprocessor):
        return [preprocessor]
    return [clone(preprocessor).set_params(scale=scale) for scale in preprocessor.scalings(labelled.X)]


def leaves_scale_open(preprocessor: Any) -> bool:
    """Whether it takes a table of numbers and categories alone, and lets the search choose their units."""
    if isinstance(preprocessor, TablePreprocessor):
        return preprocessor.scale == "auto" and not preprocessor.encoders
    return isinstance(preprocessor, str)


class Encoding:
    """A fitted preprocessor, or None, and in numbers the labelled rows and any pile that it was made for."""

    def __init__(
        self, preprocessor: Any, labelled: Examples, numbers: Any = None, pile: Examples | None = None
    ) -> None:
        self.preprocessor, self._pile, self._done = preprocessor, pile, Memo()
        self.labelled = replace(labelled, X=as_rows(self._apply(labelled) if numbers is None else numbers))

    @classmethod
    def fit(cls, preprocessor: Any, labelled: Examples, pile: Examples | None = None) -> Self:
        """With a clone of the preprocessor. One that needs no labels learns from the pile too."""
        if preprocessor is None:
            return cls(None, labelled, pile=pile)
        preprocessor = clone(preprocessor)
        if pile is not None and getattr(preprocessor, "ignores_labels", False):
            return cls(preprocessor.fit(concatenated([labelled.X, pile.X])), labelled, pile=pile)
        if hasattr(preprocessor, "fit_transform"):  # a TargetEncoder's differs from its `transform`
            return cls(preprocessor, labelled, preprocessor.fit_transform(labelled.X, labelled.y), pile)
        return cls(preprocessor.fit(labelled.X, labelled.y), labelled, pile=pile)

    @property
    def pile(self) -> Examples:
        assert self._pile is not None
        return self(self._pile)

    @property
    def sorter(self) -> Sorter:
        return self._done.get("sorter", lambda: Sorter(self.labelled, self.pile))

    def __call__(self, rows: Examples) -> Examples:
        """Other rows in numbers, which are computed once."""

        def encode() -> Examples:
            numbers = self._apply(rows) if len(rows) else None
            return replace(rows, X=as_rows_like(numbers, self.labelled.X, rows.origin.title))

        return self._done.get(rows, encode)

    def _apply(self, rows: Examples) -> Any:
        return rows.X if self.preprocessor is None else self.preprocessor.transform(rows.X)
