"""A choice between two graphs, of which only one runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tenfold.control import closure
from tenfold.graph.frozen import Graph, Nested
from tenfold.graph.interpreter import interpret
from tenfold.graph.lengths import Requirement
from tenfold.graph.nodes import Apply, Variable
from tenfold.graph.op import Primitive, Result
from tenfold.graph.origin import Origin
from tenfold.graph.sparse import SparseVariable
from tenfold.ops.elementwise import as_variable, cast
from tenfold.ops.views import zeros_like


@dataclass(frozen=True, eq=False, repr=False)
class Fail(Primitive):
    """The check of a branch whose lengths cannot fit: it raises if that branch is ever taken."""

    is_index_error: bool
    message: str

    foldable = False

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        return (("bool", ()),)

    def reference(self) -> Any:
        raise (IndexError if self.is_index_error else ValueError)(self.message)


@dataclass(frozen=True, eq=False, repr=False)
class Branch(Nested):
    """`then` if the first input, a boolean scalar, is true, or else `otherwise`.

    Both graphs take all the other inputs.
    """

    then: Graph
    otherwise: Graph

    foldable = False
    title = "ifelse"

    @property
    def graphs(self) -> tuple[Graph, ...]:
        return self.then, self.otherwise

    def with_graphs(self, graphs: Sequence[Graph]) -> Branch:
        return Branch(*graphs)

    def transformed(self, change: Callable[[Graph], Graph]) -> Branch:
        """The op over changed graphs. If lengths come not to fit in one, it fails when taken."""
        sides: list[Graph | Exception] = []
        for graph in self.graphs:
            try:
                sides.append(change(graph))
            except (ValueError, IndexError) as error:
                sides.append(error)
        sound = [side for side in sides if isinstance(side, Graph)]
        if not sound:
            raise next(side for side in sides if isinstance(side, Exception))
        graphs = [side if isinstance(side, Graph) else _failing(sound[0], side) for side in sides]
        return self if all(a is b for a, b in zip(graphs, self.graphs)) else Branch(*graphs)

    def apply(self, inputs: Sequence[Variable], origin: Origin) -> Apply:
        """The node, of an op whose graphs know the static lengths of these inputs."""
        for graph in self.graphs:
            closure.check_operands(self.title, graph, [(operand, 0) for operand in inputs[1:]])
        pairs = zip(self.then.inputs, inputs[1:])
        types = [closure.fitted_type(parameter, operand.type.shape) for parameter, operand in pairs]
        return Nested.apply(self.transformed(lambda graph: graph.retyped(types)), inputs, origin)

    def infer(self, inputs: Sequence[Variable], needs: list[Requirement]) -> Sequence[Result]:
        if inputs[0].dtype != "bool" or inputs[0].ndim:
            raise TypeError(f"a branch's condition is a boolean scalar, not {inputs[0].type}")
        facts = closure.bind(self.then.inputs, inputs[1:], needs)
        facts |= closure.bind(self.otherwise.inputs, inputs[1:], needs)
        results: list[Result] = []
        for a, b in zip(self.then.outputs, self.otherwise.outputs, strict=True):
            formats = {x.format if isinstance(x, SparseVariable) else None for x in (a, b)}
            if (a.dtype, a.ndim) != (b.dtype, b.ndim) or len(formats) > 1:
                raise TypeError(
                    "ifelse: both branches must have one dtype and rank, and one format if sparse, "
                    f"but {a!r} is {a.type} and {b!r} is {b.type}"
                )
            pairs = zip(closure.outer_lengths(a, facts), closure.outer_lengths(b, facts))
            results.append((closure.kind(a), [m if m == n else None for m, n in pairs]))
        return results

    def reference(self, condition: Any, *operands: Any) -> Any:
        return interpret(self.then if condition else self.otherwise, operands)


def _failing(other: Graph, error: Exception) -> Graph:
    """A graph that raises `error`. It takes on the other's lengths, so that they stay known."""
    inputs = [parameter.type(parameter.name) for parameter in other.inputs]
    outputs = [zeros_like(x) if closure.is_plain(x) else x for x in other.inline(inputs)[0]]
    return Graph(inputs, outputs, [Fail(isinstance(error, IndexError), str(error))()])


def choose(
    condition: Variable,
    operands: Sequence[Variable],
    then: Sequence[Variable],
    otherwise: Sequence[Variable],
) -> list[Variable]:
    """A branch between values that are computed, inside it, from `operands` and small constants."""
    (first, captured), (second, _) = (
        closure.enclose((), operands, side) for side in (then, otherwise)
    )
    outputs: list[Variable] = Branch(first, second)(condition, *captured, return_list=True)
    return outputs


def ifelse(condition: Any, then_branch: Any, else_branch: Any, name: str | None = None) -> Any:
    """`then_branch` if the scalar `condition` is nonzero, or else `else_branch`.

    Unlike `switch` it is lazy: what only the branch not taken needs is not computed, raises
    nothing and gives nothing to a gradient. Each branch is a variable or a list of them. The two
    must agree in dtype and rank, and may differ in lengths.
    """
    condition = as_variable(condition)
    if condition.ndim:
        raise TypeError(
            f"ifelse needs a scalar condition, but {condition!r} is {condition.type}; "
            "use switch to choose element by element"
        )
    several = isinstance(then_branch, list | tuple)
    then, otherwise = (
        list(side) if isinstance(side, list | tuple) else [side]
        for side in (then_branch, else_branch)
    )
    if len(then) != len(otherwise):
        raise ValueError(f"ifelse: one branch has {len(then)} values, the other {len(otherwise)}")
    a = [_like(x, y) for x, y in zip(then, otherwise)]
    b = [_like(y, x) for x, y in zip(then, otherwise)]
    # The values stay the user's own, for `grad` and `givens`, until `deferred` moves them inside.
    outputs = choose(cast(condition, "bool"), list(dict.fromkeys(a + b)), a, b)
    if name is not None:
        for index, output in enumerate(outputs):
            output.name = f"{name}_{index}" if several else name
    return type(then_branch)(outputs) if several else outputs[0]


def _like(value: Any, other: Any) -> Variable:
    """A branch's value as a variable. A Python number takes the other's dtype, if that holds it."""
    kinds = {int: "iufc", float: "fc"}.get(type(value), "")
    fits = isinstance(other, Variable) and other.dtype[0] in kinds
    return cast(value, other.dtype) if fits else as_variable(value)
