"""Writes of little parts, in the form that the planner can do in place."""

from __future__ import annotations

from itertools import islice

from tenfold.control.branch import Branch
from tenfold.graph.frozen import Graph
from tenfold.graph.lengths import broadcast, product
from tenfold.graph.nodes import Apply, Variable
from tenfold.ops.arithmetic import Add, Mul
from tenfold.ops.gather import Scatter
from tenfold.ops.logic import Switch
from tenfold.ops.parts import Part, as_write, writes_little
from tenfold.ops.slicing import SetSlice
from tenfold.ops.views import Transpose, broadcast_to, filled, reshape, specify_shape
from tenfold.rewrite.indexing import static_runs
from tenfold.rewrite.patterns import is_real, number, size
from tenfold.rewrite.registry import Results, canonicalize, node_of, rewrite

_MOST_SCALED_NODES = 24
_WRITES = (Scatter, SetSlice)


@rewrite(SetSlice, Transpose, Switch, stage=canonicalize)
def write_directly(value: Variable) -> Variable | None:
    """A write through views, or under a scalar condition, is one write to the array itself."""
    kind = type(value.op)
    if kind is Switch:
        if type(value._1.op) not in _WRITES and type(value._2.op) not in _WRITES:
            return None
    elif type(value.args[kind is SetSlice].op) not in (Scatter, Transpose):
        return None
    write = as_write(value)
    if write is None or write.part.whole.fixed or not write.part.is_little:
        return None
    return None if kind is SetSlice and write.part.spec else write.built()


@rewrite(Mul, stage=canonicalize)
def scale_before_scatter(value: Variable) -> Variable | None:
    """A scalar factor of a few rows among zeros is applied to those, as in a step of descent."""
    for x, scale in (value.args, value.args[::-1]):
        if not scale.ndim and x.dtype == value.dtype and _is_few_among_zeros(x):
            if type(x.op) is Add:
                return x._0 * scale + x._1 * scale
            base = x._0 if number(x._0) == 0 else x._0 * scale
            return x.op(base, x._1 * scale, *x.args[2:])  # type: ignore[no-any-return]
    return None


def _is_few_among_zeros(x: Variable) -> bool:
    """Whether `x` is made of zeros by a few little writes, and by sums of such arrays."""
    pending, seen = [x], 0
    while pending and seen < _MOST_SCALED_NODES:
        term, seen = pending.pop(), seen + 1
        if term.type != x.type or not is_real(term):
            return False
        if type(term.op) is Add:
            pending += term.args
        elif type(term.op) in _WRITES and writes_little(term.node) and size(term._1) <= size(x):
            pending += [] if number(term._0) == 0 else [term._0]
        else:
            return False
    return not pending


@rewrite(Branch, stage=canonicalize)
def write_after_branch(subject: Variable | Apply) -> Results:
    """Where one side writes little to an array that the other passes on, the branch gives only
    what to write and where. The array then stays outside, to be written in place."""
    node = node_of(subject)
    for k, idle in ((output.index, side) for output in node.outputs for side in (0, 1)):
        resting, busy = node.op.graphs[idle], node.op.graphs[1 - idle]
        if resting.outputs[k] not in resting.inputs:
            continue
        position, links = resting.inputs.index(resting.outputs[k]), [busy.outputs[k]]
        while _can_idle(links[-1]):
            links.append(links[-1]._0)
        if links.pop() is busy.inputs[position] and links:
            return _written_after(node, k, idle, position, links[::-1])
    return None


def _can_idle(x: Variable) -> bool:
    """Whether this is a little write that can be made to change nothing, and then cannot fail."""
    is_safe = type(x.op) is Scatter or (type(x.op) is SetSlice and static_runs(x) is not None)
    return is_safe and writes_little(x.node)


def _written_after(node: Apply, k: int, idle: int, position: int, links: list[Variable]) -> Results:
    sides = [[*graph.outputs[:k], *graph.outputs[k + 1 :]] for graph in node.op.graphs]
    for link in links:
        sides[1 - idle] += _given(link)
        sides[idle] += _nothing(link, node.op.graphs[idle].inputs[position])
    graphs = (Graph(g.inputs, outputs, g.checks) for g, outputs in zip(node.op.graphs, sides))
    results = iter(Branch(*graphs)(*node.inputs, return_list=True))
    others, whole = list(islice(results, len(node.outputs) - 1)), node.inputs[1 + position]
    for link in links:
        value, *indices = islice(results, len(link.args) - 1)
        if indices:  # they are all as many, which only this says outside the branch
            count = indices[0].lengths
            indices = [specify_shape(index, count) for index in indices]
            value = specify_shape(value, count + whole.lengths[len(indices) :])
        whole = link.op(whole, value, *indices)
    return [*others[:k], whole, *others[k:]]


def _given(write: Variable) -> list[Variable]:
    """What is written, in the shape of its part, and any indices. Picks lie along one axis."""
    whole, value, *indices = write.args
    if not indices:
        return [broadcast_to(value, Part(whole, write.op.spec, ()).lengths)]
    picks, row = broadcast([index.lengths for index in indices], []), whole.lengths[len(indices) :]
    flat = [reshape(broadcast_to(index, picks), [product(picks)]) for index in indices]
    return [reshape(broadcast_to(value, picks + row), flat[0].lengths + row), *flat]


def _nothing(write: Variable, whole: Variable) -> list[Variable]:
    """The same for a write that changes nothing: of no picks, or of what a slice holds already."""
    if count := len(write.args) - 2:
        none = filled((0,), 0, "int64")
        return [filled((0, *whole.lengths[count:]), 0, whole.dtype), *[none] * count]
    part = Part(whole, write.op.spec, ())
    return [filled(part.lengths, -0.0, whole.dtype) if write.op.add else part.of(whole)]
