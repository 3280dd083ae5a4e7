"""Where each state stands in the model file, in each format. docs/formats.md defines the names."""

from dataclasses import dataclass
from typing import Any

from usvm._state import State, require
from usvm._types import Array

_FORMAT_1_CLASSIFIERS = "UniversumSVC", "RampUniversumSVC"
_FORMAT_1_SCALING = "fill", "offset", "scale"


@dataclass(frozen=True)
class Node:
    """A class's name and its state, in which the parts are nodes too."""

    kind: str
    state: State

    @property
    def version(self) -> int:
        return max([self.state.version, *(part.version for part in self.state.parts.values())])


def lay_out(node: Node) -> State:
    """The whole tree as one state without parts, in the oldest format that holds it."""
    flat = _to_format_1(node)
    if flat is not None:
        return flat
    arrays: dict[str, Array] = {}
    return State(_to_tree(node, "", arrays), arrays, version=max(node.version, 2))


def gather(flat: State) -> Node:
    """Undo `lay_out`."""
    return _from_format_1(flat) if flat.version == 1 else _from_tree(flat.about, "", flat.arrays)


def _to_tree(node: Node, folder: str, arrays: dict[str, Array]) -> dict[str, Any]:
    arrays.update({folder + name: array for name, array in node.state.arrays.items()})
    parts = {name: _to_tree(part, f"{folder}{name}/", arrays) for name, part in node.state.parts.items()}
    return {"estimator": node.kind, **node.state.about, "parts": parts}


def _from_tree(about: dict[str, Any], folder: str, arrays: dict[str, Array]) -> Node:
    below = {name.removeprefix(folder): array for name, array in arrays.items() if name.startswith(folder)}
    own = {name: array for name, array in below.items() if "/" not in name}
    parts = {name: _from_tree(part, f"{name}/", below) for name, part in about["parts"].items()}
    return Node(about["estimator"], State(about, own, parts))


def _to_format_1(node: Node) -> State | None:
    """Format 1 holds one classifier, with at most a table's preprocessing and the way to read its files."""
    if node.version > 1:
        return None
    outer = State()
    if node.kind == "FileClassifier":
        outer.about["input"] = node.state.about["input"]
        node = node.state.parts["model"]
    if node.kind == "Pipeline":
        *front, node = node.state.parts.values()
        if [step.kind for step in front] != ["TablePreprocessor"]:
            return None
        outer.about["preprocessing"] = front[0].state.about
        outer.arrays = front[0].state.arrays
    if node.kind not in _FORMAT_1_CLASSIFIERS or node.state.parts:
        return None
    return State(
        {"estimator": node.kind, **node.state.about, **outer.about}, node.state.arrays | outer.arrays
    )


def _from_format_1(flat: State) -> Node:
    require(flat.about["estimator"] in _FORMAT_1_CLASSIFIERS, str(flat.about["estimator"]))
    node = Node(flat.about["estimator"], flat)
    if "preprocessing" in flat.about:
        scaling = {name: flat.arrays[name] for name in _FORMAT_1_SCALING}
        front = Node("TablePreprocessor", State(flat.about["preprocessing"], scaling))
        node = Node("Pipeline", State(parts={"preprocessor": front, "svc": node}))
    if "input" in flat.about:
        node = Node("FileClassifier", State({"input": flat.about["input"]}, parts={"model": node}))
    return node
