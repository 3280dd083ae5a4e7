"""Where each state stands in the model file, in each format. docs/model-file.md defines the names."""

from dataclasses import replace
from typing import Any

from usvm._state import State, require
from usvm._types import Array

_FORMAT_1_CLASSIFIERS = "UniversumSVC", "RampUniversumSVC"
_FORMAT_1_SCALING = "fill", "offset", "scale"


def lay_out(tree: State) -> State:
    """The whole tree as one state without parts, in the oldest format that holds it."""
    flat = _to_format_1(tree)
    if flat is not None:
        return flat
    arrays: dict[str, Array] = {}
    return State(_to_tree(tree, "", arrays), arrays, version=max(tree.version, 2))


def gather(flat: State) -> State:
    """Undo `lay_out`."""
    return _from_format_1(flat) if flat.version == 1 else _from_tree(flat.about, "", flat.arrays)


def _to_tree(tree: State, folder: str, arrays: dict[str, Array]) -> dict[str, Any]:
    arrays.update({folder + name: array for name, array in tree.arrays.items()})
    parts = {name: _to_tree(part, f"{folder}{name}/", arrays) for name, part in tree.parts.items()}
    return {"estimator": tree.kind, **tree.about, "parts": parts}


def _from_tree(about: dict[str, Any], folder: str, arrays: dict[str, Array]) -> State:
    below = {name.removeprefix(folder): array for name, array in arrays.items() if name.startswith(folder)}
    own = {name: array for name, array in below.items() if "/" not in name}
    parts = {name: _from_tree(part, f"{name}/", below) for name, part in about["parts"].items()}
    return State(about, own, parts, kind=about["estimator"])


def _to_format_1(tree: State) -> State | None:
    """Format 1 holds one classifier, with at most a table's preprocessing and the way to read its files."""
    if tree.version > 1:
        return None
    outer = State()
    if tree.kind == "FileClassifier":
        outer.about["input"] = tree.about["input"]
        tree = tree.parts["model"]
    if tree.kind == "Pipeline":
        *front, tree = tree.parts.values()
        if [step.kind for step in front] != ["TablePreprocessor"]:
            return None
        outer.about["preprocessing"] = front[0].about
        outer.arrays = front[0].arrays
    if tree.kind not in _FORMAT_1_CLASSIFIERS or tree.parts:
        return None
    return State({"estimator": tree.kind, **tree.about, **outer.about}, tree.arrays | outer.arrays)


def _from_format_1(flat: State) -> State:
    require(flat.about["estimator"] in _FORMAT_1_CLASSIFIERS, str(flat.about["estimator"]))
    tree = replace(flat, kind=flat.about["estimator"])
    if "preprocessing" in flat.about:
        scaling = {name: flat.arrays[name] for name in _FORMAT_1_SCALING}
        front = State(flat.about["preprocessing"], scaling, kind="TablePreprocessor")
        tree = State(parts={"preprocessor": front, "svc": tree}, kind="Pipeline")
    if "input" in flat.about:
        tree = State({"input": flat.about["input"]}, parts={"model": tree}, kind="FileClassifier")
    return tree
