"""Walking a graph with JAX's values, by a table of one lowering for each primitive.

JAX needs every length while it traces, so what follows from shapes and constants alone is kept
as NumPy values. It cannot raise while it runs either, so a failed check sets a status.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from tenfold.compile.jax_backend.last_rows import with_rows_gathered
from tenfold.compile.jax_backend.refusals import REFUSALS
from tenfold.compile.jax_backend.wrapped import JaxOp
from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import Length, Requirement, Symbol, evaluate, symbols
from tenfold.graph.nodes import Apply, Constant, Variable
from tenfold.graph.op import Primitive, failure
from tenfold.graph.traversal import toposort
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.shape import Range
from tenfold.ops.views import Broadcast

Failure: TypeAlias = tuple[type[Exception], str]
JaxForm: TypeAlias = Callable[..., Any]  # of a `Traced`, and then the value of each input

LOWERINGS: dict[str, JaxForm] = {}  # by the primitive's name

_LARGEST_KNOWN = 256
_ON_TRACED: dict[str, Any] = {
    "mul": jnp.multiply,
    "floor_div": jnp.floor_divide,
    "maximum": jnp.maximum,
    "minimum": jnp.minimum,
}


def lowers(*names: str) -> Callable[[JaxForm], JaxForm]:
    def register(lowering: JaxForm) -> JaxForm:
        LOWERINGS.update(dict.fromkeys(names, lowering))
        return lowering

    return register


class UnknownLength(NotImplementedError):
    """A length depends on a traced value. `suspects` are the integers that it may come from."""

    suspects: Sequence[Variable] = ()


def is_integer_scalar(x: Variable) -> bool:
    return not x.ndim and "int" in x.dtype


def is_known(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def as_jax(value: Any, dtype: str) -> Any:
    return jnp.asarray(_fresh(value), jax.dtypes.canonicalize_dtype(dtype))


def _fresh(value: Any) -> Any:
    """JAX remembers how it converted an array, even after its precision has been changed."""
    if not isinstance(value, np.ndarray):
        return value
    return value.astype(jax.dtypes.canonicalize_dtype(value.dtype), copy=False).view()


class Trace:
    """One walk of one graph.

    Attributes:
        status: 0, or one more than the first failure's place.
        exported: Whether JAX may be asked to differentiate what is traced.
    """

    def __init__(self, failures: list[Failure], status: Any = None, exported: bool = False) -> None:
        self.failures, self.exported = failures, exported
        self.status = np.int32(0) if status is None else status
        self.values: dict[Variable, Any] = {}
        self._measuring: set[Apply] = set()

    def run(self, graph: Graph, arguments: Sequence[Any]) -> list[Any]:
        graph = with_rows_gathered(graph)
        self._measuring |= _behind_lengths(graph)
        self.values.update(zip(graph.inputs, arguments, strict=True))
        return self._computed(graph.checks + graph.outputs)[len(graph.checks) :]

    def _computed(self, outputs: Sequence[Variable]) -> list[Any]:
        for node in toposort(outputs, self.values):
            try:
                self.values.update(zip(node.outputs, self._lowered(node), strict=True))
            except UnknownLength as error:  # the outermost graph has the last word
                error.suspects = [x for x in node.inputs if not x.ndim and x.dtype[0] in "biu"]
                raise
        return [self._value(output) for output in outputs]

    def _value(self, x: Variable) -> Any:
        return x.data if isinstance(x, Constant) else self.values[x]

    def _lowered(self, node: Apply) -> Sequence[Any]:
        op, step = node.op, Traced(self, node)
        values = [self._value(x) for x in node.inputs]
        for need in node.requirements:
            step.meet(need)
        if op.foldable and all(map(is_known, values)) and not self._stays_staged(node, values):
            known: list[Any] = op.compute(node, values)
            return known
        name = getattr(op, "name", "")  # a user's subclass may bear any name
        lowering = LOWERINGS.get(name) if Primitive.by_name.get(name) is type(op) else None
        if type(op) is JaxOp:
            results = op.function(*(as_jax(v, x.dtype) for v, x in zip(values, node.inputs)))
        else:
            results = lowering(step, *map(_fresh, values)) if lowering else step.expanded()
        results = results if isinstance(results, list | tuple) else [results]
        return [
            np.asarray(result, y.dtype) if is_known(result) else as_jax(result, y.dtype)
            for y, result in zip(node.outputs, results, strict=True)
        ]

    def _stays_staged(self, node: Apply, values: Sequence[Any]) -> bool:
        """A check must wait for the call, and a large array is better made than stored."""
        op = node.op
        if isinstance(op, Range | Broadcast) and node not in self._measuring:
            return prod(map(int, values[isinstance(op, Broadcast) :])) > _LARGEST_KNOWN
        return type(op) is CheckAndRaise and not all(map(np.all, values[1:]))


def _behind_lengths(graph: Graph) -> set[Apply]:
    """The nodes from whose values some length is computed."""
    lengths = {n for node in graph.nodes for y in node.outputs for n in y.lengths}
    found = {symbol.variable.owner for n in lengths for symbol in symbols(n)}
    for node in reversed(graph.nodes):
        if node in found:
            found.update(x.owner for x in node.op.operands(node))
    return {node for node in found if node}


class Traced:
    """What a lowering may ask about its node."""

    def __init__(self, trace: Trace, node: Apply) -> None:
        self.trace, self.node, self.op = trace, node, node.op

    def integer(self, value: Any) -> int:
        if not is_known(value):
            message = "JAX needs every length ahead of time, but one here depends on the data"
            raise UnknownLength(self._message(message))
        return int(value)

    def meet(self, need: Requirement) -> None:
        """Check what the node needs of two lengths: now if both are known, or else in the call."""
        left, right = self._length(need.left), self._length(need.right)
        if isinstance(left, int) and isinstance(right, int):
            self.op.unsettled([need._replace(left=left, right=right)], self.node.origin)
            return
        indexes = (-right <= left) & (left < right)
        holds = {"==": left == right, "<=": left <= right, "indexes": indexes}[need.relation]
        sides = (n if isinstance(n, int) else "?" for n in (left, right))
        self.require(holds, need.error, self._message(need.message.format(*sides)))

    def _length(self, length: Length) -> Any:
        """An int, or a traced integer."""

        def lookup(symbol: Symbol) -> Any:
            value = self.trace._computed([symbol.variable])[0]
            if symbol.axis is not None:
                return value.shape[symbol.axis]
            return int(value) if is_known(value) else value.astype(int)

        if all(isinstance(lookup(symbol), int) for symbol in symbols(length)):
            return int(evaluate(length, lookup))
        return evaluate(length, lookup, _ON_TRACED)

    def require(self, condition: Any, kind: type[Exception], message: str) -> None:
        """Have the call raise `kind(message)` unless `condition` holds."""
        if is_known(condition) and condition:
            return
        failures, status = self.trace.failures, self.trace.status
        if (kind, message) not in failures:
            failures.append((kind, message))
        code = np.int32(failures.index((kind, message)) + 1)
        self.trace.status = jnp.where((status != 0) | condition, status, code)

    def require_within(self, index: Any, length: int) -> None:
        message = self._message(f"an index is out of bounds for an axis of length {length}")
        self.require(((index >= -length) & (index < length)).all(), IndexError, message)

    def expanded(self) -> list[Any]:
        """The node's results, by its expansion."""
        op = self.op
        expansion = op.expand(*self.node.inputs) if isinstance(op, Primitive) else None
        if expansion is None:
            reason = REFUSALS.get(op.name) if op.built_in else None
            raise self.unsupported(reason or "it is written in Python")
        return self.trace._computed([expansion] if isinstance(expansion, Variable) else expansion)

    def unsupported(self, reason: str) -> NotImplementedError:
        message = f"JAX cannot run this op, as {reason}; use the default mode"
        return NotImplementedError(self._message(message))

    def _message(self, text: str) -> str:
        return failure(getattr(self.op, "title", str(self.op)), text, self.node.origin)
