"""Lengths of users' ops from their `infer_shape`, so that asking for a shape computes nothing."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from tenfold.graph.lengths import symbol
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.shape import AxisLength, length_variable
from tenfold.rewrite.registry import canonicalize, rewrite
from tenfold.transform.blockwise import Blockwise


@rewrite(AxisLength, stage=canonicalize)
def length_from_infer_shape(value: Variable) -> Variable | None:
    """The rule is asked only now, when something needs the length."""
    (output,), axis = value.args, value.op.axis
    if output.owner is None:
        return None
    if type(output.op) is Blockwise:
        core = output.op.core(output.args)[1].outputs[output.index]
        inner = _stated(core, axis - output.ndim)
        length = (
            None if inner is None else output.op.outer_lengths(output.args, (inner.as_length,))[0]
        )
        return None if length is None else length_variable(length)
    stated = _stated(output, axis)
    return None if stated is None or stated.as_length == symbol(output, axis) else stated


def _stated(output: Variable, axis: int) -> Variable | None:
    shapes = _asked(output.node)
    if shapes is None:
        return None
    if len(shapes) != len(output.node.outputs):
        raise ValueError(f"infer_shape of {output.op} must give one shape for each output")
    if shapes[output.index] is None:
        return None
    shape = list(shapes[output.index])
    if len(shape) != output.ndim:
        raise ValueError(f"infer_shape of {output.op} gave {len(shape)} axes, not {output.ndim}")
    return None if shape[axis] is None else length_variable(shape[axis])


def _asked(node: Apply) -> Sequence[Any] | None:
    rule = getattr(node.op, "infer_shape", None)
    if rule is None:
        return None
    shapes = [tuple(map(length_variable, x.lengths)) for x in node.inputs]
    takes_graph = len(inspect.signature(rule).parameters) == 3  # PyTensor 2's form
    try:
        stated: Sequence[Any] = rule(None, node, shapes) if takes_graph else rule(node, shapes)
    except NotImplementedError:  # how a rule says that this node's lengths hang on its data
        return None
    return stated
