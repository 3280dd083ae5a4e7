"""From rows as the caller gave them to rows of numbers."""

from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone

from usvm._examples import Examples
from usvm._features.table import TablePreprocessor
from usvm._rows import as_rows, as_rows_like
from usvm._runtime.memo import Memo


def alternatives(preprocessor: Any, labelled: Examples) -> list[Any]:
    """The preprocessors to choose among: a table may be left in its own units, or standardised."""
    if isinstance(preprocessor, str):
        preprocessor = TablePreprocessor(scale="auto")
    if not isinstance(preprocessor, TablePreprocessor):
        return [preprocessor]
    return [clone(preprocessor).set_params(scale=scale) for scale in preprocessor.scalings(labelled.X)]


class Encoding:
    """A fitted preprocessor, or None, and the labelled rows that it was fitted to, in numbers."""

    def __init__(self, preprocessor: Any, labelled: Examples, numbers: Any = None) -> None:
        self.preprocessor, self._done = preprocessor, Memo()
        self.labelled = replace(labelled, X=as_rows(self._apply(labelled) if numbers is None else numbers))

    @classmethod
    def fit(cls, preprocessor: Any, labelled: Examples) -> Self:
        """With a clone of the preprocessor."""
        if preprocessor is None:
            return cls(None, labelled)
        preprocessor = clone(preprocessor)
        if hasattr(preprocessor, "fit_transform"):  # a TargetEncoder's differs from its `transform`
            return cls(preprocessor, labelled, preprocessor.fit_transform(labelled.X, labelled.y))
        return cls(preprocessor.fit(labelled.X, labelled.y), labelled)

    def __call__(self, rows: Examples) -> Examples:
        """Other rows in numbers, which are computed once."""

        def encode() -> Examples:
            numbers = self._apply(rows) if len(rows) else None
            return replace(rows, X=as_rows_like(numbers, self.labelled.X, rows.origin.title))

        return self._done.get(rows, encode)

    def _apply(self, rows: Examples) -> Any:
        return rows.X if self.preprocessor is None else self.preprocessor.transform(rows.X)
