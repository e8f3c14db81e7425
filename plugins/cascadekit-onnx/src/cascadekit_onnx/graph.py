"""Builds an ONNX graph from expressions that read like numpy's."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from cascadekit import Array

ML = "ai.onnx.ml"
# The first with trees in double precision.
OPSETS = {"": 21, ML: 5}
_IR_VERSION = 10
_LAST = np.iinfo(np.int64).max


class Tensor:
    """A value in the graph. Arithmetic, comparisons and `@` work as in numpy, with arrays too."""

    # Makes numpy leave `array * tensor` to this class.
    __array_ufunc__ = None

    def __init__(self, graph: Graph, value: ir.Value, dtype: Any) -> None:
        self.graph = graph
        self.value = value
        self.dtype = np.dtype(dtype)

    def op(self, name: str, *others: Any, **attributes: Any) -> Tensor:
        """Apply an ONNX operator to this tensor and `others`, as in `x.op("Exp")`."""
        return self.graph.op(name, self, *others, **attributes)

    def __add__(self, other: Any) -> Tensor:
        return self if _is_all(other, 0) else self.op("Add", other)

    def __sub__(self, other: Any) -> Tensor:
        return self if _is_all(other, 0) else self.op("Sub", other)

    def __mul__(self, other: Any) -> Tensor:
        return self if _is_all(other, 1) else self.op("Mul", other)

    def __truediv__(self, other: Any) -> Tensor:
        return self if _is_all(other, 1) else self.op("Div", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Any) -> Tensor:
        return self.graph.op("Sub", other, self)

    def __rtruediv__(self, other: Any) -> Tensor:
        return self.graph.op("Div", other, self)

    def __pow__(self, other: Any) -> Tensor:
        return self.op("Pow", other)

    def __neg__(self) -> Tensor:
        return self.op("Neg")

    def __matmul__(self, other: Any) -> Tensor:
        return self.op("MatMul", other)

    def __rmatmul__(self, other: Any) -> Tensor:
        return self.graph.op("MatMul", other, self)

    def __lt__(self, other: Any) -> Tensor:
        return self.op("Less", other, dtype=bool)

    def __le__(self, other: Any) -> Tensor:
        return self.op("LessOrEqual", other, dtype=bool)

    def __gt__(self, other: Any) -> Tensor:
        return self.op("Greater", other, dtype=bool)

    def __ge__(self, other: Any) -> Tensor:
        return self.op("GreaterOrEqual", other, dtype=bool)

    def __and__(self, other: Any) -> Tensor:
        return self.op("And", other)

    def __or__(self, other: Any) -> Tensor:
        return self.op("Or", other)

    def __invert__(self) -> Tensor:
        return self.op("Not")

    def __bool__(self) -> bool:
        raise TypeError("A tensor has no value until the file runs. Choose with `where`.")

    def equals(self, other: Any) -> Tensor:
        """Compare each cell."""
        return self.op("Equal", other, dtype=bool)

    def isnan(self) -> Tensor:
        """Mark the gaps."""
        return self.op("IsNaN", dtype=bool)

    def isinf(self) -> Tensor:
        """Mark the infinite cells."""
        return self.op("IsInf", dtype=bool)

    def where(self, then: Any, otherwise: Any) -> Tensor:
        """Take `then` where this mask is true, and `otherwise` elsewhere."""
        dtypes = (one.dtype for one in (then, otherwise) if isinstance(one, Tensor))
        return self.op("Where", then, otherwise, dtype=next(dtypes, np.float64))

    def astype(self, dtype: Any) -> Tensor:
        """Convert the cells to another type."""
        if self.dtype == dtype:
            return self
        return self.op("Cast", to=int(ir.DataType.from_numpy(np.dtype(dtype))), dtype=dtype)

    def clip(self, low: Any = -np.inf, high: Any = np.inf) -> Tensor:
        """Keep the cells within bounds. What a gap becomes is up to the runtime."""
        raised = self if _is_all(low, -np.inf) else self.op("Max", low)
        return raised if _is_all(high, np.inf) else raised.op("Min", high)

    def take(self, positions: Any, axis: int = 1) -> Tensor:
        """Pick columns, or positions along another axis."""
        if not isinstance(positions, Tensor):
            positions = self.graph.constant(positions, np.int64)
        return self.op("Gather", positions, axis=axis)

    def part(self, start: int, stop: int = _LAST, axis: int = 1) -> Tensor:
        """Pick a range of columns, or a range along another axis."""
        bounds = (self.graph.constant([end], np.int64) for end in (start, stop, axis))
        return self.op("Slice", *bounds)

    def reshape(self, *shape: int) -> Tensor:
        """Change the shape. A 0 keeps that axis as it is, and -1 takes what is left."""
        return self.op("Reshape", self.graph.constant(shape, np.int64))

    def reduce(self, how: str, axis: int = 1, keepdims: bool = False) -> Tensor:
        """Reduce an axis by its `"Sum"`, `"Mean"`, `"Min"`, `"Max"` or `"SumSquare"`."""
        axes = self.graph.constant([axis], np.int64)
        return self.op(f"Reduce{how}", axes, keepdims=int(keepdims))

    def cumsum(self, axis: int) -> Tensor:
        """Return the running sums along an axis."""
        return self.op("CumSum", self.graph.constant(axis, np.int64))

    def argmax(self) -> Tensor:
        """Return the first column with each row's largest value."""
        return self.op("ArgMax", axis=1, keepdims=0, dtype=np.int64)

    def smallest(self, count: int) -> list[Tensor]:
        """Return the least cells along the last axis and their positions. Ties keep their order."""
        inputs = [self, self.graph.constant([count], np.int64)]
        return self.graph.node("TopK", inputs, [self.dtype, np.int64], {"largest": 0})

    def softmax(self) -> Tensor:
        """Turn scores along the last axis into probabilities."""
        return self.op("Softmax", axis=-1)

    def shares(self) -> Tensor:
        """Divide each row by its sum."""
        # From left to right, as numpy adds a few numbers. A gate's threshold is often exactly a
        # forest's share of votes, and the last digit then decides.
        return self / self.cumsum(1).part(-1)

    def arcsinh(self) -> Tensor:
        """Return the inverse hyperbolic sine, which ONNX Runtime has only in single precision."""
        size = self.op("Abs").clip(high=1e150)
        return self.op("Sign") * (size + (size * size + 1).op("Sqrt")).op("Log")

    def look_up(self, keys: Any, values: Any, default: float) -> Tensor:
        """Replace each of `keys` by its value, and any other cell by `default`."""
        values = np.asarray(values)
        attributes: dict[str, Any] = {
            "values_tensor": values,
            "default_tensor": np.array([default], values.dtype),
        }
        if self.dtype == object:
            attributes["keys_strings"] = list(keys)
        else:
            attributes["keys_tensor"] = np.asarray(keys, self.dtype)
        return self.graph.node("LabelEncoder", [self], [values.dtype], attributes, ML)[0]


def _is_all(operand: Any, value: float) -> bool:
    """Tell whether an operand is `value` throughout, so that its node can be left out."""
    return not isinstance(operand, Tensor) and bool(np.all(np.equal(operand, value)))


class Graph:
    """The nodes made so far. Asking twice for the same one makes it once, so stages share work."""

    def __init__(self) -> None:
        self._inputs: list[ir.Value] = []
        self._nodes: list[ir.Node] = []
        self._constants: dict[Any, Tensor] = {}
        self._made: dict[Any, list[Tensor]] = {}
        self._numbers = count()

    def input(self, name: str, dtype: Any) -> Tensor:
        """Add an input with a cell for each row."""
        self._inputs.append(_typed(ir.Value(name=name), dtype, ["rows"]))
        return Tensor(self, self._inputs[-1], dtype)

    def constant(self, cells: Any, dtype: Any = np.float64) -> Tensor:
        """Store an array in the file."""
        array = np.array(cells, dtype=dtype, order="C")
        key = _key(array)
        if key not in self._constants:
            value = ir.Value(name=self._name(), const_value=_stored(array))
            self._constants[key] = Tensor(self, value, dtype)
        return self._constants[key]

    def op(self, name: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> Tensor:
        """Add an operator of ONNX's opset 21 with one output.

        Args:
            name: The operator, such as `"Exp"`.
            *inputs: Tensors, or arrays and numbers, which get the type of the output. In a
                comparison they get that of the first tensor.
            dtype: The type of the output, if it is not that of the first tensor.
            **attributes: The operator's attributes.
        """
        first = next(one for one in inputs if isinstance(one, Tensor))
        dtype = first.dtype if dtype is None else dtype
        of_arrays = first.dtype if dtype is bool else dtype
        tensors = [
            one if isinstance(one, Tensor) else self.constant(one, of_arrays) for one in inputs
        ]
        return self.node(name, tensors, [dtype], attributes)[0]

    def node(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        dtypes: Sequence[Any],
        attributes: Mapping[str, Any],
        domain: str = "",
    ) -> list[Tensor]:
        """Add any operator, with an output for each of `dtypes`."""
        key = (name, *inputs, *((field, _key(item)) for field, item in attributes.items()))
        if key not in self._made:
            values = [None if one is None else one.value for one in inputs]
            stored = {field: _stored(item) for field, item in attributes.items()}
            outputs = [ir.Value(name=self._name()) for _ in dtypes]
            self._nodes.append(ir.node(name, values, stored, domain=domain, outputs=outputs))
            self._made[key] = [Tensor(self, *pair) for pair in zip(outputs, dtypes, strict=True)]
        return self._made[key]

    def concat(self, parts: Sequence[Tensor], axis: int = 1) -> Tensor:
        """Put matrices side by side, or join tensors along another axis."""
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=axis)

    def by_row(self, function: Callable[[Tensor], Tensor], X: Tensor) -> Tensor:
        """Apply a function from a vector to a vector to each row, one at a time.

        It is for work that compares a row with all training rows, and would otherwise take that
        much memory for every row of a batch at once.
        """
        row = _typed(ir.Value(name=self._name()), X.dtype, [None])
        body, dtype = self._subgraph([row], lambda: function(Tensor(self, row, X.dtype)))
        return self.node("Scan", [X], [dtype], {"body": body, "num_scan_inputs": 1})[0]

    def when(self, mask: Tensor, function: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
        """Run the nodes that a function makes only if `mask` has a mark. Else give `otherwise`."""
        branches = {
            "then_branch": self._subgraph([], function)[0],
            "else_branch": self._subgraph([], lambda: otherwise)[0],
        }
        is_marked = mask.astype(np.float32).op("ReduceSum", keepdims=0) > 0
        return self.node("If", [is_marked], [otherwise.dtype], branches)[0]

    def _subgraph(self, inputs: list[ir.Value], make: Callable[[], Tensor]) -> tuple[ir.Graph, Any]:
        outer_nodes = self._nodes
        outer_made = self._made
        self._nodes = []
        self._made = dict(outer_made)
        # A subgraph may read what is outside it, but must make its own output.
        result = make().op("Identity")
        result.value.dtype = ir.DataType.from_numpy(result.dtype)
        graph = ir.Graph(inputs, [result.value], nodes=self._nodes, name=self._name())
        self._nodes = outer_nodes
        self._made = outer_made
        return graph, result.dtype

    def model(self, outputs: Mapping[str, tuple[Tensor, list[int]]]) -> onnx.ModelProto:
        """Finish with these outputs, each with the shape of one row. The graph is then used up."""
        values = []
        for name, (tensor, shape) in outputs.items():
            value = _typed(ir.Value(name=name), tensor.dtype, ["rows", *shape])
            self._nodes.append(ir.node("Identity", [tensor.value], outputs=[value]))
            values.append(value)
        graph = ir.Graph(
            self._inputs,
            values,
            nodes=self._nodes,
            initializers=[constant.value for constant in self._constants.values()],
            opset_imports=dict(OPSETS),
            name="cascade",
        )
        model = ir.Model(graph, ir_version=_IR_VERSION, producer_name="cascadekit")
        RemoveUnusedNodesPass()(model)
        return ir.to_proto(model)

    def _name(self) -> str:
        # Inputs have the names of columns, which these must not clash with.
        return f"ck:{next(self._numbers)}"


def _typed(value: ir.Value, dtype: Any, shape: list[Any]) -> ir.Value:
    value.dtype = ir.DataType.from_numpy(np.dtype(dtype))
    value.shape = ir.Shape(shape)
    return value


def _stored(item: Any) -> Any:
    if not isinstance(item, np.ndarray):
        return item
    if item.dtype == object:
        texts: Array = np.vectorize(str.encode, otypes=[object])(item)
        return ir.StringTensor(texts)
    return ir.tensor(item)


def _key(item: Any) -> Any:
    """Return what is equal for equal constants and attributes."""
    if isinstance(item, list):
        return tuple(item)
    if isinstance(item, ir.Attr):
        return ir.to_proto(item).SerializeToString()
    if not isinstance(item, np.ndarray):
        return item
    if item.dtype == object:
        return (item.shape, *item.flat)
    return (item.shape, item.dtype, hashlib.blake2b(item.tobytes()).digest())
