"""Write ONNX nodes as arithmetic. Every operator used means the same from `OPSET` onwards."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

OPSET = 13
BOOL, DOUBLE, INT64 = TensorProto.BOOL, TensorProto.DOUBLE, TensorProto.INT64

_MOST_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the nodes
_FEWEST_VALUES_NARROWED = 64  # fewer would not repay the node that widens them again
_NARROW_TYPES: dict[str, type] = {"float64": np.float32, "int64": np.int32}


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def apply(self: Tensor, other: Any) -> Tensor:
        return self.graph.add(name, *((other, self) if reflected else (self, other)))

    return apply


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. Beside one, a Python float is a float64 and an int is an int64."""

    graph: Graph
    name: str

    __array_ufunc__ = None  # so that an array on the left defers to these operators
    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __gt__, __lt__ = _operator("Greater"), _operator("Less")

    def __neg__(self) -> Tensor:
        return self.then("Neg")

    def then(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        """Apply an operator whose first input is this tensor."""
        return self.graph.add(operator, self, *others, **attributes)

    def cast(self, element_type: int) -> Tensor:
        """Convert the elements."""
        return self.then("Cast", to=element_type)

    def sum(self, axis: int = 0) -> Tensor:
        """Sum along an axis, which goes."""
        return self.then("ReduceSum", [axis], keepdims=0)

    def argmax(self) -> Tensor:
        """Return the first row with each column's highest value, in shape (1, n_columns)."""
        return self.then("ArgMax", axis=0)

    def pick(self, rows: Tensor) -> Tensor:
        """Return the given row of each column, in shape (1, n_columns)."""
        return self.then("GatherElements", rows, axis=0)


class Graph:
    """A list of nodes in the making.

    Attributes
    ----------
    values_per_sample : int
        The size, for one sample, of the largest tensor that was reported to `reserve`.
    """

    def __init__(self, prefix: str) -> None:
        self.nodes: list[NodeProto] = []
        self.values_per_sample = 1
        self._names = (f"{prefix}_{number}" for number in count())
        self._n_bytes = 0

    def reserve(self, values_per_sample: int) -> None:
        """Note the size of a tensor, by which the blocks of samples are sized."""
        self.values_per_sample = max(self.values_per_sample, values_per_sample)

    def new_tensor(self) -> Tensor:
        """Return a tensor with an unused name."""
        return Tensor(self, next(self._names))

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        """Append a node with one output. An input that is not a tensor becomes a constant."""
        output = self.new_tensor()
        self.add_into([output], operator, *inputs, **attributes)
        return output

    def add_into(
        self, outputs: Sequence[Tensor], operator: str, *inputs: Any, **attributes: Any
    ) -> None:
        """Append a node with the given outputs."""
        sources = [(x if isinstance(x, Tensor) else self.constant(x)).name for x in inputs]
        targets = [output.name for output in outputs]
        self.nodes.append(helper.make_node(operator, sources, targets, targets[0], **attributes))

    def constant(self, values: Any) -> Tensor:
        """Return a constant, stored in 32 bits where that loses nothing."""
        values = stored = np.asarray(values)
        if values.size >= _FEWEST_VALUES_NARROWED and values.dtype.name in _NARROW_TYPES:
            with np.errstate(over="ignore"):
                narrow = values.astype(_NARROW_TYPES[values.dtype.name])
            stored = narrow if np.array_equal(narrow, values) else values
        self._n_bytes += stored.nbytes
        if self._n_bytes > _MOST_BYTES:
            raise ValueError("This model is too large for ONNX, whose limit is 2 GB.")
        tensor = self.add("Constant", value=numpy_helper.from_array(stored))
        return tensor if stored is values else tensor.cast(element_type(values.dtype))

    @contextmanager
    def nested(self) -> Iterator[list[NodeProto]]:
        """Collect nodes for a subgraph, which may read the tensors made so far."""
        outer, self.nodes = self.nodes, []
        try:
            yield self.nodes
        finally:
            self.nodes = outer

    def repeat(
        self,
        step: Callable[..., tuple[Any, Sequence[Tensor]]],
        state: Sequence[Tensor],
        state_type: int,
        most_steps: int,
    ) -> list[Tensor]:
        """Return the last state of a loop, whose ``step(number, *state)`` is (go on, new state)."""
        number, condition, *before = (self.new_tensor() for _ in range(2 + len(state)))
        with self.nested() as nodes:
            goes_on, after = step(number, *before)
            goes_on = self.add("Identity", goes_on)
        body = helper.make_graph(
            nodes,
            number.name,
            [declare(number, INT64, []), declare(condition, BOOL, [])]
            + [declare(tensor, state_type) for tensor in before],
            [declare(goes_on, BOOL, [])] + [declare(tensor, state_type) for tensor in after],
        )
        final = [self.new_tensor() for _ in state]
        self.add_into(final, "Loop", most_steps, True, *state, body=body)
        return final


def element_type(dtype: Any) -> int:
    """Return ONNX's number for a NumPy type."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def declare(tensor: Tensor, element_type: int, shape: Sequence[Any] | None = None) -> Any:
    """Describe an input or an output of a graph."""
    return helper.make_tensor_value_info(tensor.name, element_type, shape)
