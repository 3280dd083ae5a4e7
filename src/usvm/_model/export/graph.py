"""Building an ONNX graph with Python's arithmetic operators."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from usvm._runtime.errors import InputError

OPSET = 20  # the first with RegexFullMatch
_IR_VERSION = 10
DOUBLE, FLOAT, INT64, STRING = TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING
ROWS = "rows"  # the name of the first dimension


@dataclass(frozen=True)
class Value:
    """A tensor of a graph. Numbers and arrays that are combined with it become constants."""

    graph: "Graph"
    name: str
    __array_ufunc__ = None  # so that an array on the left leaves the operator to this class

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.op("Sub", other)

    def __rsub__(self, other: Any) -> "Value":
        return self.graph.op("Sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.op("MatMul", other)

    def columns(self, positions: Any) -> "Value":
        return self.op("Gather", positions, axis=1)

    def over_columns(self, reduction: str) -> "Value":
        """Reduce each row to a single column, with a reduction such as "Sum" or "Max"."""
        return self.op(f"Reduce{reduction}", [1])

    def as_double(self) -> "Value":
        return self.op("Cast", to=DOUBLE)


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []  # of the graph, or of the body of a loop while that is written
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._names = (f"usvm/{number}" for number in itertools.count())

    def input(self, name: str, kind: int, *shape: int | str) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, kind, [ROWS, *shape]))
        return Value(self, name)

    def output(self, name: str, value: Value, kind: int, *shape: int) -> None:
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, kind, [ROWS, *shape]))

    def constant(self, values: Any) -> Value:
        """Add a constant to the graph. Integers become int64, and floats become float64."""
        if isinstance(values, Value):
            return values
        array = np.asarray(values)
        array = array.astype({"i": np.int64, "f": np.float64, "U": object}.get(array.dtype.kind, array.dtype))
        self._constants.append(numpy_helper.from_array(array, next(self._names)))
        return Value(self, self._constants[-1].name)

    def op(self, kind: str, *inputs: Any, name: str | None = None, **attributes: Any) -> Value:
        """Add a node. `name` is the node's name, which the runtime quotes if the node fails."""
        arguments, result = [self.constant(value).name for value in inputs], next(self._names)
        self._nodes.append(helper.make_node(kind, arguments, [result], name or result, **attributes))
        return Value(self, result)

    def joined(self, blocks: Sequence[Value]) -> Value:
        """Concatenate the blocks' columns."""
        return self.op("Concat", *blocks, axis=1)

    def take(self, vector: Any, places: Value) -> Value:
        """Return `vector[places]`, for a vector of indices. Gather does the same, but far more slowly."""
        return self.op("GatherElements", vector, places)

    def loop(self, count: Any, start: Value, step: Callable[[Value, Value], Value]) -> Value:
        """Return the matrix after `count` steps of `matrix = step(index, matrix)`, beginning with `start`."""
        return self.op("Loop", count, True, start, body=self._body(step, [[None, None]], [None, None]))

    def stacked(self, count: Value, row: Callable[[Value], Value]) -> Value:
        """Return a matrix of `count` rows, in which row i is `row(i)`."""
        return self.op("Loop", count, True, body=self._body(row, [], [None]))

    def _body(self, step: Callable[..., Value], carried: list[list[None]], result: list[None]) -> Any:
        """Build a loop's body. `carried` has the shapes of the values that `step` takes after its index."""
        outer, self._nodes = self._nodes, []
        number, going, *states = (Value(self, next(self._names)) for _ in range(2 + len(carried)))
        about, truth = helper.make_tensor_value_info, TensorProto.BOOL
        inputs = [about(number.name, INT64, []), about(going.name, truth, [])]
        inputs += [about(state.name, DOUBLE, shape) for state, shape in zip(states, carried, strict=True)]
        outputs = [
            about(going.op("Identity").name, truth, []),
            about(step(number, *states).name, DOUBLE, result),
        ]
        body, self._nodes = helper.make_graph(self._nodes, number.name, inputs, outputs), outer
        return body

    def network(self, model: Any, prefix: str) -> Value:
        """Embed an ONNX model that has one output, and return that output. Its inputs' names get `prefix`."""
        inner = next(self._names) + "/"
        graph = onnx.compose.add_prefix(model, inner, inplace=True).graph
        for given in graph.input:
            tensor = given.type.tensor_type
            # The texts of two columns differ in length, so their open dimensions need different names.
            sizes = tensor.shape.dim[1:]
            shape = [prefix + size.dim_param if size.dim_param else size.dim_value for size in sizes]
            value = self.input(prefix + given.name.removeprefix(inner), tensor.elem_type, *shape)
            self._nodes.append(helper.make_node("Identity", [value.name], [given.name]))
        for node in graph.node:
            node.ClearField("metadata_props")  # stack traces, which would reveal local paths
        self._nodes += graph.node
        self._constants += graph.initializer
        return Value(self, graph.output[0].name)

    def serialised(self, metadata: dict[str, str]) -> bytes:
        names = Counter(value.name for value in (*self._inputs, *self._outputs))
        if taken := [name for name, count in names.items() if count > 1]:
            raise InputError(
                f"The ONNX graph reserves the name {taken[0]!r}. Rename that column, and retrain."
            )
        if sum(len(constant.raw_data) for constant in self._constants) > 0.99 * onnx.checker.MAXIMUM_PROTOBUF:
            raise InputError(
                "The graph would exceed ONNX's limit of 2 GB. Train with a smaller encoder, or fewer rows."
            )
        graph = helper.make_graph(self._nodes, "usvm", self._inputs, self._outputs, self._constants)
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="usvm",
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())
