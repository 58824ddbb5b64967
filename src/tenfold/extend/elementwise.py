"""Users' elementwise ops. Each dissolves into built-in nodes, and so fuses as they do."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenfold.control.inlined import Inlined, Packaged
from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.interpreter import interpret
from tenfold.graph.lengths import Requirement, broadcast
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import Cotangents, Op, Result
from tenfold.graph.origin import here
from tenfold.graph.traversal import graph_inputs, toposort
from tenfold.graph.types import tensor_type
from tenfold.ops.elementwise import Elementwise, as_operand, scaled
from tenfold.ops.views import broadcast_to
from tenfold.transform.backprop import backpropagate


class Composite(Packaged):
    """A function of scalars with any number of outputs, given as a graph of elementwise ops.

    Calling it, or `Elemwise` of it, on arrays builds that graph over them. Each output has the
    shape that all the inputs broadcast to.
    """

    def __init__(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], name: str | None = None
    ) -> None:
        self.inputs, self.outputs = list(inputs), [as_operand(output) for output in outputs]
        self.nin, self.nout, self.name = len(self.inputs), len(self.outputs), name
        known = set(self.inputs)
        if len(known) < self.nin or any(not isinstance(x, Variable) or x.ndim for x in known):
            raise TypeError(
                f"the inputs of {self} must be distinct scalar variables: {self.inputs}"
            )
        self._nodes = toposort(self.outputs, known)
        for node in self._nodes:
            if not isinstance(node.op, Elementwise):
                raise TypeError(f"{self} may use only elementwise ops, but uses {node.op}")
        for leaf in graph_inputs(self.outputs, known):
            if leaf not in known and (leaf.ndim or not isinstance(leaf, Constant)):
                raise ValueError(f"{self} reads {leaf!r}, neither an input nor a scalar constant")

    def __repr__(self) -> str:
        return self.name or "Composite"

    @property
    def scalar_op(self) -> Composite:
        return self

    def inline(self, operands: Sequence[Variable]) -> list[Variable]:
        """The outputs over `operands`, as ordinary nodes."""
        if len(operands) != self.nin:
            raise TypeError(f"{self} takes {self.nin} operands, got {len(operands)}")
        values = dict(zip(self.inputs, operands))
        for node in self._nodes:
            values[node.out] = node.op(*(values.get(x, x) for x in node.inputs))
        lengths = broadcast([x.lengths for x in operands], [])
        return [broadcast_to(values.get(output, output), lengths) for output in self.outputs]

    def _inlined(self, inputs: Sequence[Any]) -> Apply:
        operands = [as_operand(x) for x in inputs]
        parameters = [x.type() for x in operands]
        return Inlined(Graph(parameters, self.inline(parameters))).apply(operands, here())

    def __call__(self, *inputs: Any, name: str | None = None, return_list: bool = False) -> Any:
        # An output may be an operand, which must keep its own name; a subclass may differ.
        if name is not None or type(self) is not Composite:
            return super().__call__(*inputs, name=name, return_list=return_list)
        outputs = self.inline([as_operand(x) for x in inputs])
        return outputs if return_list or len(outputs) != 1 else outputs[0]


class _AnyElementwise(type):
    def __instancecheck__(cls, subject: Any) -> bool:
        return isinstance(subject, Op) and isinstance(subject, Elementwise | Composite)


class Elemwise(metaclass=_AnyElementwise):
    """`scalar_op`, from `tenfold.scalar`, applied at each position of broadcast arrays.

    Scalar ops take arrays already, so `Elemwise(op)` is `op` itself. `isinstance(op, Elemwise)`
    holds for every elementwise op, and its `scalar_op` is itself. The compiler decides what is
    done in place, so `inplace_pattern` has no effect.
    """

    def __init_subclass__(cls) -> None:
        raise TypeError(f"{cls.__name__} cannot subclass Elemwise; subclass ElementwiseOp or Op")

    def __new__(cls, scalar_op: Any, inplace_pattern: Any = None, name: str | None = None) -> Any:
        if not isinstance(scalar_op, cls):
            raise TypeError(f"Elemwise needs a scalar op or a Composite, not {scalar_op!r}")
        return scalar_op


class ElementwiseOp(Elementwise, public="base"):
    """The base of a user's elementwise op, which fuses and vectorizes like a built-in one.

    A subclass defines `expression(self, *operands)` in terms of elementwise functions. It may
    define `partials(self, *operands, out)`, which gives the derivative in each operand, or None
    for zero; otherwise the expression is differentiated. Operands are promoted to one dtype.
    Attributes named in `__props__` decide whether two instances are the same op.
    """

    expression: Any

    __eq__ = Op.__eq__
    __hash__ = Op.__hash__
    __repr__ = Op.__repr__
    __reduce__ = object.__reduce__

    @property
    def arity(self) -> int:  # type: ignore[override]
        if not hasattr(self, "expression"):
            raise NotImplementedError(f"{self} defines no expression")
        return len(inspect.signature(self.expression).parameters)

    def _composite(self, dtypes: Sequence[str]) -> Composite:
        made = vars(self).setdefault("_composites", {})
        if (key := tuple(dtypes)) not in made:
            scalars = [tensor_type(dtype, ())() for dtype in dtypes]
            made[key] = Composite(scalars, [self.expression(*scalars)], repr(self))
        composite: Composite = made[key]
        return composite

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_composites"}

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        (output,) = self._composite([x.dtype for x in inputs]).outputs
        return ((output.dtype, broadcast([x.lengths for x in inputs], needs)),)

    def expand(self, *inputs: Any, **_: Any) -> Variable:
        return self._expressed(inputs)

    def _expressed(self, inputs: Sequence[Variable]) -> Variable:
        return self._composite([x.dtype for x in inputs]).inline(inputs)[0]

    def reference(self, *values: Any) -> Any:
        inputs = [tensor_type(x.dtype.name, np.shape(x))() for x in values]
        return interpret(Graph(inputs, [self._expressed(inputs)]), values)[0]

    def selective_pullback(
        self, inputs: Sequence[Variable], outputs: Any, cotangents: Any, wanted: Sequence[bool]
    ) -> Cotangents:
        if type(self).partials is Elementwise.partials:
            return self._differentiated(inputs, cotangents[0])
        partials = self.partials(*inputs, outputs[0])
        if not isinstance(partials, list | tuple) or len(partials) != len(inputs):
            raise ValueError(f"the partials of {self} must be a tuple of {len(inputs)}")
        return [scaled(cotangents[0], partial) for partial in partials]

    def _differentiated(self, inputs: Sequence[Variable], cotangent: Variable) -> Cotangents:
        # Full-sized operands leave the sums to the caller, who may have a mask to apply first.
        wide = [broadcast_to(x, cotangent.lengths) for x in inputs]
        seed, *parameters = (x.type() for x in (cotangent, *wide))
        results = backpropagate([self._expressed(parameters)], [seed], parameters, return_null=True)
        changes = dict(zip([seed, *parameters], [cotangent, *wide]))
        return [None if g is None else substitute([g], changes)[0] for g in results]
