"""Building the fitted estimator for a plain `Model`, as a search and `load` return it to the user."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from usvm._learn.estimators.wrapper import UniversumPipeline
from usvm._model.model import Model
from usvm._model.store.storable import live_parameter


def estimator_holding(model: Model) -> Any:
    """Return an SVM, wrapped as the model needs in a pipeline, `OpenSetClassifier` and `FileClassifier`."""
    if model.schema is not None:
        from usvm._learn.estimators.file_classifier import FileClassifier  # late: it loads the readers

        inner = estimator_holding(replace(model, schema=None))
        return FileClassifier(clone(inner), model.schema)._hold_around(model, inner)
    n_front = len(model.transformers) if model.rejector is None else model.n_outer_transformers
    if n_front:
        return _pipeline(model, n_front)
    if model.rejector is None:
        assert model.svm is not None
        return _made(model.svm.estimator, model.svm.parameters)._hold(model)
    inner = None if model.svm is None else estimator_holding(model.without_rejection())
    open_set = _made("OpenSetClassifier", model.rejector.parameters)._hold_around(model, inner)
    if inner is None:
        return open_set.set_params(preprocessor=clone(open_set.preprocessor_, safe=False))
    return open_set.set_params(estimator=clone(inner))


def _pipeline(model: Model, n_front: int) -> Pipeline:
    """Return a pipeline of the model's first `n_front` transformers, and an estimator for the rest."""
    from usvm._features.steps import transformer_of  # late: it loads the readers and encoders

    front, rest = model.transformers[:n_front], model.transformers[n_front:]
    if model.svm is not None and not rest:
        n_features, names = model.svm.n_features, model.svm.feature_names
    else:
        n_features, names = front[-1].n_features_out_, None
    last = replace(
        model, n_features=n_features, feature_names=names, transformers=rest, n_outer_transformers=0
    )
    step_names = ["preprocessor", *(f"preprocessor_{place + 1}" for place in range(1, n_front)), "svc"]
    return UniversumPipeline(
        list(zip(step_names, [*map(transformer_of, front), estimator_holding(last)], strict=True))
    )


def _made(name: str, parameters: dict[str, Any]) -> Any:
    """Create the named estimator. Parameters matter only for refitting, so unknown ones are ignored."""
    estimator = getattr(import_module("usvm"), name)()
    for parameter in vars(estimator).keys() & parameters.keys():
        setattr(estimator, parameter, live_parameter(parameters[parameter]))
    return estimator
