"""Copies of graphs with some variables replaced. The originals never change."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from tenfold.graph.frozen import substitute
from tenfold.graph.nodes import Apply, Variable, constant
from tenfold.graph.traversal import ancestors, graph_inputs, toposort
from tenfold.graph.types import TensorType
from tenfold.rewrite.user_rules import substitute_for

Pairs: TypeAlias = Mapping[Variable, Any] | Iterable[tuple[Variable, Any]] | None


def validated(replace: Pairs, strict: bool = True) -> dict[Variable, Variable]:
    """Each replacement as a variable of a type that can stand for the old one's."""
    changes = {}
    for old, new in replace.items() if isinstance(replace, Mapping) else replace or ():
        if not isinstance(old, Variable):
            raise TypeError(f"only a Variable can be replaced, not {type(old).__name__}")
        if not isinstance(new, Variable) and isinstance(old.type, TensorType):
            new = constant(old.type.filter(new))
        changes[old] = substitute_for(new, old) if strict else new
    return changes


def _listed(outputs: Variable | Sequence[Variable]) -> list[Variable]:
    return [outputs] if isinstance(outputs, Variable) else list(outputs)


def graph_replace(
    outputs: Variable | Sequence[Variable], replace: Pairs = None, *, strict: bool = True
) -> Any:
    """`outputs` with variables replaced. What does not depend on them is shared, not copied.

    A replacement that was built on another replaced variable reads that one's replacement.

    Args:
        replace: Old variables and their replacements, as a dictionary or as pairs.
        strict: Raise `ValueError` if an old variable is not in the graph.
    """
    roots, changes = _listed(outputs), validated(replace)
    if strict:
        present = set(ancestors([*roots, *changes.values()]))
        if absent := [old for old in changes if old not in present]:
            raise ValueError(f"some replacements were not used: {absent} is not in the graph")
    built = {old: new for old, new in changes.items() if old.owner and new.owner}
    for node in toposort(built):
        for old in node.outputs:
            if old in built:
                earlier = {x: changes[x] for x in ancestors(node.inputs) if x in changes}
                changes[old] = substitute([built[old]], earlier)[0]
    results = substitute(roots, changes)
    return results[0] if isinstance(outputs, Variable) else results


def clone_replace(
    output: Variable | Sequence[Variable], replace: Pairs = None, rebuild_strict: bool = True
) -> Any:
    """A copy of every node of `output`, over the same inputs, with variables replaced at once.

    Args:
        replace: Old variables and their replacements, as a dictionary or as pairs.
        rebuild_strict: With False a replacement may have another type, and ops infer theirs anew.
    """
    roots = _listed(output)
    copies = cloned(roots, validated(replace, rebuild_strict))
    results = [copies.get(root, root) for root in roots]
    return results[0] if isinstance(output, Variable) else results


def cloned(roots: Sequence[Variable], changes: Mapping[Variable, Variable]) -> dict[Any, Any]:
    """The copy of each node and each of its outputs, between `changes` and `roots`."""
    copies: dict[Any, Any] = dict(changes)
    for node in toposort(roots, changes):
        inputs = [copies.get(x, x) for x in node.inputs]
        copy: Apply
        if all((a.dtype, a.ndim) == (b.dtype, b.ndim) for a, b in zip(inputs, node.inputs)):
            copy = node.op.remake(node, inputs)
        else:
            copy = node.op.make_node(*inputs)
        copies[node] = copy
        for old, new in zip(node.outputs, copy.outputs):
            new.name = old.name
            copies.setdefault(old, new)
    return copies


def clone(
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    copy_inputs: bool = True,
    copy_orphans: bool | None = None,
) -> tuple[list[Variable], list[Variable]]:
    """The inputs and the outputs of a copy of the graph between them.

    Args:
        copy_inputs: Give the copy inputs of its own.
        copy_orphans: The same for leaves that are not among `inputs`. By default as `copy_inputs`.
    """
    fresh = {x: x.clone() if copy_inputs else x for x in inputs}
    if copy_inputs if copy_orphans is None else copy_orphans:
        fresh = {x: x.clone() for x in graph_inputs(outputs, inputs)} | fresh
    copies = cloned(outputs, fresh)
    return [copies[x] for x in inputs], [copies.get(x, x) for x in outputs]
