"""Crossing the boundary of an inner graph: closing one, and carrying lengths in and out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from tenfold.graph.frozen import Graph, substitute
from tenfold.graph.lengths import Length, Lengths, Requirement, Symbol, evaluate, same, symbols
from tenfold.graph.nodes import Constant, Variable, literal
from tenfold.graph.sparse import SparseVariable
from tenfold.graph.traversal import toposort
from tenfold.graph.types import TensorType, Type, tensor_type
from tenfold.ops.check import CheckAndRaise

LARGEST_INNER_CONSTANT = 16  # elements; larger ones are operands, so that code never holds data

Facts = dict[Symbol, Length]


def is_plain(variable: Variable) -> bool:
    """Whether this is an ordinary tensor, and not a generator or a user's own type."""
    return type(variable.type) is TensorType


def kind(variable: Variable) -> str | Type:
    """What `infer` states for an output like this variable."""
    if isinstance(variable, SparseVariable):  # another turn or branch may give another shape
        return variable.type.clone(shape=(None, None))
    return variable.dtype if is_plain(variable) else variable.type


def as_literal(variable: Variable) -> Variable | None:
    """A constant of the same value, where one is known and is small enough for an inner graph."""
    if isinstance(variable, Constant):
        return variable if getattr(variable.data, "size", 1) <= LARGEST_INNER_CONSTANT else None
    if variable.dtype == "int64" and not variable.ndim and isinstance(variable.as_length, int):
        return literal(variable.as_length, "int64")
    return None


def parameter_for(variable: Variable) -> Variable:
    """What stands for an outer value in an inner graph: a constant, or else a new input."""
    known = as_literal(variable)
    return variable.type(variable.name) if known is None else known


def dependents(outputs: Iterable[Variable], sources: Collection[Variable]) -> set[Variable]:
    """`sources`, and those ancestors of `outputs` that are computed from them."""
    reached = set(sources)
    for node in toposort(outputs, reached.copy()):
        if not reached.isdisjoint(node.inputs):
            reached.update(node.outputs)
    return reached


def close(
    parameters: Sequence[Variable], outputs: Sequence[Variable], checks: Sequence[Variable] = ()
) -> tuple[Graph, list[Variable]]:
    """A closed graph over `parameters` and more, and the outer values that those further ones take.

    Whatever does not depend on the parameters stays outside, but for small constants.
    """
    roots = [*checks, *outputs]
    inside = set(parameters)
    read: list[Variable] = []
    for node in toposort(roots, set(parameters)):
        if not inside.isdisjoint(node.inputs):
            inside.update(node.outputs)
            read += node.inputs
    free = [variable for variable in dict.fromkeys(read + roots) if variable not in inside]
    return enclose(parameters, free, outputs, checks)


def enclose(
    parameters: Sequence[Variable],
    free: Sequence[Variable],
    outputs: Sequence[Variable],
    checks: Sequence[Variable] = (),
) -> tuple[Graph, list[Variable]]:
    """As `close`, with the outer values that the graph reads stated as `free`."""
    changes = {old: old.type(old.name) if old.owner else old for old in parameters}
    changes |= {variable: parameter_for(variable) for variable in free}
    captured = [variable for variable in free if not isinstance(changes[variable], Constant)]
    inputs = [changes[variable] for variable in (*parameters, *captured)]
    roots = rebuilt([*checks, *outputs], changes)
    return Graph(inputs, roots[len(checks) :], roots[: len(checks)]), captured


def rebuilt(roots: Sequence[Variable], changes: Mapping[Variable, Variable]) -> list[Variable]:
    """`substitute`, sparing what lies downstream only of variables that map to themselves."""
    changes = {old: new for old, new in changes.items() if new is not old}
    return substitute(roots, changes) if changes else list(roots)


def guarded(outputs: Sequence[Variable], checks: Sequence[Variable]) -> list[Variable]:
    """Outputs that cannot be computed without `checks`, for a graph that loses its boundary."""
    conditions = [check for check in checks if check.owner and not check.ndim]
    check = CheckAndRaise(ValueError, "a requirement of an inner graph does not hold")
    return [check(x, *conditions) if conditions and is_plain(x) else x for x in outputs]


def fitted_type(parameter: Variable, shape: Sequence[int | None]) -> Type:
    """The parameter's type, with the static lengths of its argument."""
    own = parameter.type.shape
    if None not in own or not is_plain(parameter):
        return parameter.type
    return tensor_type(parameter.dtype, tuple(b if a is None else a for a, b in zip(own, shape)))


def check_operands(title: str, graph: Graph, given: Sequence[tuple[Variable, int]]) -> None:
    """Refuse operands, each given with its number of extra axes, that do not suit `graph`."""
    if len(given) != len(graph.inputs):
        raise TypeError(f"{title} takes {len(graph.inputs)} operands, got {len(given)}")
    for parameter, (operand, extra) in zip(graph.inputs, given):
        if (operand.dtype, operand.ndim) != (parameter.dtype, parameter.ndim + extra):
            raise TypeError(
                f"{title} expects {parameter.dtype} with {parameter.ndim + extra} axes, "
                f"but {operand!r} is {operand.type}"
            )


def learn(facts: Facts, parameter: Variable, lengths: Lengths, needs: list[Requirement]) -> None:
    """Record that a parameter has these outer lengths."""
    for axis, (static, length) in enumerate(zip(parameter.type.shape, lengths)):
        if static is None:
            facts[Symbol(parameter, axis)] = length
        else:
            same(length, static, needs)


def bind(
    parameters: Sequence[Variable], operands: Sequence[Variable], needs: list[Requirement]
) -> Facts:
    """The outer value of each symbol of parameters that take these operands."""
    facts: Facts = {}
    for parameter, operand in zip(parameters, operands, strict=True):
        learn(facts, parameter, operand.lengths, needs)
        if not parameter.ndim and "int" in parameter.dtype:
            facts[Symbol(parameter, None)] = operand.as_length
    return facts


def outer_lengths(inner: Variable, facts: Facts) -> list[Any]:
    """The lengths of an inner value as seen from outside: None where they depend on its data."""
    if None not in inner.type.shape:
        return list(inner.type.shape)
    return [
        evaluate(n, facts.__getitem__) if all(symbol in facts for symbol in symbols(n)) else None
        for n in inner.lengths
    ]
