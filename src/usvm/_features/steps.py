"""Converting between transformers and a model's steps. usvm's own are stored as plain data, others as is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from usvm._features.columns import Columns
from usvm._features.encoder import ImageEncoder, TextEncoder, encoder_holding
from usvm._features.items import Items
from usvm._features.scalers import SCALERS, Scaler
from usvm._features.table import TablePreprocessor, preprocessor_holding
from usvm._runtime.types import Array


def steps_of(transformer: Any) -> list[Any]:
    """Flatten any pipelines and `FrozenEstimator`s into a list of transformers. None gives an empty list."""
    if isinstance(transformer, Pipeline):
        return [inner for _, step in transformer.steps for inner in steps_of(step)]
    if isinstance(transformer, FrozenEstimator):
        return steps_of(transformer.estimator)
    return [] if transformer is None or isinstance(transformer, str) else [transformer]


def plain_of(transformer: Any) -> Any:
    """Return the plain data that a fitted usvm transformer holds. Any other transformer is returned as is."""
    if type(transformer) is TablePreprocessor:
        return transformer.columns_
    return transformer._items if type(transformer) in (TextEncoder, ImageEncoder) else transformer


def date_features(transformer: Any) -> Array:
    """Return the output positions of dates, if the steps are a table's encoding followed only by scalers."""
    first, *rest = list(map(plain_of, steps_of(transformer))) or [None]
    is_table = isinstance(first, Columns) and all(type(step).__name__ in SCALERS for step in rest)
    return np.array(sorted(first.numbers.periods) if first and is_table else [], int)


def transformer_of(step: Any) -> Any:
    """The fitted scikit-learn transformer for a step of a model."""
    if isinstance(step, Columns):
        return preprocessor_holding(step)
    if isinstance(step, Items):
        return encoder_holding(step)
    return step.fitted if isinstance(step, Scaler) else step


def preprocessor_of(steps: Sequence[Any]) -> Any:
    """One fitted transformer that does the work of a model's steps; None if there are none."""
    transformers = list(map(transformer_of, steps))
    return make_pipeline(*transformers) if len(transformers) > 1 else next(iter(transformers), None)
