"""A model's input columns, and reading the caller's raw rows into them."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from usvm._features.columns import Columns
from usvm._features.parser import Cells, Parser, in_python_terms
from usvm._features.schema import Schema
from usvm._files.frames import CALLER, as_table, frame_table, is_list_of_items
from usvm._files.items import items_table
from usvm._files.records import flattened
from usvm._files.spelling import MISSING, spelling
from usvm._files.table import LABELS, Role, Table, text_of
from usvm._model.model import Answers, Model
from usvm._runtime.errors import InputError, listed, quoted
from usvm._runtime.types import Array, RawRows, Rows, from_arrow, is_sparse


def table_step(model: Model) -> Columns | None:
    """Return the model's first transformer if it encodes a table, or else None."""
    return next((step for step in model.transformers[:1] if isinstance(step, Columns)), None)


def encoders_in(model: Model) -> dict[int, Any]:
    """Return the model's text and image encoders, by the position of the column that each encodes."""
    if columns := table_step(model):
        return columns.encoders
    return dict(enumerate(step for step in model.transformers[:1] if hasattr(step, "kind")))


def parser_of(model: Model) -> Parser:
    """Return the model's parser. Without `Columns`, the input is numbers, or one text or image column."""
    if columns := table_step(model):
        return columns.parser
    encoded = {j: encoder.kind for j, encoder in encoders_in(model).items()}
    return Parser(model.n_features or 1, model.feature_names, encoded=encoded)


def answer_cells(model: Model, cells: Cells, unseen: Array | None = None) -> Answers:
    """Return the model's answers for rows that its parser has already read."""
    if table_step(model):
        return model.answer(cells, unseen)
    return model.answer(cells.others[0] if cells.others else cells.numbers, unseen)


def held_rows(model: Model) -> Rows:
    """Return the encoded rows that the model stores: its support vectors, or else its rejector's rows."""
    if model.svm is not None:
        return model.svm.expansion.support
    assert model.rejector is not None
    return model.rejector.rows


def with_schema(model: Model, schema: Schema) -> Model:
    """Return the model with this schema, which is reduced to the model's own columns and classes."""
    if (columns := table_step(model)) and columns.parser.left_out:
        names = [schema.columns[j] for j in columns.parser.used]
        transformers = columns.compact(), *model.transformers[1:]
        model = replace(model, n_features=len(names), feature_names=names, transformers=transformers)
        schema = replace(
            schema,
            width=len(names),
            columns=names,
            verbatim=[name for name in schema.verbatim if name in names],
            encoded={name: kind for name, kind in schema.encoded.items() if name in names},
        )
    return replace(model, schema=replace(schema, classes=model.classes.tolist()))


def schema_of(model: Model) -> Schema:
    """Return the model's schema. For a model fitted in Python, infer one from its features."""
    if model.schema is not None:
        return model.schema
    parser, classes = parser_of(model), model.classes.tolist()
    indexed = is_sparse(held_rows(model)) and not parser.others
    is_item = len(parser.encoded) == parser.width == 1
    layout = model.feature_names or []
    if not layout and not indexed:
        layout = list(parser.encoded.values()) if is_item else list(map(parser.name, range(parser.width)))
    return Schema(
        width=parser.width - len(parser.left_out),
        classes=classes,
        columns=[layout[j] for j in parser.used] if layout else [],
        layout=layout,
        verbatim=[layout[j] for j in parser.categories],
        encoded={layout[j]: kind for j, kind in parser.encoded.items()},
        named=bool(model.feature_names) or is_item,
        gaps=table_step(model) is not None,
        indexed=indexed,
        match_case=parser.match_case or len(set(map(spelling, classes))) < len(classes),
        decimal=parser.decimal,
    )


def read_rows(model: Model, X: RawRows) -> tuple[RawRows, Array]:
    """Convert a caller's rows to the arguments of `Model.answer`, for a model from `usvm train`."""
    schema, parser, columns = schema_of(model), parser_of(model), table_step(model)
    table, found = located(X, schema)
    with in_python_terms(table):
        cells, unseen = schema.features(table, found, parser)
        if columns is not None:
            table.notes += columns.describe_new(cells) + _on_lost_categories(parser, cells)
    return parser.frame(cells) if parser.others or parser.units else cells.numbers, unseen


def located(X: RawRows, schema: Schema) -> tuple[Table, dict[str, int]]:
    """Return a caller's rows as a table, and the position in it of each training column."""
    table = _table_of(from_arrow(X), schema)
    if not len(table):
        raise InputError("X has no rows.")
    label = None if isinstance(X, pd.DataFrame) else LABELS  # an array holds no labels
    return table, schema.locate(table, label)[0]


def _table_of(X: RawRows, schema: Schema) -> Table:
    if is_sparse(X):
        rows = sparse.csr_matrix(X, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        count, width = rows.shape
        shift = schema.index_base if schema.indexed else 0
        rows = sparse.csr_matrix((rows.data, rows.indices + shift, rows.indptr), (count, width + shift))
        return Table(CALLER, range(1, count + 1), [], rows, indexed=schema.indexed)
    if len(schema.encoded) == 1 and is_list_of_items(X):
        (role,) = schema.encoded.values()
        return items_table(CALLER, [text_of(item, None) for item in X], cast(Role, role))
    if isinstance(X, pd.DataFrame):
        X = flattened(X, schema.positions, schema.layout)
    return frame_table(as_table(X, takes_items=False), schema.decimal)


def _on_lost_categories(parser: Parser, cells: Cells) -> list[str]:
    """Return notes on training categories, such as "None", that pandas may have read as missing values."""
    notes = []
    for j, known in parser.categories.items():
        lost = [category for category in known if category.lower() == "none" or category.lower() in MISSING]
        if lost and pd.isna(cells.others[j]).any():
            notes.append(
                f"{quoted(parser.name(j))} has missing values, which may be the category {listed(lost)}: "
                "pandas reads that as missing. Read the file with keep_default_na=False."
            )
    return notes
