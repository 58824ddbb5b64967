"""A graph for the lengths and layouts of one kind of call.

Specializing never changes meaning. Each requirement that the user's graph leaves open becomes a
check first, so an axis that merely turns out to be 1 still does not broadcast, and a mismatch is
still an error once rewriting has removed the node that would have met it.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from tenfold.control.branch import Branch
from tenfold.control.inlined import Inlined
from tenfold.control.lazy import deferred_graph
from tenfold.graph.builder import Builder
from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.lengths import Dim, symbols
from tenfold.graph.nodes import Apply, Variable, literal
from tenfold.graph.types import TensorType
from tenfold.ops.shape import Require, length_variable
from tenfold.ops.views import transpose


class Form(NamedTuple):
    """What a variant assumes of one input: lengths, Fortran order, and a length's value."""

    shape: tuple[int | None, ...]
    fortran: bool = False
    value: int | None = None

    @classmethod
    def of(cls, array: Any, is_length: bool, in_c_order: bool) -> Form:
        fortran = array.flags.f_contiguous and not (array.flags.c_contiguous or in_c_order)
        return cls(array.shape, fortran, int(array) if is_length else None)

    def admits(self, other: Form) -> bool:
        fits = all(mine in (None, theirs) for mine, theirs in zip(self.shape, other.shape))
        return fits and self.value in (None, other.value)

    def widened(self, other: Form) -> Form:
        """The form of `other`, with whatever differs from this one left open."""
        shape = tuple(a if a == b else None for a, b in zip(self.shape, other.shape))
        return Form(shape, other.fortran, self.value if self.value == other.value else None)


def general_forms(graph: Graph) -> tuple[Form, ...]:
    return tuple(Form(x.type.shape) for x in graph.inputs)


def length_inputs(graph: Graph, among: Collection[Variable]) -> set[Variable]:
    """Those of `among` whose values are lengths of arrays."""
    candidates = {x for x in among if not x.ndim and x.dtype in ("int32", "int64")}
    if not candidates:
        return candidates
    lengths = {n for node in graph.nodes for x in node.outputs for n in x.lengths if type(n) is Dim}
    return candidates & {symbol.variable for length in lengths for symbol in symbols(length)}


def checked(graph: Graph) -> Graph:
    """The graph with lazy branches, no `OpFromGraph`, and its open requirements as checks."""
    return _with_checks(deferred_graph(graph) if graph.nesting else graph)


def _with_checks(graph: Graph) -> Graph:
    done = set()

    def opened(node: Apply) -> Sequence[Variable] | None:
        op = node.op
        if Nested not in type(op).__mro__ or op in done:
            return None
        if type(op) is Inlined:
            return op.body.inline(node.inputs)[0]
        if type(op) is Branch:
            op = op.transformed(_with_checks)
        else:
            op = op.with_graphs([*map(_with_checks, op.graphs)])
        copy = op.apply(node.inputs, node.origin)
        done.add(copy.op)
        return None if copy.op == node.op else copy.outputs

    if graph.nesting:
        graph = Builder(opened).graph(graph)
    needs: dict[Any, Variable] = {}
    for node in graph.nodes:
        for need in node.requirements:
            if need[:3] not in needs:
                check = Require(node.op.title, need.relation, need.message)
                sides = [length_variable(need.left), length_variable(need.right)]
                made = node if type(node.op) is Require else check.apply(sides, node.origin)
                needs[need[:3]] = made.out
    checks = dict.fromkeys([*graph.checks, *needs.values()])
    return Graph(graph.inputs, graph.outputs, checks) if needs else graph


def specialized(
    graph: Graph,
    forms: Sequence[Form],
    changes: Mapping[Variable, Variable],
    extra: Sequence[Variable] = (),
) -> Graph:
    """A checked graph over inputs of these forms and `extra`, with `changes` made.

    Its own inputs beyond `forms` are data, and so among `extra`.
    """
    inputs, changes = [], dict(changes)
    for old, form in zip(graph.inputs, forms):
        new = old
        if form.shape != old.type.shape or form.fortran:
            new = TensorType(old.dtype, form.shape[:: -1 if form.fortran else 1])(old.name)
            changes[old] = transpose(new, range(new.ndim - 1, -1, -1)) if form.fortran else new
        if form.value is not None:
            changes[old] = literal(form.value, old.dtype)
        inputs.append(new)
    copy = Builder(None, changes).graph(graph) if changes else graph
    return Graph([*inputs, *extra], copy.outputs, copy.checks)
