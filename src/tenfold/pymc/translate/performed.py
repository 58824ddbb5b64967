"""Nodes that have no translation. Each costs a call into Python, under one lock."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply as ForeignApply
from pytensor.graph.basic import Constant as ForeignConstant
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.op import Op as ForeignOp
from pytensor.graph.traversal import ancestors
from pytensor.tensor.exceptions import ShapeError
from pytensor.tensor.shape import Shape_i

from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Op
from tenfold.graph.types import TensorType, Type
from tenfold.pymc.translate.values import exporter, importer, own_type

_ONE_AT_A_TIME = threading.RLock()  # ops keep state between calls, and chains run on threads


class Perform(Op):
    """One node of PyTensor's, cut loose from its graph, and run as its Python mode would run it."""

    def __init__(self, node: Any) -> None:
        inputs = [x if isinstance(x, ForeignConstant) else x.type() for x in node.inputs]
        self.foreign = ForeignApply(node.op, inputs, [y.type() for y in node.outputs])
        self.view_map = {k: list(v) for k, v in node.op.view_map.items()}
        self.foldable = type(node.op).do_constant_folding is ForeignOp.do_constant_folding
        self._prepared: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": None}

    def _identity(self) -> Any:
        return self.foreign.op, tuple(x.type for x in self.foreign.inputs + self.foreign.outputs)

    def __repr__(self) -> str:
        return f"perform{{{self.foreign.op}}}"

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [own_type(y.type)() for y in self.foreign.outputs])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        foreign = self.foreign
        # Copying here, and not through `destroy_map`, serves values that are not arrays too.
        destroyed = {k for positions in foreign.op.destroy_map.values() for k in positions}
        arguments = []
        for position, (variable, value) in enumerate(zip(foreign.inputs, inputs)):
            if export := exporter(variable.type):
                value = export(value)
            arguments.append(deepcopy(value) if position in destroyed and not export else value)
        with _ONE_AT_A_TIME:
            results = self._run(arguments)
        for variable, output, value, cell in zip(
            foreign.outputs, node.outputs, results, output_storage
        ):
            convert = importer(variable.type)
            cell[0] = convert(value) if convert else self._as_declared(value, output.type)

    def _run(self, arguments: Sequence[Any]) -> list[Any]:
        """Through a thunk, since some ops have that and no `perform`."""
        foreign = self.foreign
        if self._prepared is None:
            cells: dict[Any, list[Any]] = {x: [None] for x in foreign.inputs + foreign.outputs}
            ready = {x: [True] for x in cells}
            self._prepared = foreign.op.make_thunk(foreign, cells, ready, [], impl="py"), cells
        thunk, cells = self._prepared
        try:
            for variable, value in zip(foreign.inputs, arguments):
                cells[variable][0] = value
            thunk()
            return [cells[y][0] for y in foreign.outputs]
        finally:
            for cell in cells.values():
                cell[0] = None  # or the op would write its next result over this one

    def _as_declared(self, value: Any, kind: Type) -> Any:
        """PyTensor never checks a result, so ops get by with one number in any number of axes."""
        if type(kind) is not TensorType:
            return value
        value = np.asarray(value)
        if value.dtype.kind == "c" != kind.dtype[0] and value.imag.any():
            raise TypeError(f"{self.foreign.op} declares {kind.dtype}, but gave complex numbers")
        return value.reshape((1,) * kind.ndim) if value.size == 1 else value

    def stated_shapes(self) -> Sequence[Any]:
        """What `infer_shape` gives, over the inputs of `foreign`: a shape or None for each output.

        PyMC asks for the shapes of variables that cannot be drawn.
        """
        node = self.foreign
        infer = getattr(node.op, "infer_shape", None)
        if infer is None or isinstance(node.op, HasInnerGraph):
            return ()
        shapes = [_shape(x) if isinstance(x.type, pt.TensorType) else None for x in node.inputs]
        # PyTensor 2 passes a graph first. PyTensor 3 wraps that form, with an optional parameter.
        parameters = inspect.signature(infer).parameters.values()
        takes_graph = sum(p.default is p.empty for p in parameters) == 3
        try:
            stated = infer(*[None] * takes_graph, node, shapes)
        except (ShapeError, NotImplementedError):  # PyTensor's two ways to state no shape
            return ()
        # An op may answer with the shape of its own output, or apply itself again.
        lengths = [n for shape in stated if shape for n in shape if hasattr(n, "owner")]
        circular = any(x.owner and type(x.owner.op) is type(node.op) for x in ancestors(lengths))
        return () if circular else stated


def _shape(x: Any) -> tuple[Any, ...]:
    """Not `x.shape`, which makes a sparse matrix dense, and hides which axes broadcast."""
    axes = enumerate(x.type.shape)
    return tuple(
        pt.constant(n, dtype="int64") if n is not None else Shape_i(k).make_node(x).outputs[0]
        for k, n in axes
    )


class Failing(Op):
    """A node that is bound to raise `error`, which it does only if it comes to run."""

    def __init__(self, error: Exception, kinds: Sequence[Type]) -> None:
        self.error, self.kinds = error, kinds

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [kind() for kind in self.kinds])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        raise type(self.error)(*self.error.args)

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> list[Any]:
        return [Failing(self.error, [x.type])(x) for x in inputs]
