"""Printing a value while a function runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tenfold import console
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Op
from tenfold.ops.elementwise import as_variable


def _write(op: Print, value: Any) -> None:
    for name in op.attrs:
        found = getattr(value, name)
        console.write(f"{op.message} {name} = {found() if callable(found) else found}\n")


class Print(Op):
    """An op that gives its input, and prints it each time that it is computed.

    It is a Python step, which no rule looks through. Gradients pass it unchanged.

    Args:
        message: Starts each line.
        attrs: The attributes of the array to print, a line for each. Methods are called.
        global_fn: A function of `(op, value)` to call instead.
    """

    __props__ = ("message", "attrs", "global_fn")
    view_map = {0: [0]}

    def __init__(
        self,
        message: str = "",
        attrs: Iterable[str] = ("__str__",),
        global_fn: Callable[[Print, Any], None] = _write,
    ) -> None:
        self.message, self.global_fn = message, global_fn
        self.attrs = (attrs,) if isinstance(attrs, str) else tuple(attrs)

    def make_node(self, *inputs: Any) -> Apply:
        (x,) = map(as_variable, inputs)
        return Apply(self, [x], [x.type()])

    def remake(self, node: Apply, inputs: Sequence[Variable]) -> Apply:
        return Apply(self, inputs, [inputs[0].type()], origin=node.origin)

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        self.global_fn(self, inputs[0])
        output_storage[0][0] = inputs[0]

    def infer_shape(self, node: Apply, input_shapes: Any) -> Any:
        return input_shapes

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return cotangents

    def __repr__(self) -> str:
        return f"Print{{{self.message}}}"
