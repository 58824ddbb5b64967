"""Ops that hold other ops: inner graphs, which are inlined, branches, and Blockwise."""

from __future__ import annotations

from typing import Any

from pytensor.compile.builders import OpFromGraph
from pytensor.graph.traversal import graph_inputs

from tenfold.control.branch import ifelse
from tenfold.graph.lengths import broadcast
from tenfold.graph.nodes import Variable, literal
from tenfold.graph.traversal import toposort
from tenfold.graph.types import tensor_type
from tenfold.ops.logic import eq, isinf, switch
from tenfold.ops.softmax import Logsumexp, Softmax
from tenfold.ops.views import Transpose, broadcast_to, transpose
from tenfold.pymc.translate.performed import Perform
from tenfold.pymc.translate.rules import RULES, Site, entry_for, translates
from tenfold.pymc.translate.values import is_opaque, known
from tenfold.transform.batching import batch_graph

_OVERRIDES = ("pullback_overrides", "lop_overrides", "grad_overrides")
_DERIVATIVES = ("pullback", "L_op", "grad")


def _has_own_gradient(op: Any) -> bool:
    stated = (getattr(op, name, None) not in (None, "default") for name in _OVERRIDES)
    inherited = (
        getattr(type(op), name, None) is getattr(OpFromGraph, name, None) for name in _DERIVATIVES
    )
    return any(stated) or not all(inherited)


@translates("OpFromGraph", opaque=True)
def inlined(site: Site, *arguments: Variable) -> list[Variable]:
    op, translation = site.op, site.translation
    translation.findings.foreign_gradient |= _has_own_gradient(op)
    return translation.inner(op.inner_inputs, arguments, op.inner_outputs)


@translates("FusibleSymbolicOpDerivative")
def derivative(site: Site, *arguments: Variable) -> list[Variable]:
    """That of log-sum-exp is a softmax. PyTensor's own also differentiates the shift, twice."""
    match site.node.inputs:
        case (x, total, _) if total.owner and total.owner.inputs[0] is x:
            if type(total.owner.op).__name__ == "LogSumExp" and isinstance(arguments[1], Logsumexp):
                own, total, cotangent = arguments[1].args[0], *arguments[1:]
                op = total.op
                shares = switch(
                    isinf(op.kept(total)), eq(own, op.kept(total)), Softmax(op.axes)(own)
                )
                return [op.kept(cotangent) * shares]
    return inlined(site, *arguments)


@translates("IfElse")
def branch(site: Site, condition: Variable, *values: Variable) -> Any:
    then, otherwise = values[: site.op.n_outs], values[site.op.n_outs :]
    if (taken := known(condition)) is not None:
        return then if taken else otherwise
    return ifelse(condition, then, otherwise)


@translates("LazyIfElse")
def lazy_branch(site: Site, condition: Variable, *arguments: Variable) -> Any:
    sides = (site.op.true_branch, site.op.false_branch)
    then, otherwise = (inlined(site._replace(op=side), *arguments) for side in sides)
    return ifelse(condition, then, otherwise)


@translates("Blockwise")
def blockwise(site: Site, *operands: Variable) -> list[Variable] | None:
    op, translation = site.op, site.translation
    rule = entry_for(op.core_op, RULES)
    if rule is None:
        return None
    depth = op.batch_ndim(site.node)
    batch = broadcast([x.lengths[:depth] for x in operands], [])
    # PyTensor pads every operand to the full depth. Those that are not really batched lose it.
    bare = [_unpadded(x, depth) if all(n == 1 for n in x.lengths[:depth]) else x for x in operands]
    if rule.batched:
        results = translation.by_rule(op.core_op, site.node, bare)
    else:
        results = _batched_core(site, operands, bare, depth)
    if results is None:
        return None
    core_ranks = [len(names) for names in op.outputs_sig]
    return [
        result if all(n == 1 for n in batch) else _with_batch(result, batch, rank)
        for result, rank in zip(results, core_ranks)
    ]


def _unpadded(x: Variable, depth: int) -> Variable:
    if depth and x.ndim == depth and (value := known(x)) is not None:
        return literal(value, x.dtype)
    if isinstance(x, Transpose) and x.op.order == (*[None] * depth, *range(x.args[0].ndim)):
        return x.args[0]
    return transpose(x, range(depth, x.ndim))


def _with_batch(result: Variable, batch: Any, rank: int) -> Variable:
    return broadcast_to(result, [*batch, *result.lengths[result.ndim - rank :]])


def _batched_core(site: Site, operands: Any, bare: Any, depth: int) -> list[Variable] | None:
    """The core op's translation for one item, batched."""
    core = site.op._create_dummy_core_node(site.node.inputs)
    items = [
        tensor_type(x.dtype, x.type.shape[depth:])() if x is padded and depth else x
        for x, padded in zip(bare, operands)
    ]
    # Some ops convert their inputs as the node is made, so it may not read the items directly.
    leaves = [next(iter(graph_inputs([x]))) for x in core.inputs]
    if len(leaves) != len(items) or any(x.type.ndim != y.ndim for x, y in zip(leaves, items)):
        return None
    results = site.translation.inner(leaves, items, core.outputs)
    if any(map(is_opaque, results)):
        return None
    batches = {item: x for item, x in zip(items, bare) if item is not x}
    if not batches:
        return results
    if any(isinstance(node.op, Perform) for node in toposort(results, set(items))):
        return None
    return batch_graph(results, batches, depth)
