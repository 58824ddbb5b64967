"""What a routine is given. It writes loop IR with `call.b`.

Every array is C-contiguous, and outputs are allocated already. For a `CoreOp` the arrays are one
item of the batch, and the caller supplies the loop over the items; for any other op they are whole.
An output may be the very memory of an input that the op's `may_overwrite` lists. Any length may be
zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from math import prod
from typing import Any, NamedTuple

from tenfold import tuning
from tenfold.graph.nodes import Apply, Variable
from tenfold.ir.core import Value
from tenfold.ir.frame import OUT_OF_MEMORY
from tenfold.lower.interface import Failure
from tenfold.lower.scope import Scope, copy_bytes
from tenfold.native import symbols
from tenfold.ops.core import CoreOp
from tenfold.plan.data import Plan
from tenfold.plan.memory import width


class Item(NamedTuple):
    """A C-contiguous array. Each length is an int64 value, a constant one where it is static."""

    pointer: Value
    dtype: str
    shape: tuple[Value, ...]

    @property
    def size(self) -> Value:
        return prod(self.shape, start=self.pointer.builder.value(1))


class RoutineCall:
    """The item at `indices` of a node's batch, with one of `inputs` for each of its operands."""

    def __init__(self, scope: Scope, plan: Plan, node: Apply, indices: Sequence[Value]) -> None:
        self.scope, self.b, self.plan, self.node, self.op = scope, scope.b, plan, node, node.op
        values = [*node.op.operands(node), *node.outputs]
        core = isinstance(node.op, CoreOp)
        ranks = map(len, sum(node.op.core_axes, ())) if core else (x.ndim for x in values)
        items = [self._item(x, x.ndim - rank, indices) for x, rank in zip(values, ranks)]
        self.inputs, self.outputs = items[: -len(node.outputs)], items[-len(node.outputs) :]
        self._allocated: list[Value] = []
        self._is_alone = not indices  # or else other items may be running on other threads

    def within(self, scope: Scope) -> RoutineCall:
        """For calls to Fortran from a function that the routine has outlined."""
        inner = copy(self)
        inner.scope, inner.b = scope, scope.b
        return inner

    def _item(self, x: Variable, batch: int, indices: Sequence[Value]) -> Item:
        scope, start = self.scope, self.b.value(0)
        axes = zip(indices[len(indices) - batch :], x.lengths, self.plan.layouts[x].strides)
        for index, length, stride in axes:
            if length != 1:
                start = start + index * scope.length(stride)
        pointer = self.b.offset(scope.pointer(self.plan, x), start, x.dtype)
        return Item(pointer, x.dtype, scope.lengths(x.lengths[batch:]))

    def copy(self, source: Item, target: Item) -> None:
        """Copy an array, at no cost if the two are the same memory."""
        with self.b.when(source.pointer.ne(target.pointer)):
            copy_bytes(target.pointer, source.pointer, source.size * width(source.dtype))

    def scratch(self, dtype: str, count: Any) -> Value:
        """Memory that lasts as long as the routine. Take it outside any loop or branch."""
        size = self.b.value(count) * width(dtype)
        if size.op == "constant" and size.setting <= tuning.LARGEST_ON_STACK:
            return self.b.stack("uint8", size.setting)
        if size.op == "constant" and size.setting <= tuning.LARGEST_IN_ARENA and self._is_alone:
            return self.scope.workspace("uint8", size.setting)
        pointer = self.b.call("malloc", [size + 1], "ptr")
        self._stop(pointer.eq(0), OUT_OF_MEMORY)
        self._allocated.append(pointer)
        return pointer

    def fail(self, condition: Value, error: type[Exception], message: str) -> None:
        """Stop the function with that error, if the condition holds."""
        failure = Failure(error, self.op.title, message, self.node.origin, formatted=False)
        self._stop(condition, self.scope.lowering.status(failure))

    def _stop(self, condition: Value, status: int) -> None:
        with self.b.when(condition):
            self.release()
            self.scope.finish(status)

    def release(self) -> None:
        for pointer in self._allocated:
            self.b.call("free", [pointer])

    @property
    def integer(self) -> str:
        """The dtype of Fortran's integers. Asking imports SciPy's BLAS."""
        return symbols.fortran_integer()

    def by_address(self, x: Any) -> Value:
        """A letter, a float, a length or a pointer, as Fortran takes it."""
        b = self.b
        if isinstance(x, str):
            return b.cell(b.constant(ord(x), "uint8"))
        if isinstance(x, float):
            return b.cell(b.constant(x, self.inputs[0].dtype))
        return x if b.value(x).dtype == "ptr" else b.cell(b.cast(b.value(x), self.integer))

    def fortran(self, library: str, name: str, *arguments: Any) -> None:
        """Call the routine of "blas" or "lapack" for the first operand's precision."""
        precision = "s" if self.inputs[0].dtype == "float32" else "d"
        self.b.call(f"{library}.{precision}{name}", [*map(self.by_address, arguments)])

    def lapack(self, name: str, *arguments: Any) -> Value:
        """Call a LAPACK routine, and give whether it failed."""
        status = self.b.stack(self.integer)
        self.fortran("lapack", name, *arguments, status)
        return self.b.load(status, 0, self.integer).ne(0)
