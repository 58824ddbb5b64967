"""How an op that stands alone gets native code.

    @routine(Cholesky, dtypes=("float32", "float64"))
    def cholesky(call: Call) -> None:
        (matrix,), (factor,) = call.inputs, call.outputs
        call.copy(matrix, factor)
        ...

A routine writes loop IR with `call.b`. Every array is C-contiguous, and outputs are allocated
already. For a `CoreOp` the arrays are one item of the batch, and the caller supplies the loop over
the items; for any other op they are whole. An output may be the very memory of an input that the
op's `may_overwrite` lists. Any length may be zero. Import routines in `routines/__init__`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tenfold.graph.nodes import Apply
from tenfold.graph.op import Op
from tenfold.ir.builder import Builder
from tenfold.ir.core import BITS, Value


class Item(NamedTuple):
    """A C-contiguous array. Each length is an int64 value, a constant one where it is static."""

    pointer: Value
    dtype: str
    shape: tuple[Value, ...]

    @property
    def size(self) -> Value:
        total = self.pointer.builder.value(1)
        for length in self.shape:
            total = total * length
        return total


@dataclass
class Call:
    """What a routine is given.

    Attributes:
        inputs: One for each of the op's `operands`.
        scratch: Given a dtype and a count, a pointer to memory that lasts as long as the routine.
        fail: Given a scalar condition, an exception class and a message, stops the function if
            the condition holds. Only a `fallible` routine may use it.
    """

    b: Builder
    node: Apply
    inputs: Sequence[Item]
    outputs: Sequence[Item]
    scratch: Callable[[str, Any], Value]
    fail: Callable[[Value, type[Exception], str], None]

    @property
    def op(self) -> Any:
        return self.node.op

    def copy(self, source: Item, target: Item) -> None:
        """Copy an array, at no cost if the two are the same memory."""
        b = self.b
        with b.when(source.pointer.ne(target.pointer)):
            size = source.size * (BITS[source.dtype] // 8)
            b.call("memcpy", [target.pointer, source.pointer, size], "ptr")


class Routine(NamedTuple):
    emit: Callable[[Call], None]
    dtypes: Sequence[str] | None
    fallible: bool


_ROUTINES: dict[type[Op], Routine] = {}


def routine(
    *ops: type[Op], dtypes: Sequence[str] | None = None, fallible: bool = False
) -> Callable[[Callable[[Call], None]], Callable[[Call], None]]:
    """Register native code for these ops, where the first operand has one of `dtypes`."""

    def register(emit: Callable[[Call], None]) -> Callable[[Call], None]:
        _ROUTINES.update(dict.fromkeys(ops, Routine(emit, dtypes, fallible)))
        return emit

    return register


def routine_for(node: Apply) -> Routine | None:
    found = _ROUTINES.get(type(node.op))
    if found and found.dtypes is not None and node.inputs[0].dtype not in found.dtypes:
        return None
    return found if all(x.dtype in BITS for x in (*node.inputs, *node.outputs)) else None
