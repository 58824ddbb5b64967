"""Putting a sparse variable together from tensors, and taking it apart.

Every operation on sparse variables reads their parts, computes on tensors, and assembles its
result. A part of what was assembled is that tensor again, so both ops vanish before a plan is made,
and derivatives pass them by. They run, in Python, only for a matrix that crosses a loop's state, a
branch or an op of the user's.

The part "unstored" is a dense matrix of zeros that is never computed. Its cotangent is the
gradient at the places that hold no value, for the operations that have one there.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenfold.graph.lengths import Length, Requirement
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Cotangents, Primitive, Result
from tenfold.graph.origin import Origin, here
from tenfold.graph.sparse import SparseConstant, SparseTensorType, scipy_sparse, stored_arrays
from tenfold.graph.traversal import toposort
from tenfold.ops.elementwise import Partials
from tenfold.ops.markers import Marker
from tenfold.ops.undefined import NullType
from tenfold.ops.views import filled

PARTS = "values", "indices", "indptr", "rows", "columns", "unstored"
STORED_PARTS = PARTS[:-1]


@dataclass(frozen=True, eq=False, repr=False)
class Assemble(Primitive):
    """The matrix of the `PARTS`, of which the last is optional.

    With `drops_zeros`, a value that is zero counts as not stored. It stays among the values, so
    that the pattern does not depend on them, until something reads the pattern itself.
    """

    format: str
    drops_zeros: bool = False
    title = "sparse matrix"

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        shape = [n if type(n := x.as_length) is int else None for x in inputs[3:5]]
        return ((SparseTensorType(self.format, inputs[0].dtype, shape), ()),)

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[: len(STORED_PARTS)]

    def expand(self, *inputs: Variable) -> Any:
        return self(*inputs[:-1]) if len(inputs) == len(PARTS) else None

    def compute(self, node: Apply, inputs: Sequence[Any]) -> list[Any]:
        return [self.scipy_value(*map(np.array, inputs[: len(STORED_PARTS)]))]

    def scipy_value(
        self, values: Any, indices: Any, indptr: Any, *shape: Any, kind: str = "matrix"
    ) -> Any:
        """SciPy's "matrix" or "array", which takes these arrays as its own."""
        make = getattr(scipy_sparse(), f"{self.format}_{kind}")
        matrix = make((values, indices, indptr), tuple(map(int, shape)))
        if self.drops_zeros:
            matrix.eliminate_zeros()
        return matrix


@dataclass(frozen=True, eq=False, repr=False)
class Part(Primitive):
    """One of the `PARTS` of the last input. A first input is that part, where it is at hand.

    It is looked up afresh whenever the node is remade, so it follows a matrix that is replaced.
    """

    which: str
    title = "sparse matrix"

    def __call__(self, x: Variable) -> Variable:  # type: ignore[override]
        return self._of(x, here()).out

    def remake(self, node: Apply, inputs: Sequence[Variable]) -> Apply:
        return self._of(inputs[-1], node.origin)

    def _of(self, x: Variable, origin: Origin) -> Apply:
        found = x.contents if type(x) is SparseConstant else x.args * (type(x.op) is Assemble)
        known = list(found[PARTS.index(self.which) :][:1])
        if not known and self.which == "unstored":
            known = [filled(sparse_lengths(x), 0, x.dtype)]
        return self.apply([*known, x], origin)

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        if len(inputs) == 2:
            return ((inputs[0].dtype, inputs[0].lengths),)
        if self.which in ("rows", "columns"):
            return (("int64", ()),)
        return ((inputs[0].dtype if self.which == "values" else "int32", (None,)),)

    def as_length(self, inputs: Sequence[Variable]) -> Length | None:
        return inputs[-1].type.shape[self.which == "columns"]

    def operands(self, node: Apply) -> Sequence[Variable]:
        return node.inputs[:1]

    def reference(self, *inputs: Any) -> Any:
        if len(inputs) == 2:
            return inputs[0]
        return (*stored_arrays(inputs[0]), *inputs[0].shape)[PARTS.index(self.which)]

    def expand(self, *inputs: Variable) -> Any:
        return inputs[0] if len(inputs) == 2 else None

    def pullback(self, inputs: Sequence[Variable], outputs: Any, cotangents: Any) -> Cotangents:
        if len(inputs) == 2:
            return (cotangents[0],)
        why = (
            "no derivative passes through a sparse matrix that is an operand or a result of a "
            "loop, a branch or another op; pass its csm_data instead"
        )
        return (NullType(why)(),)


class Beside(Marker):
    """The first input. The second is zero, so it is never computed, but gets the cotangent too."""

    arity = 2

    def reference(self, x: Any, zero: Any) -> Any:  # type: ignore[override]
        return x + zero

    def expand(self, x: Variable, zero: Variable) -> Variable:  # type: ignore[override]
        return x

    def partials(self, *operands_and_output: Variable) -> Partials:
        return 1, 1


def sparse_lengths(x: Variable) -> tuple[Length, Length]:
    return Part("rows")(x).as_length, Part("columns")(x).as_length


def without_parts(outputs: Sequence[Variable], keep: Collection[Variable] = ()) -> list[Variable]:
    """`outputs`, with the tensors themselves for the parts that are at hand, as far as `keep`."""
    new: dict[Variable, Variable] = {}
    for node in toposort(outputs, keep):
        inputs = [new.get(x, x) for x in node.inputs]
        if type(node.op) is Part and len(inputs) == 2:
            new[node.out] = inputs[0]
        elif any(x in new for x in node.inputs):
            for old, output in zip(node.outputs, node.op.remake(node, inputs).outputs):
                if old not in keep:
                    new[old], output.name = output, old.name
    return [new.get(x, x) for x in outputs]
