"""Ops that hold other ops: inner graphs, which are inlined, branches, and Blockwise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pytensor.compile.builders import OpFromGraph

from tenfold.control.branch import ifelse
from tenfold.control.vectorizing import batch_paths
from tenfold.graph.builder import Builder
from tenfold.graph.lengths import broadcast
from tenfold.graph.nodes import Apply, Variable, literal
from tenfold.graph.traversal import toposort
from tenfold.graph.types import tensor_type
from tenfold.ops.logic import eq, isinf, switch
from tenfold.ops.markers import Rederived
from tenfold.ops.softmax import Logsumexp, Softmax
from tenfold.ops.views import Transpose, broadcast_to, transpose
from tenfold.pymc.translate.classes import changes
from tenfold.pymc.translate.performed import Perform
from tenfold.pymc.translate.rules import DERIVATIVES, listed_as, rule_for, translates
from tenfold.pymc.translate.translation import Site
from tenfold.pymc.translate.values import is_opaque, known

# What builds the inner graph, compiles it, or serves forward mode, which follows from ours.
SPENT = """inputs outputs fgraph inline strict pushforward rop_overrides connection_pattern
    pullback"""


@translates("OpFromGraph", opaque=True, ignores=SPENT, allows=DERIVATIVES.__contains__)
def inlined(
    site: Site,
    *arguments: Variable,
    pullback_overrides: Any = None,
    lop_overrides: Any = None,
    grad_overrides: Any = None,
) -> list[Variable]:
    results = _inner_results(site, site.op, arguments)
    stated = (
        rule not in (None, "default")
        for rule in (pullback_overrides, lop_overrides, grad_overrides)
    )
    if any(stated) or changes(type(site.op), OpFromGraph):
        return site.translation.rederived(site.node, results)
    return results


def _inner_results(site: Site, op: Any, arguments: Sequence[Variable]) -> list[Variable]:
    return site.translation.inner(op.inner_inputs, arguments, op.inner_outputs)


@translates("FusibleSymbolicOpDerivative", ignores=f"{SPENT} lop_overrides")
def derivative(site: Site, *arguments: Variable) -> list[Variable]:
    """That of log-sum-exp is a softmax. PyTensor's own also differentiates the shift, twice."""
    match site.node.inputs:
        case (x, total, _) if total.owner and total.owner.inputs[0] is x:
            if listed_as(total.owner.op) == "LogSumExp" and type(arguments[1].op) is Logsumexp:
                own, total, cotangent = arguments[1].args[0], *arguments[1:]
                op = total.op
                shares = switch(
                    isinf(op.kept(total)), eq(own, op.kept(total)), Softmax(op.axes)(own)
                )
                return [op.kept(cotangent) * shares]
    return _inner_results(site, site.op, arguments)


@translates("IfElse", opaque=True)
def branch(site: Site, condition: Variable, *values: Variable, n_outs: int) -> Any:
    then, otherwise = values[:n_outs], values[n_outs:]
    if (taken := known(condition)) is not None:
        return then if taken else otherwise
    return ifelse(condition, then, otherwise)


@translates("LazyIfElse", opaque=True, ignores="output_types")
def lazy_branch(
    site: Site, condition: Variable, *arguments: Variable, true_branch: Any, false_branch: Any
) -> Any:
    then, otherwise = (_inner_results(site, op, arguments) for op in (true_branch, false_branch))
    return ifelse(condition, then, otherwise)


@translates("Blockwise", ignores="signature gufunc_spec")  # parsed into `outputs_sig`
def blockwise(
    site: Site, *operands: Variable, core_op: Any, outputs_sig: Sequence[Any]
) -> list[Variable] | None:
    op, translation, rule = site.op, site.translation, rule_for(core_op)
    if rule is None:
        return None
    depth = op.batch_ndim(site.node)
    batch = broadcast([x.lengths[:depth] for x in operands], [])
    # PyTensor pads every operand to the full depth. Those that are not really batched lose it.
    bare = [_unpadded(x, depth) if all(n == 1 for n in x.lengths[:depth]) else x for x in operands]
    if rule.batched:
        results = translation.by_rule(core_op, site.node, bare)
    else:
        results = _batched_core(site, operands, bare, depth)
    if results is None:
        return None
    core_ranks = [len(names) for names in outputs_sig]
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
    # Some ops convert their inputs as the node is made, so it may not read the leaves directly.
    core, leaves = site.op._create_dummy_core_node(site.node.inputs, return_dummy_inputs=True)
    items = [
        tensor_type(x.dtype, x.type.shape[depth:])() if x is padded and depth else x
        for x, padded in zip(bare, operands)
    ]
    results = site.translation.inner(leaves, items, core.outputs)
    if any(map(is_opaque, results)):
        return None
    batches = {item: x for item, x in zip(items, bare) if item is not x}
    if not batches:
        return results
    kinds = {type(node.op) for node in toposort(results, set(bare) | set(items))}
    if Perform in kinds:
        return None
    if Rederived not in kinds:
        return batch_paths(results, batches, depth)
    # The whole batch takes its derivative from PyTensor, in place of each item.
    values = Builder(_without_derivative, {x: x for x in items}).copy(results)
    batch = broadcast([x.lengths[:depth] for x in operands], [])
    pairs = zip(batch_paths(values, batches, depth), results)
    return site.translation.rederived(site.node, [_with_batch(y, batch, x.ndim) for y, x in pairs])


def _without_derivative(node: Apply) -> Sequence[Variable] | None:
    return node.inputs[: len(node.outputs)] if type(node.op) is Rederived else None
