"""The Universum SVM: tune an SVM and a U-SVM, compare them, and see why the Universum helped or did not."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from usvm._comparison.compare import compare as compare
    from usvm._comparison.result import Comparison as Comparison
    from usvm._diagnosis.assessment import Assessment as Assessment
    from usvm._diagnosis.assessment import Diagnosis as Diagnosis
    from usvm._diagnosis.diagnose import diagnose as diagnose
    from usvm._estimators.ramp import RampUniversumSVC as RampUniversumSVC
    from usvm._estimators.svc import UniversumSVC as UniversumSVC
    from usvm._estimators.wrapper import WithUniversum as WithUniversum
    from usvm._experiment.outcome import Draw as Draw
    from usvm._experiment.outcome import Outcome as Outcome
    from usvm._export.export import export_onnx as export_onnx
    from usvm._labelling.checking import check_labels as check_labels
    from usvm._labelling.suggestion import suggest as suggest
    from usvm._open_set.estimator import OpenSetClassifier as OpenSetClassifier
    from usvm._plotting.display import ProjectionDisplay as ProjectionDisplay
    from usvm._search.estimator import UniversumSVCCV as UniversumSVCCV
    from usvm._store.model import load as load
    from usvm._store.model import save as save

# Names load on first use, so that `usvm --help` imports neither scikit-learn nor Numba.
_HOMES = {
    "Assessment": "_diagnosis.assessment",
    "Comparison": "_comparison.result",
    "Diagnosis": "_diagnosis.assessment",
    "Draw": "_experiment.outcome",
    "OpenSetClassifier": "_open_set.estimator",
    "Outcome": "_experiment.outcome",
    "ProjectionDisplay": "_plotting.display",
    "RampUniversumSVC": "_estimators.ramp",
    "UniversumSVC": "_estimators.svc",
    "UniversumSVCCV": "_search.estimator",
    "WithUniversum": "_estimators.wrapper",
    "check_labels": "_labelling.checking",
    "compare": "_comparison.compare",
    "diagnose": "_diagnosis.diagnose",
    "export_onnx": "_export.export",
    "load": "_store.model",
    "save": "_store.model",
    "suggest": "_labelling.suggestion",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(_import_module(f"usvm.{_HOMES[name]}"), name)
    if name in ("datasets", "encoders", "matlab", "universum"):
        return _import_module(f"usvm.{name}")
    if name == "__version__":
        return _import_module("importlib.metadata").version("usvm")
    raise AttributeError(f"module 'usvm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "datasets", "encoders", "matlab", "universum"]
