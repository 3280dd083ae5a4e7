"""`explain`: what ``usvm predict --explain`` gives, for a fitted estimator."""

from typing import Any

import pandas as pd

from usvm._learn.estimators.classifier import model_of
from usvm._model.explaining import Explainer
from usvm._model.inputs import read_rows
from usvm._runtime.types import RawRows


def explain(model: Any, X: RawRows) -> pd.DataFrame:
    """Predict each row, with the most similar labelled row and the columns that count most for the answer.

    Parameters
    ----------
    model : classifier
        A fitted classifier of this package with two or more classes, a pipeline that ends in one, or what
        `load` returned.
    X : rows
        In the form that ``model.predict`` takes.

    Returns
    -------
    pandas.DataFrame
        One row for each row of ``X``, with a data frame's index. ``label`` is the prediction. ``nearest`` is
        the most similar support vector of the best class: its position in the training rows, or for a model
        from ``usvm train`` its id, line or file. For a table, ``because`` names up to three columns, the
        strongest first. It is absent if the rows pass through another package's transformer.

    Examples
    --------
    >>> import pandas as pd
    >>> import usvm
    >>> X = pd.DataFrame({"height": [1, 2, 8, 9], "width": [5, 6, 5, 6]})
    >>> model = usvm.UniversumSVC(loss="squared").fit(X, ["low", "low", "tall", "tall"])
    >>> usvm.explain(model, pd.DataFrame({"height": [9], "width": [6]}))
      label nearest because
    0  tall       3  height
    """
    plain = model_of(model)
    explainer = Explainer(plain)
    answers = plain.answer(X) if plain.schema is None else plain.answer(*read_rows(plain, X))
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    return pd.DataFrame({"label": answers.labels} | explainer.reasons(answers), index)
