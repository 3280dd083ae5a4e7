"""The Universum SVM: tune an SVM and a U-SVM, compare them, and see why the Universum helped or did not."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from usvm._compare.compare import compare as compare
    from usvm._compare.diagnose import diagnose as diagnose
    from usvm._compare.diagnosis import Assessment as Assessment
    from usvm._compare.diagnosis import Diagnosis as Diagnosis
    from usvm._compare.outcome import Draw as Draw
    from usvm._compare.outcome import Outcome as Outcome
    from usvm._compare.plots.display import ProjectionDisplay as ProjectionDisplay
    from usvm._compare.result import Comparison as Comparison
    from usvm._learn.estimators.explaining import explain as explain
    from usvm._learn.estimators.open_set import OpenSetClassifier as OpenSetClassifier
    from usvm._learn.estimators.ramp import RampUniversumSVC as RampUniversumSVC
    from usvm._learn.estimators.search import UniversumSVCCV as UniversumSVCCV
    from usvm._learn.estimators.storing import export_onnx as export_onnx
    from usvm._learn.estimators.storing import load as load
    from usvm._learn.estimators.storing import save as save
    from usvm._learn.estimators.svc import UniversumSVC as UniversumSVC
    from usvm._learn.estimators.wrapper import WithUniversum as WithUniversum
    from usvm._learn.labelling.checking import check_labels as check_labels
    from usvm._learn.labelling.discovery import discover as discover
    from usvm._learn.labelling.suggestion import suggest as suggest

# Names load on first use, so that `usvm --help` imports neither scikit-learn nor Numba.
_HOMES = {
    "Assessment": "_compare.diagnosis",
    "Comparison": "_compare.result",
    "Diagnosis": "_compare.diagnosis",
    "Draw": "_compare.outcome",
    "OpenSetClassifier": "_learn.estimators.open_set",
    "Outcome": "_compare.outcome",
    "ProjectionDisplay": "_compare.plots.display",
    "RampUniversumSVC": "_learn.estimators.ramp",
    "UniversumSVC": "_learn.estimators.svc",
    "UniversumSVCCV": "_learn.estimators.search",
    "WithUniversum": "_learn.estimators.wrapper",
    "check_labels": "_learn.labelling.checking",
    "compare": "_compare.compare",
    "diagnose": "_compare.diagnose",
    "discover": "_learn.labelling.discovery",
    "explain": "_learn.estimators.explaining",
    "export_onnx": "_learn.estimators.storing",
    "load": "_learn.estimators.storing",
    "save": "_learn.estimators.storing",
    "suggest": "_learn.labelling.suggestion",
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
