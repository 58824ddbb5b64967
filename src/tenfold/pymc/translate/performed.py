"""Ops that have no rule: they run in Python, through PyTensor's own `perform`."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import pytensor.tensor as pt
from pytensor.graph.basic import Apply as ForeignApply
from pytensor.graph.basic import Constant as ForeignConstant
from pytensor.graph.op import Op as ForeignOp
from pytensor.graph.traversal import ancestors
from pytensor.tensor.exceptions import ShapeError
from pytensor.tensor.shape import Shape

from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Op
from tenfold.ops.shape import length_variable
from tenfold.ops.views import Reshape
from tenfold.pymc.translate.values import exporter, importer, own_type

if TYPE_CHECKING:
    from tenfold.pymc.translate.translation import Translation

_ONE_AT_A_TIME = threading.RLock()  # ops keep state between calls, and chains run on threads


class Perform(Op):
    """One node of PyTensor's, cut loose from its graph."""

    def __init__(self, node: Any) -> None:
        inputs = [x if isinstance(x, ForeignConstant) else x.type() for x in node.inputs]
        self.foreign = ForeignApply(node.op, inputs, [y.type() for y in node.outputs])
        self.view_map = {k: list(v) for k, v in node.op.view_map.items()}
        self.foldable = type(node.op).do_constant_folding is ForeignOp.do_constant_folding
        self._prepared = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": False}

    def _identity(self) -> Any:
        return self.foreign.op, tuple(x.type for x in self.foreign.inputs + self.foreign.outputs)

    def __repr__(self) -> str:
        return f"perform{{{self.foreign.op}}}"

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [own_type(y.type)() for y in self.foreign.outputs])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        foreign, op = self.foreign, self.foreign.op
        # Copying here, and not through `destroy_map`, serves values that are not arrays too.
        destroyed = {position for positions in op.destroy_map.values() for position in positions}
        arguments = []
        for position, (variable, value) in enumerate(zip(foreign.inputs, inputs)):
            if export := exporter(variable.type):
                value = export(value)
            arguments.append(deepcopy(value) if position in destroyed and not export else value)
        with _ONE_AT_A_TIME:
            if not self._prepared:
                op.prepare_node(foreign, None, None, "py")
                self._prepared = True
            op.perform(foreign, arguments, output_storage)
        for variable, cell in zip(foreign.outputs, output_storage):
            if convert := importer(variable.type):
                cell[0] = convert(cell[0])


def perform(translation: Translation, node: Any, inputs: Sequence[Variable]) -> list[Variable]:
    """The node's outputs through Python, with the lengths that the op can state unrun."""
    outputs: list[Variable] = Perform(node)(*inputs, return_list=True)
    if not all(output.fixed or output.dtype[0] in "biu" for output in outputs):
        translation.findings.foreign_gradient = True
    if not any(None in output.type.shape for output in outputs):
        return outputs
    for k, shape in enumerate(_stated_shapes(node)):
        if shape is not None and None in outputs[k].type.shape:
            stated = translation(pt.as_tensor(length) for length in shape)
            pairs = zip(outputs[k].type.shape, stated)
            lengths = [length_variable(n if static is None else static) for static, n in pairs]
            outputs[k] = Reshape()(outputs[k], *lengths)
    return outputs


def _stated_shapes(node: Any) -> Sequence[Any]:
    """What `infer_shape` gives. PyMC asks for the shapes of variables that cannot be drawn."""
    infer = getattr(node.op, "infer_shape", None)
    if infer is None or hasattr(node.op, "inner_outputs"):
        return ()
    # Not `x.shape`, which makes a sparse matrix dense.
    shapes = [
        tuple(Shape().make_node(x).outputs[0]) if isinstance(x.type, pt.TensorType) else None
        for x in node.inputs
    ]
    # PyTensor 2 passes a graph first. PyTensor 3 wraps that form, and adds an optional parameter.
    parameters = inspect.signature(infer).parameters.values()
    takes_graph = sum(p.default is p.empty for p in parameters) == 3
    try:
        stated = infer(*[None] * takes_graph, node, shapes)
    except (ShapeError, NotImplementedError):
        return ()
    # An op may answer with the shape of its own output, or apply itself again. That says nothing.
    lengths = [n for shape in stated if shape for n in shape if hasattr(n, "owner")]
    made = set(ancestors(lengths, blockers=node.inputs)) - set(node.inputs)
    circular = any(x.owner and type(x.owner.op) is type(node.op) for x in made)
    return () if circular else stated
