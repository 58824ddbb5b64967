"""Which values must be computed as they were written, because a reader can tell their last bit.

49 * (1 / 49) is less than 1, which a comparison, a rounding or the edge of a domain makes a large
error. Each reader says where it can tell, and that flows back to the operands, through loops and
branches too. An op that is not listed here can tell anything. What a variable is known to show
only grows, by at most four steps, so the time is linear in the size of the graph.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from math import inf
from typing import Any

from tenfold.control.branch import Branch
from tenfold.control.inlined import Inlined
from tenfold.control.loop import Loop
from tenfold.graph.frozen import Graph
from tenfold.graph.nodes import Apply, Variable
from tenfold.iterative.ode import Integrate
from tenfold.ops import special_bessel, special_error, special_gamma, tails, trigonometric
from tenfold.ops.absorbing import AbsorbingMul
from tenfold.ops.accumulate import Cumprod, Cumsum, Prod
from tenfold.ops.arithmetic import (
    Abs,
    Add,
    Maximum,
    Minimum,
    Mul,
    Neg,
    Roughly,
    Rounded,
    Sign,
    Sqrt,
    Square,
    Sub,
    TrueDiv,
    rounded,
)
from tenfold.ops.check import CheckAndRaise
from tenfold.ops.convolve import Convolve1d
from tenfold.ops.core import Matmul
from tenfold.ops.elementwise import Cast, is_inexact
from tenfold.ops.exponential import Exp, Expm1, Log, Log1mexp, Log1p, Pow, Sigmoid, Softplus, Tanh
from tenfold.ops.fourier import Irfft, Rfft
from tenfold.ops.gather import Gather, Scatter
from tenfold.ops.join import Join
from tenfold.ops.linalg.common import MatrixOp
from tenfold.ops.logaddexp import Logaddexp
from tenfold.ops.logic import Eq, Ge, Gt, Isinf, Isnan, Le, Lt, Neq, Switch
from tenfold.ops.markers import Marker
from tenfold.ops.reduce import Max, Min, Sum
from tenfold.ops.slicing import SetSlice
from tenfold.ops.softmax import LogSoftmax, Logsumexp, Peak, Softmax
from tenfold.ops.sparse import SampledProduct, SparseProduct
from tenfold.ops.sparse_layouts import GroupedProduct, RunProduct, SlicedProduct
from tenfold.ops.views import Transpose, View
from tenfold.rewrite.algebra import is_power_of_two
from tenfold.rewrite.patterns import is_real, nonnegative, number
from tenfold.rewrite.registry import Clients

# Where a reader can tell an error of one rounding. The masks are plain integers, for speed.
AT_ZERO = 1  # whether the value is negative, zero or positive, which no regrouped product changes
AT_ONE = 2  # at 1 and -1
ELSEWHERE = 4
RETURNED = 8  # the caller sees it, and no sum over an axis has blurred it on the way
ANYWHERE = AT_ZERO | AT_ONE | ELSEWHERE

_COPIES = {Gather, Join, Switch, CheckAndRaise, Minimum, Maximum, Min, Max, Peak, tails.AsWritten}
_PRODUCTS = {Mul, AbsorbingMul, TrueDiv, Prod, Cumprod}
_ZERO_AT_ZERO = {
    *(Expm1, Tanh, special_error.Erf, special_bessel.I1),
    *(trigonometric.Arctan, trigonometric.Sinh, trigonometric.Arcsinh),
}
_POSITIVE = {
    *(Sigmoid, Softplus, Softmax, trigonometric.Cosh),
    *(special_error.Erfc, special_error.Erfcx, special_bessel.I0),
}
_SUMS = {Add, Sub, Cumsum, SetSlice}
_LONG_SUMS = {
    *(Sum, Matmul, Convolve1d, Scatter),
    *(SparseProduct, SampledProduct, SlicedProduct, GroupedProduct, RunProduct),
}
_SMOOTH = {
    *(Logaddexp, LogSoftmax, trigonometric.Sin, trigonometric.Cos),
    *(tails.LogHalfErfc, tails.LogCloglog, tails.RootSum),
}
_POLES_FROM_ZERO_DOWN = {special_gamma.Gammaln, special_gamma.Digamma, special_gamma.TriGamma}
_COMPARISONS = {Lt, Le, Gt, Ge, Eq, Neq}
_END_IN_A_PRODUCT = (_PRODUCTS - {Mul}) | {Square, Sigmoid, Softmax}  # once expanded
_NESTED = (Loop, Branch, Inlined)
_ENTERED = (*_NESTED, Integrate)  # whose operands reach its graphs only through many steps
_KEEP_SIGN = _COPIES | _PRODUCTS | (_SUMS - {Sub}) | _LONG_SUMS | {Rounded, Cast, Tanh, Log1p}


class Exactness:
    """What the readers of each variable of a graph, and of its inner graphs, can tell."""

    def __init__(self, nodes: list[Apply], outputs: list[Variable]) -> None:
        self.nodes = _all_nodes(nodes)
        self.sources: dict[Variable, list[Variable]] = defaultdict(list)  # across a boundary
        for node in self.nodes:
            if type(node._op) in _NESTED:
                for variable, source in _crossings(node):
                    self.sources[variable].append(source)
        self.shown: dict[Variable, int] = {}
        self._spread(outputs)

    def _spread(self, outputs: list[Variable]) -> None:
        shown, sources = self.shown, self.sources
        pending = [node for node in self.nodes if node._outputs[0] not in sources]
        waiting = set(pending)
        news = [(x, RETURNED) for x in outputs]
        while news or pending:
            if not news:
                node = pending.pop()  # readers first, so that few nodes are met twice
                waiting.remove(node)
                news += self._operands(node)
                continue
            x, places = news.pop()
            if places & ~shown.get(x, 0) and not x.fixed and is_inexact(x.type.dtype):
                shown[x] = shown.get(x, 0) | places
                if type(x.op) is Loop and x.index < x.op.n_states:  # a long sum, or like one
                    places &= ~RETURNED
                if x in sources:
                    news += ((source, places) for source in sources[x])
                elif x._owner is not None and x._owner not in waiting:
                    waiting.add(x._owner)
                    pending.append(x._owner)

    def _operands(self, node: Apply) -> list[tuple[Variable, int]]:
        """What a node, and the readers of its result, can tell of each operand."""
        kind, inputs, result = type(node._op), node._inputs, node._outputs[0]
        shown = self.shown.get(result, 0)
        returned, told = shown & RETURNED, shown & ANYWHERE
        scaled = shown | ANYWHERE if shown & AT_ONE else shown  # through what keeps only zero
        moved = shown | ANYWHERE if told else shown  # through what keeps no special value
        if kind in _PRODUCTS or kind in _ZERO_AT_ZERO:
            if kind is TrueDiv:
                return [(inputs[0], scaled), (inputs[1], scaled | AT_ZERO)]
            places = scaled
        elif kind in _SUMS or kind in _LONG_SUMS:
            places = shown if told == AT_ZERO and result not in self.signed else moved
            places &= ~RETURNED if kind in _LONG_SUMS else ~0
        elif kind in _COPIES or kind in (Neg, Abs, Square):
            places = shown
        elif kind is Cast:
            places = AT_ZERO if result.dtype == "bool" else shown if is_real(result) else ANYWHERE
        elif kind is Exp or kind in _POSITIVE:
            places = shown if told & ELSEWHERE else returned
            places |= AT_ZERO if told & AT_ONE and kind not in (Sigmoid, Softmax) else 0
        elif kind is Sqrt or kind is Sign:
            places = AT_ZERO | (shown if kind is Sqrt else 0)
        elif kind is Log:
            places = AT_ZERO | (returned | AT_ONE if told == AT_ZERO else moved)
        elif kind is Log1p:
            places = scaled | (AT_ONE if inputs[0] in self.signed else 0)
        elif kind is Log1mexp:
            places = AT_ZERO | (moved if told & ELSEWHERE else returned)
        elif kind is Pow:  # a negative base has a power only at whole exponents
            base, exponent = inputs
            known = number(exponent) if is_real(base) else None
            is_smooth = known is not None and known >= 0 and known % 1 == 0
            whole = ANYWHERE if not exponent.fixed and base in self.signed else 0
            edge = 0 if is_smooth else AT_ZERO
            return [(base, scaled | edge), (exponent, scaled | edge | whole)]
        elif kind in _POLES_FROM_ZERO_DOWN:
            places = moved | (ANYWHERE if inputs[0] in self.signed else AT_ZERO)
        elif kind in _SMOOTH or kind is Logsumexp:
            places = moved & ~RETURNED if kind is Logsumexp else moved
        elif kind in _COMPARISONS:
            places = _compared(kind, *inputs)
        elif kind in (Isnan, Isinf, Roughly):  # whatever gives NaN at an edge has told already
            places = 0
        elif isinstance(node._op, View | Marker):
            return [(inputs[0], shown)]
        elif isinstance(node._op, MatrixOp | Rfft | Irfft):
            # It rounds in its own way, yet meets singular input.
            places = RETURNED | (ANYWHERE if told & ELSEWHERE else 0)
        else:  # a mark too, which stands for readers outside the graph
            return [(x, ANYWHERE) for x in node._op.operands(node)]
        return [(x, places) for x in inputs] if places else []

    @cached_property
    def signed(self) -> set[Variable]:
        """The variables that may be negative. A loop's state is not, unless something makes it."""
        heirs: dict[Variable, list[Variable]] = defaultdict(list)
        for x, sources in self.sources.items():
            for source in sources:
                heirs[source].append(x)
        derived = set(self.sources)
        for node in self.nodes:
            kind, result = type(node._op), node._outputs[0]
            keeps = kind in _KEEP_SIGN or isinstance(node._op, View | Marker)
            if keeps and not (kind in (Maximum, Switch) and nonnegative(result, 2)):
                derived.add(result)
                for x in node._inputs:
                    if kind is Cast or is_inexact(x.type.dtype):  # the others are indices
                        heirs[x].append(result)
        read = [*heirs, *(x for node in self.nodes for x in node._inputs + node._outputs)]
        stack = [x for x in set(read) - derived if not _is_never_negative(x)]
        signed = set(stack)
        while stack:
            fresh = [x for x in heirs.get(stack.pop(), ()) if x not in signed]
            signed.update(fresh)
            stack += fresh
        return signed


def _all_nodes(outer: list[Apply]) -> list[Apply]:
    """Each node once, those of inner graphs included."""
    nodes, entered = list(outer), set()
    for node in nodes:
        for graph in node.op.graphs if type(node._op) in _ENTERED else ():
            nodes += () if id(graph) in entered else graph.nodes
            entered.add(id(graph))
    return list(dict.fromkeys(nodes)) if entered else nodes


def _compared(kind: type, *sides: Variable) -> int:
    """Where a comparison can tell of its operands."""
    for x in sides:
        if (bound := number(x)) is not None:
            return {0: AT_ZERO, 1: AT_ONE, inf: 0}.get(abs(bound), ANYWHERE)
        total = x._0 if type(x.op) is Transpose else x
        if kind is Eq and type(total.op) in (Peak, Logsumexp):
            return 0  # a gradient asks this only to find the terms that are infinite
    return ANYWHERE


def _is_never_negative(x: Variable) -> bool:
    is_even_power = type(x.op) is Pow and is_real(x) and (number(x._1) or 1) % 2 == 0
    return is_even_power or nonnegative(x, 2)


def _crossings(node: Apply) -> Iterator[tuple[Variable, Variable]]:
    """Each variable whose elements come across the boundary of an inner graph, and from where."""
    op = node.op
    for graph in op.graphs:
        yield from zip(graph.inputs, node.inputs[len(node.inputs) - len(graph.inputs) :])
        yield from zip(node.outputs, graph.outputs)
    if type(op) is Loop:
        yield from zip(op.body.inputs[: op.n_states], op.body.outputs)
        yield from zip(node.outputs[: op.n_states], node.inputs[1:])


def shown(value: Variable, clients: Clients) -> int:
    """Where the readers of `value` can tell. The outputs of an inner graph count as returned."""
    if Exactness not in clients.notes:
        outputs = [x for x, readers in clients.items() if None in readers]
        nodes = [x._owner for x in clients]  # in order, since each comes as it is first read
        nodes += (node for readers in clients.values() for node in readers)  # the checks too
        distinct = [node for node in dict.fromkeys(nodes) if node is not None]
        clients.notes[Exactness] = Exactness(distinct, outputs).shown
    places: int = clients.notes[Exactness].get(value, 0)
    return places


def must_be_as_written(product: Variable, clients: Clients) -> bool:
    """Whether a relative error of a rounding or two in `product` could show."""
    return bool(shown(product, clients) & ~AT_ZERO)


def with_roots_kept(graph: Graph) -> Graph:
    """`graph` with a mark on each quotient by a root whose last bit can show.

    This comes before any rule, so that none pairs the root with another.
    """
    quotients = (node.out for node in _all_nodes(graph.nodes) if type(node._op) is TrueDiv)
    roots = {x for x in quotients if type(x._1.op) is Sqrt or _is_half_power(x._1)}
    return _marked(graph, roots.__contains__, AT_ONE | ELSEWHERE) if roots else graph


def _is_half_power(x: Variable) -> bool:
    return type(x.op) is Pow and is_real(x) and (number(x._1) or 0) % 1 == 0.5


def with_products_kept(graph: Graph) -> Graph:
    """`graph` with a mark on each product and quotient whose last bit can show.

    The marks tell the rules inside a loop of readers outside it, and keep native code from FMA.
    """
    return _marked(graph, _may_round, ELSEWHERE)  # whatever goes into a sum that can show


def without_marks(graph: Graph) -> Graph:
    """`graph` as users and other back ends may see it."""
    return _changed(graph, lambda old, new: new._0 if type(new.op) is Rounded else new)


def _may_round(x: Variable) -> bool:
    if type(x.op) is Mul:
        return is_real(x) and not any(is_power_of_two(number(factor) or 0) for factor in x.args)
    return type(x.op) in _END_IN_A_PRODUCT and is_real(x)


def _marked(graph: Graph, suits: Callable[[Variable], bool], where: int) -> Graph:
    exactness = Exactness(graph.nodes, list(graph.outputs))
    told = {x for x, places in exactness.shown.items() if places & where and suits(x)}
    told -= {node.inputs[0] for node in exactness.nodes if type(node._op) is Rounded}
    return _changed(graph, lambda old, new: rounded(new) if old in told else new) if told else graph


def _changed(graph: Graph, change: Callable[[Variable, Variable], Variable]) -> Graph:
    """`graph`, inner graphs included, with `change(old, its copy)` for each computed variable."""
    new: dict[Variable, Variable] = {}
    for node in graph.nodes:
        op: Any = node._op
        if type(op) in _ENTERED:
            inner = [_changed(body, change) for body in op.graphs]
            op = op if all(a is b for a, b in zip(inner, op.graphs)) else op.with_graphs(inner)
        copy = node
        if op is not node._op or any(x in new for x in node._inputs):
            copy = op.remake(node, [new.get(x, x) for x in node._inputs])
        for old, output in zip(node._outputs, copy._outputs):
            output.name = old.name
            if (result := change(old, output)) is not old:
                new[old] = result
    if not new:
        return graph
    outputs, checks = ([new.get(x, x) for x in roots] for roots in (graph.outputs, graph.checks))
    return Graph(graph.inputs, outputs, checks)
