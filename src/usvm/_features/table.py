"""From a table with categories, missing values, texts and images to rows of numbers."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from usvm._features import minilm
from usvm._features.columns import Columns, Numbers
from usvm._features.encoder import Encoder, ImageEncoder, TextEncoder, encoder_holding
from usvm._features.items import Items
from usvm._features.parser import Cells, Parser, is_parsed
from usvm._features.roles import AssignedRoles, assign_roles_to_rows
from usvm._features.units import is_date
from usvm._files.frames import as_table, names_of
from usvm._runtime.errors import InputError, counted
from usvm._runtime.types import Array, RawRows, Rows, from_arrow, is_sparse
from usvm._solver.kernels.features import spread

_Names: TypeAlias = str | int | Sequence[str | int]
_ENCODERS: dict[str, Any] = {"text": TextEncoder, "image": ImageEncoder}
_MANY_CATEGORIES = 500  # with this many or more, the output is sparse, unless numbers fill much of it


class TablePreprocessor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turn a table into rows of numbers, as the ``usvm`` command does.

    It gives each column a role: number, date, amount, category, text, image or id. Then it fills and scales
    the numbers, codes the categories one-hot, encodes the texts and images, and leaves the ids out. It takes
    a data frame, an array, a sparse matrix, or a list of texts or of image paths. In an array or a matrix
    of numbers, every column is a feature.

    The output has the numeric columns in their order, a 0/1 indicator for each of them that is often missing,
    a 0/1 feature for each category, and then each encoder's features. A missing or new category is zero in
    all of its column's features. The output is sparse if the input is sparse, with TF-IDF, or with hundreds
    of categories. A date outside the range of the training dates is clipped to that range.

    On its own it uses every column, and scales each text or image to the total variance of the other columns.
    As the ``preprocessor`` of a search on a table with texts or images, it keeps the other columns only if
    they help.

    The parameters match the command's flags of the same names. Give a column by its name, or by its position
    from 0.

    Parameters
    ----------
    drop : list of columns, default=()
        Columns to leave out.
    categorical : list of columns, default=()
        Columns of categories, even if they look like numbers, dates or ids.
    id : list of columns, default=()
        Columns that identify the rows. They are left out too.
    keep : list of columns, default=()
        Columns to use even if they look like ids, or do not improve on a text or an image.
    text : list of columns, default=()
        Columns of free text.
    encoder : str or path-like, default="auto"
        The ``model`` of the `TextEncoder` or `ImageEncoder`. ``"auto"``, or None, encodes a text by both its
        pretrained vector and TF-IDF. It encodes small grey images of one size by their pixels, and other
        images by their pretrained vectors.
    scale : bool, "auto" or None, default="auto"
        Give dense numeric columns mean 0 and standard deviation 1, or divide sparse ones by their range.
        With ``"auto"``, a search on a table without texts or images tries both scaled and unscaled columns;
        otherwise they are scaled. None scales only if the table has categories, texts, images or dates, as
        the command does when it runs no search.
    decimal : {".", ","}, default=None
        The decimal mark of numbers that are written as text. By default it is inferred from the cells.
    date_format : str, default=None
        How dates are written, such as ``"%d/%m/%Y"``. By default it is inferred, and must be unambiguous.
    match_case : bool, default=False
        Keep categories apart that differ only in case.

    Attributes
    ----------
    roles_ : dict
        Each column's role by its name, or by its position if it has none: ``"number"``, ``"date"``,
        ``"amount"``, ``"category"``, ``"text"``, ``"image"`` or ``"left out"``.
    categories_ : dict
        The sorted categories of each column that has them, by position.
    encoders_ : dict
        The fitted encoders, by position.
    n_features_out_ : int
        The number of output features.

    Examples
    --------
    >>> import pandas as pd
    >>> from usvm.encoders import TablePreprocessor
    >>> table = pd.DataFrame({"price": ["$1,200", "$80", "?"], "colour": ["Red", "red", "blue"]})
    >>> preprocessor = TablePreprocessor(scale=False).fit(table)
    >>> preprocessor.roles_
    {'price': 'amount', 'colour': 'category'}
    >>> preprocessor.transform(table).tolist()
    [[1200.0, 0.0, 1.0], [80.0, 0.0, 1.0], [640.0, 1.0, 0.0]]
    """

    ignores_labels = True
    # The roles, and the weights and encoders of the texts and images, if they are fixed in advance. None
    # leaves them to `fit`. Clones keep them.
    _settled: Parser | None = None
    _weights: Array | None = None
    _encoders: dict[int, Encoder] | None = None  # unfitted, by position

    def __init__(
        self,
        *,
        drop: _Names = (),
        categorical: _Names = (),
        id: _Names = (),
        keep: _Names = (),
        text: _Names = (),
        encoder: str | os.PathLike[str] | None = "auto",
        scale: bool | Literal["auto"] | None = "auto",
        decimal: str | None = None,
        date_format: str | None = None,
        match_case: bool = False,
    ) -> None:
        self.drop = drop
        self.categorical = categorical
        self.id = id
        self.keep = keep
        self.text = text
        self.encoder = encoder
        self.scale = scale
        self.decimal = decimal
        self.date_format = date_format
        self.match_case = match_case

    def fit(self, X: RawRows, y: object = None) -> Self:
        """Learn the roles, categories, medians, scales and encodings of the training rows.

        Parameters
        ----------
        X : data frame, array, sparse matrix, or list of texts or image paths
            The training rows.
        y : object, default=None
            Not used.

        Returns
        -------
        TablePreprocessor
            This preprocessor, fitted.
        """
        columns, cells = self._learn(X)
        if self._needs_weights(columns):
            columns = replace(columns, weights=_balance(*columns.blocks(cells)))
        return self._hold(columns)

    def fit_transform(self, X: RawRows, y: object = None) -> Rows:
        """Fit, and return the training rows as numbers. Each text or image is encoded once.

        Parameters
        ----------
        X : data frame, array, sparse matrix, or list of texts or image paths
            The training rows.
        y : object, default=None
            Not used.

        Returns
        -------
        ndarray or sparse matrix
            One row for each input row.
        """
        return self._fit_transform(X)

    def transform(self, X: RawRows) -> Rows:
        """Return rows as numbers. A cell that does not fit its column's role is an error.

        Parameters
        ----------
        X : data frame, array, sparse matrix, or list of texts or image paths
            In the form of the training rows. A data frame may lack the columns that are left out.

        Returns
        -------
        ndarray or sparse matrix
            One row for each input row.
        """
        check_is_fitted(self)
        return self.columns_.transform(X)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Name the output's columns.

        Parameters
        ----------
        input_features : object, default=None
            Not used.

        Returns
        -------
        ndarray of str
            Such as ``age``, ``age is blank``, ``colour=red`` and ``note 0``.
        """
        check_is_fitted(self)
        parser, flagged = self.columns_.parser, self.columns_.numbers.flagged
        names = list(map(parser.name, parser.numeric))
        names += [f"{names[place]} is blank" for place in flagged]
        for j, known in parser.categories.items():
            names += [f"{parser.name(j)}={category}" for category in known]
        for j, items in self.columns_.encoders.items():
            names += [f"{parser.name(j)} {number}" for number in range(items.n_features_out_)]
        return np.array(names, dtype=object)

    def describe(self) -> list[str]:
        """Describe the preprocessing that is applied to every row.

        Returns
        -------
        list of str
            Sentences.
        """
        check_is_fitted(self)
        numbers, n_categories = self.columns_.numbers, self.columns_.n_categories
        notes = [note for encoder in self.encoders_.values() for note in encoder.describe()]
        if n_categories:
            columns = counted(len(self.categories_), "categorical column")
            notes.append(f"Encoded {columns} as {n_categories:,} one-hot features.")
        if len(numbers.flagged):
            columns = counted(len(numbers.flagged), "numeric column")
            notes.append(f"Added a missing-value indicator for {columns} with many missing values.")
        if self.columns_.scaled and numbers.width:
            how = "mean 0 and standard deviation 1" if numbers.offset.any() else "a range of 1"
            notes.append(f"Scaled each numeric feature to {how} on the training rows.")
        return notes

    @property
    def roles_(self) -> dict[str | int, str]:
        """Each column's role."""
        parser = self.columns_.parser
        return {parser.names[j] if parser.names else j: parser.role(j) for j in range(parser.width)}

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as for any estimator.

        Parameters
        ----------
        **params : dict
            Their names and values.

        Returns
        -------
        TablePreprocessor
            This preprocessor.
        """
        if params.keys() - {"scale", "encoder"}:
            self._settled = None
        if params.keys() - {"scale"}:
            self._encoders = None
        if params:
            self._weights = None
        super().set_params(**params)
        return self

    def __sklearn_clone__(self) -> Self:
        copy: Self = super().__sklearn_clone__()
        return copy if self._settled is None else copy._settle(self._settled, self._weights, self._encoders)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "columns_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _settle(self, parser: Parser, weights: Array | None, encoders: dict[int, Encoder] | None) -> Self:
        """Fix these for every later fit on the same columns, whichever rows that fit gets."""
        self._settled = parser
        self._weights = weights
        self._encoders = encoders
        return self

    def _has_weights_for(self, parser: Parser) -> bool:
        """Whether weights have been fixed for this parser's text and image columns."""
        return self._weights is not None and parser.encoded == getattr(self._settled, "encoded", None)

    def _needs_weights(self, columns: Columns) -> bool:
        return _has_views(columns.parser) and not self._has_weights_for(columns.parser)

    def _parser_for(self, X: RawRows) -> Parser:
        if self._settled is not None and _has_columns_of(self._settled, X):
            return self._settled
        return roles_for(self, X).parser

    def _scalings(self, parser: Parser) -> list[bool]:
        if self.scale not in (False, True, "auto", None):
            raise InputError(f"scale must be False, True, 'auto' or None; got {self.scale!r}.")
        if self.scale == "auto" and not parser.encoded:
            return [False, True] if parser.n_numbers else [False]
        return [parser.has_mixed_scales if self.scale in (None, "auto") else bool(self.scale)]

    def _fit_transform(self, X: RawRows, n_labelled: int | None = None) -> Rows:
        columns, cells = self._learn(X, n_labelled)
        blocks = columns.blocks(cells)
        if self._needs_weights(columns):
            columns = replace(columns, weights=_balance(*blocks))
        return self._hold(columns).columns_.joined(*blocks)

    def _learn(self, X: RawRows, n_labelled: int | None = None) -> tuple[Columns, Cells]:
        """Fit everything but the encoders' weights. Return the fitted `Columns` and the parsed rows."""
        parser = self._parser_for(X)
        if self.encoder not in (None, "auto") and not parser.encoded:
            raise InputError(
                "encoder applies only to free text or images, and X has neither. If a column is free text, "
                "name it in the parameter text."
            )
        cells, is_scaled = parser.read(X), self._scalings(parser)[-1]
        seen = {j: set(cells.others[j]) for j in parser.categories}
        known = {j: sorted(word for word in words if isinstance(word, str)) for j, words in seen.items()}
        dense = sum(map(len, known.values())) < max(_MANY_CATEGORIES, 4 * parser.n_numbers)
        encoders = {
            j: Items.fit(encoder.kind, encoder.model, cells.others[j], encoder._shares)
            for j, encoder in self._encoders_for(parser).items()
        }
        periods = _periods(parser, cells.numbers, n_labelled)
        numbers = Numbers.fit(_tamed(cells.numbers, n_labelled), is_scaled, periods)
        weights = np.array(self._weights) if self._has_weights_for(parser) else np.ones(len(encoders))
        columns = Columns(replace(parser, categories=known), numbers, dense, encoders, weights, is_scaled)
        if not columns.is_dense or is_sparse(cells.numbers):
            self.set_output(transform="default")  # a data frame cannot hold sparse rows
        return columns, cells

    def _encoders_for(self, parser: Parser) -> dict[int, Encoder]:
        """Return an unfitted encoder for each text or image column."""
        if self._encoders is not None and parser.encoded == getattr(self._settled, "encoded", None):
            return self._encoders
        model = "auto" if self.encoder is None else self.encoder
        return {j: _ENCODERS[kind](model) for j, kind in parser.encoded.items()}

    def _hold(self, columns: Columns) -> Self:
        self.columns_, self.categories_ = columns, columns.parser.categories
        self.encoders_ = {j: encoder_holding(items) for j, items in columns.encoders.items()}
        self.n_features_in_, self.n_features_out_ = columns.n_features_in_, columns.n_features_out_
        self.__dict__.pop("feature_names_in_", None)
        if columns.names is not None:
            self.feature_names_in_ = np.array(columns.names, dtype=object)
        return self


def fit_with_pile(preprocessor: Any, X: RawRows, n_labelled: int) -> Rows:
    """Call `fit_transform` on X: `n_labelled` labelled rows, then the pile's, which may have later dates."""
    if isinstance(preprocessor, TablePreprocessor):
        return preprocessor._fit_transform(X, n_labelled)
    rows: Rows = preprocessor.fit_transform(X)
    return rows


def settled(preprocessor: Any, X: RawRows) -> Any:
    """Return a clone whose column roles are fixed from X, whichever rows it is later fitted to.

    A preprocessor that does not start with a `TablePreprocessor` has no roles to fix.
    """
    if isinstance(preprocessor, Pipeline):
        (name, first), *rest = preprocessor.steps
        return clone(preprocessor).set_params(steps=[(name, settled(first, X)), *rest])
    if isinstance(preprocessor, TablePreprocessor):
        return with_parser(preprocessor, preprocessor._parser_for(X))
    return preprocessor


def scalings_of(preprocessor: Any, X: RawRows) -> list[Any]:
    """Return the `settled` forms of a preprocessor that a search chooses among: unscaled, scaled or both."""
    form = settled(preprocessor, X)
    if not isinstance(form, TablePreprocessor):
        return [form]
    parser = form._parser_for(X)
    # Try the download here, so that no worker waits for it, warns about it, or gets a different result.
    encoders = {
        j: TextEncoder("tfidf") if _lacks_download(encoder) else encoder
        for j, encoder in form._encoders_for(parser).items()
    }
    return [
        clone(form).set_params(scale=scale)._settle(parser, form._weights, encoders)
        for scale in form._scalings(parser)
    ]


def with_parser(preprocessor: TablePreprocessor, parser: Parser) -> TablePreprocessor:
    """A clone that keeps these roles."""
    copy = preprocessor.__sklearn_clone__()
    return copy if parser is preprocessor._settled else copy._settle(parser, None, None)


def with_built_in_encoders(X: RawRows) -> TablePreprocessor:
    """Return a `settled` preprocessor with TF-IDF and pixels, which download nothing and refuse no image."""
    preprocessor = TablePreprocessor()
    parser = preprocessor._parser_for(X)
    return preprocessor._settle(parser, None, {j: _ENCODERS[kind]() for j, kind in parser.encoded.items()})


def has_open_views(preprocessor: Any) -> bool:
    """Whether the preprocessor is `settled`, and has several views whose weights are still to be chosen."""
    if not isinstance(preprocessor, TablePreprocessor) or (parser := preprocessor._settled) is None:
        return False
    encoders = preprocessor._encoders_for(parser).values()
    has_two = any(encoder.kind == "text" and encoder.model == "auto" for encoder in encoders)
    return (has_two or _has_views(parser)) and preprocessor._weights is None


def kept_columns(preprocessor: TablePreprocessor) -> list[int]:
    """Return the positions of the columns that a fitted preprocessor was told to `keep`."""
    keep, parser = preprocessor.keep, preprocessor.columns_.parser
    named = set(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else {keep}
    return [j for j in parser.used if named & {j, j - parser.width, parser.name(j)}]


def roles_for(preprocessor: TablePreprocessor, X: RawRows, classes: Array | None = None) -> AssignedRoles:
    """Return the roles that the preprocessor gives to X's columns. Leaks are found only with `classes`."""
    named = {flag: getattr(preprocessor, flag) for flag in ("drop", "categorical", "id", "keep", "text")}
    return assign_roles_to_rows(
        X, classes, named, preprocessor.decimal, bool(preprocessor.match_case), preprocessor.date_format
    )


def parser_in(preprocessor: Any) -> Parser | None:
    """Return the parser of the first step, if that is a fitted or `settled` `TablePreprocessor`."""
    first = _first_step(preprocessor)
    if not isinstance(first, TablePreprocessor):
        return None
    return first.columns_.parser if hasattr(first, "columns_") else first._settled


def preprocessor_holding(columns: Columns) -> TablePreprocessor:
    """Wrap fitted `Columns` in a `TablePreprocessor`, whose clones keep the roles, views and weights."""
    parser = columns.parser

    def named(positions: Any) -> Any:
        return [parser.names[j] if parser.names else j for j in positions] or ()

    models = {items.model for items in columns.encoders.values()}
    preprocessor = TablePreprocessor(
        drop=named(parser.left_out),
        categorical=named(parser.categories),
        text=named(j for j, kind in parser.encoded.items() if kind == "text"),
        encoder=models.pop() if len(models) == 1 else "auto",
        scale=columns.scaled,
        decimal=parser.decimal,
        match_case=parser.match_case,
    )
    encoders = {j: clone(encoder_holding(items)) for j, items in columns.encoders.items()}
    return preprocessor._settle(parser, columns.weights, encoders)._hold(columns)


def encoders_of(preprocessor: Any) -> dict[int, Any]:
    """The encoders in any preprocessor, by the position of the column that each takes."""
    first, parser = _first_step(preprocessor), parser_in(preprocessor)
    if parser is None:
        return {0: first} if getattr(first, "kind", None) in _ENCODERS else {}
    fitted = getattr(first, "encoders_", None)
    return dict(fitted or first._encoders_for(parser))


def needed_preprocessor(X: RawRows) -> Literal["auto"] | None:
    """Return "auto" if the rows need a preprocessor, and None if they are plain numbers."""
    if is_sparse(X) or np.ndim(X[:1]) > 2:
        return None
    if any(getattr(dtype, "kind", "") in ("m", "M") for dtype in np.ravel(getattr(X, "dtypes", []))):
        return "auto"  # as numbers they would be nanoseconds
    with suppress(TypeError, ValueError):
        if not np.isnan(np.asarray(X, dtype=float)).any():  # numeric strings count as numbers
            return None
    return "auto"


def _first_step(preprocessor: Any) -> Any:
    if isinstance(preprocessor, Pipeline):
        return _first_step(preprocessor[0])
    return _first_step(preprocessor.estimator) if isinstance(preprocessor, FrozenEstimator) else preprocessor


def _has_columns_of(parser: Parser, X: RawRows) -> bool:
    if is_parsed(X):
        return True
    rows = X if isinstance(X := from_arrow(X), pd.DataFrame) else as_table(X, takes_items=True)
    names = names_of(rows)
    return bool(names == parser.names if names and parser.names else rows.shape[1] == parser.width)


def _periods(parser: Parser, numbers: Rows, n_labelled: int | None) -> dict[int, tuple[float, float]]:
    """Return the first and last date of each date column, keyed by its index among the numeric columns."""
    periods = {}
    for j, unit in parser.units.items():
        if is_date(unit) and not is_sparse(numbers):
            place = parser.numeric.index(j)
            dates = pd.Series(numbers[:n_labelled, place]).dropna().tolist() or [0.0]
            periods[place] = min(dates), max(dates)
    return periods


def _lacks_download(encoder: Encoder) -> bool:
    is_open = encoder.kind == "text" and encoder.model == "auto" and encoder._shares is None
    return is_open and not minilm.is_available()


def _tamed(numbers: Rows, n_labelled: int | None) -> Rows:
    """Return the rows to fit the scales on. Nobody has checked the pile, so its outliers are clipped."""
    if n_labelled is None or is_sparse(numbers):
        return numbers[:n_labelled]
    own = pd.DataFrame(numbers[:n_labelled])
    first, third = pd.DataFrame(numbers).quantile([0.25, 0.75]).to_numpy()
    low, high = np.fmin(own.min().to_numpy(), first), np.fmax(own.max().to_numpy(), third)
    return np.asarray(numbers.clip(low - (high - low), high + (high - low)))


def _has_views(parser: Parser) -> bool:
    return bool(parser.encoded) and len(parser.used) > 1


def _balance(plain: list[Rows], encoded: list[Rows]) -> Array:
    """The weights that give each encoded column the variance of all numbers and categories together."""
    wanted = sum(spread(block) for block in plain if block.shape[1]) or 1.0
    return np.sqrt([wanted / (spread(block) or wanted) for block in encoded])
